//! The outcomes of calls whose client, server or proxy goes away.

use std::time::Duration;

use serde_json::json;
use socket2::{Domain, Socket, Type};

use crate::evidence::list_outcomes;
use crate::harness::*;

#[test]
fn an_upstream_that_is_down_gives_502_and_a_call_that_was_not_made() {
    // The port is held, and nothing listens on it.
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.bind(&"127.0.0.1:0".parse::<std::net::SocketAddr>().unwrap().into()).unwrap();
    let url = format!("http://{}/mcp", socket.local_addr().unwrap().as_socket().unwrap());
    let mut harness = Harness::with_options(|options| options.upstream = url.parse().unwrap());
    let response = harness.send("POST /mcp", &[], format_call(7)).read_message();
    assert_eq!((response.get_status(), &response.parse_json()["id"]), (502, &json!(7)));
    assert_eq!(harness.list_outcomes(), ["failed UpstreamUnreachable"]);
    let end = &harness.stop()[0].end;
    assert!(
        end["error"]["message"].as_str().unwrap().starts_with("the call was not made") && end["http_status"].is_null()
    );
}

#[test]
fn a_pooled_connection_that_closes_after_the_request_is_not_retried() {
    let mut harness = Harness::new();
    let (mut client, mut server) = harness.open("POST /mcp", &[], format_call(1));
    server.send("HTTP/1.1 200 OK", &[], format_reply(1, false));
    client.read_message();
    client.send("POST /mcp HTTP/1.1", &[HOST], format_call(2));
    assert_eq!(server.read_message().body, format_call(2).as_bytes());
    drop(server);
    harness.assert_refused(client, 502);
    assert_eq!(list_outcomes(&harness.stop()), ["completed", "failed OutcomeUnknown"]);
}

#[test]
fn a_pooled_connection_that_closed_while_idle_is_replaced() {
    let mut harness = Harness::new();
    let (mut client, mut server) = harness.open("POST /mcp", &[], format_call(1));
    server.send("HTTP/1.1 200 OK", &[], format_reply(1, false));
    client.read_message();
    server.0.get_ref().shutdown(std::net::Shutdown::Write).unwrap();
    server.wait_until_closed();
    harness.complete("POST /mcp", &[], &format_call(2), 200, &format_reply(2, false));
    assert_eq!(list_outcomes(&harness.stop()), ["completed"; 2]);
}

#[test]
fn a_server_that_dies_mid_stream_gives_an_error_event_and_an_unknown_outcome() {
    let mut harness = Harness::new();
    let (mut client, server) = harness.open_stream("POST /mcp", &[STATELESS], &format_call(7), ": comment\n\n");
    drop(server);
    let event = String::from_utf8(client.read_chunk().unwrap()).unwrap();
    let error: serde_json::Value = serde_json::from_str(event.split_once("data: ").unwrap().1).unwrap();
    assert_eq!((&error["id"], &error["error"]["code"]), (&json!(7), &json!(-32603)));
    assert_eq!(harness.list_outcomes(), ["failed OutcomeUnknown"]);
    assert_eq!(client.read_chunk(), None);

    // An appended event would complete the truncated one.
    let (mut client, server) = harness.open_stream("POST /mcp", &[STATELESS], &format_call(7), "data: {\"id\":");
    drop(server);
    assert_eq!(client.read_chunk(), None);
    assert_eq!(list_outcomes(&harness.stop()), ["failed OutcomeUnknown"; 2]);
}

#[test]
fn a_disconnect_reaches_the_server_and_cancels_only_in_the_stateless_version() {
    for (version, expected) in [(STATELESS, "CancelledError"), ("mcp-protocol-version: 2025-11-25", "OutcomeUnknown")] {
        let mut harness = Harness::new();
        let before_head = harness.open("POST /mcp", &[version], format_call(1));
        let in_stream = harness.open_stream("POST /mcp", &[version], &format_call(1), ": comment\n\n");
        for (client, mut server) in [before_head, in_stream] {
            drop(client);
            server.wait_until_closed();
        }
        assert_eq!(list_outcomes(&harness.evidence.wait_until_runs_finish()), vec![format!("failed {expected}"); 2]);
        harness.stop();
    }
}

#[test]
fn a_stop_lets_a_reply_finish() {
    let mut harness = Harness::with_options(|options| options.limits.stop_timeout = LONG_TIMEOUT);
    let (mut client, server) = harness.open("POST /mcp", &[], format_call(1));
    let mut idle_client = harness.send("CONNECT localhost:1", &[], "");
    idle_client.read_message();
    harness.request_stop();
    idle_client.wait_until_closed();
    server.respond(200, &[], format_reply(1, false));
    assert_eq!(client.read_message().get_status(), 200);
    assert_eq!(list_outcomes(&harness.stop()), ["completed"]);
}

#[test]
fn a_stop_ends_every_open_run() {
    let mut harness = Harness::with_options(|options| options.limits.stop_timeout = Duration::from_millis(10));
    harness.initialize(SESSION, "client");
    let (client, mut server) = harness.open_stream("POST /mcp", &[SESSION], &format_call(1), "id: a\ndata:\n\n");
    drop(client);
    server.wait_until_closed();
    let _open = [
        harness.open("POST /mcp", &[STATELESS], format_call(1)),
        harness.open_stream("POST /mcp", &[SESSION], &format_call(2), ": comment\n\n"),
    ];
    let runs = harness.stop();
    assert_eq!(
        list_outcomes(&runs),
        ["failed OutcomeUnknown", "interrupted RecorderStopped", "interrupted RecorderStopped"]
    );
    assert_eq!(
        runs.iter().map(|run| run.end["http_status"].as_u64()).collect::<Vec<_>>(),
        [Some(200), None, Some(200)]
    );
}
