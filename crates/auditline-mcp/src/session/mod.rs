//! The records of `session/`: which session a run belongs to, and which definition it refers to.
//!
//! A connection that its transport declares a session has its own. Any other uses the session of the process, so
//! that the records do not grow with each request.

mod budget;
mod definition_key;
mod definitions;
mod listings;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use auditline::json::Json;
use auditline::record::extra::{PROMPT_INTERFACE, Server, StartedExtra};
use auditline::record::session::{DefinitionKind, SessionPhase};
use auditline::writer::Session;
use auditline::{Call, WriteError, Writer};
use auditline_util::lock;

use self::budget::IdleSessionBudget;
use self::definitions::{DefinitionQueue, DefinitionTable};
use self::listings::ItemSet;
use crate::metadata::filter_members;
use crate::options::RecordOptions;
use crate::tracker::{DefinitionList, FOLLOW_UP_INTERFACE};

/// The members of `clientInfo` that a session record has. The rest, such as icons, is in each run.
const CLIENT_KEYS: [&str; 3] = ["name", "title", "version"];

/// Why a session ended.
#[derive(Clone, Copy, Debug)]
pub(crate) enum EndReason {
    /// The client closed the server's input, or deleted its HTTP session.
    ClientClosed,
    /// A package's transport was closed, or an HTTP session was forgotten.
    ConnectionClosed,
    ServerExited,
    /// The recorder received a termination signal.
    RecorderStopped,
    /// The server's program could not be started.
    StartFailed,
}

impl EndReason {
    fn as_str(self) -> &'static str {
        match self {
            Self::ClientClosed => "client_closed",
            Self::ConnectionClosed => "connection_closed",
            Self::ServerExited => "server_exited",
            Self::RecorderStopped => "recorder_stopped",
            Self::StartFailed => "start_failed",
        }
    }
}

/// What the connections of one process share.
pub(crate) struct SessionRegistry {
    writer: Writer,
    transport: &'static str,
    /// The `server` and `actor` of a session until a message tells more.
    defaults: StartedExtra<'static>,
    warn: fn(&str),
    state: Mutex<RegistryState>,
}

struct RegistryState {
    /// The session of the process, which begins at its first use. Its table has the lists of all connections.
    process: SessionState,
    queue: DefinitionQueue,
    budget: IdleSessionBudget,
}

#[derive(Default)]
struct SessionState {
    session: Option<Session>,
    definitions: DefinitionTable,
}

impl SessionRegistry {
    pub fn new(writer: Writer, transport: &'static str, options: &RecordOptions) -> Self {
        let server = Some(options.tracker.describe_server()).filter(|server| *server != Server::default());
        let state = RegistryState {
            process: SessionState::default(),
            queue: DefinitionQueue::new(options),
            budget: IdleSessionBudget::default(),
        };
        let defaults = StartedExtra::new().with_server(server).with_actor(options.actor.clone());
        Self { writer, transport, defaults, warn: options.warn, state: Mutex::new(state) }
    }

    /// Writes the start of the process's session now, and not at its first use.
    pub fn start_process_session(&self, peers: &StartedExtra<'_>) -> Result<(), WriteError> {
        let process = &mut lock(&self.state).process;
        let session = self.get_open_session(process);
        update_peers(session, Call::new(""), peers);
        session.start()
    }

    /// Writes the definitions that are still queued, and the end of the process's session if its start is written.
    pub fn end_process_session(&self, reason: EndReason) -> Result<(), WriteError> {
        let RegistryState { process, queue, .. } = &mut *lock(&self.state);
        let result = queue.write_all(&self.writer).map(drop);
        let session = process.session.as_mut().filter(|session| session.phase().is_some());
        result.and(session.map_or(Ok(()), |session| session.end(reason.as_str(), None)))
    }

    /// After its end, a session is replaced, so that no record refers to one that `prune` may have removed.
    fn get_open_session<'s>(&self, state: &'s mut SessionState) -> &'s mut Session {
        state.session.take_if(|session| has_ended(session));
        state.session.get_or_insert_with(|| {
            let mut session = self.writer.create_session(self.transport);
            update_peers(&mut session, Call::new(""), &self.defaults);
            session
        })
    }
}

/// Writes the session records of one connection.
pub(crate) struct SessionWriter {
    registry: Arc<SessionRegistry>,
    /// `None` unless the connection is a session. It is locked before the registry's state.
    own: Mutex<Option<Box<SessionState>>>,
    /// The last complete list of each kind. It is locked last.
    listed_items: Mutex<BTreeMap<DefinitionKind, ItemSet>>,
}

impl SessionWriter {
    pub fn new(registry: Arc<SessionRegistry>) -> Self {
        Self { registry, own: Mutex::default(), listed_items: Mutex::default() }
    }

    /// Makes the connection a session that begins now, unless it is one. This writes nothing.
    pub fn open_session(&self) {
        self.registry.get_open_session(lock(&self.own).get_or_insert_default());
    }

