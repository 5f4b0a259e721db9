//! The scrubbed values of a run that both the ECS and the OTLP feed have.

use std::borrow::Cow;

use auditline::json::Text;
use auditline::record::extra::{StartedExtra, TerminalExtra};
use auditline::{Digest, RunId};
use auditline_evidence::{LoadedRun, RunContext};

use crate::personal::{Scrubber, TextKind};
use crate::reason::find_reason;

/// In each text, a lone surrogate is U+FFFD, because many parsers reject it.
pub(super) struct RunFields<'r> {
    pub tool: Cow<'r, str>,
    pub context: RunContext<'r>,
    pub error_type: Option<Cow<'r, str>>,
    /// The error message, or why the outcome is `unknown`.
    pub outcome_reason: Option<Cow<'r, str>>,
    /// The code of a JSON-RPC error.
    pub error_code: Option<i128>,
    pub interface: Option<Cow<'r, str>>,
    pub source_reference: Option<Cow<'r, str>>,
    pub request_id: Option<Cow<'r, str>>,
    pub protocol_version: Option<Cow<'r, str>>,
    pub client_version: Option<Cow<'r, str>>,
    pub server_version: Option<Cow<'r, str>>,
    /// Whether the recorder started the server, and so used stdio.
    pub is_child_process: bool,
    pub endpoint: Option<Cow<'r, str>>,
    pub peer_address: Option<Cow<'r, str>>,
    pub http_status: Option<u16>,
}

impl<'r> RunFields<'r> {
    pub(super) fn new(run: &'r LoadedRun<'_>, scrubber: &mut Scrubber<'_>) -> Self {
        let (started, context) = (run.started(), scrubber.scrub_context(run));
        let started_extra = started.map(StartedExtra::from_record).unwrap_or_default();
        let terminal_extra = run.terminal().map(TerminalExtra::from_record).unwrap_or_default();
        let server = terminal_extra.server.or(started_extra.server).unwrap_or_default();
        let http = started_extra.http.unwrap_or_default();
        let tool = scrubber.scrub_text(run.tool().decode(), TextKind::Name);
        let mut scrub = |text: Option<Text<'r>>, kind| Some(scrubber.scrub_text(text?.into_decoded(), kind));
        Self {
            tool,
            context,
            error_type: scrub(run.error_type(), TextKind::Name),
            outcome_reason: scrub(find_reason(run), TextKind::Message),
            error_code: terminal_extra.error_code.and_then(|code| code.to_i128()),
            interface: scrub(started.map(|started| started.interface.borrowed()), TextKind::Name),
            source_reference: scrub(
                started.map(|started| started.source_reference.borrowed()),
                TextKind::RecordField("source_reference"),
            ),
            request_id: scrub(
                started.and_then(|started| Some(started.request_id.as_ref()?.borrowed())),
                TextKind::RecordField("request_id"),
            ),
            protocol_version: scrub(
                started.and_then(|started| Some(started.protocol_version.as_ref()?.borrowed())),
                TextKind::RecordField("protocol_version"),
            ),
            client_version: scrub(
                started.and_then(|started| started.client.as_ref()?.get("version")?.into_text()),
                TextKind::Name,
            ),
            server_version: scrub(server.version, TextKind::Name),
            is_child_process: server.program.is_some(),
            endpoint: scrub(http.endpoint, TextKind::Location),
            peer_address: scrub(http.peer_address, TextKind::RecordField("peer_address")),
            http_status: terminal_extra.http_status.and_then(|status| status.to_i128()?.try_into().ok()),
        }
    }
}

pub(super) fn decode_text<'t>(text: &'t Option<Text<'_>>) -> Option<Cow<'t, str>> {
    text.as_ref().map(Text::decode)
}

/// The ids of a run's span, in hexadecimal. They are parts of the SHA-256 of the run id, so they are the same in
/// every export.
pub(super) struct SpanIds(String);

impl SpanIds {
    pub(super) fn new(run_id: RunId) -> Self {
        Self(Digest::from_bytes(run_id.to_string().as_bytes()).to_string())
    }

    /// The trace id for a run that has no `traceparent`.
    pub(super) fn trace_id(&self) -> &str {
        &self.0[..32]
    }

    pub(super) fn span_id(&self) -> &str {
        &self.0[32..48]
    }
}
