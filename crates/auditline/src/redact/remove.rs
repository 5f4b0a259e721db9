//! Redacts a value repeatedly until no secret remains.

use std::borrow::Cow;

use super::duplicate_keys::number_duplicate_keys;
use super::search::Search;
use super::secret::{Secret, replace};
use crate::json::{Json, Text};

/// Removing a secret can join the surrounding text into another. The limit keeps redaction linear. Text that is
/// constructed to exceed it stays partly redacted, since replacing all of it would let a caller hide an action.
const MAX_PASSES: usize = 8;

/// Returns `value` with its secrets redacted. Keys that differed only in a secret are numbered: `key (2)`.
pub fn json<'a>(value: &'a Json<'_>) -> Json<'a> {
    redact_json(Search::BUILT_IN, value)
}

pub(super) fn redact_json<'a>(search: Search<'_>, value: &'a Json<'_>) -> Json<'a> {
    redact_json_with(value, |value| search.find(value))
}

pub(super) fn redact_json_with<'a>(value: &'a Json<'_>, find: impl Fn(&Json<'_>) -> Vec<Secret>) -> Json<'a> {
    let mut redacted = value.borrowed();
    for _ in 0..MAX_PASSES {
        let secrets = find(&redacted);
        if secrets.is_empty() {
            break;
        }
        redacted = number_duplicate_keys(Json::from_valid(replace(redacted.as_str(), &secrets)));
    }
    redacted
}

/// Returns the JSON `string` with its secrets redacted.
pub fn string<'a>(string: &'a Text<'_>) -> Text<'a> {
    redact_string(Search::BUILT_IN, string)
}

pub(super) fn redact_string<'a>(search: Search<'_>, string: &'a Text<'_>) -> Text<'a> {
    Text::from_escaped(redact_repeatedly(string.escaped(), |escaped| {
        search.find_in_string(&Text::from_escaped(escaped))
    }))
}

/// Returns the plain `text` with its secrets redacted.
///
/// ```
/// assert_eq!(auditline::redact::text("login --password hunter2 -v"), "login --password [REDACTED] -v");
/// ```
pub fn text(text: &str) -> Cow<'_, str> {
    redact_text(Search::BUILT_IN, text)
}

pub(super) fn redact_text<'a>(search: Search<'_>, text: &'a str) -> Cow<'a, str> {
    redact_repeatedly(text, |text| search.find_in_decoded(text.as_bytes()))
}

fn redact_repeatedly(text: &str, find: impl Fn(&str) -> Vec<Secret>) -> Cow<'_, str> {
    let mut redacted = Cow::Borrowed(text);
    for _ in 0..MAX_PASSES {
        match find(&redacted).as_slice() {
            [] => break,
            secrets => redacted = replace(&redacted, secrets).into(),
        }
    }
    redacted
}
