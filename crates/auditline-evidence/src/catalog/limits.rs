//! What the evidence could not show. Every output states it.

use std::io;

use auditline::json::Json;
use auditline::redact;
use auditline_util::format_count_with;
use schemars::JsonSchema;
use serde::Serialize;

use crate::compression::DecompressionError;
use crate::discovery::{SkipReason, Tree};
use crate::error::Error;
use crate::location::Unread;
use crate::removal::is_zero;
use crate::scan::{InvalidLines, Scan};
use crate::session::SessionLog;

/// What was read, and what could not be used. Lines are counted over all the evidence, and runs over those that
/// match the filter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Limits {
    /// The files that were read.
    pub files: u64,
    /// Their non-blank lines.
    pub lines: u64,
    /// Lines that hold no valid record.
    pub damaged_lines: u64,
    /// Lines that are not version 1, and so are not interpreted.
    pub unsupported_lines: u64,
    /// Files that were not read, or not to their end.
    pub unread_files: u64,
    /// Runs that have no terminal event.
    pub unfinished_runs: u64,
    /// Runs that have a terminal event and no `started` event.
    pub runs_without_start: u64,
    /// Runs recorded as `completed` whose records show an error or a block. They count as failed or blocked.
    pub contradicted_runs: u64,
    /// Runs of which two roots hold different versions.
    pub conflicting_runs: u64,
    /// Duplicate events and decisions of one run, as when a tree is read beside its copy. Each is counted once.
    pub repeated_records: u64,
    /// Security ids that a terminal event lists and no decision has.
    pub missing_decisions: u64,
    /// Security and snapshot records whose run is in no tool ledger.
    pub records_without_run: u64,
    /// Runs that `prune` has removed from the evidence, by its records. Absent if there are none.
    #[serde(skip_serializing_if = "is_zero")]
    pub removed_runs: u64,
    /// Whether every tree has a seal.
    #[serde(skip)]
    pub is_sealed: bool,
    /// Runs that the filter excludes.
    pub runs_filtered_out: u64,
    /// The first 20 lines and files that could not be read.
    pub unread: Vec<Unread>,
}

