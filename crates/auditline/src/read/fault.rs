//! Diagnoses a line that is not a valid record.

use std::ops::Range;

use super::line::{LineEnd, MAX_LINE_BYTES, RawLine};
use crate::json::lenient::find_last_object;
use crate::json::{Scanner, SyntaxError, SyntaxKind, Type, raw_members};
use crate::record::{Kind, ShapeError};

/// The error for a line that is not a valid record. It never quotes the line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}{}", .complete_record.as_ref().map(describe_complete_record).unwrap_or_default())]
pub struct Fault {
    /// The cause.
    pub cause: Cause,
    /// The zero-based offset of the first invalid byte in the line.
    pub offset: usize,
    /// The range of a complete record inside the corrupt line.
    pub complete_record: Option<Range<usize>>,
}

/// The cause of a [`Fault`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The line is a prefix of a record: a write was interrupted.
    #[error("torn line: the line ends before the record's closing brace")]
    Torn,
    /// A complete record was appended to a torn line.
    #[error("a record was appended to a torn line")]
    AppendedToTornLine,
    /// Text follows a complete record on the same line.
    #[error("missing line feed: text follows the record's closing brace")]
    MissingNewline,
    /// The line contains NUL bytes, as after a system crash.
    #[error("the line contains NUL bytes")]
    NulBytes,
    /// Every second byte is NUL: the file appears to be UTF-16 without a byte-order mark.
    #[error("the line appears to be UTF-16 without a byte-order mark; convert the file to UTF-8")]
    Utf16WithoutBom,
    /// The line is not UTF-8.
    #[error("the line is not valid UTF-8")]
    NotUtf8,
    /// The line is longer than [`MAX_LINE_BYTES`].
    #[error("the line length exceeds the limit of {} MiB", MAX_LINE_BYTES >> 20)]
    TooLong,
    /// The line is not JSON, has a duplicate key, or exceeds the nesting limit.
    #[error("{}", describe_syntax_error(.0))]
    Syntax(SyntaxKind),
    /// The line is a JSON value other than an object.
    #[error("the line is {0}; expected a JSON object")]
    NotAnObject(Type),
    /// The line is a version 1 object, but not a valid record of this kind.
    #[error("invalid {0} record: {1}")]
    Shape(Kind, ShapeError),
}

fn describe_syntax_error(kind: &SyntaxKind) -> String {
    let needs_prefix = !matches!(kind, SyntaxKind::RepeatedKey | SyntaxKind::TooDeep);
    if needs_prefix { format!("invalid JSON: {kind}") } else { kind.to_string() }
}

fn describe_complete_record(range: &Range<usize>) -> String {
    format!("; a complete record starts at byte {}", range.start + 1)
}

impl Fault {
    pub(super) fn new(cause: Cause, offset: usize) -> Self {
        Self { cause, offset, complete_record: None }
    }

    /// Determines why `line` is not valid JSON. Corruption often causes a syntax error at a much later offset.
    #[cold]
    pub(super) fn diagnose(line: RawLine<'_>, scanner: &mut Scanner) -> Self {
        if line.end == LineEnd::TooLong {
            return Self::new(Cause::TooLong, 0);
        }
        let mut fault = find_first_fault(line.bytes, scanner);
        if matches!(fault.cause, Cause::Syntax(SyntaxKind::RepeatedKey | SyntaxKind::TooDeep)) {
            return fault;
        }
        let mut is_record = |range: &Range<usize>| looks_like_record(&line.bytes[range.clone()], scanner);
        let first = (fault.cause == Cause::Syntax(SyntaxKind::TrailingText)).then_some(0..fault.offset);
        let first = first.filter(&mut is_record);
        let last = find_last_object(line.bytes).filter(&mut is_record);
        if let Some(offset) = memchr::memchr(0, line.bytes) {
            let cause = if looks_like_utf16(line.bytes) { Cause::Utf16WithoutBom } else { Cause::NulBytes };
            fault = Self::new(cause, offset);
        } else if first.is_some() {
            fault.cause = Cause::MissingNewline;
        } else if let Some(last) = last.as_ref().filter(|_| line.bytes.trim_ascii_start().starts_with(b"{")) {
            fault = Self::new(Cause::AppendedToTornLine, last.start);
        }
        Self { complete_record: first.or(last), ..fault }
    }
}

fn find_first_fault(bytes: &[u8], scanner: &mut Scanner) -> Fault {
    let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    // A write can stop inside a character; that is a torn line, not an encoding error.
    let has_invalid_utf8 = str::from_utf8(&bytes[text.len()..]).is_err_and(|error| error.error_len().is_some());
    // In UTF-16 input, the partial character was decoded as U+FFFD.
    let is_truncated = |text: &&str| scanner.scan(text).is_err_and(|error| error.kind == SyntaxKind::UnexpectedEnd);
    let without_partial_character = text.strip_suffix(char::REPLACEMENT_CHARACTER).filter(is_truncated);
    match scanner.scan(without_partial_character.unwrap_or(text)) {
        Err(SyntaxError { kind, offset }) if kind != SyntaxKind::UnexpectedEnd => {
            Fault::new(Cause::Syntax(kind), offset)
        }
        Err(_) if !has_invalid_utf8 && text.trim_ascii_start().starts_with('{') => Fault::new(Cause::Torn, text.len()),
        Err(SyntaxError { kind, offset }) if text.len() == bytes.len() => Fault::new(Cause::Syntax(kind), offset),
        _ => Fault::new(Cause::NotUtf8, text.len()),
    }
}

/// Tool arguments can have their own `schema_version`, so that key alone does not identify a record.
fn looks_like_record(bytes: &[u8], scanner: &mut Scanner) -> bool {
    let Some(text) = str::from_utf8(bytes).ok().filter(|text| scanner.scan(text).is_ok()) else { return false };
    let has_key = |key| raw_members(text).any(|member| member.is_named(key));
    has_key("schema_version") && (has_key("run_id") || has_key("step") || has_key("span_id"))
}

fn looks_like_utf16(bytes: &[u8]) -> bool {
    matches!(bytes, [b'{', 0, 1..=0x7f, 0, ..] | [0, b'{', 0, 1..=0x7f, ..])
}
