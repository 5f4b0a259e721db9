//! Joins the start and the end of each session.

use auditline::Timestamp;
use auditline::json::Text;
use auditline::record::session::{Definition, SessionEvent, SessionPhase};
use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::attribution::{Attribute, Attribution};
use crate::location::Location;

/// A period in which the recorder observed one connection or one HTTP endpoint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Session {
    /// The id that its runs have in `session_id`.
    #[serde(rename = "session_id")]
    pub id: String,
    /// When it started. Null if the evidence lacks its start record.
    pub started_at: Option<Timestamp>,
    /// When it ended. Null if there is no end record: the recorder is still running, or was killed.
    pub ended_at: Option<Timestamp>,
    /// Why it ended, such as `client_closed`.
    pub reason: Option<String>,
    /// The server's exit code, if it exited with one.
    pub exit_code: Option<i64>,
    /// How the recorder was attached, such as `stdio` or `http`.
    pub transport: Option<String>,
    /// The operator's name for the server, or else the name that it reported, or else its program.
    pub server: Option<String>,
    /// The file name of the server's program.
    pub program: Option<String>,
    /// The client's name.
    pub client: Option<String>,
    /// The actor's id.
    pub actor: Option<String>,
    /// Its start record, or else its end record. Null if only runs name the session.
    pub location: Option<Location<'static>>,
}

impl Session {
    pub fn attribution(&self) -> Attribution<'_> {
        let Self { id, server, client, actor, .. } = self;
        Attribution {
            actor: actor.as_deref(),
            server: server.as_deref(),
            client: client.as_deref(),
            session_id: Some(id),
        }
    }

    /// Whether its records identify the server by more than its program.
    pub fn has_server_name(&self) -> bool {
        self.server.is_some() && self.server != self.program
    }

    /// The time of its first record.
    pub fn get_first_time(&self) -> Option<Timestamp> {
        self.started_at.or(self.ended_at)
    }
}

#[derive(Default)]
pub(super) struct SessionJoiner {
    sessions: HashMap<String, Session>,
    /// By session id, the server's name in the session's first definition record.
    listing_servers: HashMap<String, String>,
}

impl SessionJoiner {
    /// A second start or end of one session is a copy, and is ignored. `to_output` decodes a text of `event`.
    pub fn add_event(
        &mut self,
        event: &SessionEvent<'_>,
        location: Location<'static>,
        to_output: impl Fn(&Text<'_>) -> String,
    ) {
        let create_session = || Session { id: to_output(&event.session_id), ..Session::default() };
        let session = self.sessions.entry(event.session_id.decode().into_owned()).or_insert_with(create_session);
        let is_end = event.event == SessionPhase::SessionEnded;
        let time = if is_end { &mut session.ended_at } else { &mut session.started_at };
        if time.is_some() {
            return;
        }
        *time = Some(event.timestamp);
        if is_end {
            session.reason = event.reason.as_ref().map(&to_output);
            session.exit_code = event.exit_code.as_ref().and_then(|code| code.to_i128()?.try_into().ok());
        }
        if !is_end || session.location.is_none() {
            (session.location, session.transport) = (Some(location), Some(to_output(&event.transport)));
        }
        if let Some(program) = event.server.as_ref().and_then(|server| server.program.as_ref()) {
            session.program = Some(to_output(program));
        }
        let json = event.source.as_json();
        let Session { actor, server, client, .. } = session;
        for (attribute, name) in [(Attribute::Actor, actor), (Attribute::Server, server), (Attribute::Client, client)] {
            // The end record has what the handshake revealed after the start.
            let recorded =
                json.get(attribute.into()).and_then(|member| attribute.find_name(member).map(|it| to_output(&it)));
            if recorded.is_some() && (is_end || name.is_none()) {
                *name = recorded;
            }
        }
    }

    /// A session that was killed has the server's reported name only in its definitions and runs.
    pub fn add_definition(&mut self, record: &Definition<'_>, to_output: impl Fn(&Text<'_>) -> String) {
        if let Some(name) = record.server.as_ref().and_then(|server| server.display_name()) {
            self.listing_servers.entry(record.session_id.decode().into_owned()).or_insert_with(|| to_output(name));
        }
    }

    /// The sessions, ordered by their first time.
    pub fn finish(mut self) -> Vec<Session> {
        for (id, name) in self.listing_servers {
            if let Some(session) = self.sessions.get_mut(&id).filter(|session| !session.has_server_name()) {
                session.server = Some(name);
            }
        }
        let mut sessions: Vec<_> = self.sessions.into_values().collect();
        sessions.sort_unstable_by(|a, b| (a.get_first_time(), &a.id).cmp(&(b.get_first_time(), &b.id)));
        sessions
    }
}
