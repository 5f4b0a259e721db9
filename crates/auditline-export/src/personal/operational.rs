//! The forms of operational strings: paths, URLs, resource names and digests. A key alone does not make a string
//! operational, since a `path` can hold a sentence.

use std::ops::Range;

use auditline::redact::scan::{is_in_list, skip_forward};

use super::normalize::normalize;
use super::words::split_text;
use crate::trace_context::TraceParent;

const MAX_NAME_LENGTH: usize = 200;
const MAX_SEGMENT_LENGTH: usize = 128;
const MAX_EXTENSION_LENGTH: usize = 8;
/// The maximum numbers of words in a segment that has spaces, of words in any other, and of unspaced characters.
const MAX_SPACED_WORDS: usize = 3;
const MAX_JOINED_WORDS: usize = 8;
const MAX_UNSPACED_CHARACTERS: usize = 10;
/// Words that occur in a sentence about a person, and rarely in a name.
const SENTENCE_WORDS: &str = "he she her his him has had was is please dear";

/// How many words each byte may add to a segment. Unusual punctuation alone reaches the limit.
static DELIMITER_WEIGHTS: [u8; 256] = {
    let (mut weights, mut byte) = ([0; 256], 0_u8);
    while byte.is_ascii() {
        weights[byte as usize] = match byte {
            b'a'..=b'z' | b'0'..=b'9' | b'A'..=b'Z' => 0,
            b'.' | b'_' | b'-' => 1,
            _ => MAX_SPACED_WORDS as u8,
        };
        byte += 1;
    }
    weights
};

pub(super) fn is_separator(byte: u8) -> bool {
    byte == b'/' || byte == b'\\'
}

pub(super) fn split_segments(path: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let ends = memchr::memchr2_iter(b'/', b'\\', path).chain([path.len()]);
    ends.scan(0, |start, end| Some(std::mem::replace(start, end + 1)..end))
}

/// Returns the offset after the `://` of a URL.
fn find_authority(text: &[u8]) -> Option<usize> {
    let end = skip_forward(text, 0, |byte| byte.is_ascii_alphanumeric() || b"+-:".contains(&byte));
    (end > 1 && text[end - 1..].starts_with(b"://")).then_some(end + 2)
}

fn is_rooted(text: &[u8]) -> bool {
    match *text {
        [b'/', ..] | [b'\\', b'\\', ..] | [b'.' | b'~', b'/' | b'\\', ..] | [b'.', b'.', b'/' | b'\\', ..] => true,
        [drive, b':', b'/' | b'\\', ..] => drive.is_ascii_alphabetic(),
        [b'~', ..] => text.contains(&b'/'),
        _ => find_authority(text).is_some(),
    }
}

pub(super) fn has_extension(text: &[u8]) -> bool {
    let length = text.iter().rev().take_while(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit()).count();
    let (stem, extension) = text.split_at(text.len() - length);
    stem.ends_with(b".") && length <= MAX_EXTENSION_LENGTH && extension.iter().any(u8::is_ascii_lowercase)
}

/// Whether `text` is a path or URL by its form alone.
pub(super) fn looks_like_location(text: &[u8]) -> bool {
    // A JPEG in base64 starts with `/9j/`.
    (is_rooted(text) && !text.starts_with(b"/9j/")) || (has_extension(text) && text.iter().copied().any(is_separator))
}

/// Returns the parts of a path or URL to withhold: user information, the query, and segments that are prose.
/// Returns `None` if `text` is not a path or URL.
pub(super) fn find_location_content(text: &[u8]) -> Option<Vec<Range<usize>>> {
    let (mut path, mut ranges) = (0..text.len(), Vec::new());
    if let Some(start) = find_authority(text) {
        path = start..skip_forward(text, start, |byte| !b"?#;".contains(&byte));
        let host_end = skip_forward(&text[..path.end], start, |byte| byte != b'/');
        let user = memchr::memrchr(b'@', &text[start..host_end]).map(|length| start..start + length);
        ranges.extend(user.filter(|user| text[user.clone()] != *b"git"));
    } else if text
        .iter()
        .position(|&byte| byte == b':')
        .is_some_and(|at| is_in_list("data mailto tel sms", &text[..at]))
    {
        return None;
    }
    let is_rooted = is_rooted(text);
    if text.iter().any(|&byte| byte < b' ') || (!is_rooted && text.contains(&b' ') && !has_extension(text)) {
        return None;
    }
    for segment in split_segments(&text[path.clone()]).map(|range| path.start + range.start..path.start + range.end) {
        if is_prose(&text[segment.clone()]) {
            ranges.push(is_rooted.then_some(segment)?);
        }
    }
    ranges.extend(Some(path.end + 1..text.len()).filter(|query| !query.is_empty()));
    Some(ranges)
}

