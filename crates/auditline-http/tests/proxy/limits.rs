//! Input past a limit is refused, and the proxy keeps working.

use std::io::Write;
use std::time::Duration;

use crate::harness::*;
use crate::peer::{format_chunk, format_head};
use crate::requests::compress;

#[test]
fn an_oversized_request_is_refused() {
    let harness = Harness::with_options(|options| options.limits.max_message_bytes = 1000);
    let pad = |length| format!("{:length$}", format_call(1));
    let mut client = harness.connect();
    client.write(format_head("POST /mcp HTTP/1.1", &[HOST, "content-length: 1001", "expect: 100-continue"]));
    harness.assert_refused(client, 413);
    let mut client = harness.connect();
    client.write(format_head("POST /mcp HTTP/1.1", &[HOST, "transfer-encoding: chunked"]));
    client.write(format_chunk(pad(1001).as_bytes()));
    harness.assert_refused(client, 413);
    harness.assert_refused(
        harness.send("POST /mcp", &["content-encoding: gzip"], compress("gzip", pad(1001).as_bytes())),
        413,
    );
    harness.assert_refused(harness.send("POST /mcp", &[&format!("x: {}", "y".repeat(65_536))], ""), 431);
    harness.assert_refused(harness.send("POST /mcp", &["x: y"; 100], ""), 431);
    harness.complete("POST /mcp", &[], &pad(1000), 200, &format_reply(1, false));
}

#[test]
fn an_oversized_response_head_gives_502() {
    let mut harness = Harness::new();
    for headers in [format!("x: {}\r\n", "y".repeat(300_000)), "x: y\r\n".repeat(101)] {
        let (client, mut server) = harness.open("POST /mcp", &[], format_call(1));
        // The proxy may close the connection before all of it is written.
        server.0.get_mut().write_all(format!("HTTP/1.1 200 OK\r\n{headers}\r\n").as_bytes()).ok();
        harness.assert_refused(client, 502);
    }
    assert_eq!(harness.list_outcomes(), ["failed OutcomeUnknown"; 2]);
    harness.stop();
}

#[test]
fn the_total_limit_refuses_only_large_bodies_and_only_while_it_is_reached() {
    let harness = Harness::with_options(|options| options.limits.max_total_bytes = 100_000);
    let body = format_call(1) + &" ".repeat(150_000);
    let mut client = harness.connect();
    client.write(format_head("POST /mcp HTTP/1.1", &[HOST, "content-length: 160000"]) + &body);
    // Another request's round trip gives the proxy the turns to read the first body.
    harness.complete("POST /mcp", &[], &format_call(1), 200, &format_reply(1, false));
    harness.assert_refused(harness.send("POST /mcp", &[], &body), 503);
    client.0.get_ref().shutdown(std::net::Shutdown::Write).unwrap();
    client.wait_until_closed();
    harness.complete("POST /mcp", &[], &body, 200, &format_reply(1, false));
}

#[test]
fn a_connection_past_the_limit_gets_503() {
    let harness = Harness::with_options(|options| options.limits.max_connections = 1);
    let first_client = harness.connect();
    harness.assert_refused(harness.send("POST /mcp", &[], format_call(1)), 503);
    drop(first_client);
    wait_until(|| harness.send("TRACE /", &[], "").read_message().get_status() == 501);
}

#[test]
fn a_slow_client_is_disconnected_but_a_silent_stream_is_not() {
    let harness = Harness::with_options(|options| options.limits.client_timeout = Duration::from_millis(500));
    let (mut listener, mut silent_server) = harness.open_stream("GET /mcp", &[SESSION], "", ": first\n\n");
    let mut clients =
        ["", "POST /mcp HTTP/1.1\r\nhost:", "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9\r\n\r\n{"].map(
            |text| {
                let mut client = harness.connect();
                client.write(text);
                client
            },
        );
    let (_not_reading, mut server) = harness.open("GET /file", &[], "");
    server.write(format_head("HTTP/1.1 200 OK", &[]));
    while server.0.get_mut().write_all(&[0; 65_536]).is_ok() {}
    assert_eq!(clients[2].read_message().get_status(), 408);
    clients.iter_mut().for_each(|client| client.wait_until_closed());
    silent_server.write_chunk(": second\n\n");
    listener.expect_data(": second\n\n");
}
