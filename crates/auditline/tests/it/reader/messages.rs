//! Every error message of the reader.

use std::fmt::Write;

use auditline::json::{Json, SyntaxError, SyntaxKind};
use auditline::read::{Cause, Fault, NotARecord, Reader};
use auditline::{Digest, DigestPrefix, Kind, RunId, SecurityId, SpanId, Timestamp, TraceId};

use super::{RUN_ID, build_security, build_started, build_terminal, encode_utf16_bytes};

/// A value that no message may quote.
const SECRET: &str = "made-up-secret";

fn read_error_message(line: &[u8], kind: Kind) -> String {
    let mut reader = Reader::with_kind(line, kind);
    let message = match reader.next_line().unwrap().unwrap().entry.into_record().unwrap_err() {
        NotARecord::Fault(fault) => format!("byte {}: {fault}", fault.offset + 1),
        unsupported => unsupported.to_string(),
    };
    assert!(!message.contains(SECRET), "{message}");
    message
}

/// Each label, and the message for its line.
fn format_table<L: AsRef<[u8]>>(rows: impl IntoIterator<Item = (&'static str, Kind, L)>) -> String {
    rows.into_iter().fold(String::new(), |mut table, (label, kind, line)| {
        writeln!(table, "{label}\n    {}", read_error_message(line.as_ref(), kind)).unwrap();
        table
    })
}

/// Each line, and its message.
fn format_line_table(lines: &[&'static str]) -> String {
    format_table(lines.iter().map(|&line| (line, Kind::ToolEvent, line)))
}

#[test]
fn syntax() {
    let messages = format_line_table(&[
        r#"{"a":"made-up-secret"#,
        r#"["made-up-secret""#,
        r#"{"a":made-up-secret}"#,
        r#"{'a':1}"#,
        r#"{"a":1,}"#,
        r#"{"a" 1}"#,
        r#"{"a":01}"#,
        "{\"a\":\"\t\"}",
        r#"{"a":"C:\data"}"#,
        r#"{"a":"\u12x4"}"#,
        r#"{"a":1.}"#,
        r#"{"a":NaN}"#,
        r#"{"a":1} made-up-secret"#,
        r#"{"made-up-secret":1,"made-up-secret":1}"#,
        r#""made-up-secret""#,
        "[]",
        "null",
    ]);
    insta::assert_snapshot!(messages);
}

#[test]
fn versions() {
    let messages = format_line_table(&[
        "{}",
        r#"{"schema_version":2}"#,
        r#"{"schema_version":4111111111111111}"#,
        r#"{"schema_version":"made-up-secret"}"#,
        r#"{"schema_version":true}"#,
        r#"{"schema_version":null}"#,
    ]);
    insta::assert_snapshot!(messages);
}

#[test]
fn damage() {
    let record = build_terminal("");
    let rows = [
        ("glued", [&record[..40], &record].concat().into_bytes()),
        ("two records", record.repeat(2).into_bytes()),
        ("a prefix from a logger", format!("audit: {record}").into_bytes()),
        ("NUL bytes", format!("\0\0\0{record}").into_bytes()),
        ("UTF-16", encode_utf16_bytes(&record, u16::to_le_bytes)),
        ("Latin-1", b"{\"a\":\"caf\xe9\"}".to_vec()),
        ("deep", vec![b'['; 2000]),
    ];
    let messages = format_table(rows.map(|(label, line)| (label, Kind::ToolEvent, line)));
    insta::assert_snapshot!(messages);
}

#[test]
fn shapes() {
    let (tool_event, security_event) = (Kind::ToolEvent, Kind::SecurityEvent);
    let messages = format_table([
        ("no event", tool_event, build_terminal("").replace("event", "x")),
        ("unknown event", tool_event, build_terminal("").replace("failed", SECRET)),
        ("bad run id", tool_event, build_terminal("").replace(RUN_ID, SECRET)),
        ("local time", tool_event, build_terminal("").replace("16Z", "16")),
        ("duration as text", tool_event, build_terminal("").replace("876.544", "\"1\"")),
        ("input as an array", tool_event, build_started("[]")),
        ("null for absent", tool_event, build_terminal(r#","executed":null"#)),
        ("error without a message", tool_event, build_terminal(r#","error":{"type":"E"}"#)),
        ("bad digest", tool_event, build_terminal(r#","artifacts":{"snapshot_sha256":"made-up-secret"}"#)),
        ("bad security id", tool_event, build_terminal(r#","security_event_ids":[7]"#)),
        ("unknown decision", security_event, build_security("[]").replace("warning", SECRET)),
        ("findings as an object", security_event, build_security("{}")),
        ("fractional line", security_event, build_security(r#"[{},{"line":1.5}]"#)),
        ("type as a boolean", security_event, build_security(r#"[{"type":true}]"#)),
        ("a tool event among security records", security_event, build_terminal("")),
    ]);
    insta::assert_snapshot!(messages);
}

#[test]
fn values_and_limits() {
    let messages = [
        SECRET.parse::<Timestamp>().unwrap_err().to_string(),
        SECRET.parse::<RunId>().unwrap_err().to_string(),
        SECRET.parse::<SecurityId>().unwrap_err().to_string(),
        SECRET.parse::<Digest>().unwrap_err().to_string(),
        SECRET.parse::<DigestPrefix>().unwrap_err().to_string(),
        SECRET.parse::<TraceId>().unwrap_err().to_string(),
        SECRET.parse::<SpanId>().unwrap_err().to_string(),
        Json::parse("[1,]").unwrap_err().to_string(),
        SyntaxError { kind: SyntaxKind::TooLong, offset: 0 }.to_string(),
        Fault { cause: Cause::TooLong, offset: 0, complete_record: None }.to_string(),
    ];
    insta::assert_snapshot!(messages.join("\n"));
}
