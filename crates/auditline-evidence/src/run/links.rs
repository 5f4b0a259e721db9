//! Compares the security ids that a terminal event lists with the run's decisions.

use auditline::Kind;

use super::model::{Positioned, RunModel};
use crate::summary::{DecisionSummary, RecordSummary, Role, SecurityKey};

#[derive(Debug)]
pub struct Links {
    /// The decisions whose id names this run, sorted by key and then by line.
    pub decisions: Vec<Positioned<DecisionSummary>>,
    /// The ids that the first terminal event lists, sorted.
    pub listed: Vec<SecurityKey>,
    /// The distinct listed ids that have no decision. Empty if the security ledger was not searched.
    pub missing: Vec<SecurityKey>,
}

impl RunModel<'_> {
    /// `None` if the run has no decision and lists no id.
    pub fn links(&self) -> Option<Links> {
        (self.with_role(Role::Decision).len() + self.with_role(Role::Link).len() > 0).then(|| Links::new(self))
    }
}

impl Links {
    fn new(run: &RunModel<'_>) -> Self {
        let terminal = run.terminals().next().map(|terminal| terminal.position);
        let links = run.select(Role::Link, RecordSummary::try_as_link).filter(|link| Some(link.position) == terminal);
        let mut listed: Vec<_> = links.map(|link| link.summary).collect();
        listed.sort_unstable();
        let mut decisions: Vec<_> = run.decisions().filter(|decision| !decision.key.is_foreign()).collect();
        decisions.sort_by_key(|decision| decision.key);
        let is_missing = |key: &SecurityKey| decisions.binary_search_by_key(key, |decision| decision.key).is_err();
        let mut missing: Vec<_> = listed.iter().copied().filter(is_missing).collect();
        missing.dedup();
        if !missing.is_empty() && !terminal.is_some_and(|terminal| run.was_searched(Kind::SecurityEvent, terminal)) {
            missing.clear();
        }
        Self { decisions, listed, missing }
    }

    /// Whether each listed id has a decision.
    pub fn is_resolved(&self) -> bool {
        self.listed.iter().all(|key| self.decisions.binary_search_by_key(key, |decision| decision.key).is_ok())
    }

    /// Each decision that has the id of an earlier one, after that earlier one.
    pub fn repeated_decisions(&self) -> impl Iterator<Item = &[Positioned<DecisionSummary>; 2]> {
        self.decisions.array_windows().filter(|[first, second]| { first.key } == { second.key })
    }

    pub fn has_unlisted_decision(&self) -> bool {
        self.decisions.iter().any(|decision| self.listed.binary_search(&{ decision.key }).is_err())
    }
}