    /// Adds what `call` and `peers` say of the client, the server, the actor and the endpoint to the own session.
    pub fn add_peers(&self, mut call: Call<'_>, peers: &StartedExtra<'_>) {
        self.with_own_session(|session| {
            // The earlier value was redacted with the secrets of its request.
            call.client.take_if(|_| session.has_client());
            let server = peers.server.clone().filter(|_| !session.has_server_name());
            update_peers(session, call, &peers.clone().with_server(server));
        });
    }

    /// Writes the start of the own session.
    pub fn start_session(&self) -> Result<(), WriteError> {
        self.with_own_session(Session::start).unwrap_or(Ok(()))
    }

    /// Like [`start_session`](Self::start_session), unless clients have recently opened too many sessions. The start
    /// is then written with the session's first run or definition.
    pub fn start_idle_session(&self) -> Result<(), WriteError> {
        let start = |session: &mut Session| {
            let is_allowed = session.phase().is_none() && lock(&self.registry.state).budget.try_take(Instant::now());
            if is_allowed { session.start() } else { Ok(()) }
        };
        self.with_own_session(start).unwrap_or(Ok(()))
    }

    /// Writes the end of the own session, if its start is written.
    pub fn end_session(&self, reason: EndReason, exit_code: Option<i32>) -> Result<(), WriteError> {
        let end = |session: &mut Session| session.phase().map(|_| session.end(reason.as_str(), exit_code));
        self.with_own_session(end).flatten().unwrap_or(Ok(()))
    }

    /// Sets the session and the definition of `call`, and writes what they refer to. If this fails, the run must not
    /// start.
    pub fn prepare_call(&self, call: &mut Call<'_>, extra: &StartedExtra<'_>) -> Result<(), WriteError> {
        let own = &mut *lock(&self.own);
        let RegistryState { process, queue, .. } = &mut *lock(&self.registry.state);
        queue.write_all(&self.registry.writer)?;
        let target = match &call.source_reference {
            Some(name) if call.interface == PROMPT_INTERFACE => Some((DefinitionKind::Prompt, name)),
            _ => (call.interface == "mcp").then_some((DefinitionKind::Tool, &call.tool)),
        };
        call.definition_sha256 = target.and_then(|(kind, name)| {
            let mut tables = own.iter_mut().map(|own| &mut own.definitions).chain([&mut process.definitions]);
            tables.find_map(|table| table.find_digest(kind, name, extra.server.as_ref()))
        });

        // A reply that comes after the connection's end does not begin another session.
        let is_late = |own: &SessionState| call.interface == FOLLOW_UP_INTERFACE && own.session.iter().any(has_ended);
        let own = own.as_deref_mut().filter(|own| !is_late(own));
        let is_own = own.is_some();
        let session = self.registry.get_open_session(own.unwrap_or(process));
        add_server(session, extra.server.as_ref());
        // From 2026-07-28, only the requests name the client.
        if is_own && !session.has_client() && call.client.is_some() {
            update_peers(session, call.clone(), &select_caller(extra));
        }
        call.session_id = Some(session.id());
        session.start()
    }

    /// Records the definitions that have changed, and remembers their digests for later calls.
    pub fn record_definitions(&self, list: &DefinitionList<'_>) -> Result<(), WriteError> {
        let (registry, own) = (&*self.registry, &mut *lock(&self.own));
        let RegistryState { process, queue, .. } = &mut *lock(&registry.state);
        let session_id = registry.get_open_session(own.as_deref_mut().unwrap_or(process)).id();
        let mut tables: Vec<_> = own.iter_mut().map(|own| &mut own.definitions).collect();
        tables.push(&mut process.definitions);
        let mut listed_items = lock(&self.listed_items);
        let outcome = queue.record_list(
            &registry.writer,
            session_id,
            list,
            &mut tables,
            listed_items.entry(list.kind).or_default(),
        );
        outcome.warning.inspect(|warning| (registry.warn)(warning));
        if !outcome.result.as_ref().is_ok_and(|&record_count| record_count == 0) {
            let session = registry.get_open_session(own.as_deref_mut().unwrap_or(process));
            add_server(session, list.server);
            session.start()?;
        }
        outcome.result.map(drop)
    }

    fn with_own_session<T>(&self, access: impl FnOnce(&mut Session) -> T) -> Option<T> {
        lock(&self.own).as_mut()?.session.as_mut().map(access)
    }
}

fn has_ended(session: &Session) -> bool {
    session.phase() == Some(SessionPhase::SessionEnded)
}

fn add_server(session: &mut Session, server: Option<&Server<'_>>) {
    if let Some(server) = server.filter(|server| server.name.is_some() && !session.has_server_name()) {
        update_peers(session, Call::new(""), &StartedExtra::new().with_server(Some(server.clone())));
    }
}

/// Returns the fields of `extra` that describe the caller.
fn select_caller<'a>(extra: &StartedExtra<'a>) -> StartedExtra<'a> {
    StartedExtra::new().with_actor(extra.actor.clone()).with_http(extra.http.clone())
}

fn update_peers(session: &mut Session, mut call: Call<'_>, peers: &StartedExtra<'_>) {
    call.client =
        call.client.and_then(|client| filter_members(&client, |key| CLIENT_KEYS.contains(&key))).map(Json::from);
    call.extra = peers.to_extra();
    session.update_peers(&call);
}
