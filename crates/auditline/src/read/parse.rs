//! Parses one line into a record, an unsupported version or a fault.

use std::fmt;

use super::fault::{Cause, Fault};
use super::keys::{RECORD_KEYS, create_key_set, create_source, get_fixed_syntax_keys, list_indexes};
use super::line::{LineEnd, RawLine};
use crate::json::{Json, MemberIndex, Scanner, Type};
use crate::record::{Checkpoint, Field, Kind, Mismatch, Record, SecurityEvent, Snapshot, Span};
use crate::record::{ShapeProblem, Start, Started, Terminal, V1};
use crate::redact;

/// The parsed content of one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::large_enum_variant, reason = "nearly every line is a record, and a box would allocate for each")]
pub enum Entry<'a> {
    /// A valid version 1 record.
    Record(Record<'a>),
    /// A JSON object whose `schema_version` is not 1. Its fields are not interpreted.
    Unsupported(Unsupported<'a>),
    /// Anything else.
    Fault(Fault),
}

/// A JSON object whose `schema_version` is missing, or is not the integer 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsupported<'a> {
    /// The unmodified line.
    pub line: &'a str,
    /// Its `schema_version`, if it has one.
    pub version: Option<Json<'a>>,
}

impl fmt::Display for Unsupported<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.version {
            None => formatter.write_str("`schema_version` is missing"),
            // A long number could be a secret, so only a short one is quoted.
            Some(number) if number.kind() == Type::Number && number.as_str().len() <= 5 => {
                write!(formatter, "`schema_version` is {number}")
            }
            Some(other) => write!(formatter, "`schema_version` is {}", other.kind()),
        }?;
        formatter.write_str("; expected the integer 1")
    }
}

/// Parses lines. It reuses its buffers, so use one parser for many lines.
#[derive(Debug, Default)]
pub struct Parser {
    scanner: Scanner,
    members: MemberIndex,
}

impl Parser {
    /// Parses `line` as a record of `kind`. If `kind` is `None`, it is inferred from the keys.
    #[cfg_attr(not(debug_assertions), inline)]
    pub fn parse<'a>(&mut self, line: RawLine<'a>, kind: Option<Kind>) -> Entry<'a> {
        self.parse_within(None, line, kind)
    }

    /// Like [`parse`](Self::parse), and does not validate the UTF-8 of a `line` that borrows from `valid_text`. One
    /// validation of many lines is several times quicker than one of each.
    #[doc(hidden)]
    #[cfg_attr(not(debug_assertions), inline)]
    pub fn parse_within<'a>(
        &mut self,
        valid_text: Option<&'a str>,
        line: RawLine<'a>,
        kind: Option<Kind>,
    ) -> Entry<'a> {
        let text = valid_text.and_then(|text| {
            let start = line.bytes.as_ptr().addr().checked_sub(text.as_ptr().addr())?;
            text.get(start..start + line.bytes.len())
        });
        let text = text.or_else(|| simdutf8::basic::from_utf8(line.bytes).ok());
        let Some(text) = text.filter(|text| line.end != LineEnd::TooLong && self.scan(text)) else {
            return Entry::Fault(Fault::diagnose(line, &mut self.scanner));
        };
        let version = self.members.get(text, const { RECORD_KEYS.get_index("schema_version") });
        if !version.is_some_and(V1::matches) {
            return match Type::detect(text.trim_ascii_start()) {
                Type::Object => Entry::Unsupported(Unsupported { line: text, version: version.map(Json::from_valid) }),
                other => Entry::Fault(Fault::new(Cause::NotAnObject(other), 0)),
            };
        }
        match kind {
            Some(kind) => self.decode(text, kind),
            None => self.decode_as_any(text),
        }
    }

    #[inline(never)]
    fn scan(&mut self, text: &str) -> bool {
        self.scanner.scan_into(text, &RECORD_KEYS, &mut self.members)
    }

    /// The values of `keys`, which no kind defines, in `record`. That must be the result of the last call of
    /// [`parse`](Self::parse), whose scan is reused.
    #[doc(hidden)]
    #[inline]
    pub fn get_unknown_fields<'a, const N: usize>(
        &self,
        record: &'a Record<'_>,
        keys: [&str; N],
    ) -> [Option<Json<'a>>; N] {
        let mut values = [None; N];
        for member in self.members.list_others(record.source().as_str()) {
            if let Some(index) = keys.iter().position(|key| member.is_named(key)) {
                values[index] = Some(member.value());
            }
        }
        values.map(|value| value.map(Json::from_valid))
    }

    /// Like [`redact::may_contain_secret`] for the source of `record`, and skips the known keys and the values that have
    /// a fixed syntax. `record` must be the result of the last call of [`parse`](Self::parse).
    #[doc(hidden)]
    pub fn may_contain_secret(&self, record: &Record<'_>) -> bool {
        redact::may_contain_secret_in_ranges(
            record.source().as_str(),
            self.members.list_ranges(!get_fixed_syntax_keys(record)),
        )
    }

    fn decode_as_any<'a>(&self, text: &'a str) -> Entry<'a> {
        let entry = self.decode(text, self.infer_kind());
        if matches!(entry, Entry::Record(_)) {
            return entry;
        }
        // Unknown fields can make a valid record look like one of another kind.
        let mut entries = Kind::ALL.into_iter().map(|kind| self.decode(text, kind));
        entries.find(|entry| matches!(entry, Entry::Record(_))).unwrap_or(entry)
    }

    #[inline]
    fn decode<'a>(&self, text: &'a str, kind: Kind) -> Entry<'a> {
        // An entry is large. A function for each kind builds it in place.
        macro_rules! decode {
            ($record:ident) => {{
                #[inline(never)]
                fn decode_record<'a>(text: &'a str, members: &MemberIndex, kind: Kind) -> Entry<'a> {
                    const INDEXES: [usize; $record::KEYS.len()] = list_indexes($record::KEYS);
                    let result = $record::from_values(
                        create_source(text, members, const { create_key_set($record::KEYS) }),
                        #[inline(always)]
                        |position| members.get(text, INDEXES[position]),
                    );
                    match result {
                        Ok(record) => Entry::Record(record.into()),
                        Err(mismatch) => Entry::Fault(build_shape_fault(text, kind, *mismatch)),
                    }
                }
                decode_record(text, &self.members, kind)
            }};
        }
        let event = || self.members.get(text, const { RECORD_KEYS.get_index("event") });
        match kind {
            Kind::ToolEvent if event().is_some_and(is_started_event) => decode!(Started),
            Kind::ToolEvent => decode!(Terminal),
            Kind::SecurityEvent => decode!(SecurityEvent),
            Kind::Snapshot => decode!(Snapshot),
            Kind::Checkpoint => decode!(Checkpoint),
            Kind::Span => decode!(Span),
        }
    }

    /// The kind that defines the most keys of the line, which tolerates a missing or additional field.
    fn infer_kind(&self) -> Kind {
        const KEY_SETS: [(Kind, u64); 6] = [
            (Kind::Span, create_key_set(Span::KEYS)),
            (Kind::Checkpoint, create_key_set(Checkpoint::KEYS)),
            (Kind::Snapshot, create_key_set(Snapshot::KEYS)),
            (Kind::SecurityEvent, create_key_set(SecurityEvent::KEYS)),
            (Kind::ToolEvent, create_key_set(Terminal::KEYS)),
            (Kind::ToolEvent, create_key_set(Started::KEYS)),
        ];
        const EVENT_KEYS: u64 = create_key_set(&["event", "run_id", "timestamp"]);
        const OTHER_KEYS: u64 = create_key_set(&["step", "decision"]);
        let key_set = self.members.key_set();
        if key_set & (EVENT_KEYS | OTHER_KEYS) == EVENT_KEYS {
            return Kind::ToolEvent;
        }
        KEY_SETS.iter().max_by_key(|(_, keys)| (keys & key_set).count_ones()).map_or(Kind::ToolEvent, |&(kind, _)| kind)
    }
}

