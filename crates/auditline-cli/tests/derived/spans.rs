//! The OTLP feed. `cargo xtask ci feeds` also parses it with the official protobuf classes.

use serde_json::{Value, json};

use crate::evidence::RunFixture;
use crate::feeds::{PARENT_ID, SESSION_ID, TRACE_ID, create_attributed_call, create_oversized_call};
use crate::{Project, assert_contains_all, pluck};

/// Replaces the `KeyValue` list of `owner` with an object.
fn flatten_attributes(mut owner: Value) -> Value {
    let pairs = owner["attributes"].as_array().unwrap().iter().map(|pair| {
        (pair["key"].as_str().unwrap().to_owned(), pair["value"].as_object().unwrap().values().next().unwrap().clone())
    });
    owner["attributes"] = Value::Object(pairs.collect());
    owner
}

/// Returns all spans, each with the attributes of its resource as `resource`.
fn export_spans(project: &Project, options: &str) -> Value {
    let mut spans = Vec::new();
    for line in project.text(&format!("export otlp {options}")).lines() {
        assert!(line.len() < 1 << 20, "a request has {} bytes", line.len());
        for group in serde_json::from_str::<Value>(line).unwrap()["resourceSpans"].as_array().unwrap() {
            for span in group["scopeSpans"][0]["spans"].as_array().unwrap() {
                let mut span = flatten_attributes(span.clone());
                span["resource"] = flatten_attributes(group["resource"].clone())["attributes"].take();
                spans.push(span);
            }
        }
    }
    spans.into()
}

