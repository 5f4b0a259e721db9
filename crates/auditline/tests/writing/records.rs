//! The content of each record.

use std::fs;
use std::time::Duration;

use auditline::json::{Json, MAX_DEPTH};
use auditline::layout::{SECURITY_LEDGER, SNAPSHOT_LEDGER, ledger_file_name};
use auditline::record::{Decision, SecurityFinding};
use auditline::{Call, Ending, Verdict};
use serde_json::{Value, json};

use crate::tree::Tree;

const LEDGER: &str = "audit/t.jsonl";
const ABC_SHA256: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

fn write_run(call: Call<'_>, ending: Ending<'_>) -> [Value; 2] {
    let tree = Tree::new();
    tree.writer.start(call).unwrap().finish(ending).unwrap();
    tree.read_records(LEDGER).try_into().unwrap()
}

fn build_raw_call(arguments: &str) -> Call<'_> {
    let mut call = Call::new("t");
    call.arguments = Some(Json::parse_allowing_repeated_keys(arguments).unwrap());
    call
}

#[test]
fn call_writes_started_and_terminal_events() {
    let tree = Tree::new();
    let arguments = json!({"file_path": "/c", "dofile_path": 1, "data_path": "https://a:b@h/d?q"});
    let call = Call::new("t").arguments(&arguments).client(&json!({"name": "c"})).protocol_version("v").request_id(42);
    let run = tree.writer.start(call).unwrap();
    let id = run.id().to_string();
    assert!(id.starts_with("20260830T083015123456Z_"));
    let started = json!({
        "schema_version": 1, "run_id": id, "event": "started", "tool": "t",
        "timestamp": "2026-08-30T08:30:15.123456+00:00", "interface": "mcp", "source_reference": "https://h/d",
        "input": {"file_path": "/c", "dofile_path": 1, "data_path": "https://h/d"},
        "client": {"name": "c"}, "protocol_version": "v", "request_id": "42",
        "redactions": [
            {"pointer": "/input/data_path", "rule": "url-credentials"},
            {"pointer": "/input/data_path", "rule": "url-query"},
            {"pointer": "/source_reference", "rule": "url-credentials"},
            {"pointer": "/source_reference", "rule": "url-query"},
        ],
    });
    assert_eq!(tree.read_records(LEDGER), std::slice::from_ref(&started));
    tree.advance_clock(16_044);
    run.finish(Ending::returned(false)).unwrap();
    let completed = json!({
        "schema_version": 1, "run_id": id, "event": "completed", "tool": "t",
        "timestamp": "2026-08-30T08:30:15.139500+00:00", "duration_ms": 16.044,
        "output": {"is_error": false}, "executed": true,
    });
    assert_eq!(tree.read_records(LEDGER), [started, completed]);
}

#[test]
fn each_ending_has_its_event() {
    let endings = [Ending::returned(true), Ending::raised("E", "m"), Ending::interrupted("E", "m")];
    let events = endings.map(|ending| write_run(Call::new("t"), ending)[1]["event"].clone());
    assert_eq!(events, ["failed", "failed", "interrupted"]);
}

#[test]
fn duration_is_zero_when_the_clock_moves_backwards() {
    let tree = Tree::new();
    let run = tree.writer.start(Call::new("t")).unwrap();
    tree.advance_clock(-1500);
    run.finish(Ending::returned(false)).unwrap();
    assert_eq!(tree.read_records(LEDGER)[1]["duration_ms"], 0.0);
}

#[test]
fn elapsed_since_end_reduces_the_timestamp_and_the_duration() {
    let cases = [(5, "2026-08-30T08:30:15.823456+00:00", 700.0), (6, "2026-08-30T08:30:15.123456+00:00", 0.0)];
    for (elapsed_seconds, timestamp, duration_ms) in cases {
        let tree = Tree::new();
        let run = tree.writer.start(Call::new("t")).unwrap();
        tree.advance_clock(5_700_000);
        run.finish(Ending::returned(false).elapsed_since_end(Duration::from_secs(elapsed_seconds))).unwrap();
        let terminal = &tree.read_records(LEDGER)[1];
        assert_eq!([&terminal["timestamp"], &terminal["duration_ms"]], [&json!(timestamp), &json!(duration_ms)]);
    }
}

