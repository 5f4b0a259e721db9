//! Searches the bytes that a text encodes in base64 or in hex.
//!
//! The text is decoded at every alignment. Encoding each secret instead would multiply the size of the automaton.

use std::ops::Range;

/// An encoding with a fixed number of bits in each digit.
pub(super) struct Radix {
    digit_bits: usize,
    /// The number of digits after which a byte starts at a digit again.
    group_length: usize,
    /// The value of each byte as a digit, or [`SEPARATOR`] or [`OTHER`].
    digit_values: [u8; 256],
}

/// A byte that may occur between digits.
const SEPARATOR: u8 = 254;
const OTHER: u8 = 255;

/// The standard and the URL-safe alphabet, with optional line breaks.
pub(super) static BASE64: Radix = Radix::new(
    6,
    [
        b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
        b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_",
    ],
    b"\r\n",
);
pub(super) static HEX: Radix = Radix::new(4, [b"0123456789abcdef", b"0123456789ABCDEF"], b"\r\n :-");

impl Radix {
    const fn new(digit_bits: usize, alphabets: [&[u8]; 2], separators: &[u8]) -> Self {
        let (mut digit_values, mut index) = ([OTHER; 256], 0);
        while index < 1 << digit_bits {
            digit_values[alphabets[0][index] as usize] = index as u8;
            digit_values[alphabets[1][index] as usize] = index as u8;
            if index < separators.len() {
                digit_values[separators[index] as usize] = SEPARATOR;
            }
            index += 1;
        }
        Self { digit_bits, group_length: 8 >> digit_bits.trailing_zeros(), digit_values }
    }

    fn get_value(&self, byte: u8) -> u8 {
        self.digit_values[usize::from(byte)]
    }

    /// Decodes `text`, unless it contains a byte that is neither a digit, a separator nor padding.
    pub fn decode_whole(&self, text: &[u8]) -> Option<Vec<u8>> {
        text.iter().all(|&byte| byte == b'=' || self.get_value(byte) != OTHER).then(|| self.decode_run(text, 0))
    }

    fn decode_run(&self, run: &[u8], skipped_digits: usize) -> Vec<u8> {
        let (mut decoded, mut bits, mut bit_count) = (Vec::with_capacity(run.len()), 0_u32, 0);
        for value in run.iter().map(|&byte| self.get_value(byte)).filter(|&it| it < SEPARATOR).skip(skipped_digits) {
            (bits, bit_count) = (bits << self.digit_bits | u32::from(value), bit_count + self.digit_bits);
            if bit_count >= 8 {
                bit_count -= 8;
                decoded.push((bits >> bit_count) as u8);
            }
        }
        decoded
    }

    /// Calls `find` on each decoding of at least `min_length` bytes, and appends the digits that encode its matches
    /// to `ranges`. `find` returns sorted, disjoint ranges.
    pub fn find_encoded(
        &self,
        text: &[u8],
        min_length: usize,
        find: impl Fn(&[u8]) -> Vec<Range<usize>>,
        ranges: &mut Vec<Range<usize>>,
    ) {
        let runs = text.split(|&byte| self.get_value(byte) == OTHER);
        for run in runs.filter(|run| run.len() * self.digit_bits >= min_length * 8) {
            let run_start = run.as_ptr().addr() - text.as_ptr().addr();
            for alignment in 0..self.group_length {
                let offsets = (run_start..run_start + run.len()).filter(|&at| self.get_value(text[at]) < SEPARATOR);
                let mut offsets = offsets.skip(alignment).enumerate().peekable();
                let mut get_offset = |digit_index| {
                    while offsets.next_if(|&(index, _)| index < digit_index).is_some() {}
                    offsets.peek().expect("each decoded byte has digits").1
                };
                for matched in find(&self.decode_run(run, alignment)) {
                    let start = get_offset(matched.start * 8 / self.digit_bits);
                    let end = get_offset((matched.end * 8 - 1) / self.digit_bits) + 1;
                    let padding_length = text[end..].iter().take(2).take_while(|&&byte| byte == b'=').count();
                    ranges.push(start..end + padding_length);
                }
            }
        }
    }
}
