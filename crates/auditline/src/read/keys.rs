//! Numbers the keys of all kinds of record, so that one scan finds the fields of any kind.

use crate::json::{KeyTable, MemberIndex};
use crate::record::{Checkpoint, Record, SecurityEvent, Snapshot, Source, Span, Started, Terminal};

pub(super) static RECORD_KEYS: KeyTable =
    KeyTable::new(&[Started::KEYS, Terminal::KEYS, SecurityEvent::KEYS, Snapshot::KEYS, Checkpoint::KEYS, Span::KEYS]);

/// Returns one bit for the index of each of `keys` in [`RECORD_KEYS`].
pub(super) const fn create_key_set(keys: &[&str]) -> u64 {
    match keys {
        [] => 0,
        [key, rest @ ..] => 1 << RECORD_KEYS.get_index(key) | create_key_set(rest),
    }
}

/// The keys whose value is a number, a boolean, a keyword, an id, a digest or a time in each kind that defines them.
#[rustfmt::skip]
const FIXED_SYNTAX_KEYS: u64 = create_key_set(&[
    "schema_version", "run_id", "event", "timestamp", "created_at", "duration_ms", "executed", "decision",
    "security_event_id", "security_event_ids", "sha256", "sha256_prefix", "source_sha256", "size_bytes", "reused",
    "trace_id", "span_id", "parent_span_id", "process_id", "start_time_unix_nano", "end_time_unix_nano",
]);

/// Returns one bit for each key whose value has a fixed syntax in the kind of `record`.
#[inline]
pub(super) fn get_fixed_syntax_keys(record: &Record<'_>) -> u64 {
    FIXED_SYNTAX_KEYS
        & match record {
            Record::Started(_) => const { create_key_set(Started::KEYS) },
            Record::Terminal(_) => const { create_key_set(Terminal::KEYS) },
            Record::Security(_) => const { create_key_set(SecurityEvent::KEYS) },
            Record::Snapshot(_) => const { create_key_set(Snapshot::KEYS) },
            Record::Checkpoint(_) => const { create_key_set(Checkpoint::KEYS) },
            Record::Span(_) => const { create_key_set(Span::KEYS) },
        }
}

/// Returns the index of each of `keys` in [`RECORD_KEYS`].
pub(super) const fn list_indexes<const N: usize>(keys: &[&str]) -> [usize; N] {
    let (mut indexes, mut position) = ([0; N], 0);
    while position < N {
        indexes[position] = RECORD_KEYS.get_index(keys[position]);
        position += 1;
    }
    indexes
}

/// Returns the source of a record that defines the keys of `key_set`.
#[inline]
pub(super) fn create_source<'a>(text: &'a str, members: &MemberIndex, key_set: u64) -> Source<'a> {
    // An unknown member that has a key of another kind is not among the others.
    match members.key_set() & !key_set {
        0 => Source::with_unknown_members(text, members.list_others(text)),
        _ => Source::new(text),
    }
}
