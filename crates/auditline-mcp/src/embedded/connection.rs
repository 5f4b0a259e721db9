//! [`Connection`], which takes the messages of one MCP connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use auditline::Call;
use auditline::json::{Json, Text};
use bytes::Bytes;

use super::completion::Completion;
use super::connection_state::{ConnectionState, ForwardingResult, OrderedInput, ServerMessage};
use super::input::{CallContext, Timed};
use super::operation::Operation;
use super::run_handle::{RunHandle, RunOwner};
use super::scheduler::Scheduler;
use super::worker::ConnectionId;
use crate::id::RequestId;
use crate::session::EndReason;
use crate::tracker::{CloseReason, Exception, ExchangeId, ExchangeOutcome, Forwarding, ResponseStream};

/// One client's connection. Dropping the last clone ends its open calls.
#[derive(Clone)]
pub struct Connection(Arc<ConnectionReference>);

struct ConnectionReference {
    id: ConnectionId,
    scheduler: Arc<Scheduler>,
    may_block: AtomicBool,
}

/// What the server must do with a client's message.
#[derive(Debug)]
pub enum Delivery {
    /// Handle it. A tool call comes with its run, whose `started` event is durable.
    Forward(Option<RunHandle>),
    /// Drop it, and send these JSON-RPC errors instead: zero or more lines, each with its line feed.
    Refuse(String),
}

impl Connection {
    pub(super) fn new(scheduler: Arc<Scheduler>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = ConnectionId(NEXT_ID.fetch_add(1, Ordering::Relaxed));
        Self(Arc::new(ConnectionReference { id, scheduler, may_block: AtomicBool::new(false) }))
    }

    /// Sets whether the next operations, and the drop, run on the calling thread while the worker is idle.
    pub(crate) fn set_blocking(&self, may_block: bool) {
        self.0.may_block.store(may_block, Ordering::Relaxed);
    }

    /// Declares that the connection outlives one request, so that it has a session of its own. The runs of any
    /// other connection carry the session of the process.
    pub fn open_session(&self) {
        self.open_http_session(None);
    }

    /// Like [`open_session`](Self::open_session), with the hash of the `Mcp-Session-Id`.
    pub(crate) fn open_http_session(&self, session_hash: Option<Text<'static>>) {
        let operation = self.update(|state, completion| {
            state.open_session(session_hash);
            completion.complete(Ok(()));
        });
        operation.submit(drop);
    }

    /// Takes each message of the client, as JSON text, before the server acts on it. The results come in order.
    ///
    /// A call that follows `initialize` waits until the response is passed to [`send`](Self::send), or times out.
    /// If this fails, the server must not handle the message.
    pub fn receive(&self, message: Vec<u8>, context: CallContext) -> Operation<Delivery> {
        self.receive_bytes(message.into(), context)
    }

    pub(crate) fn receive_bytes(&self, message: Bytes, context: CallContext) -> Operation<Delivery> {
        let (id, scheduler) = (self.0.id, Arc::clone(&self.0.scheduler));
        let actor = context.actor.clone().map(Box::new);
        let convert =
            move |(forwarding, run): ForwardingResult| match forwarding {
                Forwarding::Forward => Delivery::Forward(run.map(|(call_id, run_id)| {
                    RunHandle::new(run_id, scheduler, RunOwner::Connection(id, call_id, actor))
                })),
                Forwarding::Refuse(responses) => Delivery::Refuse(responses),
            };
        self.update(|state, completion| {
            let completion = Completion::new(move |result| completion.complete(result.map(convert)));
            state.push_input(OrderedInput::Message(message, Box::new(context), completion));
        })
    }

