//! The two passes that every command makes: over the lines, and then over the runs.

use crate::discovery::Evidence;
use crate::error::Error;
use crate::run::{RunModel, visit_merged};
use crate::scan::{Line, Scan, ScanOptions, scan_lines};

/// A computation over evidence. Each pass runs on several threads and in no defined order, with one
/// [`State`](Self::State) for each thread. A pair of analyses is an analysis, so two can share one scan.
pub trait Analysis: Sync {
    /// What one thread accumulates in one pass.
    type State: Send;
    type Output;

    fn create_state(&self) -> Self::State;

    fn visit_line(&self, _state: &mut Self::State, _line: &Line<'_>) {}

    /// Takes the states of the first pass.
    fn finish_lines(&mut self, _states: Vec<Self::State>, _scan: &Scan<'_>) {}

    /// Visits one run id, which may be in no tool ledger.
    fn visit_run(&self, state: &mut Self::State, run: &RunModel<'_>);

    /// Takes the states of the second pass, and returns the result.
    fn finish(self, states: Vec<Self::State>, scan: &Scan<'_>) -> Self::Output;
}

/// Scans `evidence` once and applies `analysis` to it.
pub fn analyze<'e, A: Analysis>(
    evidence: &'e Evidence,
    options: &ScanOptions<'_>,
    mut analysis: A,
) -> Result<(Scan<'e>, A::Output), Error> {
    let (scan, join, states) =
        scan_lines(evidence, options, || analysis.create_state(), |state, line| analysis.visit_line(state, line))?;
    analysis.finish_lines(states, &scan);
    let visit = |state: &mut _, entries: &_| visit_merged(&scan, entries, |run| analysis.visit_run(state, run));
    let states = join.visit_runs(&scan.index, || analysis.create_state(), visit);
    let output = analysis.finish(states, &scan);
    Ok((scan, output))
}

impl Analysis for () {
    type State = ();
    type Output = ();

    fn create_state(&self) {}

    fn visit_run(&self, (): &mut (), _: &RunModel<'_>) {}

    fn finish(self, _: Vec<()>, _: &Scan<'_>) {}
}

impl<A: Analysis, B: Analysis> Analysis for (A, B) {
    type State = (A::State, B::State);
    type Output = (A::Output, B::Output);

    fn create_state(&self) -> Self::State {
        (self.0.create_state(), self.1.create_state())
    }

    fn visit_line(&self, state: &mut Self::State, line: &Line<'_>) {
        self.0.visit_line(&mut state.0, line);
        self.1.visit_line(&mut state.1, line);
    }

    fn finish_lines(&mut self, states: Vec<Self::State>, scan: &Scan<'_>) {
        let (first, second) = states.into_iter().unzip();
        self.0.finish_lines(first, scan);
        self.1.finish_lines(second, scan);
    }

    fn visit_run(&self, state: &mut Self::State, run: &RunModel<'_>) {
        self.0.visit_run(&mut state.0, run);
        self.1.visit_run(&mut state.1, run);
    }

    fn finish(self, states: Vec<Self::State>, scan: &Scan<'_>) -> Self::Output {
        let (first, second) = states.into_iter().unzip();
        (self.0.finish(first, scan), self.1.finish(second, scan))
    }
}
