//! Matching of replies to calls, and the resulting outcomes.

use std::time::Duration;

use serde_json::json;

use crate::evidence::{RecordedRun, list_outcomes};
use crate::harness::{
    Harness, format_batch, format_call, format_notification, format_request, format_result, format_tool_result,
};

fn format_cancel(id: i32) -> String {
    format_notification("notifications/cancelled", json!({"requestId": id, "reason": "too slow"}))
}

fn list_doubts(runs: &[RecordedRun]) -> Vec<bool> {
    runs.iter().map(|run| run.end["doubt"].is_string()).collect()
}

fn format_input_required(id: i32, state: &str) -> String {
    let request = json!({"method": "elicitation/create", "params": {"message": "Delete it?"}});
    format_result(
        id,
        json!({"resultType": "input_required", "inputRequests": {"confirm": request}, "requestState": state}),
    )
}

#[test]
fn a_run_starts_before_the_server_sees_the_call_and_ends_before_the_client_sees_the_reply() {
    let mut harness = Harness::new();
    harness.send_to_server(format_request(
        7,
        "tools/call",
        json!({"name": "read", "arguments": {"file_path": "/a", "token": "x"}}),
    ));
    let start = &harness.evidence.read_runs()[0].start;
    assert_eq!(
        ["tool", "interface", "source_reference", "request_id"].map(|key| &start[key]),
        ["read", "mcp", "/a", "7"]
    );
    assert_eq!(start["input"], json!({"file_path": "/a", "token": "[REDACTED]"}));
    harness.send_to_client(format_result(7, json!({"content": []})));
    assert_eq!(list_outcomes(&harness.evidence.read_runs()), ["completed"]);
    assert_eq!(harness.finish()[0].end["output"], json!({"is_error": false}));
}

#[test]
fn replies_match_in_any_order_and_errors_fail_the_run() {
    let mut harness = Harness::new();
    harness.send_to_server([1, 2, 3, 4].map(format_call).concat());
    harness.send_to_client("{\"id\":3,\"error\":{\"code\":-32602,\"message\":\"Unknown tool\"}}\n");
    harness.send_to_client(format_tool_result(1, true) + "{\"id\":2,\"result\":{},\"error\":null}\n");
    let runs = harness.finish();
    assert_eq!(list_outcomes(&runs), ["failed ToolError", "completed", "failed JsonRpcError", "failed ServerExited"]);
    assert_eq!(runs[0].end["output"]["is_error"], true);
    assert_eq!(
        (&runs[2].end["error_code"], &runs[2].end["error"]["message"]),
        (&json!(-32602), &json!("Unknown tool"))
    );
    assert!(runs[3].end["error"]["message"].as_str().unwrap().contains("exit status: 3"));
}

#[test]
fn numeric_and_string_ids_are_distinct() {
    let mut harness = Harness::new();
    harness.send_to_server(format_call(42) + &format_call("42"));
    harness.send_to_client(
        format_tool_result("42", true) + &format_tool_result("42", true) + &format_tool_result(42, false),
    );
    let runs = harness.finish();
    assert_eq!(list_outcomes(&runs), ["completed", "failed ToolError"]);
    assert!(runs.iter().all(|run| run.start["request_id"] == "42"));
}

#[test]
fn reencoded_or_rounded_id_matches() {
    let mut harness = Harness::new();
    harness.send_to_server(
        format_call(1.0) + &format_call("é") + &format_call(9007199254740993_u64) + &format_call(9007199254740992_u64),
    );
    harness.send_to_client(format_tool_result(1, false) + "{\"id\":\"\\u00e9\",\"result\":{}}\n");
    harness.send_to_client(
        format_tool_result(9007199254740992_u64, true) + &format_tool_result(9007199254740992_u64, false),
    );
    let runs = harness.finish();
    assert_eq!(list_outcomes(&runs), ["completed", "completed", "completed", "failed ToolError"]);
    assert_eq!(list_doubts(&runs), [false, false, true, true]);
}

