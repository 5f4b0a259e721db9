//! The result of `check`. These types are its JSON output.

use auditline::RunId;
use auditline_seal::SealStatus;
use schemars::JsonSchema;
use serde::Serialize;

use crate::excerpt::Excerpt;
use crate::rule::{Rule, Severity};

/// The result of checking evidence.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Report {
    /// The version of this format: 1.
    pub report_version: u32,
    /// Exact counts, including findings that are not listed.
    pub summary: Summary,
    /// The first findings of each rule, ordered by root, file and line.
    pub findings: Vec<Finding>,
    /// How many findings each rule has, for the rules that have any.
    pub rules: Vec<RuleCount>,
    /// What this evidence cannot show, one sentence each.
    pub limits: Vec<String>,
    /// The state of each seal that could be read. Absent if there is none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub seals: Vec<RootSeal>,
}

/// The seal of one root.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RootSeal {
    /// The evidence root.
    pub root: String,
    #[serde(flatten)]
    pub status: SealStatus,
}

impl Default for Report {
    fn default() -> Self {
        let (summary, findings, rules, limits, seals) = Default::default();
        Self { report_version: 1, summary, findings, rules, limits, seals }
    }
}

/// The totals of a check.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Summary {
    /// The files of records.
    pub files: u64,
    /// Their non-blank lines.
    pub lines: u64,
    /// The distinct run ids in the tool ledgers.
    pub runs: u64,
    /// The non-blank lines of the ledgers of sessions and definitions, which `lines` does not count. Absent if 0.
    #[serde(skip_serializing_if = "is_zero")]
    pub session_lines: u64,
    /// The snapshot objects that were hashed.
    pub objects: u64,
    /// The findings that prove damage.
    pub errors: u64,
    /// The findings that may indicate damage.
    pub warnings: u64,
    /// The findings that state a limit of the evidence.
    pub notes: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// One violation of a rule. It never holds a secret from the evidence.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    /// The rule's id.
    pub rule: &'static Rule,
    /// The rule's severity.
    pub severity: Severity,
    /// The evidence root; absent for a loose file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root: Option<String>,
    /// The path from the root, or as it was given.
    pub file: String,
    /// The line, from 1; null for a finding about a whole file.
    pub line: Option<u64>,
    /// The offending byte of the line, from 1, when the line alone shows the fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
    /// The run that it concerns, when that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<RunId>,
    /// What is wrong. The wording may change between releases.
    pub message: String,
    /// With the file and line, identifies the finding across releases: `rule[/cause][:extent][@run_id]`.
    pub fingerprint: String,
    /// The text around `column`.
    #[serde(skip)]
    pub excerpt: Option<Excerpt>,
}

impl Finding {
    /// The file's path from the working directory.
    pub fn path(&self) -> String {
        match &self.root {
            Some(root) => format!("{}/{}", root.trim_end_matches('/'), self.file),
            None => self.file.clone(),
        }
    }
}

/// The number of findings of one rule.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct RuleCount {
    /// The rule's id.
    pub rule: &'static Rule,
    /// The rule's severity.
    pub severity: Severity,
    /// All its findings.
    pub count: u64,
    /// Those of them that are listed.
    pub listed: u64,
}

impl Report {
    /// The number of findings of `rule`, listed or not.
    pub fn count(&self, rule: &Rule) -> u64 {
        self.rules.iter().find(|entry| entry.rule.id == rule.id).map_or(0, |entry| entry.count)
    }

    /// Whether there is no error and, if `strict`, no warning.
    pub fn passes(&self, strict: bool) -> bool {
        self.summary.errors == 0 && !(strict && self.summary.warnings > 0)
    }

    /// What it means that there is no error, as a clause. For a verified seal, it names the earliest time of sealing.
    pub fn describe_pass(&self) -> String {
        let is_trusted = self.seals.iter().all(|seal| seal.status.trusted_key.is_some());
        match self.seals.iter().map(|seal| seal.status.sealed_at).min() {
            Some(Some(time)) if is_trusted => format!("the evidence is consistent, and its seal verifies up to {time}"),
            Some(_) if !is_trusted => {
                "the evidence is consistent; without a verifier key, its seal proves nothing".to_owned()
            }
            _ => "the evidence is consistent".to_owned(),
        }
    }

    pub(crate) fn add_rule_count(&mut self, rule: &'static Rule, count: u64, listed: u64) {
        *match rule.severity {
            Severity::Error => &mut self.summary.errors,
            Severity::Warning => &mut self.summary.warnings,
            Severity::Note => &mut self.summary.notes,
        } += count;
        self.rules.push(RuleCount { rule, severity: rule.severity, count, listed });
        self.rules.sort_by_key(|entry| (entry.severity, entry.rule.id));
    }
}
