//! Article 12 documents that are split, compressed and encrypted

use std::io::Read;
use std::process::Command;

use serde_json::{Value, json};

use crate::{ARTICLE12, CommandOutput, Project, assert_contains_none, pluck};

fn read_parts(project: &Project, directory: &str) -> Value {
    let read = |name| serde_json::from_str::<Value>(&project.read(format!("{directory}/{name}"))).unwrap();
    project.list_file_names(directory).into_iter().map(read).collect()
}

fn gunzip(bytes: &[u8]) -> Value {
    let mut text = String::new();
    flate2::read::GzDecoder::new(bytes).read_to_string(&mut text).unwrap();
    serde_json::from_str(&text).unwrap()
}

#[test]
fn split_by_day_writes_one_document_per_utc_day() {
    let project = Project::with_all_outcomes();
    project.run(&format!("{ARTICLE12} --split day --output archive")).assert_exit_code(0, "wrote 6 runs to 2 files");
    assert_eq!(project.list_file_names("archive"), ["article12-2026-08-30.json", "article12-2026-08-31.json"]);
    let parts = read_parts(&project, "archive");
    assert_eq!(
        (pluck(&parts, "/interaction_count"), pluck(&parts, "/is_last_part")),
        (json!([4, 2]), json!([false, true]))
    );
    project
        .run("stats archive/article12-2026-08-30.json archive/article12-2026-08-31.json")
        .assert_exit_code(0, "16.67% (1/6)");
}

#[test]
fn split_by_size_respects_the_limit_and_keeps_every_run() {
    let project = Project::with_runs(100);
    project.text(&format!("{ARTICLE12} --split 20kB --output archive"));
    let sizes: Vec<_> =
        crate::read_files_recursively(&project.path("archive")).iter().map(|(_, bytes)| bytes.len()).collect();
    assert!(sizes.len() > 3 && sizes.iter().all(|&size| size <= 20_000), "{sizes:?}");
    let lists = pluck(&read_parts(&project, "archive"), "/interactions");
    let all: Value = lists.as_array().unwrap().iter().flat_map(|list| list.as_array().unwrap().clone()).collect();
    assert_eq!(all, project.json(ARTICLE12)["interactions"]);
}

#[test]
fn existing_part_aborts_the_export_without_partial_output() {
    let project = Project::with_all_outcomes();
    project.write("archive/article12-2026-08-31.json", "older");
    project.run(&format!("{ARTICLE12} --split day --output archive")).assert_exit_code(2, "never replaced");
    assert_eq!(project.list_file_names("archive"), ["article12-2026-08-31.json"]);
    assert_eq!(project.read("archive/article12-2026-08-31.json"), "older");
    project
        .run(&format!("{ARTICLE12} --split day --output .statamcp/archive"))
        .assert_exit_code(2, "inside the evidence");
}

#[test]
fn gz_extension_enables_compression() {
    let project = Project::with_all_outcomes();
    project.text(&format!("{ARTICLE12} --output d.json.gz"));
    let document = gunzip(&std::fs::read(project.path("d.json.gz")).unwrap());
    assert_eq!(document["interactions"], project.json(ARTICLE12)["interactions"]);
}

#[test]
fn invalid_recipient_writes_nothing_and_prints_no_key() {
    let project = Project::with_all_outcomes();
    project.run(&format!("{ARTICLE12} --output d.json.age")).assert_exit_code(2, "would not be encrypted");
    project.write("identity", "# a comment\nAGE-SECRET-KEY-1MADEUP\n");
    for option in ["--recipient AGE-SECRET-KEY-1MADEUP", "--recipients-file identity"] {
        let output = project
            .run(&format!("{ARTICLE12} --output d.json.age {option}"))
            .assert_exit_code(2, "that is a private key");
        assert_contains_none(&output.stderr, &["MADEUP"]);
    }
    assert_eq!(project.list_file_names("."), [".statamcp", "identity"]);
}

#[test]
fn all_zero_recipient_is_rejected() {
    let recipient = format!("age1{}5cu47z", "q".repeat(52));
    let command = format!("{ARTICLE12} --output d.json.age --recipient {recipient}");
    Project::with_all_outcomes().run(&command).assert_exit_code(2, "low-order X25519 point");
}

#[test]
#[ignore = "needs age: cargo xtask ci age"]
fn age_decrypts_an_archive() {
    let project = Project::with_runs(500);
    let run = |program: &str, arguments: &[&str]| {
        Command::new(program).args(arguments).current_dir(project.path(".")).output().unwrap()
    };
    let [first, second, _] = ["first", "second", "stranger"].map(|identity| {
        CommandOutput::from(run("age-keygen", &["-o", identity])).assert_exit_code(0, "");
        CommandOutput::from(run("age-keygen", &["-y", identity])).assert_exit_code(0, "age1").stdout
    });
    project.write("recipients", format!("# the auditor\r\n{second}"));
    project.text(&format!("{ARTICLE12} --split day --gzip -r {first} -R recipients --output archive"));
    project.text(&format!("{ARTICLE12} -r {first} --output d.json.age"));
    let decrypt = |identity, file| run("age", &["--decrypt", "--identity", identity, file]);
    let (part, expected) = ("archive/article12-2026-08-30.json.gz.age", project.json(ARTICLE12)["interactions"].take());
    for identity in ["first", "second"] {
        assert_eq!(gunzip(&decrypt(identity, part).stdout)["interactions"], expected);
    }
    assert_eq!(
        serde_json::from_slice::<Value>(&decrypt("first", "d.json.age").stdout).unwrap()["interactions"],
        expected
    );
    CommandOutput::from(decrypt("stranger", part)).assert_exit_code(1, "no identity matched");
}
