//! Personal keys inside text: `surname=Ng`, `Date of birth: 1 May 1980`, and JSON or Python
//! dictionaries that a message quotes.

use std::ops::Range;

use auditline::redact::scan::{is_in_list, skip_backward, skip_forward};

use super::keys::KeyClassifier;
use super::matches::{Category, PersonalMatch};
use super::treatment::Treatment;
use super::words::has_only_common_words;

/// The maximum length of a key before its separator. The bound keeps the search linear.
const MAX_KEY_LENGTH: usize = 64;
const MAX_DESCRIPTION_WORDS: usize = 8;

/// Finds the value after the `:` or `=` at offset `at`, if a personal key precedes it.
pub(super) fn find_value_after(text: &[u8], at: usize, classifier: &mut KeyClassifier) -> Option<PersonalMatch> {
    let before = &text[at.saturating_sub(MAX_KEY_LENGTH)..at];
    // A URL, a drive, a module path, a time or a comparison.
    let is_other_syntax = matches!(
        (before.last()?, text[at], text.get(at + 1)?),
        (_, b':', b'/' | b':') | (b'0'..=b'9', b':', b'0'..=b'9') | (_, _, b'=')
    );
    if is_other_syntax {
        return None;
    }
    let is_quoted = matches!(before.trim_ascii_end(), [.., b'"' | b'\'']);
    let (category, is_entity) = classify_preceding_key(before.trim_ascii_end(), is_quoted, classifier)?;
    let start = skip_forward(text, at + 1, |byte| byte == b' ');
    let quote = skip_forward(text, start, |byte| byte == b'\\');
    let is_prose = text[at] == b':' && !is_quoted;
    let range = match *text.get(quote)? {
        b'"' | b'\'' => find_quoted_value(text, start, quote),
        b'[' | b'{' if is_entity || text[start..].starts_with(auditline::redact::MARKER.as_bytes()) => return None,
        b'[' | b'{' => find_bracketed_value(text, start),
        // After `email:` in prose, only the pattern rules apply.
        _ if is_prose && (is_entity || !matches!(category, Category::Personal | Category::User)) => return None,
        // In `near "user": syntax error`, the quoted word is not a key.
        next if is_quoted && text[at] == b':' && next.is_ascii_alphabetic() => return None,
        _ if is_prose && category == Category::Personal => {
            start..skip_forward(text, start, |byte| !b",;\r\n\"})".contains(&byte))
        }
        // `generate phone = 1` is code.
        _ if text[at] == b'=' && start > at + 1 => return None,
        _ => start..skip_forward(text, start, |byte| !byte.is_ascii_whitespace() && !b",;&\"'})]".contains(&byte)),
    };
    let value = &text[range.clone()];
    let is_empty_or_redacted = value.is_empty() || is_in_list("true false null none [redacted] [] {}", value);
    // `username: Field required` describes the value instead of giving it.
    let is_description = is_prose && has_only_common_words(value, MAX_DESCRIPTION_WORDS);
    (!is_empty_or_redacted && !is_description).then(|| PersonalMatch::from_context(range, category))
}

/// Returns the category of the key at the end of `before`, and whether the key is a [`Treatment::Entity`].
fn classify_preceding_key(before: &[u8], is_quoted: bool, classifier: &mut KeyClassifier) -> Option<(Category, bool)> {
    let end = skip_backward(before, before.len(), |byte| is_quoted && b"\"'\\".contains(&byte));
    let is_key_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte) || !byte.is_ascii();
    let word = skip_backward(before, end, is_key_byte);
    let phrase = skip_backward(before, end, |byte| is_key_byte(byte) || byte == b' ');
    // Excludes the letter of a literal escape such as `\n`.
    let unescaped = word + usize::from(word < end && before[..word].ends_with(b"\\"));
    [phrase, unescaped].into_iter().find_map(|start| match classifier.classify(&before[start..end]) {
        Treatment::Personal(category) => Some((category, false)),
        Treatment::Entity(category) => Some((category, true)),
        _ => None,
    })
}

/// Returns the content range of a string literal whose opening quote is escaped by the backslashes in `start..quote`.
fn find_quoted_value(text: &[u8], start: usize, quote: usize) -> Range<usize> {
    let (inside, escapes) = (quote + 1, quote - start);
    let closes = |&at: &usize| at - skip_backward(text, at, |byte| byte == b'\\') == escapes;
    let close = memchr::memchr_iter(text[quote], &text[inside..]).map(|offset| inside + offset).find(closes);
    inside..close.map_or(text.len(), |at| at - escapes)
}

/// A value without a closing bracket is treated as truncated, and extends to the end of `text`.
fn find_bracketed_value(text: &[u8], start: usize) -> Range<usize> {
    let mut depth = 0_isize;
    let closes = |byte: &u8| {
        depth += isize::from(b"[{".contains(byte)) - isize::from(b"]}".contains(byte));
        depth == 0
    };
    start..text[start..].iter().position(closes).map_or(text.len(), |last| start + last + 1)
}
