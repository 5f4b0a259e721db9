//! Writes an interaction as JSON. A field's type determines how it is scrubbed, and every type that can contain
//! evidence text goes through the scrubber.
//!
//! This is not `serde::Serialize`: that has no parameter for the scrubber, and serde_json would parse each
//! scrubbed value again to embed it as a `RawValue`.

use std::fmt::Write;

use auditline::json::{Integer, Json, Number, Object, Text};
use auditline::{RunId, Timestamp};
use auditline_evidence::Status;
use schemars::JsonSchema;

use crate::personal::{Scrubber, TextKind};

pub(super) trait Encode {
    fn encode(&self, scrubber: &mut Scrubber<'_>, out: &mut String);
}

/// Defines an object of the document: its type, its schema and its writer.
macro_rules! object {
    ($(
        $(#[doc = $doc:literal])+
        pub struct $name:ident<$a:lifetime> {$(
            $(#[doc = $field_doc:literal])+
            $(#[serde(rename = $key:literal)])?
            $(#[serde(skip_serializing_if = $is_none:literal)])?
            pub $field:ident: $type:ty,
        )+}
    )+) => {$(
        $(#[doc = $doc])+
        #[derive(schemars::JsonSchema)]
        pub struct $name<$a> {$(
            $(#[doc = $field_doc])+
            $(#[serde(rename = $key)])?
            $(#[serde(skip_serializing_if = $is_none)])?
            pub $field: $type,
        )+}

        impl $crate::article12::encode::Encode for $name<'_> {
            #[inline]
            fn encode(&self, scrubber: &mut $crate::personal::Scrubber<'_>, out: &mut String) {
                out.push('{');
                $(if true $(&& { let _ = $is_none; self.$field.is_some() })? {
                    out.push_str([$(concat!("\"", $key, "\":"),)? concat!("\"", stringify!($field), "\":")][0]);
                    self.$field.encode(scrubber, out);
                    out.push(',');
                })+
                out.truncate(out.len() - usize::from(out.ends_with(',')));
                out.push('}');
            }
        }
    )+};
}
pub(super) use object;

/// A UTC time, written with six decimals and `Z`.
#[derive(Clone, Copy, Debug, JsonSchema)]
#[schemars(inline)]
pub struct UtcTime(pub Timestamp);

impl serde::Serialize for UtcTime {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.to_string().replace(OFFSET, "Z"))
    }
}

const OFFSET: &str = "+00:00";

impl Encode for UtcTime {
    fn encode(&self, _: &mut Scrubber<'_>, out: &mut String) {
        let _ = write!(out, "\"{}", self.0);
        out.truncate(out.len() - OFFSET.len());
        out.push_str("Z\"");
    }
}

/// The name of a tool, file or type.
#[derive(JsonSchema)]
#[schemars(inline)]
pub struct Name<'a>(pub Text<'a>);

/// A record without the members that other fields of the interaction contain.
#[derive(JsonSchema)]
#[schemars(inline, with = "Object<'static>")]
pub struct Fields<'a> {
    pub record: Json<'a>,
    pub omitted_keys: Vec<&'static str>,
}

impl Encode for Fields<'_> {
    fn encode(&self, scrubber: &mut Scrubber<'_>, out: &mut String) {
        let is_omitted = |key: &[u8]| self.omitted_keys.iter().any(|omitted| omitted.as_bytes() == key);
        scrubber.write_record(&self.record, is_omitted, out);
    }
}

pub(super) fn push_quoted(out: &mut String, write_content: impl FnOnce(&mut String)) {
    out.push('"');
    write_content(out);
    out.push('"');
}

macro_rules! encode {
    ($($type:ty => |$value:ident, $scrubber:pat_param, $out:ident| $body:expr;)+) => {$(
        impl Encode for $type {
            #[inline]
            fn encode(&self, $scrubber: &mut Scrubber<'_>, $out: &mut String) {
                let $value = self;
                $body;
            }
        }
    )+};
}

encode! {
    Text<'_> => |text, scrubber, out| push_quoted(out, |out| scrubber.write_text(text, TextKind::Name, out));
    Name<'_> => |name, scrubber, out| push_quoted(out, |out| scrubber.write_text(&name.0, TextKind::Name, out));
    // The only `Json` field is `text` in `response.content`.
    Json<'_> => |value, scrubber, out| scrubber.write_response_text(value, out);
    Object<'_> => |object, scrubber, out| scrubber.write_json(object, out);
    Number<'_> => |number, _, out| out.push_str(number.as_str());
    Integer<'_> => |integer, _, out| out.push_str(integer.as_str());
    Status => |status, _, out| out.extend(["\"", status.as_str(), "\""]);
    RunId => |id, _, out| write!(out, "\"{id}\"").ok();
    u64 => |number, _, out| write!(out, "{number}").ok();
    bool => |value, _, out| out.push_str(Json::from(*value).as_str());
}

impl<T: Encode> Encode for Option<T> {
    #[inline]
    fn encode(&self, scrubber: &mut Scrubber<'_>, out: &mut String) {
        match self {
            Some(value) => value.encode(scrubber, out),
            None => out.push_str("null"),
        }
    }
}

impl<T: Encode> Encode for Vec<T> {
    fn encode(&self, scrubber: &mut Scrubber<'_>, out: &mut String) {
        out.push('[');
        for (index, item) in self.iter().enumerate() {
            out.push_str(if index == 0 { "" } else { "," });
            item.encode(scrubber, out);
        }
        out.push(']');
    }
}
