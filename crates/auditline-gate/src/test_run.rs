//! The gate's input: the test results of one command.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug)]
pub struct TestRun {
    pub mode: GateMode,
    pub subject: String,
    pub capabilities: Vec<String>,
    /// Whether warnings fail the run.
    pub strict: bool,
    pub coverage: TestCoverage,
    /// The results. Their ids are unique.
    pub items: Vec<TestItem>,
}

/// The command that produced the results. A baseline is valid for one mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum GateMode {
    /// `conformance --writer`
    #[strum(to_string = "conformance --writer")]
    Writer,
    /// `conformance --reader`
    #[strum(to_string = "conformance --reader")]
    Reader,
    /// `conformance --server`
    #[strum(to_string = "conformance --server")]
    Server,
    /// `check`
    #[strum(to_string = "check")]
    Check,
}

#[derive(Clone, Debug)]
pub enum TestCoverage {
    /// Every item ran, except those with these ids, which a filter excluded.
    Complete(HashSet<String>),
    /// The run was aborted, with this cause. No baseline can accept its failures.
    Aborted(String),
    /// The run neither passes nor fails, with this cause.
    Inconclusive(String),
}

/// One case or finding.
#[derive(Clone, Debug)]
pub struct TestItem {
    /// The stable id that baselines and reports use.
    pub id: String,
    pub state: TestState,
}

#[derive(Clone, Debug)]
pub enum TestState {
    Passed,
    /// The item was skipped, with this cause.
    Skipped(String),
    Failed(TestFailure),
}

/// The description of a failed item. Its text may come from the subject and is untrusted.
#[derive(Clone, Debug)]
pub struct TestFailure {
    pub severity: FailureSeverity,
    /// A one-line message. Reports group failures with equal summaries.
    pub summary: String,
    /// A multi-line description.
    pub details: String,
    /// A stable key for each fault of the item. A baseline entry accepts only the faults that it lists.
    pub faults: Vec<String>,
    /// The file and line that caused the failure.
    pub location: Option<FailureLocation>,
    /// A group of failures is shown by the first one with the lowest value.
    pub complexity: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FailureSeverity {
    /// Fails the run.
    Error,
    /// Fails only a strict run.
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FailureLocation {
    pub file: String,
    /// The 1-based line number.
    pub line: Option<u64>,
}

impl TestRun {
    pub fn new(mode: GateMode, subject: impl Into<String>) -> Self {
        Self {
            mode,
            subject: subject.into(),
            capabilities: Vec::new(),
            strict: false,
            coverage: TestCoverage::Complete(HashSet::new()),
            items: Vec::new(),
        }
    }
}

impl TestItem {
    pub fn failure(&self) -> Option<&TestFailure> {
        if let TestState::Failed(failure) = &self.state { Some(failure) } else { None }
    }
}

impl TestFailure {
    pub fn new(severity: FailureSeverity, summary: impl Into<String>) -> Self {
        let (details, faults) = Default::default();
        Self { severity, summary: summary.into(), details, faults, location: None, complexity: 0 }
    }
}
