//! Diagnoses a peer that stops in the middle of a line, as one that uses another framing does.

use std::io::{self, Read};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use auditline_util::{format_count, lock};

use super::lines::{Chunk, LineReader};

/// How long a read may block in the middle of a line before that is reported.
const PARTIAL_LINE_TIMEOUT: Duration = Duration::from_secs(2);

/// Monitors one direction, and reports at most one stall.
pub(super) struct StallMonitor {
    peer: &'static str,
    /// Set while a read is blocked in the middle of a line.
    stall: Mutex<Option<Stall>>,
    is_reported: AtomicBool,
}

struct Stall {
    deadline: Instant,
    byte_count: usize,
    has_content_length_header: bool,
}

impl StallMonitor {
    pub fn new(peer: &'static str) -> Self {
        Self { peer, stall: Mutex::default(), is_reported: AtomicBool::new(false) }
    }

    /// Reads a chunk from `reader`. In the middle of a line, first sets a deadline and calls `notify_deadline`.
    pub fn read_chunk<'r>(
        &self,
        reader: &'r mut LineReader<impl Read>,
        notify_deadline: impl FnOnce(),
    ) -> io::Result<Option<Chunk<'r>>> {
        let byte_count = reader.partial_line().len();
        if byte_count == 0 || self.is_reported.load(Ordering::Relaxed) {
            return reader.read_chunk();
        }
        let (deadline, has_content_length_header) =
            (Instant::now() + PARTIAL_LINE_TIMEOUT, reader.has_content_length_header());
        *lock(&self.stall) = Some(Stall { deadline, byte_count, has_content_length_header });
        notify_deadline();
        let result = reader.read_chunk();
        *lock(&self.stall) = None;
        result
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        lock(&self.stall).as_ref().map(|stall| stall.deadline)
    }

    /// Returns the warning for a stall whose deadline is at or before `now`.
    pub fn take_warning(&self, now: Instant) -> Option<String> {
        let stall = lock(&self.stall).take_if(|stall| stall.deadline <= now)?;
        self.is_reported.store(true, Ordering::Relaxed);
        let cause = if stall.has_content_length_header { "it uses Content-Length framing, but " } else { "" };
        Some(format!(
            "the {} sent {} with no line feed and then nothing for {PARTIAL_LINE_TIMEOUT:?}: \
             {cause}MCP over stdio requires a line feed after each message",
            self.peer,
            format_count(stall.byte_count, "byte"),
        ))
    }
}
