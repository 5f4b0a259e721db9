//! Atomic line appends to one open file.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;

use auditline_util::FileKey;

use super::file_lock::{FileLocker, LockMode};
use crate::platform;

pub(super) struct Appender {
    file: Arc<File>,
    key: FileKey,
    locker: FileLocker,
    /// A file length at which the file is known to end in LF, or 0.
    known_end: u64,
}

impl Appender {
    /// `key` identifies `file`.
    pub(super) fn new(file: Arc<File>, key: FileKey) -> Self {
        Self { file, key, locker: FileLocker::default(), known_end: 0 }
    }

    /// Appends `lines`, which must end in LF, with one write. Returns how many of them are complete in the file: none
    /// if `path` no longer names it.
    ///
    /// An error means that none is. The file has no complete copy of a later line, so a retry cannot duplicate it.
    pub(super) fn append(&mut self, path: &Path, lines: &[u8]) -> io::Result<u64> {
        let file = &*self.file;
        self.locker.with_lock(file, |lock_mode| {
            let current = platform::read_key_and_length(path).ok().filter(|&(key, _)| key == self.key);
            let Some((_, length)) = current else { return Ok(0) };
            let is_torn = length != self.known_end && !ends_in_line_feed(file, length)?;
            let bytes = if is_torn { &[b"\n", lines].concat() } else { lines };
            let Err((written_count, error)) = write_counted(file, bytes) else {
                self.known_end = length + bytes.len() as u64;
                return Ok(count_lines(lines));
            };
            // A reader may have seen the complete lines, so only the partial one is removed.
            let start = usize::from(is_torn);
            let line_end = memchr::memrchr(b'\n', &bytes[..written_count]).filter(|&index| index >= start);
            let kept_count = line_end.map_or(0, |index| index + 1);
            let is_removed = lock_mode == LockMode::Exclusive
                && remove_partial_write(file, length + kept_count as u64, written_count - kept_count);
            // A record that lacks only its LF is readable, and the next append adds the LF.
            let end = if is_removed { kept_count } else { written_count + 1 };
            Some(count_lines(&bytes[start.min(end)..end])).filter(|&count| count > 0).ok_or(error)
        })
    }
}

fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

fn ends_in_line_feed(file: &File, length: u64) -> io::Result<bool> {
    let mut last = [b'\n'];
    length.checked_sub(1).map(|offset| platform::read_at(file, &mut last, offset)).transpose()?;
    Ok(last == [b'\n'])
}

/// Like `write_all`, but an error comes with the number of bytes written.
fn write_counted(mut file: &File, bytes: &[u8]) -> Result<(), (usize, io::Error)> {
    let mut written_count = 0;
    while written_count < bytes.len() {
        match file.write(&bytes[written_count..]) {
            Ok(0) => return Err((written_count, ErrorKind::WriteZero.into())),
            Ok(count) => written_count += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err((written_count, error)),
        }
    }
    Ok(())
}

/// Truncates `file` to `length`, unless a writer that takes no lock has also appended. Returns whether it did.
fn remove_partial_write(file: &File, length: u64, written_count: usize) -> bool {
    written_count > 0
        && file.metadata().is_ok_and(|metadata| metadata.len() == length + written_count as u64)
        && file.set_len(length).is_ok()
}
