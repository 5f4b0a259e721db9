//! The start and the end of a session, and the `session_id` of its runs.

use std::collections::HashSet;
use std::fs;

use auditline::Call;
use auditline::record::extra::Actor;
use auditline_mcp::embedded::{Auditor, CallContext, Connection};
use serde_json::{Value, json};

use crate::evidence::Evidence;
use crate::harness::{Harness, format_call, format_request, format_result, format_tool_result};

fn list_events(evidence: &Evidence) -> Vec<String> {
    let format_event = |record: &Value| {
        [&record["event"], &record["reason"]].into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
    };
    evidence.read_session_ledger("sessions").iter().map(format_event).collect()
}

fn exchange(connection: &Connection, request: String, reply: String) {
    connection.receive(request.into(), CallContext::default()).wait().unwrap();
    connection.send(reply.into()).wait().unwrap();
}

#[test]
fn session_starts_before_any_message_and_ends_with_its_peers() {
    let mut harness = Harness::with_options(|recorder| {
        recorder.options.server_name = Some("files".into());
        recorder.options.actor = Some(Actor::new().with_id(Some("analyst-1".into())));
    });
    let client = json!({"name": "editor Zx81-from-argv", "version": "2", "icons": []});
    harness.send_to_server(format_request(0, "initialize", json!({"clientInfo": client})));
    assert_eq!(list_events(&harness.evidence), ["session_started"]);
    harness.send_to_client(format_result(0, json!({"serverInfo": {"name": "fs", "version": "1"}})));
    harness.exchange("tools/call", json!({"name": "t"}), json!({"content": []}));
    harness.exit_server();

    let [start, end] = &harness.evidence.read_session_ledger("sessions")[..] else { panic!("expected 2 records") };
    let run = &harness.evidence.read_runs()[0].start;
    let id = run["session_id"].as_str().unwrap();
    assert!(id.len() == 16 && id.bytes().all(|byte| b"0123456789abcdef".contains(&byte)), "{id}");
    assert_eq!([&start["session_id"], &end["session_id"]], [id, id]);
    assert_eq!(start["server"], json!({"alias": "files", "program": "server"}));
    assert_eq!(end["server"], json!({"alias": "files", "name": "fs", "version": "1", "program": "server"}));
    assert_eq!(end["server"], run["server"]);
    assert_eq!(end["client"], json!({"name": "editor [REDACTED]", "version": "2"}));
    assert_eq!([&start["actor"]["id"], &start["transport"]], ["analyst-1", "stdio"]);
    assert_eq!((&end["reason"], &end["exit_code"]), (&json!("server_exited"), &json!(3)));
    #[cfg(unix)]
    for (path, mode) in [("session", 0o700), ("session/sessions.jsonl", 0o600)] {
        use std::os::unix::fs::MetadataExt;
        assert_eq!(fs::metadata(harness.evidence.root().join(path)).unwrap().mode() & 0o777, mode);
    }
}

#[test]
fn end_reason_is_the_first_cause() {
    let mut harness = Harness::new();
    harness.close_client_output();
    harness.control.notify_signal("SIGTERM");
    harness.exit_server();
    assert_eq!(list_events(&harness.evidence), ["session_started", "session_ended client_closed"]);

    let mut harness = Harness::new();
    harness.control.notify_signal("SIGTERM");
    harness.exit_server();
    assert_eq!(list_events(&harness.evidence), ["session_started", "session_ended recorder_stopped"]);
}

#[test]
fn no_rule_redacts_the_session_id_or_the_digest() {
    let mut harness = Harness::with_options(|recorder| {
        recorder.options.rules.add_key("session_id").add_key("definition_sha256").add_pattern("[0-9a-f]{16}").unwrap();
    });
    harness.exchange("tools/list", json!({}), json!({"tools": [{"name": "t"}]}));
    let definition = harness.evidence.read_session_ledger("definitions").remove(0);
    let arguments = json!({"token": definition["session_id"], "password": definition["sha256"]});
    harness.exchange("tools/call", json!({"name": "t", "arguments": arguments}), json!({"content": []}));
    let start = harness.finish().remove(0).start;
    assert_eq!([&start["session_id"], &start["definition_sha256"]], [&arguments["token"], &arguments["password"]]);
    assert_eq!(start["definition_sha256"].as_str().unwrap().len(), 64);
}

#[test]
fn calls_are_refused_until_the_start_is_written() {
    let evidence = Evidence::new();
    let ledger = evidence.root().join("session/sessions.jsonl");
    fs::create_dir_all(&ledger).unwrap();
    let mut harness = Harness::with_options(|recorder| recorder.options.root = evidence.root());
    harness.write_as_client(format_call(1));
    assert_eq!(harness.read_as_client()["error"]["code"], -32603);
    fs::remove_dir(&ledger).unwrap();
    fs::write(&ledger, r#"{"schema_version":1,"sess"#).unwrap();
    harness.send_to_server(format_call(2));
    assert_eq!(list_events(&evidence), ["session_started"]);

    fs::rename(&ledger, ledger.with_extension("jsonl.1")).unwrap();
    harness.exit_server();
    assert_eq!(list_events(&evidence), ["session_ended server_exited"]);
}

#[test]
fn connections_without_a_session_share_that_of_the_process() {
    let evidence = Evidence::new();
    let auditor = Auditor::open(evidence.create_options()).unwrap();
    (0..3).for_each(|id| exchange(&auditor.connect(), format_call(id), format_tool_result(id, false)));
    let connection = auditor.connect();
    connection.open_session();
    exchange(&connection, format_call(1), format_tool_result(1, false));
    connection.close().wait().unwrap();
    auditor.flush().wait().unwrap();

    let events =
        ["session_started", "session_started", "session_ended connection_closed", "session_ended server_exited"];
    assert_eq!(list_events(&evidence), events);
    let records = evidence.read_session_ledger("sessions");
    let ids: Vec<_> = evidence.read_runs().into_iter().map(|run| run.start["session_id"].clone()).collect();
    assert_eq!(ids, [0, 0, 0, 1].map(|index| records[index]["session_id"].clone()));
    assert_ne!(ids[0], ids[3]);
}

#[test]
fn only_100_sessions_without_a_call_are_recorded() {
    let evidence = Evidence::new();
    let mut options = evidence.create_options();
    options.sync_enabled = false;
    let auditor = Auditor::open(options).unwrap();
    for index in 0..150 {
        let connection = auditor.connect();
        connection.open_session();
        let params = json!({"clientInfo": {"name": format!("client-{index}")}});
        exchange(&connection, format_request(0, "initialize", params), format_result(0, json!({})));
        if index == 149 {
            exchange(&connection, format_call(1), format_tool_result(1, false));
        }
    }
    auditor.flush().wait().unwrap();
    let records = evidence.read_session_ledger("sessions");
    let clients: HashSet<_> = records.iter().map(|record| record["client"]["name"].as_str().unwrap()).collect();
    assert_eq!((records.len(), clients.len(), clients.contains("client-149")), (202, 101, true));
}

#[test]
fn plain_run_has_no_session() {
    let evidence = Evidence::new();
    let auditor = Auditor::open(evidence.create_options()).unwrap();
    let _run = auditor.start(Call::new("t").into()).wait().unwrap();
    auditor.flush().wait().unwrap();
    assert_eq!(evidence.read_runs()[0].start.get("session_id"), None);
    assert!(!evidence.root().join("session").exists());
}
