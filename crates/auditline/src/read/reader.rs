//! Reads one input line by line.

use std::io::{self, Read};

use super::blocks::{Block, Blocks, Cursor};
use super::line::LineEnd;
use super::parse::{Entry, Parser};
use crate::record::Kind;

/// One non-blank line.
#[derive(Clone, Debug)]
pub struct Line<'a> {
    /// The one-based line number. Blank lines are counted.
    pub number: u64,
    /// The line as UTF-8, without its line terminator or a byte-order mark.
    pub bytes: &'a [u8],
    /// How the line ends.
    pub end: LineEnd,
    /// The parsed content.
    pub entry: Entry<'a>,
}

/// Reads JSON Lines evidence. Memory use is bounded by the longest line.
pub struct Reader<R> {
    blocks: Blocks<R>,
    block: Block,
    cursor: Cursor,
    lines_before_block: u64,
    parser: Parser,
    kind: Option<Kind>,
}

impl<R: Read> Reader<R> {
    /// Reads records of any kind from `source`, which needs no buffering.
    pub fn new(source: R) -> Self {
        Self {
            blocks: Blocks::new(source),
            block: Block::default(),
            cursor: Cursor::default(),
            lines_before_block: 0,
            parser: Parser::default(),
            kind: None,
        }
    }

    /// Reads records of one kind: a record of another kind is then a fault.
    pub fn with_kind(source: R, kind: Kind) -> Self {
        Self { kind: Some(kind), ..Self::new(source) }
    }

    /// The next non-blank line; `None` at the end of the input. Only an I/O failure is an error.
    ///
    /// The line borrows from the reader. To keep a record, call
    /// [`into_owned`](crate::record::Record::into_owned).
    pub fn next_line(&mut self) -> io::Result<Option<Line<'_>>> {
        while !self.block.has_line(&mut self.cursor) {
            self.lines_before_block += std::mem::take(&mut self.cursor).lines as u64;
            if !self.blocks.read_available(&mut self.block)? {
                return Ok(None);
            }
        }
        Ok(self.block.next_line(&mut self.cursor).map(|(start, raw)| Line {
            number: self.lines_before_block + start.lines as u64 + 1,
            bytes: raw.bytes,
            end: raw.end,
            entry: self.parser.parse(raw, self.kind),
        }))
    }
}
