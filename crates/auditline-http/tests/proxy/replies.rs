//! Replies pass unchanged and as they arrive, each after its terminal event.

use std::io::Write;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use serde_json::json;

use crate::evidence::list_outcomes;
use crate::harness::*;
use crate::peer::format_head;
use crate::requests::{compress, store_brotli_block};

const PROGRESS: &str = "data: {\"jsonrpc\":\"2.0\",\"method\":\"notifications/progress\",\"params\":{}}\r\n\r\n";

/// Encodes `parts` as one unfinished stream, with a flush after each.
fn compress_parts(coding: &str, parts: [&str; 2]) -> [Vec<u8>; 2] {
    fn flush_parts<W: Write>(mut encoder: W, get_output: fn(&mut W) -> &mut Vec<u8>, parts: [&str; 2]) -> [Vec<u8>; 2] {
        parts.map(|part| {
            encoder.write_all(part.as_bytes()).and_then(|()| encoder.flush()).unwrap();
            std::mem::take(get_output(&mut encoder))
        })
    }
    match coding {
        "gzip" => flush_parts(GzEncoder::new(Vec::new(), Compression::fast()), GzEncoder::get_mut, parts),
        "deflate" => flush_parts(ZlibEncoder::new(Vec::new(), Compression::fast()), ZlibEncoder::get_mut, parts),
        "zstd" => flush_parts(zstd::Encoder::new(Vec::new(), 1).unwrap(), |encoder| encoder.get_mut(), parts),
        "br" => [store_brotli_block(parts[0].as_bytes(), true), store_brotli_block(parts[1].as_bytes(), false)],
        _ => parts.map(Vec::from),
    }
}

#[test]
fn each_event_passes_before_the_stream_ends_in_every_coding() {
    let mut harness = Harness::new();
    let reply = "event: message\rdata: {\"id\":1,\rdata: \"result\":{\"content\":[]}}\r\r";
    for (index, coding) in ["identity", "gzip", "deflate", "br", "zstd"].into_iter().enumerate() {
        let (mut client, mut server) = harness.open("POST /mcp", &[], format_call(1));
        server.start_stream(&[&format!("content-encoding: {coding}")]);
        assert_eq!(client.read_head().get_header("content-encoding"), Some(coding));
        for (part, expected) in compress_parts(coding, [PROGRESS, reply]).iter().zip(["", "completed"]) {
            server.write_chunk(part);
            client.expect_data(part);
            assert_eq!(harness.list_outcomes()[index], expected, "{coding}");
        }
    }
    assert!(harness.stop().iter().all(|run| run.end["http_status"] == 200));
}

#[test]
fn a_compressed_json_reply_passes_unchanged() {
    let mut harness = Harness::new();
    let reply = format_result(1, json!({"content": [{"type": "text", "text": "x".repeat(50_000)}]}));
    for coding in ["gzip", "deflate", "br", "zstd"] {
        let (mut client, server) = harness.open("POST /mcp", &[], format_call(1));
        let body = compress(coding, reply.as_bytes());
        server.respond(200, &[&format!("content-encoding: {coding}")], &body);
        assert_eq!(client.read_message().body, body);
        assert_eq!(harness.list_outcomes().last().unwrap(), "completed");
    }
    assert!(harness.stop().iter().all(|run| run.end["response"]["parts"][0]["size_bytes"] == 50_000));
}

#[test]
fn a_json_reply_passes_in_parts_and_is_recorded_before_its_body_ends() {
    let mut harness = Harness::new();
    let reply = format_result(1, json!({"content": [{"type": "text", "text": "x".repeat(100_000)}]}));
    let (mut client, mut server) = harness.open("POST /mcp", &[], format_call(1));
    server.write(format_head("HTTP/1.1 200 OK", &["transfer-encoding: chunked"]));
    server.write_chunk(&reply[..90_000]);
    client.read_head();
    client.expect_data(&reply[..90_000]);
    server.write_chunk(&reply[90_000..]);
    client.expect_data(&reply[90_000..]);
    assert_eq!(harness.list_outcomes(), ["completed"]);
    harness.stop();
}

