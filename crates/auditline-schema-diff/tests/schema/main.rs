//! Tests of schema comparison.

mod brute_force;
mod definitions;
mod directories;
mod edits;
mod pairs;
mod records;

use auditline_schema_diff::{Change, Compatibility, Effect, compare_values};
use serde_json::Value;

/// Compares two schemas, and validates each witness against both.
fn compare_and_validate(old: &Value, new: &Value) -> Vec<Change> {
    let changes = compare_values(old, new).unwrap_or_else(|error| panic!("{old} to {new}: {error:#}"));
    for change in changes.iter().filter(|change| change.verdict == Compatibility::Breaking) {
        let witness = change.witness.as_ref().expect("a breaking change has a witness");
        let is_new = change.effect == Effect::OldReadersReject;
        let verdicts = (jsonschema::is_valid(old, witness), jsonschema::is_valid(new, witness));
        assert_eq!(verdicts, (!is_new, is_new), "{old} to {new}: {witness}");
    }
    changes
}

/// Returns `compatible`, `undecided`, or what breaks: `records`, `readers`, `both`, or `closes` if only records with
/// undeclared fields do.
fn classify_change(old: &Value, new: &Value) -> &'static str {
    let changes = compare_and_validate(old, new);
    let has = |effect, verdict| changes.iter().any(|change| change.effect == effect && change.verdict == verdict);
    match (has(Effect::OldRecordsFail, Compatibility::Breaking), has(Effect::OldReadersReject, Compatibility::Breaking))
    {
        (true, true) => "both",
        (true, false) => "records",
        (false, true) => "readers",
        _ if Compatibility::from_changes(&changes) == Compatibility::Undecided => "undecided",
        _ if has(Effect::UndeclaredFieldsFail, Compatibility::Breaking) => "closes",
        _ => "compatible",
    }
}
