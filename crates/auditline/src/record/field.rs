//! Decoding and encoding of each field type.

use std::borrow::Cow;

use super::shape::{Mismatch, ShapeResult};
use crate::json::{
    Integer, Json, Number, Object, ObjectEditor, RawMember, Text, Type, offset_in, push_on_one_line, raw_items,
};
use crate::{Digest, DigestPrefix, RunId, SecurityId, SpanId, Timestamp, TraceId};

pub(crate) trait Field<'a>: Sized + PartialEq {
    type Owned;

    /// Decodes the valid JSON `raw`.
    fn decode(raw: &'a str) -> ShapeResult<Self>;

    /// Takes `&'a self`, so that an object can compare its fields with values decoded from its source text.
    fn encode(&'a self, output: &mut String);

    /// Like [`encode`](Self::encode), but copies unchanged parts from the source text `old`.
    fn rewrite(&'a self, old: &'a str, output: &mut String) {
        if Self::decode(old).is_ok_and(|decoded| decoded == *self) { output.push_str(old) } else { self.encode(output) }
    }

    fn to_static(self) -> Self::Owned;

    /// The value of the field when its key is absent; `None` for a required field.
    #[inline]
    fn default_if_absent() -> Option<Self> {
        None
    }

    fn is_absent(&self) -> bool {
        false
    }
}

/// An optional field is either absent or a `T`. `null` is an error.
impl<'a, T: Field<'a>> Field<'a> for Option<T> {
    type Owned = Option<T::Owned>;

    #[inline]
    fn decode(raw: &'a str) -> ShapeResult<Self> {
        T::decode(raw).map(Some)
    }

    fn encode(&'a self, output: &mut String) {
        self.iter().for_each(|value| value.encode(output));
    }

    fn rewrite(&'a self, old: &'a str, output: &mut String) {
        self.iter().for_each(|value| value.rewrite(old, output));
    }

    fn to_static(self) -> Self::Owned {
        self.map(T::to_static)
    }

    #[inline]
    fn default_if_absent() -> Option<Self> {
        Some(None)
    }

    fn is_absent(&self) -> bool {
        self.is_none()
    }
}

/// A required field that may be `null`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Nullable<T>(pub Option<T>);

impl<'a, T: Field<'a>> Field<'a> for Nullable<T> {
    type Owned = Nullable<T::Owned>;

    fn decode(raw: &'a str) -> ShapeResult<Self> {
        if raw == "null" { Ok(Self(None)) } else { Field::decode(raw).map(Self) }
    }

    fn encode(&'a self, output: &mut String) {
        match &self.0 {
            Some(value) => value.encode(output),
            None => output.push_str("null"),
        }
    }

    fn to_static(self) -> Self::Owned {
        Nullable(self.0.to_static())
    }
}

impl<'a, T: Field<'a>> Field<'a> for Vec<T> {
    type Owned = Vec<T::Owned>;

    fn decode(raw: &'a str) -> ShapeResult<Self> {
        Mismatch::check_type(raw, Type::Array, "an array")?;
        let decode_item = |(index, item)| T::decode(item).map_err(|error| error.in_field(&format!("[{index}]")));
        raw_items(raw).enumerate().map(decode_item).collect()
    }

    fn encode(&'a self, output: &mut String) {
        self.rewrite("[]", output);
    }

    fn rewrite(&'a self, old: &'a str, output: &mut String) {
        let mut items = self.iter();
        let mut consumed = 1;
        output.push('[');
        for old_item in raw_items(old) {
            if let Some(item) = items.next() {
                output.push_str(&old[consumed..offset_in(old, old_item)]);
                item.rewrite(old_item, output);
            }
            consumed = offset_in(old, old_item) + old_item.len();
        }
        for item in items {
            output.push_str(if output.ends_with('[') { "" } else { "," });
            item.encode(output);
        }
        output.push_str(&old[consumed..]);
    }

    fn to_static(self) -> Self::Owned {
        self.into_iter().map(T::to_static).collect()
    }
}

impl Field<'_> for bool {
    type Owned = Self;

    #[inline]
    fn decode(raw: &str) -> ShapeResult<Self> {
        Mismatch::check_type(raw, Type::Bool, "a boolean").map(|()| raw.starts_with('t'))
    }

    fn encode(&self, output: &mut String) {
        output.push_str(Json::from(*self).as_str());
    }

    fn to_static(self) -> Self {
        self
    }
}

/// The only `schema_version` that a typed record can have: 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct V1;

impl V1 {
    /// Whether the valid JSON `raw` is the number 1. As in JSON Schema, `1.0` is.
    #[inline]
    pub(crate) fn matches(raw: &str) -> bool {
        raw == "1" || Json::from_valid(raw).as_number() == Some(Number::from_valid("1"))
    }
}

impl Field<'_> for V1 {
    type Owned = Self;

    #[inline]
    fn decode(raw: &str) -> ShapeResult<Self> {
        if Self::matches(raw) { Ok(Self) } else { Err(Mismatch::invalid(raw, "the integer 1")) }
    }

    fn encode(&self, output: &mut String) {
        output.push('1');
    }

    fn to_static(self) -> Self {
        self
    }
}

