//! The limits of line size and nesting.

use std::io::{self, Read};
use std::thread;

use auditline::json::{Json, MAX_DEPTH, SyntaxKind};
use auditline::read::{Cause, Entry, LineEnd, MAX_LINE_BYTES, Reader};

use super::{assert_round_trip, build_started, build_terminal, read_cause};

/// A record whose deepest value is at level `depth`. The record and its `input` are two levels.
fn build_nested(open: &str, close: &str, depth: usize) -> String {
    build_started(&format!(r#"{{"a":{}0{}}}"#, open.repeat(depth - 2), close.repeat(depth - 2)))
}

#[test]
fn nesting_is_read_up_to_the_limit_on_a_small_stack() {
    let test = || {
        for (open, close) in [("[", "]"), (r#"{"a":"#, "}")] {
            assert_round_trip(&build_nested(open, close, MAX_DEPTH));
            let private_key = r#"{"$serde_json::private::RawValue":0}"#;
            let line = build_nested(open, close, MAX_DEPTH - 1)
                .replace(&format!("0{close}"), &format!("{private_key}{close}"));
            assert!(serde_json::to_string(&Json::parse(&*line).unwrap()).unwrap() == line);
            for depth in [MAX_DEPTH + 1, 100_000] {
                assert_eq!(read_cause(build_nested(open, close, depth)), Cause::Syntax(SyntaxKind::TooDeep));
            }
            assert_eq!(Json::parse(open.repeat(100_000)).unwrap_err().kind, SyntaxKind::TooDeep);
        }
    };
    thread::Builder::new().stack_size(2 << 20).spawn(test).unwrap().join().unwrap();
}

#[test]
fn one_long_escaped_key_among_many_is_read() {
    let many_members: String = (0..20_000).map(|index| format!(r#""k{index}":0,"#)).collect();
    assert_round_trip(&build_started(&format!(r#"{{"k5\n{}":0,{many_members}"z":0}}"#, "x".repeat(1 << 20))));
}

/// Reads a record of `length` bytes followed by `rest`. Returns each line's number, end and fault cause.
fn read_long_line(length: usize, rest: &str) -> Vec<(u64, LineEnd, Option<Cause>)> {
    let record = build_started(r#"{"a":"?"}"#);
    let (head, tail) = record.split_once('?').unwrap();
    let padding = io::repeat(b'x').take((length - head.len() - tail.len()) as u64);
    let mut reader = Reader::new(head.as_bytes().chain(padding).chain(tail.as_bytes()).chain(rest.as_bytes()));
    let mut lines = Vec::new();
    while let Some(line) = reader.next_line().unwrap() {
        let cause = match line.entry {
            Entry::Record(_) => None,
            Entry::Fault(fault) => Some(fault.cause),
            Entry::Unsupported(unsupported) => panic!("{unsupported}"),
        };
        lines.push((line.number, line.end, cause));
    }
    lines
}

#[test]
fn a_line_at_the_limit_is_read() {
    assert_eq!(read_long_line(MAX_LINE_BYTES, "\n"), [(1, LineEnd::Newline, None)]);
}

#[test]
fn oversized_line_does_not_affect_other_lines() {
    let too_long = (1, LineEnd::TooLong, Some(Cause::TooLong));
    let rest = format!("\n{0}\n\n{0}", build_terminal(""));
    assert_eq!(
        read_long_line(MAX_LINE_BYTES + 1, &rest),
        [too_long.clone(), (2, LineEnd::Newline, None), (4, LineEnd::EndOfInput, None)]
    );
    assert_eq!(read_long_line(MAX_LINE_BYTES + 1_000_000, ""), [too_long]);
}
