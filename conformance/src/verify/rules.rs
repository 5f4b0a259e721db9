//! Applies the rules of `check` to a tree that the program under test has written.

use std::path::Path;

use auditline::layout::DEBUG_DIR;
use auditline_check::requirement::{Audience, Strength};
use auditline_check::{Error, Finding, Options, Severity};

use crate::report::Problem;

/// Returns the findings under `root` that prove a writer violation. A root without records has none. Unless
/// `at_rest`, an incomplete last line is awaited.
pub fn apply_rules(root: &Path, at_rest: bool) -> anyhow::Result<Vec<Problem>> {
    if !root.is_dir() {
        return Ok(Vec::new());
    }
    let findings = match auditline_check::check(&[root], &Options { at_rest, ..Options::default() }) {
        Err(Error::Empty { .. }) => Vec::new(),
        report => report?.findings,
    };
    let problem = |finding: Finding| {
        let problem = Problem::new(finding.rule.requirement, format!("`check` reports {}", finding.rule.id));
        problem.with_location(&finding.file, finding.line).with_detail(finding.message)
    };
    Ok(findings.into_iter().filter(is_writer_violation).map(problem).collect())
}

/// No requirement applies to a writer's debug files, and a warning never proves a `must` violation.
fn is_writer_violation(Finding { rule, file, .. }: &Finding) -> bool {
    rule.applies_to_writers
        && rule.requirement.audience == Audience::Writers
        && (rule.severity == Severity::Error || rule.requirement.strength == Strength::Hardening)
        && !Path::new(file).starts_with(DEBUG_DIR)
}
