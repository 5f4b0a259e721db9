//! Syntax errors and the nesting limit.

/// The maximum nesting depth of objects and arrays. A record's own braces are depth 1.
pub const MAX_DEPTH: usize = 1024;

/// The cause and position of a JSON syntax error. It never quotes the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind} at byte {}", .offset + 1)]
pub struct SyntaxError {
    /// The cause.
    pub kind: SyntaxKind,
    /// The zero-based offset of the first invalid byte.
    pub offset: usize,
}

/// The cause of a [`SyntaxError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SyntaxKind {
    /// The input is a proper prefix of a valid value.
    #[error("unexpected end of input")]
    UnexpectedEnd,
    /// A value was expected.
    #[error("expected a JSON value")]
    ExpectedValue,
    /// An object key was expected.
    #[error("expected a key in double quotes")]
    ExpectedKey,
    /// A key has no colon after it.
    #[error("expected `:` after the key")]
    ExpectedColon,
    /// A member or an item has no comma or closing bracket after it.
    #[error("expected `,` or a closing bracket")]
    ExpectedComma,
    /// A string contains an unescaped character below U+0020.
    #[error("unescaped control character in a string")]
    ControlCharacter,
    /// An escape sequence is invalid.
    #[error("invalid escape sequence in a string")]
    InvalidEscape,
    /// A number lacks a digit.
    #[error("expected a digit in the number")]
    InvalidNumber,
    /// `NaN`, `Infinity` or `-Infinity`, which Python writes by default.
    #[error("the number is `NaN` or `Infinity`; expected a finite number")]
    NonFinite,
    /// Text follows a complete value.
    #[error("unexpected text after the JSON value")]
    TrailingText,
    /// An object has a duplicate key.
    #[error("duplicate object key; JSON parsers differ in which value they keep")]
    RepeatedKey,
    /// Nesting exceeds [`MAX_DEPTH`].
    #[error("the nesting depth exceeds the limit of {MAX_DEPTH} levels")]
    TooDeep,
    /// The text has 4 GiB or more.
    #[error("the JSON text exceeds the size limit of 4 GiB")]
    TooLong,
}

/// Boxed, so that a result with an offset is returned in registers.
pub(super) type ScanResult<T> = Result<T, Box<SyntaxError>>;

impl SyntaxKind {
    /// Creates the error at `offset` in `text`. At the end of `text`, the kind is always `UnexpectedEnd`.
    #[cold]
    pub(super) fn at_offset(self, text: &[u8], offset: usize) -> Box<SyntaxError> {
        let kind = if offset >= text.len() { Self::UnexpectedEnd } else { self };
        Box::new(SyntaxError { kind, offset: offset.min(text.len()) })
    }
}
