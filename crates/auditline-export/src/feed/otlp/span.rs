//! Maps a run to an `mcp.server` span, and its server to a resource.

use std::borrow::Cow;

use auditline::Timestamp;
use auditline::record::extra::{PROMPT_INTERFACE, PROMPT_TOOL, RESOURCE_INTERFACE, RESOURCE_TOOL};
use auditline_evidence::{LoadedRun, Status};

use super::attributes::{AttributeWriter, write_attributes};
use crate::feed::json_writer::JsonWriter;
use crate::feed::run_fields::{RunFields, SpanIds, decode_text};
use crate::personal::{Scrubber, TextKind};
use crate::reason::is_error_result;
use crate::trace_context::TraceParent;

const SPAN_KIND_SERVER: u8 = 2;
const STATUS_CODE_ERROR: u8 = 2;
/// `SpanFlags`: the W3C flag `sampled`, whether the parent's origin is known, and whether the parent is remote.
const FLAG_SAMPLED: u32 = 0x1;
const FLAG_HAS_IS_REMOTE: u32 = 0x100;
const FLAG_IS_REMOTE: u32 = 0x200;

const TOOL_METHOD: &str = "tools/call";
/// The JSON-RPC codes that blame the request. The conventions do not count them as errors of a server span.
const CALLER_ERROR_CODES: [i128; 5] = [-32700, -32600, -32601, -32602, -32002];

const MAX_ARGUMENTS_BYTES: usize = 200_000;
const MAX_EVENTS_BYTES: usize = 64_000;

pub(super) fn write_resource(json: &mut JsonWriter<'_>, fields: &RunFields<'_>, host: Option<&str>) {
    write_attributes(json, |attributes| {
        attributes.add_name("service.name", decode_text(&fields.context.server).or(Some("unknown_service".into())));
        attributes.add_name("service.version", fields.server_version.as_ref());
        attributes.add_name("host.name", host);
    });
}

pub(super) fn write_span(
    json: &mut JsonWriter<'_>,
    run: &LoadedRun<'_>,
    fields: &RunFields<'_>,
    arguments: Option<&str>,
    scrubber: &mut Scrubber<'_>,
) {
    let (ids, traceparent) = (SpanIds::new(run.id), decode_text(&fields.context.traceparent));
    let parent = traceparent.as_deref().and_then(TraceParent::parse);
    json.write_plain("traceId", parent.map_or(ids.trace_id(), |parent| parent.trace_id));
    json.write_plain("spanId", ids.span_id());
    parent.inspect(|parent| json.write_plain("parentSpanId", parent.parent_id));
    let flags = parent.map_or(FLAG_SAMPLED, |parent| u32::from(parent.flags) | FLAG_IS_REMOTE);
    json.write_raw("flags", flags | FLAG_HAS_IS_REMOTE);

    let (method, target) = match fields.interface.as_deref() {
        Some(RESOURCE_INTERFACE) => (RESOURCE_TOOL, None),
        Some(PROMPT_INTERFACE) => (PROMPT_TOOL, fields.source_reference.as_deref()),
        _ => (TOOL_METHOD, Some(&*fields.tool)),
    };
    json.write_name("name", Some(target.map_or(method.to_owned(), |target| format!("{method} {target}"))));
    json.write_raw("kind", SPAN_KIND_SERVER);
    // The cast saturates, so a negative duration is 0.
    let duration_ns = run.terminal().map_or(0, |terminal| (terminal.duration_ms.to_f64() * 1e6).round() as u64);
    json.write_plain("startTimeUnixNano", to_unix_nanos(run.time));
    json.write_plain("endTimeUnixNano", to_unix_nanos(run.time).saturating_add(duration_ns));
    write_decision_events(json, run, scrubber);
    let error_type = find_error_type(run, fields);
    if error_type.is_some() {
        json.write_object("status", |json| {
            json.write_raw("code", STATUS_CODE_ERROR);
            json.write_text("message", fields.outcome_reason.as_ref());
        });
    }

    write_attributes(json, |attributes| {
        attributes.add_name("mcp.method.name", Some(method));
        match method {
            RESOURCE_TOOL => attributes.add_text("mcp.resource.uri", fields.source_reference.as_ref()),
            PROMPT_TOOL => attributes.add_name("gen_ai.prompt.name", target),
            _ => {
                attributes.add_name("gen_ai.operation.name", Some("execute_tool"));
                attributes.add_name("gen_ai.tool.name", target);
            }
        }
        let arguments_key = if method == TOOL_METHOD { "gen_ai.tool.call.arguments" } else { "auditline.input" };
        attributes.add_string(arguments_key, arguments, MAX_ARGUMENTS_BYTES);
        attributes.add_name("error.type", error_type.as_ref());
        add_standard_attributes(attributes, fields);
        add_custom_attributes(attributes, run, fields);
        attributes
            .add_text("auditline.outcome_reason", fields.outcome_reason.as_ref().filter(|_| error_type.is_none()));
    });
}

