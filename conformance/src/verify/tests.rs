//! The message for each fault in a record.

use auditline::Timestamp;
use auditline::json::{Json, Object};

use super::record::{ExpectedKind, RecordComparison, RunState};
use super::tree::WrittenRecord;
use crate::deserialize::parse_object;

const RUN_ID: &str = "20260830T083015123456Z_2ce5d65f457ce14a";
const START: &str = "2026-08-30T08:30:15.123456Z";
const END: &str = "2026-08-30T08:30:17.623456Z";
const TERMINAL: ExpectedKind = ExpectedKind::Terminal { is_timeout: false };

/// Asserts the messages for a correct record of `kind` in which `key` has the JSON text `found`. The record's golden
/// record has `golden` under `key`. An empty text stands for an absent field.
#[track_caller]
fn assert_fault(kind: ExpectedKind, key: &str, golden: &str, found: &str, expected_fault: &str) {
    let is_started = matches!(kind, ExpectedKind::Started);
    let (time, event) = if is_started { (START, "started") } else { (END, "completed") };
    let set_field = |mut record: Object<'static>, value: &str| -> Json<'static> {
        record.set(key, (!value.is_empty()).then(|| Json::parse(value).unwrap()).as_ref());
        record.into()
    };
    let correct = parse_object(format!(
        r#"{{"schema_version":1,"run_id":"{RUN_ID}","tool":"echo","event":"{event}","timestamp":"{time}",
        "created_at":"{START}","duration_ms":2500,"security_event_id":"sec_{RUN_ID}_01"}}"#
    ));
    let record = set_field(correct.clone(), found);
    let golden = set_field(parse_object(format!(r#"{{"event":"{event}"}}"#)), golden);
    let build_window = |time: &str| {
        let time_us = time.parse::<Timestamp>().unwrap().unix_micros();
        time_us..=time_us
    };
    let mut started = correct;
    started.set("timestamp", Some(&Json::from_serialize(START).unwrap()));
    let started = if is_started { record.clone() } else { started.into() };
    let started = WrittenRecord {
        root: "root".into(),
        file: "audit/echo.jsonl".into(),
        line: 1,
        record: Object::new(started).unwrap(),
    };
    let mut run = RunState::new("echo", &started, build_window(START));
    run.security_ids.extend(["a".to_owned(), "b".to_owned()]);
    let problems = RecordComparison::new(&golden, &record, &build_window(time)).compare(kind, &mut run);
    let messages: Vec<_> = problems.into_iter().map(|problem| problem.message).collect();
    assert_eq!(messages, [format!("`{key}` {expected_fault}")], "{found}");
}

#[track_caller]
fn assert_string_fault(kind: ExpectedKind, key: &str, found: &str, expected_fault: &str) {
    assert_fault(kind, key, "", &format!("{found:?}"), expected_fault);
}

#[test]
fn run_id_fault_is_named() {
    let short_time =
        "does not have 12 digits after `T`; expected `HHMMSS` and 6 digits of microseconds, padded with zeros";
    for (correct, wrong, fault) in [
        ("14a", "14", "has 15 hex digits after `_`; expected 16"),
        ("14a", "14A", "has upper-case hex digits; expected lower case"),
        ("14a", "1-a", "has characters other than hex digits after `_`"),
        ("_", "-", "has no `_` between its time and its hex digits"),
        ("Z", "", "has no `Z` before `_`"),
        ("T", "", "has no `T` between its date and its time"),
        (
            "123456",
            ".123456",
            "has characters other than digits in its date or time; expected `YYYYMMDDTHHMMSSffffffZ`",
        ),
        ("0830T", "830T", "does not have 8 digits before `T`; expected `YYYYMMDD`, padded with zeros"),
        ("123456", "123", short_time),
        ("123456", "", short_time),
        ("0830T", "1330T", "has a date or time that does not exist"),
        ("T08", "T16", "is off by a time zone's offset, as with local time; expected UTC"),
        ("T08", "T20", "is off by 12 hours, as with a 12-hour clock"),
        ("456Z", "000Z", "has only milliseconds; a writer with `clock` must keep microseconds"),
        ("456Z", "457Z", "is off by less than 1 ms; a writer with `clock` must be exact"),
        ("2026", "2025", "does not have the time of `started`"),
    ] {
        assert_string_fault(ExpectedKind::Started, "run_id", &RUN_ID.replace(correct, wrong), fault);
    }
    assert_fault(ExpectedKind::Started, "run_id", "", "7", "is a number; expected a string");
    assert_fault(ExpectedKind::Started, "run_id", "", "", "is missing");
    assert_string_fault(TERMINAL, "run_id", "x", "differs from the id in the call's `started` event");
}

#[test]
fn timestamp_fault_is_named() {
    for (found, fault) in [
        ("2026-08-30T08:30Z", "has no seconds"),
        ("2026-08-30T08:30:17.623456", "has no time zone; expected `Z` or `+00:00`"),
        ("2026-08-30T16:30:17.623456+08:00", "has the offset of a local time zone; expected UTC"),
        ("2026-08-30T14:15:17.623456Z", "is off by a time zone's offset, as with local time; expected UTC"),
        ("2026-08-30T08:30:17.623456+00:00Z", "has a malformed time zone; expected `Z` or `+00:00`"),
        ("2026-08-30 08:30:17.623456Z", "has no `T` between its date and its time"),
        ("2026-8-30T08:30:17.623456Z", "does not start with a date as `YYYY-MM-DD`"),
        ("2026-08-30T8:30:17.623456Z", "does not have its time as `HH:MM:SS`"),
        ("2026-08-30T08:30:7Z", "does not have its time as `HH:MM:SS`"),
        ("2026-08-30T08:30:17.Z", "has a decimal point without digits"),
        ("2026-08-30T24:30:17Z", "has a date or time that does not exist"),
        ("2026-08-30T08:30:17Z", "has only whole seconds"),
        ("2026-08-30T08:30:17.062345Z", "has the wrong fraction of a second"),
        ("2026-08-29T08:30:17.623456Z", "is not the time of its step"),
        (START, "is the start time of its run; expected the time of its own step"),
        (&Timestamp::now().to_string(), "is from the system clock; a writer with `clock` must use `now_us`"),
    ] {
        assert_string_fault(TERMINAL, "timestamp", found, fault);
    }
    assert_fault(TERMINAL, "timestamp", "", "1788078617", "is a number; expected a string");
    assert_string_fault(ExpectedKind::Snapshot, "created_at", END, "is not the start time of its run");
}

#[test]
fn duration_fault_is_named() {
    for (found, fault) in [
        ("2.5", "is in seconds; expected milliseconds"),
        ("2500000", "is in microseconds; expected milliseconds"),
        ("2500000000", "is in nanoseconds; expected milliseconds"),
        ("-2500", "is negative"),
        ("500", "is not the time from the start of its run to its terminal event"),
        (r#""2500""#, "is a string; expected a number"),
    ] {
        assert_fault(TERMINAL, "duration_ms", "", found, fault);
    }
}

#[test]
fn security_id_fault_is_named() {
    for (found, fault) in [
        ("ID_01", "does not start with `sec_`"),
        ("sec_01", "does not have its own run's `run_id` after `sec_`"),
        ("sec_ID", "has no sequence after the run id"),
        ("sec_ID-01", "has no `_` between the run id and the sequence"),
        ("sec_ID_0a", "has a sequence that is not decimal digits"),
    ] {
        assert_string_fault(ExpectedKind::Security, "security_event_id", &found.replace("ID", RUN_ID), fault);
    }
    for (found, fault) in [
        (r#"["b"]"#, "lacks the id of one of the run's security records"),
        (r#"["a","b","c"]"#, "lists an id that none of the run's security records has"),
        (r#"["a","b","a"]"#, "lists an id twice"),
        ("[1]", "has an item that is not a string"),
        (r#""a""#, "is a string; expected an array"),
    ] {
        assert_fault(TERMINAL, "security_event_ids", r#""${ids}""#, found, fault);
    }
}

#[test]
fn event_fault_is_named() {
    for (found, fault) in [
        (r#""failed""#, "is not `interrupted`"),
        (r#""blocked""#, "is `blocked`, but no decision blocked the run"),
        (r#""cancelled""#, "is not a terminal event of the format"),
    ] {
        assert_fault(TERMINAL, "event", r#""interrupted""#, found, fault);
    }
}

#[test]
fn optional_field_fault_is_named() {
    for (golden, found, fault) in [
        (r#""42""#, "42", "is a number; expected a string"),
        (r#""42""#, "", "is missing"),
        ("", "null", "is null; expected the field to be omitted"),
        ("", r#""None""#, "is written, but its call did not supply it"),
    ] {
        assert_fault(ExpectedKind::Started, "request_id", golden, found, fault);
    }
}

#[test]
fn input_fault_is_named() {
    const URL: &str = r#""https://example.com:8443/a""#;
    for (golden, found, fault) in [
        (r#"{"b":1}"#, "{}", "lacks a member"),
        ("{}", r#"{"b":1}"#, "has a member that its call did not supply"),
        ("1", r#""1""#, "has a value of the wrong type"),
        ("true", "false", "has false; expected true"),
        ("[1,2]", "[1]", "has an array with too few items"),
        ("[1]", "[1,2]", "has an array with too many items"),
        ("9007199254740993", "9007199254740992", "has a number that is rounded to a double"),
        ("0.1", "0.10000000149", "has the wrong number"),
        (r#""[REDACTED]""#, "7", "has a credential that is not replaced with `[REDACTED]`"),
        ("4096", r#""[REDACTED]""#, "has `[REDACTED]` in place of data that is no secret"),
        (r#"" a ""#, r#""a""#, "has a string whose surrounding whitespace is removed"),
        (r#""ab""#, r#""AB""#, "has a string whose letter case is changed"),
        (r#""abcdef""#, r#""ab...""#, "has a truncated string"),
        (r#""é""#, r#""\ufffd""#, "has U+FFFD in place of a character"),
        (r#""a""#, r#""b""#, "has the wrong string"),
        (r#""a ${any} b""#, r#""a x""#, "has a string that is changed beyond redaction"),
        (URL, r#""https://me@example.com:8443/a""#, "keeps the credentials, query or fragment of a URL"),
        (URL, r#""https://example.com:8443/a?x=1""#, "keeps the credentials, query or fragment of a URL"),
        (URL, r#""https://example.com/a""#, "has a URL whose scheme, host or port is changed"),
        (URL, r#""https://example.com:8443/""#, "has a URL whose path is changed"),
    ] {
        let (golden, found) = (format!(r#"{{"a":{golden}}}"#), format!(r#"{{"a":{found}}}"#));
        assert_fault(ExpectedKind::Started, "input", &golden, &found, fault);
    }
}
