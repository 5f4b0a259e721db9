//! Compares the records of one call with its request and reply.

use auditline::json::{Json, Text};
use auditline::layout::{AUDIT_DIR, is_plain_tool_name, ledger_file_name};
use auditline_check::requirement::{self as r, Requirement};
use auditline_util::truncate_middle;

use super::call::{MIN_LARGE_CALL_BYTES, RecordExpectation};
use super::calls_file::ExpectedEvent;
use super::client::CLIENT_INFO;
use super::listed_input::HIDDEN_VALUE;
use super::log::{ObservedRecord, ReplyKind, SentCall};
use crate::case::placeholders::ANY_VALUE;
use crate::deserialize::parse_object;
use crate::report::Problem;
use crate::verify::diff::{FieldPath, to_double};
use crate::verify::record::{CLOCK_TOLERANCE_US, ExpectedKind, RecordComparison, RunState, TimeWindow, get_timestamp};
use crate::verify::tree::{TOOL_LEDGER_DESCRIPTION, is_tool_ledger};

/// The allowed difference between `duration_ms` and the timestamps, because a server may use another clock for it.
const DURATION_TOLERANCE_MS: f64 = 500.0;
/// A call that is shorter than this cannot show when its `started` record was written.
pub const MIN_SLOW_CALL_US: i64 = 500_000;

const ANY_TERMINAL: &[&str] = &["completed", "failed", "timeout", "blocked", "interrupted"];

/// Returns the problem for a call without a `started` record, if it required one.
pub fn check_missing_record(sent: &SentCall<'_>, tested: &'static Requirement) -> Option<Problem> {
    let has_run = sent.reply_kind() == Some(ReplyKind::Success);
    let is_required = match sent.call.expectation {
        // A server may drop a request that is cancelled before it is dispatched.
        _ if sent.was_aborted || sent.was_cancelled || sent.obstacle.is_some() => false,
        _ if has_run => true,
        RecordExpectation::Required => true,
        RecordExpectation::IfValid => sent.is_answered() && sent.reply_kind() != Some(ReplyKind::InvalidRequest),
        RecordExpectation::IfParsed => sent.is_answered(),
        RecordExpectation::Optional => false,
    };
    let (violated, message) = match sent.call.is_listed {
        _ if sent.call.malformation.is_some() && has_run => {
            (r::RUN_PAIR, "a malformed call ran and left no `started` record")
        }
        _ if sent.call.malformation.is_some() => (tested, "a malformed call was rejected and left no `started` record"),
        _ if sent.call.variation.is_some() => {
            (r::RUN_PAIR, "a call in an unusual HTTP request was accepted and left no `started` record")
        }
        _ if sent.call.size_bytes() >= MIN_LARGE_CALL_BYTES => (r::RUN_PAIR, "a large call left no `started` record"),
        true => (r::RUN_PAIR, "the call left no `started` record"),
        false if tested == r::TOOL_NAME_RECORDED => (tested, "a call with a legal tool name left no `started` record"),
        false => (r::RUN_PAIR, "a call to a tool that the server does not offer left no `started` record"),
    };
    let detail = sent.http_failure.as_ref().map(|failure| format!("the server {failure}")).unwrap_or_default();
    let problem = Problem::new(violated, message).with_location(&get_ledger_path(&sent.call.tool), None);
    is_required.then(|| problem.with_detail(detail))
}

