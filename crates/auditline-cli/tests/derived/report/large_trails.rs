//! What a full table or list keeps, and how it counts the rest.

use serde_json::json;

use super::fixtures::create_call;
use super::html::{find_section, list_rows};
use crate::evidence::RunFixture;
use crate::{Project, assert_contains_all};

#[test]
fn burst_does_not_displace_rare_calls_subjects_or_reasons() {
    let to_letters = |number: u32| number.to_string().bytes().map(|digit| char::from(digit + 49)).collect::<String>();
    let rare_calls = [
        create_call(1, "a", "delete", "/srv/scans/old.txt", None),
        create_call(2, "a", "read", "/hr/salaries.csv", None),
        create_call(3, "b", "read", "/srv/scans/shared.txt", None),
        create_call(4, "a", "read", "/srv/scans/x.txt", Some("disk is corrupt")),
    ];
    let burst = (10..1210).map(|second| {
        let path = format!("/srv/scans/{}.txt", to_letters(second));
        create_call(second, "a", "read", &path, (second % 2 == 0).then_some(&format!("no such file {path}")))
    });
    let project = Project::new();
    project.append("audit/read.jsonl", rare_calls.into_iter().chain(burst).flatten());
    let html = project.text("report --max-runs 30");
    for id in ["subjects", "runs"] {
        assert_contains_all(find_section(&html, id), &["/old.txt", "/hr/salaries.csv", "/shared.txt"]);
    }
    assert_contains_all(
        find_section(&html, "subjects"),
        &["1,104 more rows with 1,104 runs, all of them calls of read"],
    );
    assert_contains_all(find_section(&html, "failures"), &["disk is corrupt", "551 more rows with 551 runs"]);
    assert_contains_all(find_section(&html, "runs"), &["disk is corrupt", "contains 30 of 1,204 runs"]);
}

#[test]
fn numbered_subjects_of_a_burst_share_a_row() {
    let project = Project::new();
    project.append("audit/read.jsonl", create_call(0, "a", "read", "/srv/index.txt", None));
    let burst = (1..=200).flat_map(|second| create_call(second, "a", "read", &format!("/srv/{second}.txt"), None));
    assert_eq!(
        list_rows(&project.append("audit/read.jsonl", burst).text("report --max-runs 0"), "subjects")[1..],
        [
            "files | /srv/200.txt and 199 similar subjects | read | [ACTOR-1] | 200 | 2026-08-30 00:03:20",
            "files | /srv/index.txt | read | [ACTOR-1] | 1 | 2026-08-30 00:00:00",
        ]
    );
}

#[test]
fn truncated_run_list_keeps_failures_and_reports_omissions() {
    let (project, early) = (Project::with_runs(3000), RunFixture(0, "t"));
    project.append("audit/t.jsonl", [early.started(json!({})), early.ended("failed", 0.0, json!({}))]);
    let html = project.text("report");
    assert_eq!(html.matches("<details").count(), 1000);
    assert_contains_all(find_section(&html, "runs"), &["contains 1,000 of 3,001 runs", &early.id(), "002999Z_"]);
    assert_contains_all(find_section(&html, "activity"), &["<dd>3,000</dd>", "99.97%"]);
    assert_eq!(project.text("report --max-runs 7").matches("<details").count(), 7);
}

#[test]
fn large_run_is_truncated_and_keeps_its_terminal_event() {
    let (run, project) = (RunFixture(1, "t"), Project::new());
    let input: serde_json::Value = (0..5000).map(|key| (format!("key {key}"), json!("value"))).collect();
    project.append("audit/t.jsonl", [run.started(json!({"input": input})), run.ended("blocked", 1.0, json!({}))]);
    let block = |number| run.block(json!({"security_event_id": format!("sec_{}_{number}", run.id())}));
    project.append("audit/security.jsonl", (1..=500).map(block));
    let html = project.text("report");
    assert_contains_all(&html, &["… [cut]", "442 more records", "and 490 more", "blocked after 1.0 ms"]);
    assert!(html.len() < 50_000, "{}", html.len());
}
