use std::io;
use std::path::PathBuf;

use crate::location::Unread;

/// Why evidence could not be read. Damaged evidence is not an error: it is reported with the result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot read {}", .path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("nothing to read in {}: {reason}", .path.display())]
    Empty { path: PathBuf, reason: &'static str },
    #[error("{} is not an evidence root, so its rotation cannot be followed: give the directory that holds audit/", .0.display())]
    NotARoot(PathBuf),
    #[error("no line holds an Audit v1 record: {0}")]
    NoRecord(Box<Unread>),
    #[error("{} changed while it was being read", .0.display())]
    Changed(PathBuf),
    #[error("cannot write a temporary copy of the input")]
    Spill(#[source] io::Error),
    #[error("{} exceeds the limit of 8 TiB or 64 million files", .0.display())]
    TooLarge(PathBuf),
}

impl Error {
    pub fn unreadable(path: impl Into<PathBuf>, source: io::Error) -> Self {
        Self::Unreadable { path: path.into(), source }
    }
}
