//! The records of `audit/<tool>.jsonl`.

use auditline_derive::{Keyword, Lossless};
use serde::{Deserialize, Serialize};

use super::field::V1;
use super::source::Source;
use crate::json::{Number, Object, Text};
use crate::{Digest, RunId, SecurityId, Timestamp};
#[cfg(feature = "schema")]
use {super::object_schema::ObjectSchema, schemars::JsonSchema};

/// The `event` of a [`Started`] record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Keyword)]
#[serde(rename_all = "lowercase")]
pub enum Start {
    /// The call was received.
    #[default]
    Started,
}

/// How a run ended: the `event` of a [`Terminal`] record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Keyword)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// The tool returned a result that is not an error.
    Completed,
    /// The tool raised an exception, returned an error or timed out.
    Failed,
    /// A keyboard interrupt stopped the tool.
    Interrupted,
    /// A security decision stopped the call.
    Blocked,
    /// The tool timed out. A writer may use `failed` instead.
    Timeout,
}

/// The first event of a tool call, written before the tool runs.
#[derive(Clone, Debug, Lossless)]
#[cfg_attr(feature = "schema", derive(JsonSchema), schemars(transform = ObjectSchema(Self::REQUIRED_KEYS)))]
#[non_exhaustive]
pub struct Started<'a> {
    /// The version of the format.
    pub schema_version: V1,
    /// The id of the call. Its prefix is the UTC start.
    pub run_id: RunId,
    /// Marks the record as the start of a call.
    pub event: Start,
    /// The name of the tool, exactly as it was called.
    pub tool: Text<'a>,
    /// When the call started, in UTC.
    pub timestamp: Timestamp,
    /// The interface that received the call, such as `mcp` or `runtime`. Any string is allowed.
    pub interface: Text<'a>,
    /// For an MCP call, the first of the arguments `dofile_path`, `data_path` and `file_path` that is a string,
    /// or else the name of the tool.
    pub source_reference: Text<'a>,
    /// The arguments, changed only by redaction.
    pub input: Object<'a>,
    /// The client's self-reported information. It is not verified.
    pub client: Option<Object<'a>>,
    /// The MCP protocol version of the call.
    pub protocol_version: Option<Text<'a>>,
    /// The JSON-RPC id of the request, as text. It need not be unique.
    pub request_id: Option<Text<'a>>,
    /// The source text, including unknown fields.
    #[serde(skip)]
    pub source: Source<'a>,
}

impl Started<'_> {
    /// The arguments that can supply `source_reference`, in order of precedence.
    pub const SOURCE_ARGUMENTS: [&'static str; 3] = ["dofile_path", "data_path", "file_path"];
}

/// The last event of a tool call.
#[derive(Clone, Debug, Lossless)]
#[cfg_attr(feature = "schema", derive(JsonSchema), schemars(transform = ObjectSchema(Self::REQUIRED_KEYS)))]
#[non_exhaustive]
pub struct Terminal<'a> {
    /// The version of the format.
    pub schema_version: V1,
    /// The id of the call, as in its `started` event.
    pub run_id: RunId,
    /// How the call ended.
    pub event: Outcome,
    /// The name of the tool, as in the `started` event.
    pub tool: Text<'a>,
    /// When the call ended, in UTC.
    pub timestamp: Timestamp,
    /// Milliseconds from the creation of the run to the writing of this event.
    pub duration_ms: Number<'a>,
    /// References to the files that the call produced.
    pub artifacts: Option<Artifacts<'a>>,
    /// Metadata of the result, when the tool returned one.
    pub output: Option<Output<'a>>,
    /// The exception, when the tool raised one.
    pub error: Option<ToolError<'a>>,
    /// The ids of the run's records in `audit/security.jsonl`.
    pub security_event_ids: Option<Vec<SecurityId>>,
    /// False when a security decision blocked the call. True means only that no decision blocked it.
    pub executed: Option<bool>,
    /// The source text, including unknown fields.
    #[serde(skip)]
    pub source: Source<'a>,
}

/// References to the files that a call produced.
#[derive(Clone, Debug, Default, Lossless)]
#[cfg_attr(feature = "schema", derive(JsonSchema), schemars(transform = ObjectSchema(Self::REQUIRED_KEYS)))]
#[non_exhaustive]
pub struct Artifacts<'a> {
    /// The path of the snapshot object at the time of writing.
    pub snapshot_path: Option<Text<'a>>,
    /// The SHA-256 digest of the snapshot object.
    pub snapshot_sha256: Option<Digest>,
    /// Whether the snapshot object existed before this run.
    pub snapshot_reused: Option<bool>,
    /// The path of Stata's text log.
    pub text_log_path: Option<Text<'a>>,
    /// The path of Stata's SMCL log.
    pub smcl_log_path: Option<Text<'a>>,
    /// The source text, including unknown fields.
    #[serde(skip)]
    pub source: Source<'a>,
}

/// Metadata of a tool's result.
#[derive(Clone, Debug, Default, Lossless)]
#[cfg_attr(feature = "schema", derive(JsonSchema), schemars(transform = ObjectSchema(Self::REQUIRED_KEYS)))]
#[non_exhaustive]
pub struct Output<'a> {
    /// Whether the result was marked as an error. A blocked call may have either value.
    pub is_error: Option<bool>,
    /// The source text, including unknown fields.
    #[serde(skip)]
    pub source: Source<'a>,
}

/// An exception that a tool raised.
#[derive(Clone, Debug, Lossless)]
#[cfg_attr(feature = "schema", derive(JsonSchema), schemars(transform = ObjectSchema(Self::REQUIRED_KEYS)))]
#[non_exhaustive]
pub struct ToolError<'a> {
    /// The name of the exception's type.
    #[serde(rename = "type")]
    pub kind: Text<'a>,
    /// The exception's message.
    pub message: Text<'a>,
    /// The phase of the call that failed, such as `snapshot` or `execution`.
    pub phase: Option<Text<'a>>,
    /// The source text, including unknown fields.
    #[serde(skip)]
    pub source: Source<'a>,
}
