//! Applies every rule: to each line, then to each tree, then to each run.

use std::path::Path;
use std::sync::atomic::AtomicU64;

use auditline::read::Entry;
use auditline::record::{Started, Terminal};
use auditline::{Record, Timestamp};
use auditline_evidence::scan::{Line, Scan, ScanOptions};
use auditline_evidence::summary::DebugDetail;
use auditline_evidence::{Analysis, Error, Evidence, RunModel, analyze};
use auditline_seal::Trust;

use crate::engine::{CascadeSuppressor, FindingCollector, LineContext, MissingRecord, RunContext};
use crate::limits::list_limits;
use crate::report::Report;
use crate::rules::debug::SpanClaims;
use crate::rules::ledgers::MisplacedEvents;
use crate::rules::seal::Seals;
use crate::rules::snapshots::{MissingObjects, ObjectStore};
use crate::rules::user_schemas::ValidatedKinds;
use crate::rules::{
    debug, files, ledgers, lines, outcomes, runs, secrets, security, sessions, snapshots, stata, time, user_schemas,
};
use crate::user_schema::UserSchemas;

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// No writer is appending, so an incomplete last line is not awaited.
    pub at_rest: bool,
    /// How many findings of each rule to list. The rest are only counted.
    pub listed_per_rule: usize,
    /// Counts the bytes that have been read.
    pub progress: Option<&'a AtomicU64>,
    /// The user's JSON Schemas, against which each record of their kind is also validated.
    pub schemas: Option<&'a UserSchemas>,
    /// The keys and checkpoints that each root's seal must satisfy. Without them, a seal is checked for consistency.
    pub trust: Option<&'a Trust>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self { at_rest: false, listed_per_rule: 1000, progress: None, schemas: None, trust: None }
    }
}

/// Checks the evidence that [`Evidence::find`] finds at `paths`.
pub fn check(paths: &[impl AsRef<Path>], options: &Options<'_>) -> Result<Report, Error> {
    check_evidence(&Evidence::find(paths)?, options)
}

/// Checks `evidence`. Fails if one of its trees is empty.
pub fn check_evidence(evidence: &Evidence, options: &Options<'_>) -> Result<Report, Error> {
    let Options { at_rest, progress, .. } = *options;
    let scan_options = ScanOptions { at_rest, progress, debug_detail: DebugDetail::Presence, ..Default::default() };
    analyze(evidence, &scan_options, Checker::new(evidence, options))?.1
}

/// The check as an [`Analysis`], so that it can share a scan. The scan must include debug records.
pub struct Checker<'e> {
    evidence: &'e Evidence,
    seals: Seals<'e>,
    objects: ObjectStore,
    start_time: Timestamp,
    listed_per_rule: usize,
    schemas: UserSchemas,
    at_rest: bool,
    /// By tree index.
    session_line_counts: Vec<u64>,
    /// The merged states of the first pass.
    totals: CheckerState,
}

/// What one thread of a [`Checker`] accumulates.
pub struct CheckerState {
    findings: FindingCollector,
    suppressor: CascadeSuppressor,
    missing_records: Vec<MissingRecord>,
    misplaced_events: MisplacedEvents,
    missing_objects: MissingObjects,
    span_claims: SpanClaims,
    validated_kinds: ValidatedKinds,
    run_count: u64,
    /// By tree index: whether it holds a run, or damage that may have been one.
    may_hold_runs: Vec<bool>,
}

impl CheckerState {
    fn new(evidence: &Evidence, listed_per_rule: usize) -> Self {
        let (suppressor, missing_records, misplaced_events, missing_objects, span_claims) = Default::default();
        Self {
            findings: FindingCollector::new(listed_per_rule),
            suppressor,
            missing_records,
            misplaced_events,
            missing_objects,
            span_claims,
            validated_kinds: ValidatedKinds::default(),
            run_count: 0,
            may_hold_runs: vec![false; evidence.trees.len()],
        }
    }

    fn merge(&mut self, other: Self) {
        self.findings.merge(other.findings);
        self.suppressor.merge(other.suppressor);
        self.missing_records.extend(other.missing_records);
        self.misplaced_events.merge(other.misplaced_events);
        self.missing_objects.merge(other.missing_objects);
        self.span_claims.merge(other.span_claims);
        self.validated_kinds.extend(other.validated_kinds);
        self.run_count += other.run_count;
        self.may_hold_runs.iter_mut().zip(other.may_hold_runs).for_each(|(own, other)| *own |= other);
    }
}

impl<'e> Checker<'e> {
    /// Verifies the seals and hashes the snapshot objects of `evidence`, on all cores.
    pub fn new(evidence: &'e Evidence, options: &Options<'_>) -> Self {
        let start_time = Timestamp::now();
        let mut seals = Seals::verify_lines(evidence, options.trust.unwrap_or(&Trust::default()));
        let objects = ObjectStore::verify(evidence, !options.at_rest);
        (0..evidence.trees.len()).for_each(|index| seals.add_object_states(index, objects.get_states(index)));
        Self {
            evidence,
            start_time,
            seals,
            objects,
            listed_per_rule: options.listed_per_rule,
            schemas: options.schemas.cloned().unwrap_or_default(),
            at_rest: options.at_rest,
            session_line_counts: Vec::new(),
            totals: CheckerState::new(evidence, options.listed_per_rule),
        }
    }

