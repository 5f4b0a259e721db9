//! Splits a response's body into messages as it arrives, in bounded memory.

use super::buffer::{BufferLimits, LimitedBuffer};
use crate::embedded::ServerMessage;
use crate::event_stream::{EventParser, StreamEvent};
use crate::tracker::OversizedLine;
use crate::value_scanner::ValueScanner;

/// Past this size, an incomplete event's data moves to a buffer that counts toward the limits.
const MAX_UNCOUNTED_EVENT_BYTES: usize = 16 << 10;
/// The limit on a line of an event other than `data`.
const MAX_FIELD_BYTES: usize = 8 << 10;

pub(super) enum ResponseItem {
    Message(ServerMessage),
    EventId(Vec<u8>),
    /// The event that starts the HTTP+SSE transport of 2024-11-05.
    EndpointEvent,
}

pub(super) struct ResponseParser {
    framing: Framing,
    partial_message: PartialMessage,
}

enum Framing {
    /// A client may act on a complete value before the body ends.
    Json(ValueScanner),
    Events(EventParser),
}

struct PartialMessage {
    limits: BufferLimits,
    buffer: Option<LimitedBuffer>,
    /// Replaces `buffer` once that has reached a limit.
    oversized: Option<OversizedLine>,
}

impl ResponseParser {
    pub fn new(is_event_stream: bool, limits: BufferLimits) -> Self {
        let framing = match is_event_stream {
            true => Framing::Events(EventParser::new(usize::MAX)),
            false => Framing::Json(ValueScanner::default()),
        };
        Self { framing, partial_message: PartialMessage { limits, buffer: None, oversized: None } }
    }

    pub fn is_inside_event(&self) -> bool {
        matches!(&self.framing, Framing::Events(parser) if parser.is_inside_event())
    }

    /// Appends the items that `bytes` complete to `items`.
    pub fn push(&mut self, bytes: &[u8], items: &mut Vec<ResponseItem>) {
        let message = &mut self.partial_message;
        match &mut self.framing {
            Framing::Json(scanner) => {
                let end = scanner.find_last_end(bytes).unwrap_or(0);
                if end > 0 {
                    message.push(&bytes[..end]);
                    items.extend(message.take().map(ResponseItem::Message));
                }
                message.push(&bytes[end..]);
            }
            Framing::Events(parser) => {
                let mut events = Vec::new();
                parser.push(bytes, &mut events).expect("the parser has no limit");
                for StreamEvent { name, data, id } in events {
                    items.extend((name == b"endpoint").then_some(ResponseItem::EndpointEvent));
                    items.extend(id.filter(|id| !id.is_empty()).map(ResponseItem::EventId));
                    message.push(&data.unwrap_or_default());
                    // Clients ignore events of other types, but the server has still reported the outcome.
                    items.extend(message.take().map(ResponseItem::Message));
                }
                if parser.count_buffered_bytes() > MAX_UNCOUNTED_EVENT_BYTES {
                    message.push(&parser.take_partial_data(MAX_FIELD_BYTES));
                }
            }
        }
    }
}

impl PartialMessage {
    fn push(&mut self, bytes: &[u8]) {
        if let Some(line) = &mut self.oversized {
            line.push(bytes);
        } else if !bytes.is_empty()
            && self.buffer.get_or_insert_with(|| self.limits.create_buffer()).push(bytes).is_err()
        {
            let line = self.oversized.insert(OversizedLine::default());
            self.buffer.take().inspect(|buffer| line.push(buffer.as_ref()));
            line.push(bytes);
        }
    }

    fn take(&mut self) -> Option<ServerMessage> {
        let complete = self.buffer.take().map(|buffer| ServerMessage::Complete(buffer.into_bytes()));
        complete.or(self.oversized.take().map(ServerMessage::Oversized))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_event_data_is_equal_for_each_chunk_size() {
        let (long, short) = ("x ".repeat(20_000), "y\n".repeat(9000));
        let stream = format!("\u{feff}data: {long}\n: {long}\ndata:{}\n\ndata: z\n\n", short.replace('\n', "\ndata:"));
        for chunk_size in [1, 7, 1000, 16_385, stream.len()] {
            let (mut parser, mut items) = (ResponseParser::new(true, BufferLimits::new(1 << 20, 1 << 20)), Vec::new());
            stream.as_bytes().chunks(chunk_size).for_each(|chunk| parser.push(chunk, &mut items));
            let [
                ResponseItem::Message(ServerMessage::Complete(first)),
                ResponseItem::Message(ServerMessage::Complete(second)),
            ] = &items[..]
            else {
                panic!("expected 2 complete messages in chunks of {chunk_size}");
            };
            assert!(*first == format!("{long}\n{short}") && *second == "z", "chunks of {chunk_size}");
        }
    }
}
