//! `auditline conformance` with the built-in writer.

use std::fs;

use serde_json::{Value, json};

use crate::project::Project;

#[test]
fn built_in_writer_passes_every_case() {
    let output = Project::new().run("conformance --strict --format json --timeout 120");
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    let cases = report["cases"].as_array().unwrap().len();
    assert_eq!(report["summary"], json!({"cases": cases, "passed": cases, "failed": 0, "skipped": 0}));
    assert!(output.exit_code == 0 && cases > 200);
}

#[test]
fn every_case_file_is_embedded() {
    let count = |arguments| Project::new().run(arguments).assert_output(0, "lifecycle/").stdout.lines().count();
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/../../conformance/cases");
    let texts = fs::read_dir(directory).unwrap().map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    assert_eq!(count("conformance --list"), texts.map(|text| text.matches("\n{\"case\":").count()).sum::<usize>());
}

#[test]
fn built_in_writer_passes_generated_scenarios() {
    Project::new().run("conformance --generate 100 --seed 7 --strict --timeout 120").assert_output(0, "100 passed");
}

#[test]
fn failure_shows_requirement_difference_and_rerun_command() {
    let project = Project::new();
    project.write_cases(&[("good", "mcp"), ("bad", "cli"), ("worse", "cli")]);
    let output = project.run("conformance --corpus cases.jsonl").assert_output(1, "1 passed, 2 failed");
    let expected = r#"FAIL must bad: A call
    breaks  interface: The `interface` of an MCP call is `mcp`.
   request  {"op":"start","tool":"t"}
   problem  audit/t.jsonl:1: `interface` has the wrong string
  expected  "cli"
     found  "mcp"
      case  cases.jsonl:6
  likewise  worse
     rerun  auditline conformance --corpus cases.jsonl bad
"#;
    assert!(output.stdout.starts_with(expected), "{}", output.stdout);
    project.run("conformance --corpus cases.jsonl bad").assert_output(1, "1 case: 0 passed, 1 failed");
}

#[test]
fn run_without_cases_or_writer_exits_with_2() {
    let project = Project::new();
    project.run("conformance no-such-case").assert_output(2, "no case matches");
    project.run("conformance --corpus .").assert_output(2, "holds no case");
    project.run("conformance --writer no-such-program").assert_output(2, "cannot start");
}

#[test]
fn invalid_case_error_names_file_and_line() {
    let project = Project::new();
    project.write_cases(&[("a", "mcp")]);
    project.write("cases.jsonl", &project.read("cases.jsonl").replace(r#""tool":"t""#, r#""tool":"../../../../t""#));
    project.run("conformance --corpus cases.jsonl").assert_output(2, "cases.jsonl:3: this tool name could lead");
}

#[test]
fn keep_retains_the_tree_and_trace_prints_the_messages() {
    let project = Project::new();
    project.write_cases(&[("a", "mcp")]);
    project.run("conformance --corpus cases.jsonl --keep kept --trace").assert_output(0, r#""op":"start""#);
    assert!(project.read("kept/1-a/project/.statamcp/audit/t.jsonl").contains(r#""event":"started""#));
    project.run("conformance --corpus cases.jsonl --keep kept").assert_output(2, "it is not empty");
}
