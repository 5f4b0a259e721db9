//! Concurrent writers, corrupt files and write failures.

use std::collections::HashSet;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::process::{Command, Stdio};

use auditline::layout::SECURITY_LEDGER;
use auditline::record::Decision;
use auditline::{Call, Ending, Syncing, Verdict, Writer};

use crate::tree::Tree;

const LEDGER: &str = "audit/t.jsonl";

fn write_run(writer: &Writer, tool: &str) {
    writer.start(Call::new(tool)).unwrap().finish(Ending::returned(false)).unwrap();
}

#[test]
fn record_after_a_torn_line_starts_on_a_new_line() {
    let tree = Tree::new();
    tree.writer.create_directories().unwrap();
    for _ in 0..2 {
        OpenOptions::new().append(true).create(true).open(tree.path(LEDGER)).unwrap().write_all(b"{\"torn").unwrap();
        write_run(&tree.writer, "t");
    }
    let text = tree.read_text(LEDGER);
    let is_valid_json: Vec<_> =
        text.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()).collect();
    assert_eq!(is_valid_json, [false, true, true, false, true, true]);
}

#[test]
fn renamed_or_truncated_ledger_is_reopened() {
    let tree = Tree::with_syncing(Syncing::EachRecord);
    write_run(&tree.writer, "t");
    fs::rename(tree.path(LEDGER), tree.path("audit/old.jsonl")).unwrap();
    write_run(&tree.writer, "t");
    assert_eq!([tree.count_records("audit/old.jsonl"), tree.count_records(LEDGER)], [2, 2]);
    fs::write(tree.path(LEDGER), "").unwrap();
    write_run(&tree.writer, "t");
    assert_eq!(tree.read_records(LEDGER).len(), 2);
}

#[test]
#[cfg_attr(windows, ignore = "only NTFS can delete the directory of an open file")]
fn deleted_root_is_created_again() {
    let tree = Tree::with_syncing(Syncing::EachRecord);
    write_run(&tree.writer, "t");
    fs::remove_dir_all(tree.writer.root()).unwrap();
    write_run(&tree.writer, "t");
    assert_eq!(tree.count_records(LEDGER), 2);
}

#[test]
fn a_start_that_cannot_be_written_fails_and_names_the_file() {
    let tree = Tree::new();
    fs::create_dir_all(tree.path(LEDGER)).unwrap();
    let error = tree.writer.start(Call::new("t")).unwrap_err();
    assert!(error.to_string().contains("t.jsonl"), "{error}");
    fs::remove_dir(tree.path(LEDGER)).unwrap();
    write_run(&tree.writer, "t");
    assert_eq!(tree.count_records(LEDGER), 2);
}

#[test]
fn unwritable_blocking_decision_ends_as_failed_without_a_link() {
    let tree = Tree::new();
    fs::create_dir_all(tree.path(SECURITY_LEDGER)).unwrap();
    let mut run = tree.writer.start(Call::new("t")).unwrap();
    run.security(Verdict::new(Decision::Blocked, "guard", "r")).unwrap_err();
    assert!(run.is_blocked());
    run.finish(Ending::returned(false)).unwrap();
    let terminal = &tree.read_records(LEDGER)[1];
    assert!(
        terminal["event"] == "failed" && terminal["executed"].is_null() && terminal["security_event_ids"].is_null()
    );
}

/// Two writers have separate file descriptors, so only the file lock serializes their appends.
#[test]
fn threads_and_writers_share_a_ledger() {
    let tree = Tree::with_syncing(Syncing::EachRecord);
    let writers = [tree.writer.clone(), Writer::open(tree.writer.root()).unwrap()];
    let arguments = serde_json::json!({"text": "x".repeat(20_000)});
    std::thread::scope(|scope| {
        for writer in writers.iter().cycle().take(8) {
            scope.spawn(|| (0..10).for_each(|_| drop(writer.start(Call::new("t").arguments(&arguments)).unwrap())));
        }
    });
    let records = tree.read_records(LEDGER);
    let ids: HashSet<_> = records.iter().map(|record| &record["run_id"]).collect();
    assert_eq!((records.len(), ids.len()), (160, 80));
}

/// The test runs itself in child processes, which read the root from an environment variable.
#[test]
fn processes_share_a_ledger() {
    const ROOT: &str = "AUDITLINE_TEST_ROOT";
    if let Some(root) = std::env::var_os(ROOT) {
        let writer = Writer::open_with(root, Syncing::Never).unwrap();
        let arguments = serde_json::json!({"text": "x".repeat(20_000)});
        return (0..25).for_each(|_| drop(writer.start(Call::new("t").arguments(&arguments)).unwrap()));
    }
    let tree = Tree::new();
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", "faults::processes_share_a_ledger"]).env(ROOT, tree.writer.root()).stdout(Stdio::null());
    let children: Vec<_> = (0..4).map(|_| child.spawn().unwrap()).collect();
    assert!(children.into_iter().all(|mut child| child.wait().unwrap().success()));
    let records = tree.read_records(LEDGER);
    let ids: HashSet<_> = records.iter().map(|record| &record["run_id"]).collect();
    assert_eq!((records.len(), ids.len()), (200, 100));
}

#[test]
fn runs_finish_after_their_ledgers_are_evicted() {
    let tree = Tree::with_syncing(Syncing::OnRequest);
    let runs: Vec<_> = (0..200).map(|tool| tree.writer.start(Call::new(format!("t{tool}"))).unwrap()).collect();
    if cfg!(target_os = "linux") {
        let descriptors = fs::read_dir("/proc/self/fd").unwrap();
        let files = descriptors.filter_map(|descriptor| fs::read_link(descriptor.ok()?.path()).ok());
        assert_eq!(files.filter(|file| file.starts_with(tree.writer.root())).count(), 128);
    }
    for mut run in runs.into_iter().take(3) {
        run.sync().unwrap();
        run.finish(Ending::returned(false)).unwrap();
    }
    tree.writer.sync().unwrap();
    assert!((0..200).all(|tool| tree.count_records(&format!("audit/t{tool}.jsonl")) == 2));
}

#[cfg(unix)]
#[test]
fn files_and_directories_are_owner_only() {
    use std::os::unix::fs::PermissionsExt;

    let tree = Tree::new();
    let object = tree.writer.start(Call::new("t")).unwrap().snapshot(tree.path(LEDGER)).unwrap();
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(["", "audit", "snapshot/objects"].map(|directory| mode(tree.path(directory))), [0o700; 3]);
    assert_eq!([tree.path(LEDGER), tree.path("snapshot/metadata.jsonl"), object.path].map(mode), [0o600; 3]);
}
