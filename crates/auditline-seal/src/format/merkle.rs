//! The Merkle tree of RFC 6962, section 2.1, computed from a stream of leaves.

use std::ops::Range;

use foldhash::HashMap;
use sha2::{Digest, Sha256};

pub type Hash = [u8; 32];

#[inline]
pub fn hash_leaf(data: &[u8]) -> Hash {
    Sha256::new_with_prefix([0]).chain_update(data).finalize().into()
}

#[inline]
fn hash_node(left: &Hash, right: &Hash) -> Hash {
    Sha256::new_with_prefix([1]).chain_update(left).chain_update(right).finalize().into()
}

/// The root of adjacent complete subtrees, given from the largest to the smallest.
fn fold_subtrees(subtrees: impl DoubleEndedIterator<Item = Hash>) -> Hash {
    subtrees.rev().reduce(|right, left| hash_node(&left, &right)).unwrap_or_else(|| Sha256::digest([]).into())
}

/// The roots of a tree's largest complete subtrees, which suffice to append to it.
#[derive(Clone, Debug, Default)]
pub struct Frontier {
    size: u64,
    subtrees: Vec<Hash>,
}

impl Frontier {
    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn compute_root(&self) -> Hash {
        fold_subtrees(self.subtrees.iter().copied())
    }

    #[inline]
    pub fn push(&mut self, leaf_hash: Hash) {
        self.push_subtree(leaf_hash, 0);
    }

    /// Appends a complete subtree of this `height`. The size must be a multiple of its number of leaves.
    #[inline]
    pub fn push_subtree(&mut self, root: Hash, height: u32) {
        self.push_and_visit(root, height, |_, _| {});
    }

    /// Calls `visit` with the leaves and the root of each subtree that the new one completes.
    #[inline]
    fn push_and_visit(&mut self, mut hash: Hash, height: u32, mut visit: impl FnMut(Range<u64>, &Hash)) {
        self.size += 1 << height;
        visit(self.size - (1 << height)..self.size, &hash);
        for height in height + 1..=self.size.trailing_zeros() {
            hash = hash_node(&self.subtrees.pop().expect("each set bit of the size has a subtree"), &hash);
            visit(self.size - (1 << height)..self.size, &hash);
        }
        self.subtrees.push(hash);
    }
}

/// The leaves under each sibling on the path of leaf `index`, from the leaf upward.
fn list_siblings(index: u64, size: u64) -> Vec<Range<u64>> {
    let (mut subtree, mut siblings) = (0..size, Vec::new());
    while subtree.end - subtree.start > 1 {
        let middle = subtree.start + (1 << (subtree.end - subtree.start - 1).ilog2());
        let (left, right) = (subtree.start..middle, middle..subtree.end);
        let (own, sibling) = if index < middle { (left, right) } else { (right, left) };
        siblings.push(sibling);
        subtree = own;
    }
    siblings.reverse();
    siblings
}

/// Splits the leaves of a subtree into complete subtrees, from the largest to the smallest.
fn split_into_complete_subtrees(mut leaves: Range<u64>) -> Vec<Range<u64>> {
    std::iter::from_fn(|| {
        let end = leaves.start + (1 << (leaves.end - leaves.start).checked_ilog2()?);
        Some(std::mem::replace(&mut leaves.start, end)..end)
    })
    .collect()
}

/// Whether `path` proves that `leaf_hash` is leaf `index` of the tree with this `size` and `root`.
pub fn is_included(leaf_hash: Hash, index: u64, path: &[Hash], size: u64, root: &Hash) -> bool {
    let siblings = list_siblings(index, size);
    let combine = |hash, (sibling, leaves): (&Hash, &Range<u64>)| match leaves.start < index {
        true => hash_node(sibling, &hash),
        false => hash_node(&hash, sibling),
    };
    index < size && siblings.len() == path.len() && path.iter().zip(&siblings).fold(leaf_hash, combine) == *root
}

/// Computes the inclusion proofs of chosen leaves in one pass over all leaves.
pub struct PathBuilder {
    size: u64,
    frontier: Frontier,
    needed: HashMap<Range<u64>, Hash>,
}

impl PathBuilder {
    pub fn new(indexes: impl IntoIterator<Item = u64>, size: u64) -> Self {
        let siblings = indexes.into_iter().flat_map(|index| list_siblings(index, size));
        let needed = siblings.flat_map(split_into_complete_subtrees).map(|leaves| (leaves, [0; 32])).collect();
        Self { size, frontier: Frontier::default(), needed }
    }

    pub fn push(&mut self, leaf_hash: Hash) {
        self.frontier.push_and_visit(leaf_hash, 0, |leaves, hash| {
            if let Some(needed) = self.needed.get_mut(&leaves) {
                *needed = *hash;
            }
        });
    }

    /// The proof of one of the chosen leaves. Call it after all `size` leaves were pushed.
    pub fn build_path(&self, index: u64) -> Vec<Hash> {
        let hash_subtree =
            |leaves| fold_subtrees(split_into_complete_subtrees(leaves).iter().map(|it| self.needed[it]));
        list_siblings(index, self.size).into_iter().map(hash_subtree).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The recursive definition of RFC 6962.
    fn compute_tree_hash(leaves: &[Hash]) -> Hash {
        match leaves.len() {
            0 => Sha256::digest([]).into(),
            1 => leaves[0],
            length => {
                let (left, right) = leaves.split_at(length.next_power_of_two() / 2);
                Sha256::digest([&[1][..], &compute_tree_hash(left), &compute_tree_hash(right)].concat()).into()
            }
        }
    }

    #[test]
    fn roots_and_paths_follow_the_recursive_definition() {
        for size in 0..=33_u64 {
            let leaves: Vec<_> = (0..size).map(|index| hash_leaf(&index.to_be_bytes())).collect();
            let (root, mut builder) = (compute_tree_hash(&leaves), PathBuilder::new(0..size, size));
            leaves.iter().for_each(|&leaf| builder.push(leaf));
            assert_eq!(builder.frontier.compute_root(), root);
            for (index, &leaf) in (0..).zip(&leaves) {
                let path = builder.build_path(index);
                assert!(is_included(leaf, index, &path, size, &root));
                assert!(!is_included(leaf, index + 1, &path, size, &root));
                assert!(!is_included(hash_leaf(b"other"), index, &path, size, &root));
                assert!(!is_included(leaf, index, &[&path[..], &[root]].concat(), size, &root));
            }
        }
    }
}