/// Whether a path segment or name is a sentence, a list or encoded data.
fn is_prose(segment: &[u8]) -> bool {
    if segment.len() > MAX_SEGMENT_LENGTH {
        return true;
    }
    // Most segments have too few delimiters and too few bytes beyond ASCII to exceed a limit.
    let (mut delimiter_count, mut non_ascii_count) = (0, 0);
    for &byte in segment {
        delimiter_count += usize::from(DELIMITER_WEIGHTS[usize::from(byte)]);
        non_ascii_count += usize::from(!byte.is_ascii());
    }
    let may_have_wide_space = || segment.iter().any(|byte| matches!(byte, 0xc2 | 0xe2 | 0xe3 | 0xef));
    if delimiter_count < MAX_SPACED_WORDS
        && (non_ascii_count == 0 || (non_ascii_count <= 3 * MAX_UNSPACED_CHARACTERS && !may_have_wide_space()))
    {
        return false;
    }
    let segment = &*normalize(segment);
    let (mut word_count, mut unspaced_count, mut has_sentence_word) = (0, 0, false);
    for word in split_text(segment) {
        let letters = &segment[word.range];
        unspaced_count += usize::from(word.is_unspaced);
        word_count += usize::from(!word.is_unspaced && !letters.iter().any(u8::is_ascii_digit));
        has_sentence_word |= letters.len() < 7 && is_in_list(SENTENCE_WORDS, letters);
    }
    let word_count = word_count.saturating_sub(has_extension(segment).into());
    let is_spaced = segment.contains(&b' ');
    let is_list = segment.contains(&b',') && !segment.contains(&b'{');
    word_count > if is_spaced { MAX_SPACED_WORDS } else { MAX_JOINED_WORDS }
        || (has_sentence_word && (is_spaced || word_count > MAX_SPACED_WORDS))
        || unspaced_count > MAX_UNSPACED_CHARACTERS
        || is_list
        || segment.iter().any(|byte| b"\";|<>".contains(byte))
}

/// Whether `text` has the form of the name of a repository, branch, table or similar resource.
pub(super) fn is_resource_name(text: &[u8]) -> bool {
    let is_name_character = |character: char| character.is_alphanumeric() || "_-./:@#$*+~^".contains(character);
    text.len() <= MAX_NAME_LENGTH
        && !text.starts_with(b"/")
        && str::from_utf8(text).is_ok_and(|name| name.chars().all(is_name_character))
        && !split_segments(text).any(|segment| is_prose(&text[segment]))
}

/// Whether `text` is a UUID, a trace context or a hexadecimal digest.
pub(super) fn is_digest(text: &[u8]) -> bool {
    (7..=MAX_SEGMENT_LENGTH).contains(&text.len())
        && text.iter().all(|&byte| byte.is_ascii_hexdigit() || byte == b'-')
        && (text.len() >= 32 || (text.iter().any(u8::is_ascii_lowercase) && text.iter().any(u8::is_ascii_digit)))
}

/// Whether `text` is a SHA-256 digest, a trace context or a time, which cannot hold personal forms. Every run has new
/// ones.
pub(super) fn is_generated(text: &str) -> bool {
    match text.as_bytes() {
        // The fold has no early exit, so the compiler vectorizes it.
        bytes if bytes.len() == 64 => bytes.iter().fold(true, |all, byte| all & byte.is_ascii_hexdigit()),
        bytes if bytes.len() == 55 => TraceParent::parse(text).is_some(),
        bytes => bytes.get(10) == Some(&b'T') && text.parse::<auditline::Timestamp>().is_ok(),
    }
}

pub(super) fn is_version(text: &[u8]) -> bool {
    let is_component = |digits: &[u8]| (1..=4).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit);
    text.len() < 12 && text.split(|&byte| byte == b'.').all(is_component)
}

/// Whether an object key is a sentence instead of the name of a field or column.
pub(super) fn is_prose_key(key: &[u8]) -> bool {
    let word_count = || key.split(u8::is_ascii_whitespace).count();
    key.len() > MAX_NAME_LENGTH || (word_count() > MAX_SPACED_WORDS + 1 && !looks_like_location(key))
}
