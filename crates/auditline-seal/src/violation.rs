use std::fmt;

use auditline::RunId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ViolationKind {
    /// Sealed lines were replaced, or a sealed object was changed.
    Changed,
    /// Lines that were never sealed precede sealed ones.
    Inserted,
    /// Sealed lines are intact, and out of order.
    Reordered,
    /// Sealed lines or a sealed object are gone, and no removal permits that.
    Missing,
    /// A key was supplied, and the tree has no seal.
    NoSeal,
    /// The seal is malformed, or contradicts its own checkpoint.
    DamagedSeal,
    /// No supplied key signed the seal, or handed it over to its signer.
    ForeignKey,
    /// The seal does not continue a supplied checkpoint.
    Rollback,
}

/// One difference between a tree and its seal. It never quotes the evidence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub kind: ViolationKind,
    /// The path from the root.
    pub file: String,
    /// From 1. For missing lines, where the first one would be. `None` for a whole file.
    pub line: Option<u64>,
    /// The run, if all the lines are of one.
    pub run_id: Option<RunId>,
    pub message: String,
    /// A short text that changes with any further damage at this location.
    pub extent: String,
}

impl Violation {
    pub(crate) fn for_file(kind: ViolationKind, file: &str, message: impl ToString) -> Self {
        Self {
            kind,
            file: file.to_owned(),
            line: None,
            run_id: None,
            message: message.to_string(),
            extent: String::new(),
        }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A file is named after a tool, whose name may hold a secret.
        out.write_str(&auditline::redact::text(&self.file))?;
        self.line.map_or(Ok(()), |line| write!(out, ":{line}"))?;
        write!(out, ": {}", self.message)
    }
}
