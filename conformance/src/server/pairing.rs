//! Matches records to calls, even if some of their fields are wrong.

use std::collections::HashMap;

use auditline_check::requirement::INPUT;

use super::call::MARKER_KEY;
use super::log::{Caller, ExecutionLog, ObservedRecord, SentCall};
use crate::verify::diff::FieldPath;
use crate::verify::value::FieldComparison;

/// Records are identified by their index in the log.
pub struct Pairing {
    /// For each call: its `started` record and its terminal events, or `None` without a `started` record.
    pub runs: Vec<Option<(usize, Vec<usize>)>>,
    /// The tool events that match no call.
    pub unmatched_records: Vec<usize>,
}

/// Predicates that match a `started` record to a call, the most reliable first.
const MATCHERS: [fn(&SentCall<'_>, &ObservedRecord) -> bool; 6] = [
    has_marker,
    |sent, observed| {
        has_tool(sent, observed) && observed.get_string("request_id").is_some_and(|id| id == sent.request_id())
    },
    |sent, observed| sent.position == observed.position && has_tool(sent, observed) && has_input(sent, observed),
    |sent, observed| sent.position == observed.position && has_tool(sent, observed),
    |sent, observed| sent.position == observed.position && observed.has_mcp_interface(),
    |sent, observed| has_tool(sent, observed) && observed.has_mcp_interface(),
];

pub fn pair_records(log: &ExecutionLog<'_>) -> Pairing {
    let ExecutionLog { sent, observed, .. } = log;
    let is_candidate = |&record: &usize| observed[record].is_started() && observed[record].caller != Caller::Other;
    let mut unassigned: Vec<_> = (0..observed.len()).filter(is_candidate).collect();
    unassigned.sort_by_key(|&record| !observed[record].has_mcp_interface());
    let mut runs = vec![None; sent.len()];
    for matcher in MATCHERS {
        for (sent, run) in sent.iter().zip(&mut runs).filter(|(_, run)| run.is_none()) {
            let is_match = |&record: &usize| may_match(sent, &observed[record]) && matcher(sent, &observed[record]);
            *run = unassigned.iter().position(is_match).map(|index| (unassigned.remove(index), Vec::new()));
        }
    }

    let mut calls_by_run_id: HashMap<_, Vec<usize>> = HashMap::new();
    for (call, run) in runs.iter().enumerate() {
        if let Some((started, _)) = run {
            calls_by_run_id.entry(&observed[*started].run_id).or_default().push(call);
        }
    }
    let mut unmatched_records: Vec<_> =
        unassigned.iter().copied().filter(|&record| observed[record].has_mcp_interface()).collect();
    for (record, terminal) in observed.iter().enumerate().filter(|(_, observed)| observed.is_terminal()) {
        // If calls share a run id, its terminal events are assigned round-robin.
        let calls = calls_by_run_id.get(&terminal.run_id).into_iter().flatten();
        let call = calls.min_by_key(|&&call| runs[call].as_ref().map(|(_, terminals)| terminals.len()));
        match call.and_then(|&call| runs[call].as_mut()) {
            Some((_, terminals)) => terminals.push(record),
            None if unassigned.iter().any(|&started| observed[started].run_id == terminal.run_id) => {}
            None => unmatched_records.push(record),
        }
    }
    unmatched_records.retain(|&record| observed[record].caller == Caller::Runner);
    Pairing { runs, unmatched_records }
}

/// A record that another client may have caused matches only a call that needs one.
fn may_match(sent: &SentCall<'_>, observed: &ObservedRecord) -> bool {
    if observed.caller == Caller::Runner {
        return observed.position.step >= sent.position.step;
    }
    sent.position == observed.position
        && has_tool(sent, observed)
        && !sent.is_rejected()
        && (!sent.was_cancelled || has_input(sent, observed))
}

fn has_marker(sent: &SentCall<'_>, observed: &ObservedRecord) -> bool {
    let input = observed.written.record.get("input");
    let marker = sent.call.input.get(MARKER_KEY).filter(|_| !sent.call.is_listed);
    marker.is_some() && input.as_ref().and_then(|input| input.get(MARKER_KEY)) == marker
}

fn has_tool(sent: &SentCall<'_>, observed: &ObservedRecord) -> bool {
    observed.get_string("tool").is_some_and(|tool| tool == sent.call.tool)
}

fn has_input(sent: &SentCall<'_>, observed: &ObservedRecord) -> bool {
    let record = &observed.written.record;
    let (expected, _) = sent.call.build_expectation(record);
    FieldComparison::for_arguments(INPUT)
        .find_problems(&FieldPath::Field("input"), &expected, record.get("input").as_ref())
        .is_empty()
}
