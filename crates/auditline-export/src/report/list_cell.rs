//! Cells that list names by frequency, up to a limit.

use std::cmp::Reverse;
use std::hash::Hash;

use super::index::RunIndex;
use super::table::Cell;
use super::text::format_number;

const MAX_ACTORS_PER_CELL: usize = 5;

/// Lists the actors of `runs`, with their run counts unless one actor has all of them.
pub(super) fn create_actors_cell(index: &RunIndex<'_>, runs: &[usize]) -> Cell {
    let actors = count_values(runs.iter().filter_map(|&run| index.get_actor(run)));
    let has_counts = actors.first().is_some_and(|&(_, count)| count < runs.len());
    create_list_cell(actors, MAX_ACTORS_PER_CELL, has_counts, |id| index.actors.get_label(id).unwrap_or_default())
}

/// Returns each distinct value with its count, by descending count.
pub(super) fn count_values<T: Copy + Ord + Hash>(values: impl Iterator<Item = T>) -> Vec<(T, usize)> {
    let mut counts = foldhash::HashMap::<T, usize>::default();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_unstable_by_key(|&(value, count)| (Reverse(count), value));
    counts
}

/// Keeps `max_len` items from both ends, and returns the number of the others.
pub(super) fn remove_middle<T>(items: &mut Vec<T>, max_len: usize) -> usize {
    let start = (max_len / 2).min(items.len());
    items.drain(start..start + items.len().saturating_sub(max_len)).count()
}

/// Lists the most and the least frequent of `counts`, and counts those between.
pub(super) fn create_list_cell(
    mut counts: Vec<(&str, usize)>,
    max_items: usize,
    has_counts: bool,
    mut sanitize: impl FnMut(&str) -> String,
) -> Cell {
    let omitted_count = remove_middle(&mut counts, max_items);
    let items = counts.into_iter().map(|(name, count)| (sanitize(name), has_counts.then(|| format_number(count))));
    let note = (omitted_count > 0).then(|| format!("and {} more", format_number(omitted_count)));
    Cell { items: items.collect(), note, ..Cell::default() }
}
