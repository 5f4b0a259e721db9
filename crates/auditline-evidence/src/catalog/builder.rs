//! Fills a catalog from the model of each run.

use super::limits::Limits;
use super::loaded_run::order_records;
use super::runs::{Catalog, Detail, RunSummary, RunTable};
use crate::analysis::{Analysis, analyze};
use crate::discovery::Evidence;
use crate::error::Error;
use crate::run::{Inconsistency, RunModel};
use crate::scan::{Line, Scan, ScanOptions};
use crate::selection::{Filter, LineMatches, RunSelector, SecretHandling};
use crate::summary::{DebugDetail, Role};

impl<'e> Catalog<'e> {
    /// Reads every line of `evidence`, on all cores.
    pub fn read(evidence: &'e Evidence, filter: &Filter, detail: Detail) -> Result<Self, Error> {
        Self::read_with(evidence, filter, detail, ()).map(|(catalog, ())| catalog)
    }

    /// Like [`read`](Self::read), and applies `analysis` to all runs in the same scan.
    pub fn read_with<A: Analysis>(
        evidence: &'e Evidence,
        filter: &Filter,
        detail: Detail,
        analysis: A,
    ) -> Result<(Self, A::Output), Error> {
        let debug_detail = if detail == Detail::Everything { DebugDetail::All } else { DebugDetail::Failures };
        let (spill, marks_secrets) = (detail > Detail::Summaries, detail > Detail::Summaries);
        let options = ScanOptions { spill, debug_detail, marks_secrets, collects_names: true, ..Default::default() };
        let builder = CatalogBuilder { selector: RunSelector::new(evidence, filter, SecretHandling::Redacted), detail };
        let (scan, (mut table, output)) = analyze(evidence, &options, (builder, analysis))?;
        let run_counts = std::mem::replace(&mut table.limits, Limits::from_scan(&scan)?);
        table.limits.add_counts(&run_counts);
        let unknown_names = filter.find_unknown_names(&scan);
        Ok((Self { scan, table, filter: filter.redact_secrets(), unknown_names }, output))
    }
}

struct CatalogBuilder<'f> {
    selector: RunSelector<'f>,
    detail: Detail,
}

impl Analysis for CatalogBuilder<'_> {
    /// The second member is a buffer for one run's inconsistencies.
    type State = (RunTable, Vec<Inconsistency>, LineMatches);
    type Output = RunTable;

    fn create_state(&self) -> Self::State {
        Default::default()
    }

    fn visit_line(&self, (.., matches): &mut Self::State, line: &Line<'_>) {
        self.selector.visit_line(matches, line);
    }

    fn finish_lines(&mut self, states: Vec<Self::State>, _: &Scan<'_>) {
        states.into_iter().for_each(|(.., matches)| self.selector.add_matches(matches));
    }

    fn visit_run(&self, (table, inconsistencies, _): &mut Self::State, run: &RunModel<'_>) {
        let Some(tool_label) = run.records().next().and_then(|record| record.label()) else { return };
        let (time, status) = (run.start_time(), run.status());
        let is_match = self.selector.is_match(run, &run.scan.label(tool_label).unredacted_tool);
        let decision_count = add_decisions(table, run, is_match);
        let event_count = usize::from(run.started().is_some()) + usize::from(run.terminals().next().is_some());
        table.limits.repeated_records += (run.count_events_in_all_copies() - event_count - decision_count) as u64;
        if !run.is_in_ledger() {
            table.limits.records_without_run += (decision_count + run.with_role(Role::Snapshot).len()) as u64;
            return;
        }
        if !is_match {
            table.limits.runs_filtered_out += 1;
            return;
        }

        inconsistencies.clear();
        run.collect_inconsistencies(inconsistencies);
        inconsistencies.iter().for_each(|inconsistency| count_inconsistency(&mut table.limits, inconsistency));
        if self.detail == Detail::Everything {
            table.inconsistencies.extend(inconsistencies.iter().map(|&inconsistency| (run.id, inconsistency)));
        }

        let line_count = match self.detail {
            Detail::Summaries => 1,
            Detail::Durable => run.records().take_while(|record| record.role() <= Role::Snapshot).count(),
            Detail::Everything => run.records().len(),
        };
        let terminal = run.deciding_terminal();
        table.runs.push(RunSummary {
            id: run.id,
            time,
            status,
            duration_ms: terminal.map_or(f64::NAN, |terminal| terminal.duration_ms),
            tool_label,
            error_label: terminal.map_or(tool_label, |terminal| terminal.label),
            name_ids: run.name_ids(),
            // A scan for summaries marks no secret.
            may_contain_secret: self.detail == Detail::Summaries || run.with_role(Role::PossibleSecret).len() > 0,
            line_count: line_count as u32,
            first_line: table.lines.len(),
        });
        table.lines.extend(order_records(run).take(line_count));
    }

    fn finish(self, states: Vec<Self::State>, _: &Scan<'_>) -> RunTable {
        let get_order = |run: &RunSummary| (run.time, run.id);
        let mut tables: Vec<_> = states.into_iter().map(|(table, ..)| table).collect();
        std::thread::scope(|scope| {
            tables.iter_mut().for_each(|table| _ = scope.spawn(|| table.runs.sort_unstable_by_key(get_order)));
        });
        let mut table = tables.into_iter().reduce(merge_tables).unwrap_or_default();
        // The stable sort only merges the sorted parts.
        table.runs.sort_by_key(get_order);
        table.decisions.sort_by_key(|&(run_id, ..)| run_id);
        table.inconsistencies.sort_by_key(|&(run_id, _)| run_id);
        table
    }
}

/// Returns the number of distinct decisions of `run`, and adds them to `table` if `is_match`.
fn add_decisions(table: &mut RunTable, run: &RunModel<'_>, is_match: bool) -> usize {
    let (start, mut keys) = (table.decisions.len(), None);
    let may_repeat = run.with_role(Role::Decision).len() > 1;
    for decision in run.decisions() {
        if !may_repeat || keys.get_or_insert_with(foldhash::HashSet::default).insert(decision.key) {
            table.decisions.push((run.id, decision.summary, run.name_ids()));
        }
    }
    let count = table.decisions.len() - start;
    if !is_match {
        table.decisions.truncate(start);
    }
    count
}

fn count_inconsistency(limits: &mut Limits, inconsistency: &Inconsistency) {
    match inconsistency {
        Inconsistency::MissingStarted => limits.runs_without_start += 1,
        Inconsistency::MissingTerminal => limits.unfinished_runs += 1,
        Inconsistency::MissingDecision(_) => limits.missing_decisions += 1,
        Inconsistency::Contradicted => limits.contradicted_runs += 1,
        Inconsistency::ConflictingCopies => limits.conflicting_runs += 1,
        _ => {}
    }
}

fn merge_tables(first: RunTable, second: RunTable) -> RunTable {
    let (mut larger, mut smaller) =
        if first.runs.len() < second.runs.len() { (second, first) } else { (first, second) };
    smaller.runs.iter_mut().for_each(|run| run.first_line += larger.lines.len());
    larger.runs.extend(smaller.runs);
    larger.lines.extend(smaller.lines);
    larger.decisions.extend(smaller.decisions);
    larger.inconsistencies.extend(smaller.inconsistencies);
    larger.limits.add_counts(&smaller.limits);
    larger
}
