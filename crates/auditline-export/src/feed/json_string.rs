//! Writes JSON strings. The feeds embed whole records as strings, so about one byte in ten needs an escape.

use std::ops::Range;

use wide::u8x16;

use super::byte_search::{LANES, contains_class};

const CHUNK_BYTES: usize = 256;
const MAX_ESCAPE_BYTES: usize = r"\u0000".len();

/// Appends `text` in quotes, and returns the range of its content. Escapes the characters that jq escapes, so that a
/// line does not grow when a recipe encodes it again.
pub(super) fn push_string(out: &mut String, text: &str) -> Range<usize> {
    out.push('"');
    let start = out.len();
    if text.len() > CHUNK_BYTES || contains_class(text.as_bytes(), find_special_bytes) {
        push_escaped(out, text)
    } else {
        out.push_str(text)
    }
    out.push('"');
    start..out.len() - 1
}

/// Sets the lane of each byte that needs an escape.
#[inline]
fn find_special_bytes(bytes: u8x16) -> u8x16 {
    find_control_bytes(bytes) | bytes.simd_eq(u8x16::splat(b'"')) | bytes.simd_eq(u8x16::splat(b'\\'))
}

#[inline]
fn find_control_bytes(bytes: u8x16) -> u8x16 {
    bytes.min(u8x16::splat(0x1f)).simd_eq(bytes) | bytes.simd_eq(u8x16::splat(0x7f))
}

/// Both buffers have padding, so that every copy between them has a fixed size and needs no call.
#[inline(never)]
fn push_escaped(out: &mut String, mut text: &str) {
    let mut output = [0; CHUNK_BYTES * MAX_ESCAPE_BYTES + 2 * LANES];
    while !text.is_empty() {
        let chunk;
        (chunk, text) = text.split_at(text.floor_char_boundary(CHUNK_BYTES));
        let (mut input, mut length) = ([b' '; CHUNK_BYTES + 2 * LANES], 0);
        input[..chunk.len()].copy_from_slice(chunk.as_bytes());
        for start in (0..chunk.len()).step_by(LANES) {
            let window = input[start..].first_chunk().expect("`input` has padding");
            length += escape_window(window, output[length..].first_chunk_mut().expect("`output` has padding"));
        }
        let padding = chunk.len().next_multiple_of(LANES) - chunk.len();
        out.push_str(simdutf8::basic::from_utf8(&output[..length - padding]).expect("escapes are ASCII"));
    }
}

/// Escapes the first half of `window` into `output`, and returns the length.
#[inline]
fn escape_window(window: &[u8; 2 * LANES], output: &mut [u8; LANES * MAX_ESCAPE_BYTES + 2 * LANES]) -> usize {
    let bytes = u8x16::from_array(*window.first_chunk().expect("the window has two halves"));
    let (mut mask, mut added) = (find_special_bytes(bytes).to_bitmask(), 0);
    output[..LANES].copy_from_slice(&window[..LANES]);
    if find_control_bytes(bytes).to_bitmask() == 0 {
        // Each remainder only removes a bounds check.
        while mask != 0 {
            let offset = mask.trailing_zeros() as usize % LANES;
            let escape = &mut output[offset + added % LANES..];
            escape[0] = b'\\';
            escape[1..][..LANES].copy_from_slice(&window[offset..][..LANES]);
            (mask, added) = (mask & (mask - 1), added + 1);
        }
    }
    while mask != 0 {
        let offset = mask.trailing_zeros() as usize % LANES;
        let escape = &mut output[offset + added..][..MAX_ESCAPE_BYTES + LANES];
        let length = match window[offset] {
            byte @ (b'"' | b'\\') => write_escape(escape, [b'\\', byte]),
            b'\n' => write_escape(escape, *br"\n"),
            control => {
                let [high, low] =
                    [control >> 4, control & 0xf].map(|digit| const_hex::HEX_CHARS_LOWER[usize::from(digit)]);
                write_escape(escape, [b'\\', b'u', b'0', b'0', high, low])
            }
        };
        escape[length..][..LANES].copy_from_slice(&window[offset + 1..][..LANES]);
        (mask, added) = (mask & (mask - 1), added + length - 1);
    }
    LANES + added
}

#[inline]
fn write_escape<const N: usize>(output: &mut [u8], escape: [u8; N]) -> usize {
    output[..N].copy_from_slice(&escape);
    N
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_string(text: &str) -> String {
        let mut out = String::new();
        let content = push_string(&mut out, text);
        assert_eq!(content, 1..out.len() - 1);
        out
    }

    #[test]
    fn escapes_are_those_of_jq() {
        assert_eq!(format_string("a\"\\\n\u{1}\u{1f}\u{7f}/€"), r#""a\"\\\n\u0001\u001f\u007f/€""#);
    }

    #[test]
    fn text_of_any_length_has_a_round_trip() {
        for (pattern, last) in [("a", "\""), ("\u{1}", "a"), ("€\"\n😀 \\x", "\u{7f}")] {
            for count in 0..2 * CHUNK_BYTES + LANES {
                let text = String::from_iter(pattern.chars().cycle().take(count)) + last;
                assert_eq!(serde_json::from_str::<String>(&format_string(&text)).unwrap(), text);
            }
        }
    }
}
