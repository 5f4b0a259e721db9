//! Maps a run to an interaction. A missing value is recorded as a gap, never inferred.

use auditline::Record;
use auditline::json::Text;
use auditline::record::Decision;
use auditline::record::extra::{self, StartedExtra, TerminalExtra};
use auditline_evidence::{LoadedRun, Location, Status};

use super::encode::{Fields, Name, UtcTime};
use super::gaps::Gap;
use super::interaction::*;
use super::options::OperatorDefaults;
use crate::reason::{find_reason, is_error_result};

impl<'a> Interaction<'a> {
    /// Maps `run`. Personal data is removed later, during encoding.
    pub(super) fn from_run(run: &'a LoadedRun<'a>, supplied: &'a OperatorDefaults) -> Self {
        let (started, terminal) = (run.started(), run.terminal());
        let started_extra = started.map(StartedExtra::from_record).unwrap_or_default();
        let terminal_extra = terminal.map(TerminalExtra::from_record).unwrap_or_default();
        let latency = terminal.map(|end| end.duration_ms.clone()).filter(|latency| latency.to_f64().is_finite());
        // A key of the same name in `_meta` is never replaced; the invocation then stays in `records`.
        let is_key_free = started_extra.context.as_ref().is_none_or(|meta| meta.get("invocation").is_none());
        let is_mapped = started_extra.invocation.is_some() && is_key_free;
        let invocation = started.filter(|_| is_mapped).and_then(|started| started.unknown_field("invocation"));
        let records = map_records(run, &started_extra, &terminal_extra, latency.is_some(), invocation.is_some());
        let tokens = terminal_extra.tokens_used.unwrap_or_default();
        let actor = map_actor(started_extra.actor, supplied);
        let server = terminal_extra.server.or(started_extra.server).unwrap_or_default();
        // The operator's name takes precedence over that of a program, which may be only `npx` or `python`.
        let is_named = server.alias.is_some() || server.name.is_some();
        let server_name =
            to_text(&supplied.server_name).filter(|_| !is_named).or_else(|| server.display_name().cloned());
        let target_server = TargetServer {
            name: server_name.map(ServerName),
            version: server.version.or_else(|| to_text(&supplied.server_version)).map(Name),
            endpoint: (started_extra.http.and_then(|http| http.endpoint).map(Endpoint::Recorded))
                .or_else(|| to_text(&supplied.server_endpoint).map(Endpoint::Supplied)),
        };
        let http_status = terminal_extra.http_status.and_then(|status| u64::try_from(status.to_i128()?).ok());
        // An analysis takes 200 without an error for a success, so the status must not contradict the outcome.
        let is_success = |status| status == 200 && run.error_type().is_none();
        let http_status = http_status.filter(|&status| is_success(status) == (run.status == Status::Completed));
        let status_code = http_status.or(terminal.and(derive_status_code(run)));
        let gaps = Gap::ALL.iter().copied().filter(|gap| match gap {
            Gap::ActorType => actor.kind.is_none(),
            Gap::ActorId => actor.id.is_none(),
            Gap::ActorRole => actor.role.is_none(),
            Gap::ServerName => target_server.name.is_none(),
            Gap::ServerVersion => target_server.version.is_none(),
            Gap::ServerEndpoint => target_server.endpoint.is_none(),
            Gap::Arguments => started.is_none(),
            Gap::Context => started_extra.context.is_none() && invocation.is_none(),
            Gap::ResponseTime => terminal.is_none(),
            Gap::Content => terminal_extra.response.is_none(),
            Gap::StatusCode => status_code.is_none(),
            Gap::Latency => latency.is_none(),
            Gap::Tokens => tokens.prompt.is_none() && tokens.completion.is_none(),
        });
        Self {
            gaps: gaps.collect(),
            interaction_id: run.id,
            timestamp: UtcTime(run.time),
            actor,
            target_server,
            request: Request {
                tool: Name(run.tool().borrowed()),
                arguments: started.map(|started| started.input.clone()).unwrap_or_default(),
                context: RequestContext { meta: started_extra.context.unwrap_or_default(), invocation },
            },
            response: Response {
                timestamp: terminal.map(|end| UtcTime(end.timestamp)),
                content: terminal_extra.response.unwrap_or_default().parts.into_iter().map(map_content).collect(),
                status_code,
                status_code_derived: http_status.is_none(),
            },
            metrics: Metrics {
                latency_ms: latency,
                tokens_used: TokensUsed { prompt: tokens.prompt, completion: tokens.completion },
            },
            error: run.error_type().map(|kind| CallError { kind, message: describe_error(run) }),
            outcome: run.status,
            outcome_reason: (run.status == Status::Unknown).then(|| find_reason(run).map(Reason)).flatten(),
            source: map_location(run.location()),
            records,
        }
    }
}

