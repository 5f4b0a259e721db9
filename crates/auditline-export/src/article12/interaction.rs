//! The types of an interaction: one run in the document.

use auditline::RunId;
use auditline::json::{Integer, Json, Number, Object, Text};
use auditline_evidence::Status;
use schemars::JsonSchema;

use super::encode::{Encode, Fields, Name, UtcTime, object, push_quoted};
use super::gaps::Gap;
use crate::personal::{Scrubber, TextKind};

object! {
    /// One tool call. It succeeded if `response.status_code` is 200 and `error` is null.
    pub struct Interaction<'a> {
        /// The run id. It is not authenticated.
        pub interaction_id: RunId,
        /// When the call started.
        pub timestamp: UtcTime,
        /// The actor on whose behalf the call was made. It is not verified.
        pub actor: Actor<'a>,
        /// The server that was called. It is not verified.
        pub target_server: TargetServer<'a>,
        /// The request.
        pub request: Request<'a>,
        /// The response.
        pub response: Response<'a>,
        /// The latency and token counts.
        pub metrics: Metrics<'a>,
        /// `Type: message`, or null for `completed`, `input_required` and `unknown`. The type contains no colon.
        pub error: Option<CallError<'a>>,
        /// The outcome of the run.
        pub outcome: Status,
        /// Why the outcome is `unknown`. It is absent for any other outcome.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub outcome_reason: Option<Reason<'a>>,
        /// The fields that are empty because the evidence lacks them.
        pub gaps: Vec<Gap>,
        /// The location of the run's `started` event, or of its terminal event if there is none.
        pub source: SourceLine<'a>,
        /// Every durable record of the run.
        pub records: Vec<SourceRecord<'a>>,
    }

    /// The actor that made a call.
    pub struct Actor<'a> {
        /// The actor type, such as `user` or `agent`.
        #[serde(rename = "type")]
        pub kind: Option<Text<'a>>,
        /// The actor id. At the `submission` level, a person is `[ACTOR-1]`, `[ACTOR-2]` and so on.
        pub id: Option<ActorId<'a>>,
        /// The actor's role.
        pub role: Option<Text<'a>>,
    }

    /// An MCP server.
    pub struct TargetServer<'a> {
        /// The operator's name for the server, or else the name that it reported, or else its program.
        pub name: Option<ServerName<'a>>,
        /// The server version.
        pub version: Option<Name<'a>>,
        /// The server endpoint.
        pub endpoint: Option<Endpoint<'a>>,
    }

    /// A request to a tool.
    pub struct Request<'a> {
        /// The name of the tool.
        pub tool: Name<'a>,
        /// The arguments of the call.
        pub arguments: Object<'a>,
        /// The `_meta` object of the request. `invocation` has the user's intent, the agent's reason and the model.
        pub context: RequestContext<'a>,
    }

    /// A tool's response.
    pub struct Response<'a> {
        /// The end time. After a clock adjustment, it may precede the start time.
        pub timestamp: Option<UtcTime>,
        /// The parts of the result.
        pub content: Vec<Content<'a>>,
        /// The recorded HTTP status. If derived: 200 completed, 202 input_required, 403 blocked or refused,
        /// 499 interrupted, 500 failed, 504 timeout, null unfinished or unknown.
        pub status_code: Option<u64>,
        /// Whether `status_code` is derived from the outcome: the evidence has no HTTP status, or one that would
        /// contradict the outcome.
        pub status_code_derived: bool,
    }

    /// One part of a result.
    pub struct Content<'a> {
        /// The MCP content type, or `structured`.
        #[serde(rename = "type")]
        pub kind: Name<'a>,
        /// The size of the part before truncation.
        pub size_bytes: Integer<'a>,
        /// The media type.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub mime_type: Option<Name<'a>>,
        /// The text, if the recorder stored it. An object with `omitted` if it exceeds the size limit.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub text: Option<Json<'a>>,
        /// True if the recorder truncated the text.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub truncated: Option<bool>,
    }

    /// The metrics of a call.
    pub struct Metrics<'a> {
        /// The recorded duration. It is absent when there is none.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub latency_ms: Option<Number<'a>>,
        /// Language-model tokens.
        pub tokens_used: TokensUsed<'a>,
    }

    /// Token counts, as the client or the server reported them.
    pub struct TokensUsed<'a> {
        /// The number of prompt tokens.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub prompt: Option<Integer<'a>>,
        /// The number of completion tokens.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub completion: Option<Integer<'a>>,
    }

    /// A line of the evidence.
    pub struct SourceLine<'a> {
        /// The root, when several were read.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub root: Option<Name<'a>>,
        /// The file path, relative to its root.
        pub file: Name<'a>,
        /// The line number, starting at 1.
        pub line: u64,
    }

    /// A record of the evidence.
    pub struct SourceRecord<'a> {
        /// The record kind. If a `started` or terminal event is duplicated, the interaction uses the first.
        pub kind: RecordKind,
        /// The location of the record.
        pub source: SourceLine<'a>,
        /// The record's known and unknown fields, except those that other fields of the interaction contain.
        pub fields: Fields<'a>,
    }
}

