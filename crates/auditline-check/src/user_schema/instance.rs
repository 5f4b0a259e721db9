//! A record as the `jsonschema` crate reads it.
//!
//! `serde_json::Value` rejects or alters valid records: deep nesting, unpaired surrogates, `1e999`, long numbers and
//! its own private keys. This representation accepts them all, and records where a keyword read a rounded number.

use std::borrow::Cow;
use std::cell::Cell;

use auditline::json::{Json, Number, Text, Token, Tokens};
use jsonschema::JsonType;
use jsonschema::json::{self, JsonNumber, NodeIdentity};
use jsonschema_value::LazyInstance;
use serde_json::Value;

pub(super) enum Instance<'a> {
    Null,
    Bool(bool),
    Number(TrackedNumber<'a>),
    String(Cow<'a, str>),
    Array(Vec<Instance<'a>>),
    Object(Vec<Member<'a>>),
}

pub(super) type Member<'a> = (Cow<'a, str>, Instance<'a>);

pub(super) struct TrackedNumber<'a> {
    pub exact: Number<'a>,
    /// Whether a keyword read the nearest double in place of `exact`.
    pub was_read_as_double: Cell<bool>,
}

impl<'a> Instance<'a> {
    pub fn new(record: &'a Json<'_>) -> Self {
        Self::read_value(&mut record.tokens()).expect("valid JSON has a value")
    }

    /// Returns `None` at a closing bracket. A key is read as a string.
    fn read_value(tokens: &mut Tokens<'a>) -> Option<Self> {
        Some(match tokens.next()?.1 {
            Token::EndArray | Token::EndObject => return None,
            Token::Null => Self::Null,
            Token::Bool(value) => Self::Bool(value),
            Token::Number(exact) => Self::Number(TrackedNumber { exact, was_read_as_double: Cell::new(false) }),
            Token::Key(text) | Token::String(text) => Self::String(decode_string(text)),
            Token::BeginArray => Self::Array(std::iter::from_fn(|| Self::read_value(tokens)).collect()),
            Token::BeginObject => Self::Object(std::iter::from_fn(|| Self::read_member(tokens)).collect()),
        })
    }

    fn read_member(tokens: &mut Tokens<'a>) -> Option<Member<'a>> {
        let Self::String(key) = Self::read_value(tokens)? else { return None };
        Some((key, Self::read_value(tokens)?))
    }
}

/// Maps each unpaired surrogate to its own private-use character, so that lengths and inequality are preserved.
fn decode_string(text: Text<'_>) -> Cow<'_, str> {
    const FIRST_SUBSTITUTE: u32 = 0x10_f000;
    if !text.escaped().contains("\\u") {
        return text.into_decoded();
    }
    let (bytes, mut decoded, mut offset) = (text.to_wtf8(), String::new(), 0);
    for chunk in bytes.utf8_chunks() {
        decoded.push_str(chunk.valid());
        offset += chunk.valid().len();
        // A surrogate yields three invalid chunks, of which the first is 0xED.
        if let [0xed, high, low, ..] = bytes[offset..] {
            decoded.extend(char::from_u32(FIRST_SUBSTITUTE + (u32::from(high & 0x1f) << 6 | u32::from(low & 0x3f))));
        }
        offset += chunk.invalid().len();
    }
    decoded.into()
}

impl TrackedNumber<'_> {
    pub fn to_finite_f64(&self) -> f64 {
        self.exact.to_f64().clamp(f64::MIN, f64::MAX)
    }
}

/// Selects [`Instance`] as the input of a validator.
pub(super) struct RecordJson;

impl json::Json for RecordJson {
    type Node<'a> = &'a Instance<'a>;
    type PreparedKey = String;
    type StringBuffer = ();

    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.to_owned()
    }

    fn with_string_node<T>((): &mut (), string: &str, visit: impl FnOnce(Self::Node<'_>) -> T) -> T {
        visit(&Instance::String(string.into()))
    }
}

impl<'a> json::Node<'a, RecordJson> for &'a Instance<'a> {
    type Object = &'a [Member<'a>];
    type Array = &'a [Instance<'a>];
    type Number = &'a TrackedNumber<'a>;

    fn as_object(&self) -> Option<Self::Object> {
        if let Instance::Object(members) = self { Some(members) } else { None }
    }

    fn as_array(&self) -> Option<Self::Array> {
        if let Instance::Array(items) = self { Some(items) } else { None }
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        if let Instance::String(string) = self { Some(Cow::Borrowed(string)) } else { None }
    }

    fn as_number(&self) -> Option<Self::Number> {
        if let Instance::Number(number) = self { Some(number) } else { None }
    }

    fn as_boolean(&self) -> Option<bool> {
        if let Instance::Bool(value) = self { Some(*value) } else { None }
    }

    fn is_null(&self) -> bool {
        matches!(self, Instance::Null)
    }

    fn json_type(&self) -> JsonType {
        match self {
            Instance::Null => JsonType::Null,
            Instance::Bool(_) => JsonType::Boolean,
            Instance::Number(_) => JsonType::Number,
            Instance::String(_) => JsonType::String,
            Instance::Array(_) => JsonType::Array,
            Instance::Object(_) => JsonType::Object,
        }
    }

    fn to_value(&self) -> Cow<'a, Value> {
        Cow::Owned(match self {
            Instance::Null => Value::Null,
            Instance::Bool(value) => (*value).into(),
            Instance::Number(number) => number.to_number().into_owned().into(),
            Instance::String(string) => string.as_ref().into(),
            Instance::Array(items) => items.iter().map(|item| item.to_value().into_owned()).collect(),
            Instance::Object(members) => {
                members.iter().map(|(key, value)| (key.as_ref(), value.to_value().into_owned())).collect()
            }
        })
    }

    /// An error needs its instance only to locate the key that fails `propertyNames`.
    fn lazy_value(&self) -> LazyInstance<'a> {
        LazyInstance::Ready(Cow::Owned(self.as_string().into()))
    }

    fn identity(&self) -> Option<NodeIdentity> {
        Some(NodeIdentity::new(std::ptr::from_ref(*self).addr()))
    }
}

