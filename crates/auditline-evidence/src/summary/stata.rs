//! What is particular to the records of MCP-for-Stata.

use auditline::record::{Checkpoint, StepEvent};

pub const DO_TOOL: &str = "stata_do";

const EXECUTION_STEP: &str = "stata_do.execution";

/// Whether `checkpoint` says that Stata crashed or timed out.
pub(super) fn is_execution_failure(checkpoint: &Checkpoint<'_>) -> bool {
    checkpoint.event == StepEvent::Failed && checkpoint.step == EXECUTION_STEP
}
