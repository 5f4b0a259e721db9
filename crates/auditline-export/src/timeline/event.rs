//! The time and the one-line description of a record.

use std::collections::BTreeSet;
use std::fmt::Display;

use auditline::json::Number;
use auditline::record::{SecurityEvent, StepEvent};
use auditline::{Kind, Record, Timestamp};
use auditline_evidence::{LocatedRecord, Location};
use schemars::JsonSchema;
use serde::Serialize;

/// One record of a timeline.
#[derive(Serialize, JsonSchema)]
pub struct Event<'a> {
    /// Its time. For a span, that is its start. For a checkpoint that ends a step, it is the step's end.
    pub time: Timestamp,
    /// The kind of record.
    pub kind: Kind,
    /// A one-line description.
    pub summary: String,
    #[serde(flatten)]
    pub location: &'a Location<'a>,
    /// The record as it was written, with its unknown fields and without its secrets.
    #[schemars(with = "auditline::json::Object<'static>")]
    pub record: &'a Record<'a>,
}

impl<'a> Event<'a> {
    /// Its kind without the suffix `-event`.
    pub fn short_kind(&self) -> &'static str {
        self.kind.as_str().trim_end_matches("-event")
    }

    /// `default_time` is used for a span whose start is out of range.
    pub(super) fn new(LocatedRecord { record, location }: &'a LocatedRecord<'a>, default_time: Timestamp) -> Self {
        let time = match record {
            Record::Started(started) => started.timestamp,
            Record::Terminal(terminal) => terminal.timestamp,
            Record::Security(event) => event.timestamp,
            Record::Snapshot(snapshot) => snapshot.created_at,
            Record::Checkpoint(step) => {
                let ends_step = matches!(step.event, StepEvent::Completed | StepEvent::Failed);
                let duration_ms = step.duration_ms.as_ref().filter(|_| ends_step).map_or(0.0, Number::to_f64);
                let end = step.timestamp.unix_micros().saturating_add((duration_ms * 1e3).round() as i64);
                Timestamp::from_unix_micros(end).unwrap_or(step.timestamp)
            }
            Record::Span(span) => {
                let micros = span.start_time_unix_nano.to_i128().and_then(|nanos| i64::try_from(nanos / 1000).ok());
                micros.and_then(Timestamp::from_unix_micros).unwrap_or(default_time)
            }
        };
        Self { time, kind: record.kind(), summary: describe(record), location, record }
    }
}

fn describe(record: &Record<'_>) -> String {
    match record {
        Record::Started(started) => {
            let client = started.client.as_ref().and_then(|client| client.get("name")?.into_text());
            format!("started over {}{}", started.interface, format_optional(" by ", &client, ""))
        }
        Record::Terminal(end) => {
            let is_error = end.output.as_ref().is_some_and(|output| output.is_error == Some(true));
            let cause = end.error.as_ref().map(|error| format!(": {}", error.kind));
            let default_cause = if is_error { ", with an error result" } else { "" };
            format!("{} after {} ms{}", end.event, end.duration_ms, cause.as_deref().unwrap_or(default_cause))
        }
        Record::Security(event) => describe_decision(event),
        Record::Snapshot(snapshot) => {
            let reused = if snapshot.reused { ", reused" } else { "" };
            format!("snapshot of {}, {} bytes{reused}", snapshot.original_name, *snapshot.size_bytes)
        }
        Record::Checkpoint(checkpoint) => {
            format!("{} {}", checkpoint.step, checkpoint.event)
                + &format_optional(" after ", &checkpoint.duration_ms, " ms")
                + &format_optional(" after ", &checkpoint.delay_seconds, " s")
                + &format_optional(": ", &checkpoint.error_type, "")
        }
        Record::Span(span) => format!("{}{}", span.name, if span.status == "ERROR" { " (ERROR)" } else { "" }),
    }
}

pub(crate) fn describe_decision(event: &SecurityEvent<'_>) -> String {
    let lines: BTreeSet<_> = event.findings.iter().filter_map(|finding| finding.line.as_ref()?.to_i128()).collect();
    let list = (!lines.is_empty()).then(|| lines.iter().map(i128::to_string).collect::<Vec<_>>().join(", "));
    let location = format_optional(if lines.len() == 1 { " at line " } else { " at lines " }, &list, "");
    format!("{} by {}: {}{location}", event.decision, event.stage, event.risk_type)
}

fn format_optional(prefix: &str, value: &Option<impl Display>, suffix: &str) -> String {
    value.as_ref().map(|value| format!("{prefix}{value}{suffix}")).unwrap_or_default()
}
