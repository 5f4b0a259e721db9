//! A call that becomes a task stays one run until the task ends.

use std::time::Duration;

use serde_json::{Value, json};

use crate::evidence::list_outcomes;
use crate::harness::{Harness, format_call, format_notification, format_request, format_result};

fn create_task(id: &str, status: &str) -> Value {
    json!({"taskId": id, "status": status})
}

/// Starts one task for each of `ids`, in the format of 2026-07-28 if `is_extension` and of 2025-11-25 otherwise.
fn start_tasks(ids: &[&str], is_extension: bool) -> Harness {
    let mut harness = Harness::new();
    for &id in ids {
        harness.send_to_server(format_call(1));
        let created = json!({"resultType": "task", "taskId": id, "status": "working"});
        harness.send_to_client(format_result(
            1,
            if is_extension { created } else { json!({"task": create_task(id, "working")}) },
        ));
    }
    assert!(harness.evidence.read_runs().iter().all(|run| run.end.is_null()));
    harness
}

fn send_task_request(harness: &mut Harness, method: &str, task: &str, reply: Value) {
    harness.send_to_server(format_request(2, method, json!({"taskId": task})));
    harness.send_to_client(format_result(2, reply));
}

fn reject_task_request(harness: &mut Harness, method: &str, task: &str, code: i32, message: &str) {
    harness.send_to_server(format_request(2, method, json!({"taskId": task})));
    harness.send_to_client(format!("{}\n", json!({"id": 2, "error": {"code": code, "message": message}})));
}

#[test]
fn task_result_is_fetched_by_a_separate_request_in_2025() {
    let mut harness = start_tasks(&["a", "b"], false);
    send_task_request(&mut harness, "tasks/get", "a", create_task("a", "completed"));
    send_task_request(&mut harness, "tasks/result", "a", json!({"content": [{"type": "text", "text": "done"}]}));
    send_task_request(&mut harness, "tasks/result", "a", json!({"content": []}));
    harness.send_to_client(format_notification("notifications/tasks/status", create_task("b", "failed")));
    send_task_request(&mut harness, "tasks/result", "b", json!({"content": [], "isError": true}));
    let runs = harness.finish();
    assert_eq!(list_outcomes(&runs), ["completed", "failed ToolError"]);
    assert_eq!(runs[0].end["response"]["parts"], json!([{"type": "text", "size_bytes": 4}]));
    assert_eq!([&runs[0].end["task_id"], &runs[1].end["task_id"]], ["a", "b"]);
}

#[test]
fn status_determines_the_outcome_when_no_result_is_fetched() {
    let mut harness = start_tasks(&["a", "b", "c", "d"], false);
    send_task_request(
        &mut harness,
        "tasks/list",
        "",
        json!({"tasks": [create_task("a", "completed"), create_task("d", "input_required")]}),
    );
    harness.send_to_client(format_notification("notifications/tasks/status", create_task("b", "failed")));
    send_task_request(&mut harness, "tasks/cancel", "c", create_task("c", "cancelled"));
    let expected = ["completed", "failed TaskFailed", "failed CancelledError", "failed OutcomeUnknown"];
    assert_eq!(list_outcomes(&harness.finish()), expected);
}

#[test]
fn task_state_includes_the_outcome_in_2026() {
    let mut harness = start_tasks(&["a", "b", "c"], true);
    send_task_request(&mut harness, "tasks/get", "a", create_task("a", "input_required"));
    send_task_request(&mut harness, "tasks/update", "a", json!({"resultType": "complete"}));
    send_task_request(
        &mut harness,
        "tasks/get",
        "a",
        json!({"taskId": "a", "status": "completed", "result": {"content": []}}),
    );
    send_task_request(
        &mut harness,
        "tasks/get",
        "b",
        json!({"taskId": "b", "status": "completed", "result": {"isError": true}}),
    );
    harness.send_to_client(format_notification(
        "notifications/tasks",
        json!({"taskId": "c", "status": "failed", "error": {"code": 1}}),
    ));
    assert_eq!(list_outcomes(&harness.evidence.read_runs()), ["completed", "failed ToolError", "failed JsonRpcError"]);
}

