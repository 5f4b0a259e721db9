//! The records of `session/`, and the runs of resources and prompts.

use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn idle_proxy_records_its_own_session() {
    let mut harness = Harness::with_options(|options| options.record.server_name = Some("crm".into()));
    harness.stop();
    let [start, end] = &harness.evidence.read_session_ledger("sessions")[..] else { panic!("expected 2 records") };
    let endpoint = format!("http://{}/mcp", harness.upstream.local_addr().unwrap());
    assert_eq!(
        [&start["transport"], &start["server"]["alias"], &start["http"]["endpoint"]],
        ["http", "crm", &endpoint]
    );
    assert_eq!([&end["event"], &end["reason"]], ["session_ended", "recorder_stopped"]);
}

#[test]
fn each_mcp_session_is_recorded_and_other_calls_carry_that_of_the_proxy() {
    let mut harness = Harness::new();
    harness.initialize(SESSION, "first");
    harness.complete("POST /mcp", &[SESSION], &format_call(1), 200, &format_reply(1, false));
    harness.complete("DELETE /mcp", &[SESSION], "", 200, "");
    harness.complete("POST /mcp", &[STATELESS], &format_call(1), 200, &format_reply(1, false));
    harness.complete("POST /mcp", &["mcp-session-id: 5be2971cd04f68a3"], &format_call(1), 404, "");
    harness.complete("POST /mcp", &[], &format_request(0, "initialize", json!({})), 401, "");
    let runs = harness.stop();
    let records = harness.evidence.read_session_ledger("sessions");
    let [proxy, start, end, _] = &records[..] else { panic!("expected 4 records: {records:?}") };
    let ids: Vec<_> = runs.iter().map(|run| &run.start["session_id"]).collect();
    assert_eq!(ids, [start, proxy, proxy].map(|record| &record["session_id"]));
    assert_eq!(
        [&start["client"]["name"], &start["server"]["name"], &end["reason"]],
        ["first", "mock", "client_closed"]
    );
    assert!(start["http"]["session_hash"].is_string());
    assert_eq!(start["http"], runs[0].start["http"]);
    assert!(!json!(records).to_string().contains(SESSION.split(": ").last().unwrap()));
}

#[test]
fn call_has_the_digest_that_its_session_was_given_or_else_the_latest() {
    let mut harness = Harness::new();
    harness.initialize(SESSION, "first");
    for (header, description) in [(SESSION, "A"), (STATELESS, "B")] {
        let result = format_result(1, json!({"tools": [{"name": "t", "description": description}]}));
        harness.complete("POST /mcp", &[header], &format_request(1, "tools/list", json!({})), 200, &result);
    }
    for header in [SESSION, STATELESS] {
        harness.complete("POST /mcp", &[header], &format_call(2), 200, &format_reply(2, false));
    }
    let digests: Vec<_> = harness.stop().iter().map(|run| run.start["definition_sha256"].clone()).collect();
    let [first, second] = &harness.evidence.read_session_ledger("definitions")[..] else {
        panic!("expected 2 records")
    };
    assert_eq!(digests, [first["sha256"].clone(), second["sha256"].clone()]);
}

#[test]
fn headers_of_a_resource_read_are_compared_with_its_body() {
    let mut harness = Harness::new();
    let request = format_request(1, "resources/read", json!({"uri": "db://customers"}));
    for headers in [
        ["mcp-method: resources/read", "mcp-name: db://customers"],
        ["mcp-method: resources/read", "mcp-name: db://other"],
        ["mcp-method: tools/call", "mcp-name: db://customers"],
    ] {
        harness.complete("POST /mcp", &headers, &request, 200, &format_result(1, json!({"contents": []})));
    }
    let runs = harness.stop();
    let get_header = |doubt: &Value| Some(doubt.as_str()?.split('`').nth(1)?.to_owned());
    let headers: Vec<_> = runs.iter().map(|run| get_header(&run.start["doubt"])).collect();
    assert_eq!(headers, [None, Some("Mcp-Name".into()), Some("Mcp-Method".into())]);
    assert!(runs.iter().all(|run| run.start["source_reference"] == "db://customers"));
}

#[test]
fn session_that_is_open_at_the_signal_ends_as_stopped() {
    let mut harness = Harness::new();
    harness.initialize(SESSION, "first");
    harness.stop();
    let records = harness.evidence.read_session_ledger("sessions");
    let reasons: Vec<_> = records.iter().filter_map(|record| record["reason"].as_str()).collect();
    assert_eq!(reasons, ["recorder_stopped"; 2]);
}
