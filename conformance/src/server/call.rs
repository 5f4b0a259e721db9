//! The steps of a server case, and what each call must record.

use auditline::json::{Json, Object, Text};
use auditline::layout::is_plain_tool_name;
use serde::Deserialize;

use super::calls_file::{ExpectedEvent, ListedCall};
use super::http::variation::{CredentialKind, Variation};
use super::listed_input;
use super::malformation::Malformation;
use crate::deserialize::parse_object;
use crate::verify::value::{REDACTED, REQUIRED_REDACTION_KEYS, SOURCE_KEYS};

/// The argument that identifies the record of a probe.
pub const MARKER_KEY: &str = "call_number";
/// The tool name of a probe, and the argument that carries planted secrets, which no real tool uses.
pub const PROBE_NAME: &str = "auditline_probe";
/// From this size, a call may exceed a limit of the server.
pub const MIN_LARGE_CALL_BYTES: usize = 64 << 10;

pub type Case = crate::case::Case<Steps>;

#[derive(Clone, Debug)]
pub struct Steps(pub(super) Vec<Step>);

#[derive(Clone, Debug)]
pub(super) enum Step {
    /// Sends all calls, then waits for the replies.
    Calls(Vec<ToolCall>),
    /// Sends the call and interrupts it: immediately, or after its `started` record if it is slow.
    Interrupt(Box<ToolCall>, Interruption),
    /// Sends each call twice while its ledger is unwritable, and then once to a new process with no obstacle.
    Unwritable(Vec<ToolCall>),
    /// Ends the server process, and starts another.
    Restart,
    /// Makes the rest of the case use new HTTP clients in this mode.
    Connect(HandshakeMode),
    /// The case cannot run, for this reason.
    Skip(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HandshakeMode {
    /// With `initialize`, up to 2025-11-25.
    Handshake,
    /// No handshake: each request carries the version and the client info in `_meta`.
    Stateless,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interruption {
    /// As the protocol version and the transport define cancellation.
    Cancel,
    Disconnect,
    DeleteSession,
}

#[derive(Clone, Debug, Default)]
pub(super) struct ToolCall {
    /// The JSON-RPC id. The client chooses one if this is `None`.
    pub id: Option<Json<'static>>,
    pub tool: String,
    pub arguments: Option<Object<'static>>,
    /// A value other than an object, which is sent instead of `arguments`.
    pub invalid_arguments: Option<Json<'static>>,
    pub malformation: Option<Malformation>,
    /// The expected members of `input`, except a user's own arguments.
    pub input: Object<'static>,
    /// The secret that is planted in `arguments`.
    pub secret: Option<String>,
    pub expectation: RecordExpectation,
    /// Whether the call is from the calls file. Any other call is to a tool that the server does not offer.
    pub is_listed: bool,
    pub is_slow: bool,
    /// The terminal event that the calls file expects.
    pub ends: Option<ExpectedEvent>,
    /// Whether the call is made alone and exactly as listed, so that `ends` is binding.
    pub is_unmodified: bool,
    /// Whether the next call of the step is sent only after this one's `started` record.
    pub awaits_start: bool,
    /// Which of the case's HTTP clients sends it.
    pub client_index: usize,
    pub variation: Option<Variation>,
    /// The kind of credential that it tests, and the secret to plant for it.
    pub credential: Option<(CredentialKind, String)>,
}

/// When a call must produce a record. One that succeeds always must.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum RecordExpectation {
    #[default]
    Required,
    /// Unless the server rejects the message as an invalid request, as it may for an unusual id.
    IfValid,
    /// Unless the transport discards the message, so that no reply has its id, as it may for a very large one.
    IfParsed,
    /// The server may reject the call, for example for a value that its parser cannot represent.
    Optional,
}

impl Steps {
    pub(super) fn has_unwritable_step(&self) -> bool {
        self.0.iter().any(|step| matches!(step, Step::Unwritable(_)))
    }

    /// Whether a step uses HTTP clients of its own, which are closed after the case.
    pub(super) fn has_own_clients(&self) -> bool {
        let is_connection_step =
            |step: &Step| matches!(step, Step::Connect(_) | Step::Interrupt(_, Interruption::DeleteSession));
        self.0.iter().any(is_connection_step) || self.calls().any(|call| call.client_index > 0)
    }

    pub(super) fn tests_credential(&self, expected: CredentialKind) -> bool {
        self.calls().any(|call| call.credential.as_ref().is_some_and(|(kind, _)| *kind == expected))
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.0.iter().flat_map(|step| match step {
            Step::Calls(calls) | Step::Unwritable(calls) => calls.as_slice(),
            Step::Interrupt(call, _) => std::slice::from_ref(&**call),
            Step::Restart | Step::Connect(_) | Step::Skip(_) => &[],
        })
    }

    pub(super) fn calls_mut(&mut self) -> impl Iterator<Item = &mut ToolCall> {
        self.0.iter_mut().flat_map(|step| match step {
            Step::Calls(calls) | Step::Unwritable(calls) => calls.as_mut_slice(),
            Step::Interrupt(call, _) => std::slice::from_mut(&mut **call),
            Step::Restart | Step::Connect(_) | Step::Skip(_) => &mut [],
        })
    }
}

impl ToolCall {
    /// Whether this is a probe with a tool name that a server may refuse or escape.
    pub fn is_unsafe_name_probe(&self) -> bool {
        !self.is_listed && !is_plain_tool_name(&self.tool)
    }

    /// Whether every server that records the call can read its name. Otherwise `tool` may be any placeholder.
    pub fn has_name(&self) -> bool {
        self.malformation.is_none_or(|malformation| malformation == Malformation::Arguments)
    }

    /// Whether a transport may reject the message by closing the connection.
    pub fn may_close_connection(&self) -> bool {
        self.expectation == RecordExpectation::IfParsed
            || self.malformation.is_some_and(|malformation| !malformation.is_request())
    }

    /// The value of `arguments` in the request.
    pub fn sent_arguments(&self) -> Option<&Json<'static>> {
        self.invalid_arguments.as_ref().or(self.arguments.as_deref())
    }

    /// The total length of its variable parts.
    pub fn size_bytes(&self) -> usize {
        let values = [self.id.as_ref(), self.sent_arguments(), Some(&self.input)];
        self.tool.len() + values.into_iter().flatten().map(|value| value.as_str().len()).sum::<usize>()
    }

    pub fn from_listed(listed: &ListedCall) -> Self {
        let arguments = Some(listed.build_arguments());
        let ListedCall { ends, slow: is_slow, .. } = *listed;
        Self { tool: listed.tool.clone(), arguments, is_listed: true, is_slow, ends, ..Self::default() }
    }

    /// Adds an argument with a secret under each required key and in a URL.
    pub fn with_secrets(mut self) -> Self {
        let build_argument = |value: &str, url: &str| {
            let members = REQUIRED_REDACTION_KEYS.map(|key| format!(r#""{key}":"{value}""#)).join(",");
            parse_object(format!(r#"{{{members},"url":"{url}"}}"#))
        };
        let secret = self.secret.take().unwrap_or_else(generate_secret);
        let sent = build_argument(&secret, &format!("https://ann:{secret}@example.test/data?sig={secret}"));
        self.arguments.get_or_insert_default().set(PROBE_NAME, Some(&sent));
        self.input.set(PROBE_NAME, Some(&build_argument(REDACTED, "https://example.test/data")));
        Self { secret: Some(secret), ..self }
    }

    /// Adds [`MARKER_KEY`] to a probe that has arguments.
    pub fn set_marker(&mut self, number: u32) {
        if let Some(arguments) = self.arguments.as_mut().filter(|_| !self.is_listed) {
            let number = Json::from_serialize(&number).ok();
            arguments.set(MARKER_KEY, number.as_ref());
            self.input.set(MARKER_KEY, number.as_ref());
        }
    }

    /// Returns the expected `input` and `source_reference` of the `started` record `found`.
    pub fn build_expectation(&self, found: &Json<'_>) -> (Object<'static>, Json<'static>) {
        let mut input = match self.arguments.as_ref().filter(|_| self.is_listed) {
            Some(sent) => listed_input::build_expected_input(sent, found.get("input").as_ref()),
            None => Object::default(),
        };
        self.input.members().for_each(|(key, value)| input.set(&key.decode(), Some(&value)));
        let is_string = |key: &&str| self.arguments.as_ref().and_then(|sent| sent.get(key)?.into_text()).is_some();
        let path = SOURCE_KEYS.into_iter().find(is_string).and_then(|key| input.get(key));
        let source_reference = path.unwrap_or_else(|| Text::from(self.tool.as_str()).into()).into_owned();
        (input, source_reference)
    }
}

/// The secret is random, so that a leak from an earlier run into the same root is not reported again.
pub fn generate_secret() -> String {
    format!("planted{:012x}", fastrand::u64(..1 << 48))
}
