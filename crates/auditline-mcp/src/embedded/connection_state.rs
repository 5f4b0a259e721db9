//! The worker's state of one connection: its tracker, and the client's messages that are not yet decided.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use auditline::json::{Json, Text};
use auditline::record::extra::{Server, StartedExtra};
use auditline::{Call, RunId, WriteError};
use bytes::Bytes;

use super::completion::Completion;
use super::input::CallContext;
use crate::id::RequestId;
use crate::monitored_writer::MonitoredWriter;
use crate::run_writer::RunWriter;
use crate::session::{EndReason, SessionWriter};
use crate::tracker::{
    ActionSink, Admission, CallId, CallTracker, ClientMessage, CloseReason, Exception, ExchangeId, ExchangeOutcome,
    Forwarding, OversizedLine, RecordAction, RequestParser, ResponseStream, visit_messages,
};

/// The decision on a client's message, and the run of its first call.
pub(super) type ForwardingResult = (Forwarding, Option<(CallId, RunId)>);

/// An operation that takes effect after all earlier messages of the client.
pub(super) enum OrderedInput {
    Message(Bytes, Box<CallContext>, Completion<ForwardingResult>),
    Exception(RequestId, Exception, Completion<()>),
    /// The end of an exchange whose request was not forwarded, and so may not be decided yet.
    ExchangeEnd(ExchangeId, ExchangeOutcome, Completion<()>),
}

/// A JSON body, or the data of an event.
pub(crate) enum ServerMessage {
    Complete(Bytes),
    Oversized(OversizedLine),
}

pub(super) struct ConnectionState {
    pub run_writer: RunWriter,
    pub sessions: Arc<SessionWriter>,
    monitor: Arc<MonitoredWriter>,
    tracker: CallTracker,
    session_start: SessionStart,
    /// Not empty only while a call waits for the handshake.
    waiting: VecDeque<OrderedInput>,
    handshake_deadline: Option<Instant>,
    /// The parsed messages, from the first one whose `started` events are not yet synced.
    unconfirmed: Vec<ParsedMessage>,
}

/// The progress toward the start record of the connection's own session.
#[derive(Default)]
struct SessionStart {
    is_opened: bool,
    session_hash: Option<Text<'static>>,
    /// The context of the first message, until the start is attempted.
    first_context: Option<CallContext>,
    is_attempted: bool,
}

struct ParsedMessage {
    bytes: Bytes,
    message: ClientMessage<'static>,
    rejection: Option<Exception>,
    exchange: Option<(ExchangeId, bool)>,
    completion: Completion<ForwardingResult>,
}

impl ConnectionState {
    pub fn new(monitor: Arc<MonitoredWriter>) -> Self {
        let (tracker, run_writer, sessions) = monitor.create_tracker();
        Self {
            run_writer,
            monitor,
            tracker,
            sessions,
            session_start: SessionStart::default(),
            waiting: VecDeque::new(),
            handshake_deadline: None,
            unconfirmed: Vec::new(),
        }
    }

    pub fn open_session(&mut self, session_hash: Option<Text<'static>>) {
        self.sessions.open_session();
        (self.session_start.is_opened, self.session_start.session_hash) = (true, session_hash);
    }

    /// Adds the connection's server and session to `call`, which no message carries.
    pub fn prepare_plain_call(&mut self, call: &mut Call<'_>, context: &CallContext) -> Result<(), WriteError> {
        context.server.iter().for_each(|server| self.tracker.set_default_server(server));
        let extra = StartedExtra::new().with_server(self.tracker.describe_peers().get_server().cloned());
        call.extra.extend(extra.to_extra());
        self.sessions.prepare_call(call, &extra)
    }

