//! Finds a ledger again after log rotation has renamed it.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

pub use auditline_util::FileKey;
use auditline_util::FileStatus;

/// Enough to reach a timestamp or a run id in nearly every first line.
const HEAD_LENGTH: u64 = 512;
const MAX_SEARCHES: usize = 16;
/// The ledger's directory, and logrotate's `olddir` inside it.
const SEARCH_DEPTH: usize = 3;

#[derive(Debug, thiserror::Error)]
#[error("the file was deleted, compressed or truncated after it was listed; run the command again")]
pub struct FileChanged;

impl FileChanged {
    pub fn is_cause_of(error: &io::Error) -> bool {
        error.get_ref().is_some_and(|cause| cause.is::<Self>())
    }
}

/// The state of a file when it was listed. The first bytes reveal a reused inode and logrotate's `copytruncate`.
#[derive(Clone, Debug)]
pub(crate) struct FileIdentity {
    pub(super) key: FileKey,
    pub(super) size: u64,
    pub(super) head: Vec<u8>,
}

impl FileIdentity {
    /// Opens the regular file at `path`. The returned handle is positioned after the head.
    pub(super) fn read(path: &Path) -> io::Result<(Self, File)> {
        let file = File::open(path)?;
        let FileStatus { key, metadata } = FileStatus::from_file(&file, path)?;
        let mut head = Vec::with_capacity(HEAD_LENGTH as usize);
        (&file).take(HEAD_LENGTH.min(metadata.len())).read_to_end(&mut head)?;
        Ok((Self { key, size: metadata.len(), head }, file))
    }

    /// Whether `later` is this file, with nothing but appends since.
    pub(crate) fn is_continued_by(&self, later: &Self) -> bool {
        self.key == later.key && self.size <= later.size && later.head.starts_with(&self.head)
    }

    /// Opens the file that was listed at `path`, under its current name.
    pub(super) fn open(&self, path: &Path) -> io::Result<File> {
        let directory = path.parent().filter(|parent| parent != &Path::new("")).unwrap_or(Path::new("."));
        let search = |_| walkdir::WalkDir::new(directory).max_depth(SEARCH_DEPTH).into_iter().flatten();
        let renamed = (0..MAX_SEARCHES).flat_map(search).map(walkdir::DirEntry::into_path);
        let has_key = |path: &_| FileStatus::from_path(path).is_ok_and(|status| status.key == self.key);
        for candidate in std::iter::once(path.to_owned()).chain(renamed.filter(|path| has_key(path.as_path()))) {
            match Self::read(&candidate) {
                Ok((current, mut file)) if self.is_continued_by(&current) => return file.rewind().map(|()| file),
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Err(io::Error::other(FileChanged))
    }
}
