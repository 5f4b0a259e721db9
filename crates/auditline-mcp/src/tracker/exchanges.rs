//! The tracker's inputs for Streamable HTTP, where each client message has a response of its own.
//!
//! Request ids are scoped to their exchange. Anyone can name a session, so a request that the server refuses must
//! not end or change the calls of the session's owner.

use std::time::{Duration, Instant};

use auditline::json::Json;

use super::action::{ActionSink, CallId, CallOutcome, Exception, RecordAction};
use super::call_tracker::{CallTracker, wrap_input};
use super::client_message::{ClientEvent, ClientMessage, RequestKind};
use super::exchange_table::{ExchangeId, Interruption, ResponseStream, SideEffect};
use super::id_table::IdKey;
use super::open_calls::{SHARED_ID_DOUBT, Step};
use super::oversized_line::OversizedLine;
use super::repair::visit_messages;
use crate::bounded_map::Fingerprint;
use crate::id::RequestId;
use crate::message::{Message, RpcError};
use crate::protocol::method;

const REFUSED_ANSWER_DOUBT: &str = "the server refused a request whose answer is in `input_responses`";

/// How the unanswered requests of an exchange end.
pub(crate) enum ExchangeOutcome {
    /// The server did not get them.
    NotSent(Exception),
    /// The server's status shows that no reply will come.
    Refused(Exception),
    /// The client closed the response, which cancels them.
    Cancelled,
    /// The response ended for this reason. Another response may bring the replies within the duration.
    Interrupted(&'static str, Duration),
    /// The same while the client is ending the session. If that succeeds, the calls end with the session.
    Closing(&'static str, Duration),
}

impl CallTracker {
    /// Scopes the ids of `message` to `exchange`. It must then be passed to `handle_client_message`, with no error.
    pub(crate) fn open_exchange(&mut self, exchange: ExchangeId, is_in_session: bool, message: &mut ClientMessage<'_>) {
        for event in &mut message.events {
            let side_effect = match event {
                ClientEvent::Call(call) => {
                    if let Some(key) = &mut call.request_id {
                        *key = self.exchanges.insert_request(exchange, *key, is_in_session);
                        self.exchanges.get_or_insert(exchange).calls.push(call.call_id);
                    }
                    None
                }
                ClientEvent::Request(key, _) => {
                    *key = self.exchanges.insert_request(exchange, *key, is_in_session);
                    None
                }
                ClientEvent::Cancel { id: key, .. } => {
                    *key = key.with_scope(self.exchanges.find_session_request(*key).map_or(exchange, |(_, id)| id));
                    let call_id = self.calls.by_request_id.find_exact(*key).map(CallId);
                    call_id.filter(|&id| !self.calls.get_call_mut(id).is_cancel_requested).map(SideEffect::Cancellation)
                }
                ClientEvent::Response(id, result) => {
                    let key = Fingerprint::new(&*id);
                    let call_id = self.elicitations.get_mut(key).copied().filter(|&id| self.calls.contains(id));
                    call_id.zip(id.to_text()).map(|(call_id, id)| {
                        self.calls.get_call_mut(call_id).unconfirmed_answers.push((exchange, wrap_input(&id, result)));
                        SideEffect::Answer(key, call_id)
                    })
                }
            };
            if let Some(side_effect) = side_effect {
                self.exchanges.get_or_insert(exchange).side_effects.push(side_effect);
            }
        }
        message.events.retain(|event| !matches!(event, ClientEvent::Response(..)));
    }

    /// Whether `exchange` awaits its status or a reply.
    pub(crate) fn is_exchange_open(&self, exchange: ExchangeId) -> bool {
        self.exchanges.get(exchange).is_some()
    }

    /// Only the first status of an exchange counts: a later one belongs to a resumption.
    pub(crate) fn handle_response_status(&mut self, stream: ResponseStream, now: Instant, emit: ActionSink<'_>) {
        let Some(exchange) = self.exchanges.get_mut(stream.exchange).filter(|it| !it.has_status) else { return };
        exchange.has_status = true;
        for &call_id in &exchange.calls {
            if self.calls.contains(call_id) {
                self.calls.get_call_mut(call_id).http_status = Some(stream.status);
            }
        }
        self.resolve_side_effects(stream.exchange, stream.is_success(), &mut Step { now, emit, is_oversized: false });
        self.exchanges.remove_if_answered(stream.exchange);
    }

    /// Handles a JSON body, or the data of an event.
    pub(crate) fn handle_response_message(
        &mut self,
        stream: ResponseStream,
        bytes: &[u8],
        now: Instant,
        emit: ActionSink<'_>,
    ) {
        let step = &mut Step { now, emit, is_oversized: false };
        visit_messages(bytes, |message| self.route_response_message(stream, message, step));
    }

    /// If the line has no outline, the calls that it answers end with their response.
    pub(crate) fn handle_oversized_response(
        &mut self,
        stream: ResponseStream,
        line: &OversizedLine,
        now: Instant,
        emit: ActionSink<'_>,
    ) {
        let step = &mut Step { now, emit, is_oversized: true };
        let outline = line.get_outline().unwrap_or_default();
        visit_messages(outline, |message| self.route_response_message(stream, message, step));
    }

    pub(crate) fn resume_exchange(&mut self, id: ExchangeId) {
        self.exchanges.get_mut(id).into_iter().for_each(|exchange| exchange.response_count += 1);
        self.exchanges.set_interruption(id, None);
    }

    /// Handles the end of one response. `outcome` applies if the exchange has no other.
    pub(crate) fn end_exchange(
        &mut self,
        id: ExchangeId,
        outcome: &ExchangeOutcome,
        now: Instant,
        emit: ActionSink<'_>,
    ) {
        let Some(exchange) = self.exchanges.get_mut(id) else { return };
        exchange.response_count = exchange.response_count.saturating_sub(1);
        if exchange.response_count > 0 {
            return;
        }
        let step = &mut Step { now, emit, is_oversized: false };
        // With no status, a request that was sent may have taken effect.
        self.resolve_side_effects(id, !matches!(outcome, ExchangeOutcome::NotSent(_)), step);
        let call_outcome = match outcome {
            &(ExchangeOutcome::Interrupted(reason, timeout) | ExchangeOutcome::Closing(reason, timeout)) => {
                let is_closing = matches!(outcome, ExchangeOutcome::Closing(..));
                let deadline = now.checked_add(timeout).unwrap_or(now);
                self.exchanges.set_interruption(id, Some(Interruption { reason, time: now, deadline, is_closing }));
                return self.finish_interrupted_exchanges(Some(now), step);
            }
            ExchangeOutcome::NotSent(exception) | ExchangeOutcome::Refused(exception) => CallOutcome::Raised(exception),
            ExchangeOutcome::Cancelled => CallOutcome::Cancelled,
        };
        let Some(mut exchange) = self.exchanges.remove(id) else { return };
        let is_cancelled = matches!(outcome, ExchangeOutcome::Cancelled);
        for call_id in exchange.calls {
            if self.calls.by_request_id.remove(call_id.0).is_none() {
                continue;
            }
            if is_cancelled {
                self.calls.get_call_mut(call_id).is_cancel_requested = true;
                let message = "the HTTP response was closed before the reply";
                (step.emit)(RecordAction::SetErrorMessage(call_id, message.into()));
            }
            self.calls.finish_without_reply(call_id, call_outcome, step);
        }
        while let Some((sequence, key)) = exchange.requests.pop_oldest() {
            self.exchanges.remove_session_request(sequence);
            if let Some(request) = self.abandon_request(key.with_scope(id), step).filter(|_| !is_cancelled) {
                self.undo_task_request(&request, step);
            }
        }
    }

    /// Ends the calls of the interrupted exchanges whose deadline is at or before `limit`, or of all if there is no
    /// limit. A later reply is a follow-up run.
    pub(super) fn finish_interrupted_exchanges(&mut self, limit: Option<Instant>, step: &mut Step<'_>) {
        while let Some(id) = self.exchanges.find_expired(limit)
            && let Some(mut exchange) = self.exchanges.remove(id)
            && let Some(Interruption { reason, time, is_closing, .. }) = exchange.interruption
        {
            if is_closing && limit.is_none() {
                continue;
            }
            for call_id in exchange.calls {
                if self.calls.by_request_id.get_mut(call_id.0).is_some() {
                    let outcome = CallOutcome::Unknown(reason);
                    self.calls.get_call_mut(call_id).fallback.get_or_insert((outcome, time));
                    self.calls.finish_without_reply(call_id, outcome, step);
                }
            }
            while let Some((_, key)) = exchange.requests.pop_oldest() {
                self.cancel_request(key.with_scope(id), step);
            }
        }
    }

    fn route_response_message(&mut self, stream: ResponseStream, message: Message<'_>, step: &mut Step<'_>) {
        match message {
            Message::Response { id, reply } => {
                let key = IdKey::new(&id);
                let owner = self.exchanges.take_answered_request(stream, key);
                // A server that finds a reply's stream by its id confuses the requests of a session that share one.
                if let Some(owner) = owner.filter(|_| stream.is_success())
                    && let Some((_, other)) = self.exchanges.find_session_request(key)
                {
                    for exchange in [owner, other] {
                        let call_id = self.calls.by_request_id.find_exact(key.with_scope(exchange)).map(CallId);
                        call_id.inspect(|&call_id| self.calls.get_call_mut(call_id).doubt = Some(SHARED_ID_DOUBT));
                    }
                }
                self.route_response(&id, key.with_scope(owner.unwrap_or(stream.exchange)), &reply, step);
            }
            Message::Request { id, method, params } if method == method::ELICIT => {
                let stream_call = match self.exchanges.get(stream.exchange) {
                    Some(exchange) if exchange.requests.len() == 1 && exchange.calls.len() == 1 => {
                        exchange.calls.first()
                    }
                    _ => None,
                };
                let stream_call = stream_call.copied().filter(|&call_id| self.calls.contains(call_id));
                self.insert_elicitation(&RequestId::from_json(&id), &params, stream_call, step);
            }
            other => self.route_server_message(other, step),
        }
    }

    fn resolve_side_effects(&mut self, id: ExchangeId, is_accepted: bool, step: &mut Step<'_>) {
        let side_effects = self.exchanges.get_mut(id).map(|exchange| std::mem::take(&mut exchange.side_effects));
        for side_effect in side_effects.into_iter().flatten() {
            match side_effect {
                SideEffect::Cancellation(call_id) if !is_accepted => self.calls.revoke_cancellation(call_id, step.now),
                SideEffect::Answer(key, call_id) if self.calls.contains(call_id) => {
                    let answers = &mut self.calls.get_call_mut(call_id).unconfirmed_answers;
                    for (_, answer) in answers.extract_if(.., |(exchange, _)| *exchange == id).filter(|_| is_accepted) {
                        (step.emit)(RecordAction::AddInputResponses(call_id, answer));
                    }
                    if is_accepted {
                        self.elicitations.remove(key);
                    }
                }
                _ => {}
            }
        }
    }

    fn undo_task_request(&mut self, request: &RequestKind, step: &mut Step<'_>) {
        match request {
            RequestKind::CancelTask(id) => self.calls.reject_task_cancellation(id, &RpcError(Json::NULL), step),
            RequestKind::UpdateTask(id, _) => {
                if let Some(call_id) = self.calls.find_task(id, None, step) {
                    self.calls.get_call_mut(call_id).doubt = Some(REFUSED_ANSWER_DOUBT);
                }
            }
            _ => {}
        }
    }
}