/// A counter of defects: its JSON key, its field, and its statement in the singular and the plural.
type DefectCounter = (&'static str, fn(&mut Limits) -> &mut u64, &'static str, &'static str);

#[rustfmt::skip]
const DEFECT_COUNTERS: [DefectCounter; 10] = [
    ("damaged_lines", |limits| &mut limits.damaged_lines,
        "damaged line is left out", "damaged lines are left out"),
    ("unsupported_lines", |limits| &mut limits.unsupported_lines,
        "line is not version 1 and is left out", "lines are not version 1 and are left out"),
    ("unread_files", |limits| &mut limits.unread_files,
        "file was not read in full", "files were not read in full"),
    ("unfinished_runs", |limits| &mut limits.unfinished_runs,
        "run is unfinished: it has no terminal event", "runs are unfinished: they have no terminal event"),
    ("runs_without_start", |limits| &mut limits.runs_without_start,
        "run has no `started` event", "runs have no `started` event"),
    ("contradicted_runs", |limits| &mut limits.contradicted_runs,
        "run has `event: completed` and also an error or a blocking decision; it is counted as failed or blocked",
        "runs have `event: completed` and also an error or a blocking decision; they are counted as failed or blocked"),
    ("conflicting_runs", |limits| &mut limits.conflicting_runs,
        "run differs between two roots or documents; for roots, `auditline check` names the lines",
        "runs differ between two roots or documents; for roots, `auditline check` names the lines"),
    ("repeated_records", |limits| &mut limits.repeated_records,
        "repeated record is not counted again", "repeated records are not counted again"),
    ("missing_decisions", |limits| &mut limits.missing_decisions,
        "security decision is listed by a run and missing", "security decisions are listed by runs and missing"),
    ("records_without_run", |limits| &mut limits.records_without_run,
        "security or snapshot record belongs to a run that is in no tool ledger",
        "security or snapshot records belong to runs that are in no tool ledger"),
];

impl Limits {
    pub const MAX_UNREAD: usize = InvalidLines::MAX_LISTED;

    /// The limit of evidence that has no seal.
    pub const NOT_SEALED: &str = "Audit v1 has no hash chain and no seal was found, so a run that was deleted or rewritten whole can leave no trace";

    /// What an output that verifies no seal can say about tampering.
    pub fn describe_integrity(&self) -> &'static str {
        match self.is_sealed {
            true => {
                "The evidence has a seal, which was not verified here; `auditline check --verifier-key` verifies it"
            }
            false => Self::NOT_SEALED,
        }
    }

    /// The counts of files and lines. Fails if no line holds a record, unless `prune` or a session without calls
    /// explains that. Also fails if the operating system refused a read, since a retry may then succeed. Damage is not
    /// an error.
    pub(crate) fn from_scan(scan: &Scan<'_>) -> Result<Self, Error> {
        let evidence = scan.index.evidence;
        let mut unread = Vec::new();
        let mut add_file = |tree_index, name: &str, cause: String| {
            unread.push(Unread { location: scan.locate_file(tree_index, &redact::text(name)).into_owned(), cause });
        };
        for failure in &scan.failures {
            let file = &evidence.files[failure.file_index];
            match DecompressionError::downcast(&failure.error) {
                Some(error) => add_file(file.tree_index, &file.name, error.to_string()),
                None => return Err(Error::unreadable(&file.path, io::Error::other(failure.error.to_string()))),
            }
        }
        for (tree_index, tree) in evidence.trees.iter().enumerate() {
            for entry in tree.skipped.iter().filter(|entry| entry.reason.may_hold_evidence()) {
                if let SkipReason::Unreadable(cause) = &entry.reason {
                    return Err(Error::unreadable(tree.path.join(&entry.name), io::Error::other(cause.clone())));
                }
                add_file(tree_index, &entry.name, entry.reason.to_string());
            }
        }
        let unread_files = unread.len() as u64;
        let InvalidLines { damaged_count, unsupported_count, first } = &scan.invalid_lines;
        for (line, cause) in first {
            unread.push(Unread { location: scan.locate_line(line.position).into_owned(), cause: cause.clone() });
        }
        unread.sort();
        unread.truncate(Self::MAX_UNREAD);
        let lines = scan.line_counts.iter().sum();
        let mut removed_runs = 0_u64;
        for tree in &evidence.trees {
            removed_runs = tree.read_removals()?.iter().fold(removed_runs, |sum, (_, it)| sum.saturating_add(it.runs));
        }
        let is_pruned_empty = lines == 0 && removed_runs > 0;
        let has_only_sessions = lines == 0 && unread_files == 0 && !SessionLog::read(evidence)?.sessions().is_empty();
        if lines == damaged_count + unsupported_count && !is_pruned_empty && !has_only_sessions {
            let empty = evidence.trees.first().unwrap_or(&Tree::default()).create_empty_error();
            return Err(unread.into_iter().next().map_or(empty, |first| Error::NoRecord(first.into())));
        }
        let (files, damaged_lines, unsupported_lines) =
            (evidence.files.len() as u64, *damaged_count, *unsupported_count);
        let is_sealed = evidence.trees.iter().all(|tree| tree.is_sealed);
        let counts = Self { files, lines, damaged_lines, unsupported_lines, unread_files, unread, ..Self::default() };
        Ok(Self { removed_runs, is_sealed, ..counts })
    }

    /// Each counter of defects, with its JSON key.
    pub fn defect_counts(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
        let mut counters = Self { unread: Vec::new(), ..*self };
        DEFECT_COUNTERS.iter().map(move |(key, field, ..)| (*key, *field(&mut counters)))
    }

    /// A sentence for each of the [`defect_counts`](Self::defect_counts) that is not zero, and one for removed runs.
    pub fn statements(&self) -> Vec<String> {
        let counters = self.defect_counts().zip(DEFECT_COUNTERS).filter(|((_, count), _)| *count > 0);
        let defects = counters.map(|((_, count), (.., singular, plural))| format_count_with(count, singular, plural));
        let describe_removed =
            |count| format_count_with(count, "run was", "runs were") + " removed by `auditline prune`";
        defects.chain(Some(self.removed_runs).filter(|&count| count > 0).map(describe_removed)).collect()
    }

    /// Adds the counters of defects and of excluded runs in `other`.
    pub(crate) fn add_counts(&mut self, other: &Self) {
        other.defect_counts().zip(DEFECT_COUNTERS).for_each(|((_, count), (_, field, ..))| *field(self) += count);
        self.runs_filtered_out += other.runs_filtered_out;
    }

    /// Adds the counters that an export `stated` about its evidence. Its unfinished runs are counted from its
    /// interactions instead.
    pub fn add_stated_counts(&mut self, stated: &Json<'_>) {
        let get_count = |key| stated.get(key).and_then(|value| value.as_str().parse::<u32>().ok()).map_or(0, u64::from);
        for (key, field, ..) in DEFECT_COUNTERS.iter().filter(|(key, ..)| *key != "unfinished_runs") {
            *field(self) += get_count(key);
        }
        // Each export of a root states all its removals so far.
        self.removed_runs = self.removed_runs.max(get_count("removed_runs"));
    }
}
