//! Finds the passwords of SQL's user and login statements.

use std::ops::Range;

use crate::redact::literals::{find_in_range, find_quoted, find_unquoted, parse_quoted};
use crate::redact::scan::{is_in_list, skip_forward};
use crate::redact::syntax::{
    is_identifier_byte, limit_lookahead, skip_keyword, skip_prefix, skip_whitespace, slice_line_before,
};
use crate::redact::values::Requirement;

/// Whether a word that starts a user or login statement shortly precedes `offset`.
fn is_in_statement(text: &[u8], offset: usize) -> bool {
    let mut words = text[offset.saturating_sub(200)..offset].rsplit(|&byte| !is_identifier_byte(byte));
    let line = slice_line_before(text, offset).trim_ascii_end();
    line.ends_with(b"WITH") || words.any(|word| is_in_list("create alter grant", word) || word == b"SET")
}

/// Finds the password in `IDENTIFIED [WITH plugin] BY '…'`. The first keyword ends at `keyword_end`.
pub(in crate::redact) fn find_identified_by(text: &[u8], keyword_end: usize) -> Option<Range<usize>> {
    let window = limit_lookahead(text, keyword_end);
    let after_plugin = skip_keyword(window, keyword_end, "with via")
        .map_or(keyword_end, |plugin| skip_forward(window, plugin, |byte| !byte.is_ascii_whitespace()));
    let start = skip_keyword(window, after_plugin, "by as using")?;
    let start = skip_keyword(window, start, "password values").unwrap_or(start);
    match (is_in_statement(text, keyword_end), parse_quoted(text, start)) {
        (true, Some(_)) => find_quoted(text, start, Requirement::Literal),
        (false, Some(_)) => find_quoted(text, start, Requirement::PasswordLike),
        (true, None) if window[..keyword_end].ends_with(b"ED") && skip_keyword(window, start, "random").is_none() => {
            find_unquoted(text, start, Requirement::Plausible)
        }
        (true, None) => find_unquoted(text, start, Requirement::PasswordLike),
        (false, None) => None,
    }
}

/// Finds the password in `PASSWORD '…'`, `PASSWORD $$…$$` and `SET PASSWORD FOR user = '…'`.
pub(in crate::redact) fn find_password_clause(text: &[u8], keyword: Range<usize>) -> Option<Range<usize>> {
    if !is_in_list("password secret", &text[keyword.clone()]) {
        return None;
    }
    let window = limit_lookahead(text, keyword.end);
    let start = match skip_keyword(window, keyword.end, "for") {
        Some(user) => {
            let equals = skip_forward(window, user, |byte| byte != b'=' && !byte.is_ascii_whitespace());
            skip_whitespace(window, skip_prefix(window, skip_whitespace(window, equals), "=")?)
        }
        None => Some(skip_whitespace(window, keyword.end)).filter(|&start| start > keyword.end)?,
    };
    let range = match skip_prefix(window, start, "$$") {
        Some(start) => {
            find_in_range(text, start..start + memchr::memmem::find(&window[start..], b"$$")?, Requirement::Literal)
        }
        None => find_quoted(text, start, Requirement::Literal),
    };
    range.filter(|_| is_in_statement(text, keyword.start))
}
