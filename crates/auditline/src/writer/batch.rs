//! Batches, which write the events of many runs with one lock and one system call for each ledger.

use std::sync::Arc;

use super::error::WriteError;
use super::input::{Call, Ending};
use super::run::{Context, Run, TerminalLine};
use super::tree::AppendedLine;
use crate::RunId;

/// Collects `started` events in memory. Their tools must not run until [`write`](Self::write) has returned their runs.
///
/// ```
/// use auditline::writer::FinishBatch;
/// use auditline::{Call, Ending, Writer};
/// # let directory = tempfile::tempdir()?;
///
/// let (mut starts, mut finishes) = (Writer::open(directory.path())?.create_start_batch(), FinishBatch::default());
/// for city in ["Oslo", "Lima"] {
///     starts.push(Call::new("forecast").arguments(&city))?;
/// }
/// for run in starts.write() {
///     finishes.push(run?, Ending::returned(false));
/// }
/// finishes.write()?;
/// # assert_eq!(std::fs::read_to_string(directory.path().join("audit/forecast.jsonl"))?.lines().count(), 4);
/// # Ok::<(), std::io::Error>(())
/// ```
#[must_use = "nothing is recorded until `write` is called"]
pub struct StartBatch {
    context: Context,
    events: Vec<(Run, String)>,
}

impl StartBatch {
    pub(super) fn new(context: &Context) -> Self {
        Self { context: context.clone(), events: Vec::new() }
    }

    /// Adds the event of a run that starts now, and returns the run's id.
    pub fn push(&mut self, call: Call<'_>) -> Result<RunId, WriteError> {
        Ok(self.events.push_mut(Run::prepare_start(&self.context, call)?).0.id())
    }

    /// Writes and removes the events. Returns what [`Writer::start`](crate::Writer::start) would for each, in order.
    pub fn write(&mut self) -> Vec<Result<Run, WriteError>> {
        let results = append_lines(self.events.iter().map(|(run, line)| (run, line.as_str())));
        self.events.drain(..).zip(results).map(|((run, _), result)| run.complete_start(result?)).collect()
    }
}

/// Collects terminal events in memory. Dropping it writes them.
#[derive(Default)]
pub struct FinishBatch {
    events: Vec<(Run, TerminalLine)>,
}

impl FinishBatch {
    /// Adds the event of `run`, which ends now.
    pub fn push(&mut self, mut run: Run, ending: Ending<'_>) {
        let line = run.build_terminal_line(ending);
        self.events.push((run, line));
    }

    /// The number of events that are not written yet.
    pub fn event_count(&self) -> usize {
        self.events.len()
    }

    /// Writes and removes the events, and returns the first error. As in [`Run::finish`], the writer holds an event
    /// that cannot be written.
    pub fn write(&mut self) -> Result<(), WriteError> {
        let results = append_lines(self.events.iter().map(|(run, line)| (run, line.text.as_str())));
        let events = self.events.drain(..).zip(results);
        events.map(|((mut run, line), result)| run.complete_finish(line, result)).fold(Ok(()), Result::and)
    }
}

impl Drop for FinishBatch {
    fn drop(&mut self) {
        self.write().ok();
    }
}

/// Appends each line to its run's ledger, and returns the results in the order of `events`.
fn append_lines<'a>(
    events: impl ExactSizeIterator<Item = (&'a Run, &'a str)>,
) -> Vec<Result<AppendedLine, WriteError>> {
    if events.len() <= 1 {
        return events.map(|(run, line)| run.append_event(line)).collect();
    }
    let mut events: Vec<_> = events.enumerate().map(|(index, (run, line))| (run.get_ledger(), index, line)).collect();
    events.sort_unstable_by_key(|&((tree, name), index, _)| (Arc::as_ptr(tree), name, index));
    let mut results = Vec::with_capacity(events.len());
    for group in events.chunk_by(|(left, ..), (right, ..)| Arc::ptr_eq(left.0, right.0) && left.1 == right.1) {
        let ((tree, name), ..) = group[0];
        let mut indexes = group.iter().map(|&(_, index, _)| index);
        let lines = group.iter().map(|&(.., line)| line);
        tree.append_all(name, lines, |result| results.push((indexes.next(), result)));
    }
    results.sort_unstable_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
