//! The optional fields that the writer and `auditline record` add to records.
//!
//! Audit v1 treats them as unknown fields, so another writer may use the same keys for other data. A field that
//! does not have the type given here is read as absent.
//!
//! ```
//! use auditline::record::extra::StartedExtra;
//! use auditline::{Kind, Record};
//!
//! let line = concat!(
//!     r#"{"schema_version":1,"run_id":"20260830T083015000000Z_2ce5d65f457ce14a","event":"started","#,
//!     r#""tool":"t","timestamp":"2026-08-30T08:30:15Z","interface":"mcp","source_reference":"t","#,
//!     r#""input":{},"server":{"name":"files"},"actor":7}"#
//! );
//! let Ok(Record::Started(started)) = Record::parse(line, Kind::ToolEvent) else { panic!() };
//! let extra = StartedExtra::from_record(&started);
//! assert_eq!(extra.server.unwrap().name.unwrap(), "files");
//! assert_eq!(extra.actor, None);
//! ```

use auditline_derive::Lossless;

use super::shape::ShapeResult;
use super::source::Source;
use super::tool::{Started, Terminal};
use crate::json::{Integer, Json, Object, RawMember, Text, raw_members};
use crate::{Digest, RunId};
#[cfg(feature = "schema")]
use {super::object_schema::ObjectSchema, schemars::JsonSchema};

/// Custom fields for a record. They are redacted, and a key that Audit v1 defines gets the prefix `x_`.
pub type Extra<'a> = Vec<(&'a str, Json<'a>)>;

/// The `tool` of a run that reads a resource. Its `source_reference` is the resource's URI.
pub const RESOURCE_TOOL: &str = "resources/read";
/// The `interface` of such a run, which distinguishes it from the call of a tool of that name.
pub const RESOURCE_INTERFACE: &str = "mcp-resource";
/// The `tool` of a run that gets a prompt. Its `source_reference` is the prompt's name.
pub const PROMPT_TOOL: &str = "prompts/get";
/// The `interface` of such a run.
pub const PROMPT_INTERFACE: &str = "mcp-prompt";

/// The recorded server. Its self-reported information is not verified.
#[derive(Clone, Debug, Default, Lossless)]
#[cfg_attr(feature = "schema", derive(JsonSchema), schemars(transform = ObjectSchema(Self::REQUIRED_KEYS)))]
#[non_exhaustive]
pub struct Server<'a> {
    /// The operator's name for the server.
    pub alias: Option<Text<'a>>,
    /// The name that the server reported.
    pub name: Option<Text<'a>>,
    /// The version that the server reported.
    pub version: Option<Text<'a>>,
    /// The file name of the program that was started. Its arguments are never recorded.
    pub program: Option<Text<'a>>,
    /// The source text, including unknown fields.
    #[serde(skip)]
    pub source: Source<'a>,
}

impl<'a> Server<'a> {
    /// The name by which derived output identifies the server: the first of `alias`, `name` and `program`.
    pub fn display_name(&self) -> Option<&Text<'a>> {
        [&self.alias, &self.name, &self.program].into_iter().flatten().find(|name| !name.is_empty())
    }
}

/// Why a call was made, as the client states it in `_meta`. It is not verified.
#[derive(Clone, Debug, Default, Lossless)]
#[cfg_attr(feature = "schema", derive(JsonSchema), schemars(transform = ObjectSchema(Self::REQUIRED_KEYS)))]
#[non_exhaustive]
pub struct Invocation<'a> {
    /// What the user asked for.
    pub user_intent: Option<Text<'a>>,
    /// The agent's reason for this call.
    pub reason: Option<Text<'a>>,
    /// The name of the language model that made the call.
    pub model: Option<Text<'a>>,
    /// The client's id of the user's turn, which the calls for one request share.
    pub turn_id: Option<Text<'a>>,
    /// The source text, including unknown fields.
    #[serde(skip)]
    pub source: Source<'a>,
}

/// The user or agent on whose behalf the calls are made.
#[derive(Clone, Debug, Default, Lossless)]
#[cfg_attr(feature = "schema", derive(JsonSchema), schemars(transform = ObjectSchema(Self::REQUIRED_KEYS)))]
#[non_exhaustive]
pub struct Actor<'a> {
    /// The actor's id.
    pub id: Option<Text<'a>>,
    /// The actor's type, such as `user` or `agent`.
    #[serde(rename = "type")]
    pub kind: Option<Text<'a>>,
    /// The actor's role.
    pub role: Option<Text<'a>>,
    /// False if the request named the actor, in a header or a token, and nothing verified that.
    pub verified: Option<bool>,
    /// The source text, including unknown fields.
    #[serde(skip)]
    pub source: Source<'a>,
}

