//! The messages of the reader protocol. Both sides ignore unknown fields.

use std::collections::BTreeMap;

use auditline::Kind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::protocol::request;

/// The version of the protocol, sent with `hello`.
pub const VERSION: u32 = 1;

/// One line from the runner to the reader.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(transform = crate::protocol::any_of_to_one_of)]
pub enum Request {
    Read(Read),
    Hello(Hello),
}

request! {
    /// The first request to each process.
    Hello "hello" {
        /// The version of the protocol: 1.
        pub protocol: u32,
    }
}

request! {
    /// Read one file, and classify each non-blank line.
    Read "read" {
        /// The absolute path of the file.
        pub path: String,
        /// The record kind of the file.
        pub kind: Kind,
        /// One field to set in each record before it is written back: `step` of a checkpoint, `name` of
        /// a span, else `tool`.
        pub set: BTreeMap<String, String>,
    }
}

/// One line from the reader to the runner.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Reply {
    /// The `id` of the request.
    pub id: u64,
    /// False if the request failed. A corrupt line is not a reason to fail it.
    pub ok: bool,
    /// The reason for the failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// In the reply to `hello`: the name of the reader.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// In the reply to `hello`: the version of the reader.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// In the reply to `read`: the result for each non-blank line, in order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines: Option<Vec<LineResult>>,
}

/// The reader's result for one line.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LineResult {
    /// The number of the line, from 1. Blank lines count.
    pub line: u64,
    /// The class of the line.
    pub class: Class,
    /// With `record`: the record after the edit, as the reader writes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub json: Option<String>,
    /// With any other class: the reader's error message. It is displayed, and not verified.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// The class of a line. The first class that applies is always accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Class {
    /// The last line has no line feed, and is not complete JSON.
    Torn,
    /// The bytes are not UTF-8.
    NotUtf8,
    /// The text is not one JSON value.
    NotJson,
    /// An object has the same key twice.
    RepeatedKey,
    /// The value is not an object.
    NotAnObject,
    /// `schema_version` is missing, or is not the number 1.
    UnsupportedVersion,
    /// The object does not match the schema of the kind.
    InvalidRecord,
    /// A valid version 1 record.
    Record,
}

/// The field that a `read` sets: a free-text field that every record of `kind` has.
pub fn get_edited_field(kind: Kind) -> &'static str {
    match kind {
        Kind::Checkpoint => "step",
        Kind::Span => "name",
        Kind::ToolEvent | Kind::SecurityEvent | Kind::Snapshot => "tool",
    }
}
