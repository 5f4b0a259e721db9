//! What operators do to ledgers is no alarm, before or after further sealing.

use std::fs;

use crate::tree::*;

/// Applies `change` to a sealed tree, and then appends and seals, with a new sealer and with a following one.
#[track_caller]
fn assert_no_alarm(change: impl Fn(&Tree)) {
    for is_following in [false, true] {
        let tree = Tree::new(4);
        tree.add_full_run(5, "list\n");
        let mut follower = tree.create_sealer();
        let first = follower.seal().unwrap().checkpoint;
        change(&tree);
        assert_eq!(tree.list_findings(), NO_FINDINGS);
        for number in 10..12 {
            tree.add_run(number);
            let result = if is_following {
                follower.seal_appended(false).unwrap().unwrap()
            } else {
                tree.create_sealer().seal().unwrap()
            };
            assert_eq!((result.new_lines, result.new_objects), (2, 0));
            let report = tree.check_with(&tree.trust(std::slice::from_ref(&first)));
            assert_eq!((format_findings(&report), report.summary.runs), (vec![], number as u64 - 4));
        }
    }
}

#[test]
fn renaming() {
    assert_no_alarm(|tree| tree.rename(READ, "audit/read.jsonl.1"));
    assert_no_alarm(|tree| tree.rename(READ, "audit/old/read-20250101.jsonl"));
    assert_no_alarm(|tree| tree.rename(SECURITY, "audit/security.1.jsonl"));
}

#[test]
fn copying_and_truncating() {
    assert_no_alarm(|tree| {
        tree.write("audit/read.jsonl.1", tree.read(READ));
        tree.write(READ, "");
    });
}

#[test]
fn compressing() {
    assert_no_alarm(|tree| tree.compress(READ));
    assert_no_alarm(|tree| {
        for file in [READ, METADATA, &get_object_name("list\n")] {
            tree.compress(file);
            tree.remove(file);
        }
    });
}

#[test]
fn splitting() {
    assert_no_alarm(|tree| {
        tree.edit_lines(READ, |lines| tree.write("audit/read.jsonl.1", lines.drain(..3).collect::<String>()))
    });
}

#[test]
fn saving_with_other_line_ends_or_encoding() {
    assert_no_alarm(|tree| tree.write(READ, format!("\u{feff}{}", tree.read(READ).replace('\n', "\r\n\r\n"))));
    assert_no_alarm(|tree| tree.write(SECURITY, tree.read(SECURITY).trim_end()));
    assert_no_alarm(|tree| tree.write("seal/checkpoint", tree.read("seal/checkpoint").replace('\n', "\r\n")));
    assert_no_alarm(|tree| {
        tree.write(
            RUN,
            format!("\u{feff}{}", tree.read(RUN)).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
        )
    });
}

#[test]
fn deleting_debug_files() {
    assert_no_alarm(|tree| tree.remove(TRACES));
}

#[test]
fn concatenating_rotated_files() {
    let tree = Tree::create_sealed(2);
    tree.rename(READ, "audit/read.jsonl.1");
    tree.add_run(3);
    tree.seal();
    tree.append("audit/read.jsonl.1", tree.read(READ));
    tree.rename("audit/read.jsonl.1", READ);
    tree.add_run(4);
    assert_eq!(tree.list_findings(), ["not-sealed-yet audit/read.jsonl:7"]);
    tree.seal();
    assert_eq!(tree.list_findings(), NO_FINDINGS);
}

#[test]
fn copy_is_sealed_once_and_either_file_may_be_deleted() {
    for deleted in [READ, "audit/read.jsonl.gz"] {
        let tree = Tree::new(3);
        tree.compress(READ);
        assert_eq!(tree.create_sealer().seal().unwrap().new_lines, 6);
        tree.remove(deleted);
        assert_eq!(tree.list_findings(), NO_FINDINGS);
    }
}

#[test]
fn copy_in_progress_is_never_sealed_as_new_lines() {
    let tree = Tree::create_sealed(3);
    let (mut sealer, text) = (tree.create_sealer(), tree.read(READ));
    sealer.seal().unwrap();
    for lines in text.split_inclusive('\n') {
        tree.append("audit/read.jsonl.1", lines);
        assert!(sealer.seal_appended(false).unwrap().is_none());
    }
    tree.remove("audit/read.jsonl.1");
    assert_eq!(tree.list_findings(), NO_FINDINGS);
}

#[test]
fn ledgers_may_start_with_equal_torn_lines() {
    let tree = Tree::new(0);
    tree.append(READ, "{\"a\n");
    tree.add_run(1);
    tree.seal();
    tree.append(RUN, "{\"a\n");
    tree.add_full_run(2, "list\n");
    tree.seal();
    tree.rename(RUN, "audit/run.jsonl.1");
    assert!(tree.check_with(&tree.trust(&[])).seals[0].status.is_intact);
}

#[test]
fn moving_the_tree() {
    let (tree, parent) = (Tree::create_sealed(2), tempfile::tempdir().unwrap());
    fs::rename(tree.root(), parent.path().join("moved")).unwrap();
    assert_eq!(format_findings(&check(&parent.path().join("moved"), &tree.trust(&[]))), NO_FINDINGS);
}

#[test]
fn new_torn_line_may_equal_a_sealed_one() {
    let tree = Tree::new(1);
    tree.append(RUN, "{\"a\n");
    tree.add_full_run(2, "list\n");
    tree.seal();
    tree.add_run(3);
    tree.append(READ, "{\"a\n");
    assert_eq!(tree.create_sealer().seal().unwrap().new_lines, 3);
    assert!(tree.check_with(&tree.trust(&[])).seals[0].status.is_intact);
}

#[test]
fn last_line_without_a_line_feed_is_sealed_only_where_no_append_can_extend_it() {
    let tree = Tree::new(1);
    tree.write(READ, tree.read(READ).trim_end());
    let skipped = tree.create_sealer().seal().unwrap().skipped_files;
    assert_eq!(skipped, [(READ.to_owned(), "its last line has no line feed".to_owned())]);
    assert_eq!(tree.list_findings(), ["not-sealed-yet audit/read.jsonl:2"]);
    tree.rename(READ, "audit/read.jsonl.1");
    tree.seal();
    assert_eq!(tree.list_findings(), NO_FINDINGS);
}
