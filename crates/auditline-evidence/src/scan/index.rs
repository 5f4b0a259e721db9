//! Resolves a [`LinePosition`] to its file and line number.

use std::fs;
use std::sync::Mutex;

use super::position::{FileLine, LinePosition};
use crate::discovery::{Evidence, File, Tree};

/// Where the bytes of a block can be read again.
#[derive(Clone, Copy, Debug)]
pub(super) enum BlockStorage {
    File { offset: u64 },
    Spill { offset: u64 },
    None,
}

#[derive(Debug)]
pub(super) struct BlockInfo {
    pub file_index: usize,
    pub storage: BlockStorage,
    /// The lines of its file that precede it. [`Index::new`] computes this.
    pub preceding_lines: u64,
    pub line_count: u32,
    /// A hash of each line, by line index. Empty unless the evidence may hold copies.
    pub line_hashes: Box<[u64]>,
}

#[derive(Debug)]
pub struct Index<'e> {
    pub evidence: &'e Evidence,
    pub(crate) has_line_hashes: bool,
    blocks: Vec<BlockInfo>,
    pub(super) spill: Option<Mutex<fs::File>>,
}

impl<'e> Index<'e> {
    pub(super) fn new(evidence: &'e Evidence, mut blocks: Vec<BlockInfo>, spill: Option<fs::File>) -> Self {
        let mut line_counts = vec![0; evidence.files.len()];
        for block in &mut blocks {
            block.preceding_lines = line_counts[block.file_index];
            line_counts[block.file_index] += u64::from(block.line_count);
        }
        Self { evidence, has_line_hashes: evidence.may_hold_copies(), blocks, spill: spill.map(Mutex::new) }
    }

    pub(super) fn block(&self, position: LinePosition) -> &BlockInfo {
        &self.blocks[position.block_index()]
    }

    /// The position together with the index of its file.
    pub fn file_line(&self, position: LinePosition) -> FileLine {
        FileLine { file_index: self.block(position).file_index, position }
    }

    pub fn file(&self, position: LinePosition) -> &'e File {
        &self.evidence.files[self.block(position).file_index]
    }

    pub fn tree(&self, position: LinePosition) -> &'e Tree {
        &self.evidence.trees[self.file(position).tree_index]
    }

    /// The line's number, from 1.
    pub fn line_number(&self, position: LinePosition) -> u64 {
        self.block(position).preceding_lines + position.line_index_in_block() as u64 + 1
    }

    /// The file index, offset and number of preceding lines of each block that can be read from its file, in order.
    pub(crate) fn list_block_starts(&self) -> impl Iterator<Item = (usize, u64, u64)> {
        self.blocks.iter().filter_map(|block| match block.storage {
            BlockStorage::File { offset } => Some((block.file_index, offset, block.preceding_lines)),
            _ => None,
        })
    }

    /// A hash of the line's bytes. Available only if `has_line_hashes`.
    pub(crate) fn line_hash(&self, position: LinePosition) -> u64 {
        self.block(position).line_hashes[position.line_index_in_block()]
    }

    /// Whether the line was appended after discovery, so that the scan may have missed what it refers to.
    pub fn is_appended_during_scan(&self, position: LinePosition) -> bool {
        match (self.block(position).storage, self.file(position).size) {
            (BlockStorage::File { offset }, Some(size)) => offset + position.offset_in_block() >= size,
            _ => false,
        }
    }
}
