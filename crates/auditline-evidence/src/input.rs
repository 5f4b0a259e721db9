//! Opens a file of evidence as a stream of bytes: live, compressed or piped.

use std::fs;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::time::{Duration, Instant};

use crate::compression::{Compression, MAGIC_LENGTH, decompress};
use crate::discovery::{File, FileChanged, STDIN};

/// How long after its last write a file may take to complete its last line.
const PARTIAL_LINE_TIMEOUT: Duration = Duration::from_millis(500);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

pub struct Input {
    pub bytes: Box<dyn Read + Send>,
    /// Whether an offset among the decoded lines is also an offset in the file.
    pub is_seekable: bool,
}

/// Opens a file that no writer appends to, and decompresses it if it is compressed.
pub fn open_decompressed(file: &File) -> io::Result<impl Read + Send + use<>> {
    open(file, false).map(|input| input.bytes)
}

/// Returns up to `length` decompressed bytes from the start of `file`. The next reader of a stream gets them too.
pub fn peek(file: &File, length: u64) -> io::Result<Vec<u8>> {
    let (mut stream, mut head) = (open_stream(file)?, Vec::new());
    stream.by_ref().take(length).read_to_end(&mut head)?;
    if file.size.is_none() {
        file.peeked.store(Box::new(io::Cursor::new(head.clone()).chain(stream)));
    }
    // `head` is a truncated stream, so an error is expected. The next reader reports real corruption.
    let mut content = Vec::new();
    let _ = decompress(&*head, Compression::detect(&head)).take(length).read_to_end(&mut content);
    Ok(content)
}

/// Opens a file that [is seekable](Input::is_seekable) at `offset`. A writer may be appending to it.
pub fn open_at(file: &File, offset: u64) -> io::Result<impl Read + Send + use<>> {
    let mut reader = LiveFileReader::new(file.open()?, true)?;
    let remaining = reader.file.limit().checked_sub(offset).ok_or_else(|| io::Error::other(FileChanged))?;
    reader.file.get_mut().seek(io::SeekFrom::Start(offset))?;
    reader.file.set_limit(remaining);
    Ok(reader)
}

/// Opens a file, and decompresses it if it is compressed. If `may_be_live`, an incomplete last line is awaited.
pub fn open(file: &File, may_be_live: bool) -> io::Result<Input> {
    let mut bytes: Box<dyn Read + Send> = match file.size {
        None => open_stream(file)?,
        Some(_) => Box::new(LiveFileReader::new(file.open()?, may_be_live)?),
    };
    let mut head = Vec::with_capacity(MAGIC_LENGTH as usize);
    bytes.by_ref().take(MAGIC_LENGTH).read_to_end(&mut head)?;
    let (compression, is_utf16) = (Compression::detect(&head), matches!(*head, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]));
    let is_seekable = file.size.is_some() && compression.is_none() && !is_utf16;
    Ok(Input { bytes: decompress(io::Cursor::new(head).chain(bytes), compression), is_seekable })
}

fn open_stream(file: &File) -> io::Result<Box<dyn Read + Send>> {
    Ok(match file.peeked.take() {
        Some(stream) => stream,
        None if file.size.is_none() && file.path == Path::new(STDIN) => Box::new(io::stdin()),
        None => Box::new(file.open()?),
    })
}

/// How much longer a write that is in progress in this file may take.
pub(crate) fn get_remaining_write_time(metadata: &fs::Metadata) -> io::Result<Duration> {
    let idle_time = metadata.modified()?.elapsed().unwrap_or_else(|in_future| in_future.duration());
    Ok(PARTIAL_LINE_TIMEOUT.saturating_sub(idle_time))
}

/// Reads what a file held when it was opened, and then the rest of its last line, which a writer may be appending.
struct LiveFileReader {
    file: io::Take<fs::File>,
    is_at_line_start: bool,
    deadline: Instant,
}

impl LiveFileReader {
    fn new(file: fs::File, may_be_live: bool) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let timeout = if may_be_live { get_remaining_write_time(&metadata)? } else { Duration::ZERO };
        Ok(Self { file: file.take(metadata.len()), is_at_line_start: true, deadline: Instant::now() + timeout })
    }
}

impl Read for LiveFileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut count = self.file.read(buffer)?;
        if count == 0 && self.file.limit() > 0 && !buffer.is_empty() {
            return Err(io::Error::other(FileChanged));
        }
        while count == 0 && !self.is_at_line_start && !buffer.is_empty() {
            let is_last_attempt = Instant::now() >= self.deadline;
            count = self.file.get_mut().read(buffer)?;
            count = memchr::memchr(b'\n', &buffer[..count]).map_or(count, |index| index + 1);
            match count {
                0 if is_last_attempt => break,
                0 => std::thread::sleep(POLL_INTERVAL),
                _ => self.deadline = Instant::now() + PARTIAL_LINE_TIMEOUT,
            }
        }
        self.is_at_line_start = buffer[..count].last().map_or(self.is_at_line_start, |&last| last == b'\n');
        Ok(count)
    }
}
