//! `list` and `show`

use serde_json::{Value, json};

use crate::evidence::RunFixture;
use crate::{Project, assert_contains_all, pluck};

/// The first run of the `ordinary` tree, and its snapshot.
const FIRST: &str = "20270105T044638147892Z_002692cc3a9bf55d";
const OBJECT: &str = ".statamcp/snapshot/objects/eb60459f36a1fb40987d534c35bfd330067e6ae3010bbe17d20e4b8ae78511c7.do";

fn show(project: &Project, id: &str) -> Value {
    project.json(&format!("show {id} --format json"))
}

#[test]
fn list_sorts_ids_by_time() {
    let project = Project::with_all_outcomes();
    let ids = [1, 2, 3, 4, 25, 26].map(|hour| RunFixture(hour, "").id());
    let listing = project.json("list --format json");
    assert_eq!(pluck(&listing["runs"], "/run_id"), json!(ids));
    assert_eq!(pluck(&listing["runs"], "/line"), json!([2, 1, 1, 3, 6, 5]));
    let text = project.text("list --last 2");
    assert_eq!(text.lines().skip(1).take(2).map(|line| &line[..39]).collect::<Vec<_>>(), ids[4..]);
    assert_contains_all(&text, &["The last 2 of 6 runs"]);
}

#[test]
fn show_accepts_a_unique_id_prefix_or_suffix() {
    let project = Project::from_fixture("ordinary");
    for query in [FIRST, "20270105T04463814", "bf55d", "BF55D", "002692", "2Z_002692cc3a9bf55d"] {
        assert_eq!(show(&project, query)["run_id"], FIRST);
    }
    project
        .run("show 20270105")
        .assert_exit_code(2, &format!("several run ids start or end with 20270105, such as {FIRST}"));
    project.run("show 02692").assert_exit_code(2, "no run id starts or ends with 02692");
}

#[test]
fn events_of_all_kinds_are_sorted_by_time_and_have_locations() {
    let project = Project::from_fixture("ordinary");
    let shown = show(&project, "354b3b67f11be9bb");
    let events = shown["events"].as_array().unwrap();
    let kinds: std::collections::BTreeSet<_> = events.iter().map(|event| event["kind"].as_str().unwrap()).collect();
    assert_eq!(Vec::from_iter(kinds), ["checkpoint", "security-event", "snapshot", "span", "tool-event"]);
    assert!(events.is_sorted_by_key(|event| event["time"].as_str()));
    for event in events {
        let file = project.read(format!(".statamcp/{}", event["file"].as_str().unwrap()));
        let line = file.lines().nth(event["line"].as_u64().unwrap() as usize - 1).unwrap();
        assert_eq!(event["record"], serde_json::from_str::<Value>(line).unwrap());
    }
    let files = crate::read_files_recursively(&project.path(".statamcp"));
    let lines = files.iter().flat_map(|(_, bytes)| str::from_utf8(bytes).unwrap().lines());
    assert_eq!(events.len(), lines.filter(|line| line.contains("354b3b67f11be9bb")).count());
}

#[test]
fn end_checkpoint_has_the_end_time_of_its_step() {
    let shown = show(&Project::from_fixture("ordinary"), FIRST);
    let is_end_checkpoint = |event: &&Value| event["file"] == "debug/checkpoints.jsonl" && event["line"] == 2;
    // The checkpoint has timestamp 04:46:38.151181 and a duration of 3.204 ms.
    assert_eq!(
        shown["events"].as_array().unwrap().iter().find(is_end_checkpoint).unwrap()["time"],
        "2027-01-05T04:46:38.154385+00:00"
    );
}

#[test]
fn spans_form_a_tree() {
    let project = Project::from_fixture("ordinary");
    assert_eq!(pluck(&show(&project, FIRST)["spans"], "/depth"), json!([0, 1, 1, 2, 2, 2, 2, 1]));
    let branches = ["\ntools/call stata_do ", "\n│  └─ stata_do.audit_finalize ", "\n└─ stata_do.result_formatting "];
    assert_contains_all(&project.text(&format!("show {FIRST}")), &branches);
}

#[test]
fn the_snapshot_is_verified() {
    let project = Project::from_fixture("ordinary");
    let state = || show(&project, FIRST)["snapshots"][0]["state"].take();
    assert_eq!(state(), "verified");
    project.write(OBJECT, project.read(OBJECT).to_uppercase());
    assert_eq!(state(), "mismatch");
    assert_contains_all(&project.text("show bf55d"), &["DOES NOT MATCH"]);
    std::fs::remove_file(project.path(OBJECT)).unwrap();
    assert_eq!(state(), "missing");
    assert_eq!(show(&project, "bf55d .statamcp/audit/stata_do.jsonl")["snapshots"][0]["state"], "not_checked");
}

#[test]
fn show_reports_evidence_limits() {
    assert_contains_all(
        &Project::from_fixture("killed").text("show e7cc0b6a"),
        &["unfinished", "no terminal event", "no hash chain"],
    );
    let rotated = Project::from_fixture("rotation");
    let id = rotated.json("list --format json")["runs"][0]["run_id"].take();
    assert_contains_all(&rotated.text(&format!("show {}", id.as_str().unwrap())), &["rotated"]);
    assert_contains_all(&Project::from_fixture("ordinary").text("show 7a9c583d"), &["but Stata crashed or timed out"]);

    let project = Project::with_all_outcomes();
    project.write(".statamcp/audit/security.jsonl", format!("{{\"run_id\":\"{}\",\n", RunFixture(3, "a").id()));
    let missing = format!("{}, which was not found", RunFixture(3, "a").decision_id());
    assert_contains_all(
        &project.text("show a0003"),
        &[&missing, "audit/security.jsonl:1 names this run and cannot be read"],
    );
}

#[test]
fn json_keeps_unknown_fields_and_exact_values() {
    let shown = show(&Project::with_all_outcomes(), "a0001");
    assert_eq!(pluck(&shown["events"], "/record/novel"), json!([{"deep": [1]}, null]));
    assert_eq!(pluck(&shown["events"], "/record/also_novel"), json!([null, true]));
    let input = r#"{"a":9007199254740993,"b":1e999,"c":1.5777777777770001,"d":"\ud83d"}"#;
    assert_contains_all(&Project::with_input(input).text("show a0001 --format json"), &[input]);
}
