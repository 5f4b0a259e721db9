//! One run across all five kinds of record, in UTC order.

mod event;
mod limits;
mod model;

use auditline_evidence::lookup::{FoundRun, SnapshotCheck, SnapshotState, UnreadLine};
use auditline_evidence::{Evidence, RunContext, Unread};
pub use event::Event;
pub(crate) use event::describe_decision;
pub use model::{SpanNode, Timeline};
use schemars::JsonSchema;
use serde::Serialize;

/// One run, and the limits of the evidence that was searched.
#[derive(Serialize, JsonSchema)]
pub struct ShowReport<'a> {
    /// The version of this report's format: 1.
    pub format_version: u32,
    #[serde(flatten)]
    pub timeline: Timeline<'a>,
    /// Who made the call, where and why.
    pub context: RunContext<'a>,
    /// The check of each snapshot that it names.
    pub snapshots: &'a [SnapshotCheck],
    /// How many lines of all the evidence are damaged or not version 1.
    pub unread_lines: u64,
    /// The first 20 lines and files that could not be read.
    pub unread: &'a [Unread],
}

impl<'a> ShowReport<'a> {
    pub fn new(found: &'a FoundRun, evidence: &Evidence) -> Self {
        let mut timeline = Timeline::from_run(&found.run);
        let limits = &mut timeline.limits;
        limits.extend(found.unread_lines.iter().map(|UnreadLine { location, cause }| match cause {
            Some(cause) => format!("{location} names this run and cannot be read: {cause}"),
            None => format!("{location} was rotated away while it was being read"),
        }));
        let secrets = found.had_secrets.then_some("the records hold a likely secret in clear; it is removed here");
        let snapshots = found.snapshots.iter().filter_map(|check| match check.state {
            SnapshotState::Mismatch => Some("the snapshot object does not match its record"),
            SnapshotState::Missing => Some("the snapshot object is missing"),
            SnapshotState::Verified | SnapshotState::NotChecked => None,
        });
        limits
            .extend(secrets.into_iter().chain(snapshots).chain(describe_coverage(found, evidence)).map(str::to_owned));
        limits.extend(found.limits.statements());
        limits.push(found.limits.describe_integrity().to_owned());
        let unread_lines = found.limits.damaged_lines + found.limits.unsupported_lines;
        Self {
            format_version: 1,
            timeline,
            context: found.run.context(),
            snapshots: &found.snapshots,
            unread_lines,
            unread: &found.limits.unread,
        }
    }
}

/// States why the timeline may lack records of other kinds.
fn describe_coverage(found: &FoundRun, evidence: &Evidence) -> Option<&'static str> {
    let mut files = found.tree_indexes.iter().flat_map(|&index| evidence.files_in(index));
    if found.tree_indexes.iter().all(|&index| !evidence.trees[index].is_root) {
        Some("only the named files were read, so the rest of their tree is not shown")
    } else if files.any(|file| file.is_debug() && file.is_backup) {
        Some("the debug files have been rotated, so checkpoints and spans may have been deleted")
    } else {
        let has_debug_record = found.run.records.iter().any(|line| line.record.kind().is_debug());
        (!has_debug_record).then_some("the run has no checkpoint or span; debug data is best effort")
    }
}