/// Decodes the member `key` of `object`, whose value is `raw`, or `None` if it is absent.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn decode_member<'a, T: Field<'a>>(object: &str, key: &str, raw: Option<&'a str>) -> ShapeResult<T> {
    match raw {
        Some(raw) => T::decode(raw).map_err(|error| error.in_field(key)),
        None => T::default_if_absent().ok_or_else(|| Mismatch::missing(object, key)),
    }
}

/// Writes `value` in place of `member`, keeping the source text if the value is unchanged.
pub(super) fn rewrite_member<'a, T: Field<'a>>(
    editor: &mut ObjectEditor<'a, '_>,
    member: RawMember<'a>,
    value: Option<&'a T>,
) {
    match value.filter(|value| !value.is_absent()) {
        None => editor.remove(member),
        Some(value) => value.rewrite(member.value(), editor.replace(member)),
    }
}

/// Implements serde's traits by delegating to [`Field`], so that a type has one decoder and one encoder.
macro_rules! impl_serde {
    ($name:ident) => {
        /// Writes raw JSON, so it works only with serde_json.
        impl serde::Serialize for $name<'_> {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let mut text = String::new();
                Field::encode(self, &mut text);
                Json::from_valid(text.trim_ascii()).serialize_raw(serializer)
            }
        }

        /// Reads raw JSON, so it works only with serde_json, and not inside `flatten` or a tagged enum.
        /// serde_json rejects an object that starts with its private `RawValue` key, so read
        /// evidence with a `Reader`, and other input with [`Json::parse`](crate::json::Json::parse).
        impl<'de> serde::Deserialize<'de> for $name<'_> {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let raw: Box<serde_json::value::RawValue> = serde::Deserialize::deserialize(deserializer)?;
                let json = Json::parse(raw.get()).map_err(serde::de::Error::custom)?;
                let decoded = <$name as Field>::decode(json.as_str());
                decoded.map(Field::to_static).map_err(|mismatch| serde::de::Error::custom(mismatch.problem))
            }
        }
    };
}
pub(super) use impl_serde;

/// Implements [`Field`] for a type that stores its JSON source text.
macro_rules! impl_raw_field {
    ($name:ident, $expected:literal, $decode:expr, $encode:ident) => {
        impl<'a> Field<'a> for $name<'a> {
            type Owned = $name<'static>;

            #[inline]
            fn decode(raw: &'a str) -> ShapeResult<Self> {
                let decode: fn(&'a str) -> Option<Self> = $decode;
                decode(raw).ok_or_else(|| Mismatch::invalid(raw, $expected))
            }

            fn encode(&self, output: &mut String) {
                $encode(self, output);
            }

            fn to_static(self) -> Self::Owned {
                self.into_owned()
            }
        }

        impl_serde!($name);
    };
}

impl_raw_field!(Json, "a value", |raw| Some(Json::from_valid(raw)), push_json);
impl_raw_field!(Object, "an object", |raw| Object::new(Json::from_valid(raw)), push_json);
impl_raw_field!(Text, "a string", |raw| strip_quotes(raw).map(Text::from_escaped), push_text);
impl_raw_field!(Number, "a number", decode_number, push_number);
impl_raw_field!(Integer, "an integer", |raw| Integer::new(decode_number(raw)?), push_number);

fn push_json(json: &Json<'_>, output: &mut String) {
    push_on_one_line(output, json.as_str());
}

fn push_number(number: &Number<'_>, output: &mut String) {
    output.push_str(number.as_str());
}

fn push_text(text: &Text<'_>, output: &mut String) {
    output.extend(["\"", text.escaped(), "\""]);
}

#[inline]
fn strip_quotes(raw: &str) -> Option<&str> {
    raw.strip_prefix('"')?.strip_suffix('"')
}

#[inline]
fn decode_number(raw: &str) -> Option<Number<'_>> {
    (Type::detect(raw) == Type::Number).then(|| Number::from_valid(raw))
}

/// Decodes a JSON string with `parse`. Valid values need no escapes, so it unescapes only if `parse` fails.
#[inline]
pub(super) fn decode_string<T>(raw: &str, expected: &'static str, parse: impl Fn(&str) -> Option<T>) -> ShapeResult<T> {
    let escaped = strip_quotes(raw).ok_or_else(|| Mismatch::invalid(raw, expected))?;
    parse(escaped).or_else(|| decode_escaped(escaped, &parse)).ok_or_else(|| Mismatch::invalid(raw, expected))
}

#[cold]
fn decode_escaped<T>(escaped: &str, parse: &dyn Fn(&str) -> Option<T>) -> Option<T> {
    parse(&Text::from_escaped(escaped).decode())
}

/// Implements [`Field`] and serde's traits for string types with a fixed syntax.
macro_rules! impl_string_fields {
    ($($name:ident),*) => {$(
        impl Field<'_> for $name {
            type Owned = Self;

            #[inline]
            fn decode(raw: &str) -> ShapeResult<Self> {
                decode_string(raw, Self::EXPECTED, Self::parse_text)
            }

            fn encode(&self, output: &mut String) {
                use std::fmt::Write;
                write!(output, "\"{self}\"").expect("writing to a `String` cannot fail");
            }

            fn to_static(self) -> Self {
                self
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Cow::<str>::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}

impl_string_fields!(Timestamp, RunId, SecurityId, Digest, DigestPrefix, TraceId, SpanId);
