//! Searches the short strings of a row for a class of bytes, 16 at a time. A call of `memchr` costs more than the search.

use wide::u8x16;

pub(super) const LANES: usize = 16;

/// Whether `classify` sets the lane of any of `bytes`. It must not set that of a space.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn contains_class(bytes: &[u8], classify: impl Fn(u8x16) -> u8x16) -> bool {
    let is_match = |window: [u8; LANES]| classify(window.into()).to_bitmask() != 0;
    if let Some(&last) = bytes.last_chunk() {
        return bytes.as_chunks().0.iter().copied().any(is_match) || is_match(last);
    }
    // The order and repetition of bytes do not matter, so overlapping words replace a copy of variable length.
    let halves = if let Some((&first, &last)) = bytes.first_chunk().zip(bytes.last_chunk()) {
        [first, last]
    } else if let Some((&[a, b, c, d], &[e, f, g, h])) = bytes.first_chunk().zip(bytes.last_chunk()) {
        [[a, b, c, d, e, f, g, h]; 2]
    } else {
        [std::array::from_fn(|index| bytes.get(index % 4).copied().unwrap_or(b' ')); 2]
    };
    let [low, high] = halves.map(u64::from_le_bytes);
    is_match((u128::from(high) << 64 | u128::from(low)).to_le_bytes())
}

/// Calls `visit` with the offset of each of `bytes` whose lane `classify` sets. It must not set that of a space.
#[inline]
pub(super) fn visit_class(bytes: &[u8], classify: impl Fn(u8x16) -> u8x16, mut visit: impl FnMut(usize)) {
    let ((windows, rest), mut last) = (bytes.as_chunks(), [b' '; LANES]);
    last[..rest.len()].copy_from_slice(rest);
    for (index, &window) in windows.iter().chain([&last]).enumerate() {
        let mut mask = classify(window.into()).to_bitmask();
        while mask != 0 {
            visit(index * LANES + mask.trailing_zeros() as usize);
            mask &= mask - 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn byte_is_found_at_every_offset() {
        let classify = |bytes: u8x16| bytes.simd_eq(u8x16::splat(b'x'));
        for length in 0..3 * LANES {
            assert!(!contains_class(&vec![b'a'; length], classify));
            for offset in 0..length {
                let (mut bytes, mut found) = (vec![b'a'; length], Vec::new());
                bytes[offset] = b'x';
                visit_class(&bytes, classify, |offset| found.push(offset));
                assert_eq!((contains_class(&bytes, classify), found), (true, vec![offset]), "length {length}");
            }
        }
    }
}
