//! Orders items so that every prefix is a stratified sample, which a burst of similar items cannot fill.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash};

/// Identifies a stratum among its siblings. A collision only merges the quotas of two strata.
pub(super) type StratumKey = u32;

pub(super) fn hash_stratum(value: impl Hash) -> StratumKey {
    foldhash::quality::FixedState::default().hash_one(value) as StratumKey
}

/// Returns the indices `0..item_count` in round-robin order of their strata, at each of `LEVELS` nested levels.
/// Within a round, the stratum with the least total weight is first. Within a stratum, the lightest item is first,
/// and then the one with the highest index.
pub(super) fn interleave_strata<const LEVELS: usize>(
    item_count: usize,
    get_weight: impl Fn(usize) -> usize,
    get_strata: impl Fn(usize) -> [StratumKey; LEVELS],
) -> Vec<usize> {
    let mut order: Vec<_> = (0..item_count).rev().collect();
    order.sort_by_key(|&item| get_weight(item));
    for depth in (1..=LEVELS).rev() {
        let mut strata = foldhash::HashMap::<u64, (usize, usize)>::default();
        let rank_item = |&item: &usize| {
            let path = foldhash::quality::FixedState::default().hash_one(&get_strata(item)[..depth]);
            let (count, weight) = strata.entry(path).or_default();
            (*count, *weight) = (*count + 1, *weight + get_weight(item));
            (*count, path, item)
        };
        let mut ranked: Vec<_> = order.iter().map(rank_item).collect();
        ranked.sort_by_cached_key(|(round, path, _)| (*round, strata[path].1));
        order = ranked.into_iter().map(|(.., item)| item).collect();
    }
    order
}

/// Inserts `candidates` until `selected` has `max_len` items.
pub(super) fn extend_up_to(
    selected: &mut BTreeSet<usize>,
    max_len: usize,
    candidates: impl IntoIterator<Item = usize>,
) {
    let mut candidates = candidates.into_iter();
    while selected.len() < max_len
        && let Some(candidate) = candidates.next()
    {
        selected.insert(candidate);
    }
}

/// The nested strata of a text, from coarse to fine. Texts that share the finest are called similar.
pub(super) type TextStrata = [StratumKey; 3];

fn is_alphabetic(word: &&str) -> bool {
    !word.is_empty() && word.chars().all(char::is_alphabetic)
}

fn hash_prefix(words: &[&str], max_len: usize) -> StratumKey {
    hash_stratum(&words[..max_len.min(words.len())])
}

/// Classifies by the start, by the directory and by all words. Words with a digit are skipped, as they vary most.
pub(super) fn classify_subject(subject: &str) -> TextStrata {
    let list_words = |text| str::split(text, |character: char| !character.is_alphanumeric()).filter(is_alphabetic);
    let (directory, name) = subject.rsplit_once(['/', '\\']).unwrap_or((subject, ""));
    let mut words: Vec<_> = list_words(directory).collect();
    let (coarse, medium) = (hash_prefix(&words, 2), hash_stratum(&words));
    words.extend(list_words(name));
    [coarse, medium, hash_stratum(&words)]
}

/// Classifies by the start, by all words, and by those and any status code. Paths and quoted names are skipped.
pub(super) fn classify_reason(reason: &str) -> TextStrata {
    let tokens = reason.split_whitespace().map(|word| word.trim_end_matches([':', ',', '.']));
    let words: Vec<_> = tokens.clone().filter(is_alphabetic).collect();
    let status_codes: Vec<_> = tokens.filter(|token| token.len() == 3 && token.parse::<u16>().is_ok()).collect();
    [hash_prefix(&words, 2), hash_stratum(&words), hash_stratum((&words, status_codes))]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strata_take_turns_at_each_level_and_the_rarest_is_first() {
        let strata = [[2, 0], [1, 1], [1, 0], [1, 0], [1, 0], [3, 0], [3, 0]];
        assert_eq!(interleave_strata(strata.len(), |_| 1, |item| strata[item]), [0, 6, 1, 5, 4, 3, 2]);
    }
}