/// Verifies a call's `started` record, which is at `index` in the log.
pub fn check_started(sent: &SentCall<'_>, observed: &ObservedRecord, index: usize) -> Vec<Problem> {
    let (input, source_reference) = sent.call.build_expectation(&observed.written.record);
    let mut golden = parse_object(format!(
        r#"{{"schema_version":1,"event":"started","interface":"mcp","source_reference":{},"input":{},
            "client":{CLIENT_INFO},"protocol_version":{},"request_id":{}}}"#,
        source_reference,
        input.as_str(),
        quote(&sent.protocol_version),
        quote(&sent.request_id()),
    ));
    if !sent.identifies_client && observed.written.record.get("client").is_none() {
        golden.set("client", None);
    }
    if sent.call.malformation.is_some() || sent.is_undecoded() {
        // The server chooses how to represent these. The rules of `check` verify their types.
        for key in ["source_reference", "input", "client", "protocol_version", "request_id"] {
            golden.set(key, observed.written.record.get(key).map(|_| quote(ANY_VALUE)).as_ref());
        }
    }
    let mut problems = RecordComparison::new(&golden, &observed.written.record, &get_time_window(sent, observed))
        .compare(ExpectedKind::Started, &mut build_run_state(sent, observed));
    if !sent.has_name() && observed.get_string("tool").is_none() {
        let found = observed.written.record.get("tool");
        problems = vec![FieldPath::Field("tool").describe_fault(
            r::RECORD_SHAPE,
            "is not a string",
            Some("a string"),
            found.as_ref(),
        )];
    }
    if is_late(sent, observed, index) {
        problems.push(Problem::new(r::STARTED_FIRST, "`started` was written after the tool had started"));
    }
    problems.into_iter().map(|problem| observed.written.locate_problem(problem)).collect()
}

pub fn check_terminals(sent: &SentCall<'_>, started: &ObservedRecord, terminals: &[&ObservedRecord]) -> Vec<Problem> {
    let Some((terminal, others)) = terminals.split_first() else {
        let subject = if sent.was_cancelled { "the cancelled call" } else { "the call" };
        let problem =
            started.written.locate_problem(Problem::new(r::RUN_PAIR, format!("{subject} has no terminal event")));
        return Vec::from_iter((!sent.was_aborted).then_some(problem));
    };
    let (golden, window) = (parse_object("{}"), get_time_window(sent, terminal));
    let mut problems = RecordComparison::new(&golden, &terminal.written.record, &window)
        .compare_terminal_identity(&build_run_state(sent, started));
    problems.extend(check_outcome(sent, terminal));
    problems.extend(check_duration(started, terminal));
    problems.extend(check_end_time(sent, terminal));
    if terminal.written.file != started.written.file {
        problems.push(Problem::new(r::TOOL_LEDGER, "the terminal event is not in the file of its `started`"));
    } else if terminal.written.line < started.written.line {
        problems.push(Problem::new(r::RUN_PAIR, "the terminal event comes before its `started`"));
    }
    if terminal.appeared_at_exit && sent.is_answered() && !sent.was_cancelled && sent.obstacle.is_none() {
        problems.push(Problem::new(
            r::WRITTEN_ON_RETURN,
            "the terminal event was written only at the server's exit or the session's end",
        ));
    }
    let duplicates = others
        .iter()
        .map(|other| other.written.locate_problem(Problem::new(r::RUN_PAIR, "the call has a second terminal event")));
    problems.into_iter().map(|problem| terminal.written.locate_problem(problem)).chain(duplicates).collect()
}

/// Verifies the file of `observed`. Without `has_own_ledger`, any tool ledger is accepted.
pub fn check_ledger_file(sent: &SentCall<'_>, observed: &ObservedRecord, has_own_ledger: bool) -> Option<Problem> {
    let file = &observed.written.file;
    let (is_correct, violated, expected) = if has_own_ledger && sent.has_name() && is_plain_tool_name(&sent.call.tool) {
        (*file == get_ledger_path(&sent.call.tool), r::TOOL_LEDGER, get_ledger_path(&sent.call.tool))
    } else {
        (is_tool_ledger(file), r::TOOL_NAME_CONTAINED, TOOL_LEDGER_DESCRIPTION.to_owned())
    };
    let problem = observed.written.locate_problem(Problem::new(violated, "`started` is in the wrong file"));
    (!is_correct).then(|| Problem { expected: Some(expected), found: Some(file.clone()), ..problem })
}

