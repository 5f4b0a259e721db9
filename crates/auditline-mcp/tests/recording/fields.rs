//! The optional fields: client, server, actor, token counts and response parts.

use std::io::BufRead;
use std::time::Duration;

use auditline::record::extra::Actor;
use serde_json::{Value, json};

use crate::evidence::RecordedRun;
use crate::harness::{Harness, format_call, format_request, format_result, format_tool_result};

fn format_initialize() -> String {
    format_request(
        0,
        "initialize",
        json!({"protocolVersion": "2025-11-25", "clientInfo": {"name": "c", "version": "1"}}),
    )
}

fn format_initialize_result() -> String {
    format_result(0, json!({"protocolVersion": "2024-11-05", "serverInfo": {"name": "s", "version": "2"}}))
}

fn record_call(max_content_bytes: Option<usize>, params: Value, reply: Value) -> RecordedRun {
    let mut harness = Harness::with_options(|recorder| recorder.options.max_content_bytes = max_content_bytes);
    harness.send_to_server(format_request(1, "tools/call", params));
    harness.send_to_client(format_result(1, reply));
    harness.finish().remove(0)
}

fn record_text_parts(bytes: usize, texts: &[&str]) -> Value {
    let content: Vec<_> = texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
    let params = json!({"name": "t", "arguments": {"password": "hunter2"}});
    record_call(Some(bytes), params, json!({"content": content})).end["response"]["parts"].take()
}

#[test]
fn call_pipelined_after_initialize_records_the_handshake_fields() {
    let actor = Actor::new().with_id(Some("ann".into())).with_role(Some("analyst".into()));
    let mut harness = Harness::with_options(|recorder| recorder.options.actor = Some(actor));
    harness.write_as_client(format_initialize() + &format_call(1));
    harness.server_input.skip_until(b'\n').unwrap();
    harness.send_to_client(format_initialize_result());
    assert_eq!(harness.close_client_output(), format_call(1));
    let start = &harness.finish()[0].start;
    assert_eq!(start["protocol_version"], "2024-11-05");
    assert_eq!(start["client"], json!({"name": "c", "version": "1"}));
    assert_eq!(start["server"], json!({"name": "s", "version": "2", "program": "server"}));
    assert_eq!(start["actor"], json!({"id": "ann", "role": "analyst"}));
}

#[test]
fn call_is_forwarded_after_the_handshake_timeout() {
    let mut harness =
        Harness::with_options(|recorder| recorder.options.tracker.handshake_timeout = Duration::from_millis(1));
    harness.send_to_server(format_initialize() + &format_call(1));
    harness.send_to_client(format_initialize_result() + &format_tool_result(1, false));
    let run = &harness.finish()[0];
    assert_eq!([&run.start["protocol_version"], &run.end["server"]["name"]], [&json!(null), &json!("s")]);
}

#[test]
fn peer_fields_come_from_meta_without_a_handshake() {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientInfo": {"name": "c"},
        "progressToken": 1, "com.example/intent": "plan", "api_key": "k",
    });
    let server = |version| json!({"_meta": {"io.modelcontextprotocol/serverInfo": {"name": "s", "version": version}}});
    let mut harness = Harness::new();
    harness.send_to_server(format_request(0, "server/discover", json!({})));
    harness.send_to_client(format_result(0, server("1")));
    harness.send_to_server(format_request(1, "tools/call", json!({"name": "t", "_meta": meta})));
    harness.send_to_client(format_result(1, server("1")));
    harness.send_to_server(format_call(2));
    harness.send_to_client(format_result(2, server("2")));
    let runs = harness.finish();
    let start = &runs[0].start;
    assert_eq!(
        [&start["protocol_version"], &start["client"]["name"], &start["server"]["version"]],
        ["2026-07-28", "c", "1"]
    );
    assert_eq!(start["context"], json!({"com.example/intent": "plan", "api_key": "[REDACTED]"}));
    assert!(runs[0].end["server"].is_null() && runs[1].start["client"].is_null() && runs[1].start["context"].is_null());
    assert_eq!(runs[1].end["server"]["version"], "2");
}

#[test]
fn token_counts_come_from_the_result_or_else_the_request() {
    let params = json!({"name": "t", "_meta": {"input_tokens": 9, "output": 1}});
    assert_eq!(record_call(None, params.clone(), json!({})).end["tokens_used"], json!({"prompt": 9}));
    for meta in [
        json!({"usage": {"prompt_tokens": 5, "completion_tokens": 2}}),
        json!({"tokens_used": {"prompt": 5, "completion": 2}}),
        json!({"com.example/tokenUsage": {"inputTokens": 5, "outputTokens": 2}}),
        json!({"gen_ai.usage.input_tokens": 5, "gen_ai.usage.output_tokens": 2}),
    ] {
        let run = record_call(None, params.clone(), json!({"_meta": meta}));
        assert_eq!(run.end["tokens_used"], json!({"prompt": 5, "completion": 2}));
    }
}

