//! Polls the tree, adds its new records to the log, and tracks the runs that have not ended.

use std::collections::HashSet;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use auditline::Timestamp;

use super::attribution::identify_caller;
use super::log::{Caller, ExecutionLog, ObservedRecord, StepPosition};
use super::request::{get_generated_ids, randomize_ids};
use crate::child;
use crate::deserialize::get_string;
use crate::verify::tree::{TreeChanges, TreeWatcher};

/// The minimum interval between polls of the tree while no relevant message arrives.
pub const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub struct RecordObserver {
    tree: TreeWatcher,
    last_poll: Timestamp,
    /// The first request id that was generated for a shared server.
    first_id: u64,
    /// The runs of the open clients that have no terminal event yet.
    pub open_runs: HashSet<String>,
    /// The open runs of unanswered calls, which may end only when their client is closed.
    unanswered_runs: HashSet<String>,
}

impl RecordObserver {
    pub fn new(root: &Path, is_shared: bool) -> Result<Self> {
        let mut tree = TreeWatcher::default();
        tree.watch(root).with_context(|| format!("cannot read {}", root.display()))?;
        let (first_id, last_poll) = (if is_shared { randomize_ids() } else { 0 }, Timestamp::now());
        Ok(Self { tree, last_poll, first_id, open_runs: HashSet::new(), unanswered_runs: HashSet::new() })
    }

    pub fn poll_tree(&mut self, log: &mut ExecutionLog<'_>, position: StepPosition) {
        let started_at = Timestamp::now();
        let changes = self.tree.poll_partial_changes();
        self.record_changes(log, position, changes, started_at, false);
    }

    /// Marks the open runs that are not in `earlier_runs` as unanswered.
    pub fn defer_runs(&mut self, earlier_runs: &HashSet<String>) {
        self.unanswered_runs.extend(self.open_runs.extract_if(|run| !earlier_runs.contains(run)));
    }

    /// A shared server runs on after its clients have closed, so their runs may end until `deadline`. It is `None` if
    /// the clients were aborted.
    pub fn collect_last_records(
        &mut self,
        log: &mut ExecutionLog<'_>,
        position: StepPosition,
        deadline: Option<Instant>,
    ) {
        self.open_runs.extend(self.unanswered_runs.drain());
        loop {
            let started_at = Timestamp::now();
            let changes = if log.is_shared { self.tree.poll_live_changes() } else { self.tree.poll_changes() };
            self.record_changes(log, position, changes, started_at, deadline.is_some());
            let may_wait = log.is_shared && deadline.is_some_and(|deadline| Instant::now() < deadline);
            if self.open_runs.is_empty() || !may_wait || child::stop_if_interrupted().is_err() {
                break;
            }
            thread::sleep(POLL_INTERVAL);
        }
        self.open_runs.clear();
    }

    /// Fails if other clients may have caused a limit of the watcher to be exceeded.
    pub fn finish_log(self, log: &mut ExecutionLog<'_>) -> Result<()> {
        ensure!(
            !log.is_shared || !self.tree.is_flooded(),
            "the tree grew by more than the runner can read; test the server while it has fewer other clients"
        );
        log.permission_problems = self.tree.find_permission_problems().collect();
        Ok(())
    }

    fn record_changes(
        &mut self,
        log: &mut ExecutionLog<'_>,
        position: StepPosition,
        changes: TreeChanges,
        started_at: Timestamp,
        appeared_at_exit: bool,
    ) {
        let (at, absent_at) = (Timestamp::now(), std::mem::replace(&mut self.last_poll, started_at));
        log.problems.extend(changes.problems.into_iter().map(|problem| (position, problem)));
        let first = log.observed.len();
        for written in changes.records {
            let (run_id, caller) = (get_string(&written.record, "run_id"), Caller::Runner);
            let mut observed = ObservedRecord { caller, written, run_id, position, absent_at, at, appeared_at_exit };
            if log.is_shared {
                observed.caller = identify_caller(&observed, &log.sent, &get_generated_ids(self.first_id));
            }
            log.observed.push(observed);
        }
        // Within one poll, a terminal event in another file may precede its `started`.
        let added = &log.observed[first..];
        let started = added.iter().filter(|observed| observed.is_started() && observed.has_mcp_interface());
        let started = started.filter(|observed| observed.caller != Caller::Other);
        self.open_runs.extend(started.filter_map(|observed| observed.run_id.clone()));
        for run_id in added.iter().filter(|observed| observed.is_terminal()).flat_map(|observed| &observed.run_id) {
            self.open_runs.remove(run_id);
            self.unanswered_runs.remove(run_id);
        }
    }
}
