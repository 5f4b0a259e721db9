//! Finds repetitions of the values that were removed from a run, such as a surname in an error message.
//!
//! Values are compared word by word, so case, accents, punctuation and encoding do not matter, and a partial
//! repetition is found too.

use std::ops::Range;

use auditline::redact::scan::{skip_backward, skip_forward};
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};

use super::matches::{Category, PersonalMatch};
use super::normalize::{NormalizedText, normalize};
use super::operational::{is_separator, looks_like_location, split_segments};
use super::words::{Word, WordHash, hash_words, split_text};

/// Shorter words and numbers give too many false positives, unless they are a whole value.
const MIN_LETTERS: usize = 3;
const MIN_DIGITS: usize = 4;
/// This many consecutive words of a value are a repetition even if all are common.
const MIN_PHRASE_WORDS: usize = 3;
/// A longer value cannot be a path segment.
const MAX_SEGMENT_LENGTH: usize = 255;
const MIN_ENCODED_LENGTH: usize = 4;
/// The capacity that the index keeps between runs. Clearing a larger one would slow every later run.
const RETAINED_CAPACITY: usize = 64;

/// The values that were removed from one run. They are collected until matching is enabled.
#[derive(Default)]
pub(super) struct KnownValues {
    bytes: Vec<u8>,
    values: Vec<(Range<usize>, Category)>,
    /// The strings that were withheld from the response. They are not known values if the run has an error message,
    /// because the recorder copies that message from the response.
    response_values: Vec<Range<usize>>,
    pub is_in_response: bool,
    pub has_error_message: bool,
    /// The paths, names and keys in the output, each followed by `/`, in which a value may be a segment.
    kept_paths: Vec<u8>,
    has_kept_text: bool,
    index: Index,
    is_matching: bool,
    /// Whether `index` has the words and pairs, which only free text needs.
    has_indexed_parts: bool,
}

#[derive(Default)]
struct Index {
    /// Each value, with its words concatenated.
    values: foldhash::HashMap<WordHash, Category>,
    /// Each personal value that has several path segments, unchanged.
    paths: foldhash::HashMap<Box<[u8]>, Category>,
    /// The words that are a repetition on their own.
    words: foldhash::HashMap<WordHash, Category>,
    /// Consecutive words, concatenated.
    pairs: foldhash::HashMap<WordHash, Category>,
}

impl KnownValues {
    pub(super) fn add(&mut self, value: &[u8], category: Category) {
        let is_duplicate = self.values.last().is_some_and(|(last, _)| self.bytes[last.clone()] == *value);
        if self.is_matching() || is_duplicate {
            return;
        }
        let range = self.bytes.len()..self.bytes.len() + value.len();
        self.bytes.extend_from_slice(value);
        if self.is_in_response && category == Category::Withheld {
            self.response_values.push(range);
        } else {
            self.values.push((range, category));
        }
    }

    #[inline]
    pub(super) fn add_kept_path(&mut self, path: &[u8]) {
        self.kept_paths.extend_from_slice(path);
        self.kept_paths.push(b'/');
    }

    pub(super) fn add_kept_text(&mut self) {
        self.has_kept_text = true;
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.values.clear();
        self.response_values.clear();
        self.kept_paths.clear();
        (self.has_kept_text, self.has_error_message, self.is_matching) = (false, false, false);
    }

    pub(super) fn is_matching(&self) -> bool {
        self.is_matching
    }

    /// Enables matching and returns true, unless the output cannot repeat a value.
    pub(super) fn enable_matching(&mut self) -> bool {
        if !self.has_error_message {
            self.values.extend(self.response_values.drain(..).map(|range| (range, Category::Withheld)));
        }
        if self.values.is_empty() {
            return false;
        }
        let Index { values, paths, words, pairs } = &mut self.index;
        if !paths.is_empty() {
            *paths = Default::default();
        }
        for map in [values, words, pairs] {
            map.clear();
            map.shrink_to(RETAINED_CAPACITY);
        }
        for (range, category) in &self.values {
            let value = &self.bytes[range.clone()];
            if *category != Category::Withheld && value.iter().copied().any(is_separator) {
                self.index.paths.insert(value.into(), *category);
            }
            if range.len() <= MAX_SEGMENT_LENGTH {
                self.index.insert(value, *category, false);
            }
        }
        self.has_indexed_parts = false;
        self.is_matching = self.has_kept_text
            || !self.index.paths.is_empty()
            || (!self.index.values.is_empty() && self.index.find_segments(&self.kept_paths).next().is_some());
        self.is_matching
    }