    pub fn get_server(&self) -> Option<Server<'static>> {
        self.tracker.describe_peers().get_server().cloned()
    }

    pub fn push_input(&mut self, input: OrderedInput) {
        self.waiting.push_back(input);
        self.process_waiting_inputs();
    }

    pub fn handle_server_message(&mut self, bytes: &[u8]) {
        let now = Instant::now();
        self.update_tracker(|tracker, emit| {
            visit_messages(bytes, |message| tracker.handle_server_message(message, now, emit));
        });
        self.process_waiting_inputs();
    }

    /// Returns whether the exchange still has unanswered requests.
    pub fn handle_response(&mut self, stream: ResponseStream, messages: &[ServerMessage]) -> bool {
        let now = Instant::now();
        self.update_tracker(|tracker, emit| {
            tracker.handle_response_status(stream, now, emit);
            for message in messages {
                match message {
                    ServerMessage::Complete(bytes) => tracker.handle_response_message(stream, bytes, now, emit),
                    ServerMessage::Oversized(line) => tracker.handle_oversized_response(stream, line, now, emit),
                }
            }
        });
        self.process_waiting_inputs();
        self.tracker.is_exchange_open(stream.exchange)
    }

    pub fn resume_exchange(&mut self, exchange: ExchangeId) {
        self.tracker.resume_exchange(exchange);
    }

    pub fn end_exchange(&mut self, exchange: ExchangeId, outcome: &ExchangeOutcome) {
        self.update_tracker(|tracker, emit| tracker.end_exchange(exchange, outcome, Instant::now(), emit));
    }

    /// Decides every message that was received, and then ends the open calls and the session.
    pub fn close(&mut self, reason: CloseReason<'_>, end_reason: EndReason) {
        while !self.waiting.is_empty() {
            self.tracker.end_handshake();
            self.process_waiting_inputs();
        }
        self.confirm_messages();
        self.update_tracker(|tracker, emit| tracker.handle_close(reason, Instant::now(), emit));
        self.start_session();
        self.monitor.report_session_end(self.sessions.end_session(end_reason, None));
    }

    /// Writes the start of the connection's own session, once it has had a message.
    fn start_session(&mut self) {
        let start = &mut self.session_start;
        let Some(context) = start.first_context.take_if(|_| start.is_opened) else { return };
        start.is_attempted = true;
        let (peers, mut call, mut extra) = (self.tracker.describe_peers(), Call::new(""), StartedExtra::new());
        call.client = peers.get_client().map(Json::borrowed);
        context.add_to_call(&mut call, &mut extra);
        if let Some(session_hash) = start.session_hash.take() {
            extra.http.get_or_insert_default().session_hash = Some(session_hash);
        }
        self.sessions.add_peers(call, &extra.with_server(peers.get_server().cloned()));
        self.monitor.report_session_start(self.sessions.start_idle_session());
    }

    /// Runs the timers that are due, and decides the parsed messages. Returns when this is next due.
    pub fn finish_batch(&mut self) -> Option<Instant> {
        self.process_waiting_inputs();
        self.confirm_messages();
        // The response to `initialize` names the server.
        if !self.tracker.is_in_handshake() {
            self.start_session();
        }
        self.update_tracker(|tracker, emit| tracker.handle_timeout(Instant::now(), emit));
        self.handshake_deadline.into_iter().chain(self.tracker.next_deadline()).min()
    }

    fn process_waiting_inputs(&mut self) {
        // While the first input waits, each further one would make the tracker scan it again.
        let is_pending = |deadline| self.tracker.is_in_handshake() && Instant::now() < deadline;
        self.handshake_deadline = self.handshake_deadline.filter(|&deadline| is_pending(deadline));
        while self.handshake_deadline.is_none()
            && let Some(input) = self.waiting.pop_front()
        {
            match input {
                OrderedInput::Message(bytes, context, completion) => {
                    if let Some(server) = &context.server {
                        self.tracker.set_default_server(server);
                    }
                    match self.tracker.admit_client_input(&bytes, Instant::now()) {
                        Admission::Ready(parser) => self.parse_message(&parser, bytes, *context, completion),
                        Admission::WaitUntil(deadline) => {
                            self.handshake_deadline = Some(deadline);
                            self.waiting.push_front(OrderedInput::Message(bytes, context, completion));
                        }
                    }
                }
                OrderedInput::Exception(id, exception, completion) => {
                    self.confirm_messages();
                    self.update_tracker(|tracker, emit| {
                        tracker.handle_exception(&id, &exception, Instant::now(), emit)
                    });
                    completion.complete(Ok(()));
                }
                OrderedInput::ExchangeEnd(exchange, outcome, completion) => {
                    self.confirm_messages();
                    self.end_exchange(exchange, &outcome);
                    completion.complete(Ok(()));
                }
            }
        }
    }

    fn parse_message(
        &mut self,
        parser: &RequestParser,
        bytes: Bytes,
        mut context: CallContext,
        completion: Completion<ForwardingResult>,
    ) {
        let message = self.monitor.apply_actions(&self.run_writer, |emit| {
            let add_context = &mut |mut action: RecordAction<'_>| {
                if let RecordAction::Start(_, call, extra, _) = &mut action {
                    context.add_to_call(call, extra);
                }
                emit(action);
            };
            let mut message = parser.parse(&bytes, add_context);
            if context.announces_call {
                parser.require_call(
                    &mut message,
                    "the `Mcp-Method` header names a call, but the body has none",
                    add_context,
                );
            }
            message.with_bytes(&[])
        });
        let needs_no_sync = self.unconfirmed.is_empty() && message.call_ids().next().is_none();
        let is_decided_now = needs_no_sync || message.starts_handshake();
        let may_be_session = self.session_start.is_opened
            || message.starts_handshake()
            || context.exchange.is_some_and(|(_, is_in_session)| is_in_session);
        self.unconfirmed.push(ParsedMessage {
            bytes,
            message,
            rejection: context.rejection.take(),
            exchange: context.exchange,
            completion,
        });
        if may_be_session && !self.session_start.is_attempted {
            self.session_start.first_context.get_or_insert(context);
        }
        if is_decided_now {
            self.confirm_messages();
        }
    }

    fn confirm_messages(&mut self) {
        for ParsedMessage { bytes, mut message, rejection, exchange, completion } in
            std::mem::take(&mut self.unconfirmed)
        {
            let error = self.run_writer.confirm_started(&message).err();
            let error = error.inspect(|error| self.monitor.warn_of_refusal(error)).map(|error| error.kind());
            let call_id = message.call_ids().next();
            let run = call_id.and_then(|call_id| self.run_writer.with_run(call_id, |run| (call_id, run.id())));
            if let (Some((exchange, is_in_session)), None, None) = (exchange, &rejection, error) {
                self.tracker.open_exchange(exchange, is_in_session, &mut message);
            }
            let message = message.with_bytes(&bytes);
            let forwarding = self.update_tracker(|tracker, emit| match (&rejection, error) {
                (Some(exception), None) => tracker.reject_client_message(message, exception, emit),
                _ => tracker.handle_client_message(message, error, Instant::now(), emit),
            });
            completion.complete(Ok((forwarding, run)));
        }
    }

    fn update_tracker<T>(&mut self, update: impl FnOnce(&mut CallTracker, ActionSink<'_>) -> T) -> T {
        self.monitor.apply_actions(&self.run_writer, |emit| update(&mut self.tracker, emit))
    }
}
