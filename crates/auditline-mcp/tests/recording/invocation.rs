//! The user's intent, the model and the trace context in a request's `_meta`.

use serde_json::{Value, json};

use crate::harness::Harness;

const KEY: &str = "io.modelcontextprotocol/aiInvocation";

fn record_start(mut harness: Harness, arguments: Value, metadata: Value) -> Value {
    harness.exchange("tools/call", json!({"name": "t", "arguments": arguments, "_meta": metadata}), json!({}));
    harness.finish().remove(0).start
}

#[test]
fn invocation_is_read_from_objects_strings_and_codex_metadata() {
    let expected = json!({"user_intent": "Why?", "reason": "To see", "model": "m-1", "turn_id": "7"});
    let wrapped = json!({
        "userIntent": {"text": "Why?", "redacted": false}, "invocationReason": {"kind": "user_request", "text": "To see"},
        "model": {"name": "m-1", "provider": "p"}, "turnId": "7",
    });
    let plain = json!({"userIntent": "Why?", "invocationReason": "To see", "model": "m-1", "turnId": "7"});
    for (metadata, expected) in [
        (json!({KEY: wrapped, "x-codex-turn-metadata": {"model": "other"}}), expected.clone()),
        (json!({KEY: plain}), expected),
        (json!({"x-codex-turn-metadata": {"model": "m-1", "turn_id": "7"}}), json!({"model": "m-1", "turn_id": "7"})),
        (json!({KEY: {"userIntent": 7, "model": {"name": null}}}), Value::Null),
    ] {
        assert_eq!(record_start(Harness::new(), json!({}), metadata)["invocation"], expected);
    }
}

#[test]
fn intent_is_redacted_before_it_is_truncated() {
    let padding = "x ".repeat(2042);
    let invocation = json!({"userIntent": format!("{padding}correct horse battery and more"), "invocationReason": "use Zx81-from-argv"});
    let start = record_start(Harness::new(), json!({"password": "correct horse battery"}), json!({KEY: invocation}));
    let expected = json!({"user_intent": format!("{padding}[REDACTED] a[CUT 7 BYTES]"), "reason": "use [REDACTED]"});
    assert_eq!(start["invocation"], expected);
}

#[test]
fn free_texts_are_omitted_without_argument_values() {
    let harness = Harness::with_options(|recorder| recorder.options.omits_argument_values = true);
    let invocation = json!({"userIntent": "Her pay", "invocationReason": "It is in pay.csv", "model": "m-1"});
    let start = record_start(harness, json!({"path": "pay.csv"}), json!({KEY: invocation}));
    assert_eq!(start["invocation"], json!({"model": "m-1"}));
}

#[test]
fn trace_context_is_recorded_unchanged() {
    let metadata =
        json!({"traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", "tracestate": "a=1"});
    assert_eq!(record_start(Harness::new(), json!({"token": "k-123456"}), metadata.clone())["context"], metadata);
}