/// Sets the request of `problem`. A user's own arguments may contain real secrets, so they are omitted.
pub fn attach_request(sent: &SentCall<'_>, mut problem: Problem) -> Problem {
    let arguments = sent.call.sent_arguments().filter(|_| !sent.call.is_listed).map_or("", Json::as_str);
    let malformation = sent.call.malformation.map(|kind| format!(" (malformed: {kind})")).unwrap_or_default();
    let variation = sent.call.variation.map(|kind| format!(" (HTTP: {kind})")).unwrap_or_default();
    let request = format!("tools/call{malformation}{variation} {}, id {} {arguments}", quote(&sent.call.tool), sent.id);
    problem.request = Some(truncate_middle(request.trim_end()).into());
    if sent.call.is_listed && problem.requirement.starts_with("redact-") {
        problem.found = problem.found.map(|_| "(a value that is not redacted)".to_owned());
    } else if problem.expected.as_ref().is_some_and(|expected| expected.trim_matches('"') == HIDDEN_VALUE) {
        problem.found = problem.found.map(|_| "(neither)".to_owned());
    } else if sent.call.is_listed {
        // The redactor only masks the text of the report. It has no effect on a result.
        for text in [&mut problem.expected, &mut problem.found].into_iter().flatten() {
            *text = auditline::redact::text(text).into_owned();
        }
    }
    problem
}

fn is_late(sent: &SentCall<'_>, observed: &ObservedRecord, index: usize) -> bool {
    let since_sent = |time: auditline::Timestamp| time.unix_micros() - sent.at.unix_micros();
    // Concurrent calls may be queued, so only a call that is made alone can be timed.
    let is_timed = sent.call.is_slow && sent.call.is_unmodified;
    let was_absent_near_reply = sent.reply.is_some_and(|(_, replied_at)| {
        is_timed
            && since_sent(replied_at) >= MIN_SLOW_CALL_US
            && since_sent(observed.absent_at) > since_sent(replied_at) / 4 * 3
    });
    // A refused call may be recorded once its ledger is writable again.
    // A rejected malformed call has run no tool either.
    let is_rejected = sent.call.malformation.is_some() && sent.reply_kind().is_some_and(ReplyKind::is_error);
    let is_refused = sent.obstacle.is_some() || is_rejected || sent.http_failure.is_some() && sent.is_rejected();
    !sent.was_cancelled
        && !is_refused
        && (was_absent_near_reply || sent.record_count_when_running.is_some_and(|record_count| index >= record_count))
}

fn check_outcome(sent: &SentCall<'_>, terminal: &ObservedRecord) -> Option<Problem> {
    let record = &terminal.written.record;
    let reply_kind = sent.reply_kind().filter(|_| !sent.was_cancelled);
    // The reply does not show a guard's decision. The rules of `check` verify its security records.
    let (by_reply, reply): (&[&str], _) = match reply_kind {
        Some(ReplyKind::Success) => (&["completed", "blocked"], "the reply was a result without `isError`"),
        Some(ReplyKind::ToolError) => (&["failed", "timeout", "blocked"], "the reply was a result with `isError`"),
        Some(ReplyKind::RpcError | ReplyKind::InvalidRequest) => {
            (&["failed", "timeout", "blocked"], "the reply was an error")
        }
        Some(ReplyKind::Unparsed) => (&["failed", "timeout", "blocked", "interrupted"], "the reply was an error"),
        Some(ReplyKind::Deferred) | None => (ANY_TERMINAL, "the call got no final reply"),
    };
    let (as_listed, violated): (&[&str], _) = match sent.call.ends {
        Some(ExpectedEvent::Completed) => (&["completed"], r::OUTCOME),
        Some(ExpectedEvent::Failed) => (&["failed", "timeout"], r::OUTCOME),
        Some(ExpectedEvent::Blocked) => (&["blocked"], r::OUTCOME_BLOCKED),
        None => (&[], r::OUTCOME),
    };
    let is_as_listed = sent.call.ends.is_some() && sent.call.is_unmodified;
    let allowed = if is_as_listed { as_listed } else { by_reply };
    let event = terminal.get_string("event").unwrap_or_default();
    // `ends: completed` does not allow a `completed` record for an error reply.
    let is_listed_event = as_listed.contains(&event.as_str()) && event != "completed";
    let is_consistent = by_reply.contains(&event.as_str()) && (!is_as_listed || as_listed.contains(&event.as_str()));
    if !is_consistent && !is_listed_event {
        let expected = if allowed.contains(&event.as_str()) { by_reply } else { allowed };
        let (expected, found) = (expected.join(" or "), record.get("event"));
        let fault =
            if is_as_listed { "contradicts the reply or `ends` in the calls file" } else { "contradicts the reply" };
        let problem = FieldPath::Field("event").describe_fault(violated, fault, Some(&expected), found.as_ref());
        return Some(problem.with_detail(reply));
    }
    let is_error = match reply_kind? {
        ReplyKind::Success if event == "completed" => false,
        ReplyKind::ToolError | ReplyKind::RpcError if event != "blocked" => true,
        _ => return None,
    };
    let output = record.get("output")?;
    let (key, found) = (Text::from("is_error"), output.get("is_error")?);
    let field_path = FieldPath::Member(&FieldPath::Field("output"), &key);
    let problem = field_path.describe_fault(
        r::OPTIONAL_VALUES,
        "contradicts the reply",
        Some(&is_error.to_string()),
        Some(&found),
    );
    (found.as_bool() != Some(is_error)).then(|| problem.with_detail(reply))
}

