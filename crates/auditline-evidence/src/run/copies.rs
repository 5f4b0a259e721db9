//! Merges the lines of a run that several files hold.
//!
//! Two trees may hold disjoint parts of the run, as when a root was replaced while the run was open, or copies of
//! it, as when a tree is read beside its backup. One tree may hold a ledger and a copy of it.

use std::collections::hash_map::Entry;

use super::model::RunModel;
use crate::discovery::File;
use crate::scan::{IndexEntry, LinePosition, Scan};
use crate::summary::{RecordSummary, Role, SecurityKey};

/// Calls `visit` with the model of the run that `entries` describe, with one copy of each line.
pub(crate) fn visit_merged(scan: &Scan<'_>, entries: &[IndexEntry], visit: impl FnOnce(&RunModel<'_>)) {
    let may_be_copies = |[a, b]: &[IndexEntry; 2]| {
        let (first, second) = (scan.index.file(a.position), scan.index.file(b.position));
        first.tree_index != second.tree_index || (a.summary.role() == b.summary.role() && !std::ptr::eq(first, second))
    };
    if !scan.index.has_line_hashes || !entries.array_windows().any(may_be_copies) {
        return visit(&RunModel::new(scan, entries));
    }
    let copies = drop_duplicates(scan, entries, |file| file.tree_index, |a, b| a.may_be_copy || b.may_be_copy);
    let merged = drop_duplicates(scan, &copies, |_| 0, |a, b| a.tree_index != b.tree_index);
    let mut run = RunModel::new(scan, &merged);
    run.copy_conflict = find_conflict(scan, &merged);
    if merged.len() < copies.len() || run.copy_conflict.is_some() {
        run.copies = &copies;
    }
    visit(&run);
}

/// Leaves out each line that an earlier file of the same group holds, if `is_copy` accepts the two files.
fn drop_duplicates(
    scan: &Scan<'_>,
    entries: &[IndexEntry],
    get_group: impl Fn(&File) -> usize,
    is_copy: impl Fn(&File, &File) -> bool,
) -> Vec<IndexEntry> {
    let mut first_files = foldhash::HashMap::default();
    let is_kept = |entry: &&IndexEntry| {
        let file = scan.index.file(entry.position);
        let line = (get_group(file), entry.summary.role(), scan.index.line_hash(entry.position));
        let first_file = *first_files.entry(line).or_insert(file);
        std::ptr::eq(first_file, file) || !is_copy(first_file, file)
    };
    entries.iter().filter(is_kept).copied().collect()
}

/// Finds two lines in different trees that stand for the same record. Equal lines have been merged already.
fn find_conflict(scan: &Scan<'_>, merged: &[IndexEntry]) -> Option<[LinePosition; 2]> {
    let get_tree = |position| scan.index.file(position).tree_index;
    let mut first_lines = foldhash::HashMap::<(Role, Option<SecurityKey>), _>::default();
    merged.iter().take_while(|entry| entry.summary.role() <= Role::Snapshot).find_map(|entry| {
        let key = RecordSummary::try_as_decision(entry.summary).map(|decision| decision.key);
        match first_lines.entry((entry.summary.role(), key)) {
            Entry::Occupied(first) if get_tree(*first.get()) != get_tree(entry.position) => {
                Some([*first.get(), entry.position])
            }
            other => {
                other.or_insert(entry.position);
                None
            }
        }
    })
}

impl RunModel<'_> {
    /// Calls `visit` with each tree's own copy of the run, so that one copy cannot conceal a fault of another.
    /// A run that is not copied is visited once, whole.
    pub fn for_each_copy(&self, mut visit: impl FnMut(&RunModel<'_>)) {
        if self.copies.is_empty() {
            return visit(self);
        }
        let get_tree = |entry: &IndexEntry| self.scan.index.file(entry.position).tree_index;
        let mut entries = self.copies.to_vec();
        entries.sort_by_key(get_tree);
        entries.chunk_by(|a, b| get_tree(a) == get_tree(b)).for_each(|copy| visit(&RunModel::new(self.scan, copy)));
    }

    /// The index of the tree of each line, in all copies.
    pub(crate) fn list_trees(&self) -> impl Iterator<Item = usize> {
        self.unmerged_entries().iter().map(|entry| self.scan.index.file(entry.position).tree_index)
    }

    /// The number of tool events and decisions in all copies together.
    pub(crate) fn count_events_in_all_copies(&self) -> usize {
        self.unmerged_entries().iter().take_while(|entry| entry.summary.role() <= Role::Decision).count()
    }

    fn unmerged_entries(&self) -> &[IndexEntry] {
        if self.copies.is_empty() { self.entries } else { self.copies }
    }
}
