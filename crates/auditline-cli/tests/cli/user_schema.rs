//! `check --schema`.

use crate::project::Project;

const MANUAL: &str = include_str!("../../../../docs/schemas.md");
const LEDGER: &str = include_str!("../../../auditline-check/tests/fixtures/ordinary/audit/get_data_info.jsonl");

/// Returns the first code block in `language` of the manual's section on extending a schema.
fn get_code_block(language: &str) -> &'static str {
    let section = MANUAL.split_once("## Extending a schema").unwrap().1;
    section.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
}

#[test]
fn example_in_the_manual_requires_the_field() {
    let project = Project::new();
    project.write("tenant.schema.json", get_code_block("json"));
    let (command, expected) = get_code_block("console").strip_prefix("$ auditline ").unwrap().split_once('\n').unwrap();
    project.write(".statamcp/audit/get_data_info.jsonl", LEDGER);
    project.run(command).assert_output(1, expected).assert_output(1, "audit/get_data_info.jsonl:1\n");
    project.write(".statamcp/audit/get_data_info.jsonl", &LEDGER.replacen('{', r#"{"tenant_id":"acme","#, 1));
    project.run(command).assert_output(0, "PASSED");
}

#[test]
fn baseline_does_not_accept_another_violation_on_the_same_line() {
    let project = Project::new();
    project.write(".statamcp/audit/get_data_info.jsonl", LEDGER);
    let command = "check --schema tool-event=s.json --baseline known.json";
    project.write("s.json", r#"{"required":["tenant_id"]}"#);
    project.run(&format!("{command} --update-baseline"));
    project.run(command).assert_output(0, "");
    project.write("s.json", r#"{"required":["region"]}"#);
    project.run(command).assert_output(1, "`/region` is missing");
}

#[test]
fn rule_is_reported_as_passed_only_with_a_schema() {
    let project = Project::new();
    project.write(".statamcp/audit/get_data_info.jsonl", LEDGER);
    project.write("s.json", r#"{"required":["tool"]}"#);
    for (option, is_reported) in [("", false), (" --schema tool-event=s.json", true)] {
        project.run(&format!("check --junit report.xml{option}")).assert_output(0, "PASSED");
        assert_eq!(project.read("report.xml").contains("user-schema"), is_reported);
    }
}

#[test]
fn invalid_argument_gives_exit_status_2() {
    let project = Project::new();
    project.run("check --schema started=s.json").assert_output(2, "unknown kind `started`; expected one of tool-event");
    project.run("check --schema s.json").assert_output(2, "expected KIND=FILE");
    project.run("check --schema span=s.json").assert_output(2, "cannot read s.json");
}
