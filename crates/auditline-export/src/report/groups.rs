//! Groups runs into the rows of a table, and merges similar groups.

use std::cmp::Reverse;
use std::hash::Hash;

use super::index::{IndexEntry, RunIndex, TextKey};

/// The runs of one row.
pub(super) struct Group {
    /// Indices of distinct runs, in time order. Never empty.
    pub runs: Vec<usize>,
    /// The index of the row's subject among the subjects of its last run.
    pub subject_index: usize,
    /// The number of other groups that were merged into it.
    pub similar_count: usize,
}

impl Group {
    pub(super) fn get_last_run(&self) -> usize {
        self.runs[self.runs.len() - 1]
    }

    pub(super) fn get_subject(&self, index: &RunIndex<'_>) -> Option<TextKey> {
        index.list_subjects(self.get_last_run()).get(self.subject_index).copied()
    }

    fn get_sort_key(&self) -> (usize, usize) {
        (self.get_last_run(), self.subject_index)
    }
}

/// Groups the runs that have a key. Groups are ordered by their last run.
pub(super) fn group_runs<K: Eq + Hash>(index: &RunIndex<'_>, get_key: impl Fn(usize) -> Option<K>) -> Vec<Group> {
    collect_groups((0..index.entries.len()).filter_map(|run| Some((get_key(run)?, run, 0))))
}

/// Groups runs by subject, server and tool. A run with a list subject is in the group of each item.
pub(super) fn group_subjects(index: &RunIndex<'_>) -> Vec<Group> {
    collect_groups((0..index.entries.len()).flat_map(|run| {
        let names = (index.get_server(run), index.get_tool(run));
        index.list_subjects(run).iter().zip(0..).map(move |(subject, position)| ((subject, names), run, position))
    }))
}

/// Each of `members` is a key, a run index and a subject index. They are in time order.
fn collect_groups<K: Eq + Hash>(members: impl Iterator<Item = (K, usize, usize)>) -> Vec<Group> {
    let mut groups = foldhash::HashMap::default();
    for (key, run, subject_index) in members {
        let group = groups.entry(key).or_insert_with(|| Group { runs: vec![run], subject_index, similar_count: 0 });
        if group.get_last_run() != run {
            group.runs.push(run);
            group.subject_index = subject_index;
        }
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_unstable_by_key(Group::get_sort_key);
    groups
}

/// While there are more than `max_groups`, merges the largest set of them that has one server, tool, actor and outcome,
/// similar texts and similar sizes. A set of up to `max_unmerged_set` groups is never merged.
pub(super) fn merge_similar_groups(
    index: &RunIndex<'_>,
    groups: Vec<Group>,
    max_groups: usize,
    max_unmerged_set: usize,
    get_texts: impl Fn(&Group, &IndexEntry) -> [Option<TextKey>; 2],
) -> Vec<Group> {
    let mut group_count = groups.len();
    if group_count <= max_groups {
        return groups;
    }
    let mut sets = foldhash::HashMap::<_, Vec<Group>>::default();
    for group in groups {
        let last = group.get_last_run();
        let entry = &index.entries[last];
        let strata = get_texts(&group, entry).map(|text| text.map(|text| text.strata));
        let names = (index.get_server(last), index.get_tool(last), index.get_actor(last));
        let key = (names, entry.outcome, strata, group.runs.len().ilog10());
        sets.entry(key).or_insert_with(|| Vec::with_capacity(1)).push(group);
    }
    let mut sets: Vec<_> = sets.into_values().collect();
    sets.sort_unstable_by_key(|set| (Reverse(set.len()), set[0].get_sort_key()));
    let mut merged = Vec::new();
    for set in sets {
        if group_count <= max_groups || set.len() <= max_unmerged_set {
            merged.extend(set);
            continue;
        }
        let similar_count = set.len() - 1;
        group_count -= similar_count;
        merged.push(Group {
            runs: list_distinct_runs(&set),
            subject_index: set[similar_count].subject_index,
            similar_count,
        });
    }
    merged.sort_unstable_by_key(Group::get_sort_key);
    merged
}

/// Returns the runs of `groups` in time order.
pub(super) fn list_distinct_runs(groups: &[Group]) -> Vec<usize> {
    let mut runs: Vec<_> = groups.iter().flat_map(|group| &group.runs).copied().collect();
    runs.sort_unstable();
    runs.dedup();
    runs
}
