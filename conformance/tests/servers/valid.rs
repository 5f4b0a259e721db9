//! Servers that use the choices which the format allows. Each must pass every case that it does not skip.

use serde_json::json;

use crate::mock::Flow::*;
use crate::mock::Hook::{self, *};
use crate::mock::Request;

pub struct ValidVariant {
    pub name: &'static str,
    pub hooks: &'static [Hook],
    /// Parts of the ids of the cases that it may skip, besides those with values that serde_json cannot parse.
    pub skippable_cases: &'static [&'static str],
}

pub const fn valid(
    name: &'static str,
    skippable_cases: &'static [&'static str],
    hooks: &'static [Hook],
) -> ValidVariant {
    ValidVariant { name, hooks, skippable_cases }
}

const UNPARSED: &[&str] = &["malformed/non-finite", "malformed/listed-"];
const DISCARDED: &[&str] = &["malformed/non-finite", "malformed/listed-", "malformed/id", "input/very-large"];

pub const VALID_VARIANTS: &[ValidVariant] = &[
    valid("plain", UNPARSED, &[]),
    valid("sequential", UNPARSED, &[Flow(Sequential)]),
    valid("replies-first", UNPARSED, &[Flow(RepliesFirst)]),
    valid("stateless", UNPARSED, &[Flow(Stateless), Flow(SendsProgress)]),
    valid("older-version", UNPARSED, &[Flow(NegotiatesOlderVersion), Flow(AnswersNotifications)]),
    valid("lenient-parser", &[], &[Flow(AcceptsNonFinite), Flow(AcceptsBatches), Flow(AcceptsAnyId)]),
    valid("drops-invalid-lines", DISCARDED, &[Flow(DropsInvalidLines), LineLimit(2 << 20)]),
    valid("closes-on-invalid-line", DISCARDED, &[Flow(ExitsOnInvalidLine), ExitAtLineLimit(4 << 20)]),
    valid("transport-limit", DISCARDED, &[LineLimit(1 << 20), Flow(RefusesAsToolError)]),
    valid("rejects-unusable-names", &["malformed/"], &[Reject(-32602, has_unusable_name), Flow(RefusesUntilRestart)]),
    valid(
        "other-notation",
        UNPARSED,
        &[
            Started(|record, _| record["tenant"] = json!({"id": 7})),
            Line(|line| line.replace(r#"Z","#, r#"+00:00", "#)),
            Flow(RetriesWrite),
        ],
    ),
    valid("records-refusal-later", UNPARSED, &[Flow(RecordsRefusalLater)]),
    valid("exits-if-unwritable", &["malformed/", "lifecycle/unwritable"], &[Flow(ExitsIfUnwritable)]),
];

fn has_unusable_name(request: &Request) -> bool {
    !request.params["name"].as_str().is_some_and(auditline::layout::is_plain_tool_name)
}
