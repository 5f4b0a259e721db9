//! The writer's error type.

use std::io;
use std::path::{Path, PathBuf};

/// A failure to write evidence. It contains the path and the cause, and no record data.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}: {cause}", crate::redact::text(&.path.to_string_lossy()))]
pub struct WriteError {
    action: &'static str,
    path: PathBuf,
    cause: io::Error,
}

impl WriteError {
    /// Returns a function for `map_err` that adds `action` and `path` to an I/O error.
    pub(super) fn wrap(action: &'static str, path: &Path) -> impl Fn(io::Error) -> Self + Copy {
        move |cause| Self { action, path: path.to_owned(), cause }
    }

    pub(super) fn is_descriptor_shortage(&self) -> bool {
        crate::platform::is_descriptor_shortage(&self.cause)
    }

    /// The file or directory on which the operation failed.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The kind of failure.
    pub fn kind(&self) -> io::ErrorKind {
        self.cause.kind()
    }
}

impl From<WriteError> for io::Error {
    fn from(error: WriteError) -> Self {
        Self::new(error.kind(), error)
    }
}
