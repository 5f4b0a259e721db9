//! Leftmost-longest search for a set of known values, in linear time and memory.
//!
//! A forward search, as in the `aho-corasick` crate, rescans the prefix of a long value after each
//! match of a short one, which is quadratic. This Aho-Corasick automaton is built from the reversed
//! values instead, so one backward pass gives the longest value that starts at every offset.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::OnceLock;

/// Up to this many values are searched for individually before an automaton is built.
const MAX_PREFILTER_VALUES: usize = 8;
/// The maximum value length of each automaton. A short text does not pay for a long value.
const LENGTH_LIMITS: [usize; 4] = [1 << 10, 1 << 15, 1 << 20, usize::MAX];

/// A set of non-empty values, each with a tag, that match in any ASCII case. Of equal values, the first is reported.
pub(super) struct ValueMatcher<T> {
    values: Vec<(Vec<u8>, T)>,
    max_value_length: usize,
    /// Built on demand, since most texts contain no value.
    automata: [OnceLock<Box<Automaton>>; LENGTH_LIMITS.len()],
}

impl<T> ValueMatcher<T> {
    pub fn new(mut values: Vec<(Vec<u8>, T)>) -> Self {
        values.iter_mut().for_each(|(value, _)| value.make_ascii_lowercase());
        let max_value_length = values.iter().map(|(value, _)| value.len()).max().unwrap_or(0);
        Self { values, max_value_length, automata: Default::default() }
    }

    /// The values, in lowercase.
    pub fn values(&self) -> &[(Vec<u8>, T)] {
        &self.values
    }

    /// Returns the leftmost-longest matches in `text`, sorted and without overlap.
    pub fn find_matches(&self, text: &[u8]) -> Vec<(Range<usize>, &T)> {
        let text = text.to_ascii_lowercase();
        if !self.may_match(&text) {
            return Vec::new();
        }
        let index = LENGTH_LIMITS.partition_point(|&limit| limit < text.len().min(self.max_value_length));
        let automaton = self.automata[index].get_or_init(|| {
            let values = self.values.iter().map(|(value, _)| &value[..]).zip(0..);
            Box::new(Automaton::new(values.filter(|(value, _)| value.len() <= LENGTH_LIMITS[index]).collect()))
        });
        let (mut matches, mut end) = (Vec::new(), 0);
        for (start, value_index) in automaton.find_longest_matches(&text).into_iter().rev() {
            if start >= end {
                let (value, tag) = &self.values[value_index as usize];
                end = start + value.len();
                matches.push((start..end, tag));
            }
        }
        matches
    }

    /// Prefilter: false only if the lowercase `text` contains no value.
    fn may_match(&self, text: &[u8]) -> bool {
        // The length check keeps `memmem` from preprocessing a long value for every short text.
        let occurs = |value: &[u8]| value.len() <= text.len() && memchr::memmem::find(text, value).is_some();
        self.values.len() > MAX_PREFILTER_VALUES || self.values.iter().any(|(value, _)| occurs(value))
    }
}

const ROOT: u32 = 0;
const NO_VALUE: u32 = u32::MAX;

/// A trie of reversed values with failure links. States are numbered breadth-first, so the children
/// of a state are consecutive. Each vector is indexed by state.
struct Automaton {
    /// The byte on the edge from the parent.
    labels: Vec<u8>,
    first_children: Vec<u32>,
    failure_links: Vec<u32>,
    /// The index of the longest value that matches in the state, or [`NO_VALUE`].
    longest_values: Vec<u32>,
}

impl Automaton {
    /// Takes each value with its index.
    fn new(mut values: Vec<(&[u8], u32)>) -> Self {
        values.sort_by(|(left, _), (right, _)| left.iter().rev().cmp(right.iter().rev()));
        let mut automaton = Self {
            labels: vec![0],
            first_children: Vec::new(),
            failure_links: vec![ROOT],
            longest_values: vec![NO_VALUE],
        };
        // For each state without children yet: the values that pass through it, and its depth.
        let mut queue = VecDeque::from([(&values[..], 0)]);
        while let Some((group, depth)) = queue.pop_front() {
            let parent = automaton.first_children.len();
            automaton.first_children.push(u32::try_from(automaton.labels.len()).expect("values total under 4 GiB"));
            let get_label = |(value, _): &(&[u8], u32)| value[value.len() - 1 - depth];
            let longer = &group[group.partition_point(|(value, _)| value.len() == depth)..];
            for child in longer.chunk_by(|left, right| get_label(left) == get_label(right)) {
                let (label, (shortest, index)) = (get_label(&child[0]), child[0]);
                let failure = if depth == 0 { ROOT } else { automaton.advance(automaton.failure_links[parent], label) };
                let inherited = automaton.longest_values[failure as usize];
                automaton.labels.push(label);
                automaton.failure_links.push(failure);
                automaton.longest_values.push(if shortest.len() == depth + 1 { index } else { inherited });
                queue.push_back((child, depth + 1));
            }
        }
        automaton.first_children.push(automaton.first_children[automaton.labels.len() - 1]);
        automaton
    }

