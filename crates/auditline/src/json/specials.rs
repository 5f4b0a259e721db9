//! A bitmap of the quotes, backslashes and control characters in one section of a text.
//!
//! Each search for the end of a string depends on the previous one. A load from the bitmap has half the latency of a
//! vector comparison, and covers three times as many bytes.

use super::lex::{LANES, compute_tail_mask, special_byte_mask};

/// Most records fit in one section.
const SECTION_BYTES: usize = 1024;
const WINDOW_COUNT: usize = SECTION_BYTES / LANES;
/// The number of bits that remain of a word, at any alignment.
const STEP_BYTES: usize = 56;

#[derive(Debug)]
pub(super) struct SpecialBytes {
    /// The offset of the section in its text.
    start: usize,
    /// One mask for each window of the section, and then a word that is always zero.
    masks: [[u8; 2]; WINDOW_COUNT + 4],
}

impl Default for SpecialBytes {
    fn default() -> Self {
        Self { start: 0, masks: [[0; _]; _] }
    }
}

impl SpecialBytes {
    /// Indexes `text` from offset `start`. The end of `text` has a bit, so no search reaches the bits of an earlier one.
    #[inline]
    pub fn index_section(&mut self, text: &[u8], start: usize) {
        let (windows, masks) = (text[start..].as_chunks().0, &mut self.masks[..WINDOW_COUNT]);
        for (mask, window) in masks.iter_mut().zip(windows) {
            *mask = (special_byte_mask(window) as u16).to_le_bytes();
        }
        if let Some(mask) = masks.get_mut(windows.len()) {
            *mask = (compute_tail_mask(text, start + windows.len() * LANES) as u16).to_le_bytes();
        }
        self.start = start;
    }

    /// Like [`find_special_byte`](super::lex::find_special_byte), for the indexed `text`. `offset` must not
    /// precede the previous result.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn find_offset(&mut self, text: &[u8], offset: usize) -> usize {
        self.find_distance(offset).map_or_else(|| self.find_distant_offset(text, offset), |distance| offset + distance)
    }

    /// The distance from `offset` to the first special byte, if one word of the bitmap shows it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn find_distance(&self, offset: usize) -> Option<usize> {
        let bit = offset - self.start;
        let bytes = self.masks.as_flattened().get(bit / 8..bit / 8 + 8)?;
        let word = u64::from_le_bytes(bytes.try_into().ok()?) >> (bit % 8);
        (word != 0).then(|| word.trailing_zeros() as usize)
    }

    #[inline(never)]
    fn find_distant_offset(&mut self, text: &[u8], mut offset: usize) -> usize {
        loop {
            if offset + STEP_BYTES < self.start + SECTION_BYTES {
                offset += STEP_BYTES;
            } else {
                self.index_section(text, offset);
            }
            if let Some(distance) = self.find_distance(offset) {
                return offset + distance;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn search_agrees_with_a_scan_of_each_byte() {
        let (mut random, mut specials) = (fastrand::Rng::with_seed(1), SpecialBytes::default());
        let boundaries = (0..40).chain(SECTION_BYTES - 70..SECTION_BYTES + 40).rev();
        for length in boundaries.chain([5 * SECTION_BYTES, 500]) {
            let mut text = vec![b'a'; length];
            for _ in 0..length.min(random.usize(..12)) {
                text[random.usize(..length)] = random.choice(*b"\"\\\0\x1f \x7f\xa2").unwrap();
            }
            for mut offset in [0, length / 3, length.saturating_sub(20), length] {
                specials.index_section(&text, 0);
                while offset <= length {
                    let distance = text[offset..].iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '));
                    let expected = distance.map_or(length, |distance| offset + distance);
                    assert_eq!(specials.find_offset(&text, offset), expected, "offset {offset} of {length}");
                    offset = expected + 1;
                }
            }
        }
    }
}
