//! Other processes' file locks, resource limits and the limit on the number of ledgers.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::process::Command;

use auditline::writer::FinishBatch;
use auditline::{Call, Ending, Syncing};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::tree::Tree;

const LEDGER: &str = "audit/t.jsonl";

/// Runs `test` in a child process that runs only the current test, because resource limits are process-wide.
/// The child ignores SIGXFSZ, so a write past `RLIMIT_FSIZE` fails as on a full disk.
fn run_in_child_process(test: impl FnOnce()) {
    const IS_CHILD: &str = "AUDITLINE_TEST_IS_CHILD";
    if std::env::var_os(IS_CHILD).is_some() {
        return test();
    }
    let mut child = Command::new("sh");
    child.args(["-c", r#"trap "" XFSZ; exec "$0" --exact "$1""#]).arg(std::env::current_exe().unwrap());
    let output = child.arg(std::thread::current().name().unwrap()).env(IS_CHILD, "1").output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && stdout.contains(" 1 passed"), "{stdout}");
}

fn with_soft_limit<T>(resource: Resource, limit: u64, operation: impl FnOnce() -> T) -> T {
    let original = getrlimit(resource);
    setrlimit(resource, Rlimit { current: Some(limit), ..original }).unwrap();
    let result = operation();
    setrlimit(resource, original).unwrap();
    result
}

/// Runs `operation` while the ledger can grow by only `free_bytes`.
fn with_free_bytes<T>(tree: &Tree, free_bytes: usize, operation: impl FnOnce() -> T) -> T {
    with_soft_limit(Resource::Fsize, (tree.read_text(LEDGER).len() + free_bytes) as u64, operation)
}

fn write_run(tree: &Tree, tool: &str) {
    tree.writer.start(Call::new(tool)).unwrap().finish(Ending::returned(false)).unwrap();
}

/// Writes one run, and returns the length of its terminal event, including the LF.
fn measure_terminal_event(tree: &Tree) -> usize {
    write_run(tree, "t");
    tree.read_text(LEDGER).lines().last().unwrap().len() + 1
}

#[test]
fn partial_write_of_any_length_is_removed_and_the_event_is_written_once() {
    run_in_child_process(|| {
        let tree = Tree::new();
        for free_bytes in 0..measure_terminal_event(&tree) {
            fs::write(tree.path(LEDGER), "").unwrap();
            let run = tree.writer.start(Call::new("t")).unwrap();
            let original = tree.read_text(LEDGER);
            with_free_bytes(&tree, free_bytes, || {
                tree.writer.start(Call::new("t").request_id("x".repeat(100))).unwrap_err();
                assert_eq!(run.finish(Ending::returned(false)).unwrap_err().kind(), ErrorKind::FileTooLarge);
                tree.writer.retry_held_events().unwrap_err();
            });
            assert_eq!(tree.read_text(LEDGER), original);
            tree.writer.retry_held_events().unwrap();
            let [_, terminal] = tree.read_records(LEDGER).try_into().unwrap();
            assert_eq!(terminal["event"], "completed");
        }
    });
}

#[test]
fn record_that_lacks_only_its_line_feed_is_not_duplicated_under_a_shared_lock() {
    run_in_child_process(|| {
        let tree = Tree::new();
        let free_bytes = measure_terminal_event(&tree) - 1;
        let run = tree.writer.start(Call::new("t")).unwrap();
        let file = File::open(tree.path(LEDGER)).unwrap();
        file.lock_shared().unwrap();
        with_free_bytes(&tree, free_bytes, || run.finish(Ending::returned(false)).unwrap());
        write_run(&tree, "t");
        assert_eq!(tree.read_records(LEDGER).len(), 6);
    });
}

#[test]
fn partial_write_of_a_batch_keeps_its_complete_lines_and_each_event_is_written_once() {
    run_in_child_process(|| {
        let tree = Tree::new();
        let event_bytes = measure_terminal_event(&tree);
        for free_bytes in 0..3 * event_bytes {
            fs::write(tree.path(LEDGER), "").unwrap();
            let mut batch = FinishBatch::default();
            (0..3).for_each(|_| batch.push(tree.writer.start(Call::new("t")).unwrap(), Ending::returned(false)));
            with_free_bytes(&tree, free_bytes, || batch.write().unwrap_err());
            let written_count = free_bytes / event_bytes;
            assert_eq!(tree.read_records(LEDGER).len(), 3 + written_count);
            assert_eq!(tree.writer.held_event_count(), 3 - written_count);
            tree.writer.retry_held_events().unwrap();
            let ids: Vec<_> = tree.read_records(LEDGER).iter().map(|record| record["run_id"].clone()).collect();
            assert_eq!(ids[..3], ids[3..]);
        }
    });
}

#[test]
fn only_the_starts_of_a_batch_that_are_in_the_file_succeed() {
    run_in_child_process(|| {
        for is_lock_shared in [false, true] {
            let tree = Tree::new();
            write_run(&tree, "t");
            let event_bytes = tree.read_text(LEDGER).find('\n').unwrap() + 1;
            let file = File::open(tree.path(LEDGER)).unwrap();
            is_lock_shared.then(|| file.lock_shared().unwrap());
            let mut batch = tree.writer.create_start_batch();
            (0..3).for_each(|_| _ = batch.push(Call::new("t")).unwrap());
            let runs = with_free_bytes(&tree, 2 * event_bytes - 1, || batch.write());
            // Under a shared lock, the second event stays in the file without its LF.
            assert_eq!(runs.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, is_lock_shared, false]);
            drop(runs);
            assert_eq!(tree.read_records(LEDGER).len(), if is_lock_shared { 6 } else { 4 });
        }
    });
}

