//! A user's own corpora, requirements and schemas in `auditline conformance`, and the comparison of writers.

use serde_json::{Value, json};

use crate::project::Project;

const DECLARATION: &str = r#"{"requirement":"acme/ssn","level":"should","about":"No SSN is recorded."}"#;
const SSN_CASE: &str = r#"{"case":"acme/ssn","tests":"acme/ssn","about":"An SSN"}
{"op":"start","call":"a","tool":"t","arguments":{"ssn":"078-05-1120"}}
{"in":"audit/t.jsonl","expect":{"event":"started","input":{"ssn":"[REDACTED]"}}}"#;

fn write_corpus(project: &Project, file: &str, lines: &[&str]) {
    project.write(file, &format!("{{\"corpus_format\":1}}\n{}\n", lines.join("\n")));
}

#[test]
fn corpora_are_combined() {
    let project = Project::new();
    project.write_cases(&[("mine", "mcp")]);
    let count = |options: &str| project.run(&format!("conformance --list {options}")).stdout.lines().count();
    assert_eq!(count("--corpus built-in --corpus cases.jsonl"), count("--corpus built-in") + 1);
    let output = project.run("conformance --corpus cases.jsonl --corpus cases.jsonl");
    output.assert_output(2, "cases.jsonl:2: there is already a case `mine`, in cases.jsonl:2");
    project.write("empty/notes.txt", "");
    project.run("conformance --corpus built-in --corpus empty").assert_output(2, "empty holds no case");
}

#[test]
fn declared_requirement_gives_a_failure_its_name_and_level() {
    let project = Project::new();
    write_corpus(&project, "mine/a.jsonl", &[SSN_CASE]);
    project.run("conformance --corpus mine").assert_output(2, "a.jsonl:2: \"acme/ssn\" is not the id of a requirement");
    write_corpus(&project, "mine/z.jsonl", &[DECLARATION]);
    project.run("conformance --corpus mine").assert_output(0, "breaks  acme/ssn: No SSN is recorded.");
    project.run("conformance --corpus mine --strict").assert_output(1, "FAIL should acme/ssn");
    write_corpus(&project, "mine/z.jsonl", &[&DECLARATION.replace("should", "must")]);
    project.run("conformance --corpus mine").assert_output(1, "FAIL must acme/ssn");
}

#[test]
fn invalid_declaration_names_its_line() {
    let project = Project::new();
    for (line, message) in [
        (DECLARATION.replace("acme/ssn", "input"), "needs a prefix"),
        (DECLARATION.replace("should", "must"), "declared differently in a.jsonl"),
        (DECLARATION.replace("should", "may"), "unknown variant `may`"),
    ] {
        write_corpus(&project, "a.jsonl", &[DECLARATION, &line, SSN_CASE]);
        project.run("conformance --corpus a.jsonl").assert_output(2, "a.jsonl:3: ").assert_output(2, message);
    }
}

#[test]
fn schema_applies_to_each_written_record() {
    let project = Project::new();
    project.write_cases(&[("a", "mcp"), ("b", "cli")]);
    project.write("tenant.json", r#"{"required":["tenant_id"]}"#);
    project.write("tool.json", r#"{"required":["tool"]}"#);
    let run = |options: &str| project.run(&format!("conformance --corpus cases.jsonl {options}"));
    run("a --schema tool-event=tool.json").assert_output(0, "1 passed");
    run("a --schema span=tenant.json").assert_output(0, "Skipped 1 case: no span record was written");
    run("a --schema tool-event=absent.json").assert_output(2, "absent.json");

    let report: Value = serde_json::from_str(&run("--schema tool-event=tenant.json --format json").stdout).unwrap();
    let problem = &report["cases"][0]["problems"][0];
    let fields = ["requirement", "file", "line", "schema_keyword"].map(|key| &problem[key]);
    assert_eq!(json!(fields), json!(["user-schema", "audit/t.jsonl", 1, "tenant.json#/required"]));
    assert_eq!(report["cases"][1]["problems"][0]["requirement"], "interface");
}

#[test]
fn repeated_writer_prints_one_row_for_each_requirement() {
    let project = Project::new();
    project.write_cases(&[("good", "mcp"), ("bad", "cli")]);
    let run = |options: &str| {
        project.run(&format!("conformance --corpus cases.jsonl --writer built-in --writer built-in {options}"))
    };
    let rows = |options: &str| {
        let output = run(options);
        let lines = output.stdout.lines().skip(2).map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
        (output.exit_code, lines.collect::<Vec<_>>().join("\n"))
    };
    assert_eq!(rows("good"), (0, "| `interface` | must | pass | pass |\n| Verdict | | PASSED | PASSED |".into()));
    assert_eq!(
        rows("bad"),
        (1, "| `interface` | must | FAIL (1) | FAIL (1) |\n| Verdict | | FAILED | FAILED |".into())
    );
    let report: Value = serde_json::from_str(&run("--format json").stdout).unwrap();
    assert_eq!(report["requirements"][0]["results"][1], json!({"passed": 1, "failed": 1, "untested": 0}));
    run("good --writer false").assert_output(1, "the writer exited without replying");
    run("--junit a.xml").assert_output(2, "take one --writer");
}

#[test]
fn simplest_failing_case_is_shown() {
    let project = Project::new();
    project.write_cases(&[("long", "command-line"), ("short", "command")]);
    let output = project.run("conformance --corpus cases.jsonl --github");
    output.assert_output(1, "FAIL must short").assert_output(1, "likewise  long").assert_output(1, "title=short::");
}

#[test]
fn baseline_update_is_not_suggested_for_a_new_failure() {
    let project = Project::new();
    let command = "conformance --corpus cases.jsonl --baseline known.json --github --markdown a.md --junit a.xml";
    project.write_cases(&[("old", "cli"), ("new", "mcp")]);
    project.run(&format!("{command} --update-baseline")).assert_output(0, "1 added");
    for (old, new, is_suggested) in [("cli", "cli", false), ("mcp", "cli", false), ("mcp", "mcp", true)] {
        project.write_cases(&[("old", old), ("new", new)]);
        let output = project.run(command).assert_output(1, "FAILED");
        for text in [output.stdout, project.read("a.md"), project.read("a.xml")] {
            assert_eq!(text.contains("--update-baseline"), is_suggested, "{text}");
        }
    }
}
