//! The error type of embedded auditing.

use auditline::WriteError;

/// Why an operation failed. It contains no record data.
#[derive(Debug, thiserror::Error)]
pub enum AuditError {
    /// Evidence could not be written or synced.
    #[error(transparent)]
    Write(#[from] WriteError),
    /// An argument is invalid.
    #[error("{0}")]
    InvalidInput(String),
    /// The run or the connection cannot take the operation.
    #[error("{0}")]
    InvalidState(String),
}

impl AuditError {
    pub(super) fn for_ended_run() -> Self {
        Self::InvalidState("the run has already ended".to_owned())
    }
}

pub(super) type AuditResult<T> = Result<T, AuditError>;
