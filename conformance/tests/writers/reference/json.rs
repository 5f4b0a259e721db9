//! Lossless JSON parsing, and printing in a configurable style.
//!
//! A `Value` can represent neither `1e999` nor a lone surrogate, so both are encoded in strings, with
//! private-use characters that no case contains.

use std::iter;

use serde::de::{Deserialize, Deserializer, Visitor};
use serde_json::{Number, Value};

const NUMBER_PREFIX: char = '\u{F47FF}';
const SURROGATE_OFFSET: u32 = 0xF4800 - 0xD800;

/// Parses a value without validating its commas and colons.
pub fn parse(mut text: &str) -> Option<Value> {
    parse_next(&mut text).filter(|_| text.trim().is_empty())
}

/// Consumes the next value from `rest`. Returns `None` at the end of an array or object.
fn parse_next(rest: &mut &str) -> Option<Value> {
    let text = rest.trim_start_matches([' ', '\t', '\r', '\n', ',', ':']);
    *rest = text.get(1..)?;
    match text.as_bytes()[0] {
        b'}' | b']' => None,
        b'{' => Some(iter::from_fn(|| Some((parse_next(rest)?.as_str()?.to_owned(), parse_next(rest)?))).collect()),
        b'[' => Some(iter::from_fn(|| parse_next(rest)).collect()),
        b'"' => {
            let mut strings = serde_json::Deserializer::from_str(text).into_iter::<LosslessString>();
            let string = strings.next()?.ok()?;
            *rest = &text[strings.byte_offset()..];
            Some(string.0.into())
        }
        first => {
            let token;
            (token, *rest) = text.split_at(text.find([',', ']', '}', ' ']).unwrap_or(text.len()));
            if first.is_ascii_alphabetic() { token.parse().ok() } else { Some(create_number(token)) }
        }
    }
}

/// Creates a value that prints as exactly `digits`.
pub fn create_number(digits: &str) -> Value {
    match digits.parse::<Number>() {
        Ok(number) if number.to_string() == digits => Value::Number(number),
        _ => Value::String(format!("{NUMBER_PREFIX}{digits}")),
    }
}

pub fn get_digits(value: &Value) -> Option<String> {
    match value {
        Value::Number(number) => Some(number.to_string()),
        other => other.as_str()?.strip_prefix(NUMBER_PREFIX).map(str::to_owned),
    }
}

/// The value's text, if it is a JSON string.
pub fn as_string(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.starts_with(NUMBER_PREFIX))
}

/// Converts a string or number to text, as JavaScript's `String` does. Null becomes the empty string.
pub fn to_text(value: &Value) -> String {
    match as_string(value) {
        Some(text) => text.to_owned(),
        None if value.is_null() => String::new(),
        None => COMPACT.print(value),
    }
}

/// Iterates over an array's items. Yields nothing for any other value.
pub fn iter_items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Returns the lone surrogate that `character` encodes, if any.
pub fn decode_surrogate(character: char) -> Option<u32> {
    u32::from(character).checked_sub(SURROGATE_OFFSET).filter(|unit| (0xD800..0xE000).contains(unit))
}

/// Visits every value in post-order.
pub fn walk(value: &mut Value, visit: &dyn Fn(&mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| walk(item, visit)),
        Value::Object(fields) => fields.values_mut().for_each(|field| walk(field, visit)),
        _ => {}
    }
    visit(value);
}

struct LosslessString(String);

impl<'de> Deserialize<'de> for LosslessString {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // In `deserialize_bytes`, serde_json encodes a lone surrogate as WTF-8 instead of rejecting it.
        deserializer.deserialize_bytes(LosslessString(String::new()))
    }
}

impl Visitor<'_> for LosslessString {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(mut self, bytes: &[u8]) -> Result<Self, E> {
        let mut surrogate_bytes = Vec::new();
        for chunk in bytes.utf8_chunks() {
            self.0.push_str(chunk.valid());
            surrogate_bytes.extend(chunk.invalid().iter().map(|&byte| u32::from(byte & 0x3F)));
            if let [_, middle, low] = surrogate_bytes[..] {
                self.0.extend(char::from_u32((0xD000 | middle << 6 | low) + SURROGATE_OFFSET));
                surrogate_bytes.clear();
            }
        }
        Ok(self)
    }
}

/// The output conventions of a JSON library.
#[derive(Clone, Copy)]
pub struct Style {
    pub comma: &'static str,
    pub colon: &'static str,
    pub keys_descending: bool,
    /// Returns the escape for a character, or `None` for the shortest valid form.
    pub escape: fn(char) -> Option<String>,
    pub number: fn(String) -> String,
}

pub const COMPACT: Style = Style { comma: ",", colon: ":", keys_descending: false, escape: |_| None, number: |n| n };

impl Style {
    pub fn print(&self, value: &Value) -> String {
        if let Some(digits) = get_digits(value) {
            return (self.number)(digits);
        }
        match value {
            Value::String(text) => self.quote(text),
            Value::Array(items) => {
                let items: Vec<_> = items.iter().map(|item| self.print(item)).collect();
                format!("[{}]", items.join(self.comma))
            }
            Value::Object(fields) => {
                let field =
                    |(key, value): (&String, &Value)| format!("{}{}{}", self.quote(key), self.colon, self.print(value));
                let mut fields: Vec<_> = fields.iter().map(field).collect();
                if self.keys_descending {
                    fields.reverse();
                }
                format!("{{{}}}", fields.join(self.comma))
            }
            other => other.to_string(),
        }
    }

    fn quote(&self, text: &str) -> String {
        let mut quoted = String::from('"');
        for character in text.chars() {
            match ((self.escape)(character), character) {
                (Some(escaped), _) => quoted.push_str(&escaped),
                (None, '"' | '\\') => quoted.extend(['\\', character]),
                (None, _) if character < ' ' || decode_surrogate(character).is_some() => {
                    quoted.push_str(&escape_unicode(character));
                }
                (None, _) => quoted.push(character),
            }
        }
        quoted + "\""
    }
}

pub fn escape_unicode(character: char) -> String {
    if let Some(unit) = decode_surrogate(character) {
        return format!("\\u{unit:04x}");
    }
    character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
}
