//! Emits a `Start` action for each call that a client message may contain.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use auditline::json::{Json, Object, Text, Type};
use auditline::record::extra::{Server, StartedExtra};
use auditline::{Call, redact};

use super::action::{ActionSink, CallId, CallOrigin, RecordAction};
use super::client_message::{ClientEvent, ClientMessage, StartedCall};
use super::detection::{CallRequest, count_call_mentions, get_members_loosely, matches_loosely};
use super::id_table::IdKey;
use super::repair::{self, LineError};
use crate::id::RequestId;
use crate::message::{Message, get_members, iterate_batch};
use crate::metadata::{extract_context, extract_invocation, extract_tokens, extract_unrecorded, filter_members};
use crate::protocol::{CallKind, meta};

/// The `tool` of a call whose name cannot be parsed. No valid tool name contains parentheses.
const UNREADABLE_TOOL: &str = "(unreadable)";

/// The members of `params` that are not the input of a resource or a prompt. `requestState` may be a credential.
const PROTOCOL_PARAMETERS: [&str; 3] = ["_meta", "inputResponses", "requestState"];

/// The length of the prefix of an unparseable line that is redacted.
const UNREADABLE_REDACTED_BYTES: usize = 1 << 20;
/// The length of the prefix of that redacted text that is recorded.
const UNREADABLE_RECORDED_BYTES: usize = 16 << 10;

/// Parses client messages against a snapshot of the tracker's peer information, without borrowing the tracker.
pub struct RequestParser {
    pub(super) handshake: Arc<HandshakeInfo>,
    pub(super) server: Arc<Server<'static>>,
    pub(super) next_call_id: Arc<AtomicU64>,
}

/// Defaults from `initialize`. From 2026-07-28, each request has these values in `_meta`.
#[derive(Clone, Default)]
pub(super) struct HandshakeInfo {
    pub client: Option<Json<'static>>,
    pub protocol_version: Option<Text<'static>>,
}

impl RequestParser {
    /// Parses one line or request body, which need not be valid JSON.
    pub fn parse<'a>(&self, bytes: &'a [u8], emit: ActionSink<'_>) -> ClientMessage<'a> {
        let (mut events, mut call_count, mut has_only_objects) = (Vec::new(), 0, true);
        let line_error = repair::visit_values(bytes, |value, line_error| {
            for message in iterate_batch(value) {
                has_only_objects &= message.kind() == Type::Object;
                if let Some(request) = CallRequest::from_json(&message) {
                    call_count += 1;
                    events.push(self.start_call(&message, &request, line_error, emit));
                } else if let Some(message) = Message::from_json(&message) {
                    events.extend(ClientEvent::from_message(&message));
                }
            }
        });
        // Python and Node also split lines at a carriage return, and would find a call nested in another message.
        let has_return = memchr::memchr(b'\r', bytes.trim_ascii()).is_some();
        if (line_error.is_some() || has_return || !has_only_objects) && count_call_mentions(bytes) > call_count {
            let doubt = match line_error {
                Some(error) => &error.to_string(),
                None if has_return => "a carriage return may split the line",
                None => "the line is not a message",
            };
            events.push(self.start_unreadable_call(bytes, doubt, emit));
        }
        ClientMessage { bytes, events }
    }

    /// Records `prefix` as an unreadable call, for a message that the transport cannot provide in full, since
    /// the remainder may make it a call. `doubt` gives the cause.
    pub fn parse_incomplete<'a>(&self, prefix: &'a [u8], doubt: &str, emit: ActionSink<'_>) -> ClientMessage<'a> {
        ClientMessage { bytes: prefix, events: vec![self.start_unreadable_call(prefix, doubt, emit)] }
    }

    /// Adds an unreadable call to `message` unless it has a call, for a transport that has announced one.
    pub(crate) fn require_call(&self, message: &mut ClientMessage<'_>, doubt: &str, emit: ActionSink<'_>) {
        if message.call_ids().next().is_none() {
            message.events.push(self.start_unreadable_call(message.bytes, doubt, emit));
        }
    }