    /// Like [`Auditor::start`](super::Auditor::start), for a call that the server makes on behalf of this connection.
    /// The run has the connection's session and server, or else the `server` of `context`.
    pub fn start(&self, mut call: Timed<Call<'static>>, context: CallContext) -> Operation<RunHandle> {
        let connection = self.clone();
        Operation::on_worker(&self.0.scheduler, move |worker, completion| {
            let prepared = worker.open_connection(connection.0.id).prepare_plain_call(&mut call.value, &context);
            let written = prepared.map_err(Into::into).and_then(|()| worker.runs.write_start(call));
            let scheduler = Arc::clone(&connection.0.scheduler);
            worker.defer(move || {
                let confirmed = written.and_then(|run| scheduler.runs.confirm_start(run));
                completion.complete(confirmed.map(|run| RunHandle::new(run.id, scheduler, RunOwner::Caller(run))));
            });
        })
    }

    /// Takes each message of the server, as JSON text, before the client gets it. Forward it even if this fails.
    pub fn send(&self, message: Vec<u8>) -> Operation<()> {
        self.update(move |state, completion| {
            state.handle_server_message(&message);
            completion.complete(Ok(()));
        })
    }

    /// Reports that the handler of the request `request_id` raised `exception`, and that no reply will be passed to
    /// [`send`](Self::send). It takes effect after every earlier [`receive`](Self::receive).
    pub fn raise(&self, request_id: &Json<'_>, exception: Exception) -> Operation<()> {
        let request_id = RequestId::from_json(request_id);
        self.update(|state, completion| state.push_input(OrderedInput::Exception(request_id, exception, completion)))
    }

    /// Ends the open calls as `OutcomeUnknown`, and the connection's session. A later reply is recorded as a follow-up run.
    pub fn close(&self) -> Operation<()> {
        self.close_with_reason(EndReason::ConnectionClosed)
    }

    pub(crate) fn close_with_reason(&self, reason: EndReason) -> Operation<()> {
        self.update(move |state, completion| {
            state.close(CloseReason::Disconnected, reason);
            completion.complete(Ok(()));
        })
    }

    /// Like [`send`](Self::send), for part of an HTTP response. The result is whether its request is still unanswered.
    pub(crate) fn send_response(&self, stream: ResponseStream, messages: Vec<ServerMessage>) -> Operation<bool> {
        self.update(move |state, completion| completion.complete(Ok(state.handle_response(stream, &messages))))
    }

    /// Reports that a further response continues that of `exchange`. It needs its own [`end_exchange`](Self::end_exchange).
    pub(crate) fn resume_exchange(&self, exchange: ExchangeId) -> Operation<()> {
        self.update(move |state, completion| {
            state.resume_exchange(exchange);
            completion.complete(Ok(()));
        })
    }

    pub(crate) fn end_exchange(&self, exchange: ExchangeId, outcome: ExchangeOutcome) -> Operation<()> {
        self.update(move |state, completion| {
            if matches!(outcome, ExchangeOutcome::NotSent(_)) {
                return state.push_input(OrderedInput::ExchangeEnd(exchange, outcome, completion));
            }
            state.end_exchange(exchange, &outcome);
            completion.complete(Ok(()));
        })
    }

    fn update<T: Send + 'static>(
        &self,
        update: impl FnOnce(&mut ConnectionState, Completion<T>) + Send + 'static,
    ) -> Operation<T> {
        // The clone keeps the connection's state until the operation has run.
        let connection = self.clone();
        Operation::on_worker(&self.0.scheduler, move |worker, completion| {
            update(worker.open_connection(connection.0.id), completion);
            drop(connection);
        })
        .with_blocking(self.0.may_block.load(Ordering::Relaxed))
    }
}

impl Drop for ConnectionReference {
    fn drop(&mut self) {
        let id = self.id;
        if !self.scheduler.is_inherited() {
            self.scheduler
                .dispatch_job(Box::new(move |worker| worker.remove_connection(id)), *self.may_block.get_mut());
        }
    }
}

impl std::fmt::Debug for Connection {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Connection").field(&self.0.id.0).finish()
    }
}
