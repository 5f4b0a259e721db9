//! Repetitions of secrets, the `redactions` field, and the writer's redaction options.

use std::fs;

use auditline::json::Json;
use auditline::layout::{SECURITY_LEDGER, SNAPSHOT_LEDGER};
use auditline::record::extra::RedactionExtra;
use auditline::record::{Decision, SecurityFinding};
use auditline::redact::{self, Rules};
use auditline::{Call, Ending, Kind, Record, Verdict, Writer};
use serde_json::{Value, json};

use crate::tree::Tree;

const LEDGER: &str = "audit/t.jsonl";
const SECRET: &str = "Xk29fLq0Zt7Rw";

/// Also asserts that no rule matches the records, and that each pointer resolves.
fn write_run(configure: impl FnOnce(Writer) -> Writer, call: Call<'_>, ending: Ending<'_>) -> [Value; 2] {
    let tree = Tree::new();
    configure(tree.writer.clone()).start(call).unwrap().finish(ending).unwrap();
    let records = tree.read_records(LEDGER);
    for record in &records {
        assert_eq!(redact::find(&Json::from_serialize(record).unwrap()), [], "{record}");
        assert!(list_pointers(record).iter().all(|pointer| record.pointer(pointer).is_some()), "{record}");
    }
    records.try_into().unwrap()
}

fn write_started(arguments: &Value) -> Value {
    write_run(|writer| writer, Call::new("t").arguments(arguments), Ending::returned(false))[0].take()
}

fn list_pointers(record: &Value) -> Vec<&str> {
    record["redactions"].as_array().into_iter().flatten().map(|entry| entry["pointer"].as_str().unwrap()).collect()
}

#[test]
fn every_free_field_loses_a_known_secret_and_lists_the_removal() {
    let tree = Tree::new();
    let source = tree.directory.path().join(SECRET);
    fs::write(&source, "abc").unwrap();
    let mut call = Call::new("t").client(&json!({"title": SECRET})).protocol_version(SECRET).request_id(SECRET);
    (call.interface, call.unrecorded) = (SECRET.into(), Json::from_serialize(&json!({"token": SECRET})).ok());
    let mut run = tree.writer.start(call.extra("note", SECRET)).unwrap();
    let mut verdict = Verdict::new(Decision::Warning, SECRET, SECRET);
    verdict.findings = vec![SecurityFinding::new().with_kind(Some(SECRET.into())).with_rule_id(Some(SECRET.into()))];
    verdict.source_path = Some(SECRET.into());
    run.security(verdict).unwrap();
    run.snapshot(&source).unwrap();
    run.finish(Ending::raised(SECRET, SECRET).artifacts(&json!({SECRET: [1, SECRET]})).extra("note", SECRET)).unwrap();
    let records = [LEDGER, SECURITY_LEDGER, SNAPSHOT_LEDGER].map(|name| tree.read_records(name)).concat();
    assert!(!json!(records).to_string().contains(SECRET));
    let expected = [
        "/client/title /note /interface /protocol_version /request_id",
        "/artifacts/[REDACTED] /artifacts/[REDACTED]/1 /error/type /error/message /note",
        "/findings/0/type /findings/0/rule_id /stage /risk_type /source_path",
        "/original_path /original_name",
    ];
    assert_eq!(records.iter().map(|record| list_pointers(record).join(" ")).collect::<Vec<_>>(), expected);
}

#[test]
fn credentials_of_each_authorization_scheme_are_removed_from_other_arguments() {
    for scheme in "Bearer Basic Token Negotiate NTLM ApiKey Api-Key Key Bot SSWS Splunk DPoP JWT OAuth".split(' ') {
        let arguments = json!({"authorization": format!("{scheme} {SECRET}"), "note": format!("use {SECRET}")});
        assert_eq!(write_started(&arguments)["input"]["note"], "use [REDACTED]", "{scheme}");
    }
}

#[test]
fn pointers_escape_keys_and_follow_replaced_containers() {
    let started = write_started(&json!({"a": {"token": {"b": [1]}}, "c/~": [[], 7, {"secret": null}], "d": 1}));
    assert_eq!(list_pointers(&started), ["/input/a/token", "/input/c~1~0/2/secret"]);
    assert_eq!(write_started(&json!({"d": "[REDACTED]"})).get("redactions"), None);
}

#[test]
fn query_parameter_names_are_listed_unless_they_are_secret() {
    let started = write_started(&json!({"password": "hunter2", "url": "https://h/?token=a&page=2&hunter2=1&page=3"}));
    let expected = json!({"pointer": "/input/url", "rule": "url-query", "parameters": "token&page"});
    assert_eq!(started["redactions"][1], expected);
}

#[test]
fn redactions_are_read_as_typed_values() {
    let line = write_started(&json!({"url": "https://h/?a=1"})).to_string();
    let record = Record::parse(&line, Kind::ToolEvent).unwrap();
    let [redaction] = RedactionExtra::from_source(record.source()).redactions.unwrap().try_into().unwrap();
    assert_eq!([redaction.pointer, redaction.rule, redaction.parameters.unwrap()], ["/input/url", "url-query", "a"]);
}

#[test]
fn redactions_are_bounded() {
    let query: String =
        (b'a'..=b'z').map(|letter| format!("{}=1&", char::from(letter).to_string().repeat(50))).collect();
    let started =
        write_started(&json!({"a": {"k".repeat(300): {"token": 1}}, "b": vec![format!("http://h?{query}"); 150]}));
    assert_eq!((list_pointers(&started).len(), &started["omitted_redactions"]), (100, &json!(51)));
    assert_eq!(list_pointers(&started)[0], "/input/a");
    assert_eq!(started["redactions"][1]["parameters"].as_str().unwrap().len(), 10 * 51 - 1);
}

