//! [`Router`]: the connections that outlive one HTTP exchange.

use std::sync::atomic::AtomicUsize;
use std::sync::{Mutex, MutexGuard};

use auditline::json::Json;
use auditline_util::lock;

use super::buffer::BufferLimits;
use crate::bounded_map::{BoundedMap, Fingerprint};
use crate::embedded::{Auditor, Connection};
use crate::tracker::ExchangeId;

/// A server does not report that a session or task has expired, so the least recently used entry is evicted.
const MAX_CONNECTIONS: usize = 10_000;
const MAX_EVENT_IDS: usize = 20_000;
const MAX_SERVERS: usize = 64;

/// What the exchanges with one server share. It holds only fingerprints of session ids and credentials.
pub struct Router {
    pub(super) auditor: Auditor,
    pub(super) reply_limits: BufferLimits,
    /// Whether `Mcp-Session-Id` can have a meaning for the server.
    pub(super) has_sessions: bool,
    pub(super) allows_blocking: bool,
    /// The exchanges that await the head of their response.
    pub(super) starting_count: AtomicUsize,
    routes: Mutex<RouteTable>,
}

#[derive(Default)]
pub(super) struct RouteTable {
    pub sessions: BoundedMap<Fingerprint, SessionRoute, MAX_CONNECTIONS>,
    /// The tasks of calls without a session. Such a run ends with the reply to a later request.
    pub tasks: BoundedMap<Fingerprint, Connection, MAX_CONNECTIONS>,
    /// The latest events of the streams whose requests are unanswered.
    pub events: BoundedMap<Fingerprint, EventRoute, MAX_EVENT_IDS>,
    /// The latest `serverInfo` at each path. A stateless call has no handshake that names the server.
    pub servers: BoundedMap<Fingerprint, Json<'static>, MAX_SERVERS>,
}

pub(super) struct SessionRoute {
    pub connection: Connection,
    /// Where and from whom the server last accepted a message of the session.
    pub caller: Caller,
    /// Whether that caller's DELETE is unanswered. A server ends the session's streams before it answers.
    pub is_ending: bool,
}

/// The fingerprints of a request's path and `Authorization` header.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Caller {
    pub path: Fingerprint,
    pub credentials: Fingerprint,
}

#[derive(Clone)]
pub(super) struct EventRoute {
    pub exchange: ExchangeId,
    /// `None` in a session, whose end must release its connection.
    pub connection: Option<Connection>,
}

impl Router {
    /// A reply past `reply_limits` is scanned for its id and outcome only.
    pub fn new(auditor: Auditor, reply_limits: BufferLimits) -> Self {
        Self {
            auditor,
            reply_limits,
            has_sessions: true,
            allows_blocking: false,
            starting_count: AtomicUsize::new(0),
            routes: Mutex::default(),
        }
    }

    /// Ignores `Mcp-Session-Id` unless `has_sessions`, for a server whose configuration is known.
    #[must_use]
    pub fn with_sessions(self, has_sessions: bool) -> Self {
        Self { has_sessions, ..self }
    }

    /// Lets an exchange write and sync a small record on its own thread, while no other awaits a response. That saves
    /// four thread switches for each call, but a slow disk then delays the other tasks of that thread.
    #[must_use]
    pub fn with_blocking(self) -> Self {
        Self { allows_blocking: true, ..self }
    }

    pub(super) fn lock_routes(&self) -> MutexGuard<'_, RouteTable> {
        lock(&self.routes)
    }
}
