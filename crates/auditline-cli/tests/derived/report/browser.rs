//! The page in a browser.

use std::process::Command;

use serde_json::json;

use super::fixtures::{create_call, create_definition, create_session_event};
use crate::evidence::MARKUP;
use crate::{CommandOutput, Project};

#[test]
#[ignore = "needs Chromium: cargo xtask ci report"]
fn report_works_in_chromium() {
    let project = Project::with_all_outcomes().with_markup();
    let long_name = "long".repeat(40);
    let calls = [
        create_call(1, &long_name, &long_name, &long_name, Some(&long_name)),
        create_call(2, MARKUP, "t", MARKUP, Some(MARKUP)),
    ];
    let sessions =
        [(MARKUP, 1), (&long_name, 2)].map(|(it, hour)| create_session_event(it, "session_started", hour, it, it));
    let definitions = [(0, "a"), (1, "b")].map(|(hour, digit)| {
        create_definition(hour, digit, MARKUP, json!({MARKUP: format!("{MARKUP}{}", digit.repeat(200))}))
    });
    project.append("audit/t.jsonl", calls.concat()).append("session/sessions.jsonl", sessions);
    project.append("session/definitions.jsonl", definitions);
    CommandOutput::from(
        project.command("report --level full --output report.html --title").arg(MARKUP).output().unwrap(),
    )
    .assert_exit_code(0, "");
    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/derived/browser.cjs")).arg(project.path("report.html"));
    CommandOutput::from(node.output().unwrap()).assert_exit_code(0, "the page works");
}
