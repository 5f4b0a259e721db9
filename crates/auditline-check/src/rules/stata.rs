//! Advice that applies only to MCP-for-Stata.

use crate::engine::{RunContext, Violation};
use crate::rule::rules;

rules! {
    STATA_DID_NOT_RUN: Warning "stata-did-not-run", OUTCOME.operators_only(),
        "Over MCP, MCP-for-Stata records `stata_do` as completed even when Stata crashed, timed out \
         or had no file to run. Derived output counts the run as `failed`, or as `unknown` if it only lacks a snapshot.",
        Replace("debug/checkpoints.jsonl", r#""event":"completed""#, r#""event":"failed""#);
}

pub(crate) fn check_run(context: &mut RunContext<'_>) {
    let run = context.run;
    let Some(terminal) = run.terminals().next() else { return };
    let violation = match run.stata_failure() {
        Some(checkpoint) => {
            let message = format!("the run is `completed`, but its execution failed, at {}", context.cite(checkpoint));
            Violation::new(message).with_cause("execution-failed")
        }
        None if !run.lacks_stata_snapshot() => return,
        None => Violation::new("the run is `completed`, but has no snapshot of a do-file").with_cause("no-snapshot"),
    };
    context.report(&STATA_DID_NOT_RUN, terminal.position, violation);
}
