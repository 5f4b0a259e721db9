//! The records of `debug/checkpoints.jsonl` and `debug/traces.jsonl`.

use auditline_derive::{Keyword, Lossless};
use serde::{Deserialize, Serialize};

use super::field::Nullable;
use super::field::V1;
use super::source::Source;
use crate::json::{Integer, Number, Object, Text};
use crate::{RunId, SpanId, Timestamp, TraceId};
#[cfg(feature = "schema")]
use {super::object_schema::ObjectSchema, schemars::JsonSchema};

/// The state of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Keyword)]
#[serde(rename_all = "lowercase")]
pub enum StepEvent {
    /// The step began.
    Started,
    /// The step succeeded.
    Completed,
    /// The step raised an exception.
    Failed,
    /// A watchdog detected that the call was still running.
    Slow,
}

/// A best-effort record that a step inside a call began, ended or was slow.
#[derive(Clone, Debug, Lossless)]
#[cfg_attr(feature = "schema", derive(JsonSchema), schemars(transform = ObjectSchema(Self::REQUIRED_KEYS)))]
#[non_exhaustive]
pub struct Checkpoint<'a> {
    /// The version of the format.
    pub schema_version: V1,
    /// When the step began, in UTC, also on `completed` and `failed`. On `slow`, when the watchdog fired.
    pub timestamp: Timestamp,
    /// The name of the step. Any string is allowed.
    pub step: Text<'a>,
    /// The state of the step.
    pub event: StepEvent,
    /// The name of the tool.
    pub tool: Option<Text<'a>>,
    /// The id of the call.
    pub run_id: Option<RunId>,
    /// An id for diagnostics. It may differ from the call's `request_id`.
    pub request_id: Option<Text<'a>>,
    /// Free-form details of the step.
    pub attributes: Option<Object<'a>>,
    /// The trace id of the step's span.
    pub trace_id: Option<TraceId>,
    /// The id of the step's span.
    pub span_id: Option<SpanId>,
    /// On `completed` and `failed`, the milliseconds that the step took.
    pub duration_ms: Option<Number<'a>>,
    /// On `failed`, the name of the exception's type.
    pub error_type: Option<Text<'a>>,
    /// On `slow`, the id of the server's process.
    pub process_id: Option<Integer<'a>>,
    /// On `slow`, the seconds that the watchdog had waited.
    pub delay_seconds: Option<Number<'a>>,
    /// On `slow`, the stack trace of each thread.
    pub threads: Option<Vec<ThreadStack<'a>>>,
    /// The source text, including unknown fields.
    #[serde(skip)]
    pub source: Source<'a>,
}

/// The stack trace of one thread during a slow call.
#[derive(Clone, Debug, Lossless)]
#[cfg_attr(feature = "schema", derive(JsonSchema), schemars(transform = ObjectSchema(Self::REQUIRED_KEYS)))]
#[non_exhaustive]
pub struct ThreadStack<'a> {
    /// The id of the thread.
    pub thread_id: Integer<'a>,
    /// The name of the thread.
    pub thread_name: Text<'a>,
    /// The thread's frames, outermost first.
    pub stack: Text<'a>,
    /// The source text, including unknown fields.
    #[serde(skip)]
    pub source: Source<'a>,
}

/// A best-effort copy of one finished OpenTelemetry span.
#[derive(Clone, Debug, Lossless)]
#[cfg_attr(feature = "schema", derive(JsonSchema), schemars(transform = ObjectSchema(Self::REQUIRED_KEYS)))]
#[non_exhaustive]
pub struct Span<'a> {
    /// The version of the format.
    pub schema_version: V1,
    /// The name of the operation.
    pub name: Text<'a>,
    /// The id of the server's process.
    pub process_id: Integer<'a>,
    /// The id of the span's trace. One trace may contain several runs.
    pub trace_id: TraceId,
    /// The id of the span.
    pub span_id: SpanId,
    /// The id of the enclosing span, or null.
    pub parent_span_id: Nullable<SpanId>,
    /// The span's kind, such as `SERVER` or `INTERNAL`.
    pub kind: Text<'a>,
    /// The span's status, such as `UNSET` or `ERROR`.
    pub status: Text<'a>,
    /// The start time, in nanoseconds since the Unix epoch. It exceeds 2^53, so a double cannot represent it
    /// exactly.
    pub start_time_unix_nano: Integer<'a>,
    /// The end time, in nanoseconds since the Unix epoch. It exceeds 2^53, so a double cannot represent it
    /// exactly.
    pub end_time_unix_nano: Integer<'a>,
    /// Milliseconds from start to end. It is negative if the system clock was set back.
    pub duration_ms: Number<'a>,
    /// Free-form attributes. `statamcp.run_id` links the span to a run.
    pub attributes: Object<'a>,
    /// The source text, including unknown fields.
    #[serde(skip)]
    pub source: Source<'a>,
}

impl Span<'_> {
    /// The attribute that links a span to a run.
    pub const RUN_ID_ATTRIBUTE: &'static str = "statamcp.run_id";

    /// The run id in the span's attributes, if there is a valid one.
    pub fn run_id(&self) -> Option<RunId> {
        self.attributes.get(Self::RUN_ID_ATTRIBUTE)?.as_text()?.decode().parse().ok()
    }
}
