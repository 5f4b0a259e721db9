//! Decodes alternate encodings: `%40`, literal escapes, HTML entities, full-width digits,
//! typographic dashes and spaces.

use std::borrow::Cow;
use std::ops::Range;

use auditline::redact::scan::is_in_list;

/// The maximum length of an HTML entity after its `&`. The bound keeps the search linear.
const MAX_ENTITY_LENGTH: usize = 10;

pub(super) struct NormalizedText {
    pub text: Vec<u8>,
    original_offsets: Vec<usize>,
}

impl NormalizedText {
    pub(super) fn new(original: &[u8]) -> Self {
        let mut original_offsets = Vec::new();
        let text = decode_all(original, |length, at| original_offsets.resize(length, at));
        original_offsets.push(original.len());
        Self { text, original_offsets }
    }

    pub(super) fn to_original_range(&self, range: &Range<usize>) -> Range<usize> {
        self.original_offsets[range.start]..self.original_offsets[range.end]
    }
}

/// Decodes every alternate encoding in `text`.
#[inline]
pub(super) fn normalize(text: &[u8]) -> Cow<'_, [u8]> {
    let may_be_encoded = text.iter().any(|&byte| is_leading_byte(byte));
    if may_be_encoded { decode_all(text, |_, _| {}).into() } else { text.into() }
}

/// After each step, calls `record_offset` with the decoded length and the step's offset in `original`.
fn decode_all(original: &[u8], mut record_offset: impl FnMut(usize, usize)) -> Vec<u8> {
    let (mut text, mut at) = (Vec::with_capacity(original.len()), 0);
    while at < original.len() {
        let alternate = is_leading_byte(original[at]).then(|| decode_alternate_encoding(&original[at..])).flatten();
        let (length, decoded) = alternate.unwrap_or((1, Decoded::Byte(original[at])));
        match decoded {
            Decoded::Byte(byte) => text.push(byte),
            Decoded::Character(character) => text.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            Decoded::ZeroWidth => {}
        }
        record_offset(text.len(), at);
        at += length;
    }
    text
}

/// Whether `byte` starts one of the sequences that [`decode_alternate_encoding`] decodes.
pub(super) const fn is_leading_byte(byte: u8) -> bool {
    matches!(byte, b'%' | b'\\' | b'&' | 0xc2 | 0xd9 | 0xdb | 0xe2 | 0xe3 | 0xef)
}

pub(super) enum Decoded {
    Byte(u8),
    Character(char),
    ZeroWidth,
}

/// Decodes the alternate encoding at the start of `text`, and returns it after its length.
pub(super) fn decode_alternate_encoding(text: &[u8]) -> Option<(usize, Decoded)> {
    let decode_byte =
        |range: Range<usize>, radix| Some((range.end, Decoded::Byte(parse_digits(text.get(range)?, radix)? as u8)));
    let (length, code) = match *text {
        [b'%', b'2', b'5', ..] => return decode_byte(3..5, 16).or(decode_byte(1..3, 16)),
        [b'%', ..] => return decode_byte(1..3, 16),
        [b'\\', b'x', ..] => return decode_byte(2..4, 16),
        [b'\\', b'2' | b'3', ..] => return decode_byte(1..4, 8),
        [b'\\', b'u', ..] => return Some((6, Decoded::Character(char::from_u32(parse_digits(text.get(2..6)?, 16)?)?))),
        [b'&', ref rest @ ..] => return decode_entity(rest),
        [first @ 0xc2..=0xdf, last, ..] => (2, u32::from(first & 0x1f) << 6 | u32::from(last & 0x3f)),
        [first @ 0xe0..=0xef, middle, last, ..] => {
            (3, u32::from(first & 0xf) << 12 | u32::from(middle & 0x3f) << 6 | u32::from(last & 0x3f))
        }
        _ => return None,
    };
    let byte = match code {
        0xad | 0x200b..=0x200f | 0x202a..=0x202e | 0x2060 | 0xfeff => return Some((length, Decoded::ZeroWidth)),
        0xa0 | 0x2002..=0x200a | 0x202f | 0x3000 => b' ',
        0x2010..=0x2013 | 0x2212 => b'-',
        0x660..=0x669 | 0x6f0..=0x6f9 => b'0' + (code & 0xf) as u8,
        0xff01..=0xff5e => (code - 0xfee0) as u8,
        _ => return None,
    };
    Some((length, Decoded::Byte(byte)))
}

/// `rest` follows the `&`. An accented letter decodes to its base letter.
fn decode_entity(rest: &[u8]) -> Option<(usize, Decoded)> {
    let name = &rest[..rest.iter().take(MAX_ENTITY_LENGTH).position(|&byte| byte == b';')?];
    let character = match name {
        [b'#', b'x' | b'X', digits @ ..] => char::from_u32(parse_digits(digits, 16)?)?,
        [b'#', digits @ ..] => char::from_u32(parse_digits(digits, 10)?)?,
        b"amp" => '&',
        b"apos" => '\'',
        b"quot" => '"',
        b"lt" => '<',
        b"gt" => '>',
        b"nbsp" => ' ',
        b"szlig" => 'ß',
        [letter, accent @ ..] if is_in_list("uml acute grave circ tilde cedil ring slash", accent) => (*letter).into(),
        _ => return None,
    };
    Some((name.len() + 2, Decoded::Character(character)))
}

fn parse_digits(digits: &[u8], radix: u32) -> Option<u32> {
    digits.iter().try_fold(0, |sum, &digit| Some(sum * radix + char::from(digit).to_digit(radix)?))
}
