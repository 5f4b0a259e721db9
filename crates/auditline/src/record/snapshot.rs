//! The records of `snapshot/metadata.jsonl`.

use auditline_derive::Lossless;

use super::field::V1;
use super::source::Source;
use crate::json::{Integer, Text};
use crate::{Digest, DigestPrefix, RunId, Timestamp};
#[cfg(feature = "schema")]
use {super::object_schema::ObjectSchema, schemars::JsonSchema};

/// Links a run to the exact bytes of its source file.
#[derive(Clone, Debug, Lossless)]
#[cfg_attr(feature = "schema", derive(JsonSchema), schemars(transform = ObjectSchema(Self::REQUIRED_KEYS)))]
#[non_exhaustive]
pub struct Snapshot<'a> {
    /// The version of the format.
    pub schema_version: V1,
    /// The id of the call.
    pub run_id: RunId,
    /// The name of the tool.
    pub tool: Text<'a>,
    /// When the run started, in UTC.
    pub created_at: Timestamp,
    /// The path of the source file.
    pub original_path: Text<'a>,
    /// The name of the source file.
    pub original_name: Text<'a>,
    /// The path of the object at the time of writing. It ends in `objects/<sha256>.do`.
    pub snapshot_path: Text<'a>,
    /// The SHA-256 digest of the bytes, which is also the object's file name without `.do`.
    pub sha256: Digest,
    /// The first 8 characters of `sha256`.
    pub sha256_prefix: DigestPrefix,
    /// The number of bytes.
    pub size_bytes: Integer<'a>,
    /// Whether the object existed before this run.
    pub reused: bool,
    /// The source text, including unknown fields.
    #[serde(skip)]
    pub source: Source<'a>,
}