    /// Returns the category of the personal value that equals `path`, as `source_reference` equals an argument.
    pub(super) fn find_personal_path(&self, path: &[u8]) -> Option<Category> {
        self.is_matching.then(|| self.index.paths.get(path).copied())?
    }

    /// Returns the segments of `path` that are a known value.
    pub(super) fn find_segments(&self, path: &[u8]) -> Vec<PersonalMatch> {
        if self.is_matching { self.index.find_segments(path).collect() } else { Vec::new() }
    }

    /// Returns the repetitions in free `text`.
    pub(super) fn find_repetitions(&mut self, text: &[u8]) -> Vec<PersonalMatch> {
        if !self.is_matching {
            return Vec::new();
        }
        if !std::mem::replace(&mut self.has_indexed_parts, true) {
            self.values
                .iter()
                .for_each(|(range, category)| self.index.insert(&self.bytes[range.clone()], *category, true));
        }
        let normalized = NormalizedText::new(text);
        let mut matches = self.index.find_words(&normalized.text);
        matches.extend(self.index.find_encoded(&normalized.text));
        matches.extend(find_truncated_words(&normalized.text));
        matches.iter_mut().for_each(|matched| matched.range = normalized.to_original_range(&matched.range));
        matches
    }
}

impl Index {
    /// Without `includes_parts`, only the whole value is inserted, which is enough for path segments.
    fn insert(&mut self, value: &[u8], category: Category, includes_parts: bool) {
        let insert = |map: &mut foldhash::HashMap<WordHash, Category>, hash| {
            let known = map.entry(hash).or_insert(category);
            *known = if *known == Category::Withheld { category } else { *known };
        };
        let decoded = normalize(value);
        let (mut whole, mut previous, mut word_count) = (WordHash::EMPTY, None::<Word>, 0);
        for word in split_text(&decoded) {
            let min_letters = if category == Category::Personal { 2 } else { MIN_LETTERS };
            let min_length = if word.is_numeric { MIN_DIGITS } else { min_letters };
            if includes_parts && word.character_count >= min_length && !word.is_common() {
                insert(&mut self.words, word.hash);
            }
            if let Some(previous) = previous.filter(|_| includes_parts) {
                insert(&mut self.pairs, previous.hash.concatenate(word.hash));
            }
            (whole, previous, word_count) = (whole.concatenate(word.hash), Some(word), word_count + 1);
        }
        // A surname may be a common word, while the user `admin` or the search term `error` identifies nobody.
        let is_distinctive = previous.is_some_and(|last| match last.is_numeric {
            _ if word_count > 1 => value.len() > MIN_LETTERS,
            true => last.character_count >= MIN_DIGITS || (category != Category::Withheld && last.character_count > 2),
            false => last.character_count > 1 && (category == Category::Personal || !last.is_common()),
        });
        if is_distinctive {
            insert(&mut self.values, whole);
        }
    }

    fn find_segments(&self, path: &[u8]) -> impl Iterator<Item = PersonalMatch> {
        split_segments(path).filter_map(|range| {
            let segment = normalize(&path[range.clone()]);
            // `.github` is not the value `github`.
            segment.first().filter(|first| !first.is_ascii_punctuation() || b"@~+".contains(first))?;
            Some(PersonalMatch::from_pattern(range, *self.values.get(&hash_words(&segment))?))
        })
    }

    fn find_words(&self, text: &[u8]) -> Vec<PersonalMatch> {
        let words = Vec::from_iter(split_text(text).map(|word| self.strip_escape_letter(text, word)));
        let find_pair = |left: &Word, right: &Word| self.pairs.get(&left.hash.concatenate(right.hash));
        let (mut matches, mut token) = (Vec::new(), (0, false));
        for phrase in words.chunk_by(|left, right| find_pair(left, right).is_some()) {
            let range = phrase[0].range.start..phrase[phrase.len() - 1].range.end;
            let whole = self.values.get(&phrase.iter().fold(WordHash::EMPTY, |hash, word| hash.concatenate(word.hash)));
            let find_word = |word: &Word| self.values.get(&word.hash).or(self.words.get(&word.hash));
            let mut category = whole.or_else(|| phrase.iter().find_map(find_word));
            if let [first, second, ..] = phrase {
                let is_repetition = phrase.len() >= MIN_PHRASE_WORDS || first.is_unspaced;
                category = category.or(find_pair(first, second).filter(|_| is_repetition));
            } else if category.is_some() && is_in_location(text, range.start, &mut token) {
                let is_segment = text[..range.start].last().is_none_or(|&byte| is_separator(byte) || ends_token(byte))
                    && match text[range.end..] {
                        [b'.', next, ..] => ends_token(next),
                        [next, ..] => is_separator(next) || ends_token(next) || b".:".contains(&next),
                        [] => true,
                    };
                let is_personal_word = category != Some(&Category::Withheld);
                category = category.filter(|_| is_segment && (whole.is_some() || is_personal_word));
            }
            matches.extend(category.map(|&category| PersonalMatch::from_pattern(range, category)));
        }
        matches
    }