#[test]
fn a_cancelled_task_may_still_complete() {
    let mut harness = start_tasks(&["a", "b"], true);
    send_task_request(&mut harness, "tasks/cancel", "a", json!({}));
    send_task_request(&mut harness, "tasks/cancel", "b", json!({}));
    send_task_request(&mut harness, "tasks/get", "a", json!({"taskId": "a", "status": "completed", "result": {}}));
    let runs = harness.finish();
    assert_eq!(list_outcomes(&runs), ["completed", "failed CancelledError"]);
    assert!(runs.iter().all(|run| run.end["cancel_requested"] == true));
}

#[test]
fn result_with_content_or_an_invalid_task_member_is_final() {
    let mut harness = Harness::new();
    harness.send_to_server(format_call(1) + &format_call(2));
    harness.send_to_client(format_result(
        1,
        json!({"content": [{"type": "text", "text": "made"}], "task": create_task("a", "working")}),
    ));
    harness.send_to_client(format_result(2, json!({"content": [], "task": "wash up"})));
    assert_eq!(list_outcomes(&harness.evidence.read_runs()), ["completed", "completed"]);
}

#[test]
fn fetch_error_is_the_outcome_only_if_it_can_be_the_error_of_the_call() {
    const EXPIRED: &str = "Failed to retrieve task: Task has expired";
    for (status, method, code, message, expected) in [
        ("completed", "tasks/result", -32602, EXPIRED, "completed"),
        ("completed", "tasks/result", -32603, "store is down", "completed"),
        ("failed", "tasks/result", -32602, EXPIRED, "failed TaskFailed"),
        ("failed", "tasks/result", -32602, "bad argument", "failed JsonRpcError"),
        ("working", "tasks/result", -32602, EXPIRED, "failed OutcomeUnknown"),
        ("working", "tasks/result", -32601, "Method not found", "failed OutcomeUnknown"),
        ("working", "tasks/result", -32603, "tool crashed", "failed JsonRpcError"),
        ("working", "tasks/get", -32603, "store is down", "failed OutcomeUnknown"),
    ] {
        let mut harness = start_tasks(&["a"], false);
        send_task_request(&mut harness, "tasks/get", "a", create_task("a", status));
        reject_task_request(&mut harness, method, "a", code, message);
        assert_eq!(list_outcomes(&harness.finish()), [expected], "{status} {method} {message}");
    }
}

#[test]
fn purged_task_finishes_immediately() {
    let mut harness = start_tasks(&["a"], true);
    reject_task_request(&mut harness, "tasks/get", "a", -32602, "gone");
    let run = &harness.evidence.read_runs()[0];
    assert_eq!((run.format_outcome().as_str(), &run.end["error_code"]), ("failed OutcomeUnknown", &json!(-32602)));
    assert_eq!(run.end["error"]["message"], "the task's outcome cannot be fetched: gone");
}

#[test]
fn completed_status_without_a_result_is_not_a_success_in_2026() {
    let mut harness = start_tasks(&["a"], true);
    send_task_request(&mut harness, "tasks/get", "a", create_task("a", "completed"));
    let run = &harness.finish()[0];
    assert_eq!(
        (run.format_outcome().as_str(), &run.end["task_status"]),
        ("failed OutcomeUnknown", &json!("completed"))
    );
}

