//! Runs each case of `redaction.jsonl` through the recorder. The cases are model-labelled, with invented values.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{REPLY_LOOP, create_recorder_command, read_records, run_session};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    id: String,
    options: Vec<String>,
    environment: BTreeMap<String, String>,
    server_arguments: Vec<String>,
    arguments: Value,
    /// The other members of the request's `params`.
    params: serde_json::Map<String, Value>,
    /// Replaces the request.
    line: Option<String>,
    /// The message of a JSON-RPC error, which replaces `result`.
    error: Option<String>,
    result: serde_json::Map<String, Value>,
    /// Text that must occur in no record, in any case.
    removed: Vec<String>,
    /// Values by their JSON Pointer in the array of the two records. Null is an absent value.
    expected: BTreeMap<String, Value>,
}

fn list_failures(mut case: Case) -> Vec<String> {
    assert!(!case.expected.is_empty(), "{} has no `expected` value", case.id);
    case.params.extend([("name".into(), json!("t")), ("arguments".into(), case.arguments)]);
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": case.params});
    let reply = match case.error {
        Some(message) => json!({"jsonrpc": "2.0", "id": 1, "error": {"code": 1, "message": message}}),
        None => json!({"jsonrpc": "2.0", "id": 1, "result": case.result}),
    };
    // In the environment or the command line, the reply itself would be a source of secrets.
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("reply"), format!("{reply}\n")).unwrap();
    let root = directory.path().join("root");
    let options: Vec<_> = case.options.iter().map(String::as_str).chain(["--no-sync"]).collect();
    let mut command = create_recorder_command(&root, &options, "read -r _; cat reply");
    command.current_dir(&directory).args(case.server_arguments).envs(case.environment);
    let output = run_session(&mut command, &(case.line.unwrap_or(request.to_string()) + "\n"));
    assert!(output.status.success(), "{}: {}", case.id, String::from_utf8_lossy(&output.stderr));

    let records = Value::from(read_records(&root));
    let text = records.to_string().to_lowercase();
    let leaks = case.removed.iter().filter(|removed| text.contains(&removed.to_lowercase()));
    let mismatches = case.expected.iter().filter_map(|(pointer, expected)| {
        let actual = records.pointer(pointer).unwrap_or(&Value::Null);
        (actual != expected).then(|| format!("{}: {pointer} is {actual}; expected {expected}", case.id))
    });
    leaks.map(|removed| format!("{}: `{removed}` is in {records}", case.id)).chain(mismatches).collect()
}

#[test]
fn each_case_keeps_the_action_and_loses_the_secret() {
    let cases = include_str!("redaction.jsonl").lines().map(|line| serde_json::from_str(line).unwrap());
    let failures: Vec<_> = cases.flat_map(list_failures).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn invalid_pattern_is_rejected_without_being_printed() {
    let root = tempfile::tempdir().unwrap();
    let options = ["--redact-pattern", "a+", "--redact-pattern", "Xk29fLq0Zt("];
    let output = run_session(&mut create_recorder_command(root.path(), &options, REPLY_LOOP), "");
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(message.contains("--redact-pattern number 2") && !message.contains("Xk29"), "{message}");
}
