//! `input_required`, `unknown` and a Stata crash, in every output

use serde_json::{Value, json};

use crate::evidence::RunFixture;
use crate::{ARTICLE12, Project, assert_contains_all, assert_contains_none, pluck};

const REASON: &str = "the reply is not JSON";

#[test]
fn article12_has_neither_a_success_nor_an_error() {
    let document = Project::with_neutral_outcomes().json(&format!("{ARTICLE12} --keep-key question"));
    let column = |pointer| pluck(&document["interactions"], pointer);
    assert_eq!(column("/outcome"), json!(["completed", "input_required", "unknown"]));
    assert_eq!(column("/response/status_code"), json!([200, 202, null]));
    assert_eq!(column("/error"), json!([null, null, null]));
    assert_eq!(column("/outcome_reason"), json!([null, null, REASON]));
    assert_eq!(column("/records/1/fields/novel/question")[1], "Proceed?");
    let gap = document["gaps"].as_array().unwrap().iter().find(|gap| gap["field"] == "response.status_code").unwrap();
    assert_eq!(gap["interactions"], 1);
    assert_contains_all(gap["reason"].as_str().unwrap(), &["`unknown`"]);
}

#[test]
fn stats_and_feeds_count_no_error() {
    let project = Project::with_neutral_outcomes();
    let overall = project.json("stats --format json")["overall"].take();
    assert_eq!((&overall["success_rate"], &overall["errors"]), (&json!(1.0 / 3.0), &json!([])));
    let ecs = project.text("export ecs");
    let events: Value = ecs.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    assert_eq!(pluck(&events, "/event/outcome"), json!(["success", "unknown", "unknown"]));
    assert_eq!(pluck(&events, "/event/reason"), json!([null, null, REASON]));
    assert_eq!(pluck(&events, "/error"), json!([null, null, null]));
    let metrics = project.text("export prometheus");
    assert_contains_all(&metrics, &[r#"outcome="input_required"} 1"#, r#"outcome="unknown"} 1"#]);
    assert_contains_none(&metrics, &["errors_total{"]);
    assert_contains_all(
        &project.text("export csv"),
        &[",input_required,1.0,,,", &format!(r#",unknown,1.0,,"{REASON}""#)],
    );
}

#[test]
fn result_type_is_read_from_an_escaped_key() {
    let (project, run) = (Project::new(), RunFixture(1, "t"));
    let terminal = run.ended("completed", 1.0, json!({"result_type": "input_required"})).to_string();
    let lines = [run.started(json!({})).to_string(), terminal.replace("result_type", r"result\u005ftype")];
    project.append("audit/t.jsonl", lines);
    assert_eq!(project.json("stats --format json")["overall"]["outcomes"]["input_required"], 1);
}

#[test]
fn list_show_and_report_display_both_outcomes() {
    let project = Project::with_neutral_outcomes();
    let offsets: Vec<_> = project.text("list").lines().filter_map(|row| row.find(" 1.00")).collect();
    assert_eq!(offsets, [offsets[0]; 3]);
    let shown = project.text(&format!("show {}", RunFixture(3, "t").id()));
    assert_contains_all(&shown, &["Outcome   unknown", &format!("Reason    OutcomeUnknown: {REASON}")]);
    let cards = ["<dt>Input required</dt><dd>1<", "<dt>Unknown</dt><dd>1<", "<dt>Failed</dt><dd>0<"];
    let colors = [".input_required { --fill", ".unknown { --fill"];
    assert_contains_all(&project.text("report"), &[&cards[..], &colors].concat());
}

#[test]
fn stata_crash_is_an_error_with_its_cause() {
    let (project, cause) = (Project::from_fixture("ordinary"), "Stata crashed or timed out");
    assert_contains_all(&project.text(ARTICLE12), &[&format!(r#""error":"ToolError: {cause}"#)]);
    for feed in ["export csv", "export ecs"] {
        assert_eq!(project.text(feed).matches(cause).count(), 1, "{feed}");
    }
}

#[test]
fn list_shows_no_duration_that_overflows_a_double() {
    let project = Project::new();
    // A run that may hold a secret is loaded whole, as `--follow` loads every run.
    for (run, input) in [(RunFixture(1, "t"), json!({})), (RunFixture(2, "t"), json!({"keys": 1}))] {
        let terminal = run.ended("completed", 7.25, json!({})).to_string().replace("7.25", "1e999");
        project.append("audit/t.jsonl", [run.started(json!({"input": input})).to_string(), terminal]);
    }
    let text = project.text("list");
    let rows = text.lines().filter(|row| row.contains(" completed "));
    assert_eq!(Vec::from_iter(rows.map(|row| row.split_whitespace().nth(5))), [Some("-"); 2], "{text}");
}
