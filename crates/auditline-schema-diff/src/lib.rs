//! Decides whether a change to a JSON Schema breaks old records or old readers.
//!
//! Both schemas are compiled into one graph of logical constraints. A solver then searches for a witness: a value
//! that one schema accepts and the other rejects. It finds one, proves that none exists, or reports unknown. A
//! witness is reported only after the independent `jsonschema` crate confirms it.
//!
//! ```
//! use auditline_schema_diff::{Compatibility, compare_values};
//! use serde_json::json;
//!
//! let changes = compare_values(&json!({"enum": ["a", "b"]}), &json!({"enum": ["a"]}))?;
//! assert_eq!(changes[0].verdict, Compatibility::Breaking);
//! assert_eq!(changes[0].witness, Some(json!("b")));
//! # anyhow::Ok(())
//! ```

mod compare;
mod compile;
mod definitions;
mod edits;
mod exact;
mod files;
mod graph;
mod loader;
mod pattern;
mod pointer;
mod report;
mod solver;
mod violation;

use std::path::Path;

use anyhow::Result;
use auditline_schema_loader::run_with_large_stack;
use serde_json::Value;

use loader::LoadedSchema;
pub use report::{Change, Compatibility, Effect, FileDiff, SchemaDiff};

/// Compares two schema files, or the `.json` files of two directories. A file's path may end in `#` and a JSON
/// Pointer.
pub fn compare_paths(old: &Path, new: &Path) -> Result<SchemaDiff> {
    let mut files = run_with_large_stack(|| files::compare_files(old, new))??;
    files.sort_by(|one, other| one.file.cmp(&other.file));
    let verdict = files.iter().map(|file| file.verdict).max().unwrap_or(Compatibility::Compatible);
    Ok(SchemaDiff { format_version: 1, verdict, files })
}

/// Compares two self-contained schemas.
pub fn compare_values(old: &Value, new: &Value) -> Result<Vec<Change>> {
    run_with_large_stack(|| {
        let (old, new) = (LoadedSchema::from_value(old)?, LoadedSchema::from_value(new)?);
        let results = definitions::compare_with_definitions(&old, &new, &Default::default())?;
        Ok(results.into_iter().flat_map(|(_, changes)| changes).collect())
    })?
}
