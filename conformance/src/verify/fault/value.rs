//! Faults in a value that must equal its golden value.

use auditline::json::{Json, Type};

use crate::verify::diff::{Difference, FieldPath};
use crate::verify::text::{HttpUrl, REDACTED, list_pattern_parts};

pub fn describe_difference(difference: &Difference<'_>) -> String {
    let is_nested = !matches!(difference.field_path, FieldPath::Field(_));
    let (expected, found) = match (difference.expected, difference.found) {
        (Some(expected), Some(found)) => (expected, found),
        (_, None) => return if is_nested { "lacks a member" } else { "is missing" }.into(),
        (None, Some(_)) if is_nested => return "has a member that its call did not supply".into(),
        (None, Some(found)) if found.kind() == Type::Null => return "is null; expected the field to be omitted".into(),
        (None, Some(_)) => return "is written, but its call did not supply it".into(),
    };
    let count_markers = |value: &Json<'_>| value.as_text().map_or(0, |text| text.decode().matches(REDACTED).count());
    let parts = list_pattern_parts(expected);
    match expected.kind() {
        _ if parts == [REDACTED] => "has a credential that is not replaced with `[REDACTED]`",
        _ if count_markers(found) > count_markers(expected) => "has `[REDACTED]` in place of data that is no secret",
        kind if kind != found.kind() && is_nested => "has a value of the wrong type",
        kind if kind != found.kind() => return describe_type(kind, found),
        Type::Array if found.items().count() < expected.items().count() => "has an array with too few items",
        Type::Array => "has an array with too many items",
        Type::Number if difference.is_rounding() => "has a number that is rounded to a double",
        Type::Number => "has the wrong number",
        Type::String => describe_string(&parts, &found.as_text().unwrap_or_default().decode()),
        _ => return format!("has {found}; expected {expected}"),
    }
    .into()
}

/// `found` is not of the type `expected`.
pub fn describe_type(expected: Type, found: &Json<'_>) -> String {
    let format_type = |kind| match kind {
        Type::Null => "null",
        Type::Bool => "a boolean",
        Type::Number => "a number",
        Type::String => "a string",
        Type::Array => "an array",
        Type::Object => "an object",
    };
    format!("is {}; expected {}", format_type(found.kind()), format_type(expected))
}

fn describe_string(expected_parts: &[String], found: &str) -> &'static str {
    let [expected] = expected_parts else { return "has a string that is changed beyond redaction" };
    if let Some((expected, found)) = HttpUrl::parse(expected).zip(HttpUrl::parse(found)) {
        return if found.has_removable_parts {
            "keeps the credentials, query or fragment of a URL"
        } else if found.origin != expected.origin {
            "has a URL whose scheme, host or port is changed"
        } else {
            "has a URL whose path is changed"
        };
    }
    if found == expected.trim() {
        "has a string whose surrounding whitespace is removed"
    } else if found.to_lowercase() == expected.to_lowercase() {
        "has a string whose letter case is changed"
    } else if !found.is_empty() && expected.starts_with(found.trim_end_matches(['.', '…'])) {
        "has a truncated string"
    } else if found.contains(char::REPLACEMENT_CHARACTER) {
        "has U+FFFD in place of a character"
    } else {
        "has the wrong string"
    }
}