fn derive_status_code(run: &LoadedRun<'_>) -> Option<u64> {
    match run.status {
        Status::Completed => Some(200),
        Status::Blocked => Some(403),
        Status::Interrupted => Some(499),
        Status::Failed if run.is_refused() => Some(403),
        Status::Failed => Some(500),
        Status::Timeout => Some(504),
        Status::InputRequired => Some(202),
        Status::Unfinished | Status::Unknown => None,
    }
}

fn describe_error<'a>(run: &'a LoadedRun<'_>) -> Text<'a> {
    if let Some(reason) = find_reason(run) {
        return reason;
    }
    match (run.status, run.decisions().find(|decision| decision.decision == Decision::Blocked)) {
        (Status::Blocked, Some(block)) => format!("{} ({})", block.risk_type, block.stage).into(),
        (Status::Unfinished, _) => "the evidence holds no terminal event".into(),
        (Status::Failed, _) if is_error_result(run) => "the tool returned an error result".into(),
        _ => "the evidence gives no cause".into(),
    }
}

fn to_text(value: &Option<String>) -> Option<Text<'_>> {
    value.as_deref().map(Text::from)
}

/// A recorded actor is never merged with `supplied`, which may describe a different actor.
fn map_actor<'a>(recorded: Option<extra::Actor<'a>>, supplied: &'a OperatorDefaults) -> Actor<'a> {
    let (kind, id, role) = match recorded {
        Some(actor) => (actor.kind, actor.id, actor.role),
        None => (to_text(&supplied.actor_type), to_text(&supplied.actor_id), to_text(&supplied.actor_role)),
    };
    Actor { id: id.map(|id| ActorId { id, actor_type: kind.clone() }), kind, role }
}

fn map_content(part: extra::Part<'_>) -> Content<'_> {
    Content {
        kind: Name(part.kind),
        size_bytes: part.size_bytes,
        mime_type: part.mime_type.map(Name),
        text: part.content.map(Into::into),
        truncated: part.truncated,
    }
}

fn map_location<'a>(location: &'a Location<'_>) -> SourceLine<'a> {
    SourceLine {
        root: location.root.as_deref().map(|root| Name(root.into())),
        file: Name((*location.file).into()),
        line: location.line.unwrap_or_default(),
    }
}

/// Maps the durable records. A member is omitted from `fields` only if the interaction contains its full value.
fn map_records<'a>(
    run: &'a LoadedRun<'a>,
    started_extra: &StartedExtra<'_>,
    terminal_extra: &TerminalExtra<'_>,
    has_latency: bool,
    has_invocation: bool,
) -> Vec<SourceRecord<'a>> {
    let is_mapped_whole =
        |actor: &extra::Actor<'_>| actor.verified.is_none() && actor.unknown_fields().next().is_none();
    let has_full_actor = started_extra.actor.as_ref().is_some_and(is_mapped_whole);
    let has_full_response = terminal_extra.response.as_ref().is_some_and(|response| {
        let mut unknown = response.unknown_fields().chain(response.parts.iter().flat_map(extra::Part::unknown_fields));
        response.omitted_parts.is_none() && unknown.next().is_none()
    });
    let has_context = started_extra.context.is_some();
    let started_keys = [
        ("event", true),
        ("timestamp", true),
        ("input", true),
        ("context", has_context),
        ("actor", has_full_actor),
        ("invocation", has_invocation),
    ];
    let terminal_keys = [("timestamp", true), ("duration_ms", has_latency), ("response", has_full_response)];
    let mut previous = None;
    let durable = run.records.iter().filter_map(|line| {
        let (kind, mapped_keys): (_, &[_]) = match line.record {
            Record::Started(_) => (RecordKind::Started, &started_keys),
            Record::Terminal(_) => (RecordKind::Terminal, &terminal_keys),
            Record::Security(_) => (RecordKind::Security, &[]),
            Record::Snapshot(_) => (RecordKind::Snapshot, &[]),
            Record::Checkpoint(_) | Record::Span(_) => return None,
        };
        let is_first_of_kind = previous.replace(kind) != Some(kind);
        let mut omitted_keys = Vec::with_capacity(3 + mapped_keys.len());
        omitted_keys.extend(["schema_version", "run_id"]);
        omitted_keys.extend((line.record.tool() == Some(run.tool())).then_some("tool"));
        omitted_keys
            .extend(mapped_keys.iter().filter(|&&(_, is_mapped)| is_first_of_kind && is_mapped).map(|&(key, _)| key));
        let fields = Fields { record: line.record.source().as_json(), omitted_keys };
        Some(SourceRecord { kind, source: map_location(&line.location), fields })
    });
    durable.collect()
}
