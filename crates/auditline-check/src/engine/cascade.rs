//! Suppresses findings about missing records that a corrupt line or an unread file accounts for, so that one fault
//! gives one finding.
//!
//! A corrupt line with a visible run id accounts for that run's missing records, which the run model shows. This
//! module handles the rest: a line with no visible id accounts for as many records as it could have held.

use std::collections::BTreeMap;

use auditline::Kind;
use auditline_evidence::scan::FileLine;
use auditline_evidence::summary::KindSet;

use super::collector::{FindingCollector, Violation};
use crate::rule::Rule;

/// Beyond this many corrupt lines of one kind in one tree, they account for every missing record of that kind.
const MAX_CORRUPT_LINES: usize = 10_000;

/// Where a missing record would be, relative to the line that refers to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Direction {
    Before,
    OtherFile,
    After,
}

/// A finding that a corrupt line may account for.
pub(crate) struct MissingRecord {
    pub rule: &'static Rule,
    pub tree_index: usize,
    pub referrer: FileLine,
    pub kind: Kind,
    pub direction: Direction,
    pub violation: Violation,
}

/// The losses of one kind of record in one tree.
#[derive(Default)]
struct Losses {
    /// Each corrupt line, and how many more records it can account for.
    corrupt_lines: BTreeMap<FileLine, usize>,
    /// Whether any number of records may be lost.
    is_unbounded: bool,
}

impl Losses {
    fn add_line(&mut self, line: FileLine, record_count: usize) {
        self.is_unbounded |= self.corrupt_lines.len() == MAX_CORRUPT_LINES;
        if !self.is_unbounded {
            self.corrupt_lines.insert(line, record_count);
        }
    }

    fn attribute_to_corrupt_line(&mut self, missing: &MissingRecord) -> bool {
        let nearest = match missing.direction {
            Direction::Before => self.corrupt_lines.range_mut(..missing.referrer).next_back(),
            Direction::After => self.corrupt_lines.range_mut(missing.referrer..).next(),
            Direction::OtherFile => self.corrupt_lines.iter_mut().next(),
        };
        let Some((&line, record_count)) = nearest.filter(|(line, _)| {
            missing.direction == Direction::OtherFile || line.file_index == missing.referrer.file_index
        }) else {
            return false;
        };
        *record_count -= 1;
        if *record_count == 0 {
            self.corrupt_lines.remove(&line);
        }
        true
    }
}

/// The losses, by tree index and kind.
#[derive(Default)]
pub(crate) struct CascadeSuppressor(foldhash::HashMap<(usize, Kind), Losses>);

impl CascadeSuppressor {
    pub fn add_corrupt_line(&mut self, tree_index: usize, kinds: KindSet, line: FileLine, record_count: usize) {
        if record_count > 0 {
            self.update(tree_index, kinds, |losses| losses.add_line(line, record_count));
        }
    }

    pub fn add_unread_file(&mut self, tree_index: usize, kinds: KindSet) {
        self.update(tree_index, kinds, |losses| losses.is_unbounded = true);
    }

    fn update(&mut self, tree_index: usize, kinds: KindSet, change: impl Fn(&mut Losses)) {
        for kind in Kind::ALL.into_iter().filter(|&kind| kinds.contains(kind)) {
            change(self.0.entry((tree_index, kind)).or_default());
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (key, other) in other.0 {
            let losses = self.0.entry(key).or_default();
            losses.is_unbounded |= other.is_unbounded;
            other.corrupt_lines.into_iter().for_each(|(line, record_count)| losses.add_line(line, record_count));
        }
    }

    pub(super) fn has_losses(&self, tree_index: usize, kind: Kind) -> bool {
        self.0.contains_key(&(tree_index, kind))
    }

    /// Reports each of `missing_records` that no loss accounts for.
    pub fn report_unattributed(mut self, mut missing_records: Vec<MissingRecord>, findings: &mut FindingCollector) {
        // A corrupt line is attributed to the nearest referrer first.
        missing_records.sort_unstable_by(|a, b| {
            let by_line = a.referrer.cmp(&b.referrer);
            let by_line = if a.direction == Direction::After { by_line.reverse() } else { by_line };
            let by_priority = (a.rule.severity, a.direction).cmp(&(b.rule.severity, b.direction));
            by_priority.then(by_line).then(a.rule.id.cmp(b.rule.id))
        });
        for missing in missing_records {
            let losses = self.0.entry((missing.tree_index, missing.kind)).or_default();
            if !losses.is_unbounded && !losses.attribute_to_corrupt_line(&missing) {
                findings.report_line(missing.rule, missing.referrer, || missing.violation);
            }
        }
    }
}