    #[inline]
    fn advance(&self, mut state: u32, byte: u8) -> u32 {
        loop {
            let (first, end) = (self.first_children[state as usize], self.first_children[state as usize + 1]);
            match self.labels[first as usize..end as usize].binary_search(&byte) {
                Ok(offset) => return first + offset as u32,
                Err(_) if state == ROOT => return ROOT,
                Err(_) => state = self.failure_links[state as usize],
            }
        }
    }

    /// Returns, in descending order, each offset at which a value starts, and the index of the longest such value.
    fn find_longest_matches(&self, text: &[u8]) -> Vec<(usize, u32)> {
        let (mut matches, mut state) = (Vec::new(), ROOT);
        for (start, &byte) in text.iter().enumerate().rev() {
            state = self.advance(state, byte);
            if self.longest_values[state as usize] != NO_VALUE {
                matches.push((start, self.longest_values[state as usize]));
            }
        }
        matches
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_matcher(values: &[String]) -> ValueMatcher<usize> {
        ValueMatcher::new(values.iter().map(|value| value.clone().into_bytes()).zip(0..).collect())
    }

    fn find_matches(matcher: &ValueMatcher<usize>, text: &str) -> Vec<(Range<usize>, usize)> {
        matcher.find_matches(text.as_bytes()).into_iter().map(|(range, &index)| (range, index)).collect()
    }

    #[test]
    fn matches_equal_those_of_a_naive_search() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut generate = |lengths| (0..random.usize(lengths)).map(|_| ['a', 'A', 'b'][random.usize(..3)]).collect();
        for value_count in (0..3000).map(|n| n % 15) {
            let values: Vec<String> = (0..value_count).map(|_| generate(1..7)).collect();
            let text: String = generate(0..40);
            let fold = str::to_lowercase;
            let (mut expected, mut start) = (Vec::new(), 0);
            while start < text.len() {
                let matching =
                    (0..value_count).rev().filter(|&index| fold(&text[start..]).starts_with(&fold(&values[index])));
                let longest = matching.max_by_key(|&index| values[index].len());
                let end = start + longest.map_or(1, |index| values[index].len());
                expected.extend(longest.map(|index| (start..end, index)));
                start = end;
            }
            assert_eq!(find_matches(&create_matcher(&values), &text), expected, "{values:?} in {text}");
        }
    }

    #[test]
    fn short_value_matches_inside_a_near_match_of_a_long_value() {
        let prefix = "a".repeat(50_000);
        for long in [format!("{prefix}b"), format!("b{prefix}")] {
            let matcher = create_matcher(&["aaa".into(), long]);
            let expected: Vec<_> = (0..66_666).map(|index| (3 * index..3 * index + 3, 0)).collect();
            assert!(find_matches(&matcher, &"a".repeat(200_000)) == expected);
        }
    }

    #[test]
    fn automaton_excludes_values_much_longer_than_the_text() {
        let mut values: Vec<_> = (0..9).map(|index| format!("secret{index}")).collect();
        values.push("x".repeat(20 << 20));
        let matcher = create_matcher(&values);
        assert_eq!(find_matches(&matcher, "xx secret7"), [(3..10, 7)]);
        let state_count: usize =
            matcher.automata.iter().filter_map(OnceLock::get).map(|built| built.labels.len()).sum();
        assert_eq!(state_count, 1 + 9 * "secret0".len());
    }

    #[test]
    fn values_match_on_both_sides_of_a_length_limit() {
        let values = [LENGTH_LIMITS[0], LENGTH_LIMITS[0] + 1].map(|length| "x".repeat(length));
        let matcher = create_matcher(&values);
        for (index, value) in values.iter().enumerate() {
            assert_eq!(find_matches(&matcher, value), [(0..value.len(), index)]);
        }
    }
}
