//! Formatting of text for display.

use std::borrow::Cow;
use std::fmt::Display;

/// Escapes every character that could move a terminal's cursor, start a new line or reorder the adjacent text.
/// Apply it to all text from evidence or from another program.
pub fn escape_control_characters(text: &str) -> Cow<'_, str> {
    // The first byte of each such character. The fold has no early exit, so the compiler vectorizes it.
    let may_start_control =
        |byte: u8| (byte < b' ') | (byte == 0x7f) | (byte == 0xc2) | (byte == 0xd8) | (byte == 0xe2);
    if !text.bytes().fold(false, |any, byte| any | may_start_control(byte)) || !text.chars().any(is_display_control) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_display_control(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    Cow::Owned(escaped)
}

fn is_display_control(character: char) -> bool {
    let is_bidi_or_separator =
        matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    character.is_control() || is_bidi_or_separator
}

/// Formats `1 run` or `2 runs`.
pub fn format_count(count: impl Display + TryInto<u8> + Copy, noun: &str) -> String {
    format_count_with(count, noun, &format!("{noun}s"))
}

/// Formats `count` followed by `singular` if it is 1, and by `plural` otherwise.
pub fn format_count_with(count: impl Display + TryInto<u8> + Copy, singular: &str, plural: &str) -> String {
    format!("{count} {}", if matches!(count.try_into(), Ok(1)) { singular } else { plural })
}

/// Keeps the first `max_chars` characters of `text`, and appends `marker` if there were more.
pub fn truncate<'t>(text: &'t str, max_chars: usize, marker: &str) -> Cow<'t, str> {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => Cow::Owned([&text[..end], marker].concat()),
        None => Cow::Borrowed(text),
    }
}

/// Keeps the first 200 and the last 60 bytes of a long `text`, and states how many bytes are omitted.
pub fn truncate_middle(text: &str) -> Cow<'_, str> {
    const HEAD_BYTES: usize = 200;
    const TAIL_BYTES: usize = 60;
    const MIN_OMITTED_BYTES: usize = 30;
    if text.len() <= HEAD_BYTES + TAIL_BYTES + MIN_OMITTED_BYTES {
        return Cow::Borrowed(text);
    }
    let (head, tail) = (text.floor_char_boundary(HEAD_BYTES), text.ceil_char_boundary(text.len() - TAIL_BYTES));
    Cow::Owned(format!("{}…({} bytes more)…{}", &text[..head], tail - head, &text[tail..]))
}

/// Escapes a key as a segment of a JSON Pointer.
pub fn escape_pointer_segment(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

/// Whether `text` consists of exactly `length` lowercase hexadecimal digits.
pub fn is_lowercase_hex(text: impl AsRef<[u8]>, length: usize) -> bool {
    text.as_ref().len() == length && text.as_ref().iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_and_bidi_characters_are_escaped() {
        assert_eq!(escape_control_characters("größe\x1b[2J\n\u{202e}"), r"größe\u{1b}[2J\n\u{202e}");
    }

    #[test]
    fn every_display_control_is_escaped() {
        for character in ('\0'..='\u{ffff}').filter(|&character| is_display_control(character)) {
            assert_eq!(escape_control_characters(&character.to_string()), character.escape_default().to_string());
        }
    }

    #[test]
    fn only_a_count_of_one_is_singular() {
        assert_eq!([0, 1, 257].map(|count| format_count(count, "run")), ["0 runs", "1 run", "257 runs"]);
    }

    #[test]
    fn truncation_keeps_whole_characters() {
        assert_eq!([truncate("äöü", 3, "…"), truncate("äöü", 2, "…")], ["äöü", "äö…"]);
        let expected = format!("{}…(342 bytes more)…{}", "€".repeat(66), "€".repeat(20));
        assert_eq!(truncate_middle(&"€".repeat(200)), expected);
    }
}
