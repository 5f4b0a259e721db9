//! `auditline check` and `auditline rules`.

use std::fs::File;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::project::{AUDITLINE, CommandOutput, Project};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../auditline-check/tests/fixtures");

fn create_command(arguments: &str) -> Command {
    let mut command = Command::new(AUDITLINE);
    command.args(arguments.split(' ')).current_dir(FIXTURES);
    command
}

fn run(arguments: &str) -> CommandOutput {
    create_command(arguments).output().unwrap().into()
}

#[test]
fn errors_fail_and_warnings_fail_only_with_strict() {
    run("check command-line --strict").assert_output(0, "PASSED");
    run("check killed").assert_output(0, "1 warning");
    run("check killed --strict").assert_output(1, "FAILED");
    run("check infinity").assert_output(1, "FAILED");
}

#[test]
fn finding_is_formatted_as_a_diagnostic() {
    insta::assert_snapshot!(run("check infinity").stdout);
}

#[test]
fn json_is_one_document_with_the_documented_fields() {
    let report: Value = serde_json::from_str(&run("check infinity --format json").stdout).unwrap();
    let select_fields = |object: &Value, keys: &[&str]| Value::from_iter(keys.iter().map(|&key| object[key].clone()));
    assert_eq!(select_fields(&report["summary"], &["runs", "errors", "warnings", "notes"]), json!([3, 1, 0, 0]));
    let finding = select_fields(&report["findings"][0], &["rule", "severity", "file", "line"]);
    assert_eq!(finding, json!(["not-json", "error", "audit/measure.jsonl", 3]));
}

#[test]
fn missing_or_empty_evidence_exits_with_2() {
    let project = Project::new();
    project.run("check").assert_output(2, "has no .statamcp: pass the path");
    project.run("check .").assert_output(2, "nothing to read");
    project.write(".statamcp/audit/t.jsonl", "\n");
    project.run("check").assert_output(2, "holds no record");
    project.run("check -").assert_output(2, "holds no record");
}

#[test]
fn standard_input_is_read() {
    let ledger = File::open(format!("{FIXTURES}/infinity/audit/measure.jsonl")).unwrap();
    CommandOutput::from(create_command("check -").stdin(ledger).output().unwrap()).assert_output(1, "-:3");
}

#[test]
fn no_secret_is_printed() {
    for format in ["text", "json"] {
        let output = run(&format!("check leaks --github --format {format}")).assert_output(0, "suspected-secret");
        assert!(!(output.stdout + &output.stderr).contains("made-up-"));
    }
}

#[test]
fn control_characters_in_evidence_are_escaped() {
    let project = Project::new();
    let started = r#"{"schema_version":1,"event":"\u001b[2J\u009b","tool":"\u001b]0;x\u0007"}"#;
    project.write(
        ".statamcp/audit/t.jsonl",
        &format!("{started}\n\x1b[2J\n{{\"\x1b\":1}}\n{{\"schema_version\":\"\u{9b}\u{202e}\"}}\n"),
    );
    let output = project.run("check").assert_output(1, "4 errors");
    assert!(!output.stdout.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'), "{:?}", output.stdout);
}

#[test]
fn broken_pipe_keeps_the_exit_code_and_prints_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = create_command("check infinity").stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(1), Vec::new()));
}

#[cfg(target_os = "linux")]
#[test]
fn stdout_write_error_exits_with_2() {
    for arguments in ["check command-line", "rules", "conformance --list", "completions bash", "--help"] {
        let output = create_command(arguments).stdout(File::create("/dev/full").unwrap()).output().unwrap();
        CommandOutput::from(output).assert_output(2, "No space left on device");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn non_utf8_path_is_read() {
    use std::os::unix::ffi::OsStrExt;
    let project = Project::new();
    let ledger = project.path(".").join(std::ffi::OsStr::from_bytes(b"caf\xe9.jsonl"));
    std::fs::copy(format!("{FIXTURES}/infinity/audit/measure.jsonl"), &ledger).unwrap();
    CommandOutput::from(create_command("check --format json").arg(ledger).output().unwrap())
        .assert_output(1, "caf\u{fffd}.jsonl");
}

#[test]
fn rules_command_lists_and_explains_rules() {
    run("rules").assert_output(0, "missing-started");
    run("rules torn-line").assert_output(0, "A write was cut short");
    run("rules no-such-rule").assert_output(2, "no-such-rule");
}

#[test]
fn completions_include_the_options() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        run(&format!("completions {shell}")).assert_output(0, "update-baseline");
    }
}