impl<'a> json::Object<'a, RecordJson> for &'a [Member<'a>] {
    type Node = &'a Instance<'a>;
    type MemberName = &'a str;
    type MembersIter = std::iter::Map<std::slice::Iter<'a, Member<'a>>, fn(&'a Member<'a>) -> (&'a str, Self::Node)>;

    fn len(&self) -> usize {
        <[_]>::len(self)
    }

    fn get(&self, key: &String) -> Option<Self::Node> {
        self.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    fn members(&self) -> Self::MembersIter {
        self.iter().map(|(key, value)| (key, value))
    }
}

impl<'a> json::Array<'a, RecordJson> for &'a [Instance<'a>] {
    type Node = &'a Instance<'a>;
    type ElementsIter = std::slice::Iter<'a, Instance<'a>>;

    fn len(&self) -> usize {
        <[_]>::len(self)
    }

    fn elements(&self) -> Self::ElementsIter {
        self.iter()
    }
}

impl JsonNumber for &TrackedNumber<'_> {
    fn as_u64(&self) -> Option<u64> {
        self.exact.as_str().parse().ok()
    }

    fn as_i64(&self) -> Option<i64> {
        self.exact.as_str().parse().ok()
    }

    fn as_f64(&self) -> Option<f64> {
        self.was_read_as_double.set(true);
        Some(self.to_finite_f64())
    }

    fn as_str(&self) -> Cow<'_, str> {
        self.exact.as_str().into()
    }

    fn to_number(&self) -> Cow<'_, serde_json::Number> {
        let integer = self.as_u64().map(Into::into).or_else(|| self.as_i64().map(Into::into));
        let number = integer.or_else(|| serde_json::Number::from_f64(self.as_f64()?));
        Cow::Owned(number.expect("the double is finite"))
    }

    fn is_integer(&self) -> bool {
        self.exact.is_integer()
    }
}
