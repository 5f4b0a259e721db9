//! Every byte under `audit/` and `snapshot/` is read or reported, however the files were rotated or archived.

use std::fs;

use auditline_check::{Options, Report, check_evidence};
use auditline_evidence::Evidence;

use crate::sample::{
    HELP, LEDGERS, METADATA, NO_FINDINGS, SECURITY, Tree, check, format_findings, generate_help_runs, gzip,
};

fn read_compressed(extension: &str) -> Vec<u8> {
    fs::read(format!("{}/tests/compressed/two-runs.{extension}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[track_caller]
fn assert_clean(report: &Report, run_count: u64) {
    assert_eq!((format_findings(report), report.summary.runs), (Vec::new(), run_count));
}

#[test]
fn rotated_and_renamed_ledgers_are_read() {
    for name in [
        "help.jsonl.1",
        "help.jsonl-20270101",
        "help.1.jsonl",
        "help-20270101.jsonl",
        "help-2027-01-01T10-00-00.000.jsonl",
        "help.jsonl.old",
        "help.jsonl.bak",
        "help.jsonl~",
        "help.txt",
        "old/help.jsonl",
        "2026/12/help.jsonl.3",
    ] {
        let tree = Tree::create_valid();
        tree.write(&format!("audit/{name}"), generate_help_runs(5).concat());
        assert_clean(&tree.check(), 8);
        assert_eq!(check(&[tree.path("audit")]).summary.runs, 8, "{name}");
    }
}

#[test]
fn rotated_security_and_snapshot_ledgers_are_joined() {
    for (security, metadata) in
        [("security.1.jsonl", "metadata.1.jsonl"), ("old/security.jsonl.1", "metadata.jsonl.bak")]
    {
        let tree = Tree::create_valid();
        for (old, new) in [(SECURITY, format!("audit/{security}")), (METADATA, format!("snapshot/{metadata}"))] {
            tree.write(&new, tree.read(old));
            tree.remove(old);
        }
        assert_clean(&tree.check(), 3);
    }
}

#[test]
fn each_compression_is_read_and_its_damage_reported() {
    for extension in ["gz", "zst", "parallel.zst", "xz", "bz2"] {
        let (tree, bytes) = (Tree::create_valid(), read_compressed(extension));
        let name = format!("audit/help.jsonl.1.{}", extension.rsplit('.').next().unwrap());
        for padding in [0, 3, 100_000] {
            tree.write(&name, [&bytes[..], &vec![0; padding]].concat());
            assert_clean(&tree.check(), 5);
        }
        let mut flipped = bytes.clone();
        flipped[bytes.len() - 2] ^= 0x10;
        for damaged in [bytes[..bytes.len() - 5].to_vec(), flipped, [&bytes[..], b"\0trailing text"].concat()] {
            tree.write(&name, damaged);
            assert!(tree.findings().contains(&format!("not-read {name}")), "{extension}: {:?}", tree.findings());
        }
    }
}

#[test]
fn copy_beside_a_ledger_is_no_error() {
    let tree = Tree::create_valid();
    for file in LEDGERS {
        tree.write(&format!("{file}.gz"), gzip(tree.read(file)));
        tree.write(&format!("{file}.bak"), &tree.lines(file)[0]);
    }
    assert_clean(&tree.check(), 3);
    tree.replace("audit/help.jsonl.bak", ":20,", ":21,");
    assert_eq!(tree.findings(), ["repeated-run audit/help.jsonl.bak:1"]);
}

#[test]
fn file_in_an_unknown_format_is_an_error() {
    for name in ["audit/help.jsonl.lz4", "audit/.hidden", "audit/old/a.zip", "snapshot/a.tar", "snapshot/objects/a.do"]
    {
        let tree = Tree::create_valid();
        tree.write(name, b"\x04\x22\x4d\x18");
        assert_eq!(tree.findings(), [format!("not-read {name}")]);
        tree.write(name, "");
        assert_eq!(tree.findings(), NO_FINDINGS);
    }
}

#[test]
fn apple_double_file_is_told_from_a_ledger_by_its_content() {
    let tree = Tree::create_valid();
    tree.write("audit/._help.jsonl", generate_help_runs(2).concat().replace(r#""help""#, r#""._help""#));
    assert_clean(&tree.check(), 5);
    tree.write("audit/._help.jsonl", b"\0\x05\x16\x07\0\x02\0\0Mac OS X");
    assert_eq!(tree.findings(), ["unknown-file audit/._help.jsonl"]);
}

#[test]
fn project_is_read_with_its_own_audit_directory_if_that_holds_records() {
    let project = Tree::create_empty();
    fs::rename(Tree::create_valid().root(), project.path(".statamcp")).unwrap();
    project.write("audit/findings.jsonl", "{\"unrelated\":1}\n");
    assert_clean(&project.check(), 3);
    project.remove("audit/findings.jsonl");
    project.write(HELP, generate_help_runs(2).concat());
    assert_clean(&project.check(), 5);
}

#[cfg(unix)]
#[test]
fn symlink_among_loose_files_is_read() {
    let (directory, tree) = (Tree::create_empty(), Tree::create_valid());
    directory.write("own.jsonl", generate_help_runs(2).concat());
    std::os::unix::fs::symlink(tree.path(HELP), directory.path("linked.jsonl")).unwrap();
    assert_clean(&directory.check(), 3);
}

/// Lists a valid tree, applies `change`, and then checks what was listed.
fn check_after(change: impl Fn(&Tree)) -> Report {
    let tree = Tree::create_valid();
    let evidence = Evidence::find(&[tree.root()]).unwrap();
    change(&tree);
    check_evidence(&evidence, &Options { at_rest: true, ..Options::default() }).unwrap()
}

#[cfg(unix)]
#[test]
fn ledger_renamed_after_listing_is_read() {
    for new_name in ["audit/help.jsonl.1", "audit/old/help.jsonl"] {
        let report = check_after(|tree| {
            fs::create_dir(tree.path("audit/old")).unwrap();
            fs::rename(tree.path(HELP), tree.path(new_name)).unwrap();
            tree.write(HELP, "");
        });
        assert_clean(&report, 3);
    }
}

#[test]
fn ledger_truncated_or_deleted_after_listing_gives_no_verdict() {
    let changes: [fn(&Tree); 3] = [
        |tree| tree.write(HELP, ""),
        |tree| tree.write(HELP, generate_help_runs(9).concat()),
        |tree| tree.remove(HELP),
    ];
    for change in changes {
        let report = check_after(change);
        assert_eq!((format_findings(&report), report.is_complete()), (vec![format!("unreadable {HELP}")], false));
    }
}

#[test]
fn overflow_ledger_may_hold_any_tool() {
    let tree = Tree::create_valid();
    fs::rename(tree.path(HELP), tree.path("audit/overflow~tools.jsonl")).unwrap();
    assert_clean(&tree.check(), 3);
}
