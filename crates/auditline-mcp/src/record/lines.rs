//! Splits a stream into lines. Memory use is bounded by `max_line_bytes`.

use std::io::{self, ErrorKind, Read};

/// The longest line that is parsed. A longer line is forwarded unparsed.
pub const MAX_LINE_BYTES: usize = 256 << 20;

const READ_BYTES: usize = 128 << 10;

pub(super) struct LineReader<R> {
    source: R,
    max_line_bytes: usize,
    buffer: Vec<u8>,
    /// `buffer[..consumed]` was in the last chunk, and `buffer[consumed..filled]` is the start of a line.
    consumed: usize,
    filled: usize,
    is_in_overlong_line: bool,
    is_at_eof: bool,
    has_content_length_header: bool,
}

/// The result of one read. Over all chunks, the first three fields concatenate to the stream, as does `new_bytes`.
pub(super) struct Chunk<'a> {
    /// The continuation of a line that exceeded `max_line_bytes`.
    pub overlong_rest: &'a [u8],
    /// Complete lines. The last line of the stream may lack its line feed.
    pub lines: &'a [u8],
    /// The start of a line that exceeded `max_line_bytes` in this read.
    pub overlong_start: &'a [u8],
    /// The start of a line, which a later chunk repeats in `lines` or `overlong_start`.
    pub partial_line: &'a [u8],
    /// The bytes of this read.
    pub new_bytes: &'a [u8],
}

impl<R: Read> LineReader<R> {
    pub fn new(source: R, max_line_bytes: usize) -> Self {
        let buffer = Vec::new();
        Self {
            source,
            max_line_bytes,
            buffer,
            consumed: 0,
            filled: 0,
            is_in_overlong_line: false,
            is_at_eof: false,
            has_content_length_header: false,
        }
    }

    /// The last chunk's `partial_line`.
    pub fn partial_line(&self) -> &[u8] {
        &self.buffer[self.consumed..self.filled]
    }

    /// Whether a line so far was a `Content-Length` header, as in the Language Server Protocol's framing.
    pub fn has_content_length_header(&self) -> bool {
        self.has_content_length_header
    }

    /// Blocks for one read. Returns `None` after the chunk that reached EOF.
    pub fn read_chunk(&mut self) -> io::Result<Option<Chunk<'_>>> {
        if self.is_at_eof {
            return Ok(None);
        }
        let start = self.prepare_buffer();
        self.filled += loop {
            match self.source.read(&mut self.buffer[start..start + READ_BYTES]) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => break result?,
            }
        };
        let new_bytes = &self.buffer[start..self.filled];
        self.is_at_eof = new_bytes.is_empty();
        let mut rest_end = 0;
        if self.is_in_overlong_line {
            let line_feed = memchr::memchr(b'\n', new_bytes);
            self.is_in_overlong_line = line_feed.is_none();
            rest_end = line_feed.map_or(self.filled, |index| index + 1);
        }
        let last_line_end = memchr::memrchr(b'\n', new_bytes).map_or(rest_end, |index| start + index + 1);
        let lines_end = if self.is_at_eof { self.filled } else { last_line_end };
        let is_overlong = self.filled - lines_end > self.max_line_bytes;
        self.is_in_overlong_line |= is_overlong;
        self.consumed = if is_overlong { self.filled } else { lines_end };
        let lines = &self.buffer[rest_end..lines_end];
        // Headers are followed by an empty line, so the usual chunk is not searched.
        self.has_content_length_header |= !lines.ends_with(b"}\n") && split_lines(lines).any(is_content_length_header);
        Ok(Some(Chunk {
            overlong_rest: &self.buffer[..rest_end],
            lines,
            overlong_start: &self.buffer[lines_end..self.consumed],
            partial_line: self.partial_line(),
            new_bytes,
        }))
    }

    /// Discards the last chunk, shrinks the buffer after a long line, and returns the offset of the next read.
    fn prepare_buffer(&mut self) -> usize {
        if self.consumed > 0 {
            self.buffer.copy_within(self.consumed..self.filled, 0);
            self.filled -= std::mem::take(&mut self.consumed);
            self.buffer.truncate(2 * READ_BYTES);
            self.buffer.shrink_to(4 * READ_BYTES);
        }
        self.buffer.resize(self.buffer.len().max(self.filled + READ_BYTES), 0);
        self.filled
    }
}

fn is_content_length_header(line: &[u8]) -> bool {
    const PREFIX: &[u8] = b"content-length:";
    line.get(..PREFIX.len()).is_some_and(|prefix| prefix.eq_ignore_ascii_case(PREFIX))
}

/// Yields each line, including its line feed.
pub(super) fn split_lines(mut lines: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let end = memchr::memchr(b'\n', lines).map_or(lines.len(), |index| index + 1);
        lines.split_off(..end).filter(|line| !line.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    struct ShortReader<'a>(&'a [u8], usize);

    impl Read for ShortReader<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.read(&mut buffer[..self.1])
        }
    }

    #[test]
    fn each_byte_is_returned_once_and_only_an_overlong_line_is_split() {
        let stream = format!("a\n\nbcd\n{}\nef\r\ng", "x".repeat(30));
        for read_size in 1..=12 {
            let mut lines = LineReader::new(ShortReader(stream.as_bytes(), read_size), 8);
            let (mut parts, mut new_bytes, mut complete_lines, mut overlong_count) =
                (Vec::new(), Vec::new(), Vec::new(), 0);
            while let Some(chunk) = lines.read_chunk().unwrap() {
                parts.extend([chunk.overlong_rest, chunk.lines, chunk.overlong_start].concat());
                new_bytes.extend(chunk.new_bytes);
                complete_lines.extend(split_lines(chunk.lines).map(|line| String::from_utf8(line.to_vec()).unwrap()));
                overlong_count += usize::from(!chunk.overlong_start.is_empty());
            }
            assert_eq!([parts, new_bytes], [stream.as_bytes(); 2]);
            assert_eq!(
                (complete_lines, overlong_count),
                (["a\n", "\n", "bcd\n", "ef\r\n", "g"].map(String::from).to_vec(), 1)
            );
        }
    }
}
