//! The ways in which evidence is named and saved.

use std::fs;

use crate::sample::{
    LEDGERS, NO_FINDINGS, SECURITY, SOURCE, STATA, Tree, check, format_findings, get_object_name, gzip,
};

#[test]
fn encodings_and_line_endings_give_the_same_result() {
    let encoders: [fn(&str) -> Vec<u8>; 6] = [
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("{text}\n \r\n").into(),
        |text| text.trim_end().into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| gzip(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>()),
    ];
    for encode in encoders {
        let tree = Tree::create_valid();
        tree.replace(STATA, r#""executed":false"#, r#""executed":true"#);
        let clean = tree.check();
        LEDGERS.iter().for_each(|file| tree.write(file, encode(&tree.read(file))));
        assert_eq!((tree.findings(), tree.check().summary), (vec![format!("blocked-fields {STATA}:4")], clean.summary));
    }
}

#[test]
fn gzip_compressed_tree_is_read() {
    let tree = Tree::create_valid();
    for file in LEDGERS.into_iter().chain([&*get_object_name(SOURCE)]) {
        tree.write(&format!("{file}.gz"), gzip(tree.read(file)));
        tree.remove(file);
    }
    assert_eq!((tree.findings(), tree.check().summary.runs), (Vec::new(), 3));
    tree.write("audit/security.jsonl.gz", &gzip(Tree::create_valid().read(SECURITY))[..60]);
    assert!(tree.findings().contains(&"not-read audit/security.jsonl.gz".to_owned()));
}

#[test]
fn loose_ledger_is_checked_without_the_other_files() {
    let tree = Tree::create_valid();
    for file in LEDGERS {
        assert_eq!(format_findings(&check(&[tree.path(file)])), NO_FINDINGS);
    }
    tree.write(STATA, tree.lines(STATA)[1..].concat());
    assert_eq!(
        format_findings(&check(&[tree.path(STATA)])),
        [format!("missing-started {}:1", tree.path(STATA).display())]
    );
}

#[test]
fn root_named_twice_is_read_once() {
    let (project, tree, other) = (Tree::create_empty(), Tree::create_valid(), Tree::create_valid());
    fs::rename(tree.root(), project.path(".statamcp")).unwrap();
    let report = check(&[project.root(), &project.path(".statamcp"), other.root()]);
    assert_eq!((format_findings(&report), report.summary.runs), (Vec::new(), 3));
}

#[test]
fn recorded_path_is_never_followed() {
    let (tree, outside) = (Tree::create_valid(), Tree::create_valid());
    let directory = serde_json::json!(outside.path("snapshot/objects")).to_string();
    LEDGERS
        .iter()
        .for_each(|file| tree.write(file, tree.read(file).replace("\"/p/objects", directory.trim_end_matches('"'))));
    tree.remove(&get_object_name(SOURCE));
    assert_eq!(tree.findings(), ["missing-object snapshot/metadata.jsonl:1"]);
}

#[cfg(unix)]
#[test]
fn symlink_is_followed_only_inside_the_root_and_read_once() {
    use std::os::unix::fs::symlink;

    use crate::sample::HELP;
    let (tree, outside) = (Tree::create_valid(), Tree::create_valid());
    fs::rename(tree.path(HELP), tree.path("moved")).unwrap();
    symlink("../moved", tree.path(HELP)).unwrap();
    symlink("stata_do.jsonl", tree.path("audit/latest.jsonl")).unwrap();
    assert_eq!((tree.findings(), tree.check().summary.lines), (Vec::new(), 12));

    fs::remove_dir_all(tree.path("snapshot")).unwrap();
    symlink(outside.path("snapshot"), tree.path("snapshot")).unwrap();
    assert_eq!(tree.findings(), ["not-read snapshot"]);
}

#[cfg(unix)]
#[test]
fn fifo_in_the_tree_is_not_opened() {
    let tree = Tree::create_valid();
    assert!(std::process::Command::new("mkfifo").arg(tree.path("audit/pipe.jsonl")).status().unwrap().success());
    assert_eq!(tree.findings(), ["not-read audit/pipe.jsonl"]);
}
