//! The result of discovery.

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

use auditline::{Digest, Kind};
use auditline_util::lock;

use super::identity::{FileIdentity, FileKey};
use crate::compression::Compression;
use crate::error::Error;

/// The path that stands for standard input.
pub const STDIN: &str = "-";

#[derive(Debug, Default)]
pub struct Evidence {
    /// The roots and the groups of loose files, in the order of the arguments.
    pub trees: Vec<Tree>,
    /// The files of records, ordered by tree and then by name.
    pub files: Vec<File>,
}

impl Evidence {
    /// Whether two files may hold the same line without that being a fault.
    pub(crate) fn may_hold_copies(&self) -> bool {
        self.trees.len() > 1 || self.files.iter().any(|file| file.may_be_copy)
    }

    /// The total size of the files of records, streams excluded.
    pub fn size(&self) -> u64 {
        self.files.iter().filter_map(|file| file.size).sum()
    }

    /// The files that are in no root.
    pub fn loose_files(&self) -> impl Iterator<Item = &File> {
        self.files.iter().filter(|file| !self.trees[file.tree_index].is_root)
    }

    /// Whether a tree has a ledger of sessions or definitions.
    pub fn has_session_files(&self) -> bool {
        self.trees.iter().any(|tree| tree.list_session_files().next().is_some())
    }

    /// The files of the tree at `tree_index`.
    pub fn files_in(&self, tree_index: usize) -> &[File] {
        let find_start = |index| self.files.partition_point(|file| file.tree_index < index);
        &self.files[find_start(tree_index)..find_start(tree_index + 1)]
    }
}

/// An evidence root, or the loose files of one directory.
#[derive(Debug, Default)]
pub struct Tree {
    /// The root, or the first loose file.
    pub path: PathBuf,
    /// False for loose files, whose related files may not have been named.
    pub is_root: bool,
    /// The snapshot objects, ordered by name.
    pub objects: Vec<ObjectFile>,
    /// The directory entries that are not read.
    pub skipped: Vec<SkippedEntry>,
    /// Whether the root has a seal. Nothing here verifies it.
    pub is_sealed: bool,
    /// Whether `prune` has removed runs from the root.
    pub has_removals: bool,
    /// The ledgers of sessions and definitions, ordered by name. They hold no runs, so no scan reads them.
    pub session_files: Vec<File>,
    /// The entries of `session/` that may be such ledgers, and are not read.
    pub skipped_session_entries: Vec<SkippedEntry>,
    /// Set by the first scan: for each stream or concatenation that has session records, a file of those lines.
    pub(crate) extracted_session_files: OnceLock<Vec<File>>,
}

impl Tree {
    /// The session ledgers, and after a scan the session records that it found among runs.
    pub fn list_session_files(&self) -> impl Iterator<Item = &File> {
        self.session_files.iter().chain(self.extracted_session_files.get().into_iter().flatten())
    }

    /// The error for a tree in which a scan found no line.
    pub fn create_empty_error(&self) -> Error {
        let reason = match self.list_session_files().any(|file| file.size != Some(0)) {
            true => "it has the recorder's session records and no run; `auditline sessions` lists them",
            false => "it holds no record",
        };
        Error::Empty { path: self.path.clone(), reason }
    }
}

#[derive(Debug, Default)]
pub struct File {
    /// Its name in output: the path from the root, or the path as given.
    pub name: String,
    pub path: PathBuf,
    /// The index of its tree in [`Evidence::trees`].
    pub tree_index: usize,
    /// The kind of its records, if its path determines that.
    pub kind: Option<Kind>,
    /// For a file in `audit/`, the tool in its name.
    pub tool: Option<String>,
    /// Whether its name has a rotation suffix.
    pub is_backup: bool,
    /// Whether its path suggests that another file of its tree may hold the same lines, as after `gzip -k`.
    pub(crate) may_be_copy: bool,
    /// Its size when it was first listed; `None` for a stream. Bytes beyond that were appended later.
    pub size: Option<u64>,
    /// `None` for a stream.
    pub(crate) identity: Option<FileIdentity>,
    pub(crate) peeked: PeekedStream,
    /// If not empty, the content of the file: each line with its number.
    pub(crate) extracted_lines: Vec<(u64, Box<[u8]>)>,
}

impl File {
    /// Opens the file that was listed, even if it was renamed since.
    pub fn open(&self) -> io::Result<std::fs::File> {
        match &self.identity {
            Some(identity) => identity.open(&self.path),
            None => std::fs::File::open(&self.path),
        }
    }

    /// Identifies the file across renames, on Unix. `None` for a stream.
    pub fn key(&self) -> Option<FileKey> {
        self.identity.as_ref().map(|identity| identity.key)
    }

    /// The compression that its first bytes showed when it was listed.
    pub fn compression(&self) -> Option<Compression> {
        Compression::detect(&self.identity.as_ref()?.head)
    }

    /// Whether it has the name under which writers append, and is not compressed.
    pub fn is_live_ledger(&self) -> bool {
        !self.is_backup && self.compression().is_none()
    }

    /// The directory of its root that holds it, such as `audit`.
    pub fn top_directory(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    /// For a file of [`Evidence::list_directories`], whether it holds sessions and definitions instead of runs.
    #[inline]
    pub fn is_in_session_directory(&self) -> bool {
        self.kind.is_none() && self.top_directory() == auditline::layout::SESSION_DIR
    }

    pub fn is_debug(&self) -> bool {
        self.kind.is_some_and(Kind::is_debug)
    }
}

/// A stream that was opened by a peek, with the consumed bytes put back.
#[derive(Default)]
pub(crate) struct PeekedStream(Mutex<Option<Box<dyn Read + Send>>>);

impl PeekedStream {
    pub fn store(&self, stream: Box<dyn Read + Send>) {
        *lock(&self.0) = Some(stream);
    }

    pub fn take(&self) -> Option<Box<dyn Read + Send>> {
        lock(&self.0).take()
    }
}

impl std::fmt::Debug for PeekedStream {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("..")
    }
}

/// A snapshot object.
#[derive(Clone, Debug)]
pub struct ObjectFile {
    /// Its path from the root.
    pub name: String,
    pub digest: Digest,
    pub compression: Option<Compression>,
}

/// A directory entry that is not read.
#[derive(Clone, Debug)]
pub struct SkippedEntry {
    pub name: String,
    pub reason: SkipReason,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SkipReason {
    #[error("not read: this is a temporary file, or the metadata of another program")]
    NotEvidence,
    #[error("not read: its name is not that of a ledger or an object, and its first line is not a record")]
    NoRecord,
    #[error("not read: this symbolic link is dangling or points outside the root")]
    ExternalLink,
    #[error("not read: this is not a regular file")]
    NotAFile,
    #[error("cannot be read: {0}")]
    Unreadable(String),
}

impl SkipReason {
    /// Whether the entry counts as unread evidence.
    pub fn may_hold_evidence(&self) -> bool {
        *self != Self::NotEvidence
    }

    /// Whether the entry could not be examined at all, so that it accounts for missing records.
    pub fn is_inaccessible(&self) -> bool {
        !matches!(self, Self::NotEvidence | Self::NoRecord)
    }
}