#[test]
fn tool_call_is_a_server_span_below_its_traceparent() {
    let expected = json!({
        // printf 20260830T010000000000Z_00000000000a0001 | sha256sum | cut -c 33-48
        "traceId": TRACE_ID, "spanId": "c1b000a91fae06e7", "parentSpanId": PARENT_ID, "flags": 0x301,
        "name": "tools/call read_file", "kind": 2,
        "startTimeUnixNano": "1788051600000000000", "endTimeUnixNano": "1788051600001500000",
        "resource": {"service.name": "files", "service.version": "2026-01-15", "host.name": "lab-1"},
        "attributes": {
            "mcp.method.name": "tools/call", "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "read_file",
            "jsonrpc.request.id": "7", "mcp.protocol.version": "2025-11-25", "mcp.session.id": SESSION_ID,
            "network.transport": "tcp", "network.protocol.name": "http", "client.address": "198.51.100.9",
            "http.response.status_code": "200", "user.id": "analyst-1", "user_agent.name": "desk",
            "user_agent.version": "1.2", "gen_ai.request.model": "model-4-20260514",
            "auditline.run_id": RunFixture(1, "").id(), "auditline.outcome": "completed", "auditline.interface": "mcp",
            "auditline.subject": "/data/wages.csv", "auditline.user_intent": "Compare the wages",
            "auditline.reason": "The table has them", "auditline.turn_id": "turn-7",
            "auditline.definition_sha256": "ab".repeat(32),
        },
    });
    let project = create_attributed_call();
    assert_eq!(export_spans(&project, "--host lab-1"), json!([expected]));
    assert_eq!(project.json("export ecs")["span"]["id"], expected["spanId"]);
    let arguments = &export_spans(&project, "--arguments")[0]["attributes"]["gen_ai.tool.call.arguments"];
    assert_eq!(arguments, r#"{"path":"/data/wages.csv"}"#);
}

#[test]
fn every_outcome_has_a_span_and_its_status() {
    let project = Project::with_all_outcomes();
    let error = json!({"type": "E", "message": "why"});
    let endings = [
        json!({"error": error, "output": {"is_error": true}}),
        json!({"error": error, "error_code": -32603}),
        json!({"error": error, "error_code": -32602}),
    ];
    for (hour, fields) in (30..).zip(endings) {
        let run = RunFixture(hour, "a");
        project.append("audit/a.jsonl", [run.started(json!({})), run.ended("failed", 1.0, fields)]);
    }
    let spans = export_spans(&project, "");
    let types =
        json!([null, "ValueError", "Blocked", "Timeout", "KeyboardInterrupt", null, "tool_error", "-32603", null]);
    assert_eq!(pluck(&spans, "/attributes/error.type"), types);
    assert_eq!(pluck(&spans, "/status/code"), json!([null, 2, 2, 2, 2, null, 2, 2, null]));
    assert_eq!(spans[1]["status"]["message"], "bad: very");
    assert_eq!(flatten_attributes(spans[2]["events"][0].clone())["attributes"]["auditline.decision"], "blocked");
    assert_eq!(spans[2]["attributes"]["auditline.refused"], true);
    assert_eq!(spans[5]["attributes"]["auditline.outcome"], "unfinished");
    assert_eq!(spans[5]["endTimeUnixNano"], spans[5]["startTimeUnixNano"]);
    let rejected = ["rpc.response.status_code", "auditline.outcome", "auditline.outcome_reason"];
    assert_eq!(rejected.map(|key| &spans[8]["attributes"][key]), ["-32602", "failed", "why"]);
    assert_contains_all(&project.run("export otlp").stderr, &["1 run is unfinished"]);
}

#[test]
fn resources_and_prompts_have_their_own_methods() {
    let project = Project::new();
    let calls = [
        (RunFixture(1, "resources/read"), "mcp-resource", "db://customers"),
        (RunFixture(2, "prompts/get"), "mcp-prompt", "summarize"),
        (RunFixture(3, "resources/read"), "mcp", "resources/read"),
    ];
    let started =
        calls.map(|(run, interface, it)| run.started(json!({"interface": interface, "source_reference": it})));
    let spans = export_spans(project.append("audit/t.jsonl", started), "");
    assert_eq!(pluck(&spans, "/name"), json!(["resources/read", "prompts/get summarize", "tools/call resources/read"]));
    assert_eq!(pluck(&spans, "/attributes/mcp.resource.uri"), json!(["db://customers", null, null]));
    assert_eq!(pluck(&spans, "/attributes/gen_ai.prompt.name"), json!([null, "summarize", null]));
    assert_eq!(pluck(&spans, "/attributes/gen_ai.operation.name"), json!([null, null, "execute_tool"]));
}

#[test]
fn invalid_traceparent_starts_a_new_trace() {
    let cases = [
        (format!("00-{TRACE_ID}-{PARENT_ID}-00"), true),
        (format!("01-{TRACE_ID}-{PARENT_ID}-01-later"), true),
        (format!("00-{TRACE_ID}-{PARENT_ID}-01-later"), false),
        (format!("ff-{TRACE_ID}-{PARENT_ID}-01"), false),
        (format!("00-{}-{PARENT_ID}-01", TRACE_ID.to_uppercase()), false),
        (format!("00-{:032}-{PARENT_ID}-01", 0), false),
        (format!("00-{TRACE_ID}-{:016}-01", 0), false),
        (format!("00-{TRACE_ID}-{PARENT_ID}"), false),
    ];
    let project = Project::new();
    for (hour, (traceparent, _)) in (0..).zip(&cases) {
        project
            .append("audit/t.jsonl", [RunFixture(hour, "t").started(json!({"context": {"traceparent": traceparent}}))]);
    }
    let spans = export_spans(&project, "");
    for (index, (traceparent, is_valid)) in cases.into_iter().enumerate() {
        let (trace_id, parent) = (spans[index]["traceId"].as_str().unwrap(), spans[index].get("parentSpanId"));
        assert_eq!((trace_id.len(), trace_id == TRACE_ID, parent.is_some()), (32, is_valid, is_valid), "{traceparent}");
    }
}

#[test]
fn requests_are_bounded_and_have_every_span() {
    let spans = export_spans(&Project::with_runs(4000), "");
    let ids =
        std::collections::BTreeSet::from_iter(spans.as_array().unwrap().iter().map(|it| it["spanId"].to_string()));
    assert_eq!((spans.as_array().unwrap().len(), ids.len()), (4000, 4000));
    let truncated =
        export_spans(&create_oversized_call(), "--arguments")[0]["attributes"]["auditline.truncated"].to_string();
    assert_contains_all(&truncated, &["\"gen_ai.tool.call.arguments\"", "\"status.message\"", "\"events\""]);
    assert_eq!(Project::with_all_outcomes().text("export otlp --since 2027-01-01"), "");
}
