//! Files that could not be read, and what a tree as a whole lacks.

use std::io;

use auditline::layout;
use auditline_evidence::compression::DecompressionError;
use auditline_evidence::discovery::{SkipReason, SkippedEntry};
use auditline_evidence::scan::Scan;
use auditline_evidence::summary::KindSet;

use crate::engine::{CascadeSuppressor, FindingCollector};
use crate::rule::rules;

rules! {
    UNREADABLE: Error "unreadable", READ_LIMITS,
        "The operating system refused to read this, or it was truncated or deleted during the check. So there is no verdict on it, and the exit status is 2.",
        Prose("A ledger belongs to another user, and only its owner may read it.");
    NOT_READ: Error "not-read", READ_LIMITS,
        "Evidence may be here that was not read: a file in an unknown format, a link that leaves the tree, \
         something other than a file, or compressed data that is damaged or expands past the limit.",
        Prose("`audit/help.jsonl` is a link to a file outside the root.");
    UNKNOWN_FILE: Note "unknown-file", READ_LIMITS.operators_only(),
        "This file was not read. It is the metadata of an operating system or of git, or a temporary copy that an \
         interrupted snapshot left.",
        Append("audit/.gitignore", "*");
    ROTATED: Note "rotated", READ_LIMITS.operators_only(),
        "Debug files are rotated and their oldest backups deleted. That is normal, but older runs \
         may have lost their checkpoints and spans.",
        Append("debug/traces.jsonl.1", "");
    NO_RUNS: Warning "no-runs", RUN_PAIR.operators_only(),
        "The tree holds records but no tool call. Either none was made, or the ledgers were deleted.",
        Prose("A server was started and asked only for its list of tools.");
}

/// Also sets `may_hold_runs` for each tree that has an unread file.
pub(crate) fn check_trees(
    scan: &Scan<'_>,
    may_hold_runs: &mut [bool],
    suppressor: &mut CascadeSuppressor,
    findings: &mut FindingCollector,
) {
    let evidence = scan.index.evidence;
    for failure in &scan.failures {
        let file = &evidence.files[failure.file_index];
        report_read_error(file.tree_index, &file.name, &failure.error, findings);
        suppressor.add_unread_file(file.tree_index, KindSet::from_file_kind(file.kind));
        may_hold_runs[file.tree_index] = true;
    }
    for (tree_index, tree) in evidence.trees.iter().enumerate() {
        for entry in &tree.skipped {
            report_skipped_entry(tree_index, entry, findings);
            may_hold_runs[tree_index] |= entry.reason.may_hold_evidence();
            if entry.reason.is_inaccessible() && !entry.name.starts_with(layout::DEBUG_DIR) {
                suppressor.add_unread_file(tree_index, KindSet::ALL);
            }
        }
        if let Some(backup) = evidence.files_in(tree_index).iter().find(|file| file.is_backup && file.is_debug()) {
            let message = "debug data was rotated, and its oldest backups may have been deleted";
            findings.report_file(&ROTATED, tree_index, &backup.name, message);
        }
        if tree.is_root && !may_hold_runs[tree_index] {
            findings.report_file(&NO_RUNS, tree_index, layout::AUDIT_DIR, "the tree holds records but no runs");
        }
    }
}

pub(super) fn report_skipped_entry(tree_index: usize, entry: &SkippedEntry, findings: &mut FindingCollector) {
    let rule = match entry.reason {
        SkipReason::NotEvidence => &UNKNOWN_FILE,
        SkipReason::NoRecord | SkipReason::ExternalLink | SkipReason::NotAFile => &NOT_READ,
        SkipReason::Unreadable(_) => &UNREADABLE,
    };
    findings.report_file(rule, tree_index, &entry.name, &entry.reason);
}

pub(super) fn report_read_error(tree_index: usize, name: &str, error: &io::Error, findings: &mut FindingCollector) {
    match DecompressionError::downcast(error) {
        Some(error) => findings.report_file(&NOT_READ, tree_index, name, error),
        None => findings.report_file(&UNREADABLE, tree_index, name, SkipReason::Unreadable(error.to_string())),
    }
}