#[test]
fn outcome_on_a_later_connection_is_one_follow_up_run_that_names_the_task() {
    let mut harness = Harness::new();
    send_task_request(&mut harness, "tasks/list", "", json!({"tasks": [create_task("old", "completed")]}));
    send_task_request(&mut harness, "tasks/get", "running", create_task("running", "working"));
    reject_task_request(&mut harness, "tasks/result", "missing", -32602, "Task not found");
    for _ in 0..2 {
        send_task_request(&mut harness, "tasks/get", "a", json!({"taskId": "a", "status": "completed", "result": {}}));
        send_task_request(&mut harness, "tasks/get", "b", create_task("b", "completed"));
        send_task_request(&mut harness, "tasks/result", "b", json!({"isError": true}));
    }
    let runs = harness.finish();
    assert_eq!(list_outcomes(&runs), ["completed", "failed ToolError"]);
    for (run, task) in runs.iter().zip(["a", "b"]) {
        assert_eq!([&run.start["tool"], &run.start["task_id"], &run.end["task_id"]], ["(task-result)", task, task]);
    }
}

#[test]
fn result_after_the_run_of_a_cancelled_task_ended_is_a_linked_follow_up_run() {
    let mut harness =
        Harness::with_options(|recorder| recorder.options.tracker.late_reply_timeout = Duration::from_millis(1));
    harness.send_to_server(format_call(1));
    harness.send_to_client(format_result(1, json!({"resultType": "task", "taskId": "a", "status": "working"})));
    harness.send_to_server(format_request(3, "tasks/cancel", json!({"taskId": "a"})));
    harness.evidence.wait_until_runs_finish();
    harness.send_to_client(format_result(3, json!({})));
    send_task_request(&mut harness, "tasks/get", "a", json!({"taskId": "a", "status": "completed", "result": {}}));
    let runs = harness.finish();
    assert_eq!(list_outcomes(&runs), ["completed", "failed CancelledError"]);
    assert_eq!(runs[0].start["follow_up_of"], runs[1].start["run_id"]);
}

#[test]
fn questions_and_answers_of_a_task_are_recorded_once() {
    let mut harness = start_tasks(&["a"], true);
    let requests = json!({"q": {"method": "elicitation/create", "params": {"message": "Sure?"}}});
    for action in ["decline", "accept"] {
        let state = json!({"taskId": "a", "status": "input_required", "inputRequests": requests});
        send_task_request(&mut harness, "tasks/get", "a", state);
        let params = json!({"taskId": "a", "inputResponses": {"q": {"action": action}}});
        harness.send_to_server(format_request(3, "tasks/update", params));
        harness.send_to_client(format_result(3, json!({})));
    }
    let end = &harness.finish()[0].end;
    assert_eq!([&end["input_requests"], &end["input_responses"]], [&requests, &json!({"q": {"action": "decline"}})]);
}

#[test]
fn elicitation_is_recorded_with_its_related_task() {
    let mut harness = start_tasks(&["a", "b"], false);
    let params = json!({"_meta": {"io.modelcontextprotocol/related-task": {"taskId": "b"}}});
    harness.send_to_client(format_request("e", "elicitation/create", params));
    harness.send_to_server(format_result("e", json!({"action": "accept"})));
    let responses: Vec<_> = harness.finish().iter().map(|run| run.end["input_responses"].clone()).collect();
    assert_eq!(responses, [json!(null), json!({"e": {"action": "accept"}})]);
}

#[test]
fn reply_to_another_request_with_the_same_id_is_not_the_result_of_a_task() {
    for methods in [["tasks/result", "ping"], ["ping", "tasks/result"]] {
        for replies in
            [[json!({}), json!({"content": [], "isError": true})], [json!({"content": [], "isError": true}), json!({})]]
        {
            let mut harness = start_tasks(&["a"], false);
            harness.send_to_server(methods.map(|method| format_request(2, method, json!({"taskId": "a"}))).concat());
            harness.send_to_client(replies.map(|reply| format_result(2, reply)).concat());
            let runs = harness.finish();
            assert_eq!(list_outcomes(&runs), ["failed ToolError"], "{methods:?}");
            assert!(runs[0].end["doubt"].is_string());
        }
    }
}
