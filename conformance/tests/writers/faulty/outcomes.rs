//! Faults in choosing the terminal event.

use serde_json::{Value, json};

use crate::edit::{is_falsy, remove_field_if};
use crate::reference::Step;
use crate::reference::json::to_text;

/// Sets the record's `event` if `condition` is true and the run is not blocked.
fn override_event(event: &str, condition: bool, step: &Step, record: &mut Value) {
    if condition && !step.is_blocked() {
        record["event"] = json!(event);
    }
}

fn get_raised_error_field(step: &Step, field: &str) -> String {
    let error = if step.request["outcome"] == "raised" { &step.request["error"] } else { &Value::Null };
    to_text(&error[field])
}

/// Overwrites `event` and `executed` according to `blocked`.
fn set_blocked(blocked: bool, step: &Step, record: &mut Value) {
    record["event"] = json!(if blocked { "blocked" } else { step.outcome() });
    record["executed"] = json!(!blocked);
}

fn is_blocking(decision: &Value) -> bool {
    decision["decision"] == "blocked"
}

/// Stores the blocked flag under a `key` that other runs share, and returns it.
fn update_shared_flag(step: &Step, key: &str) -> bool {
    step.root_state().update_unless_null(key, json!(is_blocking(step.request).then_some(true))) == true
}

