//! An unparsed line.

/// The maximum line length, excluding the LF. A longer line is a [`Cause::TooLong`](super::Cause::TooLong).
pub const MAX_LINE_BYTES: usize = 128 << 20;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// How a line ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LineEnd {
    /// With LF or CRLF.
    #[default]
    Newline,
    /// With the end of the input.
    EndOfInput,
    /// The line exceeds [`MAX_LINE_BYTES`], and only its start is kept.
    TooLong,
}

/// A non-blank line, before it is parsed.
#[derive(Clone, Copy, Debug)]
pub struct RawLine<'a> {
    /// The line, without its line terminator or a byte-order mark.
    pub bytes: &'a [u8],
    /// How it ends.
    pub end: LineEnd,
}

impl<'a> RawLine<'a> {
    /// The line in `bytes`, which must not contain LF; `None` if it is blank.
    #[inline]
    pub fn new(bytes: &'a [u8], end: LineEnd) -> Option<Self> {
        // Concatenated files can have a byte-order mark at the start of any line.
        let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
        let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
        let is_blank = end != LineEnd::TooLong && bytes.iter().all(|&byte| crate::json::is_whitespace(byte));
        (!is_blank).then_some(Self { bytes, end })
    }
}
