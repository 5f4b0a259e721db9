//! Detects calls despite parser differentials. A server's parser may match keys case-insensitively, stop
//! at a NUL, or keep the first duplicate key, so a message is a call if any such parser would read it as one.

use auditline::json::{Json, Type};

use super::repair::unescape_text;
use crate::protocol::CallKind;

/// A message that a server may parse as a `tools/call`, a `resources/read` or a `prompts/get`.
pub(super) struct CallRequest<'a> {
    pub kind: CallKind,
    pub id: Option<Json<'a>>,
    pub params: Json<'a>,
    pub is_ambiguous: bool,
}

impl<'a> CallRequest<'a> {
    pub fn from_json(message: &'a Json<'_>) -> Option<Self> {
        let ([id, method, params], is_ambiguous) = get_members_loosely(message, ["id", "method", "params"]);
        let exact_kind = method.as_ref()?.as_text().and_then(|method| CallKind::from_method(&method.decode()));
        let find_in_duplicates = || {
            let methods = message.members().filter(|(key, _)| matches_loosely(&key.decode(), "method"));
            methods.filter_map(|(_, method)| find_loose_kind(&method)).next()
        };
        let kind = exact_kind
            .or_else(|| find_loose_kind(method.as_ref()?))
            .or_else(|| is_ambiguous.then(find_in_duplicates)?)?;
        let is_ambiguous = is_ambiguous || exact_kind.is_none();
        Some(Self { kind, id, params: params.unwrap_or(Json::NULL), is_ambiguous })
    }
}

/// Counts the occurrences of the methods of calls in `bytes`, ignoring case, escapes and NULs.
pub(super) fn count_call_mentions(bytes: &[u8]) -> usize {
    let folded = fold_text(bytes);
    CallKind::ALL.into_iter().map(|kind| folded.matches(kind.get_method()).count()).sum()
}

fn fold_text(bytes: &[u8]) -> String {
    unescape_text(bytes).chars().filter(|&character| character != '\\').map(fold_case).collect()
}

/// JavaScript coerces `["tools/call"]` to a string when it looks up a handler.
fn find_loose_kind(method: &Json<'_>) -> Option<CallKind> {
    CallKind::ALL.into_iter().find(|kind| match method.as_text() {
        Some(method) => matches_loosely(&method.decode(), kind.get_method()),
        None => method.kind() == Type::Array && fold_text(method.as_str().as_bytes()).contains(kind.get_method()),
    })
}

/// Returns the last exact match of each key, or else its last loose match, and whether parsers could disagree.
pub fn get_members_loosely<'a, const N: usize>(object: &'a Json<'_>, keys: [&str; N]) -> ([Option<Json<'a>>; N], bool) {
    let (mut values, mut was_exact, mut is_ambiguous) = ([const { None }; N], [false; N], false);
    for (key, value) in object.members() {
        let key = key.decode();
        let exact = keys.iter().position(|expected| *expected == key);
        let Some(index) = exact.or_else(|| keys.iter().position(|expected| matches_loosely(&key, expected))) else {
            continue;
        };
        is_ambiguous |= exact.is_none() || values[index].is_some();
        if exact.is_some() || !was_exact[index] {
            (values[index], was_exact[index]) = (Some(value), exact.is_some());
        }
    }
    (values, is_ambiguous)
}

pub(super) fn matches_loosely(actual: &str, expected: &str) -> bool {
    actual.trim().chars().take_while(|&character| character != '\0').map(fold_case).eq(expected.chars().map(fold_case))
}

/// Go folds U+017F (long s) to `s`. The only other such letter is `k`, which no compared name contains.
fn fold_case(character: char) -> char {
    if character == 'ſ' { 's' } else { character.to_ascii_lowercase() }
}