/// Returns `None` unless the conventions count the run as an error. An unfinished run may still be running.
fn find_error_type<'f>(run: &LoadedRun<'_>, fields: &'f RunFields<'_>) -> Option<Cow<'f, str>> {
    let recorded = fields.error_type.as_deref().filter(|_| run.status != Status::Unfinished)?;
    match fields.error_code {
        Some(code) => (!CALLER_ERROR_CODES.contains(&code)).then(|| code.to_string().into()),
        None => Some(if is_error_result(run) { "tool_error" } else { recorded }.into()),
    }
}

fn add_standard_attributes(attributes: &mut AttributeWriter<'_, '_>, fields: &RunFields<'_>) {
    let context = &fields.context;
    attributes.add_name("rpc.response.status_code", fields.error_code.map(|code| code.to_string()));
    attributes.add_name("jsonrpc.request.id", fields.request_id.as_ref());
    attributes.add_name("mcp.protocol.version", fields.protocol_version.as_ref());
    attributes.add_name("mcp.session.id", decode_text(&context.session_id));
    if fields.endpoint.is_some() {
        attributes.add_name("network.transport", Some("tcp"));
        attributes.add_name("network.protocol.name", Some("http"));
    } else if fields.is_child_process {
        attributes.add_name("network.transport", Some("pipe"));
    }
    attributes.add_name("client.address", fields.peer_address.as_ref());
    attributes.add_integer("http.response.status_code", fields.http_status);
    attributes.add_name("user.id", decode_text(&context.actor));
    attributes.add_name("user_agent.name", decode_text(&context.client));
    attributes.add_name("user_agent.version", fields.client_version.as_ref());
    attributes.add_name("gen_ai.request.model", decode_text(&context.model));
}

fn add_custom_attributes(attributes: &mut AttributeWriter<'_, '_>, run: &LoadedRun<'_>, fields: &RunFields<'_>) {
    let context = &fields.context;
    attributes.add_name("auditline.run_id", Some(run.id.to_string()));
    attributes.add_name("auditline.outcome", Some(run.status.as_str()));
    attributes.add_flag("auditline.refused", run.is_refused());
    attributes.add_name("auditline.interface", fields.interface.as_ref());
    attributes.add_text("auditline.subject", decode_text(&context.subject));
    attributes.add_text("auditline.user_intent", decode_text(&context.user_intent));
    attributes.add_text("auditline.reason", decode_text(&context.reason));
    attributes.add_name("auditline.turn_id", decode_text(&context.turn_id));
    attributes.add_name("auditline.definition_sha256", context.definition_sha256.map(|digest| digest.to_string()));
}

fn write_decision_events(json: &mut JsonWriter<'_>, run: &LoadedRun<'_>, scrubber: &mut Scrubber<'_>) {
    if run.decisions().next().is_none() {
        return;
    }
    json.write_objects("events", run.decisions(), MAX_EVENTS_BYTES, |json, event| {
        json.write_plain("timeUnixNano", to_unix_nanos(event.timestamp));
        json.write_plain("name", "auditline.security_decision");
        write_attributes(json, |attributes| {
            attributes.add_name("auditline.decision", Some(event.decision.as_str()));
            for (key, name) in [("auditline.stage", &event.stage), ("auditline.risk_type", &event.risk_type)] {
                attributes.add_name(key, Some(scrubber.scrub_text(name.decode(), TextKind::Name)));
            }
        });
    });
}

/// Clamps `time` to the range of a `fixed64`.
fn to_unix_nanos(time: Timestamp) -> u64 {
    u64::try_from(time.unix_micros()).unwrap_or(0).saturating_mul(1000)
}
