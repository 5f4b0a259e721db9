//! Baseline versions 1 and 2.

use std::fs;
use std::process::ExitCode;

use auditline_gate::{Baseline, FailureSeverity, GateMode, GateOptions, ReportFormat, TestRun};
use serde_json::{Value, json};

use crate::{create_failed_item, create_run};

fn create_baseline(version: u32, faults: [&str; 2]) -> Value {
    let known = json!([
        {"id": "a", "reason": "accepted", "faults": faults, "flaky": true},
        {"id": "b", "reason": "any fault"},
    ]);
    json!({"baseline_version": version, "mode": "check", "strict": true, "known": known})
}

/// Gates a `check` run in which `a` has `fault`. Returns the exit code and the baseline file's content afterwards.
fn run_gate(baseline: &Value, fault: &str, update_baseline: bool) -> (ExitCode, Value) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("baseline.json");
    fs::write(&path, baseline.to_string()).unwrap();
    let options = GateOptions { baseline: Some(path.clone()), update_baseline, ..GateOptions::default() };
    let gate = options.open(GateMode::Check).unwrap().migrate_faults(|id, fault| format!("{id}/{fault}"));
    let items = [
        create_failed_item("a", FailureSeverity::Error, &[fault]),
        create_failed_item("b", FailureSeverity::Error, &["other"]),
    ];
    let exit_code = gate
        .finish(&TestRun { mode: GateMode::Check, ..create_run(items) }, ReportFormat::Text, &(), |_, _| Ok(()))
        .unwrap();
    (exit_code, serde_json::from_slice(&fs::read(path).unwrap()).unwrap())
}

#[test]
fn only_check_baselines_are_written_as_version_2() {
    for (mode, expected) in [(GateMode::Writer, 1), (GateMode::Reader, 1), (GateMode::Server, 1), (GateMode::Check, 2)]
    {
        let baseline = Baseline::from_run(&TestRun::new(mode, "subject"), None, None).unwrap();
        assert_eq!(baseline.baseline_version, expected, "{mode}");
    }
}

#[test]
fn version_1_faults_are_migrated_without_changing_the_file() {
    let baseline = create_baseline(1, ["x", "y"]);
    for (fault, expected) in [("a/x", ExitCode::SUCCESS), ("a/y", ExitCode::SUCCESS), ("x", ExitCode::FAILURE)] {
        assert_eq!(run_gate(&baseline, fault, false), (expected, baseline.clone()), "{fault}");
    }
}

#[test]
fn version_2_faults_are_not_migrated() {
    let baseline = create_baseline(2, ["x", "y"]);
    assert_eq!(run_gate(&baseline, "x", false).0, ExitCode::SUCCESS);
    assert_eq!(run_gate(&baseline, "a/x", false).0, ExitCode::FAILURE);
}

#[test]
fn update_writes_retained_entries_as_version_2() {
    let expected = (ExitCode::SUCCESS, create_baseline(2, ["a/x", "a/y"]));
    assert_eq!(run_gate(&create_baseline(1, ["x", "y"]), "a/x", true), expected);
}
