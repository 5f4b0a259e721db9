//! Validates JSON text in one pass, and builds at most an index of the top-level members.

use super::error::{MAX_DEPTH, ScanResult, SyntaxError, SyntaxKind};
use super::index::MemberIndex;
use super::keys::KeyTable;
use super::lex::{self, skip_whitespace};
use super::specials::SpecialBytes;
use super::text::unescape;
use super::walk::{Member, Span};

/// A JSON validator. It reuses its buffers, so scanning many lines does not allocate.
#[derive(Debug, Default)]
pub(crate) struct Scanner {
    specials: SpecialBytes,
    /// The keys of every object that is still open.
    keys: Vec<Span>,
    /// The offset of the first duplicate key found. The scan continues, because a later syntax error takes
    /// precedence.
    duplicate_key_offset: Option<usize>,
}

impl Scanner {
    /// Checks that `text` is one JSON value in which no object repeats a key.
    pub(crate) fn scan(&mut self, text: &str) -> Result<(), SyntaxError> {
        self.scan_grammar(text)?;
        self.duplicate_key_offset
            .map_or(Ok(()), |offset| Err(*SyntaxKind::RepeatedKey.at_offset(text.as_bytes(), offset)))
    }

    /// Checks that `text` is one JSON value.
    pub(super) fn scan_grammar(&mut self, text: &str) -> Result<(), SyntaxError> {
        self.scan_root(text.as_bytes(), |scanner, offset| scanner.scan_nested_object(text.as_bytes(), offset, 1))
            .map_err(|error| *error)
    }

