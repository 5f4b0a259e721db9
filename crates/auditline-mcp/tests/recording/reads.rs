//! The runs of `resources/read` and `prompts/get`.

use std::fs;

use auditline::layout::ledger_file_name;
use serde_json::json;

use crate::evidence::list_outcomes;
use crate::harness::{Harness, format_request};

#[test]
fn resource_is_a_run_with_its_uri_and_parts() {
    let mut harness = Harness::with_options(|recorder| recorder.options.max_content_bytes = Some(100));
    let params = json!({"uri": "postgres://ann:hunter22@db/customers", "_meta": {"team": "hr"}});
    let contents = json!([
        {"uri": "db://1", "mimeType": "text/csv", "text": "id,hunter22"},
        {"uri": "db://2", "blob": "AAEC"},
    ]);
    harness.exchange("resources/read", params, json!({"contents": contents}));
    let run = harness.finish().remove(0);
    let fields = ["tool", "interface", "source_reference"].map(|key| run.start[key].clone());
    assert_eq!(fields, ["resources/read", "mcp-resource", "postgres://db/customers"]);
    assert_eq!(run.start["input"], json!({"uri": "postgres://db/customers"}));
    assert_eq!(run.start["context"], json!({"team": "hr"}));
    let parts = json!([
        {"type": "resource", "size_bytes": 11, "mime_type": "text/csv", "content": "id,[REDACTED]"},
        {"type": "resource", "size_bytes": 3},
    ]);
    assert_eq!((run.format_outcome(), &run.end["response"]["parts"]), ("completed".into(), &parts));
}

#[test]
fn prompt_is_a_run_whose_retry_omits_the_request_state() {
    let mut harness = Harness::new();
    let mut params = json!({"name": "review", "arguments": {"file": "a.rs", "token": "k-123456"}});
    let question = json!({"resultType": "input_required", "requestState": "opaque-state", "inputRequests": {"q": {}}});
    harness.exchange("prompts/get", params.clone(), question);
    (params["requestState"], params["inputResponses"]) = (json!("opaque-state"), json!({"q": {"action": "accept"}}));
    let messages = json!([{"role": "user", "content": {"type": "text", "text": "Review"}}]);
    harness.exchange("prompts/get", params, json!({"messages": messages}));
    assert!(!harness.evidence.read_ledgers().contains("opaque-state"));
    let runs = harness.finish();
    let fields = ["tool", "interface", "source_reference"].map(|key| runs[1].start[key].clone());
    assert_eq!(fields, ["prompts/get", "mcp-prompt", "review"]);
    assert_eq!(runs[1].start["input"], json!({"name": "review", "arguments": {"file": "a.rs", "token": "[REDACTED]"}}));
    assert_eq!(runs[1].start["retry_of"], runs[0].start["run_id"]);
    assert_eq!(runs[1].end["response"]["parts"], json!([{"type": "text", "size_bytes": 6}]));
}

#[test]
fn uri_and_prompt_arguments_are_omitted_without_argument_values() {
    let mut harness = Harness::with_options(|recorder| recorder.options.omits_argument_values = true);
    harness.exchange("prompts/get", json!({"name": "review", "arguments": {"a": "salaries"}}), json!({"messages": []}));
    harness.send_to_server(format_request(2, "resources/read", json!({"uri": "file:///hr/salaries.csv"})));
    let error = json!({"code": -32002, "message": "not found: file:///hr/salaries.csv"});
    harness.send_to_client(format!("{}\n", json!({"id": 2, "error": error})));
    assert!(!harness.evidence.read_ledgers().contains("salaries"));
    let runs = harness.finish();
    assert_eq!([0, 1].map(|index| &runs[index].start["source_reference"]), ["review", "resources/read"]);
    assert_eq!(list_outcomes(&runs), ["completed", "failed JsonRpcError"]);
}

#[test]
fn read_is_refused_if_its_ledger_is_unwritable() {
    let mut harness = Harness::new();
    for method in ["resources/read", "prompts/get"] {
        fs::create_dir_all(harness.evidence.root().join("audit").join(ledger_file_name(method))).unwrap();
        harness.write_as_client(format_request(1, method, json!({"uri": "a://b", "name": "a"})));
        assert_eq!(harness.read_as_client()["error"]["code"], -32603);
    }
    assert_eq!(harness.close_client_output(), "");
}

#[test]
fn ambiguous_read_is_recorded_with_doubt() {
    for (line, tool) in [
        (r#"{"id":1,"method":"resources/read","params":{"uri":"a://1","uri":"a://2"}}"#, "resources/read"),
        (r#"{"id":1,"Method":"Resources/Read","params":{"uri":"a://1"}}"#, "resources/read"),
        (r#"{"id":1,"method":"prompts/get","method":"ping","params":{"name":"a"}}"#, "prompts/get"),
        (r#"{"id":1,"method":"prompts/get"}"#, "prompts/get"),
        (r#"{"id":1,"method":"resources\/read","params":{"uri":"a://1""#, "(unreadable)"),
    ] {
        let mut harness = Harness::new();
        harness.send_to_server(format!("{line}\n"));
        let [run] = &harness.finish()[..] else { panic!("expected 1 run for {line}") };
        assert!(run.start["tool"] == tool && run.start["doubt"].is_string(), "{line}: {}", run.start);
    }
}

#[test]
fn redacted_key_also_removes_the_source_reference() {
    let mut harness = Harness::with_options(|recorder| _ = recorder.options.rules.add_key("uri"));
    harness.exchange("resources/read", json!({"uri": "crm://patients/4711"}), json!({"contents": []}));
    assert!(!harness.evidence.read_ledgers().contains("patients"));
    assert_eq!(harness.finish()[0].start["source_reference"], "[REDACTED]");
}
