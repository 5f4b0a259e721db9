//! Lexical helpers that the rules share.

use std::ops::Range;

use memchr::memmem;

use super::scan::{is_in_list, skip_backward, skip_forward};
use super::secret::MARKER;

/// The number of bytes that a rule may read before it accepts or rejects a match. The bound keeps the search linear.
pub(super) const MAX_LOOKAHEAD: usize = 512;

/// Returns at most [`MAX_LOOKAHEAD`] bytes of `text`, starting at `from`.
pub(super) fn slice_lookahead(text: &[u8], from: usize) -> &[u8] {
    &limit_lookahead(text, from)[from..]
}

/// Truncates `text` [`MAX_LOOKAHEAD`] bytes after `from`, so that offsets stay valid.
pub(super) fn limit_lookahead(text: &[u8], from: usize) -> &[u8] {
    &text[..text.len().min(from + MAX_LOOKAHEAD)]
}

/// Returns the part of the current line before `end`, up to [`MAX_LOOKAHEAD`] bytes.
pub(super) fn slice_line_before(text: &[u8], end: usize) -> &[u8] {
    let window = &text[end.saturating_sub(MAX_LOOKAHEAD)..end];
    &window[memchr::memrchr(b'\n', window).map_or(0, |at| at + 1)..]
}

/// Returns the offset of the next line feed, or the length of `text`.
pub(super) fn find_line_end(text: &[u8], from: usize) -> usize {
    memchr::memchr(b'\n', &text[from..]).map_or(text.len(), |at| from + at)
}

pub(super) fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

pub(super) fn is_quote(byte: u8) -> bool {
    byte == b'"' || byte == b'\''
}

pub(super) fn is_identifier_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

pub(super) fn is_token_byte(byte: u8) -> bool {
    is_identifier_byte(byte) || byte == b'-'
}

pub(super) fn skip_blanks(text: &[u8], from: usize) -> usize {
    skip_forward(text, from, is_blank)
}

pub(super) fn skip_whitespace(text: &[u8], from: usize) -> usize {
    skip_forward(text, from, |byte| byte.is_ascii_whitespace())
}

/// Returns the offset after `expected`, if `text` has it at `at` in any ASCII case.
pub(super) fn skip_prefix(text: &[u8], at: usize, expected: &str) -> Option<usize> {
    let end = at + expected.len();
    text.get(at..end)?.eq_ignore_ascii_case(expected.as_bytes()).then_some(end)
}

/// Returns the offset after the word at `at` and the whitespace around it, if the word is in `list`.
pub(super) fn skip_keyword(text: &[u8], at: usize, list: &str) -> Option<usize> {
    let start = skip_whitespace(text, at);
    let end = skip_forward(text, start, is_identifier_byte);
    is_in_list(list, &text[start..end]).then(|| skip_whitespace(text, end))
}

/// Returns `range` without the whitespace at both ends.
pub(super) fn trim_range(text: &[u8], range: Range<usize>) -> Range<usize> {
    let start = skip_whitespace(&text[..range.end], range.start);
    start..start + skip_backward(&text[start..], range.end - start, |byte| byte.is_ascii_whitespace())
}

pub(super) fn contains(text: &[u8], needle: &str) -> bool {
    memmem::find(text, needle.as_bytes()).is_some()
}

/// Whether `value` is empty, already masked, or as a whole a variable or a template field.
pub(super) fn is_placeholder(value: &[u8]) -> bool {
    let is_variable = |name: &[u8]| {
        let stem = &name[..skip_backward(name, name.len(), |byte| byte.is_ascii_digit())];
        stem.iter().all(|&byte| byte.is_ascii_alphabetic() || b"_:.".contains(&byte)) && name.len() - stem.len() <= 2
            || name.contains(&b'_') && name.iter().all(|&byte| is_identifier_byte(byte) && !byte.is_ascii_lowercase())
    };
    let is_field = |name: &[u8]| name.split(|byte| b"- {}".contains(byte)).all(is_variable);
    match value {
        [b'$' | b'#', b'{', name @ .., b'}'] | [b'{', name @ .., b'}'] | [b'<', name @ .., b'>'] => is_field(name),
        [b'%', b'(', name @ .., b')', b's'] | [b'%', name @ .., b'%'] | [b'$', name @ ..] => is_variable(name),
        [b'%', b's' | b'v' | b'q' | b'r' | b'd'] => true,
        _ => value == MARKER.as_bytes() || value == b"REDACTED" || value.iter().all(|byte| b"*.?".contains(byte)),
    }
}
