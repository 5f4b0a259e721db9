//! The runs that the writer protocol or a case file cannot express.

use crate::writer::protocol::Capability;

/// Keeps each line of a case under the limit of a case file.
pub const MAX_RUN_BYTES: usize = 30 << 20;

/// Why a run is not replayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum SkipReason {
    #[strum(to_string = "`interface` is not `mcp`, and the writer protocol has only MCP calls")]
    NotMcp,
    #[strum(to_string = "the `started` event is missing")]
    NoStart,
    #[strum(to_string = "the terminal event is `blocked`, and the blocking decision is missing")]
    NoDecision,
    #[strum(to_string = "the snapshot object is missing or damaged")]
    NoObject,
    #[strum(to_string = "the tool name could lead a faulty writer out of the scratch directory")]
    UnsafeToolName,
    #[strum(to_string = "the run is too large or too deeply nested for a case")]
    TooLarge,
    #[strum(to_string = "the writer lacks the capability `{0}`")]
    Lacks(Capability),
}
