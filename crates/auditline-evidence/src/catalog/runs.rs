//! The catalog and its entries.

use std::ops::Range;

use auditline::record::Decision;
use auditline::{RunId, Timestamp};

use super::limits::Limits;
use crate::attribution::Attribution;
use crate::location::Location;
use crate::run::Inconsistency;
use crate::scan::{LinePosition, Scan};
use crate::selection::{Filter, UnknownName};
use crate::status::Status;
use crate::summary::{DecisionSummary, LabelDetail, LabelId, NameIds};

/// How much of each run a [`Catalog`] can load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Summaries,
    /// Its tool events, decisions and snapshot. Input that cannot be read twice is copied to a private
    /// temporary file.
    Durable,
    Everything,
}

/// What a [`Catalog`] keeps of one run. The catalog resolves its tool, error type and location.
#[derive(Clone, Debug)]
pub struct RunSummary {
    pub id: RunId,
    /// The time of its `started` event, or else of its id.
    pub time: Timestamp,
    pub status: Status,
    pub(super) duration_ms: f64,
    pub(super) tool_label: LabelId,
    /// The label of its deciding terminal event, or else `tool_label`.
    pub(super) error_label: LabelId,
    pub(super) name_ids: NameIds,
    pub(super) may_contain_secret: bool,
    pub(super) line_count: u32,
    /// The index of its first line in [`RunTable::lines`].
    pub(super) first_line: usize,
}

impl RunSummary {
    /// The `duration_ms` of its terminal event, if it has one and it is finite as a double.
    pub fn duration_ms(&self) -> Option<f64> {
        self.duration_ms.is_finite().then_some(self.duration_ms)
    }

    pub(super) fn line_range(&self) -> Range<usize> {
        self.first_line..self.first_line + self.line_count as usize
    }
}

/// The fields by which security decisions are grouped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DecisionKind<'a> {
    pub tool: &'a str,
    /// The start of its run.
    pub run_time: Option<Timestamp>,
    pub attribution: Attribution<'a>,
    pub decision: Decision,
    pub stage: &'a str,
    pub risk_type: &'a str,
}

/// The runs of one thread, or of all.
#[derive(Debug, Default)]
pub(super) struct RunTable {
    pub runs: Vec<RunSummary>,
    pub lines: Vec<LinePosition>,
    pub decisions: Vec<(RunId, DecisionSummary, NameIds)>,
    pub inconsistencies: Vec<(RunId, Inconsistency)>,
    pub limits: Limits,
}

/// The runs that match a filter, each once, in time order.
#[derive(Debug)]
pub struct Catalog<'e> {
    pub(super) scan: Scan<'e>,
    pub(super) table: RunTable,
    pub(super) filter: Filter,
    pub(super) unknown_names: Vec<UnknownName>,
}

impl Catalog<'_> {
    /// The runs, ordered by time and then by id.
    pub fn runs(&self) -> &[RunSummary] {
        &self.table.runs
    }

    pub fn filter(&self) -> &Filter {
        &self.filter
    }

    /// The names in the filter that the evidence does not have.
    pub fn unknown_names(&self) -> &[UnknownName] {
        &self.unknown_names
    }

    /// What was read, and what could not be used.
    pub fn limits(&self) -> &Limits {
        &self.table.limits
    }

    /// A run's tool, redacted.
    pub fn tool(&self, run: &RunSummary) -> &str {
        &self.scan.label(run.tool_label).tool
    }

    /// A run's actor, server, client and session, redacted.
    pub fn attribution(&self, run: &RunSummary) -> Attribution<'_> {
        self.resolve_names(&run.name_ids)
    }

    fn resolve_names(&self, ids: &NameIds) -> Attribution<'_> {
        Attribution::from_fn(|attribute| Some(self.scan.name(ids.get(attribute)?).redacted()))
    }

    /// The error type that a run recorded, redacted, or else [the default](Status::default_error_type).
    pub fn error_type(&self, run: &RunSummary) -> Option<&str> {
        let default = run.status.default_error_type()?;
        match &self.scan.label(run.error_label).detail {
            LabelDetail::ErrorType(recorded) if !recorded.is_empty() => Some(recorded),
            _ => Some(default),
        }
    }

    /// A run's first line: its `started` event, or else its terminal event.
    pub fn location(&self, run: &RunSummary) -> Location<'_> {
        self.scan.locate_line(self.table.lines[run.first_line])
    }

    /// The security decisions, ordered by run id.
    pub fn decisions(&self) -> impl Iterator<Item = DecisionKind<'_>> {
        self.table.decisions.iter().filter_map(|(run_id, summary, name_ids)| {
            let label = self.scan.label(summary.label);
            let LabelDetail::Decision { stage, risk_type } = &label.detail else { return None };
            let (run_time, attribution) = (Some(run_id.started_at()), self.resolve_names(name_ids));
            Some(DecisionKind {
                tool: &label.tool,
                run_time,
                attribution,
                decision: summary.decision,
                stage,
                risk_type,
            })
        })
    }
}
