//! A removal that stops halfway. `tests/real` also kills the command at each of its system calls.

use auditline::Digest;
use auditline_evidence::parse_absolute_time;
use auditline_evidence::removal::Removal;
use auditline_seal::Trust;
use auditline_seal::format::{Journal, JournalHeader, RemovedLine};
use auditline_seal::prune::{PruneOptions, prune};

use crate::tree::*;

/// Writes the journal that removes run 2 from `READ`.
fn write_journal(tree: &Tree) {
    let (mut offset, mut lines) = (0, Vec::new());
    for line in tree.read(READ).lines() {
        if line.contains(&format_run_id(2)) {
            lines.push(RemovedLine { digest: Digest::from_bytes(line.as_bytes()), offset, length: line.len() as u32 });
        }
        offset += line.len() as u64 + 1;
    }
    lines.sort();
    let time = parse_absolute_time("2026-01-01").unwrap();
    let record = Removal {
        removal_version: 1,
        timestamp: time,
        reason: "test".into(),
        is_erasure: false,
        filters: Vec::new(),
        runs: 1,
        lines: 2,
        objects: 0,
        sessions: 0,
        definitions: 0,
        first_started_at: Some(time),
        last_started_at: Some(time),
        is_archived: false,
    };
    let header = JournalHeader { nonce: Digest([0; 32]), record, objects: Vec::new(), snapshot_tools: Vec::new() };
    let mut bytes = Vec::new();
    Journal { header, runs: vec![format_run_id(2).parse().unwrap()], lines }.write(&mut bytes).unwrap();
    tree.write("seal/journal", bytes);
}

#[test]
fn partly_overwritten_line_is_finished_by_the_next_prune() {
    let tree = Tree::new(3);
    write_journal(&tree);
    tree.edit_lines(READ, |lines| lines[2].replace_range(..100, &" ".repeat(100)));
    assert!(format_findings(&tree.check_with(&Trust::default())).contains(&"removal-unfinished seal".to_owned()));
    assert_refused(tree.create_sealer().seal(), "a removal is unfinished");
    let report = prune(tree.root(), &PruneOptions::new(&select_actor(2), "test")).unwrap();
    assert_eq!((report.interrupted.unwrap().runs, report.removal, tree.find_bytes("user2").len()), (1, None, 0));
    let report = tree.check_with(&Trust::default());
    assert_eq!((format_findings(&report), report.summary.lines), (vec![REMOVED.to_owned()], 4));
}

#[test]
fn planted_journal_removes_nothing_from_a_sealed_tree_and_excuses_nothing() {
    let tree = Tree::create_sealed(3);
    write_journal(&tree);
    assert_eq!(tree.prune(&select_actor(99)).unwrap().interrupted, None);
    assert_eq!((tree.list_findings().len(), tree.find_bytes("user2").len()), (0, 1));
    write_journal(&tree);
    tree.edit_lines(READ, |lines| _ = lines.drain(2..4));
    assert_eq!(tree.list_findings(), ["seal-missing audit/read.jsonl:3", "removal-unfinished seal"]);
}

#[test]
fn object_that_an_open_run_reuses_is_kept() {
    let (tree, late) = (Tree::new(1), Tree::new(0));
    tree.add_full_run(2, "list\n");
    late.add_full_run(3, "list\n");
    let [started, terminal] =
        late.read(RUN).split_inclusive('\n').map(str::to_owned).collect::<Vec<_>>().try_into().unwrap();
    tree.append(RUN, started);
    let (filter, now) = (select_actor(2), parse_absolute_time("2025-01-01T01:00Z").unwrap());
    let options = PruneOptions { key: Some(&tree.key), is_erasure: true, now, ..PruneOptions::new(&filter, "test") };
    std::thread::scope(|scope| {
        let pruner = scope.spawn(|| prune(tree.root(), &options));
        // The run has seen that the object exists, and appends its record only after the object has moved.
        while tree.path(&get_object_name("list\n")).exists() && !pruner.is_finished() {
            std::thread::yield_now();
        }
        [METADATA, SECURITY].into_iter().for_each(|file| tree.append(file, late.read(file)));
        tree.append(RUN, terminal);
        pruner.join().unwrap().unwrap();
    });
    assert_eq!(
        (tree.read(&get_object_name("list\n")).as_str(), tree.list_findings()),
        ("list\n", vec![REMOVED.to_owned()])
    );
    tree.remove(&get_object_name("list\n"));
    assert!(tree.list_findings()[1].starts_with("seal-missing"));
}

#[test]
fn planted_journal_does_not_hide_a_forged_outcome() {
    let tree = Tree::create_sealed(3);
    write_journal(&tree);
    tree.append(READ, format_events(2, "read", "")[1].replace("completed", "failed"));
    assert!(tree.list_findings().contains(&"repeated-terminal audit/read.jsonl:7".to_owned()));
}

#[test]
fn restored_run_is_reported_and_the_next_prune_removes_it_again() {
    let tree = Tree::create_sealed(3);
    let (ledger, log) = (tree.read(READ), std::fs::read(tree.path("seal/log")).unwrap());
    tree.prune(&select_actor(2)).unwrap();
    // Each of the two erased entries is 36 bytes shorter.
    let later_entries = std::fs::read(tree.path("seal/log")).unwrap().split_off(log.len() - 2 * 36);
    tree.write("seal/log", [log, later_entries].concat());
    tree.write(READ, ledger);
    assert_eq!(tree.list_findings(), [REMOVED, "removal-unfinished seal"]);
    tree.prune(&select_actor(99)).unwrap();
    assert_eq!((tree.list_findings(), tree.find_bytes("user2").len()), (vec![REMOVED.to_owned()], 0));
}
