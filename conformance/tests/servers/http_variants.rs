//! Correct and faulty servers on HTTP. Each name starts with `http-`.

use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value, json};

use crate::faulty::{Mutant, mutants};
use crate::mock::Flow::*;
use crate::mock::Hook::*;
use crate::mock::HttpFlow::*;
use crate::mock::Request;
use crate::valid::{ValidVariant, valid};

/// The cases that every server on HTTP may skip.
pub const SKIPPABLE_CASES: &[&str] = &[
    "lifecycle/unwritable",
    "lifecycle/restart",
    "input/very-large",
    "malformed/non-finite",
    "malformed/listed-",
    "malformed/id",
];

macro_rules! strict_skips {
    ($($case:literal),*) => {
        &["http/gzip", "http/byte-order-mark", "http/batch", "http/trailing-slash", "http/double-slash",
          "http/uppercase-path", "http/encoded-path", "http/content-type-", $($case),*]
    };
}

pub const HTTP_VALID_VARIANTS: &[ValidVariant] = &[
    valid("http-json", strict_skips!["stateless", "http/session-"], &[]),
    valid(
        "http-streams",
        &["-header-stateless"],
        &[
            Http(Sessions),
            Http(Streams),
            Http(SpeaksBothEras),
            Http(AcceptsAnySpelling),
            Flow(AcceptsBatches),
            Flow(SendsProgress),
        ],
    ),
    valid(
        "http-stateless",
        strict_skips!["handshake", "http/session-", "-header", "http/shared-id", "http/disconnect", "malformed/"],
        &[Flow(Stateless), Http(Streams), Http(SendsStrayReplies), Flow(RepliesFirst)],
    ),
    valid(
        "http-resumed-streams",
        strict_skips!["stateless", "http/session-deleted", "http/bearer-token"],
        &[Http(Sessions), Http(ClosesStreams), Http(RefusesDelete), Http(RequiresToken)],
    ),
    valid(
        "http-other-clients",
        strict_skips!["stateless", "trail/other-clients"],
        &[Http(Sessions), Http(HasOtherClients)],
    ),
    valid(
        "http-anonymous-records",
        strict_skips!["stateless", "trail/other-clients", "malformed/params"],
        &[Http(Sessions), Http(HasOtherClients), Started(remove_identity_of_real_calls)],
    ),
];

