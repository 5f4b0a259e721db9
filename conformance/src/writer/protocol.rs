//! The messages of the writer protocol. Both sides ignore unknown fields.

use anyhow::{Context, bail};
use auditline::json::Json;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::protocol::request;

pub use crate::deserialize::{RawJson, RawText, from_json};
pub use crate::protocol::Reply;

/// The version of the protocol, sent with `open`.
pub const VERSION: u32 = 1;

/// An optional feature of a writer, beyond `open`, `start` and `finish`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Capability {
    /// Uses `now_us` as the current time
    Clock,
    /// Handles `security`
    Security,
    /// Handles `snapshot`
    Snapshot,
    /// Handles `parallel`
    Threads,
}

type AnyObject = serde_json::Map<String, serde_json::Value>;

/// One line from the runner to the writer.
#[derive(Clone, Debug, JsonSchema, strum::AsRefStr)]
#[serde(untagged)]
#[strum(serialize_all = "lowercase")]
#[schemars(transform = crate::protocol::any_of_to_one_of)]
pub enum Request {
    Open(Open),
    Start(Start),
    Security(Security),
    Snapshot(Snapshot),
    Finish(Finish),
    Parallel(Parallel),
}

impl Request {
    /// Parses a request. It dispatches on `op` itself, because serde's tagged enums would round numbers and reject lone
    /// surrogates.
    pub fn parse(line: &Json<'_>) -> anyhow::Result<Self> {
        let op = line.get("op").and_then(Json::into_text).context("`op` is missing")?;
        Ok(match &*op.decode() {
            "open" => Self::Open(from_json(line)?),
            "start" => Self::Start(from_json(line)?),
            "security" => Self::Security(from_json(line)?),
            "snapshot" => Self::Snapshot(from_json(line)?),
            "finish" => Self::Finish(from_json(line)?),
            "parallel" => Self::Parallel(from_json(line)?),
            other => bail!("unknown op {other:?}"),
        })
    }
}

request! {
    /// Use this root for all further requests. Unfinished calls may be terminated or abandoned.
    Open "open" {
        /// The version of the protocol: 1.
        pub protocol: u32,
        /// The absolute path of the evidence root. It may not exist yet, or may contain evidence.
        pub root: String,
    }
}

request! {
    /// An MCP tool call begins.
    Start "start" about a call {
        /// The name of the tool, which may be any text.
        pub tool: String,
        /// The arguments, not yet redacted.
        #[schemars(with = "Option<AnyObject>")]
        pub arguments: Option<RawJson>,
        /// The client's implementation info.
        #[schemars(with = "Option<AnyObject>")]
        pub client: Option<RawJson>,
        /// The MCP protocol version of the call.
        pub protocol_version: Option<String>,
        /// The JSON-RPC id of the call: a string or an integer.
        #[schemars(with = "Option<serde_json::Value>")]
        #[schemars(extend("anyOf" = [{"type": "string"}, {"type": "integer"}]))]
        pub request_id: Option<RawJson>,
    }
}

request! {
    /// A guard made a decision on an open call.
    Security "security" about a call {
        /// The decision.
        pub decision: Decision,
        /// The guard that made the decision.
        pub stage: String,
        /// The type of risk that the guard detected.
        pub risk_type: String,
        /// Whether the guard reports that the call is executed.
        pub executed: bool,
        /// The guard's raw findings, which may contain source text.
        #[schemars(with = "Option<Vec<AnyObject>>")]
        pub findings: Option<Vec<RawJson>>,
        /// The path of the source that the guard examined.
        pub source_path: Option<String>,
        /// The SHA-256 digest of the source that the guard examined.
        pub source_sha256: Option<String>,
    }
}

request! {
    /// Snapshot a file for an open call, at most once.
    Snapshot "snapshot" about a call {
        /// The absolute path of the file.
        pub path: String,
    }
}

request! {
    /// The tool finished.
    Finish "finish" about a call {
        /// The outcome of the tool.
        pub outcome: ToolOutcome,
        /// With `returned`: whether the result is marked as an error.
        pub is_error: Option<bool>,
        /// With `raised` and `interrupted`: the exception.
        pub error: Option<Exception>,
        /// The tool's artifacts. A writer may add its own.
        #[schemars(with = "Option<AnyObject>")]
        pub artifacts: Option<RawJson>,
    }
}

request! {
    /// For a writer with `threads`: handle each lane on a thread of its own, all at once, and reply
    /// when all are done. Refuse if any request in them is refused.
    Parallel "parallel" {
        /// Lists of `start`, `security`, `snapshot` and `finish` requests, each list to be handled
        /// in order. A call starts and finishes within one lane.
        #[schemars(with = "Vec<Vec<AnyObject>>")]
        pub lanes: Vec<Vec<RawJson>>,
    }
}

/// The decision of a guard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// The call must not be executed.
    Blocked,
    /// The call may be executed.
    Warning,
}

/// The outcome of a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ToolOutcome {
    /// It returned a result.
    Returned,
    /// It raised an exception.
    Raised,
    /// A keyboard interrupt stopped it.
    Interrupted,
}

/// An exception that a tool raised.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Exception {
    /// The name of its type. `TimeoutError` means a timeout; no other name is interpreted.
    #[serde(rename = "type")]
    pub kind: String,
    /// Its message.
    #[schemars(with = "String")]
    pub message: RawText,
}

impl Finish {
    pub fn is_timeout(&self) -> bool {
        self.outcome == ToolOutcome::Raised && self.error.as_ref().is_some_and(|error| error.kind == "TimeoutError")
    }
}
