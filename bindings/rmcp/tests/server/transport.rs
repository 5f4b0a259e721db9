//! `audit_transport`, over an in-memory byte stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use auditline_rmcp::{Actor, AuditTrail, IntoAuditTrail, RecordOptions, audit_transport};
use rmcp::ServiceExt;
use rmcp::transport::Transport;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::task::JoinHandle;

use crate::fixture::*;

struct Client {
    stream: BufReader<DuplexStream>,
    server: TestServer,
    server_task: JoinHandle<()>,
}

impl Client {
    fn connect(trail: impl IntoAuditTrail) -> Self {
        let (stream, server_stream) = tokio::io::duplex(1 << 20);
        let (server, transport) = (TestServer::new(), audit_transport(server_stream, trail).unwrap());
        let serving = server.clone().serve(transport);
        let server_task = tokio::spawn(async { drop(serving.await.unwrap().waiting().await.unwrap()) });
        Self { stream: BufReader::new(stream), server, server_task }
    }

    async fn initialize(trail: impl IntoAuditTrail) -> Self {
        let mut client = Self::connect(trail);
        client.request(create_initialize("test-client")).await;
        client
    }

    async fn send(&mut self, message: Value) {
        self.stream.write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    async fn receive(&mut self) -> Value {
        let mut line = String::new();
        apply_timeout(self.stream.read_line(&mut line)).await.unwrap();
        serde_json::from_str(&line).unwrap()
    }

    async fn request(&mut self, message: Value) -> Value {
        self.send(message).await;
        self.receive().await
    }

    async fn close(mut self) {
        self.stream.shutdown().await.unwrap();
        apply_timeout(self.server_task).await.unwrap();
    }
}

#[tokio::test]
async fn connection_is_a_session_and_a_read_has_its_actor() {
    let trail = TestTrail::new();
    let mut options = RecordOptions::new(trail.root());
    options.server_name = Some("notes".into());
    let audit = AuditTrail::open(options).unwrap();
    let audit = audit.with_actor(|call| Ok(Actor::new().with_id(Some(call.method.to_owned().into()))));
    let mut client = Client::initialize(audit).await;
    client.request(create_request(1, "resources/read", json!({"uri": "notes://1"}))).await;
    client.close().await;
    let [started, _] = trail.read_run(auditline::layout::ledger_file_name("resources/read").trim_end_matches(".jsonl"));
    assert_eq!([&started["actor"]["id"], &started["server"]["alias"]], ["resources/read", "notes"]);
    let [start, end] = &trail.read_events("../session/sessions")[..] else { panic!("expected 2 session records") };
    assert_eq!([&start["session_id"], &end["session_id"]], [&started["session_id"]; 2]);
    assert_eq!([&start["client"]["name"], &end["reason"]], ["test-client", "connection_closed"]);
    trail.assert_valid(1);
}

#[tokio::test]
async fn each_outcome_is_written_before_its_reply() {
    let trail = TestTrail::new();
    let source = tempfile::NamedTempFile::new().unwrap();
    let mut client = Client::initialize(trail.root()).await;
    for (id, (tool, expected)) in (1..).zip([
        ("echo", "completed"),
        ("fail", "failed"),
        ("unknown", "failed"),
        ("panic", "failed"),
        ("block", "blocked"),
        ("snapshot", "completed"),
    ]) {
        let reply = client.request(create_call(id, tool, source.path().to_str().unwrap())).await;
        let [started, terminal] = trail.read_run(tool);
        assert_eq!((&reply["id"], &terminal["event"]), (&json!(id), &json!(expected)), "{tool}");
        assert_eq!(started["client"]["name"], "test-client");
        assert_eq!(started["server"]["name"], "test-server");
        assert_eq!(started["protocol_version"], SESSION_VERSION);
    }
    client.close().await;
    let empty_sha256 = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
    assert_eq!(trail.read_run("snapshot")[1]["artifacts"]["snapshot_sha256"], empty_sha256);
    trail.assert_valid(6);
}

#[tokio::test]
async fn a_failed_snapshot_discloses_no_path() {
    let trail = TestTrail::new();
    let mut client = Client::initialize(trail.root()).await;
    let reply = client.request(create_call(1, "snapshot", "missing-file")).await;
    assert_eq!(reply["error"]["code"], -32603);
    assert!(!reply.to_string().contains("missing-file"), "{reply}");
    client.close().await;
    trail.assert_valid(1);
}

#[tokio::test]
async fn a_call_that_rmcp_rejects_before_the_handler_is_recorded() {
    let trail = TestTrail::new();
    let mut client = Client::initialize(trail.root()).await;
    let reply = client.request(create_request(1, "tools/call", json!({"name": "echo", "arguments": [1]}))).await;
    assert_eq!((&reply["error"]["code"], client.server.get_call_count()), (&json!(-32602), 0));
    client.close().await;
    let [started, terminal] = trail.read_run("echo");
    assert_eq!((&started["input"], &terminal["event"]), (&json!({"arguments": [1]}), &json!("failed")));
    trail.assert_valid(1);
}

#[tokio::test]
async fn a_call_that_cannot_be_recorded_does_not_run() {
    let trail = TestTrail::new();
    std::fs::create_dir_all(trail.get_ledger_path("fail")).unwrap();
    let mut client = Client::initialize(trail.root()).await;
    let reply = client.request(create_call(1, "fail", "")).await;
    assert_eq!((&reply["id"], &reply["error"]["code"]), (&json!(1), &json!(-32603)));
    assert_eq!(client.server.get_call_count(), 0);
    assert_eq!(client.request(create_call(2, "echo", "next")).await["result"]["content"][0]["text"], "next");
}

#[tokio::test]
async fn concurrent_calls_get_their_own_runs() {
    const CALL_COUNT: usize = 20;
    let trail = TestTrail::new();
    let mut client = Client::initialize(trail.root()).await;
    for id in 1..=CALL_COUNT {
        client.send(create_call(id as i32, "wait", "")).await;
    }
    wait_until(|| client.server.get_call_count() == CALL_COUNT).await;
    let started_events = trail.read_events("wait");
    client.server.permits.add_permits(CALL_COUNT);
    for _ in 0..CALL_COUNT {
        let reply = client.receive().await;
        let started = started_events.iter().find(|event| event["request_id"] == *reply["id"].to_string()).unwrap();
        assert_eq!(reply["result"]["content"][0]["text"], started["run_id"]);
    }
    client.close().await;
    trail.assert_valid(CALL_COUNT as u64);
}

#[tokio::test]
async fn receive_reads_ahead_up_to_a_limit_and_is_cancellation_safe() {
    const CALL_COUNT: i32 = 300;
    let trail = TestTrail::new();
    let mut options = RecordOptions::new(trail.root());
    options.tracker.handshake_timeout = Duration::from_secs(3600);
    let read_count = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&read_count);
    let audit_trail = AuditTrail::open(options).unwrap().with_fields(move |_| {
        counter.fetch_add(1, Ordering::SeqCst);
        Ok(Value::Null)
    });
    let (mut client, server_stream) = tokio::io::duplex(1 << 20);
    let mut transport = audit_transport(server_stream, audit_trail).unwrap();
    let calls = (1..=CALL_COUNT).map(|id| create_call(id, "echo", ""));
    let input: String = [create_initialize("c")].into_iter().chain(calls).map(|it| format!("{it}\n")).collect();
    client.write_all(input.as_bytes()).await.unwrap();
    client.shutdown().await.unwrap();