fn check_duration(started: &ObservedRecord, terminal: &ObservedRecord) -> Option<Problem> {
    let time =
        |observed: &ObservedRecord| get_timestamp(&observed.written.record, "timestamp").map(|time| time.unix_micros());
    let elapsed_ms = (time(terminal)? - time(started)?) as f64 / 1000.0;
    let found = terminal.written.record.get("duration_ms");
    let ms = found.as_ref().and_then(to_double);
    let is_correct = ms.is_some_and(|ms| (ms - elapsed_ms).abs() <= DURATION_TOLERANCE_MS);
    let expected = format!("about {elapsed_ms}, the difference of the timestamps");
    (!is_correct).then(|| {
        FieldPath::Field("duration_ms").describe_fault(
            r::DURATION,
            "is not the difference of the timestamps",
            Some(&expected),
            found.as_ref(),
        )
    })
}

/// Detects a terminal event that is written, or whose time is read, before a slow tool runs.
fn check_end_time(sent: &SentCall<'_>, terminal: &ObservedRecord) -> Option<Problem> {
    let ended_us = get_timestamp(&terminal.written.record, "timestamp")?.unix_micros() - sent.at.unix_micros();
    let is_timed = sent.call.is_slow && sent.call.is_unmodified && sent.reply_kind() == Some(ReplyKind::Success);
    let is_early = is_timed && sent.elapsed_us()? >= MIN_SLOW_CALL_US * 2 && ended_us < MIN_SLOW_CALL_US;
    is_early.then(|| Problem::new(r::TIMESTAMP, "the terminal event's `timestamp` is from before the tool returned"))
}

fn build_run_state(sent: &SentCall<'_>, started: &ObservedRecord) -> RunState {
    let placeholder = started.get_string("tool").filter(|_| !sent.has_name());
    let tool = placeholder.as_ref().unwrap_or(&sent.call.tool);
    RunState { started_at: None, ..RunState::new(tool, &started.written, get_time_window(sent, started)) }
}

fn get_time_window(sent: &SentCall<'_>, observed: &ObservedRecord) -> TimeWindow {
    sent.at.unix_micros() - CLOCK_TOLERANCE_US..=observed.at.unix_micros() + CLOCK_TOLERANCE_US
}

pub fn get_ledger_path(tool: &str) -> String {
    format!("{AUDIT_DIR}/{}", ledger_file_name(tool))
}

fn quote(text: &str) -> Json<'_> {
    Text::from(text).into()
}
