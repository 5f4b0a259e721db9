//! One spelling for all JSON texts of the same value.

use std::borrow::Cow;
use std::fmt::Write;

use crate::json::{Json, Text, Token};

/// An open object or array: its key in the parent, and each of its members with the key to sort by.
struct Container<'a> {
    key: Option<Text<'a>>,
    members: Vec<(Vec<u8>, String)>,
}

/// Returns `value` with its keys in code point order, no whitespace, minimal escapes, and integers as plain digits.
/// Any other number keeps its spelling, since rounding it could hide a change.
pub(super) fn canonicalize(value: &Json<'_>) -> Json<'static> {
    let (mut containers, mut key) = (Vec::<Container<'_>>::new(), None);
    for (range, token) in value.tokens() {
        let text = match token {
            Token::Key(name) => {
                key = Some(name);
                continue;
            }
            Token::BeginObject | Token::BeginArray => {
                containers.push(Container { key: key.take(), members: Vec::new() });
                continue;
            }
            Token::EndObject | Token::EndArray => {
                let mut container = containers.pop().expect("a `Json` has balanced brackets");
                key = container.key;
                // The sort is stable, so items and duplicate keys keep their order.
                container.members.sort_by(|(left, _), (right, _)| left.cmp(right));
                let members: Vec<_> = container.members.into_iter().map(|(_, member)| member).collect();
                let [open, close] = if token == Token::EndObject { ["{", "}"] } else { ["[", "]"] };
                [open, &members.join(","), close].concat()
            }
            Token::String(string) => format_string(&string),
            Token::Number(number) => number.to_i128().map_or_else(|| number.to_string(), |it| it.to_string()),
            Token::Bool(_) | Token::Null => value.as_str()[range].to_owned(),
        };
        let Some(parent) = containers.last_mut() else { return Json::from_valid(text) };
        parent.members.push(match key.take() {
            Some(key) => (key.to_wtf8().into_owned(), format!("{}:{text}", format_string(&key))),
            None => (Vec::new(), text),
        });
    }
    unreachable!("a `Json` is one complete value")
}

fn format_string(string: &Text<'_>) -> String {
    let (bytes, mut output) = (string.to_wtf8(), String::from('"'));
    let mut rest = &*bytes;
    while let Some(chunk) = rest.utf8_chunks().next() {
        output.push_str(Text::from(Cow::Borrowed(chunk.valid())).escaped());
        rest = &rest[chunk.valid().len()..];
        // In WTF-8, the only invalid sequences are the three bytes of an unpaired surrogate.
        if let [_, high, low, after @ ..] = rest {
            write!(output, "\\u{:x}", 0xd000 | (u16::from(high & 0x3f) << 6) | u16::from(low & 0x3f)).ok();
            rest = after;
        }
    }
    output + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_spacing_and_escapes_are_normalized() {
        let text =
            r#"{ "b": [2, 1.0, 1e2, 0.10, {}], "\u0061": {"z": null, "é": true, "y": "\/\u000A\uD800\ud83d\ude00"} }"#;
        let expected = r#"{"a":{"y":"/\n\ud800😀","z":null,"é":true},"b":[2,1,100,0.10,{}]}"#;
        assert_eq!(canonicalize(&Json::parse(text).unwrap()).as_str(), expected);
    }
}
