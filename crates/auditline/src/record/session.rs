//! The records of `session/`, which the recorder writes beside the runs. They are not part of Audit v1.

use auditline_derive::{Keyword, Lossless};
use serde::{Deserialize, Serialize};

use super::extra::{Actor, HttpRequest, Server};
use super::field::V1;
use super::source::Source;
use crate::json::{Integer, Object, Text};
use crate::{Digest, Timestamp};
#[cfg(feature = "schema")]
use {super::object_schema::ObjectSchema, schemars::JsonSchema};

/// Whether `text` has the form of a `session_id` that the recorder generates.
pub fn is_session_id(text: &str) -> bool {
    auditline_util::is_lowercase_hex(text, 16)
}

/// The `event` of a [`SessionEvent`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Keyword)]
#[serde(rename_all = "snake_case")]
pub enum SessionPhase {
    /// Recording began.
    SessionStarted,
    /// Recording ended.
    SessionEnded,
}

/// The start or the end of a period in which the recorder observed one connection or one HTTP endpoint.
#[derive(Clone, Debug, Lossless)]
#[cfg_attr(feature = "schema", derive(JsonSchema), schemars(transform = ObjectSchema(Self::REQUIRED_KEYS)))]
#[non_exhaustive]
pub struct SessionEvent<'a> {
    /// The version of the format.
    pub schema_version: V1,
    /// The id that the session's runs have in `session_id`. It is not the `Mcp-Session-Id`, which is a credential.
    pub session_id: Text<'a>,
    /// Whether the session started or ended.
    pub event: SessionPhase,
    /// When it did, in UTC.
    pub timestamp: Timestamp,
    /// How the recorder was attached, such as `stdio`, `http` or `embedded`. Any string is allowed.
    pub transport: Text<'a>,
    /// The version of auditline.
    pub recorder_version: Option<Text<'a>>,
    /// What was known of the server at that time.
    pub server: Option<Server<'a>>,
    /// The client's self-reported information, if it was known at that time.
    pub client: Option<Object<'a>>,
    /// The actor that the operator or the request supplied.
    pub actor: Option<Actor<'a>>,
    /// The HTTP endpoint, and the hash of the MCP session id if there is one.
    pub http: Option<HttpRequest<'a>>,
    /// At the end, the cause, such as `client_closed`, `server_exited` or `recorder_stopped`. Any string is allowed.
    pub reason: Option<Text<'a>>,
    /// At the end, the server's exit code, if it exited with one.
    pub exit_code: Option<Integer<'a>>,
    /// The source text, including unknown fields.
    #[serde(skip)]
    pub source: Source<'a>,
}

/// What a [`Definition`] defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Keyword)]
#[serde(rename_all = "lowercase")]
pub enum DefinitionKind {
    /// An item of `tools/list`.
    Tool,
    /// An item of `prompts/list`.
    Prompt,
}

/// The definition of a tool or a prompt, recorded when a server first lists it, when it changes, and when it is removed.
#[derive(Clone, Debug, Lossless)]
#[cfg_attr(feature = "schema", derive(JsonSchema), schemars(transform = ObjectSchema(Self::REQUIRED_KEYS)))]
#[non_exhaustive]
pub struct Definition<'a> {
    /// The version of the format.
    pub schema_version: V1,
    /// The session in which the server listed it.
    pub session_id: Text<'a>,
    /// When the server listed it, in UTC.
    pub timestamp: Timestamp,
    /// Whether it is a tool or a prompt.
    pub kind: DefinitionKind,
    /// The name of the tool or prompt.
    pub name: Text<'a>,
    /// The SHA-256 digest of the definition, which its runs have in `definition_sha256`. Key order, spacing and
    /// escapes do not affect it.
    pub sha256: Digest,
    /// The server that listed it.
    pub server: Option<Server<'a>>,
    /// The definition, changed only by redaction.
    pub definition: Option<Object<'a>>,
    /// Whether redaction changed the definition. `sha256` is the digest of the redacted text.
    pub is_redacted: Option<bool>,
    /// Identifies the key of `hmac_sha256`, which is not in the evidence.
    pub hmac_key_id: Option<Text<'a>>,
    /// If it is redacted, a keyed digest of the original definition. Only those of one key are comparable.
    pub hmac_sha256: Option<Digest>,
    /// True if a complete list lacked the tool or prompt. `sha256` is then that of its last definition.
    pub is_removed: Option<bool>,
    /// The source text, including unknown fields.
    #[serde(skip)]
    pub source: Source<'a>,
}
