//! A run with its records.

use auditline::json::Text;
use auditline::record::{SecurityEvent, Snapshot, Started, Terminal};
use auditline::{Record, RunId, Timestamp};

use crate::location::Location;
use crate::run::{Inconsistency, RunModel};
use crate::scan::LinePosition;
use crate::status::Status;
use crate::summary::Role;

#[derive(Clone, Debug)]
pub struct LocatedRecord<'a> {
    pub record: Record<'a>,
    pub location: Location<'a>,
}

/// One run with its records. [`RunLoader::load`](super::RunLoader::load) removes the secrets from them.
#[derive(Clone, Debug)]
pub struct LoadedRun<'a> {
    pub id: RunId,
    /// The time of its `started` event, or else of its id.
    pub time: Timestamp,
    pub status: Status,
    /// Its `started` events, terminal events, decisions, snapshots, checkpoints and spans, in that order. The
    /// [deciding](RunModel::deciding_terminal) terminal event precedes any other.
    pub records: Vec<LocatedRecord<'a>>,
    /// Its inconsistencies, if it was read with [`Detail::Everything`](super::Detail::Everything).
    pub inconsistencies: Vec<Inconsistency>,
}

/// The lines of `run`, in the order of [`LoadedRun::records`].
pub(crate) fn order_records(run: &RunModel<'_>) -> impl Iterator<Item = LinePosition> {
    let started_count = run.with_role(Role::Started).len();
    let deciding = run.deciding_terminal().map(|terminal| terminal.position);
    let list_positions = || run.records().map(|record| record.position);
    let others = list_positions().skip(started_count).filter(move |&position| Some(position) != deciding);
    list_positions().take(started_count).chain(deciding).chain(others)
}

impl<'a> LoadedRun<'a> {
    /// The name of its tool.
    ///
    /// # Panics
    ///
    /// If no tool ledger holds the run. A catalog has no such run.
    pub fn tool(&self) -> &Text<'a> {
        self.records[0].record.tool().expect("the first record is a tool event")
    }

    /// Its first line. Panics as [`tool`](Self::tool) does.
    pub fn location(&self) -> &Location<'a> {
        &self.records[0].location
    }

    pub fn started(&self) -> Option<&Started<'a>> {
        if let Record::Started(started) = &self.records.first()?.record { Some(started) } else { None }
    }

    pub fn terminal(&self) -> Option<&Terminal<'a>> {
        self.records.iter().find_map(|line| if let Record::Terminal(it) = &line.record { Some(it) } else { None })
    }

    /// Its `source_reference`, unless that is only the name of its tool.
    pub fn source(&self) -> Option<&Text<'a>> {
        self.started().map(|started| &started.source_reference).filter(|&source| source != self.tool())
    }

    /// The error type that it recorded, or else [the default](Status::default_error_type).
    pub fn error_type(&self) -> Option<Text<'_>> {
        let default = self.status.default_error_type()?;
        let recorded = self.terminal().and_then(|terminal| terminal.error.as_ref()).map(|error| error.kind.borrowed());
        recorded.filter(|recorded| !recorded.is_empty()).or_else(|| Some(default.into()))
    }

    pub fn decisions(&self) -> impl Iterator<Item = &SecurityEvent<'a>> + Clone {
        self.records.iter().filter_map(|line| if let Record::Security(it) = &line.record { Some(it) } else { None })
    }

    pub fn snapshot(&self) -> Option<&Snapshot<'a>> {
        self.records.iter().find_map(|line| if let Record::Snapshot(it) = &line.record { Some(it) } else { None })
    }
}
