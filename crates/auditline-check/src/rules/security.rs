//! A terminal event and its run's security decisions refer to each other, and agree on the outcome.

use auditline::record::{Decision, Outcome, SecurityEvent};
use auditline::{Kind, Record};
use auditline_evidence::run::Links;
use auditline_evidence::scan::LinePosition;
use auditline_evidence::summary::TerminalConflict;

use crate::engine::{Direction, LineContext, RunContext, Violation};
use crate::rule::rules;

rules! {
    FOREIGN_ID: Error "foreign-security-id", SECURITY_ID,
        "A security id holds the id of its own run. This one holds the id of another run.",
        Replace("audit/security.jsonl", "_cccccccccccccccc_01", "_aaaaaaaaaaaaaaaa_01");
    REPEATED_ID: Error "repeated-security-id", SECURITY_ID,
        "A security id names one decision, once.",
        RepeatLine("audit/security.jsonl", r#""decision":"blocked""#);
    MISSING_DECISION: Error "missing-decision", SECURITY_LINKS,
        "A decision is saved before the terminal event that lists it, so the security ledger lost a line.",
        DropLine("audit/security.jsonl", r#""decision":"blocked""#);
    UNLISTED_DECISION: Error "unlisted-decision", SECURITY_LINKS,
        "A terminal event lists all of its run's decisions. Whoever follows its links misses this one.",
        Replace("audit/stata_do.jsonl", r#","security_event_ids":["sec_20260830T083002000200Z_bbbbbbbbbbbbbbbb_01"]"#, "");
    BLOCKED_MISMATCH: Error "blocked-mismatch", OUTCOME_BLOCKED,
        "A run is `blocked` exactly when one of its decisions is. Otherwise the ledgers disagree on whether it ran.",
        Replace("audit/security.jsonl", r#""decision":"warning""#, r#""decision":"blocked""#);
    SOURCE_TEXT: Warning "finding-holds-more", SECURITY_FINDINGS.operators_only(),
        "A guard's finding keeps only `line`, `type` and `rule_id`. Further text may be the user's source code.",
        Replace("audit/security.jsonl", r#""line":3"#, r#""line":3,"content":"shell ls""#);
}

/// Keys under which guards store the text that they matched. Any other unknown key is a newer field.
const SOURCE_TEXT_KEYS: &[&str] = &["content", "text", "source", "snippet", "code", "match", "line_text", "excerpt"];

pub(crate) fn check_line(context: &mut LineContext<'_>, record: &Record<'_>) {
    match record {
        Record::Terminal(terminal)
            if terminal.security_event_ids.iter().flatten().any(|id| id.run_id() != terminal.run_id) =>
        {
            context.report_field(&FOREIGN_ID, "security_event_ids", "the event lists a security id of another run");
        }
        Record::Security(event) => check_decision(context, event),
        _ => {}
    }
}

fn check_decision(context: &mut LineContext<'_>, event: &SecurityEvent<'_>) {
    let mut unknown_fields = event.findings.iter().flat_map(|finding| finding.unknown_fields());
    if let Some((key, value)) = unknown_fields.find(|(key, _)| SOURCE_TEXT_KEYS.iter().any(|name| key == name)) {
        let message = format_args!("a finding holds `{key}`, which may be source text");
        context.report(&SOURCE_TEXT, context.get_range(value.as_str()), message);
    }
    if event.security_event_id.run_id() != event.run_id {
        context.report_field(&FOREIGN_ID, "security_event_id", "`security_event_id` and `run_id` name different runs");
    }
}

pub(crate) fn check_run(context: &mut RunContext<'_>) {
    if let Some(links) = context.run.links() {
        check_links(context, &links);
    }
}

fn check_links(context: &mut RunContext<'_>, links: &Links) {
    use TerminalConflict::{BlockedWithoutExecuted, FailedButNotExecuted, FailedWithoutError};
    for [first, second] in links.repeated_decisions() {
        let message = format!("this security id is in use already, at {}", context.cite(first.position));
        context.report(&REPEATED_ID, second.position, message);
    }
    let Some(terminal) = context.run.terminals().next() else { return };
    // An error in the terminal event has its finding already, and comparing its links would report it again.
    if !matches!(terminal.conflict, None | Some(BlockedWithoutExecuted | FailedButNotExecuted | FailedWithoutError))
        || links.listed.iter().any(|key| key.is_foreign())
    {
        return;
    }
    if links.listed.array_windows().any(|[first, second]| first == second) {
        context.report(&REPEATED_ID, terminal.position, "the event lists one security id twice");
    } else if !links.is_resolved() {
        // A decision with a repeated id may be the missing one.
        let is_misnumbered = links.decisions.len() >= links.listed.len() && links.repeated_decisions().next().is_some();
        if let count @ 1.. = links.missing.len()
            && !is_misnumbered
        {
            let message = format!("the security ledger lacks {count} of the decisions that the event lists");
            let (expected, violation) = ((Kind::SecurityEvent, Direction::OtherFile), Violation::new(message));
            context.report_missing(&MISSING_DECISION, terminal.position, expected, violation.with_extent(count));
        }
    } else if links.has_unlisted_decision() {
        check_unlisted(context, links, terminal.position);
    } else {
        let (cause, message) = match (terminal.event == Outcome::Blocked, context.run.blocking_decision()) {
            (true, None) => ("no-blocking-decision", "the run is `blocked`, but none of its decisions is".to_owned()),
            (false, Some(decision)) => {
                let citation = context.cite(decision.position);
                ("not-blocked", format!("the run is not `blocked`, but its decision at {citation} is"))
            }
            _ => return,
        };
        context.report(&BLOCKED_MISMATCH, terminal.position, Violation::new(message).with_cause(cause));
    }
}

/// The tool of a cancelled call may continue, so a later decision is rightly unlisted. A warning gets a second of
/// tolerance, since it may have been in the middle of its write. A block does not, since it changes the outcome.
fn check_unlisted(context: &mut RunContext<'_>, links: &Links, terminal: LinePosition) {
    let run = context.run;
    let cancellation = run.cancellation_time().map(|time| time.unix_micros());
    let mut unlisted = run.decisions().zip(run.decision_times()).filter(|(decision, time)| {
        let tolerance = if decision.decision == Decision::Blocked { 0 } else { 1_000_000 };
        !decision.key.is_foreign()
            && links.listed.binary_search(&{ decision.key }).is_err()
            && cancellation.is_none_or(|cancellation| time.unix_micros() + tolerance < cancellation)
    });
    let Some((first, _)) = unlisted.next() else { return };
    let other_count = unlisted.count();
    let more = if other_count == 0 { String::new() } else { format!(" and {other_count} more") };
    let message = format!("the run's terminal event, at {}, omits this decision{more}", context.cite(terminal));
    context.report(&UNLISTED_DECISION, first.position, Violation::new(message).with_extent(other_count + 1));
}