#[test]
fn a_reply_over_the_limit_passes_and_keeps_its_outcome() {
    let mut harness = Harness::with_options(|options| options.limits.max_message_bytes = 30_000);
    let reply = format!(r#"{{"result":{{"content":[{{"text":"{}"}}],"isError":true}},"id":1}}"#, "x".repeat(200_000));
    harness.complete("POST /mcp", &[], &format_call(1), 200, &reply);
    harness.open_stream("POST /mcp", &[], &format_call(1), &format_event(&reply));
    assert_eq!(harness.list_outcomes(), ["failed ToolError"; 2]);
    assert!(harness.stop().iter().all(|run| run.end["reply_too_long"] == true));
}

#[test]
fn a_reply_that_cannot_be_decoded_passes_with_an_unknown_outcome() {
    let mut harness = Harness::with_options(|options| options.limits.max_message_bytes = 1000);
    let bomb = compress("zstd", format!("{}{}", " ".repeat(4 << 20), format_reply(1, false)).as_bytes());
    for (coding, body) in [("lzma", format_reply(1, false).into()), ("gzip", b"corrupt".to_vec()), ("zstd", bomb)] {
        let (mut client, server) = harness.open("POST /mcp", &[], format_call(1));
        server.respond(200, &[&format!("content-encoding: {coding}")], &body);
        assert_eq!(client.read_message().body, body);
        assert_eq!(harness.list_outcomes().last().unwrap(), "failed OutcomeUnknown");
    }
    for (run, cause) in harness.stop().iter().zip(["unsupported", "not valid", "limit on decompression"]) {
        assert!(run.end["error"]["message"].as_str().unwrap().contains(cause), "{run:?}");
    }
}

#[test]
fn a_status_without_a_reply_ends_the_run_before_the_client_sees_it() {
    let mut harness = Harness::new();
    let cases = [
        (202, String::new(), "OutcomeUnknown"),
        (400, format_error(None, "no valid session"), "HttpError"),
        (401, String::new(), "HttpError"),
        (403, "<p>{denied}</p>".into(), "HttpError"),
        (404, String::new(), "HttpError"),
        (405, String::new(), "HttpError"),
        (500, "x".repeat(200_000), "HttpError"),
        (504, String::new(), "OutcomeUnknown"),
    ];
    for (status, body, error_type) in &cases {
        let (mut client, server) = harness.open("POST /mcp", &[], format_call(1));
        server.respond(*status, &["www-authenticate: Bearer resource_metadata=\"https://a.test/m\""], body);
        let head = client.read_head();
        let run = harness.evidence.read_runs().pop().unwrap();
        assert_eq!((run.format_outcome(), &run.end["http_status"]), (format!("failed {error_type}"), &json!(status)));
        assert_eq!((head.get_status(), client.read_bytes(body.len())), (*status, body.clone().into()));
        assert_eq!(head.get_header("www-authenticate"), Some("Bearer resource_metadata=\"https://a.test/m\""));
    }
    assert!(harness.stop()[1].end["error"]["message"].as_str().unwrap().ends_with("no valid session"));
}

#[test]
fn a_redirect_is_not_followed_and_leads_back_to_the_proxy() {
    let mut harness = Harness::new();
    let other_server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    other_server.set_nonblocking(true).unwrap();
    let [own, other] = [&harness.upstream, &other_server].map(|it| format!("http://{}/mcp/", it.local_addr().unwrap()));
    for (location, expected) in [(&own, "/mcp/"), (&other, &other)] {
        let (mut client, server) = harness.open("POST /mcp", &[], format_call(1));
        server.respond(307, &[&format!("location: {location}")], "");
        let response = client.read_message();
        assert_eq!((response.get_status(), response.get_header("location")), (307, Some(expected)));
    }
    assert_eq!(list_outcomes(&harness.stop()), ["failed HttpRedirect"; 2]);
    assert!(harness.upstream.accept().is_err() && other_server.accept().is_err());
}

#[test]
fn the_endpoint_event_of_the_legacy_transport_never_reaches_the_client() {
    let harness = Harness::new();
    let event = "event: endpoint\ndata: /messages?id=1\n\n";
    let (mut client, mut server) = harness.open("GET /sse", &[], "");
    server.send("HTTP/1.1 200 OK", &["content-type: text/event-stream", "connection: close"], event);
    let response = client.read_head();
    // The head waits for the event only briefly, and a later event aborts the response.
    let mut rest = Vec::new();
    if response.get_status() == 502 {
        rest = client.read_bytes(response.get_header("content-length").unwrap().parse().unwrap());
        assert!(String::from_utf8_lossy(&rest).contains("HTTP+SSE transport of 2024-11-05"));
    } else {
        assert_eq!(std::io::Read::read_to_end(&mut client.0, &mut rest).unwrap(), 0);
    }
    let (mut client, mut server) = harness.open_stream("GET /sse", &[], "", ": comment\n\n");
    server.write_chunk(event);
    assert_eq!(client.read_chunk(), None);
    server.wait_until_closed();
}
