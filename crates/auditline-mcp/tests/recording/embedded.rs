//! Connections of the embedded core.

use std::fs;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use auditline::Verdict;
use auditline::json::Json;
use auditline::record::Decision;
use auditline::record::extra::Actor;
use auditline_mcp::RecordOptions;
use auditline_mcp::embedded::json::{parse_context, parse_ending};
use auditline_mcp::embedded::{
    AuditError, Auditor, CallContext, Connection, Delivery, Exception, Operation, RunHandle,
};
use serde_json::{Value, json};

use crate::evidence::{Evidence, RecordedRun, list_outcomes};
use crate::harness::{format_call, format_notification, format_request, format_result, format_tool_result};

pub struct Fixture {
    pub auditor: Auditor,
    pub evidence: Evidence,
}

impl Fixture {
    pub fn new() -> Self {
        Self::with_options(|_| {})
    }

    pub fn with_options(configure: impl FnOnce(&mut RecordOptions)) -> Self {
        let evidence = Evidence::new();
        let mut options = evidence.create_options();
        configure(&mut options);
        Self { auditor: Auditor::open(options).unwrap(), evidence }
    }

    /// Flushes, and asserts that the tree passes `check --strict`.
    pub fn finish(&self) -> Vec<RecordedRun> {
        self.auditor.flush().wait().unwrap();
        self.evidence.assert_valid();
        self.evidence.read_runs()
    }
}

pub fn submit<T: Send + 'static>(operation: Operation<T>) -> Receiver<Result<T, AuditError>> {
    let (sender, receiver) = mpsc::channel();
    operation.submit(move |result| drop(sender.send(result)));
    receiver
}

fn receive(connection: &Connection, message: String) -> Operation<Delivery> {
    connection.receive(message.into(), CallContext::default())
}

fn start_call(connection: &Connection, id: u32) -> RunHandle {
    match receive(connection, format_call(id)).wait().unwrap() {
        Delivery::Forward(Some(run)) => run,
        other => panic!("expected a run, got {other:?}"),
    }
}

fn raise(connection: &Connection, id: &str, kind: &str, message: &str) -> Operation<()> {
    let (kind, message) = (kind.to_owned().into(), message.to_owned().into());
    connection.raise(&Json::parse(id).unwrap(), Exception { kind, message, is_interrupt: false })
}

#[test]
fn each_event_is_in_its_file_when_its_operation_completes() {
    let fixture = Fixture::new();
    let connection = fixture.auditor.connect();
    let run = start_call(&connection, 1);
    assert_eq!(fixture.evidence.read_runs()[0].start["run_id"], run.id().to_string());
    connection.send(format_tool_result(1, false).into()).wait().unwrap();
    assert_eq!(list_outcomes(&fixture.evidence.read_runs()), ["completed"]);
}

#[test]
fn unwritable_ledger_refuses_the_call_and_not_the_next_request() {
    let fixture = Fixture::new();
    fs::create_dir_all(fixture.evidence.root().join("audit/t.jsonl")).unwrap();
    let connection = fixture.auditor.connect();
    let Delivery::Refuse(response) = receive(&connection, format_call(7)).wait().unwrap() else { panic!("forwarded") };
    let response: Value = serde_json::from_str(&response).unwrap();
    assert_eq!((&response["id"], &response["error"]["code"]), (&json!(7), &json!(-32603)));
    let delivery = receive(&connection, format_request(8, "ping", json!({}))).wait().unwrap();
    assert!(matches!(delivery, Delivery::Forward(None)));
}

#[test]
fn results_of_receive_come_in_order() {
    let fixture = Fixture::new();
    let (connection, (sender, receiver)) = (fixture.auditor.connect(), mpsc::channel());
    for index in 0..1500 {
        let message = if index % 3 == 0 { format_call(index) } else { format_request(index, "ping", json!({})) };
        let sender = sender.clone();
        receive(&connection, message).submit(move |result| sender.send((index, result.is_ok())).unwrap());
    }
    assert!(receiver.iter().take(1500).eq((0..1500).map(|index| (index, true))));
    assert_eq!(list_outcomes(&fixture.finish()), ["failed ServerExited"; 500]);
}

#[test]
fn connections_with_equal_request_ids_stay_apart() {
    let fixture = Fixture::new();
    let [first, second] = [(); 2].map(|()| fixture.auditor.connect());
    let (_, blocked_run) = (start_call(&first, 1), start_call(&second, 1));
    blocked_run.security(Verdict::new(Decision::Blocked, "guard", "path").into()).wait().unwrap();
    second.send(format_tool_result(1, true).into()).wait().unwrap();
    first.send(format_tool_result(1, false).into()).wait().unwrap();
    let runs = fixture.finish();
    assert_eq!(list_outcomes(&runs), ["completed", "blocked ToolError"]);
    assert!(runs.iter().all(|run| run.end["doubt"].is_null()));
}

