//! Addresses a line in eight bytes, before the number of preceding lines is known.

use auditline::read::Cursor;

const CURSOR_BITS: u32 = 19;
const CURSOR_MASK: u64 = (1 << CURSOR_BITS) - 1;
pub(super) const MAX_BLOCKS: usize = 1 << (64 - 2 * CURSOR_BITS);

/// A line of the evidence: its block, and its offset and line index in that block. Positions in one file compare
/// in line order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinePosition(u64);

impl LinePosition {
    pub(super) fn new(block_index: usize, cursor: Cursor) -> Self {
        debug_assert!(cursor.offset as u64 <= CURSOR_MASK);
        Self(((block_index as u64) << CURSOR_BITS | cursor.offset as u64) << CURSOR_BITS | cursor.lines as u64)
    }

    pub(super) fn block_index(self) -> usize {
        (self.0 >> (2 * CURSOR_BITS)) as usize
    }

    pub(super) fn offset_in_block(self) -> u64 {
        self.0 >> CURSOR_BITS & CURSOR_MASK
    }

    pub(super) fn line_index_in_block(self) -> usize {
        (self.0 & CURSOR_MASK) as usize
    }
}

/// A position with its file, which orders lines by tree, file name and line number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileLine {
    /// The index of the file in [`Evidence::files`](crate::Evidence::files).
    pub file_index: usize,
    pub position: LinePosition,
}

/// Drops most repetitions of a value among nearby lines. It resets at each block, so the result does not depend
/// on which thread reads the block.
#[derive(Debug)]
pub struct BlockDeduplicator {
    block_index: Option<usize>,
    hashes: [u64; 64],
}

impl Default for BlockDeduplicator {
    fn default() -> Self {
        Self { block_index: None, hashes: [0; _] }
    }
}

impl BlockDeduplicator {
    /// Returns false if `hash` was inserted recently in the block of `position`.
    pub fn insert(&mut self, position: LinePosition, hash: u64) -> bool {
        if self.block_index != Some(position.block_index()) {
            *self = Self { block_index: Some(position.block_index()), ..Self::default() };
        }
        std::mem::replace(&mut self.hashes[hash as usize % self.hashes.len()], hash) != hash
    }
}
