//! The receiver of an operation's result.

use super::error::{AuditError, AuditResult};

type Callback<T> = Box<dyn FnOnce(AuditResult<T>) + Send>;

/// Calls its callback exactly once: with an error if it is dropped, so that no caller waits forever after a panic.
pub(super) struct Completion<T>(Option<Callback<T>>);

impl<T> Completion<T> {
    pub fn new(callback: impl FnOnce(AuditResult<T>) + Send + 'static) -> Self {
        Self(Some(Box::new(callback)))
    }

    pub fn complete(mut self, result: AuditResult<T>) {
        if let Some(callback) = self.0.take() {
            callback(result);
        }
    }
}

impl<T> Drop for Completion<T> {
    fn drop(&mut self) {
        if let Some(callback) = self.0.take() {
            callback(Err(AuditError::InvalidState("the audit thread panicked or could not be started".to_owned())));
        }
    }
}
