//! Converts findings to the items of the CI gate.

use std::collections::HashMap;

use auditline_check::{Finding, Report, Rule, Severity, UserSchemas, requirement, rules};
use auditline_gate::{
    FailureLocation, FailureSeverity, GateMode, TestCoverage, TestFailure, TestItem, TestRun, TestState,
};

/// Returns an id that a baseline still matches when the tree has grown or moved: ledgers only grow, so a file and a
/// line always mean the same record.
pub fn format_id(finding: &Finding, has_many_roots: bool) -> String {
    let file = if has_many_roots { finding.path() } else { finding.file.clone() };
    let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
    format!("{} {file}{line}", finding.rule.id)
}

/// Creates an item for each rule and location with findings, and one for each rule with none. Notes are left out.
pub fn convert_report(
    report: &Report,
    schemas: &UserSchemas,
    subject: String,
    strict: bool,
    has_many_roots: bool,
) -> TestRun {
    let mut run = TestRun { strict, ..TestRun::new(GateMode::Check, subject) };
    if !report.is_complete() {
        run.coverage = TestCoverage::Inconclusive("some of the evidence cannot be read".to_owned());
    }
    let mut indexes = HashMap::new();
    for finding in &report.findings {
        let Some(failure) = create_failure(finding.rule, &finding.message) else { continue };
        let id = format_id(finding, has_many_roots);
        let index = *indexes.entry(id.clone()).or_insert(run.items.len());
        if index == run.items.len() {
            let location = Some(FailureLocation { file: finding.path(), line: finding.line });
            run.items.push(TestItem { id, state: TestState::Failed(TestFailure { location, ..failure }) });
        }
        if let TestState::Failed(failure) = &mut run.items[index].state {
            failure.faults.push(finding.fingerprint.clone());
        }
    }
    for rule_count in report.rules.iter().filter(|rule_count| rule_count.listed < rule_count.count) {
        let message = format!("{} more that are not listed", rule_count.count - rule_count.listed);
        let id = format!("{} (not listed)", rule_count.rule.id);
        run.items.extend(
            create_failure(rule_count.rule, &message).map(|failure| TestItem { id, state: TestState::Failed(failure) }),
        );
    }
    let applied = rules::all()
        .filter(|rule| rule.requirement != requirement::USER_SCHEMA || !schemas.is_empty())
        .filter(|rule| {
            rule.requirement != requirement::SEAL || report.seals.iter().any(|seal| seal.status.trusted_key.is_some())
        });
    let passing = applied.filter(|rule| rule.severity != Severity::Note && report.count(rule) == 0);
    run.items.extend(passing.map(|rule| TestItem { id: rule.id.to_owned(), state: TestState::Passed }));
    run
}

fn create_failure(rule: &Rule, message: &str) -> Option<TestFailure> {
    let severity = match rule.severity {
        Severity::Error => FailureSeverity::Error,
        Severity::Warning => FailureSeverity::Warning,
        Severity::Note => return None,
    };
    let summary = format!("{}: {message}", rule.id);
    Some(TestFailure { details: format!("{summary}\n{}", rule.reason), ..TestFailure::new(severity, summary) })
}
