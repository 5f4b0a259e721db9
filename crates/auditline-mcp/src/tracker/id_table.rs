//! Unanswered requests by JSON-RPC id. Every operation is logarithmic, however many ids are equal or similar.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use auditline::json::Json;
use foldhash::HashMap;

use crate::bounded_map::Fingerprint;
use crate::id::RequestId;

/// An id in constant space.
#[derive(Clone, Copy)]
pub(super) struct IdKey {
    exact: Fingerprint,
    /// Equal for all ids that a peer may confuse, by rounding or by converting between strings and numbers.
    group: Fingerprint,
    is_text: bool,
    /// Whether other integers round to exactly this id.
    is_rounding_target: bool,
}

impl IdKey {
    pub fn new(id: &RequestId) -> Self {
        let number = match id {
            RequestId::Text(text) => parse_number(&text.decode()),
            _ => None,
        };
        let rounded = number.as_ref().unwrap_or(id).round_to_double();
        let is_rounding_target = match (id, &rounded) {
            (RequestId::Integer(integer), RequestId::Double(bits)) => f64::from_bits(*bits) as i128 == *integer,
            _ => false,
        };
        let is_text = matches!(id, RequestId::Text(_));
        let exact = Fingerprint::new(id);
        let group = if rounded == *id { exact } else { Fingerprint::new(rounded) };
        Self { exact, group, is_text, is_rounding_target }
    }

    /// Returns a key that matches only the keys with an equal `scope`.
    pub fn with_scope(self, scope: impl Hash) -> Self {
        Self { group: Fingerprint::new((self.group, scope)), ..self }
    }
}

fn parse_number(text: &str) -> Option<RequestId> {
    let is_numeric = text.starts_with(|first: char| first == '-' || first.is_ascii_digit());
    is_numeric.then(|| Json::parse(text).ok())?.map(|number| RequestId::from_json(&number))
}

/// How a reply's id relates to a request's, from the closest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum MatchKind {
    Exact,
    Rounded,
    /// One is a number, and the other is that number as a string.
    Converted,
}

#[derive(Clone, Copy)]
pub(super) struct IdMatch {
    pub sequence: u64,
    pub kind: MatchKind,
    /// Whether the reply may belong to another request.
    pub is_ambiguous: bool,
}

struct Entry<T> {
    key: IdKey,
    /// Whether another request with exactly this id was unanswered at the same time.
    is_duplicate: bool,
    value: T,
}

#[derive(Default)]
struct Group {
    by_exact_id: BTreeSet<(Fingerprint, u64)>,
    /// Whether the group has had a number, and whether it has had a string.
    has_type: [bool; 2],
    has_had_several: bool,
}

impl Group {
    fn find_exact(&self, key: IdKey) -> Option<u64> {
        self.by_exact_id.range((key.exact, 0)..=(key.exact, u64::MAX)).next().map(|&(_, sequence)| sequence)
    }
}

/// The caller numbers the entries: a lower sequence number is older.
pub(super) struct IdTable<T> {
    entries: BTreeMap<u64, Entry<T>>,
    groups: HashMap<Fingerprint, Group>,
}

impl<T> Default for IdTable<T> {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), groups: HashMap::default() }
    }
}

impl<T> IdTable<T> {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn get_oldest(&self) -> Option<u64> {
        self.entries.keys().next().copied()
    }

    pub fn get_mut(&mut self, sequence: u64) -> Option<&mut T> {
        self.entries.get_mut(&sequence).map(|entry| &mut entry.value)
    }

    /// Whether another entry with exactly the same id has existed at the same time as this one.
    pub fn is_duplicate(&self, sequence: u64) -> bool {
        self.entries.get(&sequence).is_some_and(|entry| entry.is_duplicate)
    }

    pub fn insert(&mut self, sequence: u64, key: IdKey, value: T) {
        let group = self.groups.entry(key.group).or_default();
        let duplicate = group.find_exact(key).and_then(|other| self.entries.get_mut(&other));
        let is_duplicate = duplicate.map(|other| other.is_duplicate = true).is_some();
        group.has_had_several |= !group.by_exact_id.is_empty();
        group.has_type[usize::from(key.is_text)] = true;
        group.by_exact_id.insert((key.exact, sequence));
        self.entries.insert(sequence, Entry { key, is_duplicate, value });
    }

    /// Inserts `value` as the newest entry, and drops the oldest if there are then more than `capacity`.
    pub fn push_bounded(&mut self, key: IdKey, value: T, capacity: usize) {
        self.insert(self.entries.last_key_value().map_or(0, |(last, _)| last + 1), key, value);
        if let Some(oldest) = self.get_oldest().filter(|_| self.len() > capacity) {
            self.remove(oldest);
        }
    }

    pub fn remove(&mut self, sequence: u64) -> Option<(IdKey, T)> {
        let Entry { key, value, .. } = self.entries.remove(&sequence)?;
        let group = self.groups.get_mut(&key.group).expect("each entry is in a group");
        group.by_exact_id.remove(&(key.exact, sequence));
        if group.by_exact_id.is_empty() {
            self.groups.remove(&key.group);
        }
        // A proxy keeps thousands of idle sessions.
        if self.entries.is_empty() {
            *self = Self::default();
        }
        Some((key, value))
    }

    pub fn pop_oldest(&mut self) -> Option<(u64, IdKey)> {
        let sequence = self.get_oldest()?;
        Some((sequence, self.remove(sequence)?.0))
    }

    /// Returns the oldest entry with exactly the id `key`.
    pub fn find_exact(&self, key: IdKey) -> Option<u64> {
        self.groups.get(&key.group)?.find_exact(key)
    }

    /// Returns the entry that a reply with the id `key` answers.
    pub fn find_match(&self, key: IdKey) -> Option<IdMatch> {
        let group = self.groups.get(&key.group)?;
        if let Some(sequence) = group.find_exact(key) {
            let is_ambiguous =
                self.entries[&sequence].is_duplicate || (key.is_rounding_target && group.has_had_several);
            return Some(IdMatch { sequence, kind: MatchKind::Exact, is_ambiguous });
        }
        let &(_, sequence) = group.by_exact_id.first()?;
        let kind = match self.entries[&sequence].key.is_text == key.is_text {
            // Strings are not rounded.
            true if key.is_text => return None,
            true => MatchKind::Rounded,
            // The client used both `1` and `"1"`, so this is a repeated reply to the other one.
            false if group.has_type == [true; 2] => return None,
            false => MatchKind::Converted,
        };
        Some(IdMatch { sequence, kind, is_ambiguous: group.has_had_several })
    }
}
