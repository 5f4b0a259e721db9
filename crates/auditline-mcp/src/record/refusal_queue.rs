//! Error responses that wait to be written to the client, so that a client that is not reading can still write.

use std::sync::{Condvar, Mutex, PoisonError};

use auditline_util::lock;

/// The queue is full at this size. The responses that are being written take as much again.
pub(super) const MAX_QUEUED_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(super) struct RefusalQueue {
    contents: Mutex<QueueContents>,
    changed: Condvar,
}

#[derive(Default)]
struct QueueContents {
    lines: String,
    is_closed: bool,
}

impl QueueContents {
    fn is_full(&self) -> bool {
        self.lines.len() >= MAX_QUEUED_BYTES && !self.is_closed
    }
}

impl RefusalQueue {
    pub fn is_full(&self) -> bool {
        lock(&self.contents).is_full()
    }

    /// Blocks while the queue is full. Discards `lines` if it is closed.
    pub fn push_lines(&self, lines: &str) {
        let contents = self.changed.wait_while(lock(&self.contents), |contents| contents.is_full());
        let mut contents = contents.unwrap_or_else(PoisonError::into_inner);
        if !contents.is_closed {
            contents.lines.push_str(lines);
            self.changed.notify_all();
        }
    }

    /// Blocks until there are lines, and removes them all. Returns `None` when the queue is closed and empty.
    pub fn take_lines(&self) -> Option<String> {
        let is_idle = |contents: &mut QueueContents| contents.lines.is_empty() && !contents.is_closed;
        let mut contents =
            self.changed.wait_while(lock(&self.contents), is_idle).unwrap_or_else(PoisonError::into_inner);
        self.changed.notify_all();
        Some(std::mem::take(&mut contents.lines)).filter(|lines| !lines.is_empty())
    }

    pub fn close(&self) {
        lock(&self.contents).is_closed = true;
        self.changed.notify_all();
    }
}