    /// Returns whether [`scan`](Self::scan) accepts `text`. If that is an object, puts its members in `index`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn scan_into(&mut self, text: &str, table: &KeyTable, index: &mut MemberIndex) -> bool {
        let text = text.as_bytes();
        index.clear();
        let scan_object = |scanner: &mut Self, offset| scanner.scan_object(text, offset, 1, Some((table, index)));
        self.scan_root(text, scan_object).is_ok() && self.duplicate_key_offset.is_none() && !index.has_duplicate()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scan_root(
        &mut self,
        text: &[u8],
        scan_object: impl FnOnce(&mut Self, usize) -> ScanResult<usize>,
    ) -> ScanResult<()> {
        if u32::try_from(text.len()).is_err() {
            return Err(SyntaxKind::TooLong.at_offset(text, 0));
        }
        self.specials.index_section(text, 0);
        self.keys.clear();
        self.duplicate_key_offset = None;
        let end = match skip_whitespace(text, 0) {
            (b'{', offset) => scan_object(self, offset)?,
            (first, offset) => self.scan_value(text, first, offset, 0)?,
        };
        match skip_whitespace(text, end) {
            (_, offset) if offset < text.len() => Err(SyntaxKind::TrailingText.at_offset(text, offset)),
            _ => Ok(()),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scan_value(&mut self, text: &[u8], first: u8, offset: usize, depth: usize) -> ScanResult<usize> {
        match first {
            b'"' => lex::scan_string(text, self.specials.find_offset(text, offset + 1)),
            b'{' | b'[' if depth == MAX_DEPTH => Err(SyntaxKind::TooDeep.at_offset(text, offset)),
            b'{' => self.scan_nested_object(text, offset, depth + 1),
            b'[' => self.scan_array(text, offset, depth + 1),
            _ => lex::scan_literal(text, offset),
        }
    }

    #[inline(never)]
    fn scan_array(&mut self, text: &[u8], open: usize, depth: usize) -> ScanResult<usize> {
        let (mut byte, mut offset) = skip_whitespace(text, open + 1);
        if byte == b']' {
            return Ok(offset + 1);
        }
        loop {
            let end = self.scan_value(text, byte, offset, depth)?;
            match lex::skip_separator(text, end, b',') {
                Ok(next) => (byte, offset) = next,
                Err((b']', close)) => return Ok(close + 1),
                Err((_, other)) => return Err(SyntaxKind::ExpectedComma.at_offset(text, other)),
            }
        }
    }

    #[inline(never)]
    fn scan_nested_object(&mut self, text: &[u8], open: usize, depth: usize) -> ScanResult<usize> {
        self.scan_object(text, open, depth, None)
    }

    /// Puts the members in the index of `output`, which detects the duplicates of its known keys.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scan_object(
        &mut self,
        text: &[u8],
        open: usize,
        depth: usize,
        mut output: Option<(&KeyTable, &mut MemberIndex)>,
    ) -> ScanResult<usize> {
        let (mut byte, mut offset) = skip_whitespace(text, open + 1);
        if byte == b'}' {
            return Ok(offset + 1);
        }
        let first_key = self.keys.len();
        let (mut filter, mut may_have_duplicate) = (KeyFilter::default(), false);
        let close = loop {
            if byte != b'"' {
                return Err(SyntaxKind::ExpectedKey.at_offset(text, offset));
            }
            let head = lex::scan_member_head(text, self.specials.find_offset(text, offset + 1))?;
            let (key, key_is_escaped) = (Span::new(offset + 1, head.key_end), head.key_is_escaped);
            let end;
            if let Some((table, members)) = &mut output
                && let Some(index) = table.find_index(text, key, key_is_escaped)
            {
                end = self.scan_value(text, head.first_value_byte, head.value_start, depth)?;
                members.insert_known(index, Span::new(head.value_start, end));
            } else {
                if filter.insert(key.bytes(text)) | key_is_escaped {
                    may_have_duplicate =
                        may_have_duplicate || key_is_escaped || may_be_duplicate(text, key, &self.keys[first_key..]);
                }
                self.keys.push(key);
                end = self.scan_value(text, head.first_value_byte, head.value_start, depth)?;
                if let Some((_, members)) = &mut output {
                    members.insert_other(Member { key, value: Span::new(head.value_start, end), key_is_escaped });
                }
            }
            match lex::skip_separator(text, end, b',') {
                Ok(next) => (byte, offset) = next,
                Err((b'}', close)) => break close,
                Err((_, other)) => return Err(SyntaxKind::ExpectedComma.at_offset(text, other)),
            }
        };
        if may_have_duplicate && self.duplicate_key_offset.is_none() {
            self.duplicate_key_offset = find_duplicate_key(text, &self.keys[first_key..]);
        }
        self.keys.truncate(first_key);
        Ok(close + 1)
    }
}

/// Packs the length and three bytes of `key`, which distinguishes most keys.
#[inline]
fn sample_key(key: &[u8]) -> u32 {
    let &[first, .., last] = key else { return 0 };
    u32::from_le_bytes([first, key[key.len() * 3 / 8], last, key.len() as u8])
}

/// A Bloom filter over one object's keys, which avoids key comparisons for most objects.
#[derive(Default)]
struct KeyFilter([u64; 2]);

impl KeyFilter {
    /// Inserts `key`. Returns false if no earlier key had the same bytes.
    #[inline]
    fn insert(&mut self, key: &[u8]) -> bool {
        let hash = sample_key(key).wrapping_mul(0x9e37_79b1);
        let (previous, bits) = (self.0, [1 << (hash >> 26), 1 << (hash >> 20 & 63)]);
        self.0 = [previous[0] | bits[0], previous[1] | bits[1]];
        self.0 == previous
    }
}

/// Returns true without comparing when `earlier` has more than 24 keys; the caller then finds duplicates with one
/// sort.
#[inline(never)]
fn may_be_duplicate(text: &[u8], key: Span, earlier: &[Span]) -> bool {
    const MAX_COMPARED_KEYS: usize = 24;
    earlier.len() > MAX_COMPARED_KEYS
        || earlier.iter().any(|other| other.len() == key.len() && other.bytes(text) == key.bytes(text))
}

/// The offset of the first key that equals an earlier one after unescaping.
#[inline(never)]
fn find_duplicate_key(text: &[u8], keys: &[Span]) -> Option<usize> {
    let mut decoded_keys: Vec<_> = keys.iter().map(|key| (unescape(key.bytes(text)), key.start)).collect();
    decoded_keys.sort_unstable();
    decoded_keys.windows(2).filter(|pair| pair[0].0 == pair[1].0).map(|pair| pair[1].1 as usize - 1).min()
}
