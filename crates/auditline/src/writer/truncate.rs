//! Truncates a record to the reader's limits, and marks each truncation in the record.

use crate::json::{Json, MAX_DEPTH, Text, Token, Type};
use crate::read::MAX_LINE_BYTES;

/// The limits for each string and each top-level field, applied only when a line is too long.
const MAX_STRING_BYTES: usize = 64 << 10;
const MAX_FIELD_BYTES: usize = 1 << 20;

/// Replaces each container in the top-level field `value` that would exceed `MAX_DEPTH` with `"[TOO DEEP]"`.
pub(super) fn limit_depth(value: Json<'_>) -> Json<'_> {
    let text = value.as_str();
    if memchr::memchr2_iter(b'[', b'{', text.as_bytes()).nth(MAX_DEPTH - 1).is_none() {
        return value;
    }
    let (mut output, mut copied_end, mut start, mut depth) = (String::new(), 0, 0, 1);
    for (range, token) in value.tokens() {
        match token {
            Token::BeginObject | Token::BeginArray => {
                start = if depth == MAX_DEPTH { range.start } else { start };
                depth += 1;
            }
            Token::EndObject | Token::EndArray => {
                depth -= 1;
                if depth == MAX_DEPTH {
                    output.extend([&text[copied_end..start], "\"[TOO DEEP]\""]);
                    copied_end = range.end;
                }
            }
            _ => {}
        }
    }
    Json::from_valid(output + &text[copied_end..])
}

/// Truncates the escaped text of `string` to `max_bytes`, and appends the number of omitted bytes.
pub(super) fn truncate_string(string: Text<'_>, max_bytes: usize) -> Text<'_> {
    let escaped = string.escaped();
    if escaped.len() <= max_bytes {
        return string;
    }
    let mut end = 0;
    while let Some(first) = escaped[end..].chars().next() {
        let length = match escaped.as_bytes()[end..] {
            [b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', _, _, b'\\', b'u', ..] => 12,
            [b'\\', b'u', ..] => 6,
            [b'\\', ..] => 2,
            _ => first.len_utf8(),
        };
        if end + length > max_bytes {
            break;
        }
        end += length;
    }
    Text::from_escaped(format!("{}[CUT {} BYTES]", &escaped[..end], escaped.len() - end))
}

/// Truncates a tool name below `MAX_STRING_BYTES`, so that all records of a run have the same name.
pub(super) fn truncate_tool_name(tool: Text<'_>) -> Text<'static> {
    truncate_string(tool, MAX_STRING_BYTES / 2).into_owned()
}

/// Returns the record that `write` produces as a terminated line, truncated to `MAX_LINE_BYTES`.
pub(super) fn build_line(write: impl FnOnce(&mut String)) -> String {
    build_line_with_limit(MAX_LINE_BYTES, write)
}

fn build_line_with_limit(max_bytes: usize, write: impl FnOnce(&mut String)) -> String {
    let mut line = String::with_capacity(512);
    write(&mut line);
    for shorten in [|record: &Json<'_>| truncate_strings(record, MAX_STRING_BYTES), omit_large_fields] {
        if line.len() >= max_bytes {
            line = shorten(&Json::from_valid(line));
        }
    }
    line + "\n"
}

pub(super) fn truncate_strings(record: &Json<'_>, max_bytes: usize) -> String {
    let (mut output, mut copied_end) = (String::new(), 0);
    for (range, token) in record.tokens() {
        if let Token::String(string) = token {
            output.push_str(&record.as_str()[copied_end..=range.start]);
            output.push_str(truncate_string(string, max_bytes).escaped());
            copied_end = range.end - 1;
        }
    }
    output + &record.as_str()[copied_end..]
}

fn omit_large_fields(record: &Json<'_>) -> String {
    record.map_members(|_, value| match (value.as_str().len(), value.kind()) {
        (..=MAX_FIELD_BYTES, _) => value,
        (_, Type::Array) => Json::from_valid("[]"),
        (bytes, _) => Json::from_valid(format!(r#"{{"omitted_bytes":{bytes}}}"#)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn truncation_never_splits_a_character_or_an_escape() {
        let string = Text::from_escaped(r"aé\n\u00e9\ud83d\ude00z");
        let kept = |max| truncate_string(string.borrowed(), max).escaped().split("[CUT").next().unwrap().to_owned();
        assert_eq!([2, 4, 10, 22, 23].map(kept), ["a", "aé", r"aé\n", r"aé\n\u00e9", r"aé\n\u00e9\ud83d\ude00"]);
        assert_eq!(truncate_string(string.borrowed(), 24), string);
    }

    #[test]
    fn long_strings_are_truncated_first() {
        let record = format!(r#"{{"input":{{"a":"{}","b":1}}}}"#, "x".repeat(MAX_STRING_BYTES + 5000));
        let expected =
            format!("{{\"input\":{{\"a\":\"{}[CUT 5000 BYTES]\",\"b\":1}}}}\n", "x".repeat(MAX_STRING_BYTES));
        assert!(build_line_with_limit(record.len(), |output| output.push_str(&record)) == expected);
    }

    #[test]
    fn large_fields_are_omitted_when_no_string_is_long() {
        let record = format!(r#"{{"tool":"t","input":{{"a":[{}1]}}}}"#, "1,".repeat(1_000_000));
        let line = build_line_with_limit(record.len(), |output| output.push_str(&record));
        assert_eq!(line, "{\"tool\":\"t\",\"input\":{\"omitted_bytes\":2000009}}\n");
    }
}
