use std::collections::BTreeMap;

use auditline_evidence::removal::Removal;
use auditline_evidence::selection::UnknownName;
use schemars::JsonSchema;
use serde::Serialize;

/// What `prune` removed, or would remove.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct PruneReport {
    /// The version of this format: 1.
    pub format_version: u32,
    /// False if nothing was changed, because `--yes` was not given.
    pub is_applied: bool,
    /// Whether the tree has a seal.
    pub is_sealed: bool,
    /// The record of the removal. Null if nothing matches.
    pub removal: Option<Removal>,
    /// An earlier removal that was interrupted, and is finished first.
    pub interrupted: Option<Removal>,
    /// The number of matching runs, by tool. Runs that have only debug records have an empty name.
    pub runs_by_tool: BTreeMap<String, u64>,
    /// The number of their lines, by file.
    pub lines_by_file: BTreeMap<String, u64>,
    /// The number of runs that stay.
    pub kept_runs: u64,
    /// The number of sessions that stay only because they have no end record, and may be open.
    pub open_sessions: u64,
    /// What may hold data of the matching runs, and stays.
    pub retained: Vec<RetainedLine>,
    /// The signed checkpoint after the removal.
    pub checkpoint: Option<String>,
    /// The names in the filter that no run and no session has.
    #[serde(skip)]
    pub unknown_names: Vec<UnknownName>,
}

/// A line or a file that cannot be removed without risk to another record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct RetainedLine {
    /// The path from the root.
    pub file: String,
    /// From 1. Null for a whole file.
    pub line: Option<u64>,
    /// Why it stays.
    pub cause: String,
}