    /// In `\nGreta`, the first letter belongs to a literal escape. In `C:\tom`, it does not.
    fn strip_escape_letter(&self, text: &[u8], word: Word) -> Word {
        let Range { start, end } = word.range;
        let is_known = |word: &Word| self.words.contains_key(&word.hash) || self.values.contains_key(&word.hash);
        if !matches!(text[..=start], [.., b'\\', b'n' | b'r' | b't']) || is_known(&word) {
            return word;
        }
        split_text(&text[start + 1..end])
            .next()
            .filter(is_known)
            .map_or(word, |rest| Word { range: start + 1..end, ..rest })
    }

    /// Finds base64 and hexadecimal text whose content is a repetition.
    fn find_encoded(&self, text: &[u8]) -> Vec<PersonalMatch> {
        let mut matches = Vec::new();
        // The two alphabets are scanned separately, since `/`, `-` and `_` also delimit tokens.
        for (symbols, engine) in [(b"+/", BASE64_STANDARD_NO_PAD), (b"-_", BASE64_URL_SAFE_NO_PAD)] {
            let mut start = 0;
            while start < text.len() {
                let end = skip_forward(text, start, |byte| byte.is_ascii_alphanumeric() || symbols.contains(&byte));
                if end - start >= MIN_ENCODED_LENGTH {
                    let token = &text[start..end];
                    // A truncated token has a partial last group.
                    let base64 = engine.decode(token).or_else(|_| engine.decode(&token[..token.len() / 4 * 4]));
                    let decoded = const_hex::decode(token).into_iter().chain(base64);
                    let found =
                        decoded.flat_map(|decoded| self.find_words(&decoded)).find(|found| found.range.len() > 2);
                    let range = start..skip_forward(text, end, |byte| byte == b'=');
                    matches.extend(found.map(|found| PersonalMatch::from_pattern(range, found.category)));
                }
                start = end + 1;
            }
        }
        matches
    }
}

/// Finds the uncommon words that touch an ellipsis. Each may be a part of a known word, as in a validation error that
/// shortens the input that it quotes.
fn find_truncated_words(text: &[u8]) -> impl Iterator<Item = PersonalMatch> {
    const ELLIPSES: [&[u8]; 2] = [b"...", "…".as_bytes()];
    let has_ellipsis = ELLIPSES.iter().any(|ellipsis| memchr::memmem::find(text, ellipsis).is_some());
    let is_truncated = move |word: &Word| {
        let (before, after) = (&text[..word.range.start], &text[word.range.end..]);
        word.character_count >= MIN_LETTERS
            && !word.is_common()
            && ELLIPSES.iter().any(|ellipsis| before.ends_with(ellipsis) || after.starts_with(ellipsis))
    };
    let words = split_text(if has_ellipsis { text } else { &[] }).filter(is_truncated);
    words.map(|word| PersonalMatch::from_pattern(word.range, Category::Withheld))
}

fn ends_token(byte: u8) -> bool {
    byte.is_ascii_whitespace() || b"\"'`<>()[]{},;?#=&".contains(&byte)
}

/// Whether offset `at` is in a path or URL. `token` caches the end and the result of the last token, which keeps
/// calls with ascending offsets linear.
fn is_in_location(text: &[u8], at: usize, token: &mut (usize, bool)) -> bool {
    if at >= token.0 {
        let start = skip_backward(text, at, |byte| !ends_token(byte));
        let end = skip_forward(text, at, |byte| !ends_token(byte));
        let path = &text[start..end];
        let trailing_count = path.iter().rev().take_while(|byte| b".:".contains(byte)).count();
        *token = (end, looks_like_location(&path[..path.len() - trailing_count]));
    }
    token.1
}
