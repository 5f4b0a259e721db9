//! Which requests are forwarded, where to, and with which headers.

use std::net::TcpListener;

use crate::harness::*;

#[test]
fn a_foreign_host_or_origin_is_refused() {
    let mut harness = Harness::with_options(|options| {
        (options.allowed_hosts, options.allowed_origins) = (vec!["mcp.test".into()], vec!["https://app.test".into()]);
    });
    for headers in [
        &[][..],
        &["host: other.test"],
        &["host: localhost.other.test"],
        &["host: other.test@localhost"],
        &["host: 0.0.0.0"],
        &[HOST, "host: other.test"],
        &[HOST, "origin: http://other.test"],
        &[HOST, "origin: null"],
        &[HOST, "origin: http://app.test"],
        &[HOST, "origin: http://localhost", "origin: http://other.test"],
    ] {
        let mut client = harness.connect();
        client.send("POST /mcp HTTP/1.1", headers, format_call(1));
        harness.assert_refused(client, 403);
    }
    for (host, origin) in [("[::1]:1", "http://localhost:6274"), ("MCP.test:8", "https://app.test")] {
        let mut client = harness.connect();
        client.send(
            "GET /mcp HTTP/1.1",
            &[&format!("host: {host}"), &format!("origin: {origin}"), "connection: origin"],
            "",
        );
        let (_, request) = harness.accept();
        assert_eq!(request.get_header("origin"), Some(origin));
        assert_eq!(request.get_header("host").unwrap(), harness.upstream.local_addr().unwrap().to_string());
    }
    assert!(harness.stop().is_empty());
}

#[test]
fn only_the_upstream_is_contacted() {
    let (mut harness, other_server) = (Harness::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    other_server.set_nonblocking(true).unwrap();
    let other = other_server.local_addr().unwrap();
    for target in [&format!("CONNECT {other}"), "TRACE /mcp", "OPTIONS *"] {
        harness.assert_refused(harness.send(target, &[], ""), 501);
    }
    harness.complete(&format!("POST http://{other}/mcp"), &[], &format_call(1), 200, &format_reply(1, false));
    harness.complete(&format!("POST //{other}/mcp"), &[], &format_call(1), 200, &format_reply(1, false));
    assert_eq!(harness.stop().len(), 2);
    assert!(other_server.accept().is_err());
}

#[test]
fn hop_by_hop_headers_are_removed_and_no_protocol_switch_passes() {
    let harness = Harness::new();
    let hop_by_hop = ["connection: upgrade, x-hop", "upgrade: websocket", "x-hop: 1", "keep-alive: timeout=5"];
    let others = ["te: trailers", "proxy-authorization: Basic eA==", "x-kept: 1", "x-kept: 2"];
    let mut client = harness.send("GET /.well-known/oauth-protected-resource", &[hop_by_hop, others].concat(), "");
    let (server, request) = harness.accept();
    let kept: Vec<_> =
        request.headers.iter().filter(|(name, _)| !matches!(&**name, "host" | "content-length")).collect();
    assert_eq!(kept, [&("x-kept".into(), "1".into()), &("x-kept".into(), "2".into())]);
    server.respond(200, &hop_by_hop, "{}");
    let response = client.read_message();
    assert_eq!(["connection", "upgrade", "x-hop", "keep-alive"].map(|name| response.get_header(name)), [None; 4]);
    assert_eq!(response.body, b"{}");

    let (client, mut server) = harness.open("GET /mcp", &hop_by_hop, "");
    server.write("HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n");
    harness.assert_refused(client, 502);
}

#[test]
fn accept_encoding_keeps_only_the_supported_codings() {
    let harness = Harness::new();
    for (offered, expected) in [("gzip,br", "gzip,br"), ("dcb, zstd;q=0.5, *", "zstd;q=0.5"), ("lzma", "identity")] {
        let _client = harness.send("GET /mcp", &[&format!("accept-encoding: {offered}")], "");
        assert_eq!(harness.accept().1.get_header("accept-encoding"), Some(expected));
    }
}