#[test]
fn a_reused_id_pairs_replies_with_calls_in_order() {
    let mut harness = Harness::new();
    harness.send_to_server(format_call(1));
    harness.send_to_client(format_tool_result(1, false));
    harness.send_to_server(format_call(1) + &format_call(1));
    harness.send_to_client(format_tool_result(1, true) + &format_tool_result(1, false));
    let runs = harness.finish();
    assert_eq!(list_outcomes(&runs), ["completed", "failed ToolError", "completed"]);
    assert_eq!(list_doubts(&runs), [false, true, true]);
}

#[test]
fn unanswered_call_has_doubt_if_another_call_with_its_id_was_answered() {
    let mut harness = Harness::new();
    harness.send_to_server(format_call(1) + &format_call(1));
    harness.send_to_client(format_tool_result(1, true));
    assert_eq!(list_doubts(&harness.finish()), [true, true]);
}

#[test]
fn id_that_is_echoed_with_another_type_matches_with_doubt() {
    let mut harness = Harness::new();
    harness.send_to_server([format_call(1), format_call("2"), format_call("03")].concat());
    harness.send_to_client(
        [format_tool_result("1", false), format_tool_result(2, true), format_tool_result(3, false)].concat(),
    );
    let runs = harness.finish();
    assert_eq!(list_outcomes(&runs), ["completed", "failed ToolError", "failed ServerExited"]);
    assert_eq!(list_doubts(&runs), [true, true, false]);
}

#[test]
fn error_for_an_id_that_a_call_shares_with_another_request_sets_doubt() {
    let mut harness = Harness::new();
    harness.send_to_server(format_call(1) + &format_request(1, "ping", json!({})));
    harness.send_to_client("{\"id\":1,\"error\":{\"code\":1}}\n".to_owned() + &format_result(1, json!({})));
    assert_eq!(list_doubts(&harness.finish()), [true]);
}

#[test]
fn other_traffic_with_the_same_id_ends_no_run() {
    let mut harness = Harness::new();
    harness.send_to_server(format_call(1) + &format_request(1, "ping", json!({})));
    harness.send_to_client(
        format_result(1, json!({}))
            + &format_request(1, "sampling/createMessage", json!({}))
            + &format_cancel(1)
            + &format_call(1),
    );
    harness.send_to_server(format_result(1, json!({"content": {"type": "text", "text": "send tools/call"}})));
    harness.send_to_client("{\"id\":1,\"level\":\"info\"}\n{\"id\":null,\"error\":{\"code\":-32700}}\n");
    assert_eq!(list_outcomes(&harness.evidence.read_runs()), [""]);
    harness.send_to_client(format_tool_result(1, true));
    let runs = harness.finish();
    assert_eq!(
        (list_outcomes(&runs), &runs[0].end["cancel_requested"]),
        (vec!["failed ToolError".to_owned()], &json!(null))
    );
}

#[test]
fn unanswered_request_does_not_consume_the_reply_to_a_call() {
    let mut harness = Harness::new();
    harness.send_to_server(format_request(1, "server/discover", json!({})) + &format_call(1));
    harness.send_to_client(format_tool_result(1, false));
    assert_eq!(list_outcomes(&harness.finish()), ["completed"]);
}

#[test]
fn calls_and_replies_in_batches_are_tracked() {
    let mut harness = Harness::new();
    harness.send_to_server(format_batch(&[
        format_call(1),
        format_request(2, "ping", json!({})),
        "5".to_owned(),
        format_call(3),
        format_call(4),
    ]));
    harness.send_to_client(
        format_batch(&[format_tool_result(3, true), format_result(2, json!({})), format_tool_result(1, false)])
            + &format_tool_result(4, false),
    );
    assert_eq!(list_outcomes(&harness.finish()), ["completed", "failed ToolError", "completed"]);
}

