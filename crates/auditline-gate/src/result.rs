//! Compares a run with a baseline.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::baseline::{Baseline, KnownFailure};
use crate::test_run::{FailureSeverity, TestCoverage, TestFailure, TestItem, TestRun, TestState};

#[derive(Debug)]
pub struct GateResult<'a> {
    pub(crate) run: &'a TestRun,
    pub(crate) baseline: Option<&'a Baseline>,
    pub(crate) items: Vec<(&'a TestItem, Classification<'a>)>,
    pub(crate) outdated: Vec<OutdatedEntry>,
}

/// How an item affects the gate's result.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Classification<'a> {
    Passed,
    /// Skipped, with this cause.
    Skipped(&'a str),
    /// Failed only with faults that this baseline entry accepts.
    Known(&'a KnownFailure),
    /// Failed with a warning in a run that is not strict.
    Tolerated(&'a TestFailure),
    /// Failed, and fails the run.
    Blocking(&'a TestFailure),
}

/// A known failure or capability in the baseline that no longer matches the run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct OutdatedEntry {
    /// The id of the known failure, or the name of the capability.
    pub id: String,
    /// Why the entry is outdated.
    pub change: OutdatedReason,
}

/// Why a baseline entry is outdated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum OutdatedReason {
    /// The listed case passes.
    #[strum(to_string = "is listed as a known failure, but passes")]
    Passes,
    /// The listed case was skipped.
    #[strum(to_string = "is listed as a known failure, but was skipped")]
    Skipped,
    /// The case or finding no longer exists.
    #[strum(to_string = "is listed as a known failure, but no longer exists")]
    Gone,
    /// The subject no longer declares the capability.
    #[strum(to_string = "is a capability in the baseline, but is no longer declared")]
    CapabilityLost,
}

/// How a run differs from its baseline.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BaselineComparison {
    /// Whether the run passed.
    pub passed: bool,
    /// The ids of the failures that the baseline accepts.
    pub known: Vec<String>,
    /// The ids of the failures that the baseline does not accept.
    pub new: Vec<String>,
    /// The baseline entries that no longer match the run.
    pub outdated: Vec<OutdatedEntry>,
    /// Why no baseline can accept this run, for example because the subject did not start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused_because: Option<String>,
}

/// A command's JSON report, and how it differs from the baseline if there is one.
#[derive(Debug, Serialize, JsonSchema)]
pub struct GatedReport<T> {
    /// The report.
    #[serde(flatten)]
    pub report: T,
    /// Present with `--baseline`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<BaselineComparison>,
}

impl<'a> GateResult<'a> {
    pub fn new(run: &'a TestRun, baseline: Option<&'a Baseline>) -> Self {
        let known_failures = baseline.map(Baseline::index_by_id).unwrap_or_default();
        let strict = run.strict || baseline.is_some_and(|baseline| baseline.strict);
        let classify_item = |item: &'a TestItem| match &item.state {
            TestState::Passed => Classification::Passed,
            TestState::Skipped(cause) => Classification::Skipped(cause),
            TestState::Failed(failure) => match known_failures.get(item.id.as_str()) {
                Some(known) if known.covers(failure) => Classification::Known(known),
                _ if strict || failure.severity == FailureSeverity::Error => Classification::Blocking(failure),
                _ => Classification::Tolerated(failure),
            },
        };
        let items = run.items.iter().map(|item| (item, classify_item(item))).collect();
        let outdated = baseline.map(|baseline| find_outdated_entries(run, baseline)).unwrap_or_default();
        Self { run, baseline, items, outdated }
    }

    /// 0 if the run passed, 1 if it failed, 2 if it is inconclusive.
    pub fn exit_code(&self) -> u8 {
        if matches!(self.run.coverage, TestCoverage::Inconclusive(_)) {
            return 2;
        }
        let is_blocked =
            self.items.iter().any(|(_, classification)| matches!(classification, Classification::Blocking(_)));
        u8::from(is_blocked || !self.outdated.is_empty() || self.rejection_cause().is_some())
    }

    pub fn to_comparison(&self) -> Option<BaselineComparison> {
        self.baseline?;
        let (mut known, mut new) = (Vec::new(), Vec::new());
        for (item, classification) in &self.items {
            match classification {
                Classification::Known(_) => known.push(item.id.clone()),
                Classification::Tolerated(_) | Classification::Blocking(_) => new.push(item.id.clone()),
                Classification::Passed | Classification::Skipped(_) => {}
            }
        }
        let (passed, refused_because) = (self.exit_code() == 0, self.rejection_cause().map(str::to_owned));
        Some(BaselineComparison { passed, known, new, outdated: self.outdated.clone(), refused_because })
    }

    /// Why the run cannot pass, regardless of its items.
    pub(crate) fn rejection_cause(&self) -> Option<&'a str> {
        match &self.run.coverage {
            TestCoverage::Inconclusive(cause) => Some(cause),
            TestCoverage::Aborted(cause) if self.baseline.is_some() => Some(cause),
            TestCoverage::Aborted(_) | TestCoverage::Complete(_) => None,
        }
    }
}

fn find_outdated_entries(run: &TestRun, baseline: &Baseline) -> Vec<OutdatedEntry> {
    let TestCoverage::Complete(excluded_ids) = &run.coverage else { return Vec::new() };
    let lost_capabilities = baseline.capabilities.iter().filter(|capability| !run.capabilities.contains(capability));
    let mut outdated: Vec<_> =
        lost_capabilities.map(|id| OutdatedEntry { id: id.clone(), change: OutdatedReason::CapabilityLost }).collect();
    // A lost capability skips all of its cases, so only the capability is reported.
    let has_lost_capability = !outdated.is_empty();
    let states: HashMap<_, _> = run.items.iter().map(|item| (&item.id, &item.state)).collect();
    for known in baseline.known.iter().filter(|known| !excluded_ids.contains(&known.id)) {
        let change = match states.get(&known.id) {
            None => OutdatedReason::Gone,
            Some(TestState::Passed) if !known.flaky => OutdatedReason::Passes,
            Some(TestState::Skipped(_)) if !has_lost_capability => OutdatedReason::Skipped,
            Some(_) => continue,
        };
        outdated.push(OutdatedEntry { id: known.id.clone(), change });
    }
    outdated
}
