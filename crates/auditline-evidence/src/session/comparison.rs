//! Compares two definitions by meaning: key order, spacing and escapes do not count.

use auditline::json::{Json, Type};
use auditline_util::escape_pointer_segment;
use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;

/// Each level scans its values again, so deeper values are compared whole.
const MAX_DEPTH: usize = 16;
/// Each change repeats its pointer, so the values below a longer one are compared whole.
const MAX_POINTER_BYTES: usize = 256;

/// One value that differs between two definitions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct FieldChange {
    /// The value's JSON Pointer in the definition, such as `/description`.
    pub pointer: String,
    /// The previous value. Absent if the field was added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<Json<'static>>,
    /// The current value. Absent if the field was removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new: Option<Json<'static>>,
}

/// The innermost values that differ, in the order of `new` and then of `old`. Arrays of different lengths differ whole.
pub fn compare_definitions(old: &Json<'_>, new: &Json<'_>) -> Vec<FieldChange> {
    let mut changes = Vec::new();
    compare_values(String::new(), 0, Some(old.borrowed()), Some(new.borrowed()), &mut changes);
    changes
}

fn compare_values(
    pointer: String,
    depth: usize,
    old: Option<Json<'_>>,
    new: Option<Json<'_>>,
    changes: &mut Vec<FieldChange>,
) {
    if let (Some(old), Some(new)) = (&old, &new) {
        if old.tokens().map(|(_, token)| token).eq(new.tokens().map(|(_, token)| token)) {
            return;
        }
        let can_descend = depth < MAX_DEPTH && pointer.len() < MAX_POINTER_BYTES && old.kind() == new.kind();
        let mut compare_children = |key: &str, old, new| {
            compare_values(format!("{pointer}/{}", escape_pointer_segment(key)), depth + 1, old, new, changes);
        };
        if can_descend && old.kind() == Type::Object {
            let mut unmatched: HashMap<_, _> = old.members().collect();
            new.members().for_each(|(key, value)| compare_children(&key.decode(), unmatched.remove(&key), Some(value)));
            let removed = old.members().filter(|(key, _)| unmatched.contains_key(key));
            return removed.for_each(|(key, value)| compare_children(&key.decode(), Some(value), None));
        }
        if can_descend && old.kind() == Type::Array && old.items().count() == new.items().count() {
            let pairs = old.items().zip(new.items()).enumerate();
            return pairs.for_each(|(index, (old, new))| compare_children(&index.to_string(), Some(old), Some(new)));
        }
    }
    changes.push(FieldChange { pointer, old: old.map(Json::into_owned), new: new.map(Json::into_owned) });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compare(old: &str, new: &str) -> Vec<String> {
        let format_value = |value: Option<Json<'_>>| value.map_or("absent".to_owned(), |value| value.to_string());
        let changes = compare_definitions(&Json::parse(old).unwrap(), &Json::parse(new).unwrap());
        changes
            .into_iter()
            .map(|it| format!("{} {} {}", it.pointer, format_value(it.old), format_value(it.new)))
            .collect()
    }

    #[test]
    fn spelling_is_no_change() {
        assert_eq!(
            compare(r#"{"a":"é","b":[{"x":1,"y":2}]}"#, r#"{"b": [{"y":2.0,"x":1}], "\u0061":"\u00e9"}"#),
            [""; 0]
        );
    }

    #[test]
    fn innermost_changes_are_listed_with_both_values() {
        let old = r#"{"gone":null,"s":{"a/b":{"d":"x"},"required":["a"]},"arguments":[{"n":1}],"t":{}}"#;
        let new = r#"{"s":{"a/b":{"d":"y"},"c":{"d":1},"required":["a","c"]},"arguments":[{"n":2}],"t":[]}"#;
        let expected = [
            r#"/s/a~1b/d "x" "y""#,
            r#"/s/c absent {"d":1}"#,
            r#"/s/required ["a"] ["a","c"]"#,
            "/arguments/0/n 1 2",
            "/t {} []",
            "/gone null absent",
        ];
        assert_eq!(compare(old, new), expected);
    }

    #[test]
    fn change_below_the_depth_limit_is_found() {
        let nest = |value| format!("{}{value}{}", "[".repeat(1000), "]".repeat(1000));
        assert_eq!(compare(&nest(1), &nest(2)).len(), 1);
    }
}
