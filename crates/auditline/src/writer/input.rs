//! The writer's input types: a call, a guard's verdict and an ending. They are not yet redacted.

use std::time::Duration;

use serde::Serialize;

use super::session_id::SessionId;
use crate::Digest;
use crate::json::{Json, Text};
use crate::record::extra::{Extra, Invocation};
use crate::record::{Decision, Outcome, SecurityFinding};

/// Returns a placeholder if `value` cannot be serialized, so that the call is still recorded.
pub(super) fn serialize_or_placeholder(value: &(impl Serialize + ?Sized)) -> Json<'static> {
    let text = serde_json::to_string(value).ok().filter(|text| u32::try_from(text.len()).is_ok());
    Json::from_valid(text.unwrap_or_else(|| r#"{"unserializable":true}"#.to_owned()))
}

/// A tool call that is about to run. Assign raw [`Json`] to the fields, or serialize values with the methods.
#[derive(Clone)]
#[non_exhaustive]
pub struct Call<'a> {
    /// The tool's name, which may be any text.
    pub tool: Text<'a>,
    /// The interface that received the call. The default is `mcp`.
    pub interface: Text<'a>,
    /// The arguments. A value that is neither an object nor null is stored under the key `arguments`.
    pub arguments: Option<Json<'a>>,
    /// The client's self-reported information. It is recorded only if it is an object.
    pub client: Option<Json<'a>>,
    /// The MCP protocol version.
    pub protocol_version: Option<Text<'a>>,
    /// The JSON-RPC id, as text.
    pub request_id: Option<Text<'a>>,
    /// What the call reads, in place of the first path argument or the tool. Audit v1 allows that only if `interface`
    /// is not `mcp`.
    pub source_reference: Option<Text<'a>>,
    /// The session that carries the call. No rule redacts it.
    pub session_id: Option<SessionId>,
    /// The digest of the tool's definition. No rule redacts it.
    pub definition_sha256: Option<Digest>,
    /// Why the call is made. Each text is truncated after redaction.
    pub invocation: Option<Invocation<'a>>,
    /// Custom fields for the `started` event.
    pub extra: Extra<'a>,
    /// A part of the request that is not recorded, such as its headers. Its secrets are redacted wherever the run
    /// repeats them.
    pub unrecorded: Option<Json<'a>>,
}

impl<'a> Call<'a> {
    /// An MCP call without arguments.
    pub fn new(tool: impl Into<Text<'a>>) -> Self {
        let (tool, interface) = (tool.into(), "mcp".into());
        Self {
            tool,
            interface,
            arguments: None,
            client: None,
            protocol_version: None,
            request_id: None,
            source_reference: None,
            session_id: None,
            definition_sha256: None,
            invocation: None,
            unrecorded: None,
            extra: Vec::new(),
        }
    }

    /// Sets the arguments.
    pub fn arguments(self, arguments: &(impl Serialize + ?Sized)) -> Self {
        Self { arguments: Some(serialize_or_placeholder(arguments)), ..self }
    }

    /// Sets the client information.
    pub fn client(self, client: &(impl Serialize + ?Sized)) -> Self {
        Self { client: Some(serialize_or_placeholder(client)), ..self }
    }

    /// Sets the protocol version.
    pub fn protocol_version(self, version: impl Into<Text<'a>>) -> Self {
        Self { protocol_version: Some(version.into()), ..self }
    }

    /// Sets the JSON-RPC id, a number or a string.
    pub fn request_id(self, id: impl ToString) -> Self {
        Self { request_id: Some(id.to_string().into()), ..self }
    }

    /// Adds a custom field.
    pub fn extra(mut self, key: &'a str, value: &(impl Serialize + ?Sized)) -> Self {
        self.extra.push((key, serialize_or_placeholder(value)));
        self
    }
}

