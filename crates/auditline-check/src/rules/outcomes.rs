//! The fields of a terminal event agree on the outcome.

use auditline_evidence::summary::{RecordSummary, TerminalConflict};

use crate::engine::{LineContext, RunContext, Violation};
use crate::rule::rules;

rules! {
    FALSE_SUCCESS: Error "false-success", OUTCOME,
        "The run is recorded as completed, but its own event says that it failed or never ran.",
        Replace("audit/help.jsonl", r#""event":"failed""#, r#""event":"completed""#);
    DOUBTFUL_FAILURE: Warning "doubtful-failure", OUTCOME.operators_only(),
        "The run is recorded as failed, but its event says that the tool returned a successful result, \
         or that it was blocked.",
        Replace("audit/help.jsonl", r#""is_error":true"#, r#""is_error":false"#);
    BLOCKED_FIELDS: Error "blocked-fields", OUTCOME_BLOCKED,
        "A blocked run says `executed: false` and lists the decision that blocked it.",
        Replace("audit/stata_do.jsonl", r#""executed":false"#, r#""executed":true"#);
}

pub(crate) fn check_line(context: &mut LineContext<'_>) {
    let Some(RecordSummary::Terminal(terminal)) = context.summaries.first() else { return };
    let (rule, field, cause, message) = match terminal.conflict {
        // `check_run` reports the latter, since it depends on the `started` event.
        None | Some(TerminalConflict::BlockedWithoutExecuted) => return,
        Some(TerminalConflict::BlockedButExecuted) => {
            (&BLOCKED_FIELDS, "executed", "executed", "the run is `blocked`, but `executed` is true")
        }
        Some(TerminalConflict::BlockedWithoutLink) => {
            (&BLOCKED_FIELDS, "event", "no-link", "the run is `blocked`, but lists no security id")
        }
        Some(TerminalConflict::CompletedButNotExecuted) => {
            (&FALSE_SUCCESS, "executed", "not-executed", "the run is `completed`, but `executed` is false")
        }
        Some(TerminalConflict::CompletedWithErrorResult) => {
            (&FALSE_SUCCESS, "output", "error-result", "the run is `completed`, but `output.is_error` is true")
        }
        Some(TerminalConflict::CompletedWithError) => {
            (&FALSE_SUCCESS, "error", "error", "the run is `completed`, but has an `error`")
        }
        Some(TerminalConflict::FailedButNotExecuted) => {
            (&DOUBTFUL_FAILURE, "executed", "not-executed", "`executed` is false, but the run is not `blocked`")
        }
        Some(TerminalConflict::FailedWithoutError) => {
            let message = "the run is not `completed`, but `output.is_error` is false and it has no `error`";
            (&DOUBTFUL_FAILURE, "output", "no-error", message)
        }
    };
    context.report_field(rule, field, Violation::new(message).with_cause(cause));
}

pub(crate) fn check_run(context: &mut RunContext<'_>) {
    if let Some(terminal) = context.run.terminals().next()
        && terminal.conflict == Some(TerminalConflict::BlockedWithoutExecuted)
        && context.run.started().is_some_and(|started| started.is_mcp)
    {
        let violation = Violation::new("the run is `blocked`, but has no `executed: false`").with_cause("no-executed");
        context.report(&BLOCKED_FIELDS, terminal.position, violation);
    }
}
