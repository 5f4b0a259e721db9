//! Parses the lines of the session ledgers.

use std::io;

use auditline::Kind;
use auditline::json::Json;
use auditline::read::{Block, Blocks, Cause, Cursor, Entry, Fault, LineEnd, Parser, RawLine};
use auditline::record::session::{Definition, SessionEvent};
use auditline::redact::{self, Secret};

use crate::discovery::File;
use crate::input;

#[derive(Clone, Debug)]
pub enum SessionRecord {
    Event(Box<SessionEvent<'static>>),
    Definition(Box<Definition<'static>>),
}

/// Why a line holds no [`SessionRecord`]. It never quotes the line.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SessionLineError {
    /// The line is not a JSON object.
    #[error("{0}")]
    Damaged(Fault),
    /// The string describes the line's `schema_version`.
    #[error("{0}")]
    Unsupported(String),
    #[error("invalid {kind} record: {problem}")]
    Shape { kind: &'static str, problem: String },
}

impl SessionRecord {
    /// Parses `line` as either kind, so that the name of its file does not matter.
    pub fn parse(parser: &mut Parser, line: RawLine<'_>) -> Result<Self, SessionLineError> {
        // The parser checks the syntax and the version. Its result for the shape is of no use here.
        match parser.parse(line, Some(Kind::Checkpoint)) {
            Entry::Unsupported(unsupported) => return Err(SessionLineError::Unsupported(unsupported.to_string())),
            Entry::Fault(fault) if !matches!(fault.cause, Cause::Shape(..)) => {
                return Err(SessionLineError::Damaged(fault));
            }
            _ => {}
        }
        let event_error = match serde_json::from_slice(line.bytes) {
            Ok(event) => return Ok(Self::Event(event)),
            Err(error) => error,
        };
        serde_json::from_slice(line.bytes).map(Self::Definition).map_err(|definition_error| {
            let json = Json::parse(String::from_utf8_lossy(line.bytes)).unwrap_or(Json::NULL);
            let is_definition = ["kind", "sha256", "definition"].iter().any(|key| json.get(key).is_some());
            let (kind, error) =
                if is_definition { ("definition", definition_error) } else { ("session-event", event_error) };
            SessionLineError::Shape { kind, problem: error.to_string() }
        })
    }

    /// The secrets in [`as_json`](Self::as_json).
    pub fn find_secrets(&self) -> Vec<Secret> {
        match self {
            Self::Event(_) => redact::find(&self.as_json()),
            Self::Definition(_) => redact::find_in_definition(&self.as_json()),
        }
    }

    /// The record's line, without surrounding whitespace.
    pub fn as_json(&self) -> Json<'_> {
        match self {
            Self::Event(event) => event.source.as_json(),
            Self::Definition(definition) => definition.source.as_json(),
        }
    }
}

/// A non-blank line of a session ledger.
pub struct SessionLine<'a> {
    /// From 1.
    pub number: u64,
    pub raw: RawLine<'a>,
    pub record: Result<SessionRecord, SessionLineError>,
}

/// Calls `visit` for each line of `file`, up to any error. If `may_be_live`, an incomplete last line is awaited.
pub fn visit_session_lines(file: &File, may_be_live: bool, mut visit: impl FnMut(SessionLine<'_>)) -> io::Result<()> {
    let (mut parser, mut block, mut preceding_lines) = (Parser::default(), Block::default(), 0);
    if !file.extracted_lines.is_empty() {
        for (number, bytes) in &file.extracted_lines {
            let raw = RawLine { bytes, end: LineEnd::Newline };
            visit(SessionLine { number: *number, raw, record: SessionRecord::parse(&mut parser, raw) });
        }
        return Ok(());
    }
    let mut blocks = Blocks::new(input::open(file, may_be_live)?.bytes);
    while blocks.read_full(&mut block)? {
        let mut cursor = Cursor::default();
        while let Some((_, raw)) = block.next_line(&mut cursor) {
            let number = (preceding_lines + cursor.lines) as u64;
            visit(SessionLine { number, raw, record: SessionRecord::parse(&mut parser, raw) });
        }
        preceding_lines += cursor.lines;
    }
    Ok(())
}
