//! Tests of the tracker alone, with a fake clock and no I/O.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::*;

const LATE_REPLY_TIMEOUT: Duration = Duration::from_secs(5);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_nanos(1);
const NO_ACTIONS: [&str; 0] = [];

/// A tracker and its clock, which only the test advances. Each input returns its actions as text.
struct Fixture {
    tracker: CallTracker,
    now: Instant,
}

fn collect_actions(produce: impl FnOnce(ActionSink<'_>)) -> Vec<String> {
    let mut actions = Vec::new();
    produce(&mut |action| {
        actions.push(match action {
            RecordAction::Start(CallId(id), call, ..) => {
                let version = call.protocol_version.map(|version| format!(" {}", version.decode()));
                format!("start {id} {}{}", call.tool.decode(), version.unwrap_or_default())
            }
            RecordAction::SetErrorMessage(CallId(id), message) => format!("message {id} {}", message.decode()),
            RecordAction::Finish(CallId(id), CallOutcome::Result(result), ..) => {
                format!("finish {id} is_error={}", result.is_error)
            }
            RecordAction::Finish(CallId(id), outcome, ..) => format!("finish {id} {outcome:?}"),
            RecordAction::AddInputRequests(CallId(id), requests) => format!("requests {id} {requests}"),
            RecordAction::AddInputResponses(CallId(id), responses) => format!("responses {id} {responses}"),
            RecordAction::ListDefinitions(list) => format!("definitions {}", list.kind),
        });
    });
    actions
}

impl Fixture {
    fn new() -> Self {
        Self { tracker: CallTracker::new(TrackerOptions::default()), now: Instant::now() }
    }

    fn get_parser(&mut self, input: &str) -> Result<RequestParser, Instant> {
        match self.tracker.admit_client_input(input.as_bytes(), self.now) {
            Admission::Ready(parser) => Ok(parser),
            Admission::WaitUntil(deadline) => Err(deadline),
        }
    }

    fn send_with_error(&mut self, value: Value, start_error: Option<ErrorKind>) -> (Forwarding, Vec<String>) {
        let (line, mut forwarding) = (value.to_string(), None);
        let parser = self.get_parser(&line).unwrap();
        let actions = collect_actions(|emit| {
            let message = parser.parse(line.as_bytes(), emit);
            forwarding = Some(self.tracker.handle_client_message(message, start_error, self.now, emit));
        });
        (forwarding.unwrap(), actions)
    }

    fn send_from_client(&mut self, value: Value) -> Vec<String> {
        let (forwarding, actions) = self.send_with_error(value, None);
        assert_eq!(forwarding, Forwarding::Forward);
        actions
    }

    fn send_from_server(&mut self, value: impl ToString) -> Vec<String> {
        let line = value.to_string();
        collect_actions(|emit| {
            visit_messages(line.as_bytes(), |message| self.tracker.handle_server_message(message, self.now, emit));
        })
    }

    fn start_task(&mut self, task_id: &str) -> Vec<String> {
        self.send_from_client(create_call(1));
        self.send_from_server(json!({"id": 1, "result": {"task": {"taskId": task_id, "status": "working"}}}))
    }

    fn advance_clock(&mut self, duration: Duration) -> Vec<String> {
        self.now += duration;
        collect_actions(|emit| self.tracker.handle_timeout(self.now, emit))
    }

    fn close_connection(&mut self, reason: CloseReason<'_>) -> Vec<String> {
        collect_actions(|emit| self.tracker.handle_close(reason, self.now, emit))
    }
}

fn create_call(id: u32) -> Value {
    json!({"id": id, "method": "tools/call", "params": {"name": "t"}})
}

fn create_cancel(id: u32) -> Value {
    json!({"method": "notifications/cancelled", "params": {"requestId": id, "reason": "too slow"}})
}

fn create_tool_result(id: u32, is_error: bool) -> Value {
    json!({"id": id, "result": {"content": [], "isError": is_error}})
}

fn create_task_request(method: &str, task_id: &str) -> Value {
    json!({"id": 2, "method": method, "params": {"taskId": task_id}})
}

fn create_task_status(task_id: &str, status: &str) -> Value {
    json!({"method": "notifications/tasks/status", "params": {"taskId": task_id, "status": status}})
}

#[test]
fn call_has_no_deadline_and_finishes_once() {
    let mut fixture = Fixture::new();
    assert_eq!(fixture.send_from_client(create_call(7)), ["start 0 t"]);
    assert_eq!(fixture.tracker.next_deadline(), None);
    assert_eq!(fixture.advance_clock(Duration::from_secs(86_400)), NO_ACTIONS);
    assert_eq!(fixture.send_from_server(create_tool_result(7, true)), ["finish 0 is_error=true"]);
    assert_eq!(fixture.send_from_server(create_tool_result(7, false)), NO_ACTIONS);
    assert!(!fixture.tracker.has_open_calls());
}

#[test]
fn cancelled_call_finishes_exactly_at_the_late_reply_timeout() {
    let mut fixture = Fixture::new();
    fixture.send_from_client(json!([create_call(1), create_call(2)]));
    fixture.advance_clock(Duration::from_secs(60));
    assert_eq!(
        fixture.send_from_client(json!([create_cancel(1), create_cancel(2)])),
        ["message 0 too slow", "message 1 too slow"]
    );
    assert_eq!(fixture.tracker.next_deadline(), Some(fixture.now + LATE_REPLY_TIMEOUT));
    assert_eq!(fixture.advance_clock(LATE_REPLY_TIMEOUT - TICK), NO_ACTIONS);
    assert_eq!(fixture.send_from_client(create_cancel(2)), NO_ACTIONS);
    assert_eq!(fixture.send_from_server(create_tool_result(1, false)), ["finish 0 is_error=false"]);
    assert_eq!(fixture.advance_clock(TICK), ["finish 1 Cancelled"]);
    assert_eq!(
        fixture.send_from_server(create_tool_result(2, false)),
        ["start 2 (late-reply)", "finish 2 is_error=false"]
    );
    assert_eq!(fixture.send_from_server(create_tool_result(2, false)), NO_ACTIONS);
    assert_eq!(fixture.tracker.next_deadline(), None);
}

#[test]
fn cancelled_call_count_is_bounded() {
    let mut fixture = Fixture::new();
    let actions = (0..10_005).flat_map(|id| fixture.send_from_client(json!([create_call(id), create_cancel(id)])));
    let finished: Vec<_> = actions.filter(|action| action.starts_with("finish")).collect();
    assert_eq!(finished, [0, 1, 2, 3, 4].map(|id| format!("finish {id} Cancelled")));
}

#[test]
fn failed_task_finishes_at_the_timeout_and_completed_task_waits_for_its_result() {
    let mut fixture = Fixture::new();
    for task_id in ["a", "b", "c"] {
        assert_eq!(fixture.start_task(task_id), NO_ACTIONS);
    }
    fixture.send_from_server(json!([create_task_status("a", "completed"), create_task_status("c", "completed")]));
    assert_eq!(fixture.send_from_server(create_task_status("b", "failed")), ["message 1 the task failed"]);
    assert_eq!(fixture.advance_clock(LATE_REPLY_TIMEOUT - TICK), NO_ACTIONS);
    assert_eq!(fixture.advance_clock(TICK), ["finish 1 TaskFailed"]);
    assert_eq!(fixture.advance_clock(Duration::from_secs(3600)), NO_ACTIONS);
    fixture.send_from_client(json!({"id": 2, "method": "tasks/result", "params": {"taskId": "c"}}));
    assert_eq!(fixture.send_from_server(create_tool_result(2, true)), ["finish 2 is_error=true"]);
    assert_eq!(fixture.close_connection(CloseReason::ServerExited("0")), ["finish 0 TaskCompleted"]);
}

#[test]
fn duration_ends_at_the_cancellation_or_at_the_terminal_status() {
    let mut fixture = Fixture::new();
    fixture.start_task("a");
    fixture.send_from_server(create_task_status("a", "completed"));
    fixture.advance_clock(Duration::from_secs(1));
    fixture.send_from_client(json!([create_call(1), create_call(2), create_cancel(1)]));
    let mut elapsed = Vec::new();
    fixture.tracker.handle_close(CloseReason::ServerExited("0"), fixture.now + Duration::from_secs(6), &mut |action| {
        if let RecordAction::Finish(CallId(id), _, _, duration) = action {
            elapsed.push((id, duration.as_secs()));
        }
    });
    assert_eq!(elapsed, [(1, 6), (0, 7), (2, 0)]);
}

#[test]
fn task_expires_after_its_time_to_live_unless_it_is_polled_or_its_result_is_requested() {
    let mut fixture = Fixture::new();
    let timeout = Duration::from_secs(60) + LATE_REPLY_TIMEOUT;
    for (task_id, key) in [("a", "ttl"), ("b", "ttlMs"), ("c", "ttl")] {
        fixture.send_from_client(create_call(1));
        fixture.send_from_server(json!({"id": 1, "result": {"task": {"taskId": task_id, key: 60_000}}}));
    }
    fixture.send_from_client(create_task_request("tasks/result", "c"));
    assert_eq!(fixture.advance_clock(timeout - TICK), NO_ACTIONS);
    fixture.send_from_server(create_task_status("b", "working"));
    let format_expiry =
        |id: u32| format!(r#"finish {id} Unknown("the task's time to live elapsed before a final status")"#);
    assert_eq!(fixture.advance_clock(TICK), [format_expiry(0)]);
    assert_eq!(fixture.advance_clock(timeout), [format_expiry(1)]);
    assert_eq!(fixture.tracker.next_deadline(), None);
}

#[test]
fn cancelled_task_finishes_at_the_timeout_unless_the_server_contradicts_the_cancellation() {
    let mut fixture = Fixture::new();
    let (acknowledgement, rejection) = (json!({"id": 2, "result": {}}), json!({"id": 2, "error": {"code": -32603}}));
    for (task_id, reply) in [("a", &acknowledgement), ("b", &acknowledgement), ("c", &rejection)] {
        fixture.start_task(task_id);
        fixture.send_from_client(create_task_request("tasks/cancel", task_id));
        fixture.send_from_server(reply.clone());
    }
    fixture.send_from_server(create_task_status("b", "working"));
    assert_eq!(fixture.advance_clock(LATE_REPLY_TIMEOUT - TICK), NO_ACTIONS);
    assert_eq!(fixture.advance_clock(TICK), ["finish 0 Cancelled"]);
    assert_eq!(fixture.tracker.next_deadline(), None);
}

#[test]
fn status_that_precedes_the_creation_of_its_task_starts_no_run() {
    let mut fixture = Fixture::new();
    fixture.send_from_client(create_call(1));
    assert_eq!(fixture.send_from_server(create_task_status("a", "completed")), NO_ACTIONS);
}

#[test]
fn oversized_line_finishes_its_call_or_makes_the_outcome_unknown() {
    let mut fixture = Fixture::new();
    fixture.send_from_client(json!([create_call(1), create_call(2)]));
    let mut send_oversized = |text: String| {
        let mut line = OversizedLine::default();
        line.push(text.as_bytes());
        collect_actions(|emit| fixture.tracker.handle_oversized_line(&line, fixture.now, emit))
    };
    let actions =
        send_oversized(format!(r#"{{"result":{{"content":["{}"],"isError":true}},"id":2}}"#, "x".repeat(2 << 20)));
    assert!(
        matches!(&actions[..], [action] if action.starts_with("finish 1 OversizedResult(ToolResult { is_error: true"))
    );
    assert_eq!(send_oversized(format!(r#"{{"result":{{{}"a":1}},"id":1}}"#, r#""a":1,"#.repeat(200_000))), NO_ACTIONS);
    let finish = r#"finish 0 Unknown("the reply may be in a line that exceeded the size limit")"#;
    assert_eq!(fixture.close_connection(CloseReason::ServerExited("0")), [finish]);
}

/// A linear search for each id would take 5 billion comparisons.
#[test]
fn open_calls_are_bounded_and_ids_that_round_to_one_double_match_exactly() {
    let (mut fixture, base) = (Fixture::new(), 1_u128 << 100);
    let parser = fixture.get_parser("").unwrap();
    let actions = collect_actions(|emit| {
        for index in 0..=100_000 {
            let line = format!(r#"{{"id":{},"method":"tools/call","params":{{"name":"t"}}}}"#, base + index);
            let message = parser.parse(line.as_bytes(), &mut |_| {});
            assert_eq!(fixture.tracker.handle_client_message(message, None, fixture.now, emit), Forwarding::Forward);
        }
    });
    assert_eq!(
        actions,
        [r#"finish 0 Unknown("tracking stopped before a reply: the limit of 100000 open calls was reached")"#]
    );
    for index in (1..=100_000).rev() {
        let actions = fixture.send_from_server(format!(r#"{{"id":{},"result":{{}}}}"#, base + index));
        assert_eq!(actions, [format!("finish {index} is_error=false")]);
    }
}

#[test]
fn oldest_unanswered_request_is_forgotten_at_the_limit() {
    for (ping_count, expected) in [(9_999, &["finish 0 is_error=false"][..]), (10_000, &[])] {
        let mut fixture = Fixture::new();
        fixture.start_task("a");
        fixture.send_from_client(create_task_request("tasks/result", "a"));
        fixture.send_from_client((0..ping_count).map(|index| json!({"id": 10 + index, "method": "ping"})).collect());
        assert_eq!(fixture.send_from_server(create_tool_result(2, false)), expected);
    }
}

#[test]
fn task_is_evicted_by_a_reused_id_or_by_the_task_limit() {
    let mut fixture = Fixture::new();
    let format_eviction = |id: u32, cause: &str| {
        format!(r#"finish {id} Unknown("task tracking stopped before a final status: {cause}")"#)
    };
    fixture.start_task("a");
    assert_eq!(fixture.start_task("a"), [format_eviction(0, "the server reused the task id")]);
    assert!((1..10_000).all(|index| fixture.start_task(&index.to_string()).is_empty()));
    assert_eq!(fixture.start_task("b"), [format_eviction(1, "the limit of 10000 open tasks was reached")]);
}

#[test]
fn pipelined_call_waits_for_the_initialize_response() {
    let mut fixture = Fixture::new();
    fixture.send_from_client(json!({"id": 0, "method": "initialize"}));
    assert_eq!(fixture.send_from_client(json!({"id": 9, "method": "ping"})), NO_ACTIONS);
    assert!(fixture.get_parser(&create_call(1).to_string()).is_err());
    fixture.send_from_server(json!({"id": 0, "result": {"protocolVersion": "2025-11-25"}}));
    assert_eq!(fixture.send_from_client(create_call(1)), ["start 0 t 2025-11-25"]);
}

#[test]
fn handshake_timeout_runs_from_the_first_waiting_call() {
    let mut fixture = Fixture::new();
    fixture.send_from_client(json!({"id": 0, "method": "initialize"}));
    fixture.advance_clock(Duration::from_secs(60));
    let deadline = fixture.now + HANDSHAKE_TIMEOUT;
    for duration in [HANDSHAKE_TIMEOUT - TICK, TICK] {
        assert_eq!(fixture.get_parser(&create_call(1).to_string()).err(), Some(deadline));
        fixture.advance_clock(duration);
    }
    assert_eq!(fixture.send_from_client(create_call(1)), ["start 0 t"]);
    assert!(!fixture.tracker.is_in_handshake());
}

#[test]
fn refused_message_gets_errors_and_does_not_change_the_tracker() {
    let mut fixture = Fixture::new();
    fixture.send_from_client(create_call(1));
    let batch = json!([create_cancel(1), create_call(2), {"id": 3, "method": "initialize"}]);
    let (forwarding, actions) = fixture.send_with_error(batch, Some(ErrorKind::StorageFull));
    let Forwarding::Refuse(response) = forwarding else { panic!("the batch was forwarded") };
    let response: Vec<Value> = serde_json::from_str(&response).unwrap();
    let errors: Vec<_> = response.iter().map(|item| json!([item["id"], item["error"]["code"]])).collect();
    assert_eq!(errors, [json!([2, -32603]), json!([3, -32603])]);
    assert_eq!(actions, ["start 1 t"]);
    assert!(!fixture.tracker.is_in_handshake());
    assert_eq!(fixture.close_connection(CloseReason::ServerExited("3")), [r#"finish 0 Closed(ServerExited("3"))"#]);
}

#[test]
fn close_keeps_known_outcomes_and_leaves_the_tracker_usable() {
    let mut fixture = Fixture::new();
    fixture.send_from_client(json!([create_call(1), create_call(2), create_cancel(2)]));
    let actions = fixture.close_connection(CloseReason::Signal("SIGTERM"));
    assert_eq!(actions, [r#"finish 0 Closed(Signal("SIGTERM"))"#, "finish 1 Cancelled"]);
    assert_eq!(fixture.advance_clock(LATE_REPLY_TIMEOUT), NO_ACTIONS);
    assert_eq!(fixture.send_from_client(create_call(1)), ["start 2 t"]);
    assert_eq!(fixture.send_from_server(create_tool_result(1, false)), ["finish 2 is_error=false"]);
}

#[test]
fn messages_may_be_handled_in_a_different_order_than_they_were_parsed() {
    let mut fixture = Fixture::new();
    let line = create_call(1).to_string();
    let parser = fixture.get_parser(&line).unwrap();
    collect_actions(|emit| {
        for message in [(); 3].map(|()| parser.parse(line.as_bytes(), emit)).into_iter().rev() {
            assert_eq!(fixture.tracker.handle_client_message(message, None, fixture.now, emit), Forwarding::Forward);
        }
    });
    for id in 0..3 {
        assert_eq!(fixture.send_from_server(create_tool_result(1, false)), [format!("finish {id} is_error=false")]);
    }
}

#[test]
fn incomplete_message_is_an_unreadable_call_with_an_unknown_outcome() {
    let mut fixture = Fixture::new();
    let parser = fixture.get_parser("").unwrap();
    let actions = collect_actions(|emit| {
        let message = parser.parse_incomplete(br#"{"id":1,"#, "too long", emit);
        assert_eq!(fixture.tracker.handle_client_message(message, None, fixture.now, emit), Forwarding::Forward);
    });
    let finish = r#"finish 0 Unknown("the call has no id that a reply could be matched to")"#;
    assert_eq!(actions, ["start 0 (unreadable)", finish]);
}

#[test]
fn every_forwarded_call_finishes_exactly_once_in_random_traffic() {
    let mut random = fastrand::Rng::with_seed(11);
    for _ in 0..100 {
        let (mut fixture, mut actions) = (Fixture::new(), Vec::new());
        for _ in 0..60 {
            let (id, task_id) = (random.u32(..3), ["a", "b"][random.usize(..2)]);
            let status = ["working", "completed", "failed", "cancelled"][random.usize(..4)];
            let method = ["tasks/cancel", "tasks/result", "tasks/get", "ping"][random.usize(..4)];
            let task = json!({"taskId": task_id, "status": status});
            actions.extend(match random.u8(..8) {
                0 | 1 => fixture.send_from_client(create_call(id)),
                2 => fixture.send_from_client(create_cancel(id)),
                3 => fixture.send_from_client(json!({"id": id, "method": method, "params": task})),
                4 => fixture.send_from_server(create_tool_result(id, false)),
                5 => fixture.send_from_server(json!({"id": id, "result": {"task": task}})),
                6 => fixture.send_from_server(create_task_status(task_id, status)),
                _ => fixture.advance_clock(Duration::from_secs(2)),
            });
        }
        actions.extend(fixture.close_connection(CloseReason::ServerExited("0")));
        let list_ids = |kind: &str| -> Vec<u32> {
            actions.iter().filter_map(|action| action.strip_prefix(kind)?.split(' ').next()?.parse().ok()).collect()
        };
        let mut finished = list_ids("finish ");
        finished.sort_unstable();
        assert!(!finished.is_empty());
        assert_eq!(finished, list_ids("start "));
    }
}