#[test]
fn call_after_initialize_waits_for_the_response() {
    let fixture = Fixture::new();
    let connection = fixture.auditor.connect();
    let initialize = format_request(0, "initialize", json!({"clientInfo": {"name": "c"}}));
    let results = [initialize, format_call(1)].map(|message| submit(receive(&connection, message)));
    results[0].recv().unwrap().unwrap();
    let response = format_result(0, json!({"protocolVersion": "2025-11-25", "serverInfo": {"name": "s"}}));
    connection.send(response.into()).wait().unwrap();
    results[1].recv().unwrap().unwrap();
    let start = &fixture.finish()[0].start;
    assert_eq!(
        [&start["client"]["name"], &start["server"]["name"], &start["protocol_version"]],
        ["c", "s", "2025-11-25"]
    );
}

#[test]
fn call_that_waits_for_the_handshake_is_recorded_after_a_timeout_or_a_close() {
    for closes in [false, true] {
        let fixture = Fixture::with_options(|options| {
            options.tracker.handshake_timeout = Duration::from_millis(if closes { 3_600_000 } else { 1 });
        });
        let connection = fixture.auditor.connect();
        receive(&connection, format_request(0, "initialize", json!({}))).wait().unwrap();
        let result = submit(receive(&connection, format_call(1)));
        if closes {
            connection.close().wait().unwrap();
        }
        assert!(matches!(result.recv().unwrap(), Ok(Delivery::Forward(Some(_)))));
        let expected = if closes { "failed OutcomeUnknown" } else { "failed ServerExited" };
        assert_eq!(list_outcomes(&fixture.finish()), [expected]);
    }
}

#[test]
fn exception_submitted_before_the_sync_ends_the_run_and_frees_its_id() {
    let fixture = Fixture::new();
    let connection = fixture.auditor.connect();
    let call = format_request(1, "tools/call", json!({"name": "t", "arguments": {"password": "hunter2-Zx81"}}));
    submit(receive(&connection, call));
    raise(&connection, "1", "ValueError", "bad login hunter2-Zx81").wait().unwrap();
    start_call(&connection, 1);
    connection.send(format_tool_result(1, false).into()).wait().unwrap();
    let runs = fixture.finish();
    assert_eq!(list_outcomes(&runs), ["failed ValueError", "completed"]);
    assert_eq!(
        (&runs[0].end["error"]["message"], &runs[1].end["doubt"]),
        (&json!("bad login [REDACTED]"), &Value::Null)
    );
}

#[test]
fn rejected_call_ends_without_affecting_an_open_call_with_its_id() {
    let fixture = Fixture::new();
    let connection = fixture.auditor.connect();
    start_call(&connection, 1);
    let context = parse_context(r#"{"rejection":{"type":"KeyError","message":"no user"}}"#).unwrap();
    let delivery = connection.receive(format_call(1).into(), context).wait().unwrap();
    let Delivery::Refuse(response) = delivery else { panic!("forwarded") };
    let expected = json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -32603, "message": "Internal error"}});
    assert_eq!(serde_json::from_str::<Value>(&response).unwrap(), expected);
    connection.send(format_tool_result(1, false).into()).wait().unwrap();
    assert_eq!(list_outcomes(&fixture.finish()), ["completed", "failed KeyError"]);
}

#[test]
fn exception_without_a_message_has_the_reason_of_the_cancellation() {
    let fixture = Fixture::new();
    let connection = fixture.auditor.connect();
    start_call(&connection, 1);
    let cancellation = format_notification("notifications/cancelled", json!({"requestId": 1, "reason": "too slow"}));
    receive(&connection, cancellation).wait().unwrap();
    raise(&connection, "1", "CancelledError", "").wait().unwrap();
    let end = &fixture.finish()[0].end;
    assert_eq!(end["error"], json!({"type": "CancelledError", "message": "too slow"}));
    assert_eq!(end["cancel_requested"], true);
}

