//! The tracker's inputs, the handshake, and the routing of each response to its request.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, Instant};

use auditline::json::{Json, Object, Text};
use auditline::record::extra::{Server, TerminalExtra};

use super::action::{ActionSink, CallId, CallOutcome, CloseReason, DefinitionList, Exception, RecordAction};
use super::client_message::{ClientEvent, ClientMessage, RequestKind, TaskId, identify_cursor, into_owned_text};
use super::detection::count_call_mentions;
use super::exchange_table::ExchangeTable;
use super::id_table::{IdKey, IdMatch, IdTable};
use super::open_calls::{MAX_PENDING, OpenCalls, SHARED_ID_DOUBT, Step};
use super::oversized_line::OversizedLine;
use super::refusal::{format_errors, format_refusal};
use super::repair::visit_messages;
use super::request_parser::RequestParser;
use crate::bounded_map::{BoundedMap, Fingerprint};
use crate::id::RequestId;
use crate::message::{Message, Reply, get_members};
use crate::protocol::{Task, ToolResult, get_list_key, meta, method};

#[derive(Clone, Debug)]
pub struct TrackerOptions {
    /// The file name of the server's program, recorded as `server.program`.
    pub program: Option<String>,
    /// The operator's name for the server, recorded as `server.alias`.
    pub server_name: Option<String>,
    /// How long a cancelled call or task waits for a late reply, and a failed task for its result to be fetched.
    pub late_reply_timeout: Duration,
    /// How long calls wait for the response to `initialize`, which names the server and the protocol version.
    pub handshake_timeout: Duration,
    /// How long a call whose HTTP event stream has ended waits for the client to resume it.
    pub resume_timeout: Duration,
}

impl Default for TrackerOptions {
    fn default() -> Self {
        Self {
            program: None,
            server_name: None,
            late_reply_timeout: Duration::from_secs(5),
            handshake_timeout: Duration::from_secs(2),
            resume_timeout: Duration::from_secs(60),
        }
    }
}

impl TrackerOptions {
    /// Returns what is known of the server before it has sent anything.
    pub(crate) fn describe_server(&self) -> Server<'static> {
        let [alias, program] = [&self.server_name, &self.program].map(|name| name.clone().map(Text::from));
        Server::new().with_alias(alias).with_program(program)
    }
}

/// Whether client input may be parsed now.
pub enum Admission {
    Ready(RequestParser),
    /// Hold the input until this deadline or until [`CallTracker::is_in_handshake`] is false, then retry.
    WaitUntil(Instant),
}

/// What the transport must do with a client message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Forwarding {
    /// Send its bytes to the server unchanged.
    Forward,
    /// Drop it, and send these JSON-RPC errors to the client: zero or more lines, each with its line feed.
    Refuse(String),
}

/// Tracks the tool calls of one connection. See the [module documentation](super) for an example.
///
/// The `now` arguments must not decrease. If they do, a timeout is late by the difference.
pub struct CallTracker {
    pub(super) calls: OpenCalls,
    /// Unanswered requests other than tool calls.
    pub(super) requests: IdTable<RequestKind>,
    /// The call that each unanswered elicitation belongs to, by the server's request id.
    pub(super) elicitations: BoundedMap<Fingerprint, CallId, MAX_PENDING>,
    /// Empty unless the transport is HTTP.
    pub(super) exchanges: ExchangeTable,
    handshake_timeout: Duration,
    is_in_handshake: bool,
    /// Set when a call first waits for the current handshake.
    handshake_deadline: Option<Instant>,
}

impl CallTracker {
    pub fn new(options: TrackerOptions) -> Self {
        let server = options.describe_server();
        Self {
            calls: OpenCalls::new(server, options.late_reply_timeout),
            requests: IdTable::default(),
            elicitations: BoundedMap::default(),
            exchanges: ExchangeTable::default(),
            handshake_timeout: options.handshake_timeout,
            is_in_handshake: false,
            handshake_deadline: None,
        }
    }

    /// Decides whether `input`, one or more client messages, may be parsed now.
    ///
    /// A call that is pipelined after `initialize` waits, because its record includes fields of the response.
    pub fn admit_client_input(&mut self, input: &[u8], now: Instant) -> Admission {
        if self.is_in_handshake && count_call_mentions(input) > 0 {
            let deadline = *self.handshake_deadline.get_or_insert(now + self.handshake_timeout);
            if now < deadline {
                return Admission::WaitUntil(deadline);
            }
            self.end_handshake();
        }
        Admission::Ready(self.calls.create_parser())
    }