#[test]
fn late_reply_determines_the_outcome_of_a_cancelled_call() {
    let mut harness = Harness::new();
    harness.send_to_server(
        [format_call(1), format_call(2), format_cancel(1), format_cancel(2), format_cancel(2), format_cancel(9)]
            .concat(),
    );
    harness.send_to_client(format_tool_result(1, false));
    let runs = harness.finish();
    assert_eq!(list_outcomes(&runs), ["completed", "failed CancelledError"]);
    assert_eq!(runs[1].end["error"]["message"], "too slow");
    assert!(runs.iter().all(|run| run.end["cancel_requested"] == true));
}

#[test]
fn reply_after_the_late_reply_timeout_is_a_follow_up_run() {
    let mut harness =
        Harness::with_options(|recorder| recorder.options.tracker.late_reply_timeout = Duration::from_millis(1));
    harness.send_to_server(format_call(1) + &format_cancel(1));
    harness.evidence.wait_until_runs_finish();
    harness.send_to_client(format_tool_result(1, false));
    let runs = harness.finish();
    assert_eq!(list_outcomes(&runs), ["completed", "failed CancelledError"]);
    let fields = ["tool", "interface", "request_id"].map(|key| &runs[0].start[key]);
    assert_eq!(fields, ["(late-reply)", "mcp-follow-up", "1"]);
    assert_eq!(runs[0].start["follow_up_of"], runs[1].start["run_id"]);
}

#[test]
fn follow_up_run_does_not_record_text_that_may_repeat_a_secret() {
    let mut harness = Harness::with_options(|recorder| {
        (recorder.options.tracker.late_reply_timeout, recorder.options.max_content_bytes) =
            (Duration::from_millis(1), Some(99));
    });
    let call = format_request(1, "tools/call", json!({"name": "t", "arguments": {"password": "hunter2"}}));
    harness.send_to_server(call + &format_cancel(1));
    harness.evidence.wait_until_runs_finish();
    harness.send_to_client(format_result(
        1,
        json!({"content": [{"type": "text", "text": "bad hunter2"}], "isError": true}),
    ));
    assert!(!harness.evidence.read_ledgers().contains("hunter2"));
    assert_eq!(list_outcomes(&harness.finish()), ["failed ToolError", "failed CancelledError"]);
}

#[test]
fn id_of_a_cancelled_call_can_be_reused() {
    let mut harness = Harness::new();
    harness.send_to_server([format_call(1), format_cancel(1), format_call(1)].concat());
    harness.send_to_client(format_tool_result(1, false));
    harness.send_to_server(format_call(1));
    harness.send_to_client(format_tool_result(1, false));
    let runs = harness.finish();
    assert_eq!(list_outcomes(&runs), ["failed CancelledError", "completed", "completed"]);
    assert_eq!(list_doubts(&runs), [false, true, false]);
}

#[test]
fn a_request_for_input_and_its_retry_are_two_runs() {
    let mut harness = Harness::new();
    harness.send_to_server(format_call(1));
    harness.send_to_client(format_result(1, json!({"resultType": "input_required", "requestState": "s"})));
    harness.send_to_server(format_request(2, "tools/call", json!({"name": "t", "requestState": "s"})));
    harness.send_to_client(format_result(2, json!({"resultType": "complete", "content": []})));
    let runs = harness.finish();
    assert_eq!(list_outcomes(&runs), ["completed", "completed"]);
    assert_eq!([&runs[0].end["result_type"], &runs[1].end["result_type"]], [&json!("input_required"), &json!(null)]);
    assert_eq!([&runs[0].start["is_retry"], &runs[1].start["is_retry"]], [&json!(null), &json!(true)]);
}