mutants! {
    OUTCOME {
        "error-result-completes" "fails a run only on an exception" {
            terminal: |s, r| override_event("completed", s.request["outcome"] == "returned", s, r)
        }
        "exception-completes" "fails a run only on `is_error`" {
            terminal: |s, r| override_event("completed", s.request["outcome"] == "raised", s, r)
        }
        "empty-message-completes" "tests the error by its message" {
            terminal: |s, r| {
                let has_empty_message =
                    s.request["outcome"] == "raised" && get_raised_error_field(s, "message").is_empty();
                override_event("completed", has_empty_message, s, r);
            }
        }
        "interrupt-fails" "has no `interrupted`" {
            terminal: |s, r| override_event("failed", s.outcome() == "interrupted", s, r)
        }
        "interrupt-cancelled" "writes an event that the format does not define" {
            terminal: |s, r| override_event("cancelled", s.outcome() == "interrupted", s, r)
        }
        "interrupt-needs-type" "detects an interrupt only by the type `KeyboardInterrupt`" {
            terminal: |s, r| {
                let has_other_type = s.request["error"]["type"] != "KeyboardInterrupt";
                override_event("failed", s.outcome() == "interrupted" && has_other_type, s, r);
            }
        }
        "interrupt-by-type" "treats a raised `KeyboardInterrupt` as an interrupt" {
            terminal: |s, r| {
                override_event("interrupted", get_raised_error_field(s, "type") == "KeyboardInterrupt", s, r)
            }
        }
        "cancel-interrupts" "treats `CancelledError` as an interrupt" {
            terminal: |s, r| override_event("interrupted", get_raised_error_field(s, "type") == "CancelledError", s, r)
        }
        "timeout-interrupts" "treats a timeout as an interrupt" {
            terminal: |s, r| override_event("interrupted", get_raised_error_field(s, "type") == "TimeoutError", s, r)
        }
        "timeout-by-message" "looks for a timeout in the message" {
            terminal: |s, r| override_event("timeout", get_raised_error_field(s, "message").contains("timed out"), s, r)
        }
        "timeout-by-part-of-type" "looks for a timeout anywhere in the type" {
            terminal: |s, r| override_event("timeout", get_raised_error_field(s, "type").contains("Timeout"), s, r)
        }
        "failure-persists" "never clears a tool's failed flag" {
            terminal: |s, r| {
                let failed = json!((s.outcome() == "failed").then_some(true));
                override_event("failed", s.root_state().update_unless_null(&s.run.tool, failed) == true, s, r);
            }
        }
        "permission-error-blocks" "treats `PermissionError` as a guard" reported_as OUTCOME_BLOCKED {
            terminal: |s, r| override_event("blocked", get_raised_error_field(s, "type") == "PermissionError", s, r)
        }
        "interrupt-unrecorded" "catches `Exception`, which a keyboard interrupt is not" reported_as WRITTEN_ON_RETURN {
            handle: |w, r| if r["outcome"] == "interrupted" { Ok(json!({})) } else { w.handle_request(&r) }
        }
        "exit-interrupts" "treats `SystemExit` as an interrupt" {
            terminal: |s, r| override_event("interrupted", get_raised_error_field(s, "type") == "SystemExit", s, r)
        }
        "abort-interrupts" "treats `AbortError` as an interrupt" {
            terminal: |s, r| override_event("interrupted", get_raised_error_field(s, "type") == "AbortError", s, r)
        }
        "interrupt-by-message" "looks for an interrupt in the message" {
            terminal: |s, r| {
                override_event("interrupted", get_raised_error_field(s, "message").contains("KeyboardInterrupt"), s, r)
            }
        }
        "exit-code-fails" "fails a run whose artifacts have an exit code" {
            terminal: |s, r| override_event("failed", !is_falsy(&s.request["artifacts"]["exit_code"]), s, r)
        }
        "interrupt-ends-older-calls" "marks every call that was open at an interrupt" {
            terminal: |s, r| {
                let interrupt_us = json!((s.outcome() == "interrupted").then_some(s.now));
                let interrupt_us = s.root_state().update_unless_null("interrupt", interrupt_us).as_i64();
                override_event("interrupted", interrupt_us.is_some_and(|us| us > s.run.started_us), s, r);
            }
        }
    }
    OUTCOME_BLOCKED {
        "never-blocked" "ends a blocked run as the tool did" { terminal: |s, r| set_blocked(false, s, r) }
        "warning-blocks" "treats any decision as a block" {
            terminal: |s, r| set_blocked(!s.run.decisions.is_empty(), s, r)
        }
        "warning-and-error-block" "treats a warning and an error result as a block" {
            terminal: |s, r| {
                let warned = !s.run.decisions.is_empty() && s.outcome() == "failed";
                set_blocked(s.is_blocked() || warned, s, r);
            }
        }
        "last-decision-wins" "overwrites the flag at each decision" {
            terminal: |s, r| set_blocked(s.run.decisions.last().is_some_and(is_blocking), s, r)
        }
        "first-decision-wins" "reads only the first decision" {
            terminal: |s, r| set_blocked(s.run.decisions.first().is_some_and(is_blocking), s, r)
        }
        "not-executed-blocks" "also blocks on a warning with `executed: false`" {
            terminal: |s, r| {
                set_blocked(s.run.decisions.iter().any(|d| is_blocking(d) || d["executed"] == false), s, r);
            }
        }
        "block-needs-not-executed" "ignores a block with `executed: true`" {
            terminal: |s, r| {
                set_blocked(s.run.decisions.iter().any(|d| is_blocking(d) && d["executed"] == false), s, r);
            }
        }
        "error-result-overrides-block" "tests `is_error` first" {
            terminal: |s, r| set_blocked(s.is_blocked() && s.request["is_error"] != true, s, r)
        }
        "block-needs-error" "looks for a block only if the tool failed" {
            terminal: |s, r| set_blocked(s.is_blocked() && s.outcome() != "completed", s, r)
        }
        "exception-overrides-block" "ignores the block in its `except`" {
            terminal: |s, r| set_blocked(s.is_blocked() && s.request["outcome"] != "raised", s, r)
        }
        "interrupt-overrides-block" "tests for an interrupt first" {
            terminal: |s, r| set_blocked(s.is_blocked() && s.outcome() != "interrupted", s, r)
        }
        "timeout-overrides-block" "tests for a timeout first" {
            terminal: |s, r| set_blocked(s.is_blocked() && get_raised_error_field(s, "type") != "TimeoutError", s, r)
        }
        "snapshot-clears-block" "replaces the run's state when it takes a snapshot" {
            terminal: |s, r| set_blocked(s.is_blocked() && s.run.snapshot_artifacts.is_empty(), s, r)
        }
        "blocked-but-executed" "always writes `executed: true`" {
            terminal: |_, r| r["executed"] = json!(true)
        }
        "omitempty-executed" "omits `executed: false`" { terminal: |_, r| remove_field_if(r, "executed", is_falsy) }
        "block-persists-on-tool" "keeps the flag on the tool" {
            security: |s, _| { update_shared_flag(s, &s.run.tool); },
            terminal: |s, r| set_blocked(update_shared_flag(s, &s.run.tool), s, r)
        }
        "block-persists-on-handle" "never clears a finished call's flag" {
            security: |s, _| { update_shared_flag(s, &to_text(&s.request["call"])); },
            terminal: |s, r| set_blocked(update_shared_flag(s, &to_text(&s.request["call"])), s, r)
        }
        "block-is-global" "keeps one flag, which the next call to finish consumes" {
            security: |s, _| { update_shared_flag(s, "blocked"); },
            terminal: |s, r| set_blocked(s.root_state().replace_value("blocked", Value::Null) == true, s, r)
        }
        "block-by-search" "searches the whole decision for `blocked`" {
            terminal: |s, r| set_blocked(s.run.decisions.iter().any(|d| to_text(d).contains("blocked")), s, r)
        }
    }
}
