//! What remains of a scan besides the entries.

use std::borrow::Cow;
use std::collections::BinaryHeap;
use std::io;
use std::sync::OnceLock;

use auditline::read::{Entry, RawLine};
use auditline::redact;

use super::index::Index;
use super::position::{FileLine, LinePosition};
use super::session_lines::explain_session_record;
use crate::location::Location;
use crate::summary::{Label, LabelId, Name, NameId};

#[derive(Debug)]
pub struct Scan<'e> {
    pub index: Index<'e>,
    /// The number of non-blank lines in each tree.
    pub line_counts: Vec<u64>,
    /// The files that could not be read to their end, in order. Their earlier lines were scanned.
    pub failures: Vec<ReadFailure>,
    pub(crate) invalid_lines: InvalidLines,
    pub(crate) labels: Vec<Label>,
    pub(crate) names: Vec<Name>,
    /// By file index. A file is named after a tool, whose name may hold a secret.
    pub(super) redacted_names: OnceLock<Vec<String>>,
}

/// A file that could not be read to its end.
#[derive(Debug)]
pub struct ReadFailure {
    pub file_index: usize,
    /// The cause, which may wrap a [`DecompressionError`](crate::compression::DecompressionError).
    pub error: io::Error,
}

impl Scan<'_> {
    pub fn label(&self, id: LabelId) -> &Label {
        &self.labels[id.0 as usize]
    }

    pub fn name(&self, id: NameId) -> &Name {
        &self.names[id.to_index()]
    }

    /// The location of a line, for output.
    pub fn locate_line(&self, position: LinePosition) -> Location<'_> {
        let redact_names = || self.index.evidence.files.iter().map(|file| redact::text(&file.name).into()).collect();
        let name = &self.redacted_names.get_or_init(redact_names)[self.index.file_line(position).file_index];
        let file = self.locate_file(self.index.file(position).tree_index, name);
        Location { line: Some(self.index.line_number(position)), ..file }
    }

    /// The location of the file `name` in the tree at `tree_index`.
    pub fn locate_file<'a>(&'a self, tree_index: usize, name: &'a str) -> Location<'a> {
        let trees = &self.index.evidence.trees;
        let root = (trees.len() > 1 && trees[tree_index].is_root).then(|| trees[tree_index].path.to_string_lossy());
        Location { root, file: Cow::Borrowed(name), line: None }
    }
}

/// The lines that hold no version 1 record.
#[derive(Debug, Default)]
pub(crate) struct InvalidLines {
    pub damaged_count: u64,
    pub unsupported_count: u64,
    pub first: BinaryHeap<(FileLine, String)>,
}

impl InvalidLines {
    pub const MAX_LISTED: usize = 20;

    #[cold]
    pub(super) fn add(&mut self, line: FileLine, raw: RawLine<'_>, entry: &Entry<'_>) {
        let (count, cause): (_, &dyn std::fmt::Display) = match entry {
            Entry::Record(_) => return,
            Entry::Unsupported(unsupported) => (&mut self.unsupported_count, unsupported),
            Entry::Fault(fault) => (&mut self.damaged_count, fault),
        };
        *count += 1;
        self.list(line, || {
            let explanation = if let Entry::Fault(fault) = entry { explain_session_record(raw, fault) } else { None };
            explanation.map_or_else(|| cause.to_string(), str::to_owned)
        });
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.damaged_count += other.damaged_count;
        self.unsupported_count += other.unsupported_count;
        other.first.into_iter().for_each(|(line, cause)| self.list(line, || cause));
    }

    fn list(&mut self, line: FileLine, describe: impl FnOnce() -> String) {
        if self.first.len() == Self::MAX_LISTED {
            if self.first.peek().is_some_and(|(last, _)| *last < line) {
                return;
            }
            self.first.pop();
        }
        self.first.push((line, describe()));
    }
}