#[test]
fn caller_cannot_forge_redactions_or_hide_the_actor() {
    let call = Call::new("t").arguments(&json!({"token": SECRET})).extra("redactions", &[1]).extra("actor", SECRET);
    let [started, _] = write_run(|writer| writer, call, Ending::returned(false));
    assert_eq!((&started["x_redactions"], &started["actor"]), (&json!([1]), &json!(SECRET)));
    assert_eq!(list_pointers(&started), ["/input/token"]);
}

#[test]
fn redact_field_lists_only_the_last_text_of_a_field() {
    for (last_text, expected) in [(SECRET, &["/error/message"][..]), ("none", &[])] {
        let tree = Tree::new();
        let mut run = tree.writer.start(Call::new("t").arguments(&json!({"token": SECRET}))).unwrap();
        assert_eq!(run.redact_field("/error/message", &SECRET.into()), redact::MARKER);
        let message = run.redact_field("/error/message", &last_text.into());
        run.finish(Ending::raised("E", message)).unwrap();
        assert_eq!(list_pointers(&tree.read_records(LEDGER)[1]), expected);
    }
}

#[test]
fn custom_rules_apply_to_settings_that_were_added_first() {
    let mut rules = Rules::default();
    rules.add_key("door_code");
    let configure = |writer: Writer| writer.with_secrets_from(&json!({"DOOR_CODE": SECRET})).with_rules(rules);
    let call = Call::new("t").arguments(&json!({"doorCode": 4711}));
    let [started, terminal] = write_run(configure, call, Ending::raised("E", format!("4711 is not {SECRET}")));
    assert_eq!(started["redactions"], json!([{"pointer": "/input/doorCode", "rule": "custom-key"}]));
    assert_eq!(terminal["error"]["message"], "[REDACTED] is not [REDACTED]");
}

#[test]
fn without_argument_values_only_names_types_and_sizes_are_recorded() {
    let arguments =
        json!({"file_path": "/hr/lé.csv", "n": 42, "dry": true, "x": null, "rows": [{"Ann": "red"}], "token": "abc"});
    let ending = Ending::raised("E", "row 42 (ANN, red) of lé.csv").artifacts(&json!({"copy": "/hr/lé.csv.bak"}));
    let [started, terminal] = write_run(Writer::without_argument_values, Call::new("t").arguments(&arguments), ending);
    let input = json!({
        "file_path": {"type": "string", "size_bytes": 11}, "n": {"type": "number", "size_bytes": 2},
        "dry": {"type": "boolean"}, "x": {"type": "null"}, "rows": {"type": "array", "size_bytes": 15},
        "token": "[REDACTED]",
    });
    assert_eq!((&started["input"], &started["source_reference"]), (&input, &json!("t")));
    assert_eq!(started["redactions"][0], json!({"pointer": "/input", "rule": "argument-value"}));
    assert_eq!(terminal["error"]["message"], "row [REDACTED] ([REDACTED], [REDACTED]) of [REDACTED].[REDACTED]");
    assert_eq!(terminal["artifacts"]["copy"], "[REDACTED].bak");
}

#[test]
fn records_of_another_writer_lose_repetitions_and_keep_the_action() {
    let tree = Tree::new();
    tree.writer.start(Call::new("t")).unwrap().finish(Ending::raised("E", "m")).unwrap();
    let [mut started, mut terminal] = tree.read_records(LEDGER).try_into().unwrap();
    started["input"] = json!({"command": "dropdb shop2024", "password": "shop2024", "token": SECRET});
    started["request_id"] = SECRET.into();
    terminal["error"] = json!({"type": SECRET, "message": "shop2024: WGsyOWZMcTBadDdSdw== or XK29FLQ0ZT7RW"});
    let lines = [started, terminal].map(|record| record.to_string());
    let mut records = lines.each_ref().map(|line| Record::parse(line, Kind::ToolEvent).unwrap());
    redact::records(&mut records, |record| record);
    let [started, terminal] = records.map(|record| serde_json::from_str::<Value>(&record.to_line()).unwrap());
    assert_eq!(
        started["input"],
        json!({"command": "dropdb shop2024", "password": "[REDACTED]", "token": "[REDACTED]"})
    );
    assert_eq!(started["request_id"], "[REDACTED]");
    assert_eq!(terminal["error"], json!({"type": "[REDACTED]", "message": "shop2024: [REDACTED] or [REDACTED]"}));
}

#[test]
fn reader_keeps_the_session_and_the_digest_and_redacts_the_intent() {
    let (session_id, digest) = ("9f86d081884c7d6a", "9f86d081884c7d65".repeat(4));
    let line = serde_json::json!({
        "schema_version": 1, "run_id": "20260830T083015000000Z_2ce5d65f457ce14a", "event": "started", "tool": "t",
        "timestamp": "2026-08-30T08:30:15Z", "interface": "mcp", "source_reference": "t",
        "input": {"token": session_id, "secret": digest, "password": "letmein"},
        "session_id": session_id, "definition_sha256": digest, "invocation": {"user_intent": "Log in with letmein"},
    })
    .to_string();
    let mut records = [auditline::Record::parse(&line, auditline::Kind::ToolEvent).unwrap()];
    auditline::redact::records(&mut records, |record| record);
    let redacted: serde_json::Value = serde_json::from_str(&records[0].to_line()).unwrap();
    let actual = [&redacted["session_id"], &redacted["definition_sha256"], &redacted["invocation"]["user_intent"]];
    assert_eq!(actual, [session_id, &digest, "Log in with [REDACTED]"]);
}
