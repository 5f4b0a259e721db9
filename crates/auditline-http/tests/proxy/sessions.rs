//! Sessions, resumption and tasks, and the clients that must stay apart.

use std::time::Duration;

use serde_json::json;

use crate::evidence::list_outcomes;
use crate::harness::*;
use crate::peer::Peer;

const OTHER_SESSION: &str = "mcp-session-id: 40c8be6f13d75a92";
const OTHER_USER: &str = "authorization: Bearer Qm93LxT7vB21kPz8";
const PRIMING_EVENT: &str = "id: a\ndata:\n\n";
const CANCELLATION: &str = r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}"#;

fn disconnect((client, mut server): (Peer, Peer)) {
    drop(client);
    server.wait_until_closed();
}

fn relay_event((client, server): &mut (Peer, Peer), data: &str) {
    server.write_chunk(format_event(data));
    client.expect_data(format_event(data));
}

#[test]
fn clients_with_equal_request_ids_get_their_own_outcomes() {
    let mut harness = Harness::new();
    harness.initialize(SESSION, "first");
    harness.initialize(OTHER_SESSION, "second");
    let invented = "mcp-session-id: 5be2971cd04f68a3";
    harness.complete(
        "POST /mcp",
        &[invented],
        &format_request(9, "ping", json!({})),
        200,
        &format_result(9, json!({})),
    );
    let headers = [SESSION, OTHER_SESSION, STATELESS, STATELESS, invented, invented];
    let exchanges = headers.map(|header| harness.open("POST /mcp", &[header], format_call(1)));
    for (index, (mut client, server)) in exchanges.into_iter().enumerate().rev() {
        server.respond(200, &[], format_reply(1, index % 2 == 1));
        client.read_message();
    }
    let runs = harness.stop();
    assert_eq!(list_outcomes(&runs), ["completed", "failed ToolError"].repeat(3));
    assert_eq!([&runs[0].start["client"]["name"], &runs[1].start["client"]["name"]], ["first", "second"]);
    assert_eq!([&runs[0].start["protocol_version"], &runs[2].start["protocol_version"]], ["2025-11-25", "2026-07-28"]);
    assert!(runs.iter().all(|run| run.start["server"]["name"] == "mock"));
    // A server that has this session cannot tell its two requests apart.
    assert_eq!(
        runs.iter().map(|run| run.end["doubt"].is_string()).collect::<Vec<_>>(),
        [false, false, false, false, true, true]
    );
}

#[test]
fn refused_requests_that_name_a_session_do_not_change_its_calls() {
    let mut harness = Harness::new();
    harness.initialize(SESSION, "owner");
    let mut call = harness.open_stream("POST /mcp", &[SESSION], &format_call(1), PRIMING_EVENT);
    let initialize = format_request(0, "initialize", json!({"clientInfo": {"name": "other"}}));
    for (target, body, status, reply) in [
        ("POST /mcp", format_call(1), 403, String::new()),
        ("POST /mcp", format_call(1), 404, format_error(Some(1), "unknown session")),
        ("POST /mcp", format_request(2, "ping", json!({})), 401, format_error(Some(1), "no access")),
        ("POST /mcp", CANCELLATION.to_owned(), 401, String::new()),
        ("POST /mcp", initialize, 400, String::new()),
        ("DELETE /mcp", String::new(), 403, String::new()),
        ("DELETE /other", String::new(), 200, String::new()),
        ("GET /mcp", String::new(), 403, String::new()),
    ] {
        harness.complete(target, &[SESSION, OTHER_USER, "last-event-id: a"], &body, status, &reply);
    }
    harness.complete("GET /favicon.ico", &[SESSION], "", 404, "");
    assert_eq!(harness.list_outcomes(), ["", "failed HttpError", "failed JsonRpcError"]);
    relay_event(&mut call, &format_reply(1, false));
    harness.complete("POST /mcp", &[SESSION], &format_call(3), 200, &format_reply(3, false));
    let runs = harness.stop();
    assert_eq!(runs[0].format_outcome(), "completed");
    assert!(runs[0].end["doubt"].is_null() && runs[0].end["cancel_requested"].is_null(), "{runs:?}");
    assert_eq!(runs[3].start["client"]["name"], "owner");
}