    fn start_call(
        &self,
        message: &Json<'_>,
        request: &CallRequest<'_>,
        line_error: Option<LineError>,
        emit: ActionSink<'_>,
    ) -> ClientEvent {
        let keys = [request.kind.get_name_key(), "arguments", "_meta", "inputResponses", "requestState"];
        let ([name, arguments, metadata, responses, state], is_ambiguous) = get_members_loosely(&request.params, keys);
        let (name, metadata) = (name.and_then(Json::into_text), metadata.unwrap_or(Json::NULL));
        let [responses, state] = [responses, state].map(|value| value.filter(|value| *value != Json::NULL));
        let is_retry = responses.is_some() || state.is_some();
        let origin = if is_retry { CallOrigin::Retry { state, responses } } else { CallOrigin::Request };
        let [version, client] = get_members(&metadata, [meta::PROTOCOL_VERSION, meta::CLIENT_INFO]);
        let ambiguity = match (&name, request.kind) {
            (None, CallKind::Tool) => Some("the call names no tool"),
            (None, CallKind::Resource) => Some("the request names no resource"),
            (None, CallKind::Prompt) => Some("the request names no prompt"),
            (Some(_), _) => (request.is_ambiguous || is_ambiguous).then_some("parsers may read the call differently"),
        };
        let extra = StartedExtra::new()
            .with_context(extract_context(&metadata))
            .with_doubt(ambiguity.map(Text::from).or_else(|| line_error.map(|error| error.to_string().into())))
            .with_request(ambiguity.and_then(|_| Object::new(message.borrowed())))
            .with_is_retry(is_retry.then_some(true));
        let id = request.id.as_ref();
        let mut call = Call::new(request.kind.get_method());
        call.interface = request.kind.get_interface().into();
        if request.kind == CallKind::Tool {
            (call.tool, call.arguments) = (name.unwrap_or(UNREADABLE_TOOL.into()), arguments);
        } else {
            let is_input = |key: &str| !PROTOCOL_PARAMETERS.iter().any(|other| matches_loosely(key, other));
            (call.source_reference, call.arguments) = (name, filter_members(&request.params, is_input).map(Json::from));
        }
        call.invocation = extract_invocation(&metadata);
        call.client = client;
        call.unrecorded = extract_unrecorded(&metadata).map(Json::from);
        call.protocol_version = version.and_then(Json::into_text);
        call.request_id =
            id.filter(|id| **id != Json::NULL).map(|id| id.as_text().unwrap_or_else(|| id.as_str().into()));
        let request_id = id.map(|id| IdKey::new(&RequestId::from_json(id)));
        let request_tokens = extract_tokens(&metadata);
        ClientEvent::Call(Box::new(StartedCall {
            request_id,
            request_tokens,
            ..self.emit_start(call, extra, origin, emit)
        }))
    }

    fn start_unreadable_call(&self, line: &[u8], doubt: &str, emit: ActionSink<'_>) -> ClientEvent {
        let text = repair::unescape_text(&line[..line.len().min(UNREADABLE_REDACTED_BYTES)]);
        // The writer redacts the line and lists the removals, but would not detect a secret that is truncated.
        let text = text.trim();
        let text = if text.len() > UNREADABLE_RECORDED_BYTES { redact::text(text) } else { text.into() };
        let prefix = &text[..text.floor_char_boundary(UNREADABLE_RECORDED_BYTES)];
        let call = Call::new(UNREADABLE_TOOL).arguments(&serde_json::json!({"unreadable_line": prefix}));
        let extra = StartedExtra::new().with_doubt(Some(doubt.into()));
        ClientEvent::Call(Box::new(self.emit_start(call, extra, CallOrigin::Request, emit)))
    }

    /// Returns the server, unless nothing is known of it.
    pub(crate) fn get_server(&self) -> Option<&Server<'static>> {
        let Server { alias, name, version, program, .. } = &*self.server;
        [alias, name, version, program].iter().any(|it| it.is_some()).then_some(&self.server)
    }

    /// Returns the `clientInfo` of the handshake.
    pub(crate) fn get_client(&self) -> Option<&Json<'static>> {
        self.handshake.client.as_ref()
    }

    /// Adds the server and the handshake defaults, and assigns the call id.
    pub(super) fn emit_start(
        &self,
        call: Call<'_>,
        extra: StartedExtra<'_>,
        origin: CallOrigin<'_>,
        emit: ActionSink<'_>,
    ) -> StartedCall {
        let HandshakeInfo { client, protocol_version } = &*self.handshake;
        let mut call = call;
        call.client = call.client.or_else(|| client.as_ref().map(Json::borrowed));
        call.protocol_version = call.protocol_version.or_else(|| protocol_version.as_ref().map(Text::borrowed));
        let call_id = CallId(self.next_call_id.fetch_add(1, Ordering::Relaxed));
        let extra = extra.with_server(self.get_server().cloned());
        emit(RecordAction::Start(call_id, call, extra, origin));
        StartedCall { call_id, request_id: None, server: Arc::clone(&self.server), request_tokens: None }
    }
}
