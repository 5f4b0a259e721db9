//! The records of `audit/security.jsonl`.

use auditline_derive::{Keyword, Lossless};
use serde::{Deserialize, Serialize};

use super::field::V1;
use super::source::Source;
use crate::json::{Integer, Text};
use crate::{Digest, RunId, SecurityId, Timestamp};
#[cfg(feature = "schema")]
use {super::object_schema::ObjectSchema, schemars::JsonSchema};

/// A guard's decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Keyword)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// The call must not execute.
    Blocked,
    /// The call may execute.
    Warning,
}

/// One decision of a guard about a tool call.
#[derive(Clone, Debug, Lossless)]
#[cfg_attr(feature = "schema", derive(JsonSchema), schemars(transform = ObjectSchema(Self::REQUIRED_KEYS)))]
#[non_exhaustive]
pub struct SecurityEvent<'a> {
    /// The version of the format.
    pub schema_version: V1,
    /// The id of the decision, which the run's terminal event lists.
    pub security_event_id: SecurityId,
    /// The id of the call.
    pub run_id: RunId,
    /// When the guard decided, in UTC.
    pub timestamp: Timestamp,
    /// The name of the tool.
    pub tool: Text<'a>,
    /// Whether the guard blocked the call or only warned.
    pub decision: Decision,
    /// The name of the guard. Any string is allowed.
    pub stage: Text<'a>,
    /// The type of risk that the guard detected. Any string is allowed.
    pub risk_type: Text<'a>,
    /// Whether the guard reported that the call executed.
    pub executed: bool,
    /// The locations at which the guard detected the risk. They never contain source text.
    pub findings: Vec<SecurityFinding<'a>>,
    /// The path or URL of the source that the guard examined.
    pub source_path: Option<Text<'a>>,
    /// The SHA-256 digest of the source that the guard examined. It need not match a snapshot.
    pub source_sha256: Option<Digest>,
    /// The source text, including unknown fields.
    #[serde(skip)]
    pub source: Source<'a>,
}

/// One location at which a guard detected a risk.
#[derive(Clone, Debug, Default, Lossless)]
#[cfg_attr(feature = "schema", derive(JsonSchema), schemars(transform = ObjectSchema(Self::REQUIRED_KEYS)))]
#[non_exhaustive]
pub struct SecurityFinding<'a> {
    /// The line number in the source.
    pub line: Option<Integer<'a>>,
    /// The kind of finding, such as `command` or `pattern`.
    #[serde(rename = "type")]
    pub kind: Option<Text<'a>>,
    /// The guard's rule that matched.
    pub rule_id: Option<Text<'a>>,
    /// The source text, including unknown fields.
    #[serde(skip)]
    pub source: Source<'a>,
}
