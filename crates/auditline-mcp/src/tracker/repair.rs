//! Parses a line as a lenient peer might. Python accepts `NaN`, Go accepts concatenated values, and
//! most replace bytes that are not UTF-8.

use std::fmt::Write;

use auditline::json::lenient::{Token, TokenKind, Tokenizer};
use auditline::json::{Json, MAX_DEPTH, SyntaxKind};

use crate::message::{Message, iterate_batch};

/// Why a line is not valid JSON.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(super) enum LineError {
    #[error("the line is not UTF-8")]
    Encoding,
    #[error("{0}")]
    Syntax(SyntaxKind),
}

/// Calls `visit` with each JSON-RPC message in one line, body or event, which need not be valid JSON.
pub fn visit_messages(bytes: &[u8], mut visit: impl FnMut(Message<'_>)) {
    visit_values(bytes, |value, _| {
        iterate_batch(value).for_each(|item| Message::from_json(&item).into_iter().for_each(&mut visit));
    });
}

/// Returns the first value that is recoverable from `text`.
pub(crate) fn parse_leniently(text: &str) -> Option<Json<'static>> {
    let mut first = None;
    visit_values(text.as_bytes(), |value, _| _ = first.get_or_insert_with(|| value.borrowed().into_owned()));
    first
}

/// Calls `visit` with each recoverable value and the line's error, which it also returns.
pub(super) fn visit_values(line: &[u8], mut visit: impl FnMut(&Json<'_>, Option<LineError>)) -> Option<LineError> {
    let line_error = match str::from_utf8(line).map(Json::parse) {
        Ok(Ok(value)) => {
            visit(&value, None);
            return None;
        }
        Ok(Err(error)) => LineError::Syntax(error.kind),
        Err(_) => LineError::Encoding,
    };
    let text = String::from_utf8_lossy(line);
    let mut rest = &*text;
    while let Some(start) = rest.find(['{', '[']) {
        rest = &rest[start..];
        if let Ok(value) = Json::parse_allowing_repeated_keys(take_repaired_value(&mut rest)) {
            visit(&value, Some(line_error));
        }
    }
    Some(line_error)
}

/// Consumes the object or array at the start of `rest`, and repairs the errors that peers are known to accept.
/// A truncated value is not completed.
fn take_repaired_value(rest: &mut &str) -> String {
    let (text, mut repaired, mut depth) = (*rest, String::new(), 0);
    for Token { kind, range } in Tokenizer::new(text.as_bytes()) {
        *rest = &text[range.end..];
        let (source, outer_depth) = (&text[range], depth);
        match kind {
            TokenKind::BeginObject | TokenKind::BeginArray => depth += 1,
            TokenKind::EndObject | TokenKind::EndArray => depth -= 1,
            _ => {}
        }
        match kind {
            _ if outer_depth > MAX_DEPTH => {}
            _ if depth > MAX_DEPTH => repaired.push_str("\"[TOO DEEP]\""),
            TokenKind::String => push_repaired_string(source, &mut repaired),
            TokenKind::Comma if rest.trim_ascii_start().starts_with(['}', ']']) => {}
            TokenKind::Literal if matches!(source, "NaN" | "Infinity" | "-Infinity") => {
                repaired.extend(["\"", source, "\""]);
            }
            _ => repaired.push_str(source),
        }
        if depth == 0 {
            break;
        }
    }
    repaired
}

/// Appends the string token `source`, with its control characters and invalid backslashes escaped.
fn push_repaired_string(source: &str, out: &mut String) {
    let mut characters = source.chars();
    while let Some(character) = characters.next() {
        let rest = characters.as_str();
        match character {
            '\\' if rest.starts_with(['"', '\\', '/', 'b', 'f', 'n', 'r', 't'])
                || parse_hex_escape(rest, 'u', 4).is_some() =>
            {
                out.push('\\');
                out.extend(characters.next());
            }
            '\\' | ..' ' => write!(out, "\\u{:04x}", u32::from(character)).expect("writing to a `String` cannot fail"),
            _ => out.push(character),
        }
    }
}

/// Returns `line` with NULs removed (ASCII text in UTF-16 contains them) and numeric escapes decoded.
pub(super) fn unescape_text(line: &[u8]) -> String {
    let text = String::from_utf8_lossy(line).replace('\0', "");
    let (mut rest, mut out) = (text.as_str(), String::with_capacity(text.len()));
    while let Some((before, after)) = rest.split_once('\\') {
        out.push_str(before);
        let decoded = [('u', 4), ('x', 2)].into_iter().find_map(|(prefix, digits)| {
            let character = char::from_u32(parse_hex_escape(after, prefix, digits)?)?;
            // A quote or a backslash would change where a string ends, and so what is redacted.
            (!matches!(character, '"' | '\'' | '\\')).then_some((character, 1 + digits))
        });
        let (character, length) = decoded.unwrap_or(if after.starts_with('/') { ('/', 1) } else { ('\\', 0) });
        out.push(character);
        rest = &after[length..];
    }
    out + rest
}

/// Parses the code point of an escape such as `u00e9`.
fn parse_hex_escape(text: &str, prefix: char, digits: usize) -> Option<u32> {
    let digits = text.strip_prefix(prefix)?.get(..digits).filter(|digits| !digits.starts_with('+'))?;
    u32::from_str_radix(digits, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn collect_values(line: impl AsRef<[u8]>) -> Vec<String> {
        let mut values = Vec::new();
        visit_values(line.as_ref(), |value, _| values.push(value.to_string()));
        values
    }

    #[test]
    fn errors_that_peers_accept_are_repaired() {
        assert_eq!(collect_values(r#"{"NaN":[NaN,-Infinity, ],}"#), [r#"{"NaN":["NaN","-Infinity" ]}"#]);
        assert_eq!(collect_values("\u{feff}[INFO] {\"a\":\"}\\\"\"}\r{}"), [r#"{"a":"}\""}"#, "{}"]);
        assert_eq!(collect_values(b"[\"\t\xff\\q\\u12\\u0041\"]"), ["[\"\\u0009\u{fffd}\\u005cq\\u005cu12\\u0041\"]"]);
    }

    #[test]
    fn truncated_value_is_skipped() {
        assert_eq!(collect_values(r#"{"id":1,"result":{"content":[]}"#), [""; 0]);
    }

    #[test]
    fn only_nesting_past_the_depth_limit_is_replaced() {
        let nested = |levels, inside| format!("[{}{inside}{},2]", "[".repeat(levels), "]".repeat(levels));
        assert!(collect_values(nested(100_000, r#""]",NaN"#)) == [nested(MAX_DEPTH - 1, r#""[TOO DEEP]""#)]);
    }

    #[test]
    fn unescape_text_removes_nuls_and_decodes_escapes() {
        assert_eq!(unescape_text(b"\0t\0\\u006f\\x6fls\\/ \\u0022 \\n\\"), "tools/ \\u0022 \\n\\");
    }
}
