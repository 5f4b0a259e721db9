use std::fs;

use serde_json::json;

use crate::project::Project;

const LEDGER: &str = ".statamcp/audit/t.jsonl";
const GATED_COMMAND: &str = "check --baseline known.json";
const INVALID_LINE: &str = "{\"n\":NaN}\n";

fn create_started_line(run: u32) -> String {
    let record = json!({
        "schema_version": 1, "run_id": format!("20260830T083015123456Z_{run:016x}"), "event": "started", "tool": "t",
        "timestamp": "2026-08-30T08:30:15.123456Z", "interface": "mcp", "source_reference": "t", "input": {},
    });
    format!("{record}\n")
}

fn create_project_with_baseline(ledger: &str) -> Project {
    let project = Project::new();
    project.write(LEDGER, ledger);
    project.run(&format!("{GATED_COMMAND} --update-baseline")).assert_output(0, "Wrote known.json");
    project.run(GATED_COMMAND).assert_output(0, "0 new failures");
    project
}

#[test]
fn large_baseline_hides_no_new_finding() {
    let known = create_started_line(1) + &INVALID_LINE.repeat(1200);
    let project = create_project_with_baseline(&known);
    project.write(LEDGER, &(known + INVALID_LINE));
    let output = project.run(&format!("{GATED_COMMAND} --github")).assert_output(1, "1 new failure, 1200 known");
    assert_eq!(output.stdout.matches("-->").count(), 1);
    output.assert_output(1, "::error file=.statamcp/audit/t.jsonl,line=1202,");
    project.run(&format!("{GATED_COMMAND} --max-findings 0")).assert_output(1, "1 new failure");
}

#[test]
fn new_finding_does_not_match_a_different_known_finding() {
    let project = create_project_with_baseline(&(create_started_line(1) + INVALID_LINE));
    for other in [create_started_line(1) + "\n" + INVALID_LINE, create_started_line(1) + "{\"n\":}\n"] {
        project.write(LEDGER, &other);
        project.run(GATED_COMMAND).assert_output(1, "1 new failure");
    }
    project.write(LEDGER, &create_started_line(1));
    project
        .run(GATED_COMMAND)
        .assert_output(1, "`not-json audit/t.jsonl:2` is listed as a known failure, but no longer exists");

    // The same message at the same line, but for a different run id.
    let project = create_project_with_baseline(&create_started_line(1));
    project.write(LEDGER, &create_started_line(2));
    project.run(GATED_COMMAND).assert_output(1, "1 new failure");
}

#[test]
fn baseline_matches_a_moved_tree() {
    let project = create_project_with_baseline(&(create_started_line(1) + INVALID_LINE));
    fs::rename(project.path(".statamcp"), project.path("archive")).unwrap();
    project.run(&format!("{GATED_COMMAND} archive")).assert_output(0, "1 known");
    project.write(LEDGER, &(create_started_line(1) + INVALID_LINE));
    project.run(&format!("{GATED_COMMAND} archive .statamcp")).assert_output(1, "2 new failures");
}

#[test]
fn unlisted_findings_fail_the_junit_report() {
    let project = Project::new();
    project.write(LEDGER, &(create_started_line(1) + INVALID_LINE));
    project.run("check --max-findings 0 --junit a.xml").assert_output(1, "FAILED");
    assert!(project.read("a.xml").contains("<failure message=\"not-json: 1 more that are not listed\""));
}

#[test]
fn output_path_inside_the_evidence_is_rejected() {
    let project = Project::new();
    project.write(LEDGER, &create_started_line(1));
    for output in
        [&format!("--junit {LEDGER}"), "--json .statamcp/new/a.json", "--baseline .statamcp/b --update-baseline"]
    {
        project.run(&format!("check {output}")).assert_output(2, "inside the evidence");
    }
    assert_eq!(project.read(LEDGER), create_started_line(1));
}