/// A guard's decision about a call. Create it with [`new`](Self::new), then assign the other fields.
#[derive(Clone)]
#[non_exhaustive]
pub struct Verdict<'a> {
    /// The decision. No other field affects whether the run ends as `blocked`.
    pub decision: Decision,
    /// The name of the guard.
    pub stage: Text<'a>,
    /// The type of risk that the guard detected.
    pub risk_type: Text<'a>,
    /// Whether the guard reports that the call executes.
    pub executed: bool,
    /// The locations of the risk. Only `line`, `type` and `rule_id` are written.
    pub findings: Vec<SecurityFinding<'a>>,
    /// The path or URL of the examined source.
    pub source_path: Option<Text<'a>>,
    /// The digest of the examined source.
    pub source_sha256: Option<Digest>,
    /// Custom fields for the security record.
    pub extra: Extra<'a>,
}

impl<'a> Verdict<'a> {
    /// A verdict without findings. `executed` is true for a warning.
    pub fn new(decision: Decision, stage: impl Into<Text<'a>>, risk_type: impl Into<Text<'a>>) -> Self {
        Self {
            decision,
            stage: stage.into(),
            risk_type: risk_type.into(),
            executed: decision == Decision::Warning,
            findings: Vec::new(),
            source_path: None,
            source_sha256: None,
            extra: Vec::new(),
        }
    }
}

/// How a tool ended. A run that a guard blocked ends as `blocked` regardless of this value.
#[derive(Clone)]
pub struct Ending<'a> {
    pub(super) outcome: Outcome,
    pub(super) is_error: Option<bool>,
    /// The error's type and message.
    pub(super) error: Option<(Text<'a>, Text<'a>)>,
    pub(super) elapsed_since_end: Duration,
    /// An object that describes the files that the tool produced. The writer adds the snapshot's keys.
    pub artifacts: Option<Json<'a>>,
    /// Custom fields for the terminal event.
    pub extra: Extra<'a>,
}

impl<'a> Ending<'a> {
    /// The tool returned a result: `completed`, or `failed` if the result is an error.
    pub fn returned(is_error: bool) -> Self {
        let outcome = if is_error { Outcome::Failed } else { Outcome::Completed };
        Self {
            outcome,
            is_error: Some(is_error),
            error: None,
            elapsed_since_end: Duration::ZERO,
            artifacts: None,
            extra: Vec::new(),
        }
    }

    /// The tool returned no result, for example because of an exception or a timeout: `failed`.
    pub fn raised(kind: impl Into<Text<'a>>, message: impl Into<Text<'a>>) -> Self {
        Self { is_error: None, error: Some((kind.into(), message.into())), ..Self::returned(true) }
    }

    /// The tool returned an error result, with its reason: `failed`.
    pub fn returned_error(kind: impl Into<Text<'a>>, message: impl Into<Text<'a>>) -> Self {
        Self { is_error: Some(true), ..Self::raised(kind, message) }
    }

    /// A keyboard interrupt stopped the tool: `interrupted`.
    pub fn interrupted(kind: impl Into<Text<'a>>, message: impl Into<Text<'a>>) -> Self {
        Self { outcome: Outcome::Interrupted, ..Self::raised(kind, message) }
    }

    /// States that the call ended `elapsed` before [`Run::finish`](crate::Run::finish) is called. This reduces both
    /// `timestamp` and `duration_ms`, at most to the run's start or its latest decision.
    pub fn elapsed_since_end(self, elapsed: Duration) -> Self {
        Self { elapsed_since_end: elapsed, ..self }
    }

    /// Sets the artifacts.
    pub fn artifacts(self, artifacts: &(impl Serialize + ?Sized)) -> Self {
        Self { artifacts: Some(serialize_or_placeholder(artifacts)), ..self }
    }

    /// Adds a custom field.
    pub fn extra(mut self, key: &'a str, value: &(impl Serialize + ?Sized)) -> Self {
        self.extra.push((key, serialize_or_placeholder(value)));
        self
    }
}
