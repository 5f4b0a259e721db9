//! The HTTP exchanges whose requests are unanswered, and the exchange that each reply belongs to.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use super::action::CallId;
use super::id_table::{IdKey, IdTable};
use super::open_calls::MAX_OPEN_CALLS;
use crate::bounded_map::Fingerprint;

/// Identifies an HTTP request, with its response and the responses that resume it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ExchangeId(pub u64);

/// The HTTP response that carries a server's message.
#[derive(Clone, Copy)]
pub(crate) struct ResponseStream {
    pub exchange: ExchangeId,
    pub status: u16,
    /// Whether the request had a `Last-Event-ID`, so that the response may repeat earlier replies.
    pub is_replay: bool,
}

impl ResponseStream {
    pub(super) fn is_success(self) -> bool {
        (200..300).contains(&self.status)
    }
}

/// What a request has done to a call of another exchange. It counts only if the server does not refuse the request.
pub(super) enum SideEffect {
    Cancellation(CallId),
    /// The answer to the elicitation with this id.
    Answer(Fingerprint, CallId),
}

/// Why and when an exchange lost its last response, and until when its requests may still be answered.
#[derive(Clone, Copy)]
pub(super) struct Interruption {
    pub reason: &'static str,
    pub time: Instant,
    pub deadline: Instant,
    /// Whether the connection's end, if it comes before the deadline, is the cause.
    pub is_closing: bool,
}

#[derive(Default)]
pub(super) struct OpenExchange {
    /// The unanswered requests, with the sequence numbers of `session_requests`.
    pub requests: IdTable<()>,
    pub calls: Vec<CallId>,
    pub side_effects: Vec<SideEffect>,
    pub has_status: bool,
    /// A client may resume a stream before its end is observed, so there may be several.
    pub response_count: usize,
    pub interruption: Option<Interruption>,
}

#[derive(Default)]
pub(super) struct ExchangeTable {
    /// Boxed, since an idle session keeps the map's root node.
    open: BTreeMap<ExchangeId, Box<OpenExchange>>,
    /// The unanswered requests that another exchange of the session may cancel or answer, also after their own ended.
    session_requests: IdTable<ExchangeId>,
    deadlines: BTreeSet<(Instant, ExchangeId)>,
    next_sequence: u64,
}

impl ExchangeTable {
    pub fn get(&self, id: ExchangeId) -> Option<&OpenExchange> {
        self.open.get(&id).map(Box::as_ref)
    }

    pub fn get_mut(&mut self, id: ExchangeId) -> Option<&mut OpenExchange> {
        self.open.get_mut(&id).map(Box::as_mut)
    }

    pub fn get_or_insert(&mut self, id: ExchangeId) -> &mut OpenExchange {
        self.open.entry(id).or_insert_with(|| Box::new(OpenExchange { response_count: 1, ..OpenExchange::default() }))
    }

    pub fn remove(&mut self, id: ExchangeId) -> Option<Box<OpenExchange>> {
        let exchange = self.open.remove(&id)?;
        exchange.interruption.inspect(|interruption| _ = self.deadlines.remove(&(interruption.deadline, id)));
        Some(exchange)
    }

    pub fn remove_if_answered(&mut self, id: ExchangeId) {
        if self.get(id).is_some_and(|exchange| exchange.has_status && exchange.requests.is_empty()) {
            self.remove(id);
        }
    }

    /// Adds a request, and returns the key that only the replies for this exchange match.
    pub fn insert_request(&mut self, id: ExchangeId, key: IdKey, is_in_session: bool) -> IdKey {
        let sequence = self.next_sequence;
        self.next_sequence += 1;
        self.get_or_insert(id).requests.insert(sequence, key, ());
        if is_in_session {
            // A reply with a reused id is attributed to the request that is still open.
            if let Some((earlier, owner)) = self.find_session_request(key)
                && !self.open.contains_key(&owner)
            {
                self.session_requests.remove(earlier);
            }
            self.session_requests.insert(sequence, key, id);
            if self.session_requests.len() > MAX_OPEN_CALLS {
                self.session_requests.pop_oldest();
            }
        }
        key.with_scope(id)
    }

    /// Returns the sequence number and the exchange of the session's oldest unanswered request with the id `key`.
    pub fn find_session_request(&mut self, key: IdKey) -> Option<(u64, ExchangeId)> {
        let sequence = self.session_requests.find_exact(key)?;
        Some((sequence, *self.session_requests.get_mut(sequence)?))
    }

    pub fn remove_session_request(&mut self, sequence: u64) {
        self.session_requests.remove(sequence);
    }

    /// Removes the request that a reply on `stream` answers, and returns its exchange.
    pub fn take_answered_request(&mut self, stream: ResponseStream, key: IdKey) -> Option<ExchangeId> {
        let own_match = self.get(stream.exchange).and_then(|exchange| exchange.requests.find_match(key));
        let (sequence, owner) = match own_match {
            Some(found) => (found.sequence, stream.exchange),
            None => {
                let sequence = self.session_requests.find_match(key).filter(|_| stream.is_success())?.sequence;
                let owner = *self.session_requests.get_mut(sequence)?;
                // A replayed reply is older than a request whose own response is still open.
                if stream.is_replay && self.get(owner).is_some_and(|exchange| exchange.response_count > 0) {
                    return None;
                }
                (sequence, owner)
            }
        };
        self.session_requests.remove(sequence);
        self.get_mut(owner).map(|exchange| exchange.requests.remove(sequence));
        self.remove_if_answered(owner);
        Some(owner)
    }

    pub fn set_interruption(&mut self, id: ExchangeId, interruption: Option<Interruption>) {
        let Some(exchange) = self.open.get_mut(&id) else { return };
        if let Some(previous) = std::mem::replace(&mut exchange.interruption, interruption) {
            self.deadlines.remove(&(previous.deadline, id));
        }
        self.deadlines.extend(interruption.map(|interruption| (interruption.deadline, id)));
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.first().map(|&(deadline, _)| deadline)
    }

    /// Returns an interrupted exchange whose deadline is at or before `limit`, or any if there is no limit.
    pub fn find_expired(&self, limit: Option<Instant>) -> Option<ExchangeId> {
        self.deadlines.first().filter(|(deadline, _)| limit.is_none_or(|limit| *deadline <= limit)).map(|&(_, id)| id)
    }
}
