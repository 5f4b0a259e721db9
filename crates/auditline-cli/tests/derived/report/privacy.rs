//! Secrets, personal data and pseudonyms.

use serde_json::json;

use super::fixtures::{create_call, create_definition, create_recorded_project, create_session_event};
use super::html::{find_section, list_rows};
use crate::evidence::RunFixture;
use crate::{Project, assert_contains_all, assert_contains_none};

#[test]
fn privacy_options_apply_to_every_section() {
    let project = create_recorded_project();
    let (actors, others) = (["analyst-1", "analyst-2", "analyst-3"], ["archive the", "x@example.org", "Okafor"]);
    let output = project.run("report").assert_exit_code(0, "--name-actors");
    assert_contains_none(&output.stdout, &[actors, others].concat());
    assert_contains_all(&output.stdout, &["⟦hidden: to [EMAIL]⟧", "Whose file"]);
    assert_contains_all(&project.text("report --level full"), &[actors, others].concat());
    let html = project.text("report --name-actors");
    assert_contains_all(&html, &actors);
    assert_contains_none(&html, &others);
    assert_contains_all(&project.text("report --keep-key user_intent"), &["archive the contracts"]);
    let html = project.text("report --personal-key path,description,model");
    assert_contains_none(&html, &["/srv/", "/etc/b", "Reads", "Whose file", "model-2"]);
    project.write("key", "0123456789abcdef");
    let html = project.text("report --hash-key-file key");
    assert_contains_all(find_section(&html, "activity"), &["[ACTOR:"]);
    assert_contains_none(&html, &["[ACTOR-", "analyst"]);
}

#[test]
fn agent_keeps_its_id_and_takes_no_pseudonym() {
    let (project, mut agent_call) = (Project::new(), create_call(1, "indexer", "read", "/a", None));
    agent_call[0]["actor"]["type"] = "agent".into();
    project.append("audit/read.jsonl", [agent_call, create_call(2, "analyst-1", "read", "/a", None)].concat());
    let rows = list_rows(&project.text("report"), "activity");
    assert_eq!(
        Vec::from_iter(rows.iter().filter_map(|row| row.split(" | ").next())),
        ["Actor", "indexer", "[ACTOR-1]"]
    );
}

#[test]
fn secrets_are_removed_from_every_section_at_the_full_level() {
    let (project, url) = (Project::new(), "https://user:made-up-1@example.org/a");
    project.append("audit/read.jsonl", create_call(1, url, "read", url, Some(&format!("Forbidden: {url}"))));
    project.append("session/sessions.jsonl", [create_session_event("a", "session_started", 0, url, url)]);
    let definitions = [("a", "none"), ("b", url)].map(|(digit, text)| (digit, json!({"description": text})));
    let definitions = (0..).zip(definitions).map(|(hour, (digit, it))| create_definition(hour, digit, "read", it));
    project.append("session/definitions.jsonl", definitions);
    let html = project.text("report --level full --name-actors");
    for id in ["activity", "subjects", "refusals", "definitions", "sessions", "runs"] {
        assert_contains_all(find_section(&html, id), &["example.org/a"]);
    }
    assert_contains_none(&html, &["made-up"]);
}

#[test]
fn personal_data_is_removed_unless_the_level_is_full() {
    let (run, project) = (RunFixture(1, "t"), Project::new());
    let started =
        json!({"input": {"surname": "O'Kafor", "to": "a@example.org"}, "source_reference": "/home/quentin/a.do"});
    let error = json!({"error": {"type": "E", "message": "no row for O'Kafor in quentin.dta"}});
    project.append("audit/t.jsonl", [run.started(started), run.ended("blocked", 1.0, error)]);
    let personal = ["Kafor", "a@example", "quentin"];
    assert_contains_none(&project.text("report"), &personal);
    assert_contains_all(&project.text("report --level full"), &personal);
}
