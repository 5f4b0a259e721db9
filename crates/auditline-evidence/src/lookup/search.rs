//! Scans for the run that a query matches, and loads its records.

use std::collections::{BTreeMap, BTreeSet};

use auditline::read::{Entry, Parser};
use auditline::{Kind, RunId, redact};

use super::orphans::{SpanLink, select_related};
use super::query::Query;
use super::snapshot::{SnapshotCheck, check_snapshots};
use crate::analysis::{Analysis, analyze};
use crate::catalog::{Limits, LoadedRun, LocatedRecord, order_records};
use crate::discovery::Evidence;
use crate::error::Error;
use crate::location::Location;
use crate::run::RunModel;
use crate::scan::{Line, LinePosition, LineReader, Scan, ScanOptions};
use crate::summary::{DebugDetail, Role};

/// How many ids an ambiguous query lists.
const MAX_CANDIDATES: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error("no run id starts or ends with {0}; `auditline list` shows the ids")]
    NotFound(Query),
    #[error("several run ids start or end with {0}, such as {ids}", ids = .1.iter().map(RunId::to_string).collect::<Vec<_>>().join(", "))]
    Ambiguous(Query, Vec<RunId>),
    #[error(transparent)]
    Evidence(#[from] Error),
}

/// A line that names the run and gives no record.
#[derive(Clone, Debug)]
pub struct UnreadLine {
    pub location: Location<'static>,
    /// Why it is invalid. `None` if its debug file was rotated after the scan.
    pub cause: Option<String>,
}

#[derive(Debug)]
pub struct FoundRun {
    /// The run, which may be in no tool ledger.
    pub run: LoadedRun<'static>,
    /// Whether a secret was removed from its records.
    pub had_secrets: bool,
    pub unread_lines: Vec<UnreadLine>,
    /// The check of each snapshot that it names.
    pub snapshots: Vec<SnapshotCheck>,
    /// The indexes of the trees that hold its lines.
    pub tree_indexes: BTreeSet<usize>,
    pub limits: Limits,
}

impl FoundRun {
    /// Reads every line of `evidence`, on all cores.
    pub fn search(evidence: &Evidence, query: &Query) -> Result<Self, LookupError> {
        Self::search_with(evidence, query, |records| redact::records(records, |line| &mut line.record))
    }

    /// Like [`search`](Self::search), but keeps any secret that the writer left.
    pub fn search_unredacted(evidence: &Evidence, query: &Query) -> Result<Self, LookupError> {
        Self::search_with(evidence, query, |_| {})
    }

    fn search_with(
        evidence: &Evidence,
        query: &Query,
        redact_records: fn(&mut [LocatedRecord<'_>]),
    ) -> Result<Self, LookupError> {
        let (run_filter, debug_detail) = (|id| query.matches(id), DebugDetail::All);
        let options = ScanOptions { spill: true, debug_detail, run_filter: Some(&run_filter), ..Default::default() };
        let (scan, mut matches) = analyze(evidence, &options, Matches::default())?;
        let limits = Limits::from_scan(&scan)?;
        if matches.runs.len() > 1 {
            return Err(LookupError::Ambiguous(query.clone(), matches.runs.into_keys().take(MAX_CANDIDATES).collect()));
        }
        let (_, (mut found, positions)) =
            matches.runs.pop_first().ok_or_else(|| LookupError::NotFound(query.clone()))?;
        found.limits = limits;
        found.load(&scan, positions)?;

        let links: Vec<_> = found.run.records.iter().filter_map(|line| SpanLink::from_record(&line.record)).collect();
        let mut related = select_related(matches.orphans, &links);
        related.retain(|&position| found.tree_indexes.contains(&scan.index.file(position).tree_index));
        related.sort_unstable_by_key(|&position| scan.index.file_line(position));
        if scan.index.has_line_hashes {
            let mut hashes = foldhash::HashSet::default();
            related.retain(|&position| hashes.insert(scan.index.line_hash(position)));
        }
        found.load(&scan, related)?;

        let records = &mut found.run.records;
        records.sort_by_key(|line| (line.record.kind().is_debug(), line.record.kind() == Kind::Span));
        found.had_secrets = records.iter().any(|line| !redact::find(&line.record.source().as_json()).is_empty());
        redact_records(records);
        found.snapshots = check_snapshots(records, &scan, &found.tree_indexes)?;
        Ok(found)
    }

    fn load(&mut self, scan: &Scan<'_>, positions: Vec<LinePosition>) -> Result<(), Error> {
        let (mut reader, mut parser) = (LineReader::new(&scan.index), Parser::default());
        for position in positions {
            let (file, location) = (scan.index.file(position), scan.locate_line(position).into_owned());
            let line = reader.read_line(position).or_else(|error| if file.is_debug() { Ok(None) } else { Err(error) });
            let line = line.map_err(|error| Error::unreadable(&file.path, error))?;
            let cause = match line.map(|line| parser.parse(line, file.kind)) {
                Some(Entry::Record(record)) if record.run_id().is_none_or(|id| id == self.run.id) => {
                    self.run.records.push(LocatedRecord { record: record.into_owned(), location });
                    continue;
                }
                Some(Entry::Fault(fault)) => Some(fault.to_string()),
                Some(Entry::Unsupported(version)) => Some(version.to_string()),
                _ if file.is_debug() => None,
                Some(Entry::Record(record)) if record.kind() == Kind::SecurityEvent => {
                    Some("its `run_id` is that of another run".to_owned())
                }
                _ => return Err(Error::Changed(file.path.clone())),
            };
            self.unread_lines.push(UnreadLine { location, cause });
        }
        Ok(())
    }
}

#[derive(Default)]
struct Matches {
    /// The earliest matching runs, not yet loaded, with their lines.
    runs: BTreeMap<RunId, (FoundRun, Vec<LinePosition>)>,
    orphans: Vec<(SpanLink, LinePosition)>,
}

impl Analysis for Matches {
    type State = Self;
    type Output = Self;

    fn create_state(&self) -> Self {
        Self::default()
    }

    fn visit_line(&self, state: &mut Self, line: &Line<'_>) {
        if let (Entry::Record(record), None) = (line.entry, line.run_id) {
            state.orphans.extend(SpanLink::from_record(record).map(|link| (link, line.at.position)));
        }
    }

    fn finish_lines(&mut self, states: Vec<Self>, _: &Scan<'_>) {
        self.orphans.extend(states.into_iter().flat_map(|state| state.orphans));
    }

    fn visit_run(&self, state: &mut Self, model: &RunModel<'_>) {
        let (records, mut inconsistencies) = (Vec::new(), Vec::new());
        model.collect_inconsistencies(&mut inconsistencies);
        let run =
            LoadedRun { id: model.id, time: model.start_time(), status: model.status(), records, inconsistencies };
        let mut positions: Vec<_> = order_records(model).collect();
        let mut seen: foldhash::HashSet<_> = positions.iter().copied().collect();
        positions.extend(model.with_role(Role::Corrupt).map(|line| line.position).filter(|&line| seen.insert(line)));
        let (had_secrets, unread_lines, snapshots, limits) = Default::default();
        let tree_indexes = model.list_trees().collect();
        let found = FoundRun { run, had_secrets, unread_lines, snapshots, tree_indexes, limits };
        state.runs.insert(model.id, (found, positions));
        if state.runs.len() > MAX_CANDIDATES {
            state.runs.pop_last();
        }
    }

    fn finish(mut self, states: Vec<Self>, _: &Scan<'_>) -> Self {
        self.runs.extend(states.into_iter().flat_map(|state| state.runs));
        self
    }
}
