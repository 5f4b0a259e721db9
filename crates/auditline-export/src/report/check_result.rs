//! The result of `check`, as the report shows it. The caller supplies it, since this crate applies no rule.

use auditline::{RunId, Timestamp};

#[derive(Default)]
pub struct CheckResult {
    /// False if some of the evidence could not be read, so that there is no verdict.
    pub is_complete: bool,
    pub runs: u64,
    pub lines: u64,
    pub files: u64,
    pub objects: u64,
    pub errors: u64,
    pub warnings: u64,
    pub notes: u64,
    /// What the verdict cannot show, apart from the limits of the seals.
    pub limits: Vec<String>,
    /// What `check` states about the seals.
    pub seal_statements: Vec<String>,
    /// The seal of each tree of the evidence.
    pub seals: Vec<SealState>,
    /// Each rule that has findings.
    pub rules: Vec<RuleFindings>,
}

pub enum SealState {
    Absent,
    /// It is damaged or unreadable, so no line was verified against it.
    Unusable,
    /// The evidence does not match it, or it does not match a supplied key or checkpoint.
    Violated,
    Intact(SealCoverage),
}

pub struct SealCoverage {
    /// The name and id of the supplied key that signed the seal.
    pub trusted_key: Option<String>,
    pub sealed_at: Option<Timestamp>,
    /// The time of the latest supplied checkpoint.
    pub anchored_at: Option<Timestamp>,
    pub sealed_lines: u64,
    pub unsealed_lines: u64,
    pub removals: u64,
}

pub struct RuleFindings {
    pub id: &'static str,
    pub severity: String,
    /// The explanation of the rule, with Markdown code spans.
    pub reason: &'static str,
    /// The number of findings, listed or not.
    pub count: u64,
    pub listed: Vec<ListedFinding>,
}

pub struct ListedFinding {
    pub file: String,
    pub line: Option<u64>,
    pub run_id: Option<RunId>,
    pub message: String,
}
