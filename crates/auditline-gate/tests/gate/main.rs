//! Tests of baselines and report formats.

mod baseline;
mod migration;
mod reports;

use auditline_gate::{FailureSeverity, GateMode, TestFailure, TestItem, TestRun, TestState};

fn create_passed_item(id: &str) -> TestItem {
    TestItem { id: id.to_owned(), state: TestState::Passed }
}

fn create_skipped_item(id: &str) -> TestItem {
    TestItem { id: id.to_owned(), state: TestState::Skipped("the writer lacks `clock`".to_owned()) }
}

fn create_failed_item(id: &str, severity: FailureSeverity, faults: &[&str]) -> TestItem {
    let failure = TestFailure {
        details: format!("{id} went wrong\n  like this"),
        faults: faults.iter().map(|&fault| fault.to_owned()).collect(),
        ..TestFailure::new(severity, format!("breaks {}", faults.join(" and ")))
    };
    TestItem { id: id.to_owned(), state: TestState::Failed(failure) }
}

fn create_error(id: &str) -> TestItem {
    create_failed_item(id, FailureSeverity::Error, &["outcome"])
}

fn create_warning(id: &str) -> TestItem {
    create_failed_item(id, FailureSeverity::Warning, &["owner-only"])
}

fn create_run(items: impl Into<Vec<TestItem>>) -> TestRun {
    TestRun { items: items.into(), ..TestRun::new(GateMode::Writer, "my-writer 1.0") }
}
