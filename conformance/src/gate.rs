//! Converts a report to the input of the CI gate.

use std::collections::{BTreeSet, HashSet};

use auditline_gate::{FailureSeverity, GateMode, TestCoverage, TestFailure, TestItem, TestRun, TestState};

use crate::report::{
    CAPABILITY_PREFIX, CaseResult, CaseStatus, ConformanceReport, HANDSHAKE, Level, Problem, STOPPED_EARLY,
    TRAIL_WRITTEN,
};
use crate::terminal;

/// If one of these cases fails, the results of the others are meaningless.
const PREREQUISITE_CASES: [&str; 2] = [HANDSHAKE, TRAIL_WRITTEN];

/// `excluded_ids` has the ids of the cases that a filter removed.
pub fn build_gate_run(
    report: &ConformanceReport,
    mode: GateMode,
    strict: bool,
    excluded_ids: HashSet<String>,
) -> TestRun {
    TestRun {
        capabilities: report.subject.capabilities.clone(),
        strict,
        coverage: get_coverage(report, excluded_ids),
        items: report.cases.iter().map(|case| TestItem { id: case.id.clone(), state: get_state(case) }).collect(),
        ..TestRun::new(mode, report.subject.format_name_and_version())
    }
}

fn get_coverage(report: &ConformanceReport, excluded_ids: HashSet<String>) -> TestCoverage {
    let is_prerequisite = |id: &str| PREREQUISITE_CASES.contains(&id) || id.starts_with(CAPABILITY_PREFIX);
    if report.summary.passed + report.summary.failed == 0 {
        TestCoverage::Inconclusive("every case was skipped".to_owned())
    } else if let Some(case) = report.failures().find(|case| is_prerequisite(&case.id)) {
        TestCoverage::Aborted(format!("`{}` has to pass", case.id))
    } else if report.cases.iter().any(|case| case.skipped_because.as_deref() == Some(STOPPED_EARLY)) {
        TestCoverage::Aborted(STOPPED_EARLY.to_owned())
    } else {
        TestCoverage::Complete(excluded_ids)
    }
}

fn get_state(case: &CaseResult) -> TestState {
    match case.status {
        CaseStatus::Passed => TestState::Passed,
        CaseStatus::Skipped => TestState::Skipped(case.skipped_because.clone().unwrap_or_default()),
        CaseStatus::Failed => TestState::Failed(TestFailure {
            severity: if case.level == Level::Must { FailureSeverity::Error } else { FailureSeverity::Warning },
            summary: case.cause().map(|(violated, message)| format!("{violated}: {message}")).unwrap_or_default(),
            details: terminal::format_failure(case),
            faults: Vec::from_iter(case.problems.iter().map(format_fault).collect::<BTreeSet<_>>()),
            location: None,
            complexity: case.complexity,
        }),
    }
}

/// The baseline key of a problem. It omits the message, which a release may reword, and values, which vary by run.
fn format_fault(problem: &Problem) -> String {
    let Problem { requirement, field, schema_keyword, .. } = problem;
    field
        .as_ref()
        .or(schema_keyword.as_ref())
        .map_or_else(|| requirement.clone(), |field| format!("{requirement} at {field}"))
}
