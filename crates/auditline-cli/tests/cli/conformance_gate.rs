use serde_json::{Value, json};

use crate::project::Project;

const GATED_COMMAND: &str = "conformance --corpus cases.jsonl --baseline known.json";

fn create_project_with_known_failure() -> Project {
    let project = Project::new();
    project.write_cases(&[("good", "mcp"), ("bad", "other")]);
    project.run(GATED_COMMAND).assert_output(2, "add --update-baseline");
    project
        .run(&format!("{GATED_COMMAND} --update-baseline --reason later"))
        .assert_output(0, "1 known failure (1 added, 0 removed)");
    project
}

#[test]
fn updated_baseline_makes_the_run_pass() {
    let project = create_project_with_known_failure();
    let known = json!([{"id": "bad", "reason": "later", "faults": ["interface at interface"]}]);
    assert_eq!(project.read_json("known.json")["known"], known);
    project.run("conformance --corpus cases.jsonl").assert_output(1, "FAIL must bad");
    let output =
        project.run(GATED_COMMAND).assert_output(0, "PASSED against the baseline: 1 passed, 0 new failures, 1 known");
    assert!(!output.stdout.contains("FAIL"));
    project.run(&format!("{GATED_COMMAND} good")).assert_output(0, "0 outdated");
}

#[test]
fn any_difference_from_the_baseline_fails() {
    let project = create_project_with_known_failure();
    for (cases, expected) in [
        (&[("good", "other"), ("bad", "other")][..], "FAIL must good"),
        (&[("good", "mcp"), ("bad", "mcp")], "`bad` is listed as a known failure, but passes"),
        (&[("good", "mcp")], "`bad` is listed as a known failure, but no longer exists"),
    ] {
        project.write_cases(cases);
        project.run(GATED_COMMAND).assert_output(1, expected);
    }
    project.run(&format!("{GATED_COMMAND} --update-baseline")).assert_output(0, "0 added, 1 removed");
    project.write("known.json", &project.read("known.json").replace("\"clock\"", "\"teleport\""));
    project
        .run(GATED_COMMAND)
        .assert_output(1, "`teleport` is a capability in the baseline, but is no longer declared");
}

#[test]
fn failed_handshake_does_not_update_the_baseline() {
    let project = create_project_with_known_failure();
    let before = project.read("known.json");
    // With no arguments, it prints its help and exits.
    let writer = std::process::Command::new(crate::project::AUDITLINE)
        .args(GATED_COMMAND.split(' '))
        .args(["--update-baseline", "--writer", crate::project::AUDITLINE])
        .current_dir(project.path("."))
        .output();
    crate::project::CommandOutput::from(writer.unwrap())
        .assert_output(1, "regardless of the baseline: `protocol/handshake` has to pass");
    assert_eq!(project.read("known.json"), before);
}

#[test]
fn one_run_writes_every_report_and_stdout_is_one_json_document() {
    let project = create_project_with_known_failure();
    project.write_cases(&[("good", "other"), ("bad", "other")]);
    let outputs = "--format json --json out/a.json --junit out/a.xml --markdown out/a.md --github";
    let output =
        project.run(&format!("{GATED_COMMAND} {outputs}")).assert_output(1, "::error title=good::FAIL must good");
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(report["summary"]["failed"], 2);
    assert_eq!(report["baseline"], json!({"passed": false, "known": ["bad"], "new": ["good"], "outdated": []}));
    assert_eq!(project.read_json("out/a.json"), report);
    assert!(project.read("out/a.xml").contains(r#"<testsuites tests="2" failures="1" errors="0">"#));
    assert!(project.read("out/a.md").starts_with("## auditline conformance --writer: FAILED"));
}

#[test]
fn file_errors_exit_with_2_without_data_loss() {
    let project = create_project_with_known_failure();
    project
        .run(&format!("{GATED_COMMAND} --junit ./known.json"))
        .assert_output(2, "given to more than one of --baseline");
    project
        .run("check --baseline known.json")
        .assert_output(2, "is a baseline for `conformance --writer`, not for `check`");
    project
        .run(&format!("{GATED_COMMAND} --junit cases.jsonl/a.xml --markdown a.md"))
        .assert_output(2, "cannot write cases.jsonl/a.xml");
    assert!(project.read("a.md").contains("PASSED"));
    project.write("known.json", "{\n oops");
    project
        .run(&format!("{GATED_COMMAND} --update-baseline"))
        .assert_output(2, "known.json: key must be a string at line 2");
    assert_eq!(project.read("known.json"), "{\n oops");
}

#[cfg(unix)]
#[test]
fn updated_baseline_keeps_its_file_mode() {
    use std::os::unix::fs::PermissionsExt;
    let project = create_project_with_known_failure();
    let path = project.path("known.json");
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
    project.write_cases(&[("good", "other"), ("bad", "other")]);
    project.run(&format!("{GATED_COMMAND} --update-baseline")).assert_output(0, "1 added");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
