//! Each call has one `started` event and then one terminal event.

use auditline::json::{Object, Text};
use auditline::record::Started;
use auditline::{Kind, redact};
use auditline_evidence::RunModel;
use auditline_evidence::summary::Role;

use crate::engine::{Direction, FindingCollector, LineContext, RunContext, Violation};
use crate::rule::rules;

rules! {
    MISSING_STARTED: Error "missing-started", RUN_PAIR,
        "`started` is saved before anything else that a run writes, so a record without it means \
         that the ledger lost a line.",
        DropLine("audit/help.jsonl", r#""event":"started""#);
    UNFINISHED: Warning "unfinished-run", RUN_PAIR.operators_only(),
        "The outcome of this call is unknown. It is still running, the server was killed, or the ledger lost a line.",
        DropLine("audit/help.jsonl", r#""event":"failed""#);
    REPEATED_RUN: Error "repeated-run", RUN_ID_UNIQUE,
        "Two `started` events share an id. Either lines were copied, or the writer gave two calls \
         one id and their records cannot be told apart.",
        RepeatLine("audit/help.jsonl", r#""event":"started""#);
    REPEATED_TERMINAL: Error "repeated-terminal", RUN_PAIR,
        "A run ends once. With two terminal events, its outcome is ambiguous.",
        RepeatLine("audit/help.jsonl", r#""event":"failed""#);
    EVENT_ORDER: Error "event-order", RUN_PAIR,
        "A ledger only grows, and `started` is saved first. A terminal event above it means that lines were moved.",
        Prose("The two lines of a run are swapped.");
    CONFLICTING_COPY: Error "conflicting-copy", APPEND_ONLY.operators_only(),
        "A written line never changes, so two copies of a record are equal. One of these roots was edited, \
         or two different runs have one id.",
        Prose("A root is checked together with its backup, in which one `duration_ms` was edited.");
    SOURCE_REFERENCE: Warning "source-reference", SOURCE_REFERENCE.operators_only(),
        "`source_reference` does not follow from the arguments. One of them was changed, perhaps only by redaction.",
        Replace("audit/help.jsonl", r#""source_reference":"help""#, r#""source_reference":"other""#);
}

pub(crate) fn check_line(context: &mut LineContext<'_>, started: &Started<'_>) {
    let is_mcp = context.summaries[0].try_as_started().is_some_and(|summary| summary.is_mcp);
    if is_mcp && !has_valid_source_reference(started) {
        let message = "`source_reference` is neither the call's first path argument nor, lacking one, its tool";
        context.report_field(&SOURCE_REFERENCE, "source_reference", message);
    }
}

fn has_valid_source_reference(started: &Started<'_>) -> bool {
    let is_reference =
        |argument: Option<Text<'_>>| *argument.as_ref().unwrap_or(&started.tool) == started.source_reference;
    // Fast path for long arguments: a member after the last `_path` matters only if its key has escapes.
    let input = started.input.as_str().as_bytes();
    let last_path_key = memchr::memrchr_iter(b'_', input).find(|&index| input[index..].starts_with(b"_path"));
    is_reference(find_source_argument(&started.input, last_path_key.unwrap_or(0))) || {
        let argument = find_source_argument(&started.input, input.len());
        let may_be_redacted = |text: &Text<'_>| {
            text.is_empty() || text.escaped().contains(redact::MARKER) || text.decode().contains("://")
        };
        may_be_redacted(&started.source_reference)
            || argument.as_ref().is_some_and(may_be_redacted)
            || is_reference(argument)
    }
}

/// The argument that `source_reference` repeats, among the members that begin before byte `end`.
fn find_source_argument<'a>(input: &'a Object<'_>, end: usize) -> Option<Text<'a>> {
    let end = input.as_str().as_ptr().addr() + end;
    let (mut members, mut cursor, mut best) = (input.members(), input.as_str().as_ptr().addr(), None);
    while cursor < end
        && let Some((key, value)) = members.next()
    {
        cursor = value.as_str().as_ptr().addr() + value.as_str().len();
        let rank = Started::SOURCE_ARGUMENTS.iter().position(|&name| key == name);
        if let Some(candidate) = rank.zip(value.into_text())
            && best.as_ref().is_none_or(|best: &(usize, _)| candidate.0 < best.0)
        {
            best = Some(candidate);
        }
    }
    best.map(|(_, text)| text)
}

/// Compares the copies of a run in different trees.
pub(crate) fn check_copies(run: &RunModel<'_>, findings: &mut FindingCollector) {
    if let Some([first, second]) = run.copy_conflict {
        findings.report_line(&CONFLICTING_COPY, run.scan.index.file_line(second), || {
            let message = format!("this record differs from its copy at {}", run.scan.locate_line(first));
            Violation::new(message).with_run_id(run.id)
        });
    }
}

/// Returns false, and reports, if the id stands for several runs.
pub(crate) fn check_unique_id(context: &mut RunContext<'_>) -> bool {
    let Some([first, second]) = context.run.find_duplicate(Role::Started) else { return true };
    context.report(&REPEATED_RUN, second, format!("a run with this id started already, at {}", context.cite(first)));
    false
}

pub(crate) fn check_run(context: &mut RunContext<'_>) {
    let run = context.run;
    if let Some([first, second]) = run.find_duplicate(Role::Terminal) {
        context.report(&REPEATED_TERMINAL, second, format!("the run ended already, at {}", context.cite(first)));
    }
    let [started, terminal] = [Role::Started, Role::Terminal].map(|role| Some(run.with_role(role).next()?.position));
    let (rule, referrer, direction, message) = match (started, terminal) {
        (Some(started), Some(terminal)) => {
            let get_file_index = |position| run.scan.index.file_line(position).file_index;
            if terminal < started && get_file_index(started) == get_file_index(terminal) {
                let message = format!("the terminal event precedes the `started` event, at {}", context.cite(started));
                context.report(&EVENT_ORDER, terminal, message);
            }
            return;
        }
        (Some(started), None) => (&UNFINISHED, started, Direction::After, "the run has no terminal event"),
        (None, Some(terminal)) => (&MISSING_STARTED, terminal, Direction::Before, "the run has no `started` event"),
        (None, None) => {
            let decision = run.decisions().find(|decision| !decision.key.is_foreign()).map(|it| it.position);
            let Some(record) = decision.or_else(|| Some(run.snapshots().next()?.position)) else { return };
            (&MISSING_STARTED, record, Direction::OtherFile, "no tool ledger holds the run of this record")
        }
    };
    context.report_missing(rule, referrer, (Kind::ToolEvent, direction), message);
}
