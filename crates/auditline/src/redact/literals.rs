//! Reads one value from text. A value never extends over a delimiter that could start another command.

use std::ops::Range;

use super::scan::{is_in_list, skip_backward, skip_forward};
use super::syntax::{is_blank, is_identifier_byte, is_placeholder, is_quote, is_token_byte, limit_lookahead};
use super::values::{Requirement, contains_command, is_program_like, is_random};

/// A string literal.
pub(super) struct Quoted {
    /// The range between the quotes, or up to the end of the line or the lookahead.
    pub content: Range<usize>,
    /// The offset after the closing quote, if there is one.
    pub end: Option<usize>,
}

/// Parses the string literal at `start`. It may have a prefix such as `b` or `N`, and its quotes may be escaped.
pub(super) fn parse_quoted(text: &[u8], start: usize) -> Option<Quoted> {
    let text = limit_lookahead(text, start);
    let prefix_end = start + usize::from(b"bfruBNEL@$".contains(text.get(start)?));
    let open = skip_forward(text, prefix_end, |byte| byte == b'\\');
    let quote = text.get(open).copied().filter(|&byte| is_quote(byte))?;
    let (level, mut escapes) = (open - prefix_end, 0);
    let mut at = open + 1;
    while let Some(&byte) = text.get(at).filter(|&&byte| byte != b'\n') {
        let is_sql_end = || quote == b'\'' && level == 0 && continues_sql_row(&text[at + 1..]);
        if byte == quote && (escapes % (2 * level + 2) == level || is_sql_end()) {
            // SQL and CSV double a quote inside a literal.
            if level > 0 || at == open + 1 || text.get(at + 1) != Some(&quote) {
                return Some(Quoted { content: open + 1..at - level, end: Some(at + 1) });
            }
            at += 1;
        }
        escapes = if byte == b'\\' { escapes + 1 } else { 0 };
        at += 1;
    }
    Some(Quoted { content: open + 1..at, end: None })
}

/// Whether `rest` is the next value or the end of a row. Standard SQL has no backslash escapes, so the quote before
/// it then closes a literal such as `'C:\'`.
fn continues_sql_row(rest: &[u8]) -> bool {
    match rest {
        [b')'] | [b')', b',' | b';' | b'\n', ..] => true,
        [b',', b' ', value @ ..] | [b',', value @ ..] => match value {
            [b'\'', first, ..] => !b",);".contains(first),
            _ => {
                let length = skip_forward(value, 0, |byte| byte.is_ascii_digit() || b"NULnul.-".contains(&byte));
                length > 0 && matches!(value.get(length), Some(b',' | b')'))
            }
        },
        _ => false,
    }
}

/// Returns the range of the quoted or unquoted value at `start`, if it meets `requirement`.
pub(super) fn find_value(text: &[u8], start: usize, requirement: Requirement) -> Option<Range<usize>> {
    match parse_quoted(text, start) {
        Some(quoted) => find_in_quoted(text, quoted, requirement),
        None => find_unquoted(text, start, requirement),
    }
}

/// Returns the content range of the string literal at `start`, if it meets `requirement`.
pub(super) fn find_quoted(text: &[u8], start: usize, requirement: Requirement) -> Option<Range<usize>> {
    find_in_quoted(text, parse_quoted(text, start)?, requirement)
}

fn find_in_quoted(text: &[u8], quoted: Quoted, requirement: Requirement) -> Option<Range<usize>> {
    // In `"password=" + a + "b"`, the first quote closes a string and the second opens one.
    let is_closed = quoted.end.is_some_and(|end| !text.get(end).copied().is_some_and(is_identifier_byte));
    let content = &text[quoted.content.clone()];
    let is_concatenation =
        matches!(content, [b'+' | b',' | b'.' | b')', .., b'+' | b',' | b'.' | b'('] | [b',' | b')', b' ', ..]);
    match is_closed && !is_concatenation && !contains_command(content) {
        true => requirement.accepts(content).then_some(quoted.content),
        false => find_first_word(text, quoted.content.start, requirement),
    }
}