/// The kinds of durable record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RecordKind {
    Started,
    Terminal,
    Security,
    Snapshot,
}

impl Encode for RecordKind {
    fn encode(&self, _: &mut Scrubber<'_>, out: &mut String) {
        push_quoted(out, |out| out.push_str(self.into()));
    }
}

/// The id of an actor.
#[derive(JsonSchema)]
#[schemars(inline, with = "String")]
pub struct ActorId<'a> {
    pub id: Text<'a>,
    pub actor_type: Option<Text<'a>>,
}

impl Encode for ActorId<'_> {
    fn encode(&self, scrubber: &mut Scrubber<'_>, out: &mut String) {
        push_quoted(out, |out| scrubber.write_text(&self.id, TextKind::ActorId(self.actor_type.as_ref()), out));
    }
}

/// The context of a request, serialized as one object.
#[derive(JsonSchema)]
#[schemars(inline, with = "Object<'static>")]
pub struct RequestContext<'a> {
    pub meta: Object<'a>,
    pub invocation: Option<Json<'a>>,
}

impl Encode for RequestContext<'_> {
    fn encode(&self, scrubber: &mut Scrubber<'_>, out: &mut String) {
        self.meta.encode(scrubber, out);
        if let Some(invocation) = &self.invocation {
            out.pop();
            out.extend([if out.ends_with('{') { "" } else { "," }, "\"invocation\":"]);
            scrubber.write_record_field("invocation", invocation, out);
            out.push('}');
        }
    }
}

/// The name of a server, which `--personal-key server` removes.
#[derive(JsonSchema)]
#[schemars(inline, with = "String")]
pub struct ServerName<'a>(pub Text<'a>);

impl Encode for ServerName<'_> {
    fn encode(&self, scrubber: &mut Scrubber<'_>, out: &mut String) {
        let kind = scrubber.classify_name("server");
        push_quoted(out, |out| scrubber.write_text(&self.0, kind, out));
    }
}

/// The endpoint of a server.
#[derive(JsonSchema)]
#[schemars(inline, with = "String")]
pub enum Endpoint<'a> {
    /// A client chose its path, which may name a person.
    Recorded(Text<'a>),
    Supplied(Text<'a>),
}

impl Encode for Endpoint<'_> {
    fn encode(&self, scrubber: &mut Scrubber<'_>, out: &mut String) {
        match self {
            Self::Recorded(url) => push_quoted(out, |out| scrubber.write_text(url, TextKind::Location, out)),
            Self::Supplied(text) => text.encode(scrubber, out),
        }
    }
}

/// The reason for an outcome. It stays a string at any length.
#[derive(JsonSchema)]
#[schemars(inline, with = "String")]
pub struct Reason<'a>(pub Text<'a>);

impl Encode for Reason<'_> {
    fn encode(&self, scrubber: &mut Scrubber<'_>, out: &mut String) {
        push_quoted(out, |out| scrubber.write_text(&self.0, TextKind::Name, out));
    }
}

/// The error of an unsuccessful call, serialized as one string.
#[derive(JsonSchema)]
#[schemars(inline, with = "String")]
pub struct CallError<'a> {
    pub kind: Text<'a>,
    /// The recorded message, or a description derived from the run's records.
    pub message: Text<'a>,
}

impl Encode for CallError<'_> {
    fn encode(&self, scrubber: &mut Scrubber<'_>, out: &mut String) {
        push_quoted(out, |out| {
            // Consumers parse the text before the first colon as the type.
            match self.kind.decode() {
                kind if kind.contains(':') => {
                    scrubber.write_text(&kind.replace("::", ".").replace(':', ".").into(), TextKind::Name, out)
                }
                _ => scrubber.write_text(&self.kind, TextKind::Name, out),
            }
            out.push_str(": ");
            scrubber.write_text(&self.message, TextKind::Message, out);
        });
    }
}
