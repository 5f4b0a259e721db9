//! A serde deserializer over [`Json`], for typed messages whose free-form values must stay byte for byte. serde_json
//! rejects lone surrogates and, even in a raw value, its own private keys.

use auditline::json::{Json, Object, Text, Type};
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Error as _, IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Error;

/// Any JSON value, with its source text unchanged. Only [`from_json`] can deserialize one.
#[derive(Clone, Debug)]
pub struct RawJson(pub Json<'static>);

/// A JSON string, which may contain a lone surrogate. Only [`from_json`] can deserialize one.
#[derive(Clone, Debug)]
pub struct RawText(pub Text<'static>);

/// Deserializes `json`. A lone surrogate in a `String` becomes U+FFFD.
pub fn from_json<T: DeserializeOwned>(json: &Json<'_>) -> Result<T, Error> {
    T::deserialize(JsonDeserializer(json.borrowed()))
}

/// Parses `text`, which the runner itself has built as a JSON object.
pub fn parse_object(text: impl Into<String>) -> Object<'static> {
    Json::parse(text.into()).ok().and_then(Object::new).expect("the runner builds valid JSON objects")
}

pub fn get_string(object: &Json<'_>, key: &str) -> Option<String> {
    Some(object.get(key)?.into_text()?.decode().into_owned())
}

pub fn is_text(value: &Json<'_>, text: &str) -> bool {
    value.as_text().is_some_and(|value| value == text)
}

/// [`JsonDeserializer`] recognizes this type by name, and passes it the source text of the value.
#[derive(Deserialize)]
struct RawSource(String);

impl<'de> Deserialize<'de> for RawJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Json::parse(RawSource::deserialize(deserializer)?.0).map(Self).map_err(D::Error::custom)
    }
}

impl<'de> Deserialize<'de> for RawText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        RawJson::deserialize(deserializer)?.0.into_text().map(Self).ok_or_else(|| D::Error::custom("expected a string"))
    }
}

struct JsonDeserializer<'a>(Json<'a>);

impl<'de> Deserializer<'de> for JsonDeserializer<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if let Some(text) = self.0.as_text() {
            return visitor.visit_string(text.decode().into_owned());
        }
        match self.0.kind() {
            Type::Object => {
                let members = self.0.members().map(|(key, value)| (key.into_decoded(), JsonDeserializer(value)));
                MapDeserializer::new(members).deserialize_any(visitor)
            }
            Type::Array => SeqDeserializer::new(self.0.items().map(JsonDeserializer)).deserialize_any(visitor),
            _ => serde_json::from_str::<serde_json::Value>(self.0.as_str())?.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0 == Json::NULL { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Error> {
        match name {
            "RawSource" => visitor.visit_newtype_struct(self.0.as_str().into_deserializer()),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(String::deserialize(self)?.into_deserializer())
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        seq tuple tuple_struct map struct identifier
    }
}

impl IntoDeserializer<'_, Error> for JsonDeserializer<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
