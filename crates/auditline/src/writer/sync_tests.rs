//! Sync failures, through the public interface. The failure comes from the real system call, so each test also
//! fails if that call is missing.

use std::fs;

use super::handle::Writer;
use super::input::{Call, Ending, Verdict};
use super::run::Run;
use super::tree::Syncing;
use crate::layout::SECURITY_LEDGER;
use crate::record::Decision;

const LEDGER: &str = "audit/t.jsonl";

/// Returns a writer with one open run, whose ledger fails every later sync.
fn start_run_and_inject_failure(syncing: Syncing) -> (tempfile::TempDir, Writer, Run) {
    let directory = tempfile::tempdir().unwrap();
    let writer = Writer::open_with(directory.path(), syncing).unwrap();
    let run = writer.start(Call::new("t")).unwrap();
    writer.inject_sync_failure(LEDGER);
    (directory, writer, run)
}

fn read_events(writer: &Writer) -> Vec<serde_json::Value> {
    let text = fs::read_to_string(writer.root().join(LEDGER)).unwrap();
    text.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["event"].take()).collect()
}

#[test]
fn start_fails_and_ends_the_run_if_its_sync_fails() {
    let (_directory, writer, _run) = start_run_and_inject_failure(Syncing::EachRecord);
    assert!(writer.start(Call::new("t")).unwrap_err().to_string().starts_with("cannot sync "));
    assert_eq!(read_events(&writer), ["started", "started", "failed"]);
}

#[test]
fn terminal_event_is_not_duplicated_if_its_sync_fails() {
    let (_directory, writer, run) = start_run_and_inject_failure(Syncing::EachRecord);
    run.finish(Ending::returned(false)).unwrap_err();
    assert_eq!(writer.held_event_count(), 0);
    writer.sync().unwrap_err();
    assert_eq!(read_events(&writer), ["started", "completed"]);
}

#[test]
fn decision_fails_if_its_sync_fails() {
    let (_directory, writer, mut run) = start_run_and_inject_failure(Syncing::EachRecord);
    run.security(Verdict::new(Decision::Warning, "guard", "r")).unwrap();
    writer.inject_sync_failure(SECURITY_LEDGER);
    run.security(Verdict::new(Decision::Warning, "guard", "r")).unwrap_err();
}

#[test]
fn requested_sync_fails_on_every_attempt() {
    let (_directory, writer, mut run) = start_run_and_inject_failure(Syncing::OnRequest);
    writer.sync().unwrap_err();
    run.sync().unwrap_err();
    run.sync().unwrap_err();
}

#[test]
fn run_sync_fails_after_its_ledger_was_evicted_or_replaced() {
    let removals: [fn(&Writer); 2] = [
        |writer| (0..128).for_each(|index| drop(writer.start(Call::new(format!("t{index}"))).unwrap())),
        |writer| {
            fs::rename(writer.root().join(LEDGER), writer.root().join("rotated")).unwrap();
            drop(writer.start(Call::new("t")).unwrap());
        },
    ];
    for remove_ledger in removals {
        let (_directory, writer, mut run) = start_run_and_inject_failure(Syncing::OnRequest);
        remove_ledger(&writer);
        assert_eq!(writer.sync().unwrap_err().path(), writer.root().join(LEDGER));
        writer.sync().unwrap();
        assert_eq!(run.sync().unwrap_err().path(), writer.root().join(LEDGER));
    }
}

#[test]
fn retry_syncs_held_events() {
    let (_directory, writer, run) = start_run_and_inject_failure(Syncing::OnRequest);
    let file = fs::File::open(writer.root().join(LEDGER)).unwrap();
    file.lock().unwrap();
    run.finish(Ending::returned(false)).unwrap_err();
    file.unlock().unwrap();
    assert!(writer.retry_held_events().unwrap_err().to_string().starts_with("cannot sync "));
    assert_eq!(writer.held_event_count(), 0);
    assert_eq!(read_events(&writer), ["started", "completed"]);
}

#[test]
fn syncing_never_makes_no_sync() {
    let (_directory, _writer, run) = start_run_and_inject_failure(Syncing::Never);
    run.finish(Ending::returned(false)).unwrap();
}
