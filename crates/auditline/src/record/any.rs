//! The enum over all record types.

use super::debug::{Checkpoint, Span};
use super::kind::Kind;
use super::security::SecurityEvent;
use super::snapshot::Snapshot;
use super::source::Source;
use super::tool::{Started, Terminal};
use crate::RunId;
use crate::json::{Json, Text};

/// Any version 1 record.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(untagged)]
pub enum Record<'a> {
    /// The first event of a tool call.
    Started(Started<'a>),
    /// The last event of a tool call.
    Terminal(Terminal<'a>),
    /// A guard's decision.
    Security(SecurityEvent<'a>),
    /// A run's snapshot.
    Snapshot(Snapshot<'a>),
    /// A checkpoint of a step inside a call.
    Checkpoint(Checkpoint<'a>),
    /// A finished span.
    Span(Span<'a>),
}

/// Evaluates `$body` with `$record` bound to whichever struct `$self` contains.
macro_rules! match_variant {
    ($self:expr, $record:ident => $body:expr) => {
        match $self {
            Record::Started($record) => $body,
            Record::Terminal($record) => $body,
            Record::Security($record) => $body,
            Record::Snapshot($record) => $body,
            Record::Checkpoint($record) => $body,
            Record::Span($record) => $body,
        }
    };
}

impl<'a> Record<'a> {
    /// The record's kind.
    #[inline]
    pub fn kind(&self) -> Kind {
        match self {
            Self::Started(_) | Self::Terminal(_) => Kind::ToolEvent,
            Self::Security(_) => Kind::SecurityEvent,
            Self::Snapshot(_) => Kind::Snapshot,
            Self::Checkpoint(_) => Kind::Checkpoint,
            Self::Span(_) => Kind::Span,
        }
    }

    /// The run that the record belongs to. Only a debug record can lack one.
    #[inline]
    pub fn run_id(&self) -> Option<RunId> {
        match self {
            Self::Started(Started { run_id, .. })
            | Self::Terminal(Terminal { run_id, .. })
            | Self::Security(SecurityEvent { run_id, .. })
            | Self::Snapshot(Snapshot { run_id, .. }) => Some(*run_id),
            Self::Checkpoint(checkpoint) => checkpoint.run_id,
            Self::Span(span) => span.run_id(),
        }
    }

    /// The record's `tool` field. Only a debug record can lack one.
    #[inline]
    pub fn tool(&self) -> Option<&Text<'a>> {
        match self {
            Self::Started(Started { tool, .. })
            | Self::Terminal(Terminal { tool, .. })
            | Self::Security(SecurityEvent { tool, .. })
            | Self::Snapshot(Snapshot { tool, .. }) => Some(tool),
            Self::Checkpoint(checkpoint) => checkpoint.tool.as_ref(),
            Self::Span(_) => None,
        }
    }

    /// The record's source text.
    #[inline]
    pub fn source(&self) -> &Source<'a> {
        match_variant!(self, record => &record.source)
    }

    /// Sets an unknown field, or removes it when `value` is `None`.
    ///
    /// # Panics
    /// When the record's kind has a field named `key`.
    pub fn set_unknown_field(&mut self, key: &str, value: Option<&Json<'_>>) {
        match_variant!(self, record => record.set_unknown_field(key, value));
    }

    /// Appends the record to `output`, without a line terminator. Unmodified members are copied byte for byte.
    pub fn write(&self, output: &mut String) {
        match_variant!(self, record => record.write(output));
    }

    /// The output of [`write`](Self::write) as a new string.
    pub fn to_line(&self) -> String {
        let mut line = String::with_capacity(self.source().as_str().len());
        self.write(&mut line);
        line
    }

    /// Copies all borrowed data.
    pub fn into_owned(self) -> Record<'static> {
        match_variant!(self, record => record.into_owned().into())
    }
}

macro_rules! impl_into_record {
    ($($variant:ident($name:ident)),*) => {$(
        impl<'a> From<$name<'a>> for Record<'a> {
            #[inline]
            fn from(record: $name<'a>) -> Self {
                Self::$variant(record)
            }
        }
    )*};
}

impl_into_record!(
    Started(Started),
    Terminal(Terminal),
    Security(SecurityEvent),
    Snapshot(Snapshot),
    Checkpoint(Checkpoint),
    Span(Span)
);