#[test]
fn shared_lock_does_not_prevent_appends() {
    let tree = Tree::new();
    write_run(&tree, "t");
    let file = File::open(tree.path(LEDGER)).unwrap();
    file.lock_shared().unwrap();
    (0..10).for_each(|_| write_run(&tree, "t"));
    assert_eq!(tree.read_records(LEDGER).len(), 22);
    file.try_lock().expect("the writer has released its lock");
}

#[test]
fn exclusive_lock_refuses_starts_and_holds_terminal_events() {
    let tree = Tree::new();
    let run = tree.writer.start(Call::new("t")).unwrap();
    let file = File::open(tree.path(LEDGER)).unwrap();
    file.lock().unwrap();
    let error = tree.writer.start(Call::new("t")).unwrap_err();
    assert!(error.to_string().ends_with("t.jsonl: another process has held an exclusive lock (flock) for over 3s"));
    assert_eq!(run.finish(Ending::returned(false)).unwrap_err().kind(), ErrorKind::TimedOut);
    write_run(&tree, "other");
    assert_eq!((tree.writer.held_event_count(), tree.count_records(LEDGER)), (1, 1));
    file.unlock().unwrap();
    write_run(&tree, "t");
    let events: Vec<_> = tree.read_records(LEDGER).iter().map(|record| record["event"].clone()).collect();
    assert_eq!(events, ["started", "completed", "started", "completed"]);
}

fn open_until_descriptor_limit(tree: &Tree) -> Vec<File> {
    std::iter::from_fn(|| File::open(tree.directory.path()).ok()).collect()
}

#[test]
fn every_tool_is_recorded_under_a_low_descriptor_limit() {
    run_in_child_process(|| {
        with_soft_limit(Resource::Nofile, 64, || {
            let tree = &Tree::with_syncing(Syncing::EachRecord);
            let free_count = open_until_descriptor_limit(tree).len();
            std::thread::scope(|scope| {
                for first in 0..4 {
                    scope
                        .spawn(move || (first..200).step_by(4).for_each(|index| write_run(tree, &format!("t{index}"))));
                }
            });
            assert!((0..200).all(|index| tree.count_records(&format!("audit/t{index}.jsonl")) == 2));
            assert_eq!(open_until_descriptor_limit(tree).len(), free_count - 16);
        });
    });
}

#[test]
fn writer_closes_ledgers_when_the_process_has_no_free_descriptor() {
    run_in_child_process(|| {
        with_soft_limit(Resource::Nofile, 64, || {
            let tree = Tree::with_syncing(Syncing::EachRecord);
            (0..8).for_each(|index| write_run(&tree, &format!("t{index}")));
            let files = open_until_descriptor_limit(&tree);
            (8..120).for_each(|index| write_run(&tree, &format!("t{index}")));
            tree.writer.start(Call::new("t")).unwrap().snapshot(tree.path("audit/t0.jsonl")).unwrap();
            drop(files);
            assert!((0..120).all(|index| tree.count_records(&format!("audit/t{index}.jsonl")) == 2));
        });
    });
}

/// With one free descriptor, the ledger can be opened but its directory cannot.
#[test]
fn start_fails_if_the_ledgers_directory_cannot_be_synced() {
    run_in_child_process(|| {
        for (syncing, is_ok) in [(Syncing::Never, true), (Syncing::EachRecord, false)] {
            let tree = Tree::with_syncing(syncing);
            tree.writer.create_directories().unwrap();
            with_soft_limit(Resource::Nofile, 64, || {
                let mut files = open_until_descriptor_limit(&tree);
                files.pop();
                assert_eq!(tree.writer.start(Call::new("t")).is_ok(), is_ok);
            });
        }
    });
}

#[test]
fn new_tools_past_the_ledger_limit_share_the_overflow_ledger() {
    let tree = Tree::new();
    tree.writer.create_directories().unwrap();
    (0..9999).for_each(|index| drop(File::create(tree.path(&format!("audit/t{index}.jsonl"))).unwrap()));
    write_run(&tree, "last");
    (0..250).for_each(|index| write_run(&tree, &format!("unknown{index}")));
    ["t0", "last"].into_iter().for_each(|tool| write_run(&tree, tool));
    assert_eq!(fs::read_dir(tree.path("audit")).unwrap().count(), 10_001);
    assert_eq!(["audit/t0.jsonl", "audit/last.jsonl"].map(|name| tree.count_records(name)), [2, 4]);
    let records = tree.read_records("audit/overflow~tools.jsonl");
    assert_eq!(records.len(), 500);
    assert!(records.iter().enumerate().all(|(index, record)| record["tool"] == format!("unknown{}", index / 2)));

    (0..200).for_each(|index| fs::remove_file(tree.path(&format!("audit/t{index}.jsonl"))).unwrap());
    (0..100).for_each(|_| write_run(&tree, "new"));
    assert!(tree.path("audit/new.jsonl").exists());
}