#[test]
fn a_resumed_stream_ends_the_run_once() {
    for header in [SESSION, "mcp-protocol-version: 2025-11-25"] {
        let mut harness = Harness::new();
        harness.initialize(SESSION, "client");
        disconnect(harness.open_stream("POST /mcp", &[header], &format_call(1), "id: a\ndata:\n\nid: b\ndata:\n\n"));
        // The server ends this stream, as it may to make the client poll.
        let (mut client, mut server) = harness.open_stream("GET /mcp", &[header, "last-event-id: a"], "", "id: c\n\n");
        server.write_chunk("");
        assert_eq!(client.read_chunk(), Some(Vec::new()));
        assert_eq!(harness.list_outcomes(), [""]);
        let reply = format!("id: d\n{}", format_event(&format_reply(1, true)));
        harness.open_stream("GET /mcp", &[header, "last-event-id: c"], "", &reply);
        assert_eq!(harness.list_outcomes(), ["failed ToolError"]);

        let mut next_call = harness.open_stream("POST /mcp", &[header], &format_call(1), ": comment\n\n");
        harness.open_stream("GET /mcp", &[header, "last-event-id: c"], "", &reply);
        relay_event(&mut next_call, &format_reply(1, false));
        assert_eq!(list_outcomes(&harness.stop()), ["failed ToolError", "completed"]);
    }
}

#[test]
fn only_a_stream_that_is_not_resumed_times_out_and_its_late_reply_is_a_follow_up() {
    let mut harness =
        Harness::with_options(|options| options.record.tracker.resume_timeout = Duration::from_millis(20));
    harness.initialize(SESSION, "client");
    let first_stream = harness.open_stream("POST /mcp", &[SESSION], &format_call(1), PRIMING_EVENT);
    let mut resumed = harness.open_stream("GET /mcp", &[SESSION, "last-event-id: a"], "", ": comment\n\n");
    disconnect(first_stream);
    disconnect(harness.open_stream("POST /mcp", &[SESSION], &format_call(2), "id: b\n\n"));
    wait_until(|| harness.list_outcomes() == ["", "failed OutcomeUnknown"]);
    relay_event(&mut resumed, &format_reply(1, false));
    harness.open_stream("GET /mcp", &[SESSION, "last-event-id: b"], "", &format_event(&format_reply(2, true)));
    let runs = harness.stop();
    assert_eq!(list_outcomes(&runs), ["failed ToolError", "completed", "failed OutcomeUnknown"]);
    assert_eq!(runs[0].start["follow_up_of"], runs[2].start["run_id"]);
}

#[test]
fn a_reply_after_202_may_come_on_the_get_stream() {
    let mut harness = Harness::new();
    harness.initialize(SESSION, "client");
    harness.complete("POST /mcp", &[SESSION], &format_call(1), 202, "");
    harness.open_stream("GET /mcp", &[SESSION], "", &format_event(&format_reply(1, false)));
    let runs = harness.stop();
    assert_eq!((list_outcomes(&runs), &runs[0].end["http_status"]), (vec!["completed".into()], &json!(202)));
}

#[test]
fn a_notification_cancels_a_call_before_or_after_its_disconnect() {
    for is_disconnect_first in [false, true] {
        let mut harness = Harness::new();
        harness.initialize(SESSION, "client");
        let mut call = Some(harness.open("POST /mcp", &[SESSION], format_call(1)));
        call.take_if(|_| is_disconnect_first).into_iter().for_each(disconnect);
        harness.complete("POST /mcp", &[SESSION], CANCELLATION, 202, "");
        call.into_iter().for_each(disconnect);
        assert_eq!(list_outcomes(&harness.stop()), ["failed CancelledError"]);
    }
}

#[test]
fn delete_ends_the_calls_of_its_session_only() {
    let mut harness = Harness::new();
    harness.initialize(SESSION, "first");
    harness.initialize(OTHER_SESSION, "second");
    let [(mut client, mut server), _open, _other] = [(SESSION, 1), (SESSION, 2), (OTHER_SESSION, 1)]
        .map(|(session, id)| harness.open_stream("POST /mcp", &[session], &format_call(id), PRIMING_EVENT));
    let (mut deleting_client, deleting_server) = harness.open("DELETE /mcp", &[SESSION], "");
    server.write_chunk("");
    client.read_chunk();
    deleting_server.respond(200, &[], "");
    deleting_client.read_message();
    assert_eq!(harness.list_outcomes(), ["failed OutcomeUnknown", "failed OutcomeUnknown", ""]);
    harness.stop();
}

