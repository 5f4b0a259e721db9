//! Events that are written in batches.

use std::fs;

use auditline::writer::FinishBatch;
use auditline::{Call, Ending, Run, Syncing};

use crate::tree::Tree;

const LEDGER: &str = "audit/t.jsonl";

fn start_runs(tree: &Tree, run_count: usize) -> Vec<Run> {
    let mut batch = tree.writer.create_start_batch();
    (0..run_count).for_each(|_| _ = batch.push(Call::new("t")).unwrap());
    batch.write().into_iter().map(Result::unwrap).collect()
}

fn finish_runs(runs: Vec<Run>) -> FinishBatch {
    let mut batch = FinishBatch::default();
    runs.into_iter().for_each(|run| batch.push(run, Ending::returned(false)));
    batch
}

#[test]
fn results_are_in_the_order_of_the_calls_and_a_failure_affects_only_its_ledger() {
    for syncing in [Syncing::EachRecord, Syncing::OnRequest, Syncing::Never] {
        let tree = Tree::with_syncing(syncing);
        fs::create_dir_all(tree.path("audit/bad.jsonl")).unwrap();
        let mut batch = tree.writer.create_start_batch();
        let ids = ["t", "bad", "a", "t", "bad", "a"].map(|tool| batch.push(Call::new(tool)).unwrap());
        assert!(!tree.path(LEDGER).exists());
        let runs = batch.write();
        let started_ids: Vec<_> = runs.iter().map(|run| run.as_ref().ok().map(Run::id)).collect();
        assert_eq!(started_ids, [Some(ids[0]), None, Some(ids[2]), Some(ids[3]), None, Some(ids[5])]);
        finish_runs(runs.into_iter().flatten().collect()).write().unwrap();
        for (ledger, indexes) in [(LEDGER, [0, 3, 0, 3]), ("audit/a.jsonl", [2, 5, 2, 5])] {
            let written_ids: Vec<_> = tree.read_records(ledger).iter().map(|it| it["run_id"].clone()).collect();
            assert_eq!(written_ids, indexes.map(|index| ids[index].to_string()));
        }
        assert_eq!(tree.writer.held_event_count(), 0);
    }
}

#[test]
fn dropped_start_batch_writes_nothing_and_dropped_finish_batch_writes_its_events() {
    let tree = Tree::new();
    tree.writer.create_start_batch().push(Call::new("t")).unwrap();
    assert!(!tree.path(LEDGER).exists());
    drop(finish_runs(start_runs(&tree, 2)));
    let events: Vec<_> = tree.read_records(LEDGER).iter().map(|record| record["event"].clone()).collect();
    assert_eq!(events, ["started", "started", "completed", "completed"]);
}

#[test]
fn batch_follows_a_rotated_ledger_and_starts_after_a_torn_line() {
    let tree = Tree::new();
    let runs = start_runs(&tree, 3);
    fs::rename(tree.path(LEDGER), tree.path("audit/old.jsonl")).unwrap();
    finish_runs(runs).write().unwrap();
    assert_eq!([tree.count_records("audit/old.jsonl"), tree.count_records(LEDGER)], [3, 3]);
    fs::write(tree.path(LEDGER), "{\"torn").unwrap();
    let _runs = start_runs(&tree, 2);
    let text = tree.read_text(LEDGER);
    assert_eq!((text.lines().next(), text.lines().count()), (Some("{\"torn"), 3));
}

#[test]
fn runs_of_two_roots_are_finished_in_their_own_roots() {
    let trees = [Tree::new(), Tree::new()];
    finish_runs(trees.iter().flat_map(|tree| start_runs(tree, 2)).collect()).write().unwrap();
    assert_eq!(trees.map(|tree| tree.count_records(LEDGER)), [4, 4]);
}
