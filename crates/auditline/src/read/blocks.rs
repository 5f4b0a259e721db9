//! Splits a byte stream into blocks of complete lines, which threads can parse independently.

use std::io::{self, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use memchr::{memchr, memrchr};

use super::line::{LineEnd, MAX_LINE_BYTES, RawLine};

/// The maximum size of one read, small enough to fit in a core's cache.
const READ_BYTES: usize = 256 << 10;
const FIRST_READ_BYTES: usize = 16 << 10;
const MAX_LINE_START: usize = (512 << 10) - 1;

/// A buffer of complete lines. Reusing a block reuses its allocation.
#[derive(Debug, Default)]
pub struct Block {
    buffer: Vec<u8>,
    len: usize,
    offset: u64,
    /// How the last line ends, if it has no LF.
    last_end: LineEnd,
}

/// A position in a [`Block`], at the start of a line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    /// The byte offset in the block.
    pub offset: usize,
    /// The number of preceding lines in the block, including blank ones.
    pub lines: usize,
}

impl Block {
    /// The lines, including their terminators.
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    /// The block's byte offset in the input, after decoding to UTF-8.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The next non-blank line and its start position. Advances `cursor` past it.
    #[inline]
    pub fn next_line(&self, cursor: &mut Cursor) -> Option<(Cursor, RawLine<'_>)> {
        while cursor.offset < self.len {
            let start = *cursor;
            let rest = &self.bytes()[start.offset..];
            let (length, end) =
                memchr(b'\n', rest).map_or((rest.len(), self.last_end), |offset| (offset, LineEnd::Newline));
            *cursor = Cursor { offset: start.offset + length + 1, lines: start.lines + 1 };
            if let Some(line) = RawLine::new(&rest[..length], end) {
                return Some((start, line));
            }
        }
        None
    }

    /// Whether a non-blank line remains. Advances `cursor` to its start.
    #[inline]
    pub(super) fn has_line(&self, cursor: &mut Cursor) -> bool {
        self.bytes().get(cursor.offset) == Some(&b'{')
            || self.next_line(cursor).inspect(|&(start, _)| *cursor = start).is_some()
    }

    /// Appends one read from `source`, up to a block length of `max_len`.
    fn extend_from(&mut self, source: &mut impl Read, max_len: usize) -> io::Result<usize> {
        // The buffer grows gradually, so that a small file needs no large allocation.
        let read_size = self.buffer.len().clamp(FIRST_READ_BYTES, READ_BYTES);
        let end = max_len.min(self.len + read_size);
        self.grow_buffer(end);
        loop {
            match source.read(&mut self.buffer[self.len..end]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result.inspect(|count| self.len += count),
            }
        }
    }

    fn grow_buffer(&mut self, min_len: usize) {
        self.buffer.resize(self.buffer.len().max(min_len), 0);
    }
}

/// Reads one input as blocks. UTF-16 with a byte-order mark is decoded to UTF-8.
pub struct Blocks<R> {
    source: DecodeReaderBytes<R, Vec<u8>>,
    /// The bytes that were read after the end of the previous block.
    remainder: Vec<u8>,
    offset: u64,
    /// `Some` after the end of the input or an error. An error is returned after the lines that precede it.
    end_result: Option<io::Result<()>>,
}

impl<R: Read> Blocks<R> {
    /// Reads from `source`, which needs no buffering.
    pub fn new(source: R) -> Self {
        let source = DecodeReaderBytesBuilder::new().utf8_passthru(true).build(source);
        Self { source, remainder: Vec::new(), offset: 0, end_result: None }
    }

    /// Fills `block` with the lines that are available. Returns false at the end of the input.
    pub fn read_available(&mut self, block: &mut Block) -> io::Result<bool> {
        self.read_block(block, 1)
    }

    /// Like [`read_available`](Self::read_available), but waits until the block is large. A block
    /// has less than 512 KiB before its last line.
    pub fn read_full(&mut self, block: &mut Block) -> io::Result<bool> {
        self.read_block(block, READ_BYTES / 2)
    }

    fn read_block(&mut self, block: &mut Block, min_len: usize) -> io::Result<bool> {
        self.reset_block(block);
        let mut complete_len = 0;
        let mut searched_len = 0;
        loop {
            complete_len =
                memrchr(b'\n', &block.bytes()[searched_len..]).map_or(complete_len, |offset| searched_len + offset + 1);
            searched_len = block.len;
            if complete_len >= min_len || self.end_result.is_some() {
                break;
            }
            if complete_len == 0 && block.len > MAX_LINE_BYTES {
                self.skip_long_line(block);
                return Ok(true);
            }
            if complete_len > 0 && block.len >= READ_BYTES {
                break;
            }
            self.read_more(block);
        }
        if matches!(self.end_result, Some(Ok(()))) {
            // The decoder recognizes a UTF-16 byte-order mark only if more bytes follow it.
            let is_only_bom = self.offset == 0 && matches!(block.bytes(), b"\xff\xfe" | b"\xfe\xff");
            complete_len = if is_only_bom { 0 } else { block.len };
        }
        // Lines that start after `MAX_LINE_START` move to the next block.
        let excess_line_end = block.bytes()[..complete_len].get(MAX_LINE_START..).and_then(|rest| memchr(b'\n', rest));
        self.split_off_remainder(block, excess_line_end.map_or(complete_len, |offset| MAX_LINE_START + offset + 1));
        if block.len == 0 {
            self.remainder.clear();
            return self.end_result.replace(Ok(())).unwrap_or(Ok(())).map(|()| false);
        }
        Ok(true)
    }

    fn reset_block(&mut self, block: &mut Block) {
        let length = self.remainder.len();
        block.grow_buffer(length);
        block.buffer[..length].copy_from_slice(&self.remainder);
        (block.len, block.offset, block.last_end) = (length, self.offset, LineEnd::EndOfInput);
    }

    fn read_more(&mut self, block: &mut Block) {
        match block.extend_from(&mut self.source, MAX_LINE_BYTES + 1) {
            Ok(0) => self.end_result = Some(Ok(())),
            Ok(_) => {}
            Err(error) => self.end_result = Some(Err(error)),
        }
    }

    /// Truncates `block` to `end` bytes, and saves the remainder for the next block.
    fn split_off_remainder(&mut self, block: &mut Block, end: usize) {
        self.remainder.clear();
        self.remainder.extend_from_slice(&block.bytes()[end..]);
        self.offset += end as u64;
        block.len = end;
    }

    /// Keeps the start of the line in `block`, and skips the rest in constant memory.
    fn skip_long_line(&mut self, block: &mut Block) {
        const KEPT_BYTES: usize = 4096;
        let end = loop {
            self.offset += (block.len - KEPT_BYTES) as u64;
            block.len = KEPT_BYTES;
            self.read_more(block);
            match memchr(b'\n', &block.bytes()[KEPT_BYTES..]) {
                Some(offset) => break KEPT_BYTES + offset + 1,
                None if self.end_result.is_some() => break block.len,
                None => {}
            }
        };
        self.split_off_remainder(block, end);
        (block.len, block.last_end) = (KEPT_BYTES, LineEnd::TooLong);
    }
}
