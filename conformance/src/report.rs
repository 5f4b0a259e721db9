//! The results of a suite. Every target produces them, and every output format is rendered from them.

use std::fmt;

use auditline::RunId;
use auditline_check::requirement::{Requirement, Strength};
use auditline_evidence::Limits;
use auditline_util::truncate_middle;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The skip reason for the cases after an abort.
pub const STOPPED_EARLY: &str = "the run stopped after earlier failures";
/// The id of the case that represents the handshake. It is reported only when it fails.
pub const HANDSHAKE: &str = "protocol/handshake";
/// The id prefix of the cases that represent a required capability.
pub const CAPABILITY_PREFIX: &str = "capability/";
/// The id of the case that fails, and replaces all others, when a server recorded no call.
pub const TRAIL_WRITTEN: &str = "trail/written";

/// The result of one conformance run.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ConformanceReport {
    /// The version of this format: 1.
    pub report_version: u32,
    /// The program under test.
    pub subject: Subject,
    /// The corpus that was run.
    pub corpus: CorpusInfo,
    /// The number of cases with each status.
    pub summary: CaseCounts,
    /// With `--replay`: how much of the trail was replayed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<ReplaySummary>,
    /// Each case, in the order of the corpus.
    pub cases: Vec<CaseResult>,
}

/// The program under test.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Subject {
    /// The command line that started it.
    pub command: String,
    /// The name that it reported, or its command line if it reported none.
    pub name: String,
    /// The version that it reported; empty if it reported none.
    pub version: String,
    /// The capabilities that it declared.
    pub capabilities: Vec<String>,
}

/// The identity of a corpus.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CorpusInfo {
    /// `built-in`, `generated`, the paths of a user's own cases, or `replay of` a trail.
    pub name: String,
    /// A digest of the cases.
    pub version: String,
}

/// The runs of a replayed trail.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReplaySummary {
    /// The number of runs in the trail.
    pub runs: usize,
    /// The number of runs in the cases that ran. A failed case ends at its first `must` failure.
    pub replayed_runs: usize,
    /// The runs that are in no case.
    pub skipped: Vec<SkippedRuns>,
    /// What was read, and what could not be used.
    pub limits: Limits,
}

/// The runs that were not replayed for one reason.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SkippedRuns {
    /// The reason.
    pub reason: String,
    /// The number of runs.
    pub runs: usize,
    /// The earliest of them.
    pub first_run: RunId,
}

/// Counts of cases.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct CaseCounts {
    /// The number of selected cases.
    pub cases: usize,
    /// The number of passed cases.
    pub passed: usize,
    /// The number of failed cases, at either level.
    pub failed: usize,
    /// The number of skipped cases.
    pub skipped: usize,
}

/// The severity of a failure.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    /// Required by the format's documentation. A failure fails the run.
    #[default]
    Must,
    /// Hardening advice. A failure fails the run only with `--strict`.
    Should,
}

/// The status of a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CaseStatus {
    /// The subject met every expectation of the case.
    Passed,
    /// The subject violated a requirement: see `problems`.
    Failed,
    /// The case was not run: see `skipped_because`.
    Skipped,
}

/// The outcome of one case.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CaseResult {
    /// The stable id of the case.
    pub id: String,
    /// The level of its requirement, or `must` if any `must` requirement was violated during the case.
    pub level: Level,
    /// The status.
    pub status: CaseStatus,
    /// The id of the requirement that it tests.
    pub requirement: String,
    /// The level of that requirement.
    #[serde(skip)]
    pub(crate) requirement_level: Level,
    /// A one-line description.
    pub about: String,
    /// Where the case is defined, if it is from a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<CaseLocation>,
    /// Orders the failures with one cause, so that the simplest is shown.
    #[serde(skip)]
    pub(crate) complexity: usize,
    /// For a failed case: its problems, the most severe first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<Problem>,
    /// For a failed case: the command that runs it alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rerun: Option<String>,
    /// For a skipped case: the reason, such as a capability that the subject lacks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped_because: Option<String>,
}

/// A line of a case: the request that failed, or else the header. For a replay, the record that it is derived from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct CaseLocation {
    /// The case file. That of a built-in case is relative to auditline's repository.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
}

/// One violation of a requirement.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Problem {
    /// The id of the violated requirement.
    pub requirement: String,
    /// The level of that requirement.
    pub level: Level,
    /// The text of that requirement.
    #[serde(skip)]
    pub(crate) sentence: &'static str,
    /// What it violates in a case that does not test that requirement.
    #[serde(skip)]
    pub(crate) otherwise_violated: Option<&'static Requirement>,
    /// The description. Problems with one cause have the same requirement and message.
    pub message: String,
    /// The request after which it was detected, truncated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// The line of that request in the case file.
    #[serde(skip)]
    pub(crate) case_line: Option<usize>,
    /// The file, relative to the evidence root.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line in that file, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    /// The path of the field that differs, such as `input.list[2]`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// For a schema of `--schema`: its file name, and a JSON Pointer to the keyword that fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_keyword: Option<String>,
    /// The expected value, truncated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    /// The value that was found, truncated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found: Option<String>,
    /// Further detail, such as the subject's reason for a refusal or the tail of its stderr.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl ConformanceReport {
    /// The cases that failed, at either level.
    pub fn failures(&self) -> impl Iterator<Item = &CaseResult> {
        self.cases.iter().filter(|case| case.status == CaseStatus::Failed)
    }

    pub(crate) fn get_verdict(&self, strict: bool) -> &'static str {
        ["PASSED", "FAILED", "NOTHING TESTED"][usize::from(self.exit_status(strict))]
    }

    /// 0 if the subject passed, 1 if it failed, 2 if no case was tested.
    pub fn exit_status(&self, strict: bool) -> u8 {
        if self.summary.passed + self.summary.failed == 0 {
            return 2;
        }
        self.failures().any(|case| strict || case.level == Level::Must).into()
    }
}

impl Subject {
    pub(crate) fn format_name_and_version(&self) -> String {
        format!("{} {}", self.name, self.version).trim().to_owned()
    }
}

impl Level {
    pub fn from_requirement(requirement: &Requirement) -> Self {
        match requirement.strength {
            Strength::Documented => Self::Must,
            Strength::Hardening => Self::Should,
        }
    }
}

impl fmt::Display for CaseLocation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.file, self.line)
    }
}

impl CaseResult {
    /// The requirement and message of the first problem, which failures with one cause share.
    pub fn cause(&self) -> Option<(&str, &str)> {
        self.problems.first().map(|problem| (problem.requirement.as_str(), problem.message.as_str()))
    }
}

impl Problem {
    pub(crate) fn new(requirement: &Requirement, message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }.with_requirement(requirement)
    }

    pub(crate) fn with_location(self, file: &str, line: Option<u64>) -> Self {
        Self { file: Some(file.to_owned()), line, ..self }
    }

    /// Sets `expected`, truncated.
    pub(crate) fn with_expected(self, expected: &str) -> Self {
        Self { expected: Some(truncate_middle(expected).into()), ..self }
    }

    /// Sets `found`, truncated.
    pub(crate) fn with_found(self, found: &str) -> Self {
        Self { found: Some(truncate_middle(found).into()), ..self }
    }

    /// Adds `detail`, unless it is empty.
    pub(crate) fn with_detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()).filter(|detail| !detail.is_empty()), ..self }
    }

    pub(crate) fn with_requirement(self, requirement: &Requirement) -> Self {
        let (level, sentence) = (Level::from_requirement(requirement), requirement.sentence);
        Self { requirement: requirement.id.to_owned(), level, sentence, otherwise_violated: None, ..self }
    }
}
