//! Splits text into words that compare equal in any case and with any accents.

use std::ops::Range;
use std::sync::LazyLock;

/// Each base letter, followed by the lowercase letters that fold to it.
const ACCENTED_LETTERS: &str = "aàáâãäåāăąạảấầậắ cçćč dďđ eèéêëēėęěếềễệ gğģ iìíîïīįıị lĺļľł nñńņň oòóôõöøōőơọồộ rř \
    sśşšș tţťț uùúûüūůűưụ yýÿ zźżž";

static COMMON_WORDS: LazyLock<foldhash::HashSet<WordHash>> = LazyLock::new(|| {
    let inflect = |word: &'static str| {
        let suffixes: &[&str] = if word.len() > 3 { &["", "s", "ed", "ing"] } else { &[""] };
        suffixes.iter().map(move |suffix| {
            let stem = if suffix.len() > 1 { word.trim_end_matches('e') } else { word };
            stem.chars().chain(suffix.chars()).fold(WordHash::EMPTY, WordHash::push)
        })
    };
    include_str!("common_words.txt").split_whitespace().flat_map(inflect).collect()
});

/// A polynomial hash of folded characters, so that the hashes of words can be concatenated. A collision can only
/// change whether one word counts as a repetition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct WordHash {
    sum: u64,
    power: u64,
}

impl WordHash {
    pub(super) const EMPTY: Self = Self { sum: 0, power: 1 };
    const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

    fn push(self, character: char) -> Self {
        self.concatenate(Self { sum: character.into(), power: Self::BASE })
    }

    pub(super) fn concatenate(self, next: Self) -> Self {
        let sum = self.sum.wrapping_mul(next.power).wrapping_add(next.sum);
        Self { sum, power: self.power.wrapping_mul(next.power) }
    }

    fn push_folded(self, character: char) -> Self {
        if character.is_ascii() || is_unspaced_script(character) {
            return self.push(character.to_ascii_lowercase());
        }
        // Uppercase first, so that `ß` equals `SS`.
        let folded = character.to_uppercase().flat_map(char::to_lowercase).filter(|&folded| !is_accent(folded));
        folded.map(remove_accent).fold(self, Self::push)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Word {
    pub range: Range<usize>,
    pub hash: WordHash,
    pub character_count: usize,
    pub is_numeric: bool,
    /// A single character of a script that has no spaces between words.
    pub is_unspaced: bool,
}

impl Word {
    /// Whether the word is in the vocabulary of error messages, file trees and commands.
    pub(super) fn is_common(&self) -> bool {
        COMMON_WORDS.contains(&self.hash)
    }
}

/// Whether the script has no spaces between words.
pub(super) fn is_unspaced_script(character: char) -> bool {
    character >= '\u{2e80}' || ('\u{e00}'..'\u{f00}').contains(&character)
}

pub(super) fn is_accent(character: char) -> bool {
    ('\u{300}'..'\u{370}').contains(&character)
}

fn remove_accent(letter: char) -> char {
    let offset = (!letter.is_ascii()).then(|| ACCENTED_LETTERS.find(letter)).flatten();
    offset.and_then(|offset| ACCENTED_LETTERS[..offset].chars().rfind(char::is_ascii)).unwrap_or(letter)
}

/// Returns the character at the start of `text` and its length. A byte that is not UTF-8 is read as Latin-1.
fn decode_character(text: &[u8]) -> Option<(char, usize)> {
    let first = *text.first()?;
    let length = first.leading_ones().max(1) as usize;
    let decoded =
        text.get(..length).filter(|_| length > 1).and_then(|bytes| str::from_utf8(bytes).ok()?.chars().next());
    Some(decoded.map_or((first.into(), 1), |character| (character, length)))
}

/// Yields the runs of letters and digits in `text`.
pub(super) fn split_text(text: &[u8]) -> impl Iterator<Item = Word> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let mut word =
            Word { range: at..at, hash: WordHash::EMPTY, character_count: 0, is_numeric: true, is_unspaced: false };
        while let Some((character, length)) = decode_character(&text[at..]) {
            let (is_letter, is_first) = (character.is_alphanumeric() || is_accent(character), word.range.is_empty());
            if !is_first && (!is_letter || word.is_unspaced || is_unspaced_script(character)) {
                break;
            }
            at += length;
            word.range = if is_letter { word.range.start..at } else { at..at };
            if is_letter {
                word.hash = word.hash.push_folded(character);
                word.character_count += 1;
                word.is_numeric &= character.is_ascii_digit();
                word.is_unspaced = is_unspaced_script(character);
            }
        }
        (!word.range.is_empty()).then_some(word)
    })
}

/// Returns the hash of the words of `text`, concatenated.
pub(super) fn hash_words(text: &[u8]) -> WordHash {
    if text.is_ascii() {
        let letters = text.iter().filter(|byte| byte.is_ascii_alphanumeric());
        return letters.fold(WordHash::EMPTY, |hash, byte| hash.push(byte.to_ascii_lowercase().into()));
    }
    split_text(text).fold(WordHash::EMPTY, |hash, word| hash.concatenate(word.hash))
}

/// Whether `text` has from 1 to `max_count` words, all of them common.
pub(super) fn has_only_common_words(text: &[u8], max_count: usize) -> bool {
    let count =
        split_text(text).try_fold(0, |count, word| (count < max_count && word.is_common()).then_some(count + 1));
    count.is_some_and(|count| count > 0)
}
