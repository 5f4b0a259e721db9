//! A map with a fixed capacity, and fixed-size keys for values whose size a peer controls.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

use foldhash::HashMap;

/// A 64-bit SipHash with a random key, so that a peer cannot construct a collision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Fingerprint(u64);

impl Fingerprint {
    pub fn new(value: impl Hash) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self(HASHER.hash_one(value))
    }
}

/// Keeps the `CAPACITY` most recently inserted entries.
pub(crate) struct BoundedMap<K, V, const CAPACITY: usize> {
    entries: HashMap<K, (u64, V)>,
    keys_by_sequence: BTreeMap<u64, K>,
}

impl<K, V, const CAPACITY: usize> Default for BoundedMap<K, V, CAPACITY> {
    fn default() -> Self {
        Self { entries: HashMap::default(), keys_by_sequence: BTreeMap::new() }
    }
}

impl<K: Copy + Eq + Hash, V, const CAPACITY: usize> BoundedMap<K, V, CAPACITY> {
    pub fn insert(&mut self, key: K, value: V) {
        self.remove(key);
        let sequence = self.keys_by_sequence.last_key_value().map_or(0, |(last, _)| last + 1);
        self.keys_by_sequence.insert(sequence, key);
        self.entries.insert(key, (sequence, value));
        if self.entries.len() > CAPACITY
            && let Some((_, oldest)) = self.keys_by_sequence.pop_first()
        {
            self.entries.remove(&oldest);
        }
    }

    pub fn get_mut(&mut self, key: K) -> Option<&mut V> {
        self.entries.get_mut(&key).map(|(_, value)| value)
    }

    /// Returns the entry of `key`, which becomes the most recent.
    pub fn refresh(&mut self, key: K) -> Option<&mut V> {
        let next_sequence = self.keys_by_sequence.last_key_value()?.0 + 1;
        let (sequence, value) = self.entries.get_mut(&key)?;
        self.keys_by_sequence.remove(&std::mem::replace(sequence, next_sequence));
        self.keys_by_sequence.insert(next_sequence, key);
        Some(value)
    }

    pub fn remove(&mut self, key: K) -> Option<V> {
        let (sequence, value) = self.entries.remove(&key)?;
        self.keys_by_sequence.remove(&sequence);
        Some(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn least_recently_inserted_entry_is_evicted() {
        let mut map = BoundedMap::<_, _, 2>::default();
        for (key, value) in [('a', 1), ('b', 2), ('a', 3), ('c', 4)] {
            map.insert(key, value);
        }
        assert_eq!(['a', 'b', 'c'].map(|key| map.remove(key)), [Some(3), None, Some(4)]);
    }

    #[test]
    fn refreshed_entry_is_not_evicted() {
        let mut map = BoundedMap::<_, _, 2>::default();
        map.insert('a', 1);
        map.insert('b', 2);
        assert_eq!(map.refresh('a'), Some(&mut 1));
        map.insert('c', 3);
        assert_eq!(['a', 'b', 'c'].map(|key| map.remove(key)), [Some(1), None, Some(3)]);
    }
}
