//! Finds what an ellipsis leaves of a known value. Validation errors shorten the input that they quote: pydantic
//! keeps its first and last 25 characters.

use std::ops::Range;

/// A shorter fragment would match by chance.
const MIN_FRAGMENT_LENGTH: usize = 4;
const MAX_FRAGMENT_LENGTH: usize = 4096;

/// Lowercase values with their tags, sorted for a search by prefix and by suffix.
pub(super) struct FragmentIndex<T> {
    forward: Vec<(Vec<u8>, T)>,
    reversed: Vec<(Vec<u8>, T)>,
}

impl<T: Copy + Ord> FragmentIndex<T> {
    pub fn new(values: &[(Vec<u8>, T)]) -> Self {
        let build = |convert: fn(&[u8]) -> Vec<u8>| {
            let mut sorted: Vec<_> = values.iter().map(|(value, tag)| (convert(value), *tag)).collect();
            sorted.sort_unstable();
            sorted
        };
        Self {
            forward: build(|value| value.iter().take(MAX_FRAGMENT_LENGTH).copied().collect()),
            reversed: build(|value| value.iter().rev().take(MAX_FRAGMENT_LENGTH).copied().collect()),
        }
    }

    /// Returns the longest start of a value before each of the `ellipses`, and the longest end of one after it.
    pub fn find_fragments(&self, text: &[u8], ellipses: &[Range<usize>]) -> Vec<(Range<usize>, T)> {
        let mut fragments = Vec::new();
        for (index, ellipsis) in ellipses.iter().enumerate() {
            // A fragment ends at the next ellipsis, so each byte is a candidate at most twice.
            let start = index.checked_sub(1).map_or(0, |previous| ellipses[previous].end);
            let end = ellipses.get(index + 1).map_or(text.len(), |next| next.start);
            let before = text[start.max(ellipsis.start.saturating_sub(MAX_FRAGMENT_LENGTH))..ellipsis.start].iter();
            let after = text[ellipsis.end..end.min(ellipsis.end + MAX_FRAGMENT_LENGTH)].iter().rev();
            let prefix = find_longest_overlap(&self.forward, before);
            let suffix = find_longest_overlap(&self.reversed, after);
            fragments.extend(prefix.map(|(length, tag)| (ellipsis.start - length..ellipsis.start, tag)));
            fragments.extend(suffix.map(|(length, tag)| (ellipsis.end..ellipsis.end + length, tag)));
        }
        fragments
    }
}

/// Returns the length of the longest suffix of `window` with which one of the `sorted` values starts, and its tag.
fn find_longest_overlap<'a, T: Copy>(
    sorted: &[(Vec<u8>, T)],
    window: impl Iterator<Item = &'a u8>,
) -> Option<(usize, T)> {
    let window: Vec<_> = window.map(u8::to_ascii_lowercase).collect();
    (MIN_FRAGMENT_LENGTH..=window.len()).rev().find_map(|length| {
        let fragment = &window[window.len() - length..];
        let (value, tag) = sorted.get(sorted.partition_point(|(value, _)| value[..] < *fragment))?;
        value.starts_with(fragment).then_some((length, *tag))
    })
}

/// Returns the ranges of `...` and `…` in `text`, sorted.
pub(super) fn find_ellipses(text: &[u8]) -> Vec<Range<usize>> {
    let starts = ["...", "…"].into_iter().flat_map(|ellipsis| memchr::memmem::find_iter(text, ellipsis));
    // Both have 3 bytes.
    let mut ranges: Vec<_> = starts.map(|start| start..start + 3).collect();
    ranges.sort_unstable_by_key(|range| range.start);
    ranges
}
