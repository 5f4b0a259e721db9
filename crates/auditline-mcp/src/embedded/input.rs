//! What a server supplies besides the messages and the writer's own inputs.

use auditline::json::{Json, Object, Text};
use auditline::record::extra::{Actor, HttpRequest, StartedExtra};
use auditline::{Call, Timestamp};

use super::error::AuditError;
use crate::tracker::{Exception, ExchangeId, parse_leniently};

/// The input of a step of a plain run. A run that starts with a `time` takes all its times from its steps, and any
/// other run ignores them.
#[derive(Clone)]
pub struct Timed<T> {
    pub value: T,
    pub time: Option<Timestamp>,
}

impl<T> Timed<T> {
    /// `now_us` is in microseconds since the Unix epoch.
    pub fn new(value: T, now_us: Option<i64>) -> Result<Self, AuditError> {
        let convert = |micros| {
            Timestamp::from_unix_micros(micros)
                .ok_or_else(|| AuditError::InvalidInput(format!("the clock's value of {micros} µs is out of range")))
        };
        Ok(Self { value, time: now_us.map(convert).transpose()? })
    }
}

impl<T> From<T> for Timed<T> {
    fn from(value: T) -> Self {
        Self { value, time: None }
    }
}

/// What the server knows of a client's message, beyond its JSON.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct CallContext {
    /// On whose behalf the call is made. It replaces the actor of the options.
    pub actor: Option<Actor<'static>>,
    /// The server's own fields, recorded as `fields`.
    pub fields: Option<Object<'static>>,
    /// The `clientInfo`, unless the request or a handshake on this connection has one.
    pub client: Option<Json<'static>>,
    /// The protocol version, unless the request or a handshake on this connection has one.
    pub protocol_version: Option<Text<'static>>,
    /// The `serverInfo`, until the server reports one on this connection.
    pub server: Option<Json<'static>>,
    /// A part of the request that is not recorded, such as its headers. Its secrets are redacted wherever the run
    /// repeats them.
    pub unrecorded: Option<Json<'static>>,
    /// Why the server will not handle the message. Its calls are recorded, end with this exception, and are refused.
    pub rejection: Option<Exception>,
    /// The HTTP request that carried the message.
    pub http: Option<HttpRequest<'static>>,
    /// Why the transport's framing of the message is ambiguous.
    pub(crate) doubt: Option<&'static str>,
    /// Whether the transport announces a call, so that `doubt` is recorded even if the message has none.
    pub(crate) announces_call: bool,
    /// The HTTP exchange, and whether it is part of a session.
    pub(crate) exchange: Option<(ExchangeId, bool)>,
}

impl CallContext {
    pub(super) fn add_to_call(&self, call: &mut Call<'_>, extra: &mut StartedExtra<'_>) {
        (extra.actor, extra.fields) = (self.actor.clone(), self.fields.clone());
        extra.http = self.http.clone();
        extra.doubt = extra.doubt.take().or(self.doubt.map(Text::from));
        call.client = call.client.take().or_else(|| self.client.clone());
        call.protocol_version = call.protocol_version.take().or_else(|| self.protocol_version.clone());
        call.unrecorded = match (call.unrecorded.take(), &self.unrecorded) {
            (Some(metadata), Some(supplied)) => parse_leniently(&format!("[{metadata},{supplied}]")),
            (metadata, supplied) => metadata.or_else(|| supplied.clone()),
        };
    }
}