#[test]
fn a_dropped_or_panicking_run_still_ends() {
    let tree = Tree::new();
    drop(tree.writer.start(Call::new("t")).unwrap());
    let writer = tree.writer.clone();
    std::panic::catch_unwind(move || {
        let _run = writer.start(Call::new("t")).unwrap();
        panic!("the tool fails");
    })
    .unwrap_err();
    let records = tree.read_records(LEDGER);
    assert_eq!([&records[1]["event"], &records[1]["error"]["type"]], ["failed", "Abandoned"]);
    assert_eq!([&records[3]["event"], &records[3]["error"]["type"]], ["failed", "Panic"]);
}

#[test]
fn blocking_decision_sets_the_event_and_findings_omit_source_text() {
    let tree = Tree::new();
    let mut run = tree.writer.start(Call::new("t")).unwrap();
    let mut finding = SecurityFinding::new().with_line(Some(3_u64.into()));
    finding.set_unknown_field("content", Some(&Json::parse(r#""shell ls""#).unwrap()));
    let mut verdict = Verdict::new(Decision::Blocked, "guard", "r");
    verdict.findings = vec![finding];
    run.security(verdict).unwrap();
    run.security(Verdict::new(Decision::Warning, "guard", "r")).unwrap();
    let ids = [1, 2].map(|sequence| format!("sec_{}_0{sequence}", run.id()));
    run.finish(Ending::returned(false)).unwrap();
    let (decisions, terminal) = (tree.read_records(SECURITY_LEDGER), &tree.read_records(LEDGER)[1]);
    assert_eq!(decisions[0]["findings"], json!([{"line": 3}]));
    assert_eq!([&decisions[0]["security_event_id"], &decisions[1]["security_event_id"]], [&ids[0], &ids[1]]);
    assert_eq!((&terminal["event"], &terminal["executed"]), (&json!("blocked"), &json!(false)));
    assert_eq!(terminal["security_event_ids"], json!(ids));
}

#[test]
fn equal_bytes_share_an_object_and_a_modified_object_is_not_overwritten() {
    let tree = Tree::new();
    let source = tree.directory.path().join("a.txt");
    fs::write(&source, "abc").unwrap();
    let object = tree.path(&format!("snapshot/objects/{ABC_SHA256}.do"));
    for reused in [false, true] {
        let mut run = tree.writer.start(Call::new("t")).unwrap();
        tree.advance_clock(5);
        run.snapshot(&source).unwrap();
        run.snapshot(&source).unwrap_err();
        let started_at = run.id().started_at().to_string();
        run.finish(Ending::returned(false).artifacts(&json!({"plot": "p.png", "snapshot_reused": 1}))).unwrap();
        let (record, terminal) =
            (tree.read_records(SNAPSHOT_LEDGER).pop().unwrap(), tree.read_records(LEDGER).pop().unwrap());
        assert_eq!([&record["created_at"], &record["original_name"]], [&started_at, "a.txt"]);
        assert_eq!((&record["reused"], &record["size_bytes"]), (&json!(reused), &json!(3)));
        let artifacts = &terminal["artifacts"];
        assert_eq!([&artifacts["snapshot_sha256"], &artifacts["plot"]], [ABC_SHA256, "p.png"]);
        assert_eq!(artifacts["snapshot_reused"], reused);
        assert_eq!(fs::read(artifacts["snapshot_path"].as_str().unwrap()).unwrap(), b"abc");
    }
    fs::write(&object, "abd").unwrap();
    let mut run = tree.writer.start(Call::new("t")).unwrap();
    assert!(run.snapshot(&source).unwrap_err().to_string().contains("do not match"));
    run.snapshot(tree.directory.path()).unwrap_err();
    assert_eq!((fs::read(&object).unwrap(), tree.count_records(SNAPSHOT_LEDGER)), (b"abd".to_vec(), 2));
    assert_eq!(fs::read_dir(tree.path("snapshot")).unwrap().count(), 2, "no temporary file stays");
}

#[test]
fn raw_values_are_preserved_on_one_line() {
    let tree = Tree::new();
    drop(tree.writer.start(build_raw_call("{\"n\":[1e999,9007199254740993],\r\n\"s\":\"\\ud800\"}")).unwrap());
    assert!(tree.read_text(LEDGER).contains(r#""input":{"n":[1e999,9007199254740993],  "s":"\ud800"}"#));
    assert_eq!(tree.count_records(LEDGER), 2);
}

#[test]
fn invalid_arguments_are_still_recorded() {
    let input = |call| write_run(call, Ending::returned(false))[0]["input"].clone();
    assert_eq!(
        input(build_raw_call(r#"{"a":1,"a (2)":2,"\u0061":3,"token":"x","token":"y"}"#)),
        json!({"a": 1, "a (2)": 2, "a (3)": 3, "token": "[REDACTED]", "token (4)": "[REDACTED]"})
    );
    assert_eq!(input(build_raw_call("[1]")), json!({"arguments": [1]}));
    assert_eq!(input(build_raw_call("null")), json!({}));
    let keyed_by_pairs = std::collections::BTreeMap::from([((1, 2), 3)]);
    assert_eq!(input(Call::new("t").arguments(&keyed_by_pairs)), json!({"unserializable": true}));
}

#[test]
fn only_nesting_beyond_the_limit_is_truncated() {
    let nested = |levels, inside| format!(r#"{{"a":{}{inside}{},"b":[]}}"#, "[".repeat(levels), "]".repeat(levels));
    for (levels, kept) in [(MAX_DEPTH - 2, "1"), (MAX_DEPTH - 1, r#""[TOO DEEP]""#)] {
        let tree = Tree::new();
        drop(tree.writer.start(build_raw_call(&nested(levels, "1"))).unwrap());
        assert!(tree.read_text(LEDGER).contains(&nested(MAX_DEPTH - 2, kept)));
        assert_eq!(tree.count_records(LEDGER), 2);
    }
}

#[test]
fn a_secret_is_removed_wherever_the_run_repeats_it() {
    let arguments = json!({
        "password": "hunter2", "auth": {"pin": "data"}, "authorization": "Token s3cr3t",
        "db": "postgres://a:letmein@h", "api_key": "Xk29fLq0Zt", "file_path": "/srv/Xk29fLq0Zt.do",
    });
    let ending = Ending::raised("E", "no hunter2, 'data', s3cr3t or letmein in the database")
        .artifacts(&json!({"text_log_path": "/data/hunter2.log"}))
        .extra("note", "hunter2");
    let [started, terminal] = write_run(Call::new("t").arguments(&arguments), ending);
    assert_eq!([&started["source_reference"], &started["input"]["file_path"]], ["/srv/[REDACTED].do"; 2]);
    assert_eq!(terminal["error"]["message"], "no [REDACTED], '[REDACTED]', [REDACTED] or [REDACTED] in the database");
    assert_eq!([&terminal["artifacts"]["text_log_path"], &terminal["note"]], ["/data/[REDACTED].log", "[REDACTED]"]);
}

#[test]
fn the_secrets_of_the_settings_are_removed_from_every_run() {
    let tree = Tree::new();
    let writer = tree.writer.clone().with_secrets_from(&["--password", "hunter2", "--db=mysql://a:s3cr3t!@h", "-v"]);
    let run = writer.start(Call::new("t").arguments(&json!({"note": "hunter2 -v"}))).unwrap();
    assert_eq!(run.redact(&"not hunter2".into()), "not [REDACTED]");
    run.finish(Ending::raised("E", "s3cr3t! is wrong")).unwrap();
    let records = tree.read_records(LEDGER);
    assert_eq!(
        [&records[0]["input"]["note"], &records[1]["error"]["message"]],
        ["[REDACTED] -v", "[REDACTED] is wrong"]
    );
}

#[test]
fn extra_fields_are_redacted_and_never_replace_known_fields() {
    let call = Call::new("t").extra("tenant", "a").extra("tool", "b").extra("token", "c").client(&json!({"secret": 1}));
    let [started, terminal] = write_run(call, Ending::returned(false).artifacts(&json!({"text_log_path": 5})));
    assert_eq!(["tenant", "tool", "x_tool", "token"].map(|key| &started[key]), ["a", "t", "b", "[REDACTED]"]);
    assert_eq!(started["client"], json!({"secret": "[REDACTED]"}));
    assert_eq!(terminal["artifacts"], json!({"x_text_log_path": 5}));
}

#[test]
fn every_tool_name_is_recorded_exactly_in_the_audit_directory() {
    let tree = Tree::new();
    let tools = ["security", "../x", "/x", "", "a\0\n", "NUL", &"回".repeat(300)];
    for tool in tools {
        drop(tree.writer.start(Call::new(tool)).unwrap());
        assert_eq!(tree.read_records(&format!("audit/{}", ledger_file_name(tool)))[0]["tool"], tool);
    }
    assert_eq!(fs::read_dir(tree.path("audit")).unwrap().count(), tools.len());
    assert!(!tree.path(SECURITY_LEDGER).exists());
}
