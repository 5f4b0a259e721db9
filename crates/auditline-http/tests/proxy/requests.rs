//! No spelling of a request lets a call through unrecorded.

use std::io::{Read, Write};

use flate2::{Compression, read};
use serde_json::json;

use crate::evidence::list_outcomes;
use crate::harness::*;
use crate::peer::{format_chunk, format_head};

pub fn compress(coding: &str, data: &[u8]) -> Vec<u8> {
    let (mut output, level) = (Vec::new(), Compression::fast());
    match coding {
        "gzip" => read::GzEncoder::new(data, level).read_to_end(&mut output),
        "deflate" => read::ZlibEncoder::new(data, level).read_to_end(&mut output),
        "raw deflate" => read::DeflateEncoder::new(data, level).read_to_end(&mut output),
        "zstd" => return zstd::encode_all(data, 1).unwrap(),
        _ => return [store_brotli_block(data, true), vec![3]].concat(),
    }
    .unwrap();
    output
}

/// Returns an uncompressed meta-block of RFC 7932, after the stream header for a 64 KiB window if `is_first`.
pub fn store_brotli_block(data: &[u8], is_first: bool) -> Vec<u8> {
    let header = ((data.len() as u32 - 1) << 3 | 1 << 19) << u32::from(is_first);
    [&header.to_le_bytes()[..3], data].concat()
}

#[test]
fn a_call_is_recorded_with_any_method_path_and_type_before_the_server_gets_it() {
    let mut harness = Harness::with_options(|options| options.record.sync_enabled = true);
    let targets =
        ["POST /mcp", "POST /mcp/", "PUT /MCP", "GET /m%63p?a=1", "DELETE //x/../y", "OPTIONS /.well-known/z"];
    let types = ["application/json", "text/plain; charset=\"UTF-8\"", "application/x-www-form-urlencoded"];
    for (index, (target, media_type)) in targets.into_iter().zip(types.into_iter().cycle()).enumerate() {
        let mut client = harness.send(target, &[&format!("content-type: {media_type}")], format_call(1));
        let (server, request) = harness.accept();
        assert_eq!((request.start_line, request.body), (format!("{target} HTTP/1.1"), format_call(1).into()));
        assert_eq!(harness.list_outcomes()[index..], [""]);
        server.respond(200, &[], format_reply(1, false));
        assert_eq!(client.read_message().body, format_reply(1, false).as_bytes());
        assert_eq!(harness.list_outcomes()[index..], ["completed"]);
    }
    let runs = harness.stop();
    let endpoint = format!("http://{}/m%63p", harness.upstream.local_addr().unwrap());
    assert_eq!(runs[3].start["http"], json!({"endpoint": endpoint, "peer_address": "127.0.0.1"}));
    assert_eq!((&runs[3].end["http_status"], runs[3].start.get("server")), (&json!(200), None));
}

#[test]
fn a_compressed_call_is_recorded_and_forwarded_decoded() {
    let (mut harness, call) = (Harness::new(), format_call(1).into_bytes());
    let split = |coding| [compress(coding, &call[..30]), compress(coding, &call[30..])].concat();
    let bodies = [
        (&["content-encoding: GZIP"][..], compress("gzip", &call)),
        (&["content-encoding: x-gzip"], split("gzip")),
        (&["content-encoding: deflate"], compress("deflate", &call)),
        (&["content-encoding: deflate"], compress("raw deflate", &call)),
        (&["content-encoding: br"], compress("br", &call)),
        (&["content-encoding: zstd"], split("zstd")),
        (&["content-encoding: gzip, identity", "content-encoding: br"], compress("br", &compress("gzip", &call))),
        (&["content-encoding: gzip", "connection: content-encoding, content-length"], compress("gzip", &call)),
    ];
    for (headers, body) in &bodies {
        let mut client = harness.send("POST /mcp", headers, body);
        let (server, request) = harness.accept();
        assert_eq!((request.get_header("content-encoding"), &request.body), (None, &call), "{headers:?}");
        server.respond(200, &[], format_reply(1, false));
        client.read_message();
    }
    assert_eq!(list_outcomes(&harness.stop()), ["completed"; 8]);
}

#[test]
fn a_body_that_cannot_be_read_is_refused() {
    let (mut harness, call) = (Harness::new(), format_call(1).into_bytes());
    let gzip = compress("gzip", &call);
    for (header, body, status) in [
        ("content-encoding: compress", call.clone(), 415),
        ("content-encoding: gzip, gzip, gzip, gzip", call.clone(), 415),
        ("content-encoding: gzip", call.clone(), 422),
        ("content-encoding: gzip", gzip[..gzip.len() - 4].to_vec(), 422),
        ("content-encoding: br", [compress("br", b"{}"), call.clone()].concat(), 422),
        ("content-type: application/json; charset=utf-7", b"{\"method\":\"+AHQ-ools/call\"}".to_vec(), 415),
        ("content-type: application/json; charset=utf-8; CHARSET=\"IBM037\"", call.clone(), 415),
        ("content-type: text/plain\r\ncontent-type: application/json;charset=utf-16le", call.clone(), 415),
    ] {
        harness.assert_refused(harness.send("POST /mcp", &[header], body), status);
    }
    for (coding, body, status) in [("gzip, chunked", "0\r\n\r\n", 501), ("chunked", "x\r\n", 422)] {
        let mut client = harness.connect();
        client.write(format_head("POST /mcp HTTP/1.1", &[HOST, &format!("transfer-encoding: {coding}")]) + body);
        harness.assert_refused(client, status);
    }
    assert!(harness.stop().is_empty());
}

