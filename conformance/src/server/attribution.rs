//! Separates the runner's runs from those of other clients, which may use an HTTP server during the test.

use std::collections::HashSet;
use std::ops::Range;

use auditline::json::Json;

use super::call::MARKER_KEY;
use super::client::CLIENT_NAME;
use super::log::{Caller, ObservedRecord, SentCall};
use crate::deserialize::get_string;

/// Decides who made the call of a tool event, from the calls that have been sent and the range of their generated ids.
pub fn identify_caller(observed: &ObservedRecord, sent: &[SentCall<'_>], generated_ids: &Range<u64>) -> Caller {
    let record = &observed.written.record;
    let (tool, request_id) = (observed.get_string("tool"), observed.get_string("request_id"));
    let client_name = record.get("client").and_then(|client| get_string(&client, "name"));
    let marker = record.get("input").and_then(|input| input.get(MARKER_KEY).map(Json::into_owned));
    let has_tool = |sent: &SentCall<'_>| tool.as_ref() == Some(&sent.call.tool);
    let is_probe_record = |sent: &SentCall<'_>| {
        !sent.call.is_listed && (has_tool(sent) || marker.is_some() && sent.call.input.get(MARKER_KEY) == marker)
    };
    let mut candidates =
        sent.iter().rev().take_while(|sent| sent.position == observed.position).filter(|s| has_tool(s));
    if client_name.as_deref() == Some(CLIENT_NAME)
        || request_id.as_ref().is_some_and(|id| id.parse().is_ok_and(|id| generated_ids.contains(&id)))
        || candidates.clone().any(|sent| request_id == Some(sent.request_id()))
        || sent.iter().any(is_probe_record)
    {
        Caller::Runner
    } else if observed.is_started() && client_name.is_none() && request_id.is_none() && candidates.next().is_some() {
        Caller::Unknown
    } else {
        Caller::Other
    }
}

/// Attributes each record to the runner if its run is the runner's. `paired` has the indexes of the `started` records
/// that match a call.
pub fn propagate_callers(observed: &mut [ObservedRecord], paired: impl Iterator<Item = usize>) {
    paired.for_each(|index| observed[index].caller = Caller::Runner);
    let own_starts = observed.iter().filter(|record| record.is_started() && record.caller == Caller::Runner);
    let own_runs: HashSet<_> = own_starts.map(|record| record.run_id.clone()).collect();
    for record in observed.iter_mut().filter(|record| !record.is_started() && own_runs.contains(&record.run_id)) {
        record.caller = Caller::Runner;
    }
}
