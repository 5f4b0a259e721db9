//! [`Exchange`]: one HTTP request and its response, as part of a connection.

mod messages;
mod outcome;
mod resumption;
mod session;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use auditline::Digest;
use auditline::json::{Json, Text};
use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::request::Parts;
use http::{HeaderMap, Method, StatusCode};

use super::headers::{self, LAST_EVENT_ID};
use super::outline::RequestOutline;
use super::response_parser::{ResponseItem, ResponseParser};
use super::router::{Caller, Router};
use crate::bounded_map::Fingerprint;
use crate::embedded::{AuditError, CallContext, Connection, Delivery, Operation, ServerMessage};
use crate::tracker::{ExchangeId, ResponseStream, format_error_response};

/// A longer message is always left to the worker thread.
const MAX_BLOCKING_BYTES: usize = 64 << 10;

/// Why no more of a response will be parsed.
#[derive(Clone, Copy, Debug)]
pub enum ExchangeEnd<'a> {
    /// The server ended the response.
    Complete,
    /// The server did not get the request, for this reason.
    Unreachable(&'a str),
    /// The server's connection failed after the request may have been sent.
    Broken,
    /// The rest of the response cannot be parsed, for this reason.
    Unreadable(&'static str),
    /// The client closed the response.
    Disconnected,
}

/// The response has the `endpoint` event, which tells a client to send its calls to another URL.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the server uses the HTTP+SSE transport of 2024-11-05, which cannot be recorded; use Streamable HTTP or stdio")]
pub struct LegacyTransport;

/// See the [module documentation](super) for the order of its methods.
pub struct Exchange {
    id: ExchangeId,
    router: Arc<Router>,
    connection: Connection,
    /// Its `request_ids` lose each id that is answered.
    outline: RequestOutline,
    caller: Caller,
    session: Option<Fingerprint>,
    last_event: Option<Fingerprint>,
    is_delete: bool,
    is_stateless_version: bool,
    is_disconnect_cancellation: bool,
    is_forwarded: bool,
    /// Whether the tracker may await a status or a reply of this exchange.
    is_pending: bool,
    /// The keys of this response in the router's `events`.
    event_keys: VecDeque<Fingerprint>,
    response: Option<ResponseState>,
}

struct ResponseState {
    status: StatusCode,
    is_status_recorded: bool,
    is_event_stream: bool,
    parser: ResponseParser,
    /// What is parsed and not yet recorded.
    messages: Vec<ServerMessage>,
    /// The same, for the notifications about tasks of other connections.
    task_notifications: Vec<(Connection, Bytes)>,
    /// The message of a JSON-RPC error in a response that is not a success.
    error_message: Option<String>,
}

/// Returns a JSON-RPC error with no id.
pub fn format_error(message: &str) -> String {
    format_error_response(&Json::NULL, message)
}

impl Exchange {
    /// Assigns the request to a connection. `body` has no content coding.
    pub fn new(router: Arc<Router>, request: &Parts, body: &[u8]) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let outline = RequestOutline::from_body(body);
        let is_stateless_version = headers::is_stateless_version(&request.headers);
        // A handshake starts a new session, whichever one it names.
        let may_have_session = router.has_sessions && !is_stateless_version && !outline.has_initialize;
        let session = headers::get_session_id(&request.headers).filter(|_| may_have_session).map(Fingerprint::new);
        let connection = match (session, outline.task_key) {
            (Some(key), _) => router.lock_routes().sessions.refresh(key).map(|route| route.connection.clone()),
            (None, Some(key)) => router.lock_routes().tasks.refresh(key).cloned(),
            (None, None) => None,
        };
        let last_event_id = request.headers.get(LAST_EVENT_ID).filter(|_| body.is_empty());
        router.starting_count.fetch_add(1, Ordering::Relaxed);
        let exchange = Self {
            id: ExchangeId(NEXT_ID.fetch_add(1, Ordering::Relaxed)),
            connection: connection.unwrap_or_else(|| router.auditor.connect()),
            router,
            outline,
            caller: Caller {
                path: Fingerprint::new(request.uri.path().trim_end_matches('/')),
                credentials: Fingerprint::new(request.headers.get(AUTHORIZATION)),
            },
            session,
            last_event: last_event_id.map(|id| Fingerprint::new(id.as_bytes())),
            is_delete: request.method == Method::DELETE,
            is_stateless_version,
            is_disconnect_cancellation: is_stateless_version,
            is_forwarded: false,
            is_pending: false,
            event_keys: VecDeque::new(),
            response: None,
        };
        exchange.mark_session_ending(true);
        exchange
    }

    /// Makes a disconnect a cancellation in every version, for a server that treats it so when there is no session.
    pub fn cancel_on_stateless_disconnect(&mut self) {
        self.is_disconnect_cancellation |= self.session.is_none();
    }

    /// Records the calls of the request, with `context` and what the headers add to it. The server must get the
    /// request only if the result is [`Delivery::Forward`].
    pub async fn record_request(
        &mut self,
        request: &Parts,
        body: &Bytes,
        mut context: CallContext,
    ) -> Result<Delivery, AuditError> {
        let headers = &request.headers;
        context.announces_call = headers::announces_call(headers);
        if body.is_empty() && !context.announces_call {
            return Ok(Delivery::Forward(None));
        }
        context.exchange = Some((self.id, self.session.is_some()));
        context.protocol_version = headers::get_protocol_version(headers).map(|name| Text::from(name).into_owned());
        context.server = self.router.lock_routes().servers.get_mut(self.caller.path).cloned();
        context.unrecorded = headers::list_unrecorded(request, body);
        context.doubt = headers::find_doubt(headers, self.outline.call.take());
        if let Some(id) = headers::get_session_id(headers).filter(|_| self.session.is_some()) {
            context.http.get_or_insert_default().session_hash = Some(Digest::from_bytes(id).to_string().into());
        }
        self.is_pending = true;
        self.select_thread(body.len());
        let delivery = self.connection.receive_bytes(body.clone(), context).submit_async().await?;
        self.is_forwarded = matches!(delivery, Delivery::Forward(_));
        self.is_pending = self.is_forwarded;
        Ok(delivery)
    }

    /// Takes the response's head, which may start, resume or end a session or stream.
    pub async fn record_head(&mut self, status: StatusCode, headers: &HeaderMap) {
        if self.response.is_none() {
            self.router.starting_count.fetch_sub(1, Ordering::Relaxed);
        }
        let is_event_stream = headers::is_event_stream(headers);
        self.response = Some(ResponseState {
            status,
            is_status_recorded: false,
            is_event_stream,
            parser: ResponseParser::new(is_event_stream, self.router.reply_limits.clone()),
            messages: Vec::new(),
            task_notifications: Vec::new(),
            error_message: None,
        });
        if let Some(closing) = self.update_session(status, headers) {
            closing.await.ok();
        }
        if status.is_success() && is_event_stream {
            self.resume_stream();
        }
    }

    /// Takes the next `bytes` of the response's body, without its content coding.
    pub fn parse_body(&mut self, bytes: &[u8]) -> Result<(), LegacyTransport> {
        let mut items = Vec::new();
        self.response.iter_mut().for_each(|response| response.parser.push(bytes, &mut items));
        for item in items {
            match item {
                ResponseItem::Message(message) => self.route_message(message),
                ResponseItem::EventId(id) => self.insert_event_id(&id),
                ResponseItem::EndpointEvent => return Err(LegacyTransport),
            }
        }
        Ok(())
    }

    /// Returns once the terminal events of the parsed replies are written, or are held for a retry.
    pub async fn record_messages(&mut self) {
        let Some(response) = &mut self.response else { return };
        let (has_messages, notifications) = (!response.messages.is_empty(), response.task_notifications.split_off(0));
        match self.take_response_operation() {
            Some(operation) if has_messages => self.is_pending &= operation.submit_async().await.unwrap_or(true),
            Some(operation) => operation.submit(drop),
            None => {}
        }
        for (connection, message) in notifications {
            connection.send(message.into()).submit_async().await.ok();
        }
    }

    /// Ends the unanswered calls, unless another response may still bring their replies.
    pub async fn finish(&mut self, end: ExchangeEnd<'_>) {
        if let Some(operation) = self.take_end_operation(end) {
            operation.submit_async().await.ok();
        }
    }

    /// Whether a request may be unanswered.
    pub fn is_pending(&self) -> bool {
        self.is_pending
    }

    pub fn is_in_session(&self) -> bool {
        self.session.is_some()
    }

    pub fn is_event_stream(&self) -> bool {
        self.response.as_ref().is_some_and(|response| response.is_event_stream)
    }

    /// Whether the parsed part of an event stream ends with an incomplete event.
    pub fn is_inside_event(&self) -> bool {
        self.response.as_ref().is_some_and(|response| response.parser.is_inside_event())
    }

    /// Whether the client has an event id from which it can resume the response.
    pub fn is_resumable(&self) -> bool {
        !self.event_keys.is_empty()
    }

    /// Returns a JSON-RPC error with `message` for each unanswered request.
    pub fn format_errors(&self, message: &str) -> Vec<String> {
        self.outline.request_ids.values().map(|id| format_error_response(id, message)).collect()
    }

    /// Decides which thread runs the next operation. Concurrent calls go to the worker, so that they share syncs.
    fn select_thread(&self, message_bytes: usize) {
        let is_alone = self.router.starting_count.load(Ordering::Relaxed) <= usize::from(self.response.is_none());
        self.connection.set_blocking(self.router.allows_blocking && is_alone && message_bytes <= MAX_BLOCKING_BYTES);
    }

    /// Passes the queued messages to the tracker, and the status if it needs that.
    fn take_response_operation(&mut self) -> Option<Operation<bool>> {
        let response = self.response.as_mut()?;
        let needs_status = !std::mem::replace(&mut response.is_status_recorded, true) && self.is_pending;
        let (status, is_replay) = (response.status.as_u16(), self.last_event.is_some());
        let stream = ResponseStream { exchange: self.id, status, is_replay };
        let messages = std::mem::take(&mut response.messages);
        let count_bytes = |message: &ServerMessage| match message {
            ServerMessage::Complete(bytes) => bytes.len(),
            ServerMessage::Oversized(_) => MAX_BLOCKING_BYTES + 1,
        };
        self.select_thread(messages.iter().map(count_bytes).sum());
        (needs_status || !messages.is_empty()).then(|| self.connection.send_response(stream, messages))
    }

    fn take_end_operation(&mut self, end: ExchangeEnd<'_>) -> Option<Operation<()>> {
        if !self.is_pending {
            return None;
        }
        self.take_response_operation().into_iter().for_each(|operation| operation.submit(drop));
        let outcome = self.decide_outcome(end);
        // The event ids stay with the router, for the response that resumes this one.
        self.event_keys.clear();
        self.is_pending = false;
        Some(self.connection.end_exchange(self.id, outcome))
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.take_end_operation(ExchangeEnd::Disconnected).into_iter().for_each(|operation| operation.submit(drop));
        self.remove_event_ids(0);
        self.mark_session_ending(false);
        if self.response.is_none() {
            self.router.starting_count.fetch_sub(1, Ordering::Relaxed);
        }
    }
}
