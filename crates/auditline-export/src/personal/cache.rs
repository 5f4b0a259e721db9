//! Caches results by string. Evidence repeats its keys, paths and digests, and a lookup is much cheaper than a scan.

use std::hash::BuildHasher;

const SLOT_COUNT: usize = 8192;
const MAX_LENGTH: usize = 256;

/// A direct-mapped cache: an insertion evicts the entry in the same slot.
pub(super) struct StringCache<T> {
    slots: Box<[(String, Option<T>); SLOT_COUNT]>,
    hasher: foldhash::fast::FixedState,
}

impl<T: Copy> StringCache<T> {
    pub(super) fn new() -> Self {
        Self {
            slots: vec![(String::new(), None); SLOT_COUNT].try_into().ok().expect("the length is `SLOT_COUNT`"),
            hasher: Default::default(),
        }
    }

    #[inline]
    fn compute_index(&self, string: &str) -> usize {
        self.hasher.hash_one(string) as usize % SLOT_COUNT
    }

    #[inline]
    pub(super) fn get(&self, string: &str) -> Option<T> {
        let (cached, value) = &self.slots[self.compute_index(string)];
        value.filter(|_| cached == string)
    }

    pub(super) fn insert(&mut self, string: &str, value: T) {
        if string.len() <= MAX_LENGTH {
            let slot = &mut self.slots[self.compute_index(string)];
            string.clone_into(&mut slot.0);
            slot.1 = Some(value);
        }
    }
}
