//! The reason for a run's outcome.

use auditline::json::Text;
use auditline::record::Outcome;
use auditline_evidence::{LoadedRun, Status};

/// Returns the recorded error message, or else why a run that is recorded as `completed` is `failed` or `unknown`.
pub(crate) fn find_reason<'a>(run: &'a LoadedRun<'_>) -> Option<Text<'a>> {
    let terminal = run.terminal()?;
    if let Some(error) = &terminal.error {
        return Some(error.message.borrowed());
    }
    let has_result_type = || terminal.unknown_fields().any(|(key, _)| key == "result_type");
    let reason = match (terminal.event, run.status) {
        (Outcome::Completed, Status::Failed) if !is_error_result(run) => {
            "Stata crashed or timed out, according to a debug checkpoint"
        }
        (Outcome::Completed, Status::Unknown) if has_result_type() => "the reply's `result_type` is not `complete`",
        (Outcome::Completed, Status::Unknown) => "the run has no snapshot, so Stata may not have run",
        _ => return None,
    };
    Some(reason.into())
}

pub(crate) fn is_error_result(run: &LoadedRun<'_>) -> bool {
    run.terminal().and_then(|end| end.output.as_ref()?.is_error) == Some(true)
}