    // No call is delivered while `initialize` is unanswered.
    transport.receive().await.unwrap();
    for _ in 0..CALL_COUNT {
        tokio::select! {
            biased;
            message = transport.receive() => panic!("unexpected message: {message:?}"),
            () = tokio::task::yield_now() => {}
        }
    }
    assert_eq!(read_count.load(Ordering::SeqCst), 256);

    transport.send(serde_json::from_value(json!({"jsonrpc": "2.0", "id": 0, "result": {}})).unwrap()).await.unwrap();
    for id in 1..=CALL_COUNT {
        assert_eq!(json!(apply_timeout(transport.receive()).await)["id"], id);
    }
    assert!(transport.receive().await.is_none());
    drop(transport);
    trail.assert_valid(CALL_COUNT as u64);
}

#[tokio::test]
async fn a_cancelled_call_fails() {
    let trail = TestTrail::new();
    let mut client = Client::initialize(trail.root()).await;
    client.send(create_call(1, "wait", "")).await;
    client.send(create_cancellation(1)).await;
    client.close().await;
    assert_eq!(trail.read_run("wait")[1]["error"]["type"], "CancelledError");
    trail.assert_valid(1);
}

#[test]
fn stopping_the_runtime_ends_open_runs() {
    let trail = TestTrail::new();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let _client = runtime.block_on(async {
        let mut client = Client::initialize(trail.root()).await;
        client.send(create_call(1, "wait", "")).await;
        wait_until(|| client.server.get_call_count() == 1).await;
        client
    });
    assert_eq!(trail.read_events("wait").len(), 1);
    drop(runtime);
    assert_eq!(trail.read_run("wait")[1]["event"], "failed");
    trail.assert_valid(1);
}

