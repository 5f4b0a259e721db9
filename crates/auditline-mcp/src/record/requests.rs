//! Relays the client's input. A line is forwarded only after the `started` event of each call in it is durable.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::PoisonError;
use std::time::Instant;

use auditline_util::lock;

use super::lines::{LineReader, MAX_LINE_BYTES, split_lines};
use super::refusal_queue::MAX_QUEUED_BYTES;
use super::replies::is_disconnect;
use super::state::SessionState;
use crate::session::EndReason;
use crate::tracker::{ActionSink, Admission, ClientMessage, Forwarding, RequestParser};

/// Returns at EOF on `client`, or when `server` is closed.
pub(super) fn relay_requests(state: &SessionState, client: impl Read, server: impl Write) {
    let mut relay = RequestRelay { state, server, is_backpressure_reported: false };
    match relay.relay_input(client) {
        Ok(()) => _ = state.end_reason.set(EndReason::ClientClosed),
        Err(error) if is_disconnect(&error) => {}
        Err(error) => state.monitor.emit_warning(format!("cannot forward the client's input: {error}")),
    }
}

struct RequestRelay<'a, W> {
    state: &'a SessionState,
    server: W,
    is_backpressure_reported: bool,
}

impl<W: Write> RequestRelay<'_, W> {
    fn relay_input(&mut self, client: impl Read) -> io::Result<()> {
        let mut reader = LineReader::new(client, MAX_LINE_BYTES);
        let mut is_overlong_line_forwarded = true;
        while let Some(chunk) = self.state.client_stall.read_chunk(&mut reader, || self.state.notify_activity())? {
            if is_overlong_line_forwarded {
                self.server.write_all(chunk.overlong_rest)?;
            }
            let mut remaining = chunk.lines;
            while !remaining.is_empty() {
                let parser = self.wait_for_admission(remaining);
                let (byte_count, _) = self.relay_messages(remaining, |emit| parse_lines(&parser, remaining, emit))?;
                remaining = &remaining[byte_count..];
            }
            if let prefix @ [_, ..] = chunk.overlong_start {
                // The prefix is not searched for calls, so it does not wait for the handshake.
                let parser = self.wait_for_admission(&[]);
                let doubt = format!("the line exceeds the limit of {} MiB", MAX_LINE_BYTES >> 20);
                (_, is_overlong_line_forwarded) =
                    self.relay_messages(prefix, |emit| vec![parser.parse_incomplete(prefix, &doubt, emit)])?;
            }
        }
        Ok(())
    }

    fn wait_for_admission(&self, input: &[u8]) -> RequestParser {
        let mut tracker = lock(&self.state.tracker);
        loop {
            let now = Instant::now();
            let timeout = match tracker.admit_client_input(input, now) {
                Admission::Ready(parser) => return parser,
                Admission::WaitUntil(deadline) => deadline - now,
            };
            tracker =
                self.state.handshake_ended.wait_timeout(tracker, timeout).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Records the messages that `parse` reads from the start of `input`, and forwards or refuses each.
    /// Returns their length in bytes, and whether all were forwarded.
    fn relay_messages<'l>(
        &mut self,
        input: &[u8],
        parse: impl FnOnce(ActionSink<'_>) -> Vec<ClientMessage<'l>>,
    ) -> io::Result<(usize, bool)> {
        let state = self.state;
        let is_accepting_calls = lock(&state.is_accepting_calls);
        if !*is_accepting_calls {
            return Err(ErrorKind::BrokenPipe.into());
        }
        let messages = state.run_writer.start_runs(parse);
        // `errors` and `refused` allocate only on failure.
        let results = messages.iter().map(|message| state.run_writer.confirm_started(message));
        let errors: Vec<_> = results.enumerate().filter_map(|(index, result)| Some((index, result.err()?))).collect();
        let (mut refused, mut offset, now) = (Vec::new(), 0, Instant::now());
        state.update_tracker(|tracker, emit| {
            let mut errors = errors.iter().peekable();
            for (index, message) in messages.into_iter().enumerate() {
                let error = errors.next_if(|(failed_index, _)| *failed_index == index).map(|(_, error)| error.kind());
                let range = offset..offset + message.bytes.len();
                offset = range.end;
                if let Forwarding::Refuse(response) = tracker.handle_client_message(message, error, now, emit) {
                    refused.push((range, response));
                }
            }
        });
        drop(is_accepting_calls);
        state.notify_activity();

        errors.iter().for_each(|(_, error)| state.monitor.warn_of_refusal(error));
        let mut forward_from = 0;
        for (range, response) in refused {
            self.server.write_all(&input[forward_from..range.start])?;
            self.queue_refusal(&response);
            forward_from = range.end;
        }
        self.server.write_all(&input[forward_from..offset]).map(|()| (offset, errors.is_empty()))
    }

    /// Blocks while the queue is full, which stops the client's input until the client reads.
    fn queue_refusal(&mut self, response: &str) {
        if self.state.refusals.is_full() && !std::mem::replace(&mut self.is_backpressure_reported, true) {
            self.state.monitor.emit_warning(format!(
                "the client's input is paused until it reads {} MiB of queued error responses",
                MAX_QUEUED_BYTES >> 20
            ));
        }
        self.state.refusals.push_lines(response);
    }
}

/// Parses all lines, or those up to and including an `initialize`, which changes the fields of later records.
fn parse_lines<'l>(parser: &RequestParser, input: &'l [u8], emit: ActionSink<'_>) -> Vec<ClientMessage<'l>> {
    let mut messages = Vec::new();
    for line in split_lines(input) {
        if messages.push_mut(parser.parse(line, emit)).starts_handshake() {
            break;
        }
    }
    messages
}
