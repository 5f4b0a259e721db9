//! The kinds of record.

use auditline_derive::Keyword;
use serde::{Deserialize, Serialize};

/// The five kinds of record. Each has its own files and its own schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Keyword)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// A `started` or terminal event, in `audit/<tool>.jsonl`.
    ToolEvent,
    /// A security decision, in `audit/security.jsonl`.
    SecurityEvent,
    /// A snapshot record, in `snapshot/metadata.jsonl`.
    Snapshot,
    /// A checkpoint, in `debug/checkpoints.jsonl`.
    Checkpoint,
    /// A span, in `debug/traces.jsonl`.
    Span,
}

impl Kind {
    /// Whether records of this kind are best-effort, and may be dropped or deleted by log rotation.
    pub fn is_debug(self) -> bool {
        matches!(self, Self::Checkpoint | Self::Span)
    }
}
