//! The ways in which a probe may be malformed, and the text of each such message.

use auditline::json::{Json, Object};
use auditline_mcp::protocol::method::CALL_TOOL;
use serde::Deserialize;

use super::request::format_request;

/// The argument that a malformation adds.
const ADDED_KEY: &str = "auditline_malformed";
/// Too long to be the name of a real tool by accident, if a server converts it to a string.
const NUMBER_NAME: u64 = 7_391_582_046_113;

/// No variant changes which tool a message names, so the check for real tools covers every message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::Display)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Malformation {
    /// An added argument has `NaN`, `Infinity` and `-Infinity`.
    NonFinite,
    /// An added argument occurs twice.
    RepeatedKey,
    /// `arguments` is not an object.
    Arguments,
    NoName,
    NumberName,
    /// `name` is an array that contains the name.
    ArrayName,
    NoParams,
    /// `params` is an array that contains the object.
    ArrayParams,
    /// `id` is neither a string nor an integer.
    Id,
    NoId,
    /// The request is the only item of an array.
    Batch,
}

impl Malformation {
    /// Whether the message is still a valid JSON-RPC request, which a server has to answer.
    pub fn is_request(self) -> bool {
        matches!(self, Self::Arguments | Self::NoName | Self::NumberName | Self::ArrayName | Self::NoParams)
    }

    /// Formats the line of a call. For `Arguments` and `Id`, the invalid value is already in `params` or `id`.
    pub fn format_message(self, id: &Json<'_>, params: &Object<'_>) -> String {
        let replace_member = |key: &str, value: Option<String>| {
            let mut others = params.clone();
            others.set(key, None);
            value.map_or_else(|| others.to_string(), |value| append_members(&others, &format!(r#""{key}":{value}"#)))
        };
        let add_arguments = |members: String| {
            let arguments = params.get("arguments").and_then(Object::new).unwrap_or_default();
            replace_member("arguments", Some(append_members(&arguments, &members)))
        };
        let params = match self {
            Self::NonFinite => Some(add_arguments(format!(r#""{ADDED_KEY}":[NaN,Infinity,-Infinity]"#))),
            Self::RepeatedKey => Some(add_arguments(format!(r#""{ADDED_KEY}":1,"{ADDED_KEY}":2"#))),
            Self::NoName => Some(replace_member("name", None)),
            Self::NumberName => Some(replace_member("name", Some(NUMBER_NAME.to_string()))),
            Self::ArrayName => Some(replace_member("name", params.get("name").map(|name| format!("[{name}]")))),
            Self::NoParams => None,
            Self::ArrayParams => Some(format!("[{}]", params.as_str())),
            Self::Arguments | Self::Id | Self::NoId | Self::Batch => Some(params.to_string()),
        };
        let request = format_request(Some(id).filter(|_| self != Self::NoId), CALL_TOOL, params.as_deref());
        if self == Self::Batch { format!("[{request}]") } else { request }
    }
}

/// Works on text, because `members` need not be valid JSON.
fn append_members(object: &Object<'_>, members: &str) -> String {
    let separator = if object.members().next().is_some() { "," } else { "" };
    format!("{}{separator}{members}}}", object.as_str().strip_suffix('}').expect("an object ends in a brace"))
}