#[test]
fn a_cancelled_call_stays_cancelled_when_delete_ends_its_stream() {
    let mut harness = Harness::new();
    harness.initialize(SESSION, "client");
    let (mut client, mut server) = harness.open_stream("POST /mcp", &[SESSION], &format_call(1), PRIMING_EVENT);
    harness.complete("POST /mcp", &[SESSION], CANCELLATION, 202, "");
    let (mut deleting_client, deleting_server) = harness.open("DELETE /mcp", &[SESSION], "");
    server.write_chunk("");
    client.read_chunk();
    deleting_server.respond(200, &[], "");
    deleting_client.read_message();
    assert_eq!(harness.list_outcomes(), ["failed CancelledError"]);
    harness.stop();
}

#[test]
fn the_status_404_ends_the_calls_that_await_a_resumption() {
    let mut harness = Harness::new();
    harness.initialize(SESSION, "client");
    disconnect(harness.open_stream("POST /mcp", &[SESSION], &format_call(1), PRIMING_EVENT));
    harness.complete("GET /mcp", &[SESSION, "last-event-id: a"], "", 404, "");
    assert_eq!(list_outcomes(&harness.evidence.wait_until_runs_finish()), ["failed OutcomeUnknown"]);
    harness.stop();
}

#[test]
fn an_elicitation_belongs_to_the_call_of_its_stream() {
    let mut harness = Harness::new();
    harness.initialize(SESSION, "client");
    let mut calls = [1, 2].map(|id| harness.open_stream("POST /mcp", &[SESSION], &format_call(id), ": comment\n\n"));
    relay_event(&mut calls[1], &format_request(1, "elicitation/create", json!({"message": "Delete?"})));
    harness.complete("POST /mcp", &[SESSION], &format_result(1, json!({"action": "decline"})), 202, "");
    (1..).zip(&mut calls).for_each(|(id, call)| relay_event(call, &format_reply(id, false)));
    let runs = harness.stop();
    assert!(runs[0].end["input_requests"].is_null());
    assert_eq!(runs[1].end["input_requests"]["1"]["params"]["message"], "Delete?");
    assert_eq!(runs[1].end["input_responses"]["1"]["action"], "decline");
}

#[test]
fn a_refused_answer_is_dropped_and_one_that_the_reply_overtakes_is_recorded() {
    let mut harness = Harness::new();
    harness.initialize(SESSION, "client");
    let question = format_event(&format_request(1, "elicitation/create", json!({"message": "Delete?"})));
    let mut call = harness.open_stream("POST /mcp", &[SESSION], &format_call(1), &question);
    harness.complete("POST /mcp", &[SESSION, OTHER_USER], &format_result(1, json!({"action": "accept"})), 403, "");
    let _answer = harness.open("POST /mcp", &[SESSION], format_result(1, json!({"action": "decline"})));
    relay_event(&mut call, &format_reply(1, false));
    assert_eq!(harness.stop()[0].end["input_responses"], json!({"1": {"action": "decline"}}));
}

#[test]
fn a_refused_cancellation_does_not_end_a_task() {
    let mut harness = Harness::new();
    let task = json!({"resultType": "task", "taskId": "a", "status": "working", "ttlMs": null});
    harness.complete("POST /mcp", &[STATELESS], &format_call(1), 200, &format_result(1, task));
    let cancellation = format_request(1, "tasks/cancel", json!({"taskId": "a"}));
    harness.complete("POST /mcp", &[STATELESS, OTHER_USER], &cancellation, 403, "");
    assert_eq!(list_outcomes(&harness.stop()), ["failed OutcomeUnknown"]);
}

#[test]
fn a_stateless_task_is_one_run_whether_it_is_polled_or_announced() {
    let mut harness = Harness::new();
    let create_state = |id| json!({"taskId": id, "status": "completed", "ttlMs": null, "result": {"content": []}});
    for task_id in ["a", "b"] {
        let task = json!({"resultType": "task", "taskId": task_id, "status": "working", "ttlMs": null});
        harness.complete("POST /mcp", &[STATELESS], &format_call(1), 200, &format_result(1, task));
    }
    let notification = json!({"method": "notifications/tasks", "params": create_state("b")}).to_string();
    let listen = format_request(1, "subscriptions/listen", json!({}));
    harness.open_stream("POST /mcp", &[STATELESS], &listen, &format_event(&notification));
    assert_eq!(harness.list_outcomes(), ["", "completed"]);
    for task_id in ["a", "a", "b"] {
        let poll = format_request(1, "tasks/get", json!({"taskId": task_id}));
        harness.complete("POST /mcp", &[STATELESS], &poll, 200, &format_result(1, create_state(task_id)));
    }
    assert_eq!(list_outcomes(&harness.stop()), ["completed"; 2]);
}
