//! Tests of the reader and the typed records.

mod derived;
mod edge_cases;
mod edits;
mod ids;
mod lenient;
mod limits;
mod messages;
mod properties;
mod secrets;
mod streams;
mod values;

use std::io::Read;

use auditline::read::{Cause, Entry, Fault, Reader};

const RUN_ID: &str = "20260830T083015123456Z_2ce5d65f457ce14a";

/// A `started` event with these arguments.
fn build_started(input: &str) -> String {
    format!(
        r#"{{"schema_version":1,"run_id":"{RUN_ID}","event":"started","tool":"t","timestamp":"2026-08-30T08:30:15.123456+00:00","interface":"mcp","source_reference":"t","input":{input}}}"#
    )
}

/// A terminal event, with `rest` after its required fields.
fn build_terminal(rest: &str) -> String {
    format!(
        r#"{{"schema_version":1,"run_id":"{RUN_ID}","event":"failed","tool":"t","timestamp":"2026-08-30T08:30:16Z","duration_ms":876.544{rest}}}"#
    )
}

/// A security record with these findings.
fn build_security(findings: &str) -> String {
    format!(
        r#"{{"schema_version":1,"security_event_id":"sec_{RUN_ID}_01","run_id":"{RUN_ID}","timestamp":"2026-08-30T08:30:15Z","tool":"t","decision":"warning","stage":"guard","risk_type":"r","executed":true,"findings":{findings}}}"#
    )
}

/// The reader's result for one line.
#[derive(Clone, Debug, PartialEq, Eq)]
enum ReadResult {
    /// A record, encoded again.
    Record(String),
    Unsupported(String),
    Fault(Fault),
}

impl From<Entry<'_>> for ReadResult {
    fn from(entry: Entry<'_>) -> Self {
        match entry {
            Entry::Record(record) => Self::Record(record.to_line()),
            Entry::Unsupported(unsupported) => Self::Unsupported(unsupported.line.to_owned()),
            Entry::Fault(fault) => Self::Fault(fault),
        }
    }
}

/// Each line's number and content.
fn read_lines(source: impl Read) -> Vec<(u64, ReadResult)> {
    let mut reader = Reader::new(source);
    std::iter::from_fn(|| reader.next_line().unwrap().map(|line| (line.number, line.entry.into()))).collect()
}

/// Reads `line` between two valid records, and asserts that both are unaffected.
#[track_caller]
fn read_between_records(line: impl AsRef<[u8]>) -> ReadResult {
    let (before, after) = (build_started("{}"), build_terminal(""));
    let mut lines = read_lines(&*[before.as_bytes(), line.as_ref(), after.as_bytes()].join(&b'\n'));
    let (number, result) = lines.remove(1);
    assert_eq!((number, lines), (2, vec![(1, ReadResult::Record(before)), (3, ReadResult::Record(after))]));
    result
}

#[track_caller]
fn read_fault(line: impl AsRef<[u8]>) -> Fault {
    match read_between_records(line) {
        ReadResult::Fault(fault) => fault,
        other => panic!("expected a fault, got {other:?}"),
    }
}

#[track_caller]
fn read_cause(line: impl AsRef<[u8]>) -> Cause {
    read_fault(line).cause
}

#[track_caller]
fn assert_round_trip(line: &str) {
    assert!(read_between_records(line) == ReadResult::Record(line.to_owned()), "round trip failed: {line:.400}");
}

/// `text` as UTF-16, with the byte order of `to_bytes`.
fn encode_utf16_bytes(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}