/// The HTTP request that carried a call.
#[derive(Clone, Debug, Default, Lossless)]
#[cfg_attr(feature = "schema", derive(JsonSchema), schemars(transform = ObjectSchema(Self::REQUIRED_KEYS)))]
#[non_exhaustive]
pub struct HttpRequest<'a> {
    /// The server's URL, without credentials, query or fragment.
    pub endpoint: Option<Text<'a>>,
    /// The IP address of the peer that sent the request, without its port.
    pub peer_address: Option<Text<'a>>,
    /// A hash of the session id, in hex. The id itself is a credential.
    pub session_hash: Option<Text<'a>>,
    /// The source text, including unknown fields.
    #[serde(skip)]
    pub source: Source<'a>,
}

/// Language-model tokens, as the client or the server reported them in `_meta`.
#[derive(Clone, Debug, Default, Lossless)]
#[cfg_attr(feature = "schema", derive(JsonSchema), schemars(transform = ObjectSchema(Self::REQUIRED_KEYS)))]
#[non_exhaustive]
pub struct TokensUsed<'a> {
    /// The number of input tokens.
    pub prompt: Option<Integer<'a>>,
    /// The number of output tokens.
    pub completion: Option<Integer<'a>>,
    /// The source text, including unknown fields.
    #[serde(skip)]
    pub source: Source<'a>,
}

/// A tool's result.
#[derive(Clone, Debug, Default, Lossless)]
#[cfg_attr(feature = "schema", derive(JsonSchema), schemars(transform = ObjectSchema(Self::REQUIRED_KEYS)))]
#[non_exhaustive]
pub struct Response<'a> {
    /// Each item of `content` in order, then `structuredContent`.
    pub parts: Vec<Part<'a>>,
    /// The number of additional parts that are not listed.
    pub omitted_parts: Option<Integer<'a>>,
    /// The source text, including unknown fields.
    #[serde(skip)]
    pub source: Source<'a>,
}

/// One part of a tool's result.
#[derive(Clone, Debug, Lossless)]
#[cfg_attr(feature = "schema", derive(JsonSchema), schemars(transform = ObjectSchema(Self::REQUIRED_KEYS)))]
#[non_exhaustive]
pub struct Part<'a> {
    /// The MCP content type, such as `text` or `image`, or `structured` for `structuredContent`.
    #[serde(rename = "type")]
    pub kind: Text<'a>,
    /// The size of the part's UTF-8 text, of its decoded binary data, or else of its JSON.
    pub size_bytes: Integer<'a>,
    /// The part's media type.
    pub mime_type: Option<Text<'a>>,
    /// The part's redacted text or JSON, if content recording is enabled. Binary data is never recorded.
    pub content: Option<Text<'a>>,
    /// True when `content` is only a prefix.
    pub truncated: Option<bool>,
    /// The source text, including unknown fields.
    #[serde(skip)]
    pub source: Source<'a>,
}

/// One removal from a record, as listed in its `redactions` field.
#[derive(Clone, Debug, Lossless)]
#[cfg_attr(feature = "schema", derive(JsonSchema), schemars(transform = ObjectSchema(Self::REQUIRED_KEYS)))]
#[non_exhaustive]
pub struct Redaction<'a> {
    /// The JSON Pointer of the value or key in the record, or of an ancestor if that pointer is too long.
    pub pointer: Text<'a>,
    /// The id of the rule, such as `credential-key` or `repeated-value`.
    pub rule: Text<'a>,
    /// For a URL's query, the names of its parameters, joined with `&`.
    pub parameters: Option<Text<'a>>,
    /// The source text, including unknown fields.
    #[serde(skip)]
    pub source: Source<'a>,
}

/// The fields that the writer adds to any record from which it removed something.
#[derive(Clone, Debug, Default, Lossless)]
#[non_exhaustive]
pub struct RedactionExtra<'a> {
    /// The removals.
    pub redactions: Option<Vec<Redaction<'a>>>,
    /// The number of additional removals that are not listed.
    pub omitted_redactions: Option<Integer<'a>>,
    /// Empty unless the value was deserialized.
    #[serde(skip)]
    pub source: Source<'a>,
}

impl<'a> RedactionExtra<'a> {
    /// Reads the fields from a record's `source`. A field with an invalid value is `None`.
    pub fn from_source(source: &'a Source<'_>) -> Self {
        decode_valid_members(raw_members(source.as_str()), |members| Self::from_members("{}", members))
    }
}