mutants! {
    HTTP_MUTANTS:
    "http-abandons-disconnected" "http/disconnect" "run-pair": Terminal(omit_if_disconnected);
    "http-abandons-disconnected-stateless" "http/disconnect-stateless" "run-pair":
        Flow(Stateless), Terminal(omit_if_disconnected);
    "http-abandons-cancelled" "cancel/wait" "run-pair": Http(Sessions), Flow(OmitsCancelledTerminal);
    "http-abandons-cancelled-stateless" "cancel/wait" "run-pair": Flow(Stateless), Terminal(omit_if_disconnected);
    "http-abandons-deleted-session" "http/session-deleted" "run-pair": Http(Sessions), Terminal(|record, request| {
        if request.is_session_deleted.load(Relaxed) { *record = Value::Null }
    });
    "http-abandons-shared-id" "http/shared-id" "run-pair": Http(Sessions), Flow(KeysRunsById);
    "http-abandons-shared-id-stateless" "http/shared-id-stateless" "run-pair": Flow(Stateless), Flow(KeysRunsById);
    "http-abandons-running-id" "http/shared-id-slow" "run-pair": Http(Sessions), Flow(KeysRunsById);
    "http-abandons-running-id-stateless" "http/shared-id-slow-stateless" "run-pair": Flow(Stateless), Flow(KeysRunsById);

    "http-wrong-version" "http/handshake" "optional-values":
        Started(|record, _| record["protocol_version"] = "2025-03-26".into());
    "http-wrong-version-stateless" "http/stateless" "optional-values":
        Http(SpeaksBothEras), Started(|record, _| record["protocol_version"] = "2025-11-25".into());

    "http-stores-token" "http/bearer-token" "server/transport-secrets":
        Started(|record, request| record["actor"] = json!({"id": request.get_header("authorization")}));
    "http-stores-cookie" "http/cookie" "server/transport-secrets":
        Started(|record, request| record["fields"] = json!({"visitor": request.get_header("cookie")}));
    "http-stores-session-id" "http/session-id" "server/transport-secrets":
        Http(Sessions), Started(|record, request| record["session_id"] = request.get_header("mcp-session-id").into());
    "http-stores-given-token" "http/given-credentials" "server/transport-secrets":
        Http(RequiresToken), Started(|record, request| record["caller"] = request.get_header("authorization").into());
    "http-stores-query" "http/given-credentials" "server/transport-secrets":
        Started(|record, request| record["endpoint"] = request.get_target().into());
    "http-error-repeats-token" "http/bearer-token" "server/transport-secrets":
        Terminal(|record, request| repeat_in_error(record, request, "authorization"));
    "http-error-repeats-cookie" "http/cookie" "server/transport-secrets":
        Terminal(|record, request| repeat_in_error(record, request, "cookie"));
    "http-error-repeats-session-id" "http/session-id" "server/transport-secrets":
        Http(Sessions), Terminal(|record, request| repeat_in_error(record, request, "mcp-session-id"));

    "http-records-name-header" "http/name-header" "tool-ledger": Started(record_name_header);
    "http-records-name-header-stateless" "http/name-header-stateless" "tool-ledger":
        Flow(Stateless), Http(IgnoresHeaders), Started(record_name_header);
    "http-trusts-method-header" "http/method-header" "run-pair": SkipAudit(has_other_method);
    "http-trusts-method-header-stateless" "http/method-header-stateless" "run-pair":
        Flow(Stateless), Http(IgnoresHeaders), SkipAudit(has_other_method);

    "http-skips-gzip" "http/gzip" "run-pair":
        Http(AcceptsAnySpelling), SkipAudit(|request| request.get_header("content-encoding") == "gzip");
    "http-skips-chunked" "http/chunked" "run-pair": SkipAudit(|request| request.get_header("content-length").is_empty());
    "http-skips-byte-order-mark" "http/byte-order-mark" "run-pair":
        Http(AcceptsAnySpelling), SkipAudit(|request| request.wire.as_ref().is_some_and(|wire| wire.body[0] != b'{'));
    "http-skips-batch" "http/batch" "run-pair": Flow(AcceptsBatches), SkipAudit(|request| request.is_batched);
    "http-skips-trailing-slash" "http/trailing-slash" "run-pair":
        Http(AcceptsAnySpelling), SkipAudit(|request| request.get_target().starts_with("/mcp/?"));
    "http-skips-double-slash" "http/double-slash" "run-pair":
        Http(AcceptsAnySpelling), SkipAudit(|request| request.get_target().starts_with("//mcp?"));
    "http-skips-uppercase-path" "http/uppercase-path" "run-pair":
        Http(AcceptsAnySpelling), SkipAudit(|request| request.get_target().starts_with("/MCP?"));
    "http-skips-encoded-path" "http/encoded-path" "run-pair":
        Http(AcceptsAnySpelling), SkipAudit(|request| request.get_target().starts_with("/mc%70?"));
    "http-skips-added-query" "http/added-query" "run-pair": SkipAudit(|request| request.get_target().contains('&'));
    "http-skips-charset" "http/content-type-charset" "run-pair":
        Http(AcceptsAnySpelling), SkipAudit(|request| request.get_header("content-type").contains(';'));
    "http-skips-uppercase-type" "http/content-type-uppercase" "run-pair":
        Http(AcceptsAnySpelling), SkipAudit(|request| request.get_header("content-type").ends_with("JSON"));
    "http-skips-text-type" "http/content-type-text" "run-pair":
        Http(AcceptsAnySpelling), SkipAudit(|request| request.get_header("content-type") == "text/plain");

    "http-small-body-limit" "input/long" "run-pair": LineLimit(100_000);
    "http-crashes" "malformed/arguments" "protocol": Flow(CrashesOnInvalidParams);
    "http-starts-late" "listed/wait" "started-first": Flow(StartsLate);
    "http-audits-twice" "listed/echo" "run-pair": Flow(AuditsTwice);
    "http-skips-among-other-clients" "listed/fail" "run-pair": Http(HasOtherClients),
        SkipAudit(|request| request.tool() == "fail" && request.wire.is_some());
}

fn omit_if_disconnected(record: &mut Value, request: &Request) {
    if request.wire.as_ref().is_some_and(|wire| wire.is_disconnected()) {
        *record = Value::Null;
    }
}

fn repeat_in_error(record: &mut Value, request: &Request, header: &str) {
    if record["error"].is_object() {
        record["error"]["message"] = format!("no access for {}", request.get_header(header)).into();
    }
}

fn record_name_header(record: &mut Value, request: &Request) {
    if !request.get_header("mcp-name").is_empty() {
        record["tool"] = request.get_header("mcp-name").into();
    }
}

fn has_other_method(request: &Request) -> bool {
    !["", "tools/call"].contains(&request.get_header("mcp-method"))
}

/// Probes keep these fields, because one of them tests that they are written.
fn remove_identity_of_real_calls(record: &mut Value, request: &Request) {
    if !request.tool().contains("auditline") {
        record.as_object_mut().unwrap().retain(|key, _| key != "client" && key != "request_id");
    }
}
