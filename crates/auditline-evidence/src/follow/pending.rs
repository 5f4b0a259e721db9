//! Keeps the lines of each run until it ends.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use auditline::{Digest, Kind, Record, RunId};
use indexmap::IndexSet;

use crate::location::Location;

/// A run that is open for this long is reported as unfinished, and again when it ends.
const OPEN_RUN_DELAY: Duration = Duration::from_secs(1);
/// Beyond this, the older half of the ended runs is replaced by its newest id.
const MAX_ENDED_RUNS: usize = 2_000_000;

#[derive(Clone)]
pub(super) struct PendingRun {
    /// Each distinct line, with its kind.
    pub lines: IndexSet<(Kind, String), foldhash::fast::RandomState>,
    /// The location of the `started` event, or else of the terminal event.
    pub location: Option<Location<'static>>,
    pub snapshot: Option<Digest>,
    has_started: bool,
    has_terminal: bool,
    first_seen: Instant,
    is_reported_open: bool,
}

#[derive(Default)]
pub(super) struct PendingRuns {
    runs: BTreeMap<RunId, PendingRun>,
    ended: foldhash::HashSet<RunId>,
    /// Every run up to this id has ended, unless it is in `runs`.
    forgotten_through: Option<RunId>,
}

impl PendingRuns {
    pub fn add_ended(&mut self, run_ids: impl IntoIterator<Item = RunId>) {
        self.ended.extend(run_ids);
        if self.ended.len() > MAX_ENDED_RUNS {
            let mut sorted = Vec::from_iter(std::mem::take(&mut self.ended));
            let forgotten_count = sorted.len() - MAX_ENDED_RUNS / 2;
            let (_, newest_forgotten, kept) = sorted.select_nth_unstable(forgotten_count - 1);
            self.forgotten_through = self.forgotten_through.max(Some(*newest_forgotten));
            self.ended.extend(&*kept);
        }
    }

    pub fn add_record(&mut self, record: &Record<'_>, location: Location<'_>) {
        let Some(run_id) = record.run_id() else { return };
        let has_ended = self.ended.contains(&run_id) || Some(run_id) <= self.forgotten_through;
        if !self.runs.contains_key(&run_id) && (has_ended || record.kind().is_debug()) {
            return;
        }
        let run = self.runs.entry(run_id).or_insert_with(|| PendingRun {
            lines: IndexSet::default(),
            location: None,
            snapshot: None,
            has_started: false,
            has_terminal: false,
            first_seen: Instant::now(),
            is_reported_open: false,
        });
        if !run.lines.insert((record.kind(), record.source().as_str().to_owned())) {
            return;
        }
        match record {
            Record::Started(_) => (run.has_started, run.location) = (true, Some(location.into_owned())),
            Record::Terminal(_) => {
                run.has_terminal = true;
                run.location.get_or_insert_with(|| location.into_owned());
            }
            Record::Snapshot(snapshot) => run.snapshot = Some(snapshot.sha256),
            _ => {}
        }
    }

    /// Marks the open runs as reported.
    pub fn skip_open_runs(&mut self) {
        self.runs.values_mut().for_each(|run| run.is_reported_open = run.has_started);
    }

    /// The runs whose terminal event has been read.
    pub fn list_terminated(&self) -> Vec<RunId> {
        self.runs.iter().filter(|(_, run)| run.has_terminal).map(|(&run_id, _)| run_id).collect()
    }

    /// Removes the runs in `terminated`, and returns them with those that have just been open for `OPEN_RUN_DELAY`.
    /// With `is_final`, there is no delay.
    pub fn take_reportable(&mut self, terminated: &[RunId], is_final: bool) -> BTreeMap<RunId, PendingRun> {
        let now = Instant::now();
        let is_overdue = |run: &PendingRun| is_final || now - run.first_seen >= OPEN_RUN_DELAY;
        let mut reportable: BTreeMap<_, _> = terminated.iter().filter_map(|id| self.runs.remove_entry(id)).collect();
        self.add_ended(reportable.keys().copied());
        for (&run_id, run) in &mut self.runs {
            let is_unreported = if run.has_terminal { is_final } else { !run.is_reported_open };
            if run.has_started && is_unreported && is_overdue(run) {
                run.is_reported_open = true;
                reportable.insert(run_id, run.clone());
            }
        }
        reportable
    }
}
