use std::io;
use std::path::{Path, PathBuf};

use auditline_evidence::discovery::FileChanged;

use crate::violation::Violation;

/// Why a seal could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Evidence(#[from] auditline_evidence::Error),
    #[error("cannot {action} {}", .path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    /// The tree does not match its seal, so nothing was signed. The list is not empty.
    #[error("the evidence does not match its seal: {}", .0[0])]
    Violations(Vec<Violation>),
    #[error("the removal is unfinished, and the next `prune --yes` continues it")]
    UnfinishedRemoval(#[source] Box<Error>),
    /// The operation would be unsafe or meaningless. The text says why, and what to do.
    #[error("{0}")]
    Refused(String),
}

impl From<Violation> for Error {
    fn from(violation: Violation) -> Self {
        Self::Violations(vec![violation])
    }
}

impl Error {
    pub(crate) fn wrap(action: &'static str, path: impl AsRef<Path>) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io { action, path: path.as_ref().to_owned(), source }
    }

    /// Whether a file was rotated while it was read, so that another attempt may succeed.
    fn is_transient(&self) -> bool {
        match self {
            Self::Evidence(auditline_evidence::Error::Unreadable { source, .. }) | Self::Io { source, .. } => {
                FileChanged::is_cause_of(source)
            }
            Self::Evidence(auditline_evidence::Error::Changed(_)) => true,
            _ => false,
        }
    }
}

/// Calls `operation` again while it fails because of a concurrent rotation.
pub(crate) fn retry_after_rotation<T>(mut operation: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
    const MAX_ATTEMPTS: usize = 16;
    for _ in 1..MAX_ATTEMPTS {
        match operation() {
            Err(error) if error.is_transient() => {}
            result => return result,
        }
    }
    operation()
}