#[test]
fn cancelled_call_ends_on_an_idle_connection_and_a_later_decision_is_a_follow_up() {
    let fixture = Fixture::with_options(|options| options.tracker.late_reply_timeout = Duration::from_millis(1));
    let connection = fixture.auditor.connect();
    let run = start_call(&connection, 1);
    receive(&connection, format_notification("notifications/cancelled", json!({"requestId": 1}))).wait().unwrap();
    fixture.evidence.wait_until_runs_finish();
    let mut verdict = Verdict::new(Decision::Blocked, "guard", "path");
    verdict.source_path = Some("/hr/pay.csv".into());
    run.security(verdict.into()).wait().unwrap();
    raise(&connection, "1", "CancelledError", "").wait().unwrap();
    let runs = fixture.finish();
    assert_eq!(list_outcomes(&runs), ["blocked", "failed CancelledError"]);
    assert_eq!([&runs[0].start["tool"], &runs[0].start["interface"]], ["(late-record)", "mcp-follow-up"]);
    assert!(runs[0].start["server"].is_object() && runs[0].start["server"] == runs[1].start["server"]);
    assert_eq!(runs[0].start["follow_up_of"], runs[1].start["run_id"]);
    assert!(!fixture.evidence.read_ledgers().contains("pay.csv"));
}

#[test]
fn late_record_has_the_actor_of_its_request() {
    let fixture = Fixture::new();
    let (connection, mut context) = (fixture.auditor.connect(), CallContext::default());
    context.actor = Some(Actor::new().with_id(Some("analyst-1".into())));
    let delivery = connection.receive(format_call(1).into(), context).wait().unwrap();
    let Delivery::Forward(Some(run)) = delivery else { panic!("expected a run, got {delivery:?}") };
    drop(connection);
    fixture.evidence.wait_until_runs_finish();
    run.security(Verdict::new(Decision::Warning, "guard", "path").into()).wait().unwrap();
    let runs = fixture.finish();
    assert_eq!([&runs[0].start["tool"], &runs[0].start["actor"]["id"]], ["(late-record)", "analyst-1"]);
}

#[test]
fn cancelled_run_does_not_end_before_its_decision() {
    let fixture = Fixture::new();
    let connection = fixture.auditor.connect();
    let run = start_call(&connection, 1);
    receive(&connection, format_notification("notifications/cancelled", json!({"requestId": 1}))).wait().unwrap();
    std::thread::sleep(Duration::from_millis(50));
    run.security(Verdict::new(Decision::Warning, "guard", "path").into()).wait().unwrap();
    assert!(fixture.finish()[0].end["duration_ms"].as_f64().unwrap() >= 50.0);
}

#[test]
fn dropped_connection_ends_its_calls() {
    let fixture = Fixture::new();
    let run = start_call(&fixture.auditor.connect(), 1);
    assert_eq!(list_outcomes(&fixture.evidence.wait_until_runs_finish()), ["failed OutcomeUnknown"]);
    let result = run.finish(parse_ending(r#"{"outcome":"returned"}"#).unwrap()).wait();
    assert!(matches!(result, Err(AuditError::InvalidState(_))));
}

#[test]
fn context_is_recorded_and_its_unrecorded_secrets_are_redacted() {
    let fixture = Fixture::new();
    let connection = fixture.auditor.connect();
    let context = json!({
        "actor": {"id": 42, "role": "admin"}, "fields": {"tenant": "acme", "api_key": "k-123456"},
        "client": {"name": "default"}, "protocol_version": "2025-06-18", "server": {"name": "notes"},
        "unrecorded": {"authorization": "Bearer Zx81aQ77mPw3"},
    });
    let metadata = json!({"io.modelcontextprotocol/clientInfo": {"name": "own"}, "io.modelcontextprotocol/x": {"token": "Qw19zzT5"}});
    let call = format_request(1, "tools/call", json!({"name": "t", "_meta": metadata}));
    connection.receive(call.into(), parse_context(&context.to_string()).unwrap()).wait().unwrap();
    raise(&connection, "1", "AuthError", "rejected Zx81aQ77mPw3 and Qw19zzT5").wait().unwrap();
    let RecordedRun { start, end } = &fixture.finish()[0];
    assert_eq!(start["actor"], json!({"id": "42", "role": "admin"}));
    assert_eq!(start["fields"], json!({"tenant": "acme", "api_key": "[REDACTED]"}));
    assert_eq!(
        [&start["client"]["name"], &start["server"]["name"], &start["protocol_version"]],
        ["own", "notes", "2025-06-18"]
    );
    assert_eq!(end["error"]["message"], "rejected [REDACTED] and [REDACTED]");
}

#[test]
fn panic_in_a_callback_leaves_the_worker_usable() {
    let fixture = Fixture::new();
    let connection = fixture.auditor.connect();
    let (sender, receiver) = mpsc::channel::<()>();
    receive(&connection, format_call(1)).submit(move |_| {
        let _sender = sender;
        panic!("the callback fails");
    });
    receiver.recv().unwrap_err();
    connection.send(format_tool_result(1, false).into()).wait().unwrap();
    assert_eq!(list_outcomes(&fixture.finish()), ["completed"]);
}
