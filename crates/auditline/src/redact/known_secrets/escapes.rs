//! Reduces a text to a normal form that is the same however it was escaped or quoted.
//!
//! The form is lossy: it has no backslashes or quotes. Secrets and texts are both reduced, so one search covers JSON,
//! Python, C, shell, SQL, CSV, HTML and percent-encoding, nested in any order.

use std::borrow::Cow;
use std::ops::Range;

/// One layer of escaping.
struct Layer {
    /// The bytes that may start an escape.
    triggers: [u8; 3],
    /// Returns the length of the escape that starts the input, and the character that it stands for, if any.
    parse: fn(&[u8]) -> Option<Escape>,
}

type Escape = (usize, Option<char>);

const PERCENT: Layer = Layer { triggers: [b'%'; 3], parse: |text| parse_encoded_character(text, parse_percent_byte) };
const HTML: Layer = Layer { triggers: [b'&'; 3], parse: parse_entity };
const BACKSLASH: Layer = Layer { triggers: [b'\\'; 3], parse: parse_backslashes };
const QUOTES: Layer = Layer { triggers: *b"'\"`", parse: |_| Some((1, None)) };

/// Three rounds, because escaped text may be escaped again.
const LAYERS: &[Layer] = &[PERCENT, HTML, BACKSLASH, PERCENT, HTML, BACKSLASH, PERCENT, HTML, BACKSLASH, QUOTES];

impl Layer {
    fn iterate_escapes<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = (Range<usize>, Option<char>)> {
        let ([first, second, third], mut end) = (self.triggers, 0);
        memchr::memchr3_iter(first, second, third, text).filter_map(move |start| {
            let (length, character) = (start >= end).then(|| (self.parse)(&text[start..]))??;
            end = start + length;
            Some((start..end, character))
        })
    }

    /// Returns `None` if `text` has no escape.
    fn decode(&self, text: &[u8]) -> Option<Vec<u8>> {
        let (mut decoded, mut copied_end) = (Vec::new(), 0);
        for (range, character) in self.iterate_escapes(text) {
            decoded.extend_from_slice(&text[copied_end..range.start]);
            if let Some(character) = character {
                decoded.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            }
            copied_end = range.end;
        }
        (copied_end > 0).then(|| {
            decoded.extend_from_slice(&text[copied_end..]);
            decoded
        })
    }

    /// Converts sorted, disjoint `ranges` of the decoded `text` into ranges of `text`.
    fn map_to_source(&self, text: &[u8], ranges: &mut [Range<usize>]) {
        let (mut escapes, mut removed_bytes) = (self.iterate_escapes(text).peekable(), 0);
        // Returns the source of the decoded byte at `offset`.
        let mut find_source = |offset: usize| {
            while let Some((range, character)) = escapes.peek().filter(|it| it.0.start <= offset + removed_bytes) {
                let decoded_length = character.map_or(0, char::len_utf8);
                if offset + removed_bytes < range.start + decoded_length {
                    return range.clone();
                }
                removed_bytes += range.len() - decoded_length;
                escapes.next();
            }
            offset + removed_bytes..offset + removed_bytes + 1
        };
        for range in ranges {
            *range = find_source(range.start).start..find_source(range.end - 1).end;
        }
    }
}

pub(super) fn normalize(text: &[u8]) -> Cow<'_, [u8]> {
    LAYERS.iter().fold(text.into(), |text, layer| layer.decode(&text).map_or(text, Cow::Owned))
}

/// Calls `find` on the normal form of `text`, if that differs, and returns the matches as ranges of `text`. `find`
/// returns sorted, disjoint ranges.
pub(super) fn find_escaped(text: &[u8], find: &dyn Fn(&[u8]) -> Vec<Range<usize>>) -> Vec<Range<usize>> {
    find_below(LAYERS, text, find).unwrap_or_default()
}

/// Returns `None` if none of `layers` changes `text`.
fn find_below(layers: &[Layer], text: &[u8], find: &dyn Fn(&[u8]) -> Vec<Range<usize>>) -> Option<Vec<Range<usize>>> {
    let (index, decoded) = layers.iter().enumerate().find_map(|(index, layer)| Some((index, layer.decode(text)?)))?;
    let mut ranges = find_below(&layers[index + 1..], &decoded, find).unwrap_or_else(|| find(&decoded));
    layers[index].map_to_source(text, &mut ranges);
    Some(ranges)
}

