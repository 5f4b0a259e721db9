//! Passes each server message to the tracker in the read that completes it. A client may act on a complete JSON
//! value without waiting for its line feed.

use std::time::Instant;

use super::lines::{Chunk, split_lines};
use super::state::SessionState;
use crate::tracker::{OversizedLine, visit_messages};
use crate::value_scanner::ValueScanner;

pub(super) struct ReplyParser<'a> {
    state: &'a SessionState,
    line: LineProgress,
}

/// The progress through a line whose line feed has not arrived.
#[derive(Default)]
struct LineProgress {
    scanner: ValueScanner,
    scanned_bytes: usize,
    /// The tracker has the messages in this many bytes.
    handled_bytes: usize,
    /// Set once the line exceeds `MAX_LINE_BYTES`. It holds what follows the last complete value.
    oversized: Option<OversizedLine>,
}

impl<'a> ReplyParser<'a> {
    pub fn new(state: &'a SessionState) -> Self {
        Self { state, line: LineProgress::default() }
    }

    /// Returns once the terminal events of the replies in `chunk` are written.
    pub fn parse_chunk(&mut self, chunk: &Chunk<'_>) {
        if self.line.oversized.is_some() {
            self.parse_oversized_part(chunk.overlong_rest);
            if chunk.overlong_rest.ends_with(b"\n") || chunk.new_bytes.is_empty() {
                self.handle_oversized_values();
                self.line = LineProgress::default();
            }
        }
        if !chunk.lines.is_empty() {
            let handled_bytes = std::mem::take(&mut self.line).handled_bytes;
            split_lines(&chunk.lines[handled_bytes..]).for_each(|line| self.handle_messages(line));
        }
        if chunk.overlong_start.is_empty() {
            self.parse_partial_line(chunk.partial_line);
        } else {
            let handled_bytes = std::mem::take(&mut self.line).handled_bytes;
            self.parse_oversized_part(&chunk.overlong_start[handled_bytes..]);
        }
        self.state.write_finish_batch();
    }

    fn parse_partial_line(&mut self, line: &[u8]) {
        let start = std::mem::replace(&mut self.line.scanned_bytes, line.len());
        if let Some(end) = self.line.scanner.find_last_end(&line[start..]) {
            self.handle_messages(&line[self.line.handled_bytes..start + end]);
            self.line.handled_bytes = start + end;
        }
    }

    fn parse_oversized_part(&mut self, mut bytes: &[u8]) {
        if let Some(end) = self.line.scanner.find_last_end(bytes) {
            self.line.oversized.get_or_insert_default().push(&bytes[..end]);
            self.handle_oversized_values();
            bytes = &bytes[end..];
        }
        self.line.oversized.get_or_insert_default().push(bytes);
    }

    fn handle_oversized_values(&mut self) {
        if let Some(line) = self.line.oversized.take() {
            self.state.update_tracker(|tracker, emit| tracker.handle_oversized_line(&line, Instant::now(), emit));
        }
    }

    fn handle_messages(&self, bytes: &[u8]) {
        let now = Instant::now();
        visit_messages(bytes, |message| {
            self.state.update_tracker_in_batch(|tracker, emit| tracker.handle_server_message(message, now, emit));
        });
    }
}
