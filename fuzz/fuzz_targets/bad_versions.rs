//! A record whose `schema_version` is not 1 is never read as version 1, and its bytes are kept.
#![cfg_attr(fuzzing, no_main)]

use auditline::json::Json;
use auditline::read::{Entry, Reader};
use auditline::record::{Checkpoint, SecurityEvent, Snapshot, Span, Started, Terminal};
use auditline::{Kind, Record};
use auditline_fuzz::{Input, tree};
use auditline_testkit::{Generator, Node};

auditline_fuzz::target!(check_unsupported_versions);

const KEY: &str = "schema_version";

fn check_unsupported_versions(input: Input<'_>) {
    let generator = &mut input.create_generator();
    let (version, spacing, adds_duplicate_version) =
        (generate_version(generator), generator.generate_spacing(), generator.is_one_in(8));
    let (kind, mut record) = input.parse_or_generate_record(generator);
    tree::set_member(&mut record, KEY, version.clone());
    let version = version.map(|version| version.to_line(spacing));

    if version.as_deref().is_some_and(is_one) {
        let line = record.to_line(spacing);
        assert!(Record::parse(&line, kind).is_ok(), "version 1 was rejected: {line}");
    } else if version.is_some() && adds_duplicate_version {
        let members = tree::get_members(&mut record);
        members.insert(generator.pick_below(members.len() + 1), generator.create_member(KEY, Node::raw("1")));
        assert_never_v1(&record.to_line(spacing), |entry| assert!(matches!(entry, Entry::Fault(_)), "{entry:?}"));
    } else {
        let line = record.to_line(spacing);
        assert_never_v1(&line, |entry| {
            let Entry::Unsupported(unsupported) = entry else { panic!("{entry:?} for {line}") };
            assert_eq!(unsupported.line, line);
            assert_eq!(unsupported.version.as_ref().map(Json::as_str), version.as_deref());
        });
    }
}

/// Generates any value or none, biased towards numbers equal or close to 1.
fn generate_version(generator: &mut Generator<'_>) -> Option<Node> {
    match generator.pick_below(4) {
        0 => Some(generator.generate_value()),
        1 => None,
        _ => {
            let zeros = "0".repeat(generator.pick_below(30));
            let number = [generator.generate_word("10.-", 3), zeros, generator.generate_word("0112.eE+-", 8)].concat();
            let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&number).is_ok();
            Some(Node::raw(if is_json { &number } else { "2" }))
        }
    }
}

/// Whether the JSON `value` is exactly 1, computed independently of the reader.
fn is_one(value: &str) -> bool {
    let (mantissa, exponent) = value.split_once(['e', 'E']).unwrap_or((value, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    let zeros = digits.trim_start_matches('0').strip_prefix('1').filter(|rest| rest.bytes().all(|digit| digit == b'0'));
    zeros.is_some_and(|zeros| exponent.parse() == Ok(fraction.len() as i64 - zeros.len() as i64))
}

/// Asserts that no parsing API accepts `line` as version 1, and passes each reader's entry to `check`.
fn assert_never_v1(line: &str, check: impl Fn(Entry<'_>)) {
    check(Reader::new(line.as_bytes()).next_line().unwrap().unwrap().entry);
    for kind in Kind::ALL {
        check(Reader::with_kind(line.as_bytes(), kind).next_line().unwrap().unwrap().entry);
        assert!(Record::parse(line, kind).is_err(), "parsed as {kind}: {line}");
    }
    let deserialises = serde_json::from_str::<Started>(line).is_ok()
        || serde_json::from_str::<Terminal>(line).is_ok()
        || serde_json::from_str::<SecurityEvent>(line).is_ok()
        || serde_json::from_str::<Snapshot>(line).is_ok()
        || serde_json::from_str::<Checkpoint>(line).is_ok()
        || serde_json::from_str::<Span>(line).is_ok();
    assert!(!deserialises, "deserialised: {line}");
}