    pub fn seals(&self) -> &Seals<'e> {
        &self.seals
    }
}

impl Analysis for Checker<'_> {
    type State = CheckerState;
    type Output = Result<Report, Error>;

    fn create_state(&self) -> CheckerState {
        CheckerState::new(self.evidence, self.listed_per_rule)
    }

    fn visit_line(&self, state: &mut CheckerState, line: &Line<'_>) {
        let (context, tree_index) = (&mut LineContext { line, findings: &mut state.findings }, line.file.tree_index);
        if self.seals.explains_line(tree_index, line.raw.bytes) {
            return;
        }
        if let Some(corrupt) = line.corrupt {
            lines::check_line(context, corrupt);
            state.suppressor.add_corrupt_line(tree_index, corrupt.kinds, line.at, corrupt.unattributed_records);
            state.may_hold_runs[tree_index] = true;
        }
        if !self.schemas.is_empty() {
            user_schemas::check_line(context, &self.schemas, &mut state.validated_kinds);
        }
        let Entry::Record(record) = line.entry else { return };
        secrets::check_line(context, record);
        match record {
            Record::Started(started) => runs::check_line(context, started),
            Record::Terminal(_) | Record::Security(_) | Record::Snapshot(_) => {
                outcomes::check_line(context);
                security::check_line(context, record);
                snapshots::check_line(context, record, &self.objects, &mut state.missing_objects);
            }
            Record::Checkpoint(_) | Record::Span(_) => {
                return debug::check_line(context, record, self.evidence, &mut state.span_claims);
            }
        }
        time::check_line(context, record);
        if let Record::Started(Started { tool, .. }) | Record::Terminal(Terminal { tool, .. }) = record {
            ledgers::check_line(context, tool, self.evidence, &mut state.misplaced_events);
            state.may_hold_runs[tree_index] = true;
        }
    }

    fn finish_lines(&mut self, states: Vec<CheckerState>, scan: &Scan<'_>) {
        let totals = &mut self.totals;
        states.into_iter().for_each(|state| totals.merge(state));
        self.seals.report(&mut totals.may_hold_runs, &mut totals.findings);
        totals.missing_objects.retain(|tree_index, digest| !self.seals.explains_missing_object(tree_index, digest));
        self.session_line_counts = sessions::check_trees(
            self.evidence,
            &self.seals,
            !self.at_rest,
            &mut totals.may_hold_runs,
            &mut totals.findings,
        );
        files::check_trees(scan, &mut totals.may_hold_runs, &mut totals.suppressor, &mut totals.findings);
        snapshots::check_trees(scan, &self.objects, std::mem::take(&mut totals.missing_objects), &mut totals.findings);
        ledgers::check_trees(scan, &totals.misplaced_events, &mut totals.findings);
        debug::check_trees(scan, std::mem::take(&mut totals.span_claims), &mut totals.findings);
        user_schemas::check_trees(&self.schemas, &totals.validated_kinds, &mut totals.findings);
    }

    fn visit_run(&self, state: &mut CheckerState, merged: &RunModel<'_>) {
        state.run_count += u64::from(merged.is_in_ledger());
        if self.seals.explains_run(merged.id) {
            return;
        }
        runs::check_copies(merged, &mut state.findings);
        merged.for_each_copy(|run| {
            let (findings, missing_records) = (&mut state.findings, &mut state.missing_records);
            let context = &mut RunContext { run, suppressor: &self.totals.suppressor, findings, missing_records };
            // The records of two runs that share an id cannot be compared.
            if runs::check_unique_id(context) {
                runs::check_run(context);
                ledgers::check_run(context, &self.totals.misplaced_events);
                time::check_run(context);
                security::check_run(context);
                snapshots::check_run(context, &self.objects);
                outcomes::check_run(context);
                stata::check_run(context);
                debug::check_run(context, self.start_time);
            }
        });
    }

    fn finish(mut self, states: Vec<CheckerState>, scan: &Scan<'_>) -> Self::Output {
        states.into_iter().for_each(|state| self.totals.merge(state));
        let CheckerState { mut findings, suppressor, missing_records, run_count, may_hold_runs, .. } = self.totals;
        let trees = &self.evidence.trees;
        let is_empty = |index: &usize| scan.line_counts[*index] == 0 && !may_hold_runs[*index];
        // A recorder that got no call does not deny the other trees a verdict.
        let has_no_verdict = (0..trees.len()).all(|index| is_empty(&index));
        if let Some(index) =
            (0..trees.len()).filter(is_empty).find(|&index| has_no_verdict || self.session_line_counts[index] == 0)
        {
            return Err(trees[index].create_empty_error());
        }
        suppressor.report_unattributed(missing_records, &mut findings);
        let mut report = findings.into_report(&scan.index);
        report.summary.files = self.evidence.files.len() as u64;
        report.summary.objects = trees.iter().map(|tree| tree.objects.len() as u64).sum();
        report.summary.lines = scan.line_counts.iter().sum();
        report.summary.session_lines = self.session_line_counts.iter().sum();
        report.summary.runs = run_count;
        report.limits = list_limits(&report, self.evidence, &self.seals);
        report.seals = self.seals.list_statuses();
        Ok(report)
    }
}
