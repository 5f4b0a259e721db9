//! What users stored with a released version opens, whole, in this one.

use serde_json::{Value, json};

use crate::command::run_auditline;

#[track_caller]
fn run_for_json(arguments: &str) -> Value {
    let output = run_auditline(&format!("{arguments} --format json"));
    assert_eq!(output.exit_code, 0, "{}{}", output.stdout, output.stderr);
    serde_json::from_str(&output.stdout).unwrap()
}

#[test]
fn recorded_evidence_passes_strict_check() {
    let summary = &run_for_json("check --strict recorded")["summary"];
    assert_eq!((&summary["runs"], &summary["lines"]), (&json!(8), &json!(16)));
}

#[test]
fn check_baseline_matches_every_finding() {
    for (arguments, known_count) in
        [("damaged --baseline check-baseline.json", 70), ("malformed.jsonl --baseline malformed-baseline.json", 12)]
    {
        let baseline = &run_for_json(&format!("check {arguments}"))["baseline"];
        assert_eq!(baseline["known"].as_array().unwrap().len(), known_count);
        assert_eq!((&baseline["new"], &baseline["outdated"]), (&json!([]), &json!([])));
    }
}

#[test]
fn corpus_runs_and_matches_its_baseline() {
    let report = run_for_json("conformance --corpus corpus --baseline writer-baseline.json --timeout 120");
    assert_eq!(report["baseline"]["known"], json!(["own/fails"]));
    assert_eq!((&report["summary"]["failed"], &report["summary"]["skipped"]), (&json!(1), &json!(0)));
}

#[test]
fn calls_file_gives_a_case_for_each_call() {
    let output = run_auditline("conformance --server unused --root unused --calls calls.json --list");
    assert_eq!(output.exit_code, 0, "{}", output.stderr);
    for id in ["/read_file ", "/denied ", "/index "] {
        assert!(output.stdout.contains(id), "no case id ends in `{id}`:\n{}", output.stdout);
    }
}

#[test]
fn article12_document_gives_statistics_for_every_interaction() {
    assert_eq!(run_for_json("stats article12.json")["overall"]["runs"], 8);
}
