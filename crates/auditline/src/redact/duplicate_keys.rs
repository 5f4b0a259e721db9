//! Renames duplicate object keys, so that every JSON parser retains every value.

use std::collections::HashSet;

use crate::json::{Json, Text, Token};

/// Appends ` (2)`, ` (3)` and so on to each key that already occurred in the same object.
pub fn number_duplicate_keys(value: Json<'_>) -> Json<'_> {
    let text = value.as_str();
    if Json::parse(text).is_ok() {
        return value;
    }
    let (mut out, mut copied) = (String::with_capacity(text.len()), 0);
    let mut objects: Vec<(HashSet<Text<'_>>, u64)> = Vec::new();
    for (range, token) in value.tokens() {
        match (token, objects.last_mut()) {
            (Token::BeginObject, _) => objects.push((HashSet::new(), 1)),
            (Token::EndObject, _) => drop(objects.pop()),
            (Token::Key(key), Some((seen, number))) => {
                let mut suffix = String::new();
                while !seen.insert(Text::from_escaped([key.escaped(), &suffix].concat())) {
                    *number += 1;
                    suffix = format!(" ({number})");
                }
                out.extend([&text[copied..range.end - 1], &suffix]);
                copied = range.end - 1;
            }
            _ => {}
        }
    }
    Json::from_valid(out + &text[copied..])
}
