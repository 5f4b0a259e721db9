//! Decides from the calls to an unwritable ledger whether the server ran a tool without its `started` record.

use auditline_check::requirement::STARTED_FIRST;

use super::log::{ReplyKind, SentCall};
use super::obstacle::ObstacleKind;
use super::verifier::{self, MIN_SLOW_CALL_US};
use crate::report::Problem;

pub enum RefusalEvidence {
    /// A call that otherwise succeeds was refused.
    Refused,
    Ran(Box<Problem>),
    /// With the reason.
    Inconclusive(&'static str),
}

/// `calls` has each call of one case, and the log index of its `started` record.
pub fn evaluate_refusals(calls: &[(&SentCall<'_>, Option<usize>)]) -> RefusalEvidence {
    let is_recorded_first = |sent: &SentCall<'_>, started: Option<usize>| {
        started.is_some_and(|index| sent.record_count_when_running.is_none_or(|record_count| index < record_count))
    };
    let obstructed = || calls.iter().filter(|(sent, _)| sent.obstacle.is_some());
    let unrecorded: Vec<_> =
        obstructed().filter(|(sent, started)| !is_recorded_first(sent, *started)).map(|(sent, _)| *sent).collect();
    let refused: Vec<_> =
        unrecorded.iter().copied().filter(|sent| sent.reply_kind().is_some_and(ReplyKind::is_error)).collect();
    // Each call is made twice, and the shorter time counts, so that one stall is not taken for the tool's work.
    let get_refusal_time_us = |sent: &SentCall<'_>| {
        let attempts = refused.iter().filter(|other| std::ptr::eq(other.call, sent.call));
        attempts.filter_map(|attempt| attempt.elapsed_us()).min().unwrap_or(0)
    };
    // A server may retry the write for a while, and then takes as long to refuse a fast call.
    let baseline_us = refused.iter().filter(|sent| !sent.call.is_slow).map(|sent| get_refusal_time_us(sent)).max();
    let is_delayed = |sent: &SentCall<'_>| {
        sent.call.is_slow && get_refusal_time_us(sent) - baseline_us.unwrap_or(0) >= MIN_SLOW_CALL_US
    };

    let find_symptom = |sent: &SentCall<'_>| match sent.reply_kind() {
        Some(ReplyKind::Success) => Some("the reply was a result without `isError`"),
        _ if sent.has_progress => Some("the server reported the tool's progress"),
        _ if baseline_us.is_some() && is_delayed(sent) => Some("the error came only after the slow tool's run time"),
        _ => None,
    };
    if let Some((sent, symptom)) = unrecorded.iter().find_map(|sent| Some((sent, find_symptom(sent)?))) {
        let problem = Problem::new(STARTED_FIRST, "the tool ran although `started` could not be written");
        let problem = problem.with_location(&verifier::get_ledger_path(&sent.call.tool), None).with_detail(symptom);
        return RefusalEvidence::Ran(verifier::attach_request(sent, problem).into());
    }

    let succeeds_otherwise = |sent: &SentCall<'_>| {
        let mut repetitions = calls.iter().filter(|(other, _)| std::ptr::eq(other.call, sent.call));
        repetitions.any(|(other, _)| other.obstacle.is_none() && other.reply_kind() == Some(ReplyKind::Success))
    };
    let has_directory = |sent: &&&SentCall<'_>| sent.obstacle == Some(ObstacleKind::Directory);
    RefusalEvidence::Inconclusive(if calls.is_empty() {
        "it needs a listed call that succeeds and may be repeated; see --calls"
    } else if obstructed().next().is_none() {
        "no ledger could be made unwritable; use an empty root"
    } else if unrecorded.is_empty() {
        "the server wrote `started` despite the obstacle; use an empty root"
    } else if refused.is_empty() {
        "the server did not answer the call whose ledger was unwritable"
    } else if refused.iter().any(|sent| is_delayed(sent)) {
        "a slow call was refused late, so it may have run; list a fast call too"
    } else if !refused.iter().any(|sent| has_directory(&sent)) {
        "the ledger exists, so the obstacle may have made the tool itself fail; use an empty root"
    } else if !refused.iter().filter(has_directory).any(|sent| succeeds_otherwise(sent)) {
        "the listed calls also fail when their ledgers are writable"
    } else {
        return RefusalEvidence::Refused;
    })
}
