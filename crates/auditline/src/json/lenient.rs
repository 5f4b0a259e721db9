//! An error-tolerant tokenizer for bytes that may not be valid JSON.
//!
//! It never fails, takes linear time and allocates nothing. Every byte belongs to exactly one
//! token, so concatenating the tokens gives the input. It validates neither UTF-8, escapes,
//! numbers nor nesting: use [`Json::parse`](super::Json::parse) for that.
//!
//! ```
//! use auditline::json::lenient::{TokenKind::*, Tokenizer};
//!
//! let kinds: Vec<_> = Tokenizer::new(br#"[NaN, "cut"#).map(|token| token.kind).collect();
//! assert_eq!(kinds, [BeginArray, Literal, Comma, Whitespace, UnterminatedString]);
//! ```

use std::ops::Range;

/// The lexical class of a [`Token`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// `{`
    BeginObject,
    /// `}`
    EndObject,
    /// `[`
    BeginArray,
    /// `]`
    EndArray,
    /// `:`
    Colon,
    /// `,`
    Comma,
    /// A sequence of spaces, tabs, carriage returns and line feeds.
    Whitespace,
    /// A string, including its quotes. A backslash escapes any byte.
    String,
    /// A string that reaches the end of the input without a closing quote.
    UnterminatedString,
    /// A sequence of any other bytes: a number, `true`, `NaN`, `-Infinity` or invalid text.
    Literal,
}

/// One token of the input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    /// The lexical class.
    pub kind: TokenKind,
    /// The token's bytes in the input. The range is never empty, and never splits a UTF-8 character
    /// that the input contains in full.
    pub range: Range<usize>,
}

/// What a [`Tokenizer`] carries from one chunk of a stream to the next. The default is the start
/// of a stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct State {
    in_string: bool,
    after_backslash: bool,
}

/// An iterator over the [`Token`]s of a byte slice.
#[derive(Clone, Debug)]
pub struct Tokenizer<'a> {
    bytes: &'a [u8],
    offset: usize,
    state: State,
}

impl<'a> Tokenizer<'a> {
    /// Tokenizes `bytes`, starting outside any string.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self::resume(bytes, State::default())
    }

    /// Tokenizes the next `chunk` of a stream, given the [`state`](Self::state) at the end of the
    /// previous chunk. Ranges are relative to `chunk`.
    ///
    /// A token that spans chunks is returned as one token per chunk. All parts of a string except
    /// the last are [`TokenKind::UnterminatedString`].
    pub fn resume(chunk: &'a [u8], state: State) -> Self {
        Self { bytes: chunk, offset: 0, state }
    }

    /// The state after the last token returned.
    pub fn state(&self) -> State {
        self.state
    }

    /// The bytes after the last token returned.
    pub fn remainder(&self) -> &'a [u8] {
        &self.bytes[self.offset..]
    }

    /// Advances past the closing quote of the current string, or to the end of the input.
    fn scan_string(&mut self) -> TokenKind {
        let mut offset = self.offset + usize::from(self.state.after_backslash);
        while let Some(index) = self.bytes.get(offset..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
            if self.bytes[offset + index] == b'"' {
                (self.offset, self.state) = (offset + index + 1, State::default());
                return TokenKind::String;
            }
            offset += index + 2;
        }
        self.offset = self.bytes.len();
        self.state = State { in_string: true, after_backslash: offset > self.bytes.len() };
        TokenKind::UnterminatedString
    }
}

impl Iterator for Tokenizer<'_> {
    type Item = Token;

    #[inline]
    fn next(&mut self) -> Option<Token> {
        let start = self.offset;
        let first_byte = *self.bytes.get(start)?;
        let kind = if self.state.in_string {
            self.scan_string()
        } else {
            self.offset += 1;
            match classify_byte(first_byte) {
                TokenKind::String => self.scan_string(),
                kind @ (TokenKind::Whitespace | TokenKind::Literal) => {
                    self.offset += self.remainder().iter().take_while(|&&byte| classify_byte(byte) == kind).count();
                    kind
                }
                kind => kind,
            }
        };
        Some(Token { kind, range: start..self.offset })
    }
}

/// The kind of the token that starts with `byte`.
#[inline]
fn classify_byte(byte: u8) -> TokenKind {
    match byte {
        b'{' => TokenKind::BeginObject,
        b'}' => TokenKind::EndObject,
        b'[' => TokenKind::BeginArray,
        b']' => TokenKind::EndArray,
        b':' => TokenKind::Colon,
        b',' => TokenKind::Comma,
        b'"' => TokenKind::String,
        b' ' | b'\t' | b'\r' | b'\n' => TokenKind::Whitespace,
        _ => TokenKind::Literal,
    }
}

/// The range of the object whose closing brace is the last non-whitespace byte of `bytes`.
///
/// Scans backwards, because a truncated prefix leaves a forward scan unable to tell strings from
/// structure, and trying each opening brace would take quadratic time.
pub(crate) fn find_last_object(bytes: &[u8]) -> Option<Range<usize>> {
    let bytes = Some(bytes.trim_ascii_end()).filter(|bytes| bytes.ends_with(b"}"))?;
    let is_escaped = |offset: usize| bytes[..offset].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
    let (mut depth, mut in_string) = (0_usize, false);
    for (offset, &byte) in bytes.iter().enumerate().rev() {
        match byte {
            b'"' if !is_escaped(offset) => in_string = !in_string,
            b'}' if !in_string => depth += 1,
            b'{' if !in_string && depth == 1 => return Some(offset..bytes.len()),
            b'{' if !in_string => depth -= 1,
            _ => {}
        }
    }
    None
}
