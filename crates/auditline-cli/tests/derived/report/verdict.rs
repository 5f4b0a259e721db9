//! The verdict and the findings.

use serde_json::json;

use super::html::{find_section, list_section_ids};
use crate::evidence::RunFixture;
use crate::{Project, assert_contains_all, assert_contains_none};

#[test]
fn the_verdict_and_its_limits_come_first() {
    for (tree, verdict, limit) in [
        ("command-line", "Passed: ", "no hash chain"),
        ("killed", "Passed with 1 warning: ", "no recorded end: 1"),
        ("infinity", "Failed: ", "gave no record: 1"),
    ] {
        let html = Project::from_fixture(tree).text("report");
        assert_contains_all(find_section(&html, "verdict"), &[verdict, limit]);
        let expected = ["verdict", "activity", "subjects", "refusals", "failures", "findings", "runs", "latency"];
        assert_eq!(list_section_ids(&html), expected);
    }
}

#[test]
fn verdict_states_what_the_seal_covers() {
    let project = Project::with_input("{}");
    let get_verdict = |options: &str| find_section(&project.text(&format!("report {options}")), "verdict").to_owned();
    assert_contains_all(&get_verdict(""), &["consistent, but not sealed"]);
    project.write("key.pub", project.text("keygen --output key"));
    project.write("checkpoint", project.text("seal .statamcp --key key"));
    assert_contains_all(&get_verdict(""), &["not verified with a key", "the seal proves nothing"]);
    let verdict = get_verdict("--verifier-key key.pub");
    assert_contains_all(
        &verdict,
        &["unchanged since they were sealed", "covers 2 lines, up to ", "No separately kept"],
    );
    assert_contains_none(&verdict, &["Z.", "Z,", "hash chain"]);
    assert_contains_all(&get_verdict("--verifier-key key.pub --checkpoint checkpoint"), &["rules out a rollback"]);
    project.append("audit/t.jsonl", [RunFixture(2, "t").started(json!({}))]);
    assert_contains_all(&get_verdict("--verifier-key key.pub"), &["those that are sealed", "1 later line"]);
    project.write(".statamcp/audit/t.jsonl", project.read(".statamcp/audit/t.jsonl").replace("mcp", "cli"));
    let verdict = get_verdict("--verifier-key key.pub");
    assert_contains_all(&verdict, &["Failed: the seal does not verify"]);
    assert_contains_none(&verdict, &["unchanged", "No sealed line"]);
}

#[test]
fn finding_location_includes_its_root() {
    let project = Project::with_input("{}");
    project.write("other/audit/t.jsonl", format!("{}\n", RunFixture(2, "t").started(json!({}))));
    assert_contains_all(find_section(&project.text("report .statamcp other"), "findings"), &["other/audit/t.jsonl:1"]);
}

#[test]
fn filter_does_not_hide_findings() {
    let html = Project::from_fixture("infinity").text("report --tool none");
    assert_contains_all(&html, &["Failed: ", "audit/measure.jsonl:3", "It excludes 3 runs"]);
    assert_contains_none(&html, &["<details"]);
}
