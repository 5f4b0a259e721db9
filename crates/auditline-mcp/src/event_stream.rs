//! An incremental parser of `text/event-stream`, as the HTML standard defines it. It does no I/O.

/// A complete event.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StreamEvent {
    /// The `event` field. It is empty if absent, which means `message`.
    pub name: Vec<u8>,
    /// The `data` fields, joined with line feeds. `None` if there is none, in which case a client dispatches nothing.
    pub data: Option<Vec<u8>>,
    /// The `id` field, if this event has one.
    pub id: Option<Vec<u8>>,
}

/// The buffered part of one event exceeds the parser's limit. The parser must not be used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an event of the stream exceeds the limit of {0} bytes")]
pub struct EventTooLong(pub usize);

#[derive(Debug)]
pub struct EventParser {
    max_bytes: usize,
    partial_line: Vec<u8>,
    event: StreamEvent,
    is_first_line: bool,
    /// Whether the last byte was a carriage return, which a line feed in the next chunk continues.
    is_after_return: bool,
}

impl EventParser {
    pub fn new(max_bytes: usize) -> Self {
        let event = StreamEvent::default();
        Self { max_bytes, partial_line: Vec::new(), event, is_first_line: true, is_after_return: false }
    }

    /// Appends the events that `chunk` completes to `events`. An event that the stream's end cuts short is never
    /// complete.
    pub fn push(&mut self, mut chunk: &[u8], events: &mut Vec<StreamEvent>) -> Result<(), EventTooLong> {
        while !chunk.is_empty() {
            if std::mem::take(&mut self.is_after_return) && chunk[0] == b'\n' {
                chunk = &chunk[1..];
                continue;
            }
            let end = memchr::memchr2(b'\r', b'\n', chunk).unwrap_or(chunk.len());
            if self.count_buffered_bytes() + end > self.max_bytes {
                return Err(EventTooLong(self.max_bytes));
            }
            self.partial_line.extend_from_slice(&chunk[..end]);
            let Some(&terminator) = chunk.get(end) else { break };
            (self.is_after_return, chunk) = (terminator == b'\r', &chunk[end + 1..]);
            let line = std::mem::take(&mut self.partial_line);
            events.extend(self.handle_line(&line));
        }
        Ok(())
    }

    pub(crate) fn is_inside_event(&self) -> bool {
        !self.partial_line.is_empty() || self.event != StreamEvent::default()
    }

    /// The size of the incomplete event, which the limit applies to.
    pub(crate) fn count_buffered_bytes(&self) -> usize {
        self.partial_line.len() + self.event.data.as_ref().map_or(0, Vec::len)
    }

    /// Removes the start of the incomplete event's `data`, so that the event will have only the remainder. An
    /// incomplete line of another field is truncated to `max_field_bytes`, which must exceed a field's name.
    pub(crate) fn take_partial_data(&mut self, max_field_bytes: usize) -> Vec<u8> {
        if self.partial_line.len() > max_field_bytes {
            let line = std::mem::take(&mut self.partial_line);
            if !self.strip_byte_order_mark(&line).starts_with(b"data:") {
                self.partial_line.extend(&line[..max_field_bytes]);
            } else {
                self.handle_line(&line);
                self.partial_line.extend(b"data: ");
                return self.event.data.take().unwrap_or_default();
            }
        }
        self.event.data.as_mut().map(std::mem::take).unwrap_or_default()
    }

    fn strip_byte_order_mark<'a>(&self, line: &'a [u8]) -> &'a [u8] {
        line.strip_prefix("\u{feff}".as_bytes()).filter(|_| self.is_first_line).unwrap_or(line)
    }

    fn handle_line(&mut self, line: &[u8]) -> Option<StreamEvent> {
        let line = self.strip_byte_order_mark(line);
        self.is_first_line = false;
        if line.is_empty() {
            return Some(std::mem::take(&mut self.event)).filter(|event| *event != StreamEvent::default());
        }
        let (field, value) = memchr::memchr(b':', line).map_or((line, &[][..]), |at| (&line[..at], &line[at + 1..]));
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match (field, &mut self.event.data) {
            (b"data", Some(data)) => data.extend(b"\n".iter().chain(value)),
            (b"data", data) => *data = Some(value.to_vec()),
            (b"event", _) => self.event.name = value.to_vec(),
            (b"id", _) if !value.contains(&0) => self.event.id = Some(value.to_vec()),
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_event(name: &str, data: Option<&str>, id: Option<&str>) -> StreamEvent {
        StreamEvent { name: name.into(), data: data.map(Into::into), id: id.map(Into::into) }
    }

    #[test]
    fn events_are_equal_for_each_line_ending_and_chunk_size() {
        let stream = "\u{feff}data: a\ndata\ndata:  b:c\n\n: comment\n\nid: 7\nretry: 5\n\nevent:e\nid: \0\ndata:\n\ndata: cut\n";
        let expected = [
            create_event("", Some("a\n\n b:c"), None),
            create_event("", None, Some("7")),
            create_event("e", Some(""), None),
        ];
        for ending in ["\n", "\r", "\r\n"] {
            let stream = stream.replace('\n', ending);
            for chunk_size in 1..=stream.len() {
                let (mut parser, mut events) = (EventParser::new(100), Vec::new());
                stream.as_bytes().chunks(chunk_size).for_each(|chunk| parser.push(chunk, &mut events).unwrap());
                assert_eq!(events, expected, "{ending:?} in chunks of {chunk_size}");
            }
        }
    }

    #[test]
    fn limit_applies_to_each_event() {
        let (mut parser, mut events) = (EventParser::new(20), Vec::new());
        parser.push("data: 0123456789\n\n".repeat(100).as_bytes(), &mut events).unwrap();
        assert_eq!(events.len(), 100);
        assert_eq!(parser.push(b"data: 0123456789\ndata: 0123456789\n", &mut events), Err(EventTooLong(20)));
    }
}
