//! Plain runs of the embedded core, and the JSON inputs of the packages.

use std::fs;

use auditline_mcp::embedded::json::{parse_call, parse_context, parse_ending, parse_options, parse_verdict};
use auditline_mcp::embedded::{AuditError, Auditor, Operation, RunHandle, Timed};
use serde_json::json;

use crate::embedded::{Fixture, submit};
use crate::evidence::{Evidence, list_outcomes};

fn start_run(auditor: &Auditor, call: &str) -> RunHandle {
    auditor.start(parse_call(call).unwrap()).wait().unwrap()
}

fn finish_run(run: &RunHandle) -> Operation<()> {
    run.finish(parse_ending(r#"{"outcome":"returned"}"#).unwrap())
}

#[test]
fn submitted_steps_take_effect_in_order_with_the_supplied_times() {
    let fixture = Fixture::new();
    let source = fixture.evidence.root().with_file_name("a.do");
    fs::write(&source, "display 1").unwrap();
    let run = start_run(&fixture.auditor, r#"{"tool":"t","now_us":1788078615000000}"#);
    let verdict =
        r#"{"decision":"blocked","stage":"guard","risk_type":"shell","findings":[{"line":3,"content":"rm"}]}"#;
    let decision = submit(run.security(parse_verdict(verdict).unwrap()));
    let snapshot = submit(run.snapshot(Timed::from(source)));
    let ending = r#"{"outcome":"returned","is_error":true,"fields":{"rows":2},"now_us":1788078615001500}"#;
    submit(run.finish(parse_ending(ending).unwrap())).recv().unwrap().unwrap();
    let end = &fixture.finish()[0].end;
    assert_eq!(
        (&end["event"], &end["duration_ms"], &end["fields"]),
        (&json!("blocked"), &json!(1.5), &json!({"rows": 2}))
    );
    assert_eq!(end["security_event_ids"], json!([decision.recv().unwrap().unwrap().to_string()]));
    assert_eq!(end["artifacts"]["snapshot_sha256"], snapshot.recv().unwrap().unwrap().sha256.to_string());
}

#[test]
fn run_has_one_terminal_event_whether_it_is_finished_dropped_or_flushed() {
    let fixture = Fixture::new();
    let [finished, dropped] = [r#"{"tool":"a"}"#, r#"{"tool":"b"}"#].map(|call| start_run(&fixture.auditor, call));
    finish_run(&finished).wait().unwrap();
    drop(dropped);
    fixture.evidence.wait_until_runs_finish();
    let flushed = start_run(&fixture.auditor, r#"{"tool":"c"}"#);
    fixture.finish();
    for run in [finished, flushed] {
        assert!(matches!(finish_run(&run).wait(), Err(AuditError::InvalidState(_))));
    }
    assert_eq!(list_outcomes(&fixture.finish()), ["completed", "failed Abandoned", "failed Abandoned"]);
}

#[test]
#[cfg(unix)]
fn held_terminal_event_is_written_by_a_further_finish_or_by_the_timer() {
    for finishes_again in [true, false] {
        let fixture = Fixture::new();
        let run = start_run(&fixture.auditor, r#"{"tool":"t"}"#);
        let [ledger, moved] = ["audit/t.jsonl", "moved"].map(|name| fixture.evidence.root().join(name));
        fs::rename(&ledger, &moved).unwrap();
        std::os::unix::fs::symlink(fixture.evidence.root(), &ledger).unwrap();
        assert!(matches!(finish_run(&run).wait(), Err(AuditError::Write(_))));
        fs::rename(&moved, &ledger).unwrap();
        if finishes_again {
            finish_run(&run).wait().unwrap();
            assert_eq!(list_outcomes(&fixture.evidence.read_runs()), ["completed"]);
        }
        fixture.evidence.wait_until_runs_finish();
        assert_eq!(list_outcomes(&fixture.finish()), ["completed"]);
    }
}

#[test]
fn values_that_json_lacks_leave_a_valid_record() {
    let fixture = Fixture::new();
    let (digits, nested) = ("9".repeat(5000), "[".repeat(10_000) + &"]".repeat(10_000));
    let call =
        format!(r#"{{"tool":"t","arguments":{{"a":NaN,"b":{digits},"c":"\ud800","d":{nested},"a":-Infinity}}}}"#);
    finish_run(&start_run(&fixture.auditor, &call)).wait().unwrap();
    fixture.evidence.assert_valid();
    let ledgers = fixture.evidence.read_ledgers();
    for expected in [r#""NaN""#, r#""-Infinity""#, &digits, r#""\ud800""#, "[TOO DEEP]"] {
        assert!(ledgers.contains(expected), "{expected} is missing");
    }
}

#[test]
fn options_apply_to_plain_runs() {
    let evidence = Evidence::new();
    let options = r#"{"actor":"operator","redact_keys":["iban"],"redact_patterns":["EMP-\\d+"],"sync":false}"#;
    let auditor = Auditor::open(parse_options(evidence.root(), options).unwrap()).unwrap();
    start_run(&auditor, r#"{"tool":"a","arguments":{"IBAN":"x","note":"see EMP-12"},"request_id":7}"#);
    start_run(&auditor, r#"{"tool":"b","actor":{"id":"ann","type":"user"}}"#);
    let runs = Fixture { auditor, evidence }.finish();
    assert_eq!(runs[0].start["input"], json!({"IBAN": "[REDACTED]", "note": "see [REDACTED]"}));
    assert_eq!((&runs[0].start["actor"], &runs[0].start["request_id"]), (&json!({"id": "operator"}), &json!("7")));
    assert_eq!(runs[1].start["actor"], json!({"id": "ann", "type": "user"}));
}

#[test]
fn invalid_input_names_its_key_and_shows_no_value() {
    let options = |text| parse_options("trail".into(), text).err();
    let verdict = |members| parse_verdict(&format!(r#"{{"stage":"s","risk_type":"r",{members}}}"#)).err();
    for (error, expected) in [
        (options(r#"{"synk":false}"#), "unknown key `synk`"),
        (options(r#"{"keep_content":-1}"#), "`keep_content` must be a number of bytes"),
        (options(r#"{"redact_keys":"iban"}"#), "`redact_keys` must be a list of non-empty strings"),
        (options(r#"{"redact_patterns":["a","hunter2("]}"#), "`redact_patterns[1]`: "),
        (parse_call("{}").err(), "`tool` must be a string"),
        (parse_call(r#"{"tool":"t","fields":["hunter2"]}"#).err(), "`fields` must be an object"),
        (parse_call(r#"{"tool":"t","now_us":9000000000000000000}"#).err(), "the clock's value"),
        (parse_context(r#"{"actor":{"name":"hunter2"}}"#).err(), "`actor`: unknown key `name`"),
        (verdict(r#""decision":"hunter2""#), "`decision` must be"),
        (verdict(r#""decision":"warning","findings":["hunter2"]"#), "`findings` must be a list of objects"),
        (parse_ending(r#"{"outcome":"raised"}"#).err(), "`error` must be"),
        (Auditor::open(parse_options("$HOME/trail".into(), "{}").unwrap()).err(), "root `$HOME/trail` contains"),
    ] {
        let message = error.expect(expected).to_string();
        assert!(message.starts_with(expected) && !message.contains("hunter2"), "{message}");
    }
}
