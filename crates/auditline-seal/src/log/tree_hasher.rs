//! Hashes a stream of entries on all cores.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use auditline_evidence::parallel::run_in_parallel;

use crate::format::Entry;
use crate::format::merkle::{Frontier, Hash};
use crate::platform::release_memory;

/// One thread hashes a complete subtree of this height.
const SUBTREE_HEIGHT: u32 = 9;
const SUBTREE_SIZE: usize = 1 << SUBTREE_HEIGHT;
const BATCH_BYTES: usize = 2 << 20;

/// A Merkle tree that buffers its last entries until a root is needed.
#[derive(Default)]
pub struct TreeHasher {
    frontier: Frontier,
    bytes: Vec<u8>,
    /// The start of each buffered entry in `bytes`.
    starts: Vec<usize>,
}

impl Drop for TreeHasher {
    fn drop(&mut self) {
        release_memory(&mut self.bytes);
    }
}

impl TreeHasher {
    #[inline]
    pub fn size(&self) -> u64 {
        self.frontier.size() + self.starts.len() as u64
    }

    #[inline]
    pub fn push(&mut self, entry: &[u8]) {
        if self.bytes.len() >= BATCH_BYTES && self.size().is_multiple_of(SUBTREE_SIZE as u64)
            || self.bytes.len() >= 2 * BATCH_BYTES
        {
            self.flush();
        }
        self.starts.push(self.bytes.len());
        self.bytes.extend_from_slice(entry);
    }

    pub fn compute_root(&mut self) -> Hash {
        self.flush().compute_root()
    }

    pub fn flush(&mut self) -> &Frontier {
        let Self { frontier, bytes, starts } = self;
        let entry_count = starts.len();
        starts.push(bytes.len());
        let push_entries = |frontier: &mut Frontier, entries: std::ops::Range<usize>| {
            entries.for_each(|index| frontier.push(Entry::hash_encoded(&bytes[starts[index]..starts[index + 1]])));
        };
        let aligned_start =
            entry_count.min((frontier.size().next_multiple_of(SUBTREE_SIZE as u64) - frontier.size()) as usize);
        let (subtree_count, next_subtree) = ((entry_count - aligned_start) / SUBTREE_SIZE, AtomicUsize::new(0));
        let hash_subtree = |index: usize| {
            let (start, mut subtree) = (aligned_start + index * SUBTREE_SIZE, Frontier::default());
            push_entries(&mut subtree, start..start + SUBTREE_SIZE);
            (index, subtree.compute_root())
        };
        let claim_subtree = || Some(next_subtree.fetch_add(1, Relaxed)).filter(|&index| index < subtree_count);
        let mut roots = run_in_parallel(subtree_count / 4, || {
            std::iter::from_fn(claim_subtree).map(hash_subtree).collect::<Vec<_>>()
        })
        .concat();
        roots.sort_unstable_by_key(|&(index, _)| index);
        push_entries(frontier, 0..aligned_start);
        roots.into_iter().for_each(|(_, root)| frontier.push_subtree(root, SUBTREE_HEIGHT));
        push_entries(frontier, aligned_start + subtree_count * SUBTREE_SIZE..entry_count);
        bytes.clear();
        starts.clear();
        frontier
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::merkle::hash_leaf;

    #[test]
    fn root_is_that_of_one_leaf_at_a_time() {
        let (mut hasher, mut expected) = (TreeHasher::default(), Frontier::default());
        for index in 1..=9000_u32 {
            let entry = [&[1][..], &index.to_be_bytes().repeat(1 + index as usize % 400)].concat();
            hasher.push(&entry);
            expected.push(hash_leaf(&entry));
            if [3, 512, 1023, 2100, 9000].contains(&index) {
                assert_eq!((hasher.size(), hasher.compute_root()), (expected.size(), expected.compute_root()));
            }
        }
    }
}