/// The fields that the recorder adds to a `started` event.
#[derive(Clone, Debug, Default, Lossless)]
#[non_exhaustive]
pub struct StartedExtra<'a> {
    /// The id of the [session](super::session::SessionEvent) that carried the call.
    pub session_id: Option<Text<'a>>,
    /// The server information that was available when the call began.
    pub server: Option<Server<'a>>,
    /// The actor that the operator or the server supplied.
    pub actor: Option<Actor<'a>>,
    /// The server's own fields for the call.
    pub fields: Option<Object<'a>>,
    /// The HTTP request, if the call came over HTTP.
    pub http: Option<HttpRequest<'a>>,
    /// The digest of the [definition](super::session::Definition) that the server last listed for the tool or prompt.
    pub definition_sha256: Option<Digest>,
    /// Why the call was made.
    pub invocation: Option<Invocation<'a>>,
    /// The request's `_meta`, without the protocol's own keys.
    pub context: Option<Object<'a>>,
    /// The reason that the request is malformed or ambiguous. `input` may then contain the line as
    /// `unreadable_line`.
    pub doubt: Option<Text<'a>>,
    /// The complete request, when JSON parsers could interpret it differently.
    pub request: Option<Object<'a>>,
    /// True when the call repeats one that the server answered with a request for input.
    pub is_retry: Option<bool>,
    /// The run that asked for the input that this retry provides.
    pub retry_of: Option<RunId>,
    /// The first run in this sequence of retries.
    pub first_run_id: Option<RunId>,
    /// The retry's `inputResponses`.
    pub input_responses: Option<Object<'a>>,
    /// True when `input_responses` lacks entries because of a size limit.
    pub inputs_truncated: Option<bool>,
    /// In a follow-up run, the run that ended before this outcome was known.
    pub follow_up_of: Option<RunId>,
    /// In a follow-up run, the id of the MCP task that it reports on.
    pub task_id: Option<Text<'a>>,
    /// Empty unless the value was deserialized.
    #[serde(skip)]
    pub source: Source<'a>,
}

/// The fields that the recorder adds to a terminal event.
#[derive(Clone, Debug, Default, Lossless)]
#[non_exhaustive]
pub struct TerminalExtra<'a> {
    /// Updated server information from the result. It replaces `server` in `started`.
    pub server: Option<Server<'a>>,
    /// Token counts from the result's `_meta`, or else from the request's.
    pub tokens_used: Option<TokensUsed<'a>>,
    /// The parts of the result.
    pub response: Option<Response<'a>>,
    /// The result's `resultType`, such as `input_required`, unless that is `complete`.
    pub result_type: Option<Text<'a>>,
    /// The status of the server's HTTP response to the call.
    pub http_status: Option<Integer<'a>>,
    /// The code of a JSON-RPC error.
    pub error_code: Option<Integer<'a>>,
    /// The id of the MCP task that executed the call.
    pub task_id: Option<Text<'a>>,
    /// True when the client requested cancellation of the call.
    pub cancel_requested: Option<bool>,
    /// The task's terminal status, if the server reported one.
    pub task_status: Option<Text<'a>>,
    /// The server's requests for input, by key.
    pub input_requests: Option<Object<'a>>,
    /// The responses that the client gave while the run was open, by key.
    pub input_responses: Option<Object<'a>>,
    /// True when `input_requests` or `input_responses` lacks entries because of a size limit.
    pub inputs_truncated: Option<bool>,
    /// True when the result exceeded the line limit, so that `response` is absent.
    pub reply_too_long: Option<bool>,
    /// The reason that the reply may belong to another request.
    pub doubt: Option<Text<'a>>,
    /// Empty unless the value was deserialized.
    #[serde(skip)]
    pub source: Source<'a>,
}

macro_rules! impl_extension {
    ($name:ident, $record:ident) => {
        impl<'a> $name<'a> {
            /// Reads the fields from `record`. A field with an invalid value is `None`.
            pub fn from_record(record: &'a $record<'_>) -> Self {
                let members = record.source.unknown_members($record::KEYS);
                decode_valid_members(members, |members| Self::from_members("{}", members))
            }

            /// The fields that are set, in the form that the writer takes.
            pub fn to_extra(&self) -> Extra<'static> {
                let mut object = String::with_capacity(256);
                self.write(&mut object);
                list_known_members(&object, Self::KEYS)
            }
        }
    };
}

impl_extension!(StartedExtra, Started);
impl_extension!(TerminalExtra, Terminal);

/// Calls `decode`, for which every member is optional, without those of `members` that it rejects.
fn decode_valid_members<'a, T: Default>(
    members: impl Iterator<Item = RawMember<'a>> + Clone,
    decode: impl Fn(&mut dyn Iterator<Item = RawMember<'a>>) -> ShapeResult<T>,
) -> T {
    let mut members = members.peekable();
    if members.peek().is_none() {
        return T::default();
    }
    decode(&mut members.clone()).unwrap_or_else(|_| {
        let mut valid_members = members.filter(|&member| decode(&mut std::iter::once(member)).is_ok());
        decode(&mut valid_members).unwrap_or_default()
    })
}

fn list_known_members(object: &str, keys: &[&'static str]) -> Extra<'static> {
    let members = raw_members(object).filter_map(|member| {
        let key = keys.iter().find(|key| member.is_named(key))?;
        Some((*key, Json::from_valid(member.value().to_owned())))
    });
    members.collect()
}