/// Returns the range of `content`, whose end is known, or else of its first word, if that meets `requirement`.
pub(super) fn find_in_range(text: &[u8], content: Range<usize>, requirement: Requirement) -> Option<Range<usize>> {
    let value = &text[content.clone()];
    // Without quotes, a shell would run the last word of `x;wipe`.
    let has_trailing_command = value
        .rsplit(|byte| b";|".contains(byte))
        .next()
        .is_some_and(|last| last.len() < value.len() && is_program_like(last));
    match has_trailing_command || contains_command(value) {
        true => find_first_word(&text[..content.end], content.start, requirement),
        false => requirement.accepts(value).then_some(content),
    }
}

/// Of text that may contain an action, only a leading credential is a secret.
fn find_first_word(text: &[u8], start: usize, requirement: Requirement) -> Option<Range<usize>> {
    find_unquoted(text, start, requirement.max(Requirement::PasswordLike))
}

/// Returns the range of the unquoted value at `start`, if it meets `requirement` and is not an expression.
pub(super) fn find_unquoted(text: &[u8], start: usize, requirement: Requirement) -> Option<Range<usize>> {
    let window = limit_lookahead(text, start);
    if window.get(start) == Some(&b'`') {
        let content = start + 1..skip_forward(window, start + 1, is_token_byte);
        let is_literal = window.get(content.end) == Some(&b'`') && is_random(&text[content.clone()]);
        return is_literal.then_some(content);
    }
    let end = find_unquoted_end(window, start);
    let value = &text[start..end];
    let callee = &value[..skip_forward(value, 0, |byte| is_identifier_byte(byte) || b".$:?!".contains(&byte))];
    let is_call = matches!(text.get(start + callee.len()), Some(b'(' | b'[' | b'{' | b'<'))
        && !text[start + callee.len()..].starts_with(b"</")
        && ((callee.len() > 3 && !is_random(callee)) || !Requirement::PasswordLike.accepts(value));
    if is_call || !requirement.accepts(value) {
        return None;
    }
    // A token may be longer than the lookahead.
    let is_base64 = |byte: u8| is_token_byte(byte) || b"+/=.%".contains(&byte) || !byte.is_ascii();
    Some(start..if end == window.len() { skip_forward(text, end, is_base64) } else { end })
}

/// Returns the end of the unquoted value at `start`.
pub(super) fn find_unquoted_end(text: &[u8], start: usize) -> usize {
    let mut end = start;
    loop {
        match text[end..] {
            [] | [b'`', ..] | [b'$', b'(', ..] | [b'\\', b'n' | b'r' | b't', ..] => break,
            [b'$', b'{', ..] if end > start => break,
            [byte, ..] if byte.is_ascii_whitespace() || is_quote(byte) => break,
            [b';' | b'&' | b'|' | b'<' | b'>', ..] if end == start || !continues_password(text, end + 1) => break,
            [b',', ..] if starts_member(text, end + 1) => break,
            _ => end += 1,
        }
    }
    let trimmed = start + skip_backward(&text[start..], end - start, |byte| b",)]}\\".contains(&byte));
    // A placeholder keeps its closing bracket.
    if trimmed < end && is_placeholder(&text[start..=trimmed]) { trimmed + 1 } else { trimmed }
}

/// Whether the text after a shell operator is the rest of a password, and not a command or another parameter.
fn continues_password(text: &[u8], start: usize) -> bool {
    let end = skip_forward(text, start, |byte| is_token_byte(byte) || b"!@#%^*+".contains(&byte));
    let fragment = &text[start..end];
    let has_arguments = text.get(end).copied().is_some_and(is_blank);
    let is_plain = fragment.iter().all(|&byte| is_token_byte(byte) && !byte.is_ascii_uppercase());
    let is_redirection = is_in_list("1 2", fragment);
    let is_code = matches!(text.get(end), Some(b'=' | b'/' | b'.' | b'('));
    !(fragment.is_empty() || is_program_like(fragment) || (has_arguments && is_plain) || is_redirection || is_code)
}

/// Whether `name=` or `name:` starts at `start`.
fn starts_member(text: &[u8], start: usize) -> bool {
    let end = skip_forward(text, start, is_token_byte);
    end > start && matches!(text.get(end), Some(b'=' | b':' | b'.' | b'('))
}
