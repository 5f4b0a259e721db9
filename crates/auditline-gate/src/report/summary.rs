//! Counts, groups and labels that several formats share.

use std::hash::Hash;

use indexmap::IndexMap;

use super::escape::{escape_line, escape_lines};
use crate::result::{Classification, GateResult};
use crate::test_run::TestFailure;

const MAX_LISTED_IDS: usize = 6;

pub fn get_status_label(result: &GateResult<'_>) -> &'static str {
    ["PASSED", "FAILED", "NO VERDICT"][usize::from(result.exit_code())]
}

/// What to do about an outdated baseline. A rewrite would also accept each new failure, which may be a leak, so it is
/// suggested only when there is none.
pub fn get_outdated_hint(result: &GateResult<'_>) -> &'static str {
    match count_results(result) {
        ResultCounts { tolerated: 0, blocking: 0, .. } => {
            "If that is intended, run again with --update-baseline and commit the file."
        }
        _ => "Fix the new failures first, or a rewritten baseline would accept them too.",
    }
}

#[derive(Default)]
pub struct ResultCounts {
    pub passed: usize,
    pub skipped: usize,
    pub known: usize,
    pub tolerated: usize,
    pub blocking: usize,
}

pub fn count_results(result: &GateResult<'_>) -> ResultCounts {
    let mut counts = ResultCounts::default();
    for &(_, classification) in &result.items {
        *match classification {
            Classification::Passed => &mut counts.passed,
            Classification::Skipped(_) => &mut counts.skipped,
            Classification::Known(_) => &mut counts.known,
            Classification::Tolerated(_) => &mut counts.tolerated,
            Classification::Blocking(_) => &mut counts.blocking,
        } += 1;
    }
    counts
}

/// Failures that are not in the baseline and are reported as one entry.
pub struct FailureGroup<'a> {
    pub first: &'a TestFailure,
    pub is_blocking: bool,
    pub ids: Vec<&'a str>,
}

/// Groups the failures that have the same `key`. Errors precede warnings.
pub fn group_failures<'a, K: Eq + Hash>(
    result: &GateResult<'a>,
    key: impl Fn(&'a TestFailure) -> K,
) -> Vec<FailureGroup<'a>> {
    let mut groups = IndexMap::new();
    for &(item, classification) in &result.items {
        let (first, is_blocking) = match classification {
            Classification::Blocking(failure) => (failure, true),
            Classification::Tolerated(failure) => (failure, false),
            _ => continue,
        };
        let empty_group = FailureGroup { first, is_blocking, ids: Vec::new() };
        let group = groups.entry((key(first), is_blocking)).or_insert(empty_group);
        group.ids.push(&item.id);
        if first.complexity < group.first.complexity {
            let last_index = group.ids.len() - 1;
            group.ids.swap(0, last_index);
            group.first = first;
        }
    }
    groups.sort_by_key(|_, group| group.first.severity);
    groups.into_values().collect()
}

impl FailureGroup<'_> {
    /// Formats the details of the first failure, followed by the ids of the others.
    pub fn format_details(&self) -> String {
        let mut text =
            escape_lines(if self.first.details.is_empty() { &self.first.summary } else { &self.first.details });
        let (listed, omitted) = self.ids[1..].split_at(MAX_LISTED_IDS.min(self.ids.len() - 1));
        if !listed.is_empty() {
            text += &format!("\nLikewise: {}", escape_line(&listed.join(", ")));
        }
        if !omitted.is_empty() {
            text += &format!(" and {} more", omitted.len());
        }
        text
    }
}