#[tokio::test]
async fn a_task_without_a_handshake_is_one_run() {
    let trail = TestTrail::new();
    let mut client = Client::connect(trail.root());
    let task_id = client.request(add_metadata(create_call(1, "task", ""))).await["result"]["taskId"].take();
    client.server.permits.add_permits(1);
    let poll = add_metadata(create_request(2, "tasks/get", json!({"taskId": task_id})));
    while client.request(poll.clone()).await["result"]["status"] == "working" {}
    client.close().await;
    let [started, terminal] = trail.read_run("task");
    assert_eq!(started["protocol_version"], STATELESS_VERSION);
    assert_eq!((&terminal["event"], &terminal["task_id"]), (&json!("completed"), &task_id));
    trail.assert_valid(1);
}

#[tokio::test]
async fn the_server_supplies_actor_and_fields() {
    let trail = TestTrail::new();
    let mut options = RecordOptions::new(trail.root());
    options.omits_argument_values = true;
    let audit_trail = AuditTrail::open(options)
        .unwrap()
        .with_actor(|call| Ok(Actor::new().with_id(Some(format!("user of {}", call.params.unwrap().name).into()))))
        .with_fields(|call| Ok(json!({"tenant": call.meta.get("tenant"), "password": "correct-horse"})));
    let mut client = Client::initialize(audit_trail).await;
    let mut call = create_call(1, "echo", "private text");
    call["params"]["_meta"] = json!({"tenant": "acme"});
    client.request(call).await;
    client.close().await;
    let [started, _] = trail.read_run("echo");
    assert_eq!(started["actor"], json!({"id": "user of echo"}));
    assert_eq!(started["fields"], json!({"tenant": "acme", "password": "[REDACTED]"}));
    assert!(!started.to_string().contains("private text"), "{started}");
    trail.assert_valid(1);
}

#[tokio::test]
async fn a_failing_fields_function_stops_the_call() {
    let trail = TestTrail::new();
    let audit_trail = trail.root().into_audit_trail().unwrap().with_fields(|call| match &*call.params.unwrap().name {
        "error" => Err("no tenant".into()),
        "array" => Ok(json!([])),
        _ => panic!("the fields function panics on purpose"),
    });
    let mut client = Client::initialize(audit_trail).await;
    for (id, (tool, expected)) in (1..).zip([("error", "ContextError"), ("array", "ContextError"), ("echo", "Panic")]) {
        let reply = client.request(create_call(id, tool, "")).await;
        assert_eq!(reply["error"], json!({"code": -32603, "message": "Internal error"}));
        assert_eq!(trail.read_run(tool)[1]["error"]["type"], expected);
    }
    assert_eq!(client.server.get_call_count(), 0);
    client.close().await;
    assert_eq!(trail.read_run("error")[1]["error"]["message"], "no tenant");
    trail.assert_valid(3);
}
