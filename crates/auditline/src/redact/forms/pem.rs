//! Finds PEM private keys.

use std::ops::Range;

use crate::redact::scan::{skip_backward, skip_forward};
use crate::redact::syntax::{contains, limit_lookahead, skip_prefix};
use crate::redact::values::{contains_command, is_location};

/// A shorter line is key material only if it is the last.
const MIN_LINE_LENGTH: usize = 16;

fn skip_label(text: &[u8], start: usize) -> usize {
    let text = limit_lookahead(text, start);
    skip_forward(text, skip_forward(text, start, |byte| byte.is_ascii_uppercase() || byte == b' '), |byte| byte == b'-')
}

/// Skips line breaks, also escaped ones, and the quotes and `+` that join string literals.
fn skip_line_break(text: &[u8], mut at: usize) -> usize {
    let text = limit_lookahead(text, at);
    loop {
        at += match text[at..] {
            [b'\\', b'n' | b'r', ..] | [b'+', b' ' | b'\r' | b'\n' | b'"', ..] => 2,
            [byte, ..] if byte.is_ascii_whitespace() || b"\\\"',".contains(&byte) => 1,
            _ => return at,
        };
    }
}

/// Returns the range of the block whose `-BEGIN ` is at `begin`. It covers base64 lines only, so a header alone is no
/// secret, and a truncated key ends with its last line.
pub(in crate::redact) fn find_private_key(text: &[u8], begin: Range<usize>) -> Option<Range<usize>> {
    let mut at = skip_label(text, begin.end);
    if !contains(&text[begin.end..at], "PRIVATE KEY") {
        return None;
    }
    let mut end = None;
    loop {
        at = skip_line_break(text, at);
        let header = ["Proc-Type: ", "DEK-Info: ", "Version: "].iter().find_map(|name| skip_prefix(text, at, name));
        if let Some(value) = header.filter(|_| end.is_none()) {
            at = skip_forward(text, value, |byte| byte.is_ascii_alphanumeric() || b",-.".contains(&byte));
            continue;
        }
        let line_end = skip_forward(text, at, |byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
        let line = &text[at..line_end];
        let footer = skip_prefix(text, skip_line_break(text, line_end), "-----END ");
        let is_path =
            line.iter().filter(|byte| byte.is_ascii_uppercase()).count() * 8 < line.len() && is_location(line);
        let is_last = footer.is_some() && (end.is_some() || line.iter().any(u8::is_ascii_uppercase));
        let is_padded = end.is_some() && (line.ends_with(b"=") || line.starts_with(b"="));
        if is_path || contains_command(line) || !(line.len() >= MIN_LINE_LENGTH || is_last || is_padded) {
            break;
        }
        (at, end) = (line_end, Some(footer.map_or(line_end, |label| skip_label(text, label))));
        if footer.is_some() {
            break;
        }
    }
    end.map(|end| skip_backward(text, begin.start, |byte| byte == b'-')..end)
}
