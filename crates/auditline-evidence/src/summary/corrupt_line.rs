//! Estimates which records a line held, when it gives none that can be used.

use std::sync::LazyLock;

use auditline::read::{Cause, Entry, Parser, RawLine};
use auditline::{Kind, Record, RunId};
use memchr::memmem;

/// A lower bound on a record's size, which bounds how many records a run of NUL bytes replaced.
const MIN_RECORD_BYTES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KindSet(u8);

impl KindSet {
    pub const ALL: Self = Self(u8::MAX);

    /// The kinds in a file of this `kind`. A file of unknown kind may hold any.
    pub fn from_file_kind(kind: Option<Kind>) -> Self {
        kind.map_or(Self::ALL, |kind| Self(1 << kind as u8))
    }

    pub fn contains(self, kind: Kind) -> bool {
        self.0 & 1 << kind as u8 != 0
    }
}

/// What can be recovered from a line that gives no usable record.
#[derive(Clone, Debug)]
pub struct CorruptLine {
    /// The kinds of record that it may have held.
    pub kinds: KindSet,
    /// The run ids that are visible in it, without consecutive duplicates.
    pub run_ids: Vec<RunId>,
    /// How many more records it may have held, whose run ids are not visible.
    pub unattributed_records: usize,
    /// The kind of the record, if it is valid but in a file of another kind.
    pub misplaced_kind: Option<Kind>,
}

impl CorruptLine {
    /// `None` for a usable record. A decision whose two ids name different runs is not usable.
    pub fn analyze(raw: RawLine<'_>, entry: &Entry<'_>, file_kind: Option<Kind>) -> Option<Self> {
        match entry {
            Entry::Record(Record::Security(event)) if event.security_event_id.run_id() != event.run_id => {
                Some(Self::new(raw, Some(Kind::SecurityEvent), None))
            }
            Entry::Record(_) => None,
            Entry::Unsupported(_) => Some(Self::new(raw, file_kind, None)),
            Entry::Fault(fault) => Some(Self::new(raw, file_kind, Some(&fault.cause))),
        }
    }

    #[cold]
    fn new(raw: RawLine<'_>, kind: Option<Kind>, cause: Option<&Cause>) -> Self {
        let (mut record_count, mut misplaced_kind) = (1, None);
        match cause {
            Some(Cause::AppendedToTornLine | Cause::MissingNewline) => {
                record_count = memmem::find_iter(raw.bytes, "\"schema_version\"").count().max(2);
            }
            Some(Cause::NulBytes) => record_count = raw.bytes.len() / MIN_RECORD_BYTES + 2,
            Some(Cause::Shape(..)) => {
                if let Entry::Record(record) = Parser::default().parse(raw, None) {
                    misplaced_kind = Some(record.kind());
                }
            }
            _ => {}
        }
        let mut run_ids: Vec<_> = find_run_ids(raw.bytes).collect();
        run_ids.dedup();
        // A line of a debug file never accounts for a durable record.
        let is_any_kind = misplaced_kind.is_some() && !kind.is_some_and(Kind::is_debug);
        let kinds = if is_any_kind { KindSet::ALL } else { KindSet::from_file_kind(kind) };
        Self { kinds, unattributed_records: record_count.saturating_sub(run_ids.len()), run_ids, misplaced_kind }
    }
}

/// The run ids that are spelled without escapes anywhere in `bytes`.
pub fn find_run_ids(bytes: &[u8]) -> impl Iterator<Item = RunId> {
    const TIME_LENGTH: usize = "YYYYMMDDTHHMMSSffffff".len();
    static SEPARATOR: LazyLock<memmem::Finder<'static>> = LazyLock::new(|| memmem::Finder::new("Z_"));
    SEPARATOR.find_iter(bytes).filter_map(|index| {
        let id = bytes[index.checked_sub(TIME_LENGTH)?..].get(..RunId::LEN)?;
        str::from_utf8(id).ok()?.parse().ok()
    })
}
