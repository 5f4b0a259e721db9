//! Reads a file, and tells which of its lines a journal removes.

use std::io::{self, Read};
use std::sync::OnceLock;

use auditline::Digest;
use auditline::read::{Block, Blocks, Cursor, Entry, LineEnd, Parser, RawLine};
use auditline_evidence::discovery::FileChanged;
use foldhash::HashSet;

use crate::format::Journal;

pub struct FilteredLine<'b> {
    /// The line with its byte-order mark and its line end.
    pub bytes: &'b [u8],
    /// The line without those.
    pub content: &'b [u8],
    /// The offset of `content` in the decoded file.
    pub content_offset: u64,
    pub is_removed: bool,
}

#[derive(Default)]
pub struct ByteCounts {
    pub removed: u64,
    pub kept: u64,
}

/// Whether reading failed because of damaged compressed data or a long line, so that a retry cannot succeed.
pub fn is_content_error(error: &io::Error) -> bool {
    error.raw_os_error().is_none() && !FileChanged::is_cause_of(error)
}

pub struct LineFilter<'j> {
    journal: &'j Journal,
    lengths: HashSet<u32>,
    /// The offset and length of each line.
    positions: OnceLock<HashSet<(u64, u32)>>,
}

impl<'j> LineFilter<'j> {
    pub fn new(journal: &'j Journal) -> Self {
        Self { journal, lengths: journal.lines.iter().map(|line| line.length).collect(), positions: OnceLock::new() }
    }

    /// Calls `visit` with each non-blank line of `content`.
    pub fn visit_lines(
        &self,
        content: impl Read,
        mut visit: impl FnMut(FilteredLine<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        let (mut blocks, mut block) = (Blocks::new(content), Block::default());
        while blocks.read_full(&mut block)? {
            let mut cursor = Cursor::default();
            while let Some((start, line)) = block.next_line(&mut cursor) {
                if line.end == LineEnd::TooLong {
                    return Err(io::Error::other("it has a line over 128 MiB"));
                }
                let bytes = &block.bytes()[start.offset..cursor.offset.min(block.bytes().len())];
                let offset = block.offset() + start.offset as u64;
                let content_offset = offset + (line.bytes.as_ptr().addr() - bytes.as_ptr().addr()) as u64;
                visit(FilteredLine {
                    bytes,
                    content: line.bytes,
                    content_offset,
                    is_removed: self.is_removed(line, offset),
                })?;
            }
        }
        Ok(())
    }

    /// A file that cannot be read whole is an error only if it has a removed line before that point. The plan has
    /// reported the others.
    pub fn count_bytes(&self, content: impl Read) -> io::Result<ByteCounts> {
        let mut counts = ByteCounts::default();
        let result = self.visit_lines(content, |line| {
            *if line.is_removed { &mut counts.removed } else { &mut counts.kept } += line.bytes.len() as u64;
            Ok(())
        });
        match result {
            Err(error) if counts.removed > 0 || !is_content_error(&error) => Err(error),
            _ => Ok(counts),
        }
    }

    fn is_removed(&self, line: RawLine<'_>, offset: u64) -> bool {
        [line.bytes.len() as u32, 0].iter().any(|length| self.lengths.contains(length))
            && (self.journal.has_line(&Digest::from_bytes(line.bytes)) || self.is_partly_overwritten(line, offset))
    }

    /// Whether a crash interrupted the overwriting of this line with spaces. A disk writes whole sectors.
    fn is_partly_overwritten(&self, line: RawLine<'_>, offset: u64) -> bool {
        const SECTOR_BYTES: usize = 512;
        let has_blank_sector =
            || line.bytes.chunks_exact(SECTOR_BYTES / 2).any(|chunk| chunk.iter().all(|&byte| byte == b' '));
        let is_planned =
            || self.positions.get_or_init(|| self.list_positions()).contains(&(offset, line.bytes.len() as u32));
        (line.bytes.starts_with(b" ") || line.bytes.ends_with(b" ") || has_blank_sector())
            && is_planned()
            && match Parser::default().parse(line, None) {
                Entry::Record(record) => record.run_id().is_none_or(|run_id| self.journal.has_run(run_id)),
                _ => true,
            }
    }

    fn list_positions(&self) -> HashSet<(u64, u32)> {
        self.journal.lines.iter().map(|line| (line.offset, line.length)).collect()
    }
}
