//! The summary of each kind of record.
//!
//! A scan keeps millions of these, so the structs are packed and the enum takes 16 bytes. Data that does not fit
//! a record's struct gets a variant of its own: one line can give any number of summaries.

use std::hash::BuildHasher;

use auditline::record::{Decision, Outcome};
use auditline::{Digest, RunId, SecurityId, Timestamp};

use super::corrupt_line::KindSet;
use super::labels::LabelId;
use super::names::NameIds;
use crate::status::Status;

/// What one line contributes to one run.
#[derive(Clone, Copy, Debug, strum::EnumDiscriminants, strum::EnumTryAs)]
#[strum_discriminants(name(Role), derive(PartialOrd, Ord, Hash, strum::EnumCount))]
#[strum_discriminants(doc = "The variant of a [`RecordSummary`]. A run's summaries are sorted in this order.")]
pub enum RecordSummary {
    Started(StartedSummary),
    Terminal(TerminalSummary),
    Decision(DecisionSummary),
    Snapshot(SnapshotSummary),
    Checkpoint(CheckpointSummary),
    Span,
    /// A security id that a terminal event lists.
    Link(SecurityKey),
    SnapshotClaim(SnapshotClaim),
    Skew(Skew),
    DecisionTime(Timestamp),
    /// The time of a terminal event that says that the client cancelled the call.
    Cancellation(Timestamp),
    /// A terminal event of `stata_do` that a proxy wrote, which cannot take snapshots.
    RecordedByProxy,
    /// The names in a tool event. Only a scan that [collects names](crate::scan::ScanOptions) has it.
    Names(NameIds),
    /// A record that may hold a secret. Only a scan that [marks secrets](crate::scan::ScanOptions) has it.
    PossibleSecret,
    /// A line that names the run and gives no usable record, with the kinds that it may have held.
    Corrupt(KindSet),
}

const _: () = assert!(size_of::<RecordSummary>() == 16);

impl RecordSummary {
    pub fn role(&self) -> Role {
        self.into()
    }

    pub fn label(&self) -> Option<LabelId> {
        match *self {
            Self::Started(started) => Some(started.label),
            Self::Terminal(terminal) => Some(terminal.label),
            Self::Decision(decision) => Some(decision.label),
            Self::Snapshot(snapshot) => Some(snapshot.label),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(Rust, packed)]
pub struct StartedSummary {
    pub time: Timestamp,
    pub label: LabelId,
    pub is_mcp: bool,
    /// Whether `timestamp` equals the time in the run id, to as many decimals as it has.
    pub matches_id_time: bool,
}

#[derive(Clone, Copy, Debug)]
#[repr(Rust, packed)]
pub struct TerminalSummary {
    pub duration_ms: f64,
    /// Its tool and error type.
    pub label: LabelId,
    pub event: Outcome,
    /// The status that this event alone shows.
    pub status: Status,
    pub conflict: Option<TerminalConflict>,
}

/// A contradiction among the fields of a terminal event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TerminalConflict {
    BlockedButExecuted,
    BlockedWithoutLink,
    /// `blocked`, with no `executed`. Only an MCP call requires that field.
    BlockedWithoutExecuted,
    CompletedButNotExecuted,
    CompletedWithErrorResult,
    CompletedWithError,
    /// `failed`, with `executed: false` and no security id.
    FailedButNotExecuted,
    /// Neither `completed` nor `blocked`, with `output.is_error: false` and no `error`.
    FailedWithoutError,
}

#[derive(Clone, Copy, Debug)]
#[repr(Rust, packed)]
pub struct DecisionSummary {
    pub key: SecurityKey,
    pub label: LabelId,
    pub decision: Decision,
}

/// Identifies a security id among those of one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SecurityKey(u64);

impl SecurityKey {
    /// The key of `id` within the run `run_id`: a hash of its sequence, or of all of it if it names another run.
    pub fn new(id: &SecurityId, run_id: RunId) -> Self {
        let hasher = foldhash::quality::FixedState::default();
        Self(if id.run_id() == run_id { hasher.hash_one(id.sequence()) & !1 } else { hasher.hash_one(id) | 1 })
    }

    pub fn is_foreign(self) -> bool {
        self.0 & 1 == 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DigestKey(u64);

impl From<Digest> for DigestKey {
    fn from(digest: Digest) -> Self {
        Self(foldhash::quality::FixedState::default().hash_one(digest.0))
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(Rust, packed)]
pub struct SnapshotSummary {
    pub digest: DigestKey,
    pub label: LabelId,
    pub is_reused: bool,
    pub conflict: Option<SnapshotConflict>,
}

/// A field of a snapshot record that contradicts its `sha256`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SnapshotConflict {
    Prefix,
    Path,
}

/// The snapshot that a terminal event names in `artifacts`.
#[derive(Clone, Copy, Debug)]
#[repr(Rust, packed)]
pub struct SnapshotClaim {
    /// `snapshot_sha256`, or else the digest in `snapshot_path`.
    pub digest: DigestKey,
    pub is_reused: Option<bool>,
    pub has_path_conflict: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct CheckpointSummary {
    /// Whether it says that Stata crashed or timed out.
    pub is_stata_failure: bool,
}

/// A time that disagrees with the start time in the run id.
#[derive(Clone, Copy, Debug)]
#[repr(Rust, packed)]
pub struct Skew {
    /// The absolute distance of the record's time from the start.
    pub seconds: f64,
    pub kind: SkewKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkewKind {
    /// The terminal event's `timestamp` precedes the start.
    TerminalBeforeStart,
    DecisionBeforeStart,
    /// `duration_ms` is more than a second and 1% away from the elapsed time.
    Duration,
    /// A snapshot's `created_at` is not the start.
    SnapshotTime,
}
