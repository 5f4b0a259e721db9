//! Validated JSON values and objects.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use super::edit::{offset_in, with_member};
use super::error::SyntaxError;
use super::number::Number;
use super::scan::Scanner;
use super::text::Text;
use super::walk::{Tokens, raw_items, raw_members};

/// The six types of JSON value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Type {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

impl Type {
    #[inline]
    pub(crate) fn detect(valid_json: &str) -> Self {
        match valid_json.as_bytes().first() {
            Some(b'"') => Self::String,
            Some(b'{') => Self::Object,
            Some(b'[') => Self::Array,
            Some(b't' | b'f') => Self::Bool,
            Some(b'n') => Self::Null,
            _ => Self::Number,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Null => "null",
            Self::Bool => "a boolean",
            Self::Number => "a number",
            Self::String => "a string",
            Self::Array => "an array",
            Self::Object => "an object",
        })
    }
}

/// One valid JSON value. Two values are equal when their source text is identical.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Json<'a>(Cow<'a, str>);

impl<'a> Json<'a> {
    /// `null`
    pub const NULL: Self = Self(Cow::Borrowed("null"));

    /// Wraps valid JSON that has no surrounding whitespace.
    #[inline]
    pub(crate) fn from_valid(text: impl Into<Cow<'a, str>>) -> Self {
        Self(text.into())
    }

    /// Validates `text`. Duplicate keys and nesting deeper than [`MAX_DEPTH`](super::MAX_DEPTH) are errors.
    pub fn parse(text: impl Into<Cow<'a, str>>) -> Result<Self, SyntaxError> {
        Self::parse_with(text.into(), Scanner::scan)
    }

    /// Like [`parse`](Self::parse), but accepts duplicate keys. The reader rejects a record that contains such a
    /// value.
    pub fn parse_allowing_repeated_keys(text: impl Into<Cow<'a, str>>) -> Result<Self, SyntaxError> {
        Self::parse_with(text.into(), Scanner::scan_grammar)
    }

    fn parse_with(
        text: Cow<'a, str>,
        scan: fn(&mut Scanner, &str) -> Result<(), SyntaxError>,
    ) -> Result<Self, SyntaxError> {
        scan(&mut Scanner::default(), &text)?;
        Ok(Self(match text {
            Cow::Borrowed(text) => Cow::Borrowed(text.trim_ascii()),
            Cow::Owned(text) if text.trim_ascii().len() < text.len() => Cow::Owned(text.trim_ascii().to_owned()),
            untrimmed => untrimmed,
        }))
    }

    /// Serializes `value` with serde_json.
    pub fn from_serialize(value: &(impl serde::Serialize + ?Sized)) -> serde_json::Result<Self> {
        Self::parse(serde_json::to_string(value)?).map_err(serde::ser::Error::custom)
    }

