//! Iterates over text that is known to be valid JSON.

use std::borrow::Cow;
use std::ops::Range;

use super::lex::{self, MemberHead, skip_whitespace};
use super::number::Number;
use super::text::{Text, unescape};

/// One token of a JSON value. Commas and colons are implied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// `{`
    BeginObject,
    /// `}`
    EndObject,
    /// `[`
    BeginArray,
    /// `]`
    EndArray,
    /// The key of the member whose value comes next.
    Key(Text<'a>),
    /// A string value.
    String(Text<'a>),
    /// A number.
    Number(Number<'a>),
    /// `true` or `false`.
    Bool(bool),
    /// `null`
    Null,
}

/// The tokens of a value, each with its byte range in [`Json::as_str`](super::Json::as_str). A string's range
/// includes its quotes.
#[derive(Clone, Debug)]
pub struct Tokens<'a> {
    pub(super) text: &'a str,
    pub(super) offset: usize,
}

impl Tokens<'_> {
    /// Skips the next complete value and returns its range.
    pub fn skip_value(&mut self) -> Option<Range<usize>> {
        let (first, start) = next_token(self.text.as_bytes(), self.offset)?;
        self.offset = find_value_end(self.text.as_bytes(), first, start)?;
        Some(start..self.offset)
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = (Range<usize>, Token<'a>);

    #[cfg_attr(not(debug_assertions), inline)]
    fn next(&mut self) -> Option<Self::Item> {
        let bytes = self.text.as_bytes();
        let (first, start) = next_token(bytes, self.offset)?;
        let end = find_token_end(bytes, first, start)?;
        self.offset = end;
        let text = || Text::from_escaped(&self.text[start + 1..end - 1]);
        let token = match first {
            b'{' => Token::BeginObject,
            b'}' => Token::EndObject,
            b'[' => Token::BeginArray,
            b']' => Token::EndArray,
            b'"' if skip_whitespace(bytes, end).0 == b':' => Token::Key(text()),
            b'"' => Token::String(text()),
            b't' | b'f' => Token::Bool(first == b't'),
            b'n' => Token::Null,
            _ => Token::Number(Number::from_valid(&self.text[start..end])),
        };
        Some((start..end, token))
    }
}

#[cfg_attr(not(debug_assertions), inline)]
fn next_token(text: &[u8], offset: usize) -> Option<(u8, usize)> {
    match skip_whitespace(text, offset) {
        (b',' | b':', separator) => Some(skip_whitespace(text, separator + 1)),
        (0, _) => None,
        found => Some(found),
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn find_token_end(text: &[u8], first: u8, start: usize) -> Option<usize> {
    match first {
        b'"' => lex::scan_string(text, lex::find_special_byte(text, start + 1)).ok(),
        b'{' | b'}' | b'[' | b']' => Some(start + 1),
        _ => lex::scan_literal(text, start).ok(),
    }
}

/// The end of the value at `start`, whose first byte is `first`, or `None` if that is a closing bracket.
#[cfg_attr(not(debug_assertions), inline(always))]
fn find_value_end(text: &[u8], first: u8, start: usize) -> Option<usize> {
    match first {
        b'{' | b'}' | b'[' | b']' => find_container_end(text, start),
        _ => find_token_end(text, first, start),
    }
}

fn find_container_end(text: &[u8], mut offset: usize) -> Option<usize> {
    let mut depth = 0_usize;
    loop {
        let byte = *text.get(offset)?;
        offset += 1;
        match byte {
            b'"' => offset = lex::scan_string(text, lex::find_special_byte(text, offset)).ok()?,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.checked_sub(1)?,
            _ => {}
        }
        if depth == 0 {
            return Some(offset);
        }
    }
}

/// A range in text that has been scanned, and is therefore under 4 GiB.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub start: u32,
    end: u32,
}

impl Span {
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    #[inline]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn bytes(self, text: &[u8]) -> &[u8] {
        &text[self.range()]
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn slice(self, text: &str) -> &str {
        &text[self.range()]
    }
}

/// The position of a member. `key` excludes the quotes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Member {
    pub key: Span,
    pub value: Span,
    pub key_is_escaped: bool,
}

/// An object's member. Its key and value are sliced from `text` on demand.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RawMember<'a> {
    pub(super) text: &'a str,
    pub(super) member: Member,
}

impl<'a> RawMember<'a> {
    /// The key's source text, without the quotes.
    #[inline]
    pub(crate) fn key(&self) -> &'a str {
        self.member.key.slice(self.text)
    }

    /// The offset of [`key`](Self::key), for [`parse_member_at`].
    #[inline]
    pub(crate) fn key_offset(&self) -> u32 {
        self.member.key.start
    }

    #[inline]
    pub(crate) fn value(&self) -> &'a str {
        self.member.value.slice(self.text)
    }

    /// The unescaped key, as WTF-8.
    #[inline]
    pub(crate) fn decode_key(&self) -> Cow<'a, [u8]> {
        let escaped = self.member.key.bytes(self.text.as_bytes());
        if self.member.key_is_escaped { unescape(escaped) } else { Cow::Borrowed(escaped) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn is_named(&self, name: &str) -> bool {
        let Member { key, key_is_escaped, .. } = self.member;
        match key_is_escaped {
            false => key.len() == name.len() && key.bytes(self.text.as_bytes()) == name.as_bytes(),
            true => *self.decode_key() == *name.as_bytes(),
        }
    }
}

/// The members of the valid JSON `text`. Empty unless it is an object.
#[inline]
pub(crate) fn raw_members(text: &str) -> impl Iterator<Item = RawMember<'_>> + Clone {
    let bytes = text.as_bytes();
    let mut offset = skip_opening_bracket(bytes, b'{');
    std::iter::from_fn(move || {
        let (_, quote) = next_token(bytes, offset).filter(|&(first, _)| first == b'"')?;
        parse_member_at(text, quote + 1).inspect(|raw| offset = raw.member.value.end as usize)
    })
}

/// The member of the valid JSON `text` whose key starts at `key_start`, after the quote.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn parse_member_at(text: &str, key_start: usize) -> Option<RawMember<'_>> {
    let bytes = text.as_bytes();
    let MemberHead { key_end, key_is_escaped, value_start, first_value_byte } =
        lex::scan_member_head(bytes, lex::find_special_byte(bytes, key_start)).ok()?;
    let value = Span::new(value_start, find_value_end(bytes, first_value_byte, value_start)?);
    let member = Member { key: Span::new(key_start, key_end), value, key_is_escaped };
    Some(RawMember { text, member })
}

/// The items of the valid JSON `text`. Empty unless it is an array.
pub(crate) fn raw_items(text: &str) -> impl Iterator<Item = &str> + Clone {
    let mut tokens = Tokens { text, offset: skip_opening_bracket(text.as_bytes(), b'[') };
    std::iter::from_fn(move || tokens.skip_value().map(|range| &text[range]))
}

/// The offset after the opening `bracket`, or `text.len()` if `text` starts with another byte.
#[inline]
fn skip_opening_bracket(text: &[u8], bracket: u8) -> usize {
    match skip_whitespace(text, 0) {
        (first, offset) if first == bracket => offset + 1,
        _ => text.len(),
    }
}
