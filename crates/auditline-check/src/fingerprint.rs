//! Identifies a finding at its file and line independently of the wording of its message.
//!
//! A fingerprint is `rule[/cause][:extent][@run_id]`. The extent is a count, a digest or a field that changes with further
//! damage at the same line, so that a baseline does not accept that too. Users' baselines store fingerprints:
//! never change a cause or the meaning of an extent.

use std::fmt::Display;

pub(crate) fn format_fingerprint(rule: &str, cause: &str, extent: &str, run_id: Option<impl Display>) -> String {
    let run_id = run_id.map(|id| id.to_string()).unwrap_or_default();
    let parts = [("", rule), ("/", cause), (":", extent), ("@", &run_id)];
    parts.into_iter().filter(|(_, part)| !part.is_empty()).flat_map(<[_; 2]>::from).collect()
}

/// The rule, a phrase of the message that a version 1 baseline stored, and the cause that it stands for.
const V1_CAUSES: &[(&str, &str, &str)] = &[
    ("torn-line", "appended to a torn line", "appended"),
    ("torn-line", "NUL bytes", "nul-bytes"),
    ("not-json", "a newline is missing", "missing-newline"),
    ("not-json", "UTF-", "encoding"),
    ("not-json", "not a JSON object", "not-an-object"),
    ("not-json", "`NaN`", "non-finite"),
    ("over-limit", "MiB", "size"),
    ("over-limit", "nesting", "depth"),
    ("unsupported-version", "is missing", "missing"),
    ("missing-object", "neither an object nor a record", "unrecorded"),
    ("clock-back", "the decision is", "decision"),
    ("false-success", "`executed` is false", "not-executed"),
    ("false-success", "its result is an error", "error-result"),
    ("false-success", "has an `error`", "error"),
    ("doubtful-failure", "`executed` is false", "not-executed"),
    ("doubtful-failure", "has a good result", "no-error"),
    ("blocked-fields", "`executed` is true", "executed"),
    ("blocked-fields", "lists no security id", "no-link"),
    ("blocked-fields", "does not say", "no-executed"),
    ("blocked-mismatch", "none of its decisions", "no-blocking-decision"),
    ("blocked-mismatch", "is not `blocked`", "not-blocked"),
    ("stata-did-not-run", "its execution failed", "execution-failed"),
    ("stata-did-not-run", "has no snapshot", "no-snapshot"),
    ("snapshot-fields", "`sha256_prefix`", "prefix"),
    ("snapshot-fields", "`snapshot_path`", "path"),
    ("snapshot-fields", "`size_bytes`", "size"),
    ("snapshot-mismatch", "does not end in", "path"),
    ("snapshot-mismatch", "name other bytes", "digest"),
    ("snapshot-unmatched", "has no record", "no-record"),
    ("snapshot-unmatched", "do not name", "no-artifacts"),
    ("snapshot-unmatched", "`snapshot_reused` differs", "reused"),
];

/// Converts one of the `faults` of the entry `id` in a version 1 baseline, which is a message, to a fingerprint.
pub fn migrate_v1_fault(id: &str, fault: &str) -> String {
    let rule = id.split(' ').next().unwrap_or_default();
    let with_run = fault.strip_suffix(')').and_then(|fault| fault.rsplit_once(" (run "));
    let (message, run_id) = with_run.map_or((fault, None), |(message, run_id)| (message, Some(run_id)));
    let cause = V1_CAUSES.iter().find(|&&(id, phrase, _)| id == rule && message.contains(phrase));
    let find_word_after = |phrase| message.rsplit_once(phrase).and_then(|(_, rest)| rest.split([' ', '.']).next());
    let count_all = |phrase| find_word_after(phrase).and_then(|more| more.parse().ok()).unwrap_or(0_u64) + 1;
    let extent = match rule {
        "record-shape" | "debug-shape" => {
            message.split_once("record: `").and_then(|(_, rest)| rest.split('`').next()).unwrap_or_default().to_owned()
        }
        "changed-object" => find_word_after("theirs is ").unwrap_or_default().to_owned(),
        "missing-object" => find_word_after("snapshot/objects/").unwrap_or_default().to_owned(),
        "missing-decision" => find_word_after("lacks ").unwrap_or_default().to_owned(),
        "unlisted-decision" => count_all("omits this decision and ").to_string(),
        "credential-in-clear" | "suspected-secret" => count_all("the line has ").to_string(),
        "wrong-ledger" => message.split(' ').next().and_then(|word| word.parse().ok()).unwrap_or(1_u64).to_string(),
        _ => String::new(),
    };
    format_fingerprint(rule, cause.map_or("", |&(.., cause)| cause), &extent, run_id)
}
