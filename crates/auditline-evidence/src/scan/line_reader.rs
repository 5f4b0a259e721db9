//! Reads single lines again after a scan.

use std::fs;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Mutex;

use auditline::read::{LineEnd, MAX_LINE_BYTES, RawLine};
use auditline_util::lock;

use super::index::{BlockInfo, BlockStorage, Index};
use super::position::LinePosition;

const MAX_OPEN_FILES: usize = 224;
const READ_BYTES: usize = 16 << 10;
/// Runs overlap, so a run's terminal event often follows the `started` event of the next. This much is kept for that.
const HISTORY_BYTES: usize = 16 << 10;
const BUFFER_BYTES: usize = HISTORY_BYTES + 3 * READ_BYTES;

/// Reads lines by position, fastest when each file is read roughly in order. Use one for each thread.
pub(crate) struct LineReader<'i> {
    index: &'i Index<'i>,
    /// By file index.
    open_files: foldhash::HashMap<usize, OpenFile<'i>>,
    /// The index of a file whose buffer has grown for a long line.
    enlarged_file: Option<usize>,
}

/// A file, and a window of its bytes that ends at the file's offset.
struct OpenFile<'i> {
    source: Box<dyn ReadSeek + 'i>,
    buffer: Vec<u8>,
    window_offset: u64,
    window_length: usize,
}

impl OpenFile<'_> {
    fn read_line(&mut self, offset: u64) -> io::Result<Option<RawLine<'_>>> {
        let distance = offset.checked_sub(self.window_offset).and_then(|distance| usize::try_from(distance).ok());
        let mut start = match distance.filter(|&distance| distance <= self.window_length + READ_BYTES) {
            Some(distance) => distance,
            None => {
                (self.window_offset, self.window_length) = (self.source.seek(SeekFrom::Start(offset))?, 0);
                0
            }
        };
        let mut length = 0;
        let end = loop {
            let unsearched = self.buffer.get(start + length..self.window_length).unwrap_or_default();
            let line_feed = memchr::memchr(b'\n', unsearched);
            length += line_feed.unwrap_or(unsearched.len());
            if length > MAX_LINE_BYTES {
                break LineEnd::TooLong;
            } else if line_feed.is_some() {
                break LineEnd::Newline;
            }
            start -= self.discard_history(start);
            if self.read_more()? == 0 {
                break LineEnd::EndOfInput;
            }
        };
        Ok(self.buffer.get(start..start + length).and_then(|line| RawLine::new(line, end)))
    }

    /// If the buffer is full, drops what precedes the history of the line at index `start`. Returns the bytes dropped.
    fn discard_history(&mut self, start: usize) -> usize {
        let count = start.min(self.window_length).saturating_sub(HISTORY_BYTES);
        if self.window_length + READ_BYTES <= BUFFER_BYTES || count == 0 {
            return 0;
        }
        self.buffer.copy_within(count..self.window_length, 0);
        (self.window_offset, self.window_length) = (self.window_offset + count as u64, self.window_length - count);
        count
    }

    fn read_more(&mut self) -> io::Result<usize> {
        let end = self.window_length + READ_BYTES;
        if self.buffer.len() < end {
            self.buffer.resize(end, 0);
        }
        self.source.read(&mut self.buffer[self.window_length..end]).inspect(|count| self.window_length += count)
    }
}

trait ReadSeek: Read + Seek + Send {}

impl<T: Read + Seek + Send> ReadSeek for T {}

impl<'i> LineReader<'i> {
    pub fn new(index: &'i Index<'i>) -> Self {
        Self { index, open_files: Default::default(), enlarged_file: None }
    }

    /// Returns the line at `position`, or `None` if it can be read only once and the scan did not spill it.
    /// The file may have been rotated since, so the caller verifies the line.
    pub fn read_line(&mut self, position: LinePosition) -> io::Result<Option<RawLine<'_>>> {
        let block = self.index.block(position);
        let (BlockStorage::File { offset } | BlockStorage::Spill { offset }) = block.storage else { return Ok(None) };
        // At most one long line is in memory.
        if let Some(file) = self.enlarged_file.take().and_then(|file_index| self.open_files.get_mut(&file_index)) {
            file.window_offset += std::mem::take(&mut file.window_length) as u64;
            file.buffer = Vec::new();
        }
        if !self.open_files.contains_key(&block.file_index) {
            if self.open_files.len() == MAX_OPEN_FILES {
                self.open_files.clear();
            }
            self.open_files.insert(block.file_index, self.open(block)?);
        }
        let file = self.open_files.get_mut(&block.file_index).expect("the entry was just inserted");
        let line = file.read_line(offset + position.offset_in_block())?;
        self.enlarged_file = line.filter(|line| line.bytes.len() > BUFFER_BYTES).map(|_| block.file_index);
        Ok(line)
    }

    fn open(&self, block: &BlockInfo) -> io::Result<OpenFile<'i>> {
        let source: Box<dyn ReadSeek> = match (block.storage, &self.index.spill) {
            (BlockStorage::Spill { .. }, Some(file)) => Box::new(SharedFile { file, offset: 0 }),
            _ => Box::new(self.index.evidence.files[block.file_index].open()?),
        };
        Ok(OpenFile { source, buffer: Vec::new(), window_offset: 0, window_length: 0 })
    }
}

/// An independent offset into a file that has no path to open again.
struct SharedFile<'i> {
    file: &'i Mutex<fs::File>,
    offset: u64,
}

impl Read for SharedFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = lock(self.file);
        file.seek(SeekFrom::Start(self.offset))?;
        file.read(buffer).inspect(|&count| self.offset += count as u64)
    }
}

impl Seek for SharedFile<'_> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let mut file = lock(self.file);
        file.seek(SeekFrom::Start(self.offset))?;
        file.seek(target).inspect(|&offset| self.offset = offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_read_in_any_order() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut text, mut ranges) = (String::new(), Vec::new());
        for index in 0..2000 {
            let padding = if index % 200 == 0 { random.usize(..3 * BUFFER_BYTES) } else { random.usize(..900) };
            let start = text.len() + 1;
            text += &format!("\n{index}{}", "x".repeat(padding));
            ranges.push(start..text.len());
        }
        let source = Box::new(io::Cursor::new(&text));
        let mut file = OpenFile { source, buffer: Vec::new(), window_offset: 0, window_length: 0 };
        for step in 0..3 * ranges.len() {
            let distance = random.usize(..[2, 40, 400][step / ranges.len()]);
            let range = ranges[(step + distance) % ranges.len()].clone();
            let line = file.read_line(range.start as u64).unwrap().unwrap();
            assert_eq!(line.end == LineEnd::EndOfInput, range.end == text.len());
            assert!(line.bytes == text[range.clone()].as_bytes(), "{range:?}");
        }
        for excess in [0, 1, 10 * READ_BYTES] {
            assert!(file.read_line((text.len() + excess) as u64).unwrap().is_none());
        }
    }
}
