//! Helpers for scanning text.

use wide::u8x16;

/// The bit in which the two cases of an ASCII letter differ.
const CASE_BIT: u8 = 0x20;

/// Returns the first offset at or after `start` whose byte fails `predicate`, or the length of `text`.
#[inline]
pub fn skip_forward(text: &[u8], start: usize, predicate: impl Fn(u8) -> bool) -> usize {
    start + text[start..].iter().take_while(|&&byte| predicate(byte)).count()
}

/// Returns the start of the longest range that ends at `end` and whose bytes all satisfy `predicate`.
#[inline]
pub fn skip_backward(text: &[u8], end: usize, predicate: impl Fn(u8) -> bool) -> usize {
    end - text[..end].iter().rev().take_while(|&&byte| predicate(byte)).count()
}

/// Whether `word` is one of the space-separated entries of `list`, ignoring ASCII case.
pub fn is_in_list(list: &str, word: &[u8]) -> bool {
    let (list, Some(first)) = (list.as_bytes(), word.first()) else { return false };
    let Some(last_start) = list.len().checked_sub(word.len()) else { return false };
    // Few offsets have both the word's first letter and a space after its length, so those are found 16 at a time.
    let (starts, ends) = (list.as_chunks::<16>().0, list[word.len()..].as_chunks::<16>().0);
    for (index, (starts, ends)) in starts.iter().zip(ends).enumerate() {
        let has_first = (u8x16::from_array(*starts) | u8x16::splat(CASE_BIT)).simd_eq(u8x16::splat(first | CASE_BIT));
        let mut mask = (has_first & u8x16::from_array(*ends).simd_eq(u8x16::splat(b' '))).to_bitmask();
        while mask != 0 {
            if is_entry_at(list, word, index * 16 + mask.trailing_zeros() as usize) {
                return true;
            }
            mask &= mask - 1;
        }
    }
    let mut tail = list[..=last_start].iter().enumerate().skip(ends.len() * 16);
    tail.any(|(start, byte)| byte | CASE_BIT == first | CASE_BIT && is_entry_at(list, word, start))
}

/// Not inlined, so that the loops of `is_in_list` are.
#[inline(never)]
fn is_entry_at(list: &[u8], word: &[u8], start: usize) -> bool {
    let entry = &list[start..start + word.len()];
    (start == 0 || list[start - 1] == b' ')
        && list.get(start + word.len()).is_none_or(|&byte| byte == b' ')
        && entry.eq_ignore_ascii_case(word)
        && !entry.contains(&b' ')
}

/// A list for [`is_in_list`], with an index that rejects most other words by their length and first byte.
pub struct WordList<'a> {
    list: &'a str,
    /// For each length modulo 16, a bit for each first byte modulo 32, which is equal for both cases of a letter.
    first_bytes: [u32; 16],
}

impl<'a> WordList<'a> {
    pub const fn new(list: &'a str) -> Self {
        let (bytes, mut first_bytes, mut start, mut end) = (list.as_bytes(), [0; 16], 0, 0);
        while start < bytes.len() {
            if end == bytes.len() || bytes[end] == b' ' {
                first_bytes[(end - start) % 16] |= 1 << (bytes[start] % 32);
                start = end + 1;
            }
            end += 1;
        }
        Self { list, first_bytes }
    }

    #[inline]
    pub fn contains(&self, word: &[u8]) -> bool {
        word.first().is_some_and(|first| self.first_bytes[word.len() % 16] >> (first % 32) & 1 == 1)
            && is_in_list(self.list, word)
    }
}

/// Splits `key` at punctuation and at camelCase boundaries, by the Unicode character classes.
pub fn split_words(key: &[char]) -> impl Iterator<Item = &[char]> {
    let parts = key.split(|character| !character.is_alphanumeric());
    parts.flat_map(|part| part.chunk_by(|left, right| !(left.is_lowercase() && right.is_uppercase())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_in_list_agrees_with_splitting_the_list() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut generate = |max_length| -> String {
            (0..random.usize(..=max_length)).map(|_| random.choice(['a', 'A', 'b', '[', '{', ' ']).unwrap()).collect()
        };
        for _ in 0..20_000 {
            let (list, word) = (generate(70), generate(4));
            let expected = !word.is_empty() && list.split(' ').any(|entry| entry.eq_ignore_ascii_case(&word));
            assert_eq!(is_in_list(&list, word.as_bytes()), expected, "{word:?} in {list:?}");
            assert_eq!(WordList::new(&list).contains(word.as_bytes()), expected, "{word:?} in {list:?}");
        }
    }
}
