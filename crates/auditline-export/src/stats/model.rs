//! The statistics, as `stats --format json` writes them.

use auditline::Timestamp;
use auditline::record::Decision;
use auditline_evidence::selection::UnknownName;
use auditline_evidence::{Filter, Limits, Location, Status};
use schemars::JsonSchema;
use serde::Serialize;

use super::grouping::Grouping;

/// Statistics, overall and for each tool. Lists are ordered by count, and then by first appearance.
#[derive(Serialize, JsonSchema)]
pub struct Stats {
    /// The version of this report's format: 1.
    pub format_version: u32,
    /// The filter that selected the runs.
    pub filter: Filter,
    /// The statistics of all runs.
    pub overall: RunStats,
    /// The most called tools.
    pub top_tools: Vec<ToolCount>,
    /// The statistics of each tool of each server.
    pub tools: Vec<ToolStats>,
    /// The field of `--by`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Grouping>,
    /// With `--by`, the statistics of each value of that field. Days are in date order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub groups: Option<Vec<GroupStats>>,
    /// Counts of the input that was read, and of the input that was unusable. In a document, each interaction counts
    /// as a line.
    pub limits: Limits,
    /// The names in the filter that the input does not have.
    #[serde(skip)]
    pub unknown_names: Vec<UnknownName>,
}

/// The statistics of the runs that have one value of a field.
#[derive(Serialize, JsonSchema)]
pub struct GroupStats {
    /// The value. Null for the runs that have none.
    pub name: Option<String>,
    #[serde(flatten)]
    pub run_stats: RunStats,
}

/// The number of runs of one tool.
#[derive(Serialize, JsonSchema)]
pub struct ToolCount {
    /// The tool name.
    pub name: String,
    /// The server, if the runs name one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// The number of runs.
    pub count: u64,
}

/// The statistics of one tool.
#[derive(Serialize, JsonSchema)]
pub struct ToolStats {
    /// The tool name.
    pub tool: String,
    /// The server, if the runs name one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    #[serde(flatten)]
    pub run_stats: RunStats,
}

/// The statistics of a set of runs.
#[derive(Serialize, JsonSchema)]
pub struct RunStats {
    /// The number of runs, including unfinished ones.
    pub runs: u64,
    /// The earliest start time.
    pub first: Option<Timestamp>,
    /// The latest start time.
    pub last: Option<Timestamp>,
    /// The fraction of runs that completed, from 0 to 1.
    pub success_rate: Option<f64>,
    /// The number of runs with each outcome.
    pub outcomes: Outcomes,
    /// The duration statistics of the runs that have a duration.
    pub latency_ms: Option<Latency>,
    /// The number of runs with each error type.
    pub errors: Vec<Count>,
    /// The number of security decisions of each kind.
    pub security: Vec<DecisionCount>,
    /// The slowest runs, by descending duration.
    pub slowest: Vec<SlowRun>,
}

/// The number of runs with each outcome.
#[derive(Clone, Copy, Serialize, JsonSchema)]
pub struct Outcomes {
    pub completed: u64,
    pub failed: u64,
    pub interrupted: u64,
    pub blocked: u64,
    pub timeout: u64,
    pub unfinished: u64,
    pub input_required: u64,
    pub unknown: u64,
}

impl Outcomes {
    pub fn iter(self) -> impl Iterator<Item = (Status, u64)> {
        let Self { completed, failed, interrupted, blocked, timeout, unfinished, input_required, unknown } = self;
        Status::ALL.iter().copied().zip([
            completed,
            failed,
            interrupted,
            blocked,
            timeout,
            unfinished,
            input_required,
            unknown,
        ])
    }
}

/// Durations in milliseconds. Percentile p is the one at index floor(p n) of the n sorted durations.
#[derive(Clone, Copy, Serialize, JsonSchema)]
pub struct Latency {
    pub count: u64,
    pub mean: f64,
    pub min: f64,
    pub p50: f64,
    pub p95: f64,
    pub p99: f64,
    pub max: f64,
}

impl Latency {
    /// Returns the names and values that the text and HTML outputs display.
    pub fn to_named_values(self) -> [(&'static str, f64); 5] {
        [("mean", self.mean), ("p50", self.p50), ("p95", self.p95), ("p99", self.p99), ("max", self.max)]
    }
}

/// The number of runs with an error type.
#[derive(Serialize, JsonSchema)]
pub struct Count {
    /// The error type.
    pub name: String,
    /// The number of runs.
    pub count: u64,
}

/// The number of security decisions with the same decision, stage and risk type.
#[derive(Serialize, JsonSchema)]
pub struct DecisionCount {
    /// The decision.
    pub decision: Decision,
    /// The guard that made the decision.
    pub stage: String,
    /// The risk type.
    pub risk_type: String,
    /// The number of decisions.
    pub count: u64,
}

/// One of the slowest runs.
#[derive(Serialize, JsonSchema)]
pub struct SlowRun {
    /// The run id, or the interaction id in a document.
    pub run_id: String,
    /// The tool name.
    pub tool: String,
    /// The outcome.
    pub outcome: Status,
    /// The duration in milliseconds.
    pub duration_ms: f64,
    /// The location of the run's first record.
    #[serde(flatten)]
    pub location: Location<'static>,
}
