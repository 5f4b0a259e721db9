//! Terminal events that cannot be written when their runs finish.

use std::fs;

use auditline::{Call, Ending, Run, Syncing, Writer};
use serde_json::json;

use crate::tree::Tree;

const LEDGER: &str = "audit/t.jsonl";

/// Runs `operation` while a directory replaces the ledger, so that every append fails.
fn with_unwritable_ledger(tree: &Tree, operation: impl FnOnce()) {
    fs::rename(tree.path(LEDGER), tree.path("moved")).unwrap();
    fs::create_dir(tree.path(LEDGER)).unwrap();
    operation();
    fs::remove_dir(tree.path(LEDGER)).unwrap();
    fs::rename(tree.path("moved"), tree.path(LEDGER)).unwrap();
}

fn start_runs(tree: &Tree, run_count: usize) -> Vec<Run> {
    (0..run_count).map(|_| tree.writer.start(Call::new("t")).unwrap()).collect()
}

#[test]
fn each_kind_of_retry_writes_a_held_event_once() {
    let retries: [fn(Writer); 4] = [
        |writer| writer.retry_held_events().map(|()| std::mem::forget(writer)).unwrap(),
        |writer| writer.sync().map(|()| std::mem::forget(writer)).unwrap(),
        |writer| std::mem::forget(writer.start(Call::new("other")).unwrap()),
        drop,
    ];
    for retry in retries {
        let mut tree = Tree::with_syncing(Syncing::EachRecord);
        let run = tree.writer.start(Call::new("t")).unwrap();
        tree.advance_clock(2000);
        with_unwritable_ledger(&tree, || drop(run.finish(Ending::returned(false)).unwrap_err()));
        assert_eq!((tree.writer.held_event_count(), tree.count_records(LEDGER)), (1, 1));
        tree.advance_clock(9000);
        let other_writer = Writer::open(tree.writer.root()).unwrap();
        retry(std::mem::replace(&mut tree.writer, other_writer));
        let [_, terminal] = tree.read_records(LEDGER).try_into().unwrap();
        assert_eq!([&terminal["event"], &terminal["duration_ms"]], [&json!("completed"), &json!(2.0)]);
    }
}

#[test]
fn failed_retry_keeps_the_events_and_does_not_affect_other_ledgers() {
    let tree = Tree::new();
    let runs = start_runs(&tree, 3);
    with_unwritable_ledger(&tree, || {
        drop(runs);
        assert_eq!(tree.writer.retry_held_events().unwrap_err().path(), tree.path(LEDGER));
        assert_eq!(tree.writer.sync().unwrap_err().path(), tree.path(LEDGER));
        tree.writer.start(Call::new("t")).unwrap_err();
        tree.writer.start(Call::new("other")).unwrap().finish(Ending::returned(false)).unwrap();
        assert_eq!(tree.writer.held_event_count(), 3);
    });
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| tree.writer.retry_held_events().unwrap()))));
    assert_eq!((tree.writer.held_event_count(), tree.count_records(LEDGER)), (0, 6));
}

#[test]
fn events_past_the_memory_limit_are_minimal() {
    let tree = Tree::new();
    let text = "x ".repeat(1 << 20);
    // The second iteration shows that written events no longer count toward the limit.
    for _ in 0..2 {
        let runs = start_runs(&tree, 3);
        with_unwritable_ledger(&tree, || {
            for run in runs {
                let ending = Ending::raised("E", &*text).artifacts(&json!({"log": text}));
                run.finish(ending.extra("large", &text).extra("small", &1)).unwrap_err();
            }
        });
        tree.writer.retry_held_events().unwrap();
        let [.., full, minimal] = &tree.read_records(LEDGER)[..] else { panic!("the ledger is empty") };
        assert!(full["large"] == text && full["artifacts"]["log"] == text && full["truncated_from_bytes"].is_null());
        assert_eq!([&minimal["event"], &minimal["error"]["type"]], ["failed", "E"]);
        assert!(minimal["small"] == 1 && minimal["truncated_from_bytes"] == full.to_string().len() + 3);
        assert!(minimal.to_string().len() < 1024);
    }
}