fn parse_number(digits: &[u8], radix: u32) -> Option<u32> {
    let append = |number: u32, &digit| number.checked_mul(radix)?.checked_add(char::from(digit).to_digit(radix)?);
    digits.iter().try_fold(0, append).filter(|_| !digits.is_empty())
}

fn parse_percent_byte(text: &[u8]) -> Option<(usize, u8)> {
    Some((3, parse_number(text.strip_prefix(b"%")?.get(..2)?, 16)? as u8))
}

fn count_backslashes(text: &[u8]) -> usize {
    text.iter().take_while(|&&byte| byte == b'\\').count()
}

/// Parses `\xe9` or `\351`.
fn parse_backslash_byte(text: &[u8]) -> Option<(usize, u8)> {
    let start = Some(count_backslashes(text)).filter(|&count| count > 0)?;
    let value = match text.get(start..start + 3)? {
        [b'x', digits @ ..] => parse_number(digits, 16),
        digits => parse_number(digits, 8),
    };
    Some((start + 3, value?.try_into().ok()?))
}

/// Parses the escaped bytes of one UTF-8 character, or else one byte as Latin-1.
fn parse_encoded_character(text: &[u8], parse_byte: fn(&[u8]) -> Option<(usize, u8)>) -> Option<Escape> {
    let (first_length, first) = parse_byte(text)?;
    let (mut bytes, mut length) = ([first; 4], first_length);
    let byte_count = first.leading_ones().clamp(1, 4) as usize;
    for byte in &mut bytes[1..byte_count] {
        let Some((next_length, next)) = parse_byte(&text[length..]) else { break };
        (*byte, length) = (next, length + next_length);
    }
    Some(match str::from_utf8(&bytes[..byte_count]) {
        Ok(character) => (length, character.chars().next()),
        Err(_) => (first_length, Some(first.into())),
    })
}

/// Parses `\u00e9`, `\u{e9}` or `\U000000e9`.
fn parse_code_point(text: &[u8]) -> Option<(usize, u32)> {
    let start = Some(count_backslashes(text)).filter(|&count| count > 0)?;
    let (length, digits) = match &text[start..] {
        [b'u', b'{', rest @ ..] => rest.iter().take(7).position(|&it| it == b'}').map(|end| (end + 3, &rest[..end]))?,
        [b'u', rest @ ..] => (5, rest.get(..4)?),
        [b'U', rest @ ..] => (9, rest.get(..8)?),
        _ => return None,
    };
    Some((start + length, parse_number(digits, 16)?))
}

/// A run of backslashes counts as one, since each further level of escaping doubles it.
fn parse_backslashes(text: &[u8]) -> Option<Escape> {
    if let Some((length, code_point)) = parse_code_point(text) {
        return Some(match (code_point, parse_code_point(&text[length..])) {
            (0xd800..0xdc00, Some((low_length, low @ 0xdc00..0xe000))) => {
                (length + low_length, char::from_u32(0x10000 + ((code_point - 0xd800) << 10) + (low - 0xdc00)))
            }
            _ => (length, char::from_u32(code_point)),
        });
    }
    parse_encoded_character(text, parse_backslash_byte).or_else(|| {
        let count = count_backslashes(text);
        let index = text.get(count).and_then(|letter| b"nrtbf".iter().position(|known| known == letter));
        Some(index.map_or((count, None), |index| (count + 1, Some(b"\n\r\t\x08\x0c"[index].into()))))
    })
}

fn parse_entity(text: &[u8]) -> Option<Escape> {
    let end = text.iter().take(12).position(|&byte| byte == b';')?;
    let character = match &text[1..end] {
        [b'#', b'x' | b'X', digits @ ..] => char::from_u32(parse_number(digits, 16)?)?,
        [b'#', digits @ ..] => char::from_u32(parse_number(digits, 10)?)?,
        b"amp" => '&',
        b"lt" => '<',
        b"gt" => '>',
        b"quot" => '"',
        b"apos" => '\'',
        _ => return None,
    };
    Some((end + 1, Some(character)))
}