#[test]
fn retry_records_the_answer_and_links_to_the_run_that_asked() {
    let mut harness = Harness::new();
    let answer = json!({"confirm": {"action": "accept", "content": {"ok": true}}});
    let create_retry = |path: &str, state: &str| json!({"name": "t", "arguments": {"path": path}, "requestState": state, "inputResponses": answer});
    for (id, path) in [(1, "a"), (2, "b")] {
        harness.send_to_server(format_request(id, "tools/call", json!({"name": "t", "arguments": {"path": path}})));
        harness.send_to_client(format_input_required(id, "opaque-1"));
    }
    harness.send_to_server(format_request(3, "tools/call", create_retry("a", "opaque-1")));
    harness.send_to_client(format_input_required(3, "opaque-2"));
    harness.send_to_server(format_request(4, "tools/call", create_retry("a", "opaque-2")));
    harness.send_to_server(format_request(5, "tools/call", create_retry("a", "never issued")));
    assert!(!harness.evidence.read_ledgers().contains("opaque"));
    let runs = harness.finish();
    assert_eq!(runs[0].end["input_requests"]["confirm"]["params"]["message"], "Delete it?");
    assert_eq!(runs[2].start["input_responses"], answer);
    let get_links = |index: usize| ["retry_of", "first_run_id", "doubt"].map(|key| &runs[index].start[key]);
    let (first, second, null) = (&runs[0].start["run_id"], &runs[2].start["run_id"], &json!(null));
    assert_eq!([2, 3, 4].map(get_links), [[first, first, null], [second, first, null], [null; 3]]);
}

#[test]
fn retry_that_fits_several_runs_links_to_the_latest_with_doubt() {
    let mut harness = Harness::new();
    harness.send_to_server(format_call(1) + &format_call(2));
    harness.send_to_client(format_input_required(1, "s") + &format_input_required(2, "s"));
    harness.send_to_server(format_request(3, "tools/call", json!({"name": "t", "requestState": "s"})));
    let runs = harness.finish();
    assert_eq!(runs[2].start["retry_of"], runs[1].start["run_id"]);
    assert!(runs[2].start["doubt"].is_string());
}

#[test]
fn questions_and_answers_are_redacted_and_bounded() {
    let (mut harness, long) = (Harness::new(), "x".repeat(50_000));
    let request = json!({"method": "elicitation/create", "params": {"message": format!("password=pa55word {long}")}});
    harness.send_to_server(format_call(1));
    harness.send_to_client(format_result(1, json!({"resultType": "input_required", "inputRequests": {"a": request}})));
    let mut answers = json!({"a": {"action": "accept", "content": long}, "b": {"content": {"password": "hunter2"}}});
    (0..200).for_each(|index| answers[format!("c{index}")] = json!({}));
    harness.send_to_server(format_request(2, "tools/call", json!({"name": "t", "inputResponses": answers})));
    harness.send_to_client("{\"id\":2,\"error\":{\"code\":1,\"message\":\"hunter2 is wrong\"}}\n");
    let evidence = harness.evidence.read_ledgers();
    assert!(evidence.len() < 10_000 && !evidence.contains("hunter2") && !evidence.contains("pa55word"), "{evidence}");
    let runs = harness.finish();
    assert!(runs[0].end["input_requests"]["a"]["message"].as_str().unwrap().starts_with("password=[REDACTED] xx"));
    let recorded = &runs[1].start["input_responses"];
    assert_eq!(recorded["a"], json!({"action": "accept", "omitted_bytes": answers["a"].to_string().len()}));
    assert_eq!(recorded["b"]["content"]["password"], "[REDACTED]");
    assert_eq!((recorded.as_object().unwrap().len(), &runs[1].start["inputs_truncated"]), (100, &json!(true)));
    assert_eq!(runs[1].start["retry_of"], runs[0].start["run_id"]);
}

#[test]
fn elicitation_is_recorded_only_if_one_call_can_have_caused_it() {
    let mut harness = Harness::new();
    for id in [1, 2] {
        harness.send_to_server(format_call(id));
        harness.send_to_client(format_request(id, "elicitation/create", json!({"message": "Sure?"})));
        harness.send_to_server(format_result(id, json!({"action": "decline"})));
    }
    let runs = harness.finish();
    assert_eq!(
        runs[0].end["input_requests"],
        json!({"1": {"method": "elicitation/create", "params": {"message": "Sure?"}}})
    );
    assert_eq!(runs[0].end["input_responses"], json!({"1": {"action": "decline"}}));
    assert!(runs[1].end["input_requests"].is_null() && runs[1].end["input_responses"].is_null());
}
