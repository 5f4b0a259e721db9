//! `keygen`, `seal`, `prove` and `prune` as commands. The tests of `auditline-seal` cover their logic.

use auditline::json::Json;
use auditline::{Call, Ending, Syncing, Writer};
use serde_json::Value;

use crate::project::Project;

const CHECK: &str = "check trail --verifier-key key.pub";

fn record_call(project: &Project, actor: &str) -> String {
    let writer = Writer::open_with(project.path("trail"), Syncing::Never).unwrap();
    let mut call = Call::new("read");
    call.extra = vec![("actor", Json::parse(format!(r#"{{"id":"{actor}"}}"#)).unwrap())];
    let run = writer.start(call).unwrap();
    let id = run.id().to_string();
    run.finish(Ending::returned(false)).unwrap();
    id
}

/// Has `key`, `key.pub`, and a sealed `trail` with two runs, whose `checkpoint` is saved.
fn create_project() -> (Project, String) {
    let project = Project::new();
    project.write("key.pub", &project.run("keygen --output key").assert_output(0, "auditline+").stdout);
    let id = record_call(&project, "ann@example.org");
    record_call(&project, "bob@example.org");
    project.write("checkpoint", &project.run("seal trail --key key").assert_output(0, "4 new lines").stdout);
    (project, id)
}

#[test]
fn standard_output_holds_only_the_key_or_the_checkpoint() {
    let (project, _) = create_project();
    assert_eq!(project.read("key.pub").lines().count(), 1);
    assert_eq!(project.read("checkpoint"), project.read("trail/seal/checkpoint"));
    let arguments =
        format!("check trail --strict --verifier-key {} --checkpoint checkpoint", project.read("key.pub").trim());
    project.run(&arguments).assert_output(0, "its seal verifies up to 20").assert_output(0, "anchors");
    project.run("check trail").assert_output(0, "without a verifier key");
    project.run("keygen --output key").assert_output(2, "never replaced");
}

#[test]
fn no_message_holds_the_signing_key() {
    let (project, _) = create_project();
    let secret = project.read("key").trim().to_owned();
    project.write("damaged", &secret.replace("auditline+", "auditlime+"));
    project.write("trail/key", &secret);
    for (arguments, expected_text) in [
        (format!("check trail --verifier-key {secret}"), "this is a signing key"),
        (format!("seal trail --key {secret}"), "not the key itself"),
        ("check trail --verifier-key key".into(), "this is a signing key"),
        ("seal trail --key key.pub".into(), "expected a signing key"),
        ("seal trail --key damaged".into(), "does not match"),
        ("seal trail --key trail/key".into(), "inside the evidence"),
        (format!("{CHECK} --checkpoint key"), "key:1: expected"),
        ("verify-proof key --verifier-key key.pub".into(), "is not a proof"),
    ] {
        let output = project.run(&arguments).assert_output(2, expected_text);
        assert!(!(output.stdout + &output.stderr).contains(&secret[secret.len() - 20..]), "{arguments}");
    }
}

#[test]
fn edit_fails_every_command_that_verifies_and_is_stated_in_derived_output() {
    let (project, id) = create_project();
    let outputs = ["report trail --verifier-key key.pub", "export article12 trail --system s --verifier-key key.pub"];
    for arguments in outputs {
        let output = project.run(arguments).assert_output(0, "The seal verified with the key auditline+");
        assert!(output.stdout.contains("sealed up to 20") && !output.stdout.contains("hash chain"));
    }
    project.write("trail/audit/read.jsonl", &project.read("trail/audit/read.jsonl").replace("ann@", "eve@"));
    project.run(CHECK).assert_output(1, "error[seal-changed]").assert_output(1, "trail/audit/read.jsonl:1");
    assert_eq!(project.run("seal trail --key key").assert_output(1, "audit/read.jsonl:1").stdout, "");
    project.run("prune trail --tool read --erasure --reason r --key key --yes").assert_output(1, "audit/read.jsonl:1");
    project.run(&format!("prove {id} trail")).assert_output(2, "was changed");
    outputs.into_iter().for_each(|arguments| drop(project.run(arguments).assert_output(0, "The seal did not verify")));
}

#[test]
fn proof_verifies_without_the_tree() {
    let (project, id) = create_project();
    let proof = project.run(&format!("prove {id} trail")).assert_output(0, "ann@example.org").stdout;
    assert!(!proof.contains("bob"));
    std::fs::remove_dir_all(project.path("trail")).unwrap();
    project.write("proof.json", &proof);
    project
        .run("verify-proof proof.json --verifier-key key.pub")
        .assert_output(0, &format!("held 2 lines of the run {id}"));
    project.write("proof.json", &proof.replace("ann@", "eve@"));
    project.run("verify-proof proof.json --verifier-key key.pub").assert_output(1, "FAILED: lines[0]: its text");
}

#[test]
fn erasure_needs_yes_and_is_stated_afterwards() {
    let (project, _) = create_project();
    let prune = "prune trail --actor ann@example.org --reason request --key key";
    project.run(&format!("{prune} --yes")).assert_output(2, "--erasure");
    project.run(&format!("{prune} --erasure --until 6m --yes")).assert_output(2, "6m means 6 minutes");
    project.run(&format!("{prune} --erasure")).assert_output(0, "Would remove 1 run (2 lines");
    project.run("list trail --grep ANN@").assert_output(0, "1 run");
    project.run(&format!("{prune} --erasure --yes --archive old")).assert_output(0, "Removed 1 run");
    project.run(&format!("{prune} --erasure --yes")).assert_output(0, "No run matches");
    project.run(&format!("{CHECK} --strict --checkpoint checkpoint")).assert_output(0, "note[removed]");
    for arguments in ["list trail", "stats trail", "export article12 trail --system s -o log.json", "stats log.json"] {
        project.run(arguments).assert_output(0, "1 run was removed by `auditline prune`");
    }
    let archived: Value =
        serde_json::from_str(&project.run("list old --actor ann@example.org --format json").stdout).unwrap();
    assert_eq!(archived["total"], 1);
    let id = archived["runs"][0]["run_id"].as_str().unwrap();
    for command in [&format!("show {}", &id[23..31]), &format!("prove {id}"), "export csv", "report --level full"] {
        project.run(&format!("{command} old")).assert_output(0, id);
    }
}

#[test]
fn default_export_withholds_the_person_in_its_filter() {
    let (project, _) = create_project();
    record_call(&project, "Carol Weiss");
    for command in [&["report"][..], &["export", "article12", "--system", "s"]] {
        for option in ["--actor", "--grep"] {
            let output =
                project.run_with([command, &["trail", option, "Carol Weiss"]].concat()).assert_output(0, "read");
            assert!(!output.stdout.contains("Weiss"), "{command:?} {option}");
        }
    }
}

#[cfg(unix)]
#[test]
fn follower_waits_for_evidence_publishes_when_idle_and_stops_at_an_edit() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    let project = Project::new();
    project.write("key.pub", &project.run("keygen --output key").stdout);
    let mut follower = Command::new(crate::project::AUDITLINE)
        .args("seal trail --key key --follow --idle-interval 0.05 --publish".split(' ').chain(["tee -a published"]))
        .current_dir(project.path("."))
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    record_call(&project, "ann");
    let mut signatures =
        BufReader::new(follower.stdout.take().unwrap()).lines().filter(|line| line.as_ref().unwrap().starts_with('—'));
    let wait_for_sealing = |_: &_| project.run(CHECK).stdout.contains(": 2 lines, sealed");
    assert!(signatures.by_ref().take(1000).any(|line| wait_for_sealing(&line)) && signatures.nth(2).is_some());
    project.run(&format!("{CHECK} --checkpoint published")).assert_output(0, "anchors");
    project.write("trail/audit/read.jsonl", &project.read("trail/audit/read.jsonl").replace("ann", "eve"));
    assert!(signatures.take(1000).count() < 1000);
    assert_eq!(follower.wait().unwrap().code(), Some(1));
}

#[cfg(unix)]
#[test]
fn failure_to_publish_is_an_error_after_the_checkpoint_is_printed() {
    let (project, _) = create_project();
    let output = project.run("seal trail --key key --publish false").assert_output(2, "--publish failed");
    assert_eq!(output.stdout, project.read("trail/seal/checkpoint"));
}