#[inline]
fn is_started_event(event: &str) -> bool {
    // A `\uXXXX` escape adds five bytes, so only an escaped event name can be this long.
    event == "\"started\"" || (event.len() > "\"started\"".len() + 4 && Start::decode(event).is_ok())
}

#[cold]
fn build_shape_fault(text: &str, kind: Kind, mut mismatch: Mismatch) -> Fault {
    // Any other `event` was decoded as a terminal event, so the error must also list `started`.
    if let (Kind::ToolEvent, "event", ShapeProblem::Invalid { expected, .. }) =
        (kind, mismatch.problem.path.as_str(), &mut mismatch.problem.problem)
    {
        *expected = "`started` or a terminal event";
    }
    Fault::new(Cause::Shape(kind, mismatch.problem), mismatch.address - text.as_ptr().addr())
}

/// Why [`Record::parse`] found no record.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotARecord {
    /// The line is not version 1. The string describes its `schema_version`.
    #[error("{0}")]
    Unsupported(String),
    /// The line is corrupt or invalid.
    #[error(transparent)]
    Fault(Fault),
}

impl<'a> Entry<'a> {
    /// The record, for a caller that treats anything else as an error.
    pub fn into_record(self) -> Result<Record<'a>, NotARecord> {
        match self {
            Self::Record(record) => Ok(record),
            Self::Unsupported(unsupported) => Err(NotARecord::Unsupported(unsupported.to_string())),
            Self::Fault(fault) => Err(NotARecord::Fault(fault)),
        }
    }
}

impl<'a> Record<'a> {
    /// Parses one line, with or without its terminator. For many lines, use a [`Parser`].
    pub fn parse(line: &'a str, kind: Kind) -> Result<Self, NotARecord> {
        let line = line.strip_suffix("\r\n").or(line.strip_suffix('\n')).unwrap_or(line);
        if let Some(offset) = line.find('\n') {
            return Err(NotARecord::Fault(Fault::new(Cause::Torn, offset)));
        }
        Parser::default().parse(RawLine { bytes: line.as_bytes(), end: LineEnd::Newline }, Some(kind)).into_record()
    }
}
