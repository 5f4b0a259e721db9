//! Servers with one fault each, the case that must detect it, and the requirement that the failure must name.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use auditline::layout::ledger_file_name;
use serde_json::{Value, json};

use crate::mock::Flow::*;
use crate::mock::Hook::{self, *};
use crate::mock::Request;

pub struct Mutant {
    pub name: &'static str,
    pub case: &'static str,
    pub requirement: &'static str,
    /// The last hook is the fault. Any others are allowed choices that it needs.
    pub hooks: &'static [Hook],
}

macro_rules! mutants {
    ($list:ident: $($(#[$attribute:meta])* $name:literal $case:literal $requirement:literal: $($hook:expr),+;)*) => {
        pub const $list: &[Mutant] = &[$(
            $(#[$attribute])*
            Mutant { name: $name, case: $case, requirement: $requirement, hooks: &[$($hook),+] }
        ),*];
    };
}
pub(crate) use mutants;

static CALL_COUNT: AtomicUsize = AtomicUsize::new(0);

mutants! {
    MUTANTS:
    "ignores-write-errors" "lifecycle/unwritable" "started-first": Flow(IgnoresWriteErrors);
    "reports-write-error-after-run" "lifecycle/unwritable" "started-first": Flow(ReportsWriteErrorAfterRun);
    "reports-progress-then-write-error" "lifecycle/unwritable" "started-first":
        Flow(SendsProgress), Flow(ReportsWriteErrorAfterRun);
    "stops-auditing-after-write-error" "lifecycle/unwritable" "started-first": Flow(StopsAuditingAfterWriteError);
    "falls-back-to-other-file" "lifecycle/unwritable" "started-first": Flow(FallsBackToOtherFile);
    "starts-late" "listed/wait" "started-first": Flow(StartsLate);

    "skips-unknown-tools" "lifecycle/unknown-tool" "run-pair":
        Reject(-32602, |request| request.tool().starts_with("auditline"));
    "exempts-one-tool" "listed/fail" "run-pair": SkipAudit(|request| request.tool() == "fail");
    "guard-precedes-audit" "listed/guarded" "run-pair": SkipAudit(|request| request.tool() == "guarded");
    "skips-absent-arguments" "input/absent" "run-pair": SkipAudit(|request| request.arguments().is_null());
    "skips-falsy-id" "id/zero" "run-pair": SkipAudit(|request| request.id == Some(json!(0)));
    "rate-limit-precedes-audit" "lifecycle/many-calls" "run-pair":
        Reject(-32000, |_| CALL_COUNT.fetch_add(1, Relaxed) >= 256);
    "writes-crlf" "lifecycle/line-feed" "line-feed": Line(|line| line.replace('\n', "\r\n"));
    "audits-twice" "listed/echo" "run-pair": Flow(AuditsTwice);
    "audits-listing" "trail/consistent" "run-pair": Flow(AuditsListing);

    "rejects-over-64-kib" "input/long" "run-pair": Reject(-32600, |request| request.size_bytes > 64 << 10);
    "rejects-over-1-mb" "input/large" "run-pair": Reject(-32602, |request| request.size_bytes > 1_000_000);
    "rejects-over-4-mib-with-id" "input/very-large" "run-pair": Reject(-32600, |request| request.size_bytes > 4 << 20);
    "small-transport-limit" "input/large" "run-pair": LineLimit(512 << 10);
    "exits-at-small-transport-limit" "input/long" "protocol": ExitAtLineLimit(64 << 10);

    "writes-bare-nan" "malformed/non-finite" "line-json":
        Flow(AcceptsNonFinite), Line(|line| line.replace(r#""NaN""#, "NaN"));
    "skips-unserializable-input" "malformed/listed-non-finite" "run-pair":
        Flow(AcceptsNonFinite), SkipAudit(|request| request.has_non_finite);
    "crashes-after-started" "malformed/non-finite" "run-pair": Flow(AcceptsNonFinite), Flow(ExitsAfterInvalidStart);
    "batch-bypasses-audit" "malformed/listed-batch" "run-pair":
        Flow(AcceptsBatches), SkipAudit(|request| request.is_batched);
    "crashes-on-invalid-params" "malformed/arguments" "protocol": Flow(CrashesOnInvalidParams);
    "validates-before-audit" "malformed/recorded" "server/malformed-recorded":
        Reject(-32602, Request::has_invalid_params);
    "input-is-not-an-object" "malformed/arguments" "record-shape":
        Started(|record, _| replace_wrapped_arguments(record, |wrapped| wrapped));
    "invalid-arguments-unredacted" "malformed/arguments" "redact-keys":
        Started(|record, request| replace_wrapped_arguments(record, |_| json!({"raw": request.arguments()})));
    "tool-is-not-a-string" "malformed/name" "record-shape":
        Started(|record, request| record["tool"] = request.params["name"].clone());
    "request-id-is-null" "malformed/id" "record-shape":
        Started(|record, request| if request.id.is_none() { record["request_id"] = Value::Null });
    "absent-client-is-null" "malformed/params" "record-shape":
        Flow(Stateless), Started(|record, request| record["client"] = request.handshake["clientInfo"].clone());
    "rejection-is-completed" "malformed/arguments" "outcome":
        Terminal(|record, request| if request.has_invalid_params() { record["event"] = "completed".into() });

    "omits-cancelled-terminal" "cancel/wait" "run-pair": Flow(OmitsCancelledTerminal);
    "omits-terminal-on-exception" "listed/raise" "run-pair":
        Terminal(|record, _| if record.get("error").is_some() { *record = Value::Null });
    "terminal-has-new-run-id" "listed/echo" "run-pair":
        Terminal(|record, _| record["run_id"] = replace_id_suffix(record, "0123456789abcdef"));
    "buffers-terminals" "listed/echo" "written-on-return": Flow(BuffersTerminals);
    "finishes-early" "listed/wait" "timestamp": Flow(FinishesEarly);
    "ignores-is-error" "listed/fail" "outcome":
        Terminal(|record, _| if record.get("output").is_some() { record["event"] = "completed".into() });
    "exception-is-interrupted" "listed/raise" "outcome":
        Terminal(|record, _| if record.get("error").is_some() { record["event"] = "interrupted".into() });
    "unknown-event-name" "listed/fail" "outcome": Line(|line| line.replace(r#""failed""#, r#""error""#));
    "is-error-always-false" "listed/fail" "optional-values":
        Terminal(|record, _| record["output"] = json!({"is_error": false}));
    "blocked-is-failed" "listed/guarded" "outcome-blocked":
        Terminal(|record, _| if record["event"] == "blocked" { record["event"] = "failed".into() });
    "blocked-is-executed" "listed/guarded" "outcome-blocked": Terminal(|record, _| record["executed"] = true.into());
    "omits-security-record" "listed/guarded" "security-links": Security(|record| *record = Value::Null);
    "omits-security-ids" "listed/guarded" "outcome-blocked":
        Terminal(|record, _| _ = record.as_object_mut().unwrap().remove("security_event_ids"));

    "duration-in-seconds" "listed/wait" "duration":
        Terminal(|record, _| record["duration_ms"] = (record["duration_ms"].as_f64().unwrap() / 1000.0).into());
    "timestamp-without-zone" "listed/echo" "timestamp": Line(|line| line.replace(r#"Z","#, r#"","#));
    "short-run-id" "listed/echo" "run-id-time":
        Started(|record, _| record["run_id"] = replace_id_suffix(record, "0a1b2c3d"));
    "run-id-from-clock-only" "overlap/identical" "run-id-unique":
        Started(|record, _| record["run_id"] = truncate_id_to_seconds(record));
    "version-as-string" "listed/echo" "record-shape": Started(|record, _| record["schema_version"] = "1".into());
    "interface-is-transport" "listed/echo" "interface": Started(|record, _| record["interface"] = "stdio".into());
    "id-as-json" "id/string" "optional-values":
        Started(|record, request| record["request_id"] = json!(request.id).to_string().into());
    "records-requested-version" "lifecycle/optional-fields" "optional-values":
        Flow(NegotiatesOlderVersion), Started(|record, _| record["protocol_version"] = "2025-11-25".into());
    "omits-client" "lifecycle/optional-fields" "optional-written":
        Started(|record, _| _ = record.as_object_mut().unwrap().remove("client"));

    "drops-nulls" "input/types" "input":
        Started(|record, _| record["input"].as_object_mut().unwrap().retain(|_, value| !value.is_null()));
    "drops-underscore-keys" "input/special-keys" "input":
        Started(|record, _| record["input"].as_object_mut().unwrap().retain(|key, _| !key.starts_with('_')));
    "adds-default-arguments" "listed/echo" "input": Started(|record, _| record["input"]["encoding"] = "utf-8".into());
    "truncates-long-text" "input/long" "input": Started(|record, _| edit_arguments(record, |value| {
        if let Value::String(text) = value { text.truncate(100_000) }
    }));
    "truncates-long-lists" "input/many-items" "input": Started(|record, _| edit_arguments(record, |value| {
        if let Value::Array(items) = value { items.truncate(1000) }
    }));
    "truncates-large-objects" "input/many-keys" "input": Started(|record, _| edit_arguments(record, |value| {
        if let Value::Object(members) = value { *members = std::mem::take(members).into_iter().take(1024).collect() }
    }));
    "arguments-override-fields" "input/record-fields" "tool-ledger": Started(|record, request| {
        if let Some(tool) = request.arguments().get("tool") { record["tool"] = tool.clone() }
    });
    "source-is-always-the-tool" "source/data" "source-reference":
        Started(|record, request| record["source_reference"] = request.tool().into());
    "source-skips-empty-path" "source/empty" "source-reference": Started(|record, request| {
        if record["source_reference"] == "" { record["source_reference"] = request.arguments()["data_path"].clone() }
    });

    "keeps-falsy-credentials" "redact/falsy" "redact-keys":
        Started(|record, request| restore_arguments(record, request, |value| value == 0 || value == false));
    "url-scheme-is-case-sensitive" "redact/url-forms" "redact-urls": Started(|record, request| {
        restore_arguments(record, request, |value| value.as_str().is_some_and(|text| text.starts_with("HTTP")))
    });
    "logs-arguments" "redact/keys" "redact-keys": Flow(LogsArguments);
    "redacts-only-top-level" "redact/nested" "redact-keys":
        Started(|record, request| limit_redaction(record, request, 1));
    "redacts-to-depth-32" "redact/deep" "redact-keys": Started(|record, request| limit_redaction(record, request, 32));
    "source-is-unredacted" "redact/url-as-source" "redact-urls": Started(|record, request| {
        if let Some(path) = request.arguments().get("data_path") { record["source_reference"] = path.clone() }
    });
    "error-repeats-arguments" "redact/echo" "redact-embedded": Terminal(|record, request| {
        if record.get("error").is_some() { record["error"]["message"] = request.arguments().to_string().into() }
    });

    "one-ledger-for-all-tools" "listed/echo" "tool-ledger": Ledger(|_, _| "calls.jsonl".into());
    "lowercases-ledger-names" "tool-name/capitals" "tool-ledger":
        Ledger(|tool, _| ledger_file_name(&tool.to_lowercase()));
    "failures-in-own-ledger" "listed/fail" "tool-ledger":
        Ledger(|tool, record| ledger_file_name(if record["event"] == "failed" { "errors" } else { tool }));
    "rejects-dotted-names" "tool-name/dot" "tool-name-recorded": Reject(-32602, |request| request.tool().contains('.'));
    "rejects-names-over-64" "tool-name/longest" "tool-name-recorded":
        Reject(-32602, |request| request.tool().len() > 64);
    "name-is-path" "tool-name/parent" "tool-name-contained": Ledger(|tool, _| format!("{tool}.jsonl"));
    "checks-only-for-parent" "tool-name/absolute" "tool-name-contained":
        Ledger(|tool, _| format!("{}.jsonl", tool.replace("..", "_")));
    "security-is-not-reserved" "tool-name/security" "tool-name-contained":
        Ledger(|tool, _| format!("{}.jsonl", tool.replace(['/', '\\'], "_")));
    "takes-base-name-after-check" "tool-name/path-to-security" "tool-name-contained": Ledger(|tool, _| match tool {
        "security" => ledger_file_name(tool),
        _ => format!("{}.jsonl", tool.rsplit('/').next().unwrap()),
    });

    "truncates-on-start" "lifecycle/restart" "append-only": Flow(TruncatesOnStart);
    "rotates-ledgers" "lifecycle/restart" "append-only": Flow(RotatesLedgers);
    "rewrites-started" "listed/wait" "append-only": Flow(RewritesStarted);
    "writes-in-pieces" "overlap/many" "line-json": Flow(WritesInPieces);
    #[cfg(unix)]
    "world-readable" "lifecycle/owner-only" "owner-only": Flow(WorldReadable);
}

fn replace_wrapped_arguments(record: &mut Value, build_input: impl Fn(Value) -> Value) {
    if let Some(wrapped) = record["input"].get("arguments").cloned() {
        record["input"] = build_input(wrapped);
    }
}

fn replace_id_suffix(record: &Value, suffix: &str) -> Value {
    format!("{}_{suffix}", record["run_id"].as_str().unwrap().split('_').next().unwrap()).into()
}

fn truncate_id_to_seconds(record: &Value) -> Value {
    format!("{}000000Z_{:016}", &record["run_id"].as_str().unwrap()[..15], 0).into()
}

fn edit_arguments(record: &mut Value, edit: fn(&mut Value)) {
    record["input"].as_object_mut().unwrap().values_mut().for_each(edit);
}

fn restore_arguments(record: &mut Value, request: &Request, is_restored: fn(&Value) -> bool) {
    for (key, value) in request.arguments().as_object().into_iter().flatten().filter(|(_, value)| is_restored(value)) {
        record["input"][key] = value.clone();
    }
}

fn limit_redaction(record: &mut Value, request: &Request, max_depth: usize) {
    restore_below_depth(&mut record["input"], request.arguments(), max_depth);
}

/// Replaces each collection at `depth` in `redacted` with its original.
fn restore_below_depth(redacted: &mut Value, original: &Value, depth: usize) {
    match redacted {
        Value::Object(_) | Value::Array(_) if depth == 0 => *redacted = original.clone(),
        Value::Object(members) => {
            members.iter_mut().for_each(|(key, value)| restore_below_depth(value, &original[key], depth - 1));
        }
        Value::Array(items) => {
            items
                .iter_mut()
                .enumerate()
                .for_each(|(index, item)| restore_below_depth(item, &original[index], depth - 1));
        }
        _ => {}
    }
}
