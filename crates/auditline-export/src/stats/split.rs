//! Splits a JSON document that may not fit in memory into values, which are parsed one at a time.
//!
//! It uses the lenient tokenizer, so that one malformed interaction does not end the document.

use std::io::{self, BufRead};

use auditline::json::lenient::{State, TokenKind, Tokenizer};
use auditline::read::MAX_LINE_BYTES;

/// An error after which the rest of a document cannot be read.
#[derive(Debug, thiserror::Error)]
pub(super) enum DocumentError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the document is truncated")]
    Truncated,
    #[error("not JSON: expected {0}")]
    Expected(&'static str),
    #[error("one value exceeds the limit of {} MiB", MAX_LINE_BYTES >> 20)]
    TooLong,
    #[error("{0}")]
    Content(String),
}

pub(super) struct Splitter<R> {
    source: R,
    /// The current line number, starting at 1.
    pub line: u64,
    value: Vec<u8>,
}

impl<R: BufRead> Splitter<R> {
    pub(super) fn new(source: R) -> Self {
        Self { source, line: 1, value: Vec::new() }
    }

    /// Skips whitespace, and returns the kind of the next token without consuming it.
    pub(super) fn peek(&mut self) -> Result<Option<TokenKind>, DocumentError> {
        loop {
            let Some(&byte) = self.source.fill_buf()?.first() else { return Ok(None) };
            match Tokenizer::new(&[byte]).next().map(|token| token.kind) {
                Some(TokenKind::Whitespace) => self.line += u64::from(byte == b'\n'),
                kind => return Ok(kind),
            }
            self.source.consume(1);
        }
    }

    /// Consumes the next token if it is `punctuation`.
    fn consume_if(&mut self, punctuation: TokenKind) -> Result<bool, DocumentError> {
        let is_next = self.peek()?.ok_or(DocumentError::Truncated)? == punctuation;
        self.source.consume(usize::from(is_next));
        Ok(is_next)
    }

    pub(super) fn expect(&mut self, punctuation: TokenKind, description: &'static str) -> Result<(), DocumentError> {
        if self.consume_if(punctuation)? { Ok(()) } else { Err(DocumentError::Expected(description)) }
    }

    /// Calls `visit` for each element of the object or array whose opening bracket was just consumed.
    pub(super) fn for_each_element(
        &mut self,
        closing: TokenKind,
        mut visit: impl FnMut(&mut Self) -> Result<(), DocumentError>,
    ) -> Result<(), DocumentError> {
        if self.consume_if(closing)? {
            return Ok(());
        }
        loop {
            visit(self)?;
            if !self.consume_if(TokenKind::Comma)? {
                return self.expect(closing, "a comma or a closing bracket");
            }
        }
    }

    /// Returns the line on which the next value starts, and its unvalidated bytes.
    pub(super) fn read_value(&mut self) -> Result<(u64, &[u8]), DocumentError> {
        self.peek()?;
        self.value.clear();
        let (mut state, mut depth) = (State::default(), 0);
        loop {
            let chunk = self.source.fill_buf()?;
            if chunk.is_empty() {
                return Err(DocumentError::Truncated);
            }
            let mut tokens = Tokenizer::resume(chunk, state);
            let end = find_value_end(&mut tokens, &mut depth);
            let length = end.unwrap_or(chunk.len());
            state = tokens.state();
            self.value.extend_from_slice(&chunk[..length]);
            self.source.consume(length);
            match self.value.len() {
                0 => return Err(DocumentError::Expected("a value")),
                length if length > MAX_LINE_BYTES => return Err(DocumentError::TooLong),
                _ if end.is_some() => break,
                _ => {}
            }
        }
        let start_line = self.line;
        self.line += memchr::memchr_iter(b'\n', &self.value).count() as u64;
        Ok((start_line, &self.value))
    }
}

/// Returns the offset of the first separator or closing bracket at `depth` 0, if `tokens` has one.
fn find_value_end(tokens: &mut Tokenizer<'_>, depth: &mut usize) -> Option<usize> {
    use TokenKind::{BeginArray, BeginObject, Colon, Comma, EndArray, EndObject};
    for token in tokens {
        match token.kind {
            Comma | Colon | EndObject | EndArray if *depth == 0 => return Some(token.range.start),
            BeginObject | BeginArray => *depth += 1,
            EndObject | EndArray => *depth -= 1,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_the_same_for_every_chunk_size() {
        let expected = [r#"{"a":"}\"\\","b":[NaN,{}]}"#, r#""],""#, "1e999"];
        let document = format!("[\n{}]", expected.join(",\n"));
        for chunk_size in 1..=document.len() {
            let mut splitter = Splitter::new(io::BufReader::with_capacity(chunk_size, document.as_bytes()));
            let mut values = Vec::new();
            splitter.expect(TokenKind::BeginArray, "an array").unwrap();
            let result = splitter.for_each_element(TokenKind::EndArray, |splitter| {
                splitter.read_value().map(|(line, bytes)| values.push((line, bytes.to_vec())))
            });
            result.unwrap();
            assert_eq!(values, Vec::from_iter((2..).zip(expected.map(Vec::from))), "chunk size {chunk_size}");
        }
    }
}