    /// serde_json rejects raw text that contains its private key, so such a value is serialized member by member.
    pub(crate) fn serialize_raw<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match serde_json::from_str::<&serde_json::value::RawValue>(&self.0) {
            Ok(raw) => serde::Serialize::serialize(raw, serializer),
            Err(_) if self.kind() == Type::Array => serializer.collect_seq(self.items()),
            Err(_) => serializer.collect_map(self.members().map(|(key, value)| (key.into_decoded(), value))),
        }
    }

    /// The value's source text.
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The value's JSON type.
    #[inline]
    pub fn kind(&self) -> Type {
        Type::detect(&self.0)
    }

    /// The string, if the value is one.
    #[inline]
    pub fn as_text(&self) -> Option<Text<'_>> {
        self.borrowed().into_text()
    }

    /// Like [`as_text`](Self::as_text), but the result may outlive `self`.
    #[inline]
    pub fn into_text(self) -> Option<Text<'a>> {
        (self.kind() == Type::String).then(|| match self.0 {
            Cow::Borrowed(quoted) => Text::from_escaped(&quoted[1..quoted.len() - 1]),
            Cow::Owned(quoted) => Text::from_escaped(quoted[1..quoted.len() - 1].to_owned()),
        })
    }

    /// The number, if the value is one.
    pub fn as_number(&self) -> Option<Number<'_>> {
        (self.kind() == Type::Number).then(|| Number::from_valid(self.as_str()))
    }

    /// The boolean, if the value is one.
    pub fn as_bool(&self) -> Option<bool> {
        self.0.parse().ok()
    }

    /// An object's members in source order. Empty for any other value.
    ///
    /// Each step scans a complete value, so use [`tokens`](Self::tokens) for a recursive traversal.
    #[inline]
    pub fn members(&self) -> impl Iterator<Item = (Text<'_>, Json<'_>)> + Clone {
        raw_members(&self.0).map(|member| (Text::from_escaped(member.key()), Json::from_valid(member.value())))
    }

    /// The compact text of this object, with each member's value replaced by the result of `map`.
    pub(crate) fn map_members<'s>(&'s self, map: impl Fn(&Text<'s>, Json<'s>) -> Json<'s>) -> String {
        let members = self.members().map(|(key, value)| format!("\"{}\":{}", key.escaped(), map(&key, value)));
        format!("{{{}}}", members.collect::<Vec<_>>().join(","))
    }

    /// An array's items. Empty for any other value.
    pub fn items(&self) -> impl Iterator<Item = Json<'_>> + Clone {
        raw_items(&self.0).map(Json::from_valid)
    }

    /// The value of an object's member.
    #[inline]
    pub fn get(&self, key: &str) -> Option<Json<'_>> {
        find_member(&self.0, key)
    }

    /// Like [`get`](Self::get), but the result may outlive `self`.
    #[inline]
    pub fn into_member(self, key: &str) -> Option<Json<'a>> {
        match self.0 {
            Cow::Borrowed(object) => find_member(object, key),
            Cow::Owned(object) => find_member(&object, key).map(Json::into_owned),
        }
    }

    /// The source text of an object without its member `key`, in two parts.
    ///
    /// ```
    /// let object = auditline::json::Json::parse(r#"{"a": 1, "b": [2], "c": 3}"#)?;
    /// assert_eq!(object.split_around_member("a").concat(), r#"{"b": [2], "c": 3}"#);
    /// assert_eq!(object.split_around_member("b").concat(), r#"{"a": 1, "c": 3}"#);
    /// assert_eq!(object.split_around_member("c").concat(), r#"{"a": 1, "b": [2]}"#);
    /// assert_eq!(object.split_around_member("d").concat(), object.as_str());
    /// # Ok::<(), auditline::json::SyntaxError>(())
    /// ```
    pub fn split_around_member(&self, key: &str) -> [&str; 2] {
        let Some(member) = raw_members(&self.0).find(|member| member.is_named(key)) else { return [&self.0, ""] };
        let before = &self.0[..offset_in(&self.0, member.key()) - 1];
        let after = &self.0[offset_in(&self.0, member.value()) + member.value().len()..];
        match (before.trim_ascii_end().strip_suffix(','), after.trim_ascii_start().strip_prefix(',')) {
            (Some(before), _) => [before, after],
            (None, rest) => [before, rest.map_or(after, str::trim_ascii_start)],
        }
    }

    /// Every token at every depth, in linear time.
    pub fn tokens(&self) -> Tokens<'_> {
        Tokens { text: &self.0, offset: 0 }
    }

    /// A copy that borrows from `self`.
    #[inline]
    pub fn borrowed(&self) -> Json<'_> {
        Json(Cow::Borrowed(&self.0))
    }

    /// Copies all borrowed data.
    pub fn into_owned(self) -> Json<'static> {
        Json(Cow::Owned(self.0.into_owned()))
    }
}

#[inline]
fn find_member<'a>(object: &'a str, key: &str) -> Option<Json<'a>> {
    raw_members(object).find(|member| member.is_named(key)).map(|member| Json::from_valid(member.value()))
}

impl From<Text<'_>> for Json<'_> {
    fn from(text: Text<'_>) -> Self {
        Self::from_valid(["\"", text.escaped(), "\""].concat())
    }
}

impl From<Number<'_>> for Json<'_> {
    fn from(number: Number<'_>) -> Self {
        Self::from_valid(number.as_str().to_owned())
    }
}

impl From<bool> for Json<'_> {
    fn from(value: bool) -> Self {
        Self::from_valid(if value { "true" } else { "false" })
    }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

/// A [`Json`] value that is an object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Object<'a>(Json<'a>);

impl<'a> Object<'a> {
    /// `None` when `value` is not an object.
    #[inline]
    pub fn new(value: Json<'a>) -> Option<Self> {
        (value.kind() == Type::Object).then_some(Self(value))
    }

    /// Sets the member `key`, or removes it when `value` is `None`. All other bytes are preserved.
    pub fn set(&mut self, key: &str, value: Option<&Json<'_>>) {
        self.0 = Json::from_valid(with_member(self.as_str(), key, value.map(Json::as_str)));
    }

    /// Copies all borrowed data.
    pub fn into_owned(self) -> Object<'static> {
        Object(self.0.into_owned())
    }
}

impl Default for Object<'_> {
    fn default() -> Self {
        Self(Json::from_valid("{}"))
    }
}

impl<'a> Deref for Object<'a> {
    type Target = Json<'a>;

    #[inline]
    fn deref(&self) -> &Json<'a> {
        &self.0
    }
}

impl<'a> From<Object<'a>> for Json<'a> {
    fn from(object: Object<'a>) -> Self {
        object.0
    }
}
