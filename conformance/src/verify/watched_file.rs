//! One durable file and the bytes already read from it. An update reads only the end of a file that has grown.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::SystemTime;

use auditline_util::{FileKey, FileStatus};

use crate::platform;

/// How many known bytes are compared again when a file has grown. A shorter file is always compared whole.
const OVERLAP_BYTES: usize = 4096;
const CHUNK_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct WatchedFile {
    /// The bytes after the hole.
    pub content: Vec<u8>,
    /// The length of the hole at the start of a sparse ledger, with which a case makes a huge ledger cheaply.
    hole_length: u64,
    /// The metadata at the previous update.
    stamp: Option<Stamp>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
    key: FileKey,
}

impl WatchedFile {
    /// Reads a file that the program under test has not written.
    pub fn load(path: &Path, status: &FileStatus, skips_hole: bool) -> io::Result<Self> {
        let hole_length = if skips_hole { platform::get_hole_length(&File::open(path)?) } else { 0 };
        let mut watched = Self { hole_length, ..Self::default() };
        watched.update(path, status, true).map(|_| watched)
    }

    /// Returns how many bytes the file has gained since the previous update.
    pub fn compute_growth(&self, metadata: &Metadata) -> u64 {
        metadata.len().saturating_sub(self.hole_length + self.content.len() as u64)
    }

    /// Appends the file's new bytes to `content`. If a known byte has changed or is gone, replaces `content` and returns
    /// that byte's offset. Unless `compares_all`, it trusts `status` about which bytes may have changed.
    pub fn update(&mut self, path: &Path, status: &FileStatus, compares_all: bool) -> io::Result<Option<usize>> {
        let stamp = Stamp {
            length: status.metadata.len().saturating_sub(self.hole_length),
            modified: status.metadata.modified().ok(),
            key: status.key,
        };
        let known_length = self.content.len();
        let start = match self.stamp.replace(stamp).filter(|_| !compares_all) {
            Some(previous) if previous == stamp && stamp.length == known_length as u64 => return Ok(None),
            Some(previous) if previous.key == stamp.key && stamp.length > known_length as u64 => {
                known_length.saturating_sub(OVERLAP_BYTES)
            }
            _ => 0,
        };
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(self.hole_length + start as u64))?;
        let changed_offset = find_difference(&mut file, &self.content[start..])?.map(|index| start + index);
        if let Some(offset) = changed_offset {
            self.content.truncate(offset);
            file.seek(SeekFrom::Start(self.hole_length + offset as u64))?;
        }
        let added_length = stamp.length.saturating_sub(self.content.len() as u64);
        self.content.reserve(added_length as usize);
        file.take(added_length).read_to_end(&mut self.content)?;
        Ok(changed_offset)
    }
}

/// Returns the index of the first byte of `expected` that `reader` does not yield.
fn find_difference(reader: &mut impl Read, expected: &[u8]) -> io::Result<Option<usize>> {
    let mut found = Vec::with_capacity(expected.len().min(CHUNK_BYTES));
    for (index, chunk) in expected.chunks(CHUNK_BYTES).enumerate() {
        found.clear();
        reader.take(chunk.len() as u64).read_to_end(&mut found)?;
        if found != chunk {
            let common_length = chunk.iter().zip(&found).take_while(|(old, new)| old == new).count();
            return Ok(Some(index * CHUNK_BYTES + common_length));
        }
    }
    Ok(None)
}
