//! A period of recording, from its `session_started` record to its `session_ended` record.

use std::fmt;

use super::error::WriteError;
use super::input::Call;
use super::redaction_log::RedactionLog;
use super::run::Context;
use super::sanitize::{SanitizedCall, Sanitizer, Target};
use super::session_id::SessionId;
use super::truncate;
use crate::json::{Json, Object, Text};
use crate::layout::SESSION_LEDGER;
use crate::record::extra::{Actor, HttpRequest, Server};
use crate::record::session::{SessionEvent, SessionPhase};
use crate::record::{Field, V1};

/// The limit on each string of a session record. A field that is longer than `MAX_FIELD_BYTES` after that is omitted.
const MAX_STRING_BYTES: usize = 1024;
const MAX_FIELD_BYTES: usize = 8 << 10;

/// Writes the two records of a session. Create it with [`Writer::create_session`](crate::Writer::create_session).
///
/// ```
/// use auditline::{Call, Ending, Writer};
/// # let directory = tempfile::tempdir()?;
///
/// let audit = Writer::open(directory.path())?;
/// let mut session = audit.create_session("embedded");
/// session.start()?;
/// let mut call = Call::new("forecast");
/// call.session_id = Some(session.id());
/// audit.start(call)?.finish(Ending::returned(false))?;
/// session.end("client_closed", None)?;
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct Session {
    context: Context,
    id: SessionId,
    /// The start record, with the time of the session's creation. Its fields are redacted.
    event: SessionEvent<'static>,
    last_written: Option<SessionPhase>,
}

impl Session {
    pub(super) fn new(context: &Context, transport: &'static str) -> Self {
        let (id, timestamp) = (SessionId::generate(), context.clock.read().timestamp);
        let event =
            SessionEvent::new(V1, id.to_string().into(), SessionPhase::SessionStarted, timestamp, transport.into());
        let event = event.with_recorder_version(Some(env!("CARGO_PKG_VERSION").into()));
        Self { context: context.clone(), id, event, last_written: None }
    }

    /// The id that the session's calls and definitions refer to.
    pub fn id(&self) -> SessionId {
        self.id
    }

    /// The last record that was written, if any.
    pub fn phase(&self) -> Option<SessionPhase> {
        self.last_written
    }

    /// Whether the session has a `client`.
    pub fn has_client(&self) -> bool {
        self.event.client.is_some()
    }

    /// Whether the session has a `server` with a `name`.
    pub fn has_server_name(&self) -> bool {
        self.event.server.as_ref().is_some_and(|server| server.name.is_some())
    }

    /// Copies the `client` of `call`, and its custom fields `server`, `actor` and `http`, to the records that are not
    /// yet written. They are redacted as in a run of `call`. A field that `call` lacks keeps its value.
    pub fn update_peers(&mut self, call: &Call<'_>) {
        let (_, SanitizedCall { client, extra, .. }) =
            Sanitizer::for_call(call, self.context.policy.clone(), &mut RedactionLog::default());
        let limit = |value: Json<'_>| {
            let truncated = Json::from_valid(truncate::truncate_strings(&value, MAX_STRING_BYTES));
            let redacted = self.context.policy.options.rules.json(&truncated);
            (redacted.as_str().len() <= MAX_FIELD_BYTES).then(|| redacted.into_owned())
        };
        let extra = extra.as_json();
        let [server, actor, http] = ["server", "actor", "http"].map(|key| extra.get(key).and_then(limit));
        let client = client.and_then(|client| Object::new(limit(client.into())?));
        let event = &mut self.event;
        event.client = client.or(event.client.take());
        replace_field(&mut event.server, server.as_ref().and_then(decode_field::<Server<'_>>));
        replace_field(&mut event.actor, actor.as_ref().and_then(decode_field::<Actor<'_>>));
        replace_field(&mut event.http, http.as_ref().and_then(decode_field::<HttpRequest<'_>>));
    }

    /// Writes `session_started`, unless it is written.
    pub fn start(&mut self) -> Result<(), WriteError> {
        if self.last_written.is_none() { self.append(self.event.clone()) } else { Ok(()) }
    }

    /// Writes each of `session_started` and `session_ended`, unless it is written.
    pub fn end(&mut self, reason: &str, exit_code: Option<i32>) -> Result<(), WriteError> {
        self.start()?;
        if self.last_written == Some(SessionPhase::SessionEnded) {
            return Ok(());
        }
        let log = &mut RedactionLog::default();
        let reason = Sanitizer::for_operator(self.context.policy.clone()).sanitize_string(
            Text::from(reason),
            "/reason",
            Target::Operator,
            log,
        );
        self.append(SessionEvent {
            event: SessionPhase::SessionEnded,
            timestamp: self.context.clock.read().timestamp,
            reason: Some(reason),
            exit_code: exit_code.map(|code| i64::from(code).into()),
            ..self.event.clone()
        })
    }

    fn append(&mut self, event: SessionEvent<'_>) -> Result<(), WriteError> {
        let tree = &self.context.tree;
        let appended_line = tree.append(SESSION_LEDGER, &truncate::build_line(|output| event.write(output)))?;
        self.last_written = Some(event.event);
        tree.sync_if_required(&appended_line)
    }
}

fn decode_field<'a, T: Field<'a>>(value: &'a Json<'_>) -> Option<T::Owned> {
    T::decode(value.as_str()).ok().map(T::to_static)
}

fn replace_field<T>(field: &mut Option<T>, value: Option<T>) {
    *field = value.or(field.take());
}

impl fmt::Debug for Session {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Session").field("id", &self.id).finish_non_exhaustive()
    }
}
