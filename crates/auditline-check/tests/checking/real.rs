//! Trees that stata-mcp wrote get the verdicts in their README.

use crate::sample::{check, format_findings};

#[track_caller]
fn assert_findings(tree: &str, runs: u64, rule: &str, file: &str, lines: impl IntoIterator<Item = u64>) {
    let report = check(&[format!("{}/tests/fixtures/{tree}", env!("CARGO_MANIFEST_DIR"))]);
    let expected: Vec<_> = lines.into_iter().map(|line| format!("{rule} {file}:{line}")).collect();
    assert_eq!((format_findings(&report), report.summary.runs), (expected, runs));
}

fn list_rule_ids(tree: &str) -> Vec<&'static str> {
    let report = check(&[format!("{}/tests/fixtures/{tree}", env!("CARGO_MANIFEST_DIR"))]);
    report.findings.iter().map(|finding| finding.rule.id).collect()
}

#[test]
fn undamaged_trees_have_no_error() {
    assert_findings("command-line", 3, "", "", []);
    assert_findings("ordinary", 12, "stata-did-not-run", "audit/stata_do.jsonl", [10, 12]);
    assert_findings("killed", 3, "unfinished-run", "audit/stata_do.jsonl", [3]);
    assert_findings("leaks", 11, "suspected-secret", "audit/connect.jsonl", (5..=21).step_by(2));
    assert_eq!(list_rule_ids("rotation"), ["rotated"]);
    assert_eq!(list_rule_ids("unaudited-names"), ["unrecorded-call"; 3]);
}

#[test]
fn damaged_trees_report_their_errors() {
    assert_findings("infinity", 3, "not-json", "audit/measure.jsonl", [3]);
    assert_findings("tool-named-security", 2, "wrong-file", "audit/security.jsonl", [2, 3]);
}
