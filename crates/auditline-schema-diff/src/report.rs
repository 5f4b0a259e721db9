//! The result of a comparison.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

/// The result of `auditline schema diff`.
#[derive(Debug, Serialize, JsonSchema)]
pub struct SchemaDiff {
    /// The version of this document's format: 1.
    pub format_version: u32,
    /// The worst verdict of any file.
    pub verdict: Compatibility,
    /// Every schema of either version, sorted by file name.
    pub files: Vec<FileDiff>,
}

/// How one schema changed.
#[derive(Debug, Serialize, JsonSchema)]
pub struct FileDiff {
    /// The file's path, relative to the compared directory, then `#` and a JSON Pointer for a part of the file.
    pub file: String,
    /// The worst verdict of its changes.
    pub verdict: Compatibility,
    /// Its breaking and undecided changes, and then its compatible ones.
    pub changes: Vec<Change>,
}

/// The compatibility of a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Compatibility {
    /// It is proved that old records still pass, and that old readers accept new records.
    Compatible,
    /// There is neither a proof nor a witness.
    Undecided,
    /// A witness shows that old records fail, or that old readers reject new records.
    Breaking,
}

/// The effect of a change; for an undecided change, its possible effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    /// The old schema accepts a record that the new one rejects.
    OldRecordsFail,
    /// The new schema accepts a record that the old one rejects.
    OldReadersReject,
    /// The old schema accepts a record with a field that it leaves undeclared, and the new one rejects it.
    UndeclaredFieldsFail,
    /// The edit breaks neither old records nor old readers.
    NoEffect,
    /// Only the new version has this schema.
    Added,
    /// Only the old version has this schema.
    Removed,
}

/// One consequence of the edits to a schema.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Change {
    /// The compatibility of the change.
    pub verdict: Compatibility,
    /// The effect of the change.
    pub effect: Effect,
    /// A description of the cause.
    pub message: String,
    /// The keyword that rejects the witness, as a reference into the schema that rejects it; or what a compatible
    /// change edits.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String", default)]
    pub location: Option<String>,
    /// A record that one side accepts and the other rejects. It has been validated against both.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Value", default)]
    pub witness: Option<Value>,
}

impl Change {
    pub(crate) fn new(verdict: Compatibility, effect: Effect, message: impl Into<String>) -> Self {
        Self { verdict, effect, message: message.into(), location: None, witness: None }
    }
}

impl Compatibility {
    pub fn from_changes(changes: &[Change]) -> Self {
        changes.iter().map(|change| change.verdict).max().unwrap_or(Self::Compatible)
    }
}
