//! The tables of activity, refusals, failures and latency.

use super::fixtures::create_recorded_project;
use super::html::{find_section, list_rows, list_section_ids};
use crate::evidence::RunFixture;
use crate::{Project, assert_contains_all, assert_contains_none};

#[test]
fn sections_say_who_did_what_to_which_subject() {
    let html = create_recorded_project().text("report");
    assert_eq!(list_section_ids(&html)[4..], ["failures", "definitions", "sessions", "findings", "runs", "latency"]);
    assert_contains_all(&html, &["Sunday 30 August 2026, 01:00:01 to 01:00:05 UTC", "by 2 actors on 1 server"]);
    assert_eq!(
        list_rows(&html, "activity"),
        [
            "Actor | Server | Tool | Runs | Refusals | Failures | Latest (UTC)",
            "[ACTOR-1] | files | read | 2 |  | 1 | 2026-08-30 01:00:05",
            "[ACTOR-2] | files | read | 3 | 2 |  | 2026-08-30 01:00:04",
        ]
    );
    assert_eq!(
        list_rows(&html, "subjects")[1..],
        [
            "files | /etc/b | read | [ACTOR-2] | 2 (2 refused) | 2026-08-30 01:00:04",
            "files | /srv/a.txt | read | [ACTOR-1] ×1 [ACTOR-2] ×1 | 2 | 2026-08-30 01:00:02",
            "files | /srv/c.txt | read | [ACTOR-1] | 1 (1 failed) | 2026-08-30 01:00:05",
        ]
    );
    assert_eq!(
        [list_rows(&html, "refusals").split_off(1), list_rows(&html, "failures").split_off(1)],
        [
            ["refused Access denied: /etc/b | read on files /etc/b | [ACTOR-2] | 2 | 2026-08-30 01:00:04"],
            ["failed no such file | read on files /srv/c.txt | [ACTOR-1] | 1 | 2026-08-30 01:00:05"],
        ]
    );
    let (row, details) = find_section(&html, "runs").split_once("</summary>").unwrap();
    assert_contains_all(row, &[">[ACTOR-1]<", ">files<", ">/srv/a.txt<"]);
    assert_contains_all(details, &["<dt>Model</dt> <dd>model-2<", "<dt>Intent</dt> <dd>[WITHHELD 21 bytes]<"]);
}

#[test]
fn stata_trail_has_no_empty_columns() {
    let html = Project::from_fixture("ordinary").text("report");
    assert_eq!(list_rows(&html, "activity")[0], "Tool | Runs | Refusals | Failures | Latest (UTC)");
    assert_contains_none(&html, &[">Actor", ">Server<", "<span class=\"actor\">", "<span class=\"server\">"]);
    assert_contains_all(find_section(&html, "subjects"), &[".do<"]);
    assert_contains_all(find_section(&html, "verdict"), &["No session is recorded"]);
}

#[test]
fn stata_crash_is_not_counted_as_a_success() {
    let html = Project::from_fixture("ordinary").text("report");
    assert_contains_all(
        find_section(&html, "activity"),
        &["Completed</dt><dd>5<", "Failed</dt><dd>3<", "Unknown</dt><dd>1<"],
    );
    assert_eq!(find_section(&html, "runs").matches("warning stata-did-not-run").count(), 2);
}

#[test]
fn sections_contain_statistics_and_block_reasons() {
    let html = Project::with_all_outcomes().text("report");
    let bars = ["per hour", "2026-08-30 01:00: 1 completed", "2026-08-31 02:00: 1 unfinished", "16.67%"];
    assert_contains_all(find_section(&html, "activity"), &bars);
    assert_contains_all(
        find_section(&html, "latency"),
        &["≤ 10 ms: 1 completed", "≤ 30 ms: 1 blocked", "≤ 100 ms: 1 timeout"],
    );
    assert_contains_all(
        find_section(&html, "refusals"),
        &[&RunFixture(3, "a").id(), "blocked</span> by guard: dangerous_command at line 3"],
    );
    assert_contains_all(find_section(&html, "findings"), &["audit/a.jsonl:5", &RunFixture(26, "a").id()]);
    assert_contains_all(find_section(&html, "runs"), &["ValueError: bad: very", "audit/security.jsonl:1"]);
    assert_contains_none(&html, &["id=\"omitted-runs\""]);
}
