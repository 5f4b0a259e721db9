//! Terminal events that could not be written, kept for a later attempt.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use auditline_util::lock;

use super::error::WriteError;

/// The total size above which only minimal events are added.
const MAX_HELD_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct HeldEvents {
    /// Locked during a retry, so that no two threads write the same event.
    queues: Mutex<Queues>,
    /// Readable without the lock, so that a write with no held event costs one load.
    event_count: AtomicUsize,
}

#[derive(Default)]
struct Queues {
    /// Maps a ledger's path, relative to the root, to its lines, oldest first.
    lines: BTreeMap<String, VecDeque<String>>,
    byte_count: usize,
}

impl HeldEvents {
    pub(super) fn count(&self) -> usize {
        self.event_count.load(Ordering::Acquire)
    }

    /// Keeps `line`, or `minimal_line` if `line` would exceed `MAX_HELD_BYTES`.
    pub(super) fn push(&self, ledger_name: &str, mut line: String, minimal_line: Option<String>) {
        let mut queues = lock(&self.queues);
        if let Some(minimal_line) = minimal_line.filter(|_| queues.byte_count + line.len() > MAX_HELD_BYTES) {
            line = std::cmp::min_by_key(line, minimal_line, String::len);
        }
        line.shrink_to_fit();
        queues.byte_count += line.len();
        queues.lines.entry(ledger_name.to_owned()).or_default().push_back(line);
        self.event_count.fetch_add(1, Ordering::Release);
    }

    /// Calls `append` with each ledger name and line, until it fails for that ledger, and removes the appended
    /// lines. Returns the error of each ledger that still has held events.
    pub(super) fn retry(
        &self,
        mut append: impl FnMut(&str, &str) -> Result<(), WriteError>,
    ) -> BTreeMap<String, WriteError> {
        let mut errors = BTreeMap::new();
        let Queues { lines, byte_count } = &mut *lock(&self.queues);
        lines.retain(|ledger_name, queue| {
            while let Some(line) = queue.front() {
                if let Err(error) = append(ledger_name, line) {
                    errors.insert(ledger_name.clone(), error);
                    return true;
                }
                *byte_count -= line.len();
                queue.pop_front();
                self.event_count.fetch_sub(1, Ordering::Release);
            }
            false
        });
        errors
    }
}
