//! Hands out blocks of whole lines to the threads of a scan.

use std::fs;
use std::io::{self, Read, Seek, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use auditline::read::{Block, Blocks};
use auditline_util::{into_inner, lock};

use super::index::{BlockInfo, BlockStorage, Index};
use super::options::ScanOptions;
use super::position::MAX_BLOCKS;
use super::result::ReadFailure;
use crate::discovery::{Evidence, FileChanged};
use crate::error::Error;
use crate::input;

enum FileState {
    NotOpened,
    Open { blocks: Box<Blocks<Box<dyn Read + Send>>>, is_seekable: bool },
    Finished,
    Failed(io::Error),
}

pub(super) struct BlockQueue<'e, 'o> {
    evidence: &'e Evidence,
    options: &'o ScanOptions<'o>,
    largest_first: Vec<usize>,
    next_file: AtomicUsize,
    file_states: Vec<Mutex<FileState>>,
    blocks: Mutex<Vec<BlockInfo>>,
    spill: Mutex<Option<fs::File>>,
}

impl<'e, 'o> BlockQueue<'e, 'o> {
    pub fn new(evidence: &'e Evidence, options: &'o ScanOptions<'o>) -> Self {
        let mut largest_first: Vec<_> = (0..evidence.files.len()).collect();
        largest_first.sort_by_key(|&index| std::cmp::Reverse(evidence.files[index].size));
        let file_states = evidence.files.iter().map(|_| Mutex::new(FileState::NotOpened)).collect();
        let (next_file, blocks, spill) = Default::default();
        Self { evidence, options, largest_first, next_file, file_states, blocks, spill }
    }

    /// The file indexes for one thread: unclaimed files while there are any, and then all files, so that threads
    /// share those that are still being read.
    pub fn claim_files(&self) -> impl Iterator<Item = usize> {
        let unclaimed = std::iter::from_fn(|| self.largest_first.get(self.next_file.fetch_add(1, Relaxed)));
        unclaimed.chain(&self.largest_first).copied()
    }

    /// Fills `block` from a file and returns the block's index, or `None` at the end of the file.
    pub fn read_block(&self, file_index: usize, block: &mut Block) -> Result<Option<usize>, Error> {
        let file = &self.evidence.files[file_index];
        let tree = &self.evidence.trees[file.tree_index];
        let mut state = lock(&self.file_states[file_index]);
        if matches!(*state, FileState::NotOpened) {
            *state = match input::open(file, !self.options.at_rest) {
                Ok(input) => {
                    FileState::Open { blocks: Blocks::new(input.bytes).into(), is_seekable: input.is_seekable }
                }
                // A live server deletes its oldest debug file at each rotation.
                Err(error) if file.is_debug() && FileChanged::is_cause_of(&error) => FileState::Finished,
                Err(error) => FileState::Failed(error),
            };
        }
        let FileState::Open { blocks, is_seekable } = &mut *state else { return Ok(None) };
        let storage = match blocks.read_full(block) {
            Ok(true) if *is_seekable => BlockStorage::File { offset: block.offset() },
            Ok(true) if self.options.spill => BlockStorage::Spill { offset: self.spill(block).map_err(Error::Spill)? },
            Ok(true) => BlockStorage::None,
            end => {
                *state = end.map_or_else(FileState::Failed, |_| FileState::Finished);
                return Ok(None);
            }
        };
        // The file is still locked, so its blocks get ascending indexes.
        let mut blocks = lock(&self.blocks);
        if blocks.len() == MAX_BLOCKS {
            return Err(Error::TooLarge(tree.path.clone()));
        }
        blocks.push(BlockInfo { file_index, storage, preceding_lines: 0, line_count: 0, line_hashes: Box::default() });
        Ok(Some(blocks.len() - 1))
    }

    pub fn finish_block(&self, block_index: usize, line_count: usize, line_hashes: &[u64]) {
        let block = &mut lock(&self.blocks)[block_index];
        (block.line_count, block.line_hashes) = (line_count as u32, line_hashes.into());
    }

    /// Appends `block` to the spill file, and returns its offset there.
    fn spill(&self, block: &Block) -> io::Result<u64> {
        let mut spill = lock(&self.spill);
        let file = match &mut *spill {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let offset = file.stream_position()?;
        file.write_all(block.bytes())?;
        // The last line of a file may lack its line feed.
        file.write_all(b"\n")?;
        Ok(offset)
    }

    pub fn finish(self) -> (Index<'e>, Vec<ReadFailure>) {
        let states = self.file_states.into_iter().map(into_inner).enumerate();
        let failures = states.filter_map(|(file_index, state)| match state {
            FileState::Failed(error) => Some(ReadFailure { file_index, error }),
            _ => None,
        });
        (Index::new(self.evidence, into_inner(self.blocks), into_inner(self.spill)), failures.collect())
    }
}