    /// Decides whether to forward `message`. `start_error` is set if any of its `started` events is not durable.
    ///
    /// A refused message does not change the tracker, and its calls get no `Finish` action.
    pub fn handle_client_message(
        &mut self,
        message: ClientMessage<'_>,
        start_error: Option<ErrorKind>,
        now: Instant,
        emit: ActionSink<'_>,
    ) -> Forwarding {
        if let Some(cause) = start_error {
            return Forwarding::Refuse(format_refusal(message.bytes, cause));
        }
        let step = &mut Step { now, emit, is_oversized: false };
        for event in message.events {
            match event {
                ClientEvent::Call(call) => self.calls.insert_call(call, step),
                ClientEvent::Cancel { id, reason } => {
                    self.cancel_request(id, step);
                    self.calls.cancel_call(id, reason, step);
                }
                ClientEvent::Request(id, kind) => self.insert_request(id, kind, step),
                ClientEvent::Response(id, result) => {
                    let call_id = self.elicitations.remove(Fingerprint::new(&id));
                    if let Some((call_id, id)) = call_id.filter(|&id| self.calls.contains(id)).zip(id.to_text()) {
                        (step.emit)(RecordAction::AddInputResponses(call_id, wrap_input(&id, &result)));
                    }
                }
            }
        }
        Forwarding::Forward
    }

    /// Refuses `message`, whose `started` events are durable, and finishes its calls with `exception`. The client is
    /// not told the cause.
    pub fn reject_client_message(
        &mut self,
        message: ClientMessage<'_>,
        exception: &Exception,
        emit: ActionSink<'_>,
    ) -> Forwarding {
        for call_id in message.call_ids() {
            emit(RecordAction::Finish(call_id, CallOutcome::Raised(exception), TerminalExtra::new(), Duration::ZERO));
        }
        Forwarding::Refuse(format_errors(message.bytes, "Internal error"))
    }

    /// Handles a message from the server. The transport always forwards it, after applying the actions.
    ///
    /// The server's own requests use a separate id space and finish no call.
    pub fn handle_server_message(&mut self, message: Message<'_>, now: Instant, emit: ActionSink<'_>) {
        self.route_server_message(message, &mut Step { now, emit, is_oversized: false });
    }

    /// Handles an `exception` that takes the place of the reply to the request `id`, unless its run has ended.
    pub fn handle_exception(&mut self, id: &RequestId, exception: &Exception, now: Instant, emit: ActionSink<'_>) {
        let (key, step) = (IdKey::new(id), &mut Step { now, emit, is_oversized: false });
        if self.calls.by_request_id.find_exact(key).is_some() {
            self.calls.finish_with_exception(id, key, exception, step);
        } else {
            self.abandon_request(key, step);
        }
    }

    /// Uses the `serverInfo` object `info` until the server reports its own.
    pub fn set_default_server(&mut self, info: &Json<'_>) {
        if self.calls.server.name.is_none() {
            self.calls.update_server(Some(info.borrowed()));
        }
    }

    /// Handles a server line that was too long to parse, once all of it has been pushed to `line`.
    pub fn handle_oversized_line(&mut self, line: &OversizedLine, now: Instant, emit: ActionSink<'_>) {
        let Some(outline) = line.get_outline() else {
            return self.calls.mark_outcomes_unknown("the reply may be in a line that exceeded the size limit", now);
        };
        let step = &mut Step { now, emit, is_oversized: true };
        visit_messages(outline, |message| self.route_server_message(message, step));
    }