#[test]
fn each_part_has_a_type_and_a_size_but_no_content() {
    let content = json!([
        {"type": "text", "text": "é\n"},
        {"type": "image", "data": "YWJjZA==", "mimeType": "image/png"},
        {"type": "resource", "resource": {"uri": "a:b", "blob": "YWJj", "mimeType": "a/b"}},
        {"type": "resource_link"},
    ]);
    let run = record_call(None, json!({"name": "t"}), json!({"content": content, "structuredContent": {"a": 1}}));
    let parts = json!([
        {"type": "text", "size_bytes": 3},
        {"type": "image", "size_bytes": 4, "mime_type": "image/png"},
        {"type": "resource", "size_bytes": 3, "mime_type": "a/b"},
        {"type": "resource_link", "size_bytes": 24},
        {"type": "structured", "size_bytes": 7},
    ]);
    assert_eq!(run.end["response"], json!({"parts": parts}));
    let many = record_call(None, json!({"name": "t"}), json!({"content": vec![json!({}); 130]})).end["response"].take();
    assert_eq!((many["parts"].as_array().unwrap().len(), &many["omitted_parts"]), (100, &json!(30)));
}

#[test]
fn parts_share_one_content_limit_and_truncate_at_character_boundaries() {
    let parts = json!([
        {"type": "text", "size_bytes": 3, "content": "abc"},
        {"type": "text", "size_bytes": 6, "content": "é", "truncated": true},
        {"type": "text", "size_bytes": 1, "content": "", "truncated": true},
    ]);
    assert_eq!(record_text_parts(6, &["abc", "ééé", "d"]), parts);
}

#[test]
fn truncation_leaks_no_partial_secret_and_respects_the_limit() {
    let text = r#"hunter2 Zx81-from-argv {"token":"t0ps3cret"} password=pa55word"#;
    for bytes in (1..75).step_by(2) {
        let parts = record_text_parts(bytes, &[text]);
        let content = parts[0]["content"].as_str().unwrap();
        assert!(
            content.len() <= bytes && !["hun", "Zx", "t0", "pa5"].iter().any(|part| content.contains(part)),
            "{content}"
        );
    }
    assert_eq!(
        record_text_parts(99, &[text])[0]["content"],
        r#"[REDACTED] [REDACTED] {"token":"[REDACTED]"} password=[REDACTED]"#
    );
}

#[test]
fn structured_content_is_redacted_and_binary_data_is_omitted() {
    let reply = json!({"content": [{"type": "audio", "data": "YWJj"}], "structuredContent": {"secret": [1]}});
    let parts = record_call(Some(99), json!({"name": "t"}), reply).end["response"]["parts"].take();
    assert_eq!([&parts[0]["content"], &parts[1]["content"]], [&json!(null), &json!(r#"{"secret":"[REDACTED]"}"#)]);
}

#[test]
fn command_line_secret_is_redacted_when_the_server_repeats_it() {
    let mut harness = Harness::new();
    harness.send_to_server(format_call(1));
    harness.send_to_client("{\"id\":1,\"error\":{\"code\":1,\"message\":\"Zx81-from-argv was refused\"}}\n");
    assert_eq!(harness.finish()[0].end["error"]["message"], "[REDACTED] was refused");
}

#[test]
fn error_result_keeps_its_reason_redacted_and_bounded_by_default() {
    let record_error = |mut reply: Value| {
        reply["isError"] = true.into();
        let mut end = record_call(None, json!({"name": "t", "arguments": {"password": "hunter2"}}), reply).end;
        assert_eq!([&end["error"]["type"], &end["output"]["is_error"]], [&json!("ToolError"), &json!(true)]);
        end["error"]["message"].take()
    };
    let create_text = |text: &str| json!({"type": "text", "text": text});
    let content = json!([create_text("Access denied"), {"type": "image", "data": "YQ=="}, create_text("for hunter2")]);
    assert_eq!(record_error(json!({"content": content})), "Access denied\nfor [REDACTED]");
    assert_eq!(record_error(json!({"structuredContent": {"token": "t"}})), r#"{"token":"[REDACTED]"}"#);
    assert_eq!(record_error(json!({})), "the tool returned an error result with no text");
    let prefix = "x ".repeat(2046);
    assert_eq!(record_error(json!({"content": [create_text(&format!("{prefix}hunter2"))]})), format!("{prefix}[RED…"));
}