#[test]
fn a_byte_order_mark_or_undeclared_utf16_does_not_hide_a_call() {
    let (mut harness, call) = (Harness::new(), format!("\u{feff}{}", format_call(1)));
    for body in [call.clone().into_bytes(), call.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        let (mut client, server) = harness.open("POST /mcp", &[], body);
        server.respond(200, &[], format_reply(1, false));
        client.read_message();
    }
    let runs = harness.stop();
    assert_eq!([&runs[0].start["tool"], &runs[1].start["tool"]], ["(unreadable)", "t"]);
    assert_eq!(list_outcomes(&runs), ["failed OutcomeUnknown", "completed"]);
}

#[test]
fn a_chunked_body_is_forwarded_whole_without_trailers_or_expectation() {
    let (mut harness, call) = (Harness::new(), format_call(1));
    let mut client = harness.connect();
    let headers = [HOST, "transfer-encoding: chunked", "expect: 100-continue", "trailer: mcp-name"];
    client.write(format_head("POST /mcp HTTP/1.1", &headers));
    assert_eq!(client.read_head().get_status(), 100);
    call.as_bytes().chunks(7).for_each(|part| client.write(format_chunk(part)));
    client.0.get_mut().write_all(b"0\r\nmcp-name: other\r\n\r\n").unwrap();
    let (server, request) = harness.accept();
    let names: Vec<_> = request.headers.iter().map(|(name, _)| name.as_str()).collect();
    assert!(names.len() == 2 && names.contains(&"content-length") && request.body == call.as_bytes(), "{request:?}");
    server.respond(200, &[], format_reply(1, false));
    client.read_message();
    assert_eq!(list_outcomes(&harness.stop()), ["completed"]);
}

#[test]
fn a_body_that_could_be_read_as_a_request_is_the_last_on_its_connection() {
    let harness = Harness::new();
    let inner_request = format_head("POST /mcp HTTP/1.1", &[HOST]);
    for (body, expected) in [(inner_request, Some("close")), (format_call(1), None)] {
        let _client = harness.send("GET /file", &[], body);
        assert_eq!(harness.accept().1.get_header("connection"), expected);
    }
}

#[test]
fn each_call_of_a_batch_is_a_run() {
    let mut harness = Harness::new();
    let batch = format!("[{},{},{}]", format_call(1), format_call(2), format_call(3));
    harness.complete("POST /mcp", &[], &batch, 200, &format!("[{},{}]", format_reply(2, true), format_reply(1, false)));
    assert_eq!(harness.list_outcomes(), ["completed", "failed ToolError", "failed OutcomeUnknown"]);
    harness.stop();
}

#[test]
fn a_header_that_differs_from_the_body_is_noted() {
    let mut harness = Harness::new();
    for (headers, body) in [
        (["mcp-method: tools/call", "mcp-name: t"], format_request(1, "ping", json!({}))),
        (["mcp-method: tools/call", "mcp-name: =?base64?dA==?="], format_call(1)),
        (["mcp-method: tools/list", "mcp-name: t"], format_call(1)),
        (["mcp-name: t", "mcp-name: other"], format_call(1)),
        (["mcp-session-id: first-id", "mcp-session-id: second-id"], format_call(1)),
    ] {
        harness.complete("POST /mcp", &headers, &body, 400, &format_error(Some(1), "header mismatch"));
    }
    let runs = harness.stop();
    let doubts: Vec<_> =
        runs.iter().map(|run| run.start["doubt"].as_str().and_then(|it| it.split('`').nth(1))).collect();
    assert_eq!(doubts, [Some("Mcp-Method"), None, Some("Mcp-Method"), Some("Mcp-Name"), Some("Mcp-Session-Id")]);
    assert_eq!((runs[2].format_outcome(), &runs[2].end["http_status"]), ("failed JsonRpcError".into(), &json!(400)));
}

#[test]
fn a_call_that_cannot_be_recorded_is_not_forwarded() {
    let mut harness = Harness::new();
    let ledger_path = harness.evidence.root().join("audit/t.jsonl");
    std::fs::create_dir_all(&ledger_path).unwrap();
    let reply = harness.send("POST /mcp", &[], format_call(7)).read_message().parse_json();
    assert_eq!((&reply["id"], &reply["error"]["code"]), (&json!(7), &json!(-32603)));
    harness.assert_refused(harness.send("POST /mcp", &[], r#"{"method":"tools/call","params":{"name":"t"}}"#), 503);
    std::fs::remove_dir(ledger_path).unwrap();
    assert!(harness.stop().is_empty());
}