    /// Returns when [`handle_timeout`](Self::handle_timeout) is next due. Any message may change it.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.calls.next_deadline().into_iter().chain(self.exchanges.next_deadline()).min()
    }

    /// Finishes the calls whose deadline is at or before `now`.
    pub fn handle_timeout(&mut self, now: Instant, emit: ActionSink<'_>) {
        let step = &mut Step { now, emit, is_oversized: false };
        self.calls.finish_expired(step);
        self.finish_interrupted_exchanges(Some(now), step);
    }

    /// Finishes every open call, with `reason` unless it was cancelled or is a task, which may outlive the server.
    ///
    /// The tracker remains usable, since a server may keep running after a signal.
    pub fn handle_close(&mut self, reason: CloseReason<'_>, now: Instant, emit: ActionSink<'_>) {
        self.handle_timeout(now, emit);
        let step = &mut Step { now, emit, is_oversized: false };
        self.finish_interrupted_exchanges(None, step);
        self.calls.finish_all(reason, step);
    }

    /// Stops delaying calls for the response to `initialize`. A transport calls this when none can arrive.
    pub fn end_handshake(&mut self) {
        (self.is_in_handshake, self.handshake_deadline) = (false, None);
    }

    /// Whether calls are delayed for the response to `initialize`.
    pub fn is_in_handshake(&self) -> bool {
        self.is_in_handshake
    }

    /// Returns a snapshot of what is known of the client and the server.
    pub(crate) fn describe_peers(&self) -> RequestParser {
        self.calls.create_parser()
    }

    pub fn has_open_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    fn insert_request(&mut self, id: IdKey, mut kind: RequestKind, step: &mut Step<'_>) {
        match &mut kind {
            RequestKind::Initialize(client) => {
                Arc::make_mut(&mut self.calls.handshake).client = client.take();
                self.is_in_handshake = true;
            }
            RequestKind::CancelTask(task_id) => self.calls.cancel_task(task_id, false, step),
            RequestKind::TaskResult(task_id) => self.calls.set_result_requested(task_id, true, step),
            RequestKind::UpdateTask(task_id, responses) => {
                responses.take().into_iter().for_each(|value| self.calls.add_task_responses(task_id, value, step));
            }
            _ => {}
        }
        self.requests.push_bounded(id, kind, MAX_PENDING);
    }

    /// Removes a request other than a call, which will get no reply, and returns it.
    pub(super) fn abandon_request(&mut self, key: IdKey, step: &mut Step<'_>) -> Option<RequestKind> {
        let (_, kind) = self.requests.remove(self.requests.find_exact(key)?)?;
        match &kind {
            RequestKind::Initialize(_) => self.end_handshake(),
            RequestKind::TaskResult(task_id) => self.calls.set_result_requested(task_id, false, step),
            _ => {}
        }
        Some(kind)
    }

    pub(super) fn cancel_request(&mut self, id: IdKey, step: &mut Step<'_>) {
        let Some(sequence) = self.requests.find_exact(id) else { return };
        match self.requests.get_mut(sequence) {
            // A late reply still has the task's outcome.
            Some(RequestKind::TaskResult(task_id)) => self.calls.set_result_requested(task_id, false, step),
            // A client may use a list that it has cancelled.
            Some(RequestKind::GetTask(_) | RequestKind::ListDefinitions(..)) => {}
            _ => drop(self.requests.remove(sequence)),
        }
    }

    pub(super) fn route_server_message(&mut self, message: Message<'_>, step: &mut Step<'_>) {
        match message {
            Message::Response { id, reply } => self.route_response(&id, IdKey::new(&id), &reply, step),
            Message::Request { id, method, params } if method == method::ELICIT => {
                self.insert_elicitation(&RequestId::from_json(&id), &params, None, step);
            }
            Message::Notification { method, params } => {
                let [legacy, extension] = method::TASK_STATUS_NOTIFICATIONS.map(|name| method == name);
                if let Some(task) = (legacy || extension).then(|| Task::from_json(&params)).flatten() {
                    // In 2025-11-25, a notification may precede the reply that creates its task.
                    self.calls.update_task(&task, extension || self.calls.by_request_id.is_empty(), step);
                }
            }
            Message::Request { .. } => {}
        }
    }

    /// An elicitation names no call. It belongs to its related task, or else to `stream_call`, on whose HTTP
    /// response it came, or else to the only unanswered request.
    pub(super) fn insert_elicitation(
        &mut self,
        id: &RequestId,
        params: &Json<'_>,
        stream_call: Option<CallId>,
        step: &mut Step<'_>,
    ) -> Option<()> {
        let metadata = params.get("_meta");
        let call_id = match metadata.as_ref().and_then(|metadata| metadata.get(meta::RELATED_TASK)) {
            Some(task) => self.calls.find_task(&TaskId::new(&task.get("taskId")?.into_text()?), None, step)?,
            None if self.calls.by_request_id.len() == 1 && self.requests.is_empty() => {
                CallId(self.calls.by_request_id.get_oldest()?)
            }
            None => stream_call?,
        };
        let mut request = Object::default();
        request.set("method", Some(&Text::from(method::ELICIT).into()));
        request.set("params", Some(params));
        (step.emit)(RecordAction::AddInputRequests(call_id, wrap_input(&id.to_text()?, &request)));
        self.elicitations.insert(Fingerprint::new(id), call_id);
        Some(())
    }

    pub(super) fn route_response(&mut self, id: &RequestId, key: IdKey, reply: &Reply<'_>, step: &mut Step<'_>) {
        let mut has_shared_id = false;
        if let Some(request) = self.find_request(key, reply) {
            let call = self.calls.by_request_id.find_match(key);
            // A faulty client may use one id for a call and another request. A result's members then select which.
            has_shared_id = call.is_some_and(|call| call.kind == request.kind);
            let is_for_call = match has_shared_id {
                true => reply.as_ref().is_ok_and(is_tool_result),
                false => call.is_some_and(|call| call.kind < request.kind),
            };
            let kind = self.requests.get_mut(request.sequence);
            // Nothing shows which request these replies answer.
            has_shared_id &= reply.is_err() || (is_for_call && matches!(kind, Some(RequestKind::TaskResult(_))));
            if !is_for_call && let Some((_, kind)) = self.requests.remove(request.sequence) {
                if let Some(call) = call.filter(|_| has_shared_id) {
                    self.calls.get_call_mut(CallId(call.sequence)).doubt = Some(SHARED_ID_DOUBT);
                }
                if let RequestKind::TaskResult(task_id) = &kind
                    && (request.is_ambiguous || has_shared_id)
                    && let Some(call_id) = self.calls.find_task(task_id, None, step)
                {
                    self.calls.get_call_mut(call_id).doubt = Some(SHARED_ID_DOUBT);
                }
                return self.handle_request_reply(kind, reply, step);
            }
        }
        let Some(call_id) = self.calls.take_answered_call(id, key, step) else { return };
        if has_shared_id {
            self.calls.get_call_mut(call_id).doubt = Some(SHARED_ID_DOUBT);
        }
        self.calls.handle_call_reply(call_id, reply, step);
    }

    /// Returns the oldest request with the id `key`, or the next if only one of that request and `reply` is about
    /// a tool's result.
    fn find_request(&mut self, key: IdKey, reply: &Reply<'_>) -> Option<IdMatch> {
        let oldest = self.requests.find_match(key)?;
        let expects_tool_result = matches!(self.requests.get_mut(oldest.sequence), Some(RequestKind::TaskResult(_)));
        if !oldest.is_ambiguous || !reply.as_ref().is_ok_and(|result| is_tool_result(result) != expects_tool_result) {
            return Some(oldest);
        }
        let (oldest_key, kind) = self.requests.remove(oldest.sequence)?;
        self.requests.push_bounded(oldest_key, kind, MAX_PENDING);
        self.requests.find_match(key)
    }

    fn handle_request_reply(&mut self, kind: RequestKind, reply: &Reply<'_>, step: &mut Step<'_>) {
        match (kind, reply) {
            (RequestKind::Initialize(_), _) => {
                self.end_handshake();
                let Ok(result) = reply else { return };
                let [version, server] = get_members(result, ["protocolVersion", "serverInfo"]);
                Arc::make_mut(&mut self.calls.handshake).protocol_version = version.and_then(into_owned_text);
                self.calls.update_server(server);
            }
            (RequestKind::Discover, Ok(result)) => {
                let [meta, server] = get_members(result, ["_meta", "serverInfo"]);
                self.calls.update_server(meta.as_ref().and_then(|meta| meta.get(meta::SERVER_INFO)).or(server));
            }
            (RequestKind::ListDefinitions(kind, cursor), Ok(result)) => {
                let [metadata, items, next_cursor] = get_members(result, ["_meta", get_list_key(kind), "nextCursor"]);
                self.calls.update_server(metadata.as_ref().and_then(|metadata| metadata.get(meta::SERVER_INFO)));
                let (parser, items) =
                    (self.calls.create_parser(), (!step.is_oversized).then(|| items.unwrap_or(Json::NULL)));
                let (server, next_cursor) = (parser.get_server(), identify_cursor(next_cursor));
                (step.emit)(RecordAction::ListDefinitions(DefinitionList { kind, server, items, cursor, next_cursor }));
            }
            (RequestKind::GetTask(_), Ok(result)) => {
                Task::from_json(result).into_iter().for_each(|task| self.calls.update_task(&task, true, step));
            }
            (RequestKind::GetTask(task_id), Err(error)) => self.calls.handle_task_error(&task_id, error, step),
            (RequestKind::CancelTask(task_id), Ok(result)) => {
                self.calls.cancel_task(&task_id, true, step);
                Task::from_json(result).into_iter().for_each(|task| self.calls.update_task(&task, true, step));
            }
            (RequestKind::CancelTask(task_id), Err(error)) => {
                self.calls.reject_task_cancellation(&task_id, error, step)
            }
            // A list includes tasks whose outcomes other connections have recorded, so none is adopted.
            (RequestKind::ListTasks, Ok(result)) => {
                for item in result.get("tasks").iter().flat_map(Json::items) {
                    Task::from_json(&item).into_iter().for_each(|task| self.calls.update_task(&task, false, step));
                }
            }
            (RequestKind::TaskResult(task_id), _) => self.calls.handle_task_result(&task_id, reply, step),
            _ => {}
        }
    }
}

/// Returns `{key: value}`, the form of `inputRequests` and `inputResponses`.
pub(super) fn wrap_input(key: &Text<'_>, value: &Json<'_>) -> Json<'static> {
    let mut inputs = Object::default();
    inputs.set(&key.decode(), Some(value));
    inputs.into()
}

fn is_tool_result(result: &Json<'_>) -> bool {
    let result = ToolResult::from_json(result);
    result.content.is_some()
        || result.resource_contents.is_some()
        || result.prompt_messages.is_some()
        || result.structured_content.is_some()
        || result.task.is_some()
        || result.is_input_required()
}
