//! Maps the lines of files on all cores, and folds the results of each file in line order.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use auditline::read::{Block, Blocks, Cursor, Entry, Parser, RawLine};
use auditline::{RunId, layout};
use auditline_evidence::compression::DecompressionError;
use auditline_evidence::discovery::{File, SkipReason};
use auditline_evidence::parallel::run_in_parallel;
use auditline_evidence::summary::find_run_ids;
use auditline_evidence::{Evidence, input};
use auditline_util::{into_inner, lock};

use crate::error::Error;

/// The directories whose lines are sealed.
pub const DURABLE_DIRECTORIES: &[&str] =
    &[layout::AUDIT_DIR, layout::SNAPSHOT_DIR, layout::SESSION_DIR, layout::REMOVAL_DIR];
const BYTES_PER_THREAD: u64 = 256 << 10;

/// Lists `directories` of `root`. Fails if the operating system hides an entry, which may hold sealed lines.
pub fn list_files(root: &Path, directories: &[&str], lists_objects: bool) -> Result<Evidence, Error> {
    let evidence = Evidence::list_directories(root, directories, lists_objects)?;
    for entry in &evidence.trees[0].skipped {
        if let SkipReason::Unreadable(cause) = &entry.reason {
            return Err(Error::wrap("read", root.join(&entry.name))(io::Error::other(cause.clone())));
        }
    }
    Ok(evidence)
}

/// The run of a line, or of a damaged line's first visible id. Most lines name one id, and need no parsing.
pub fn find_run_id(parser: &mut Parser, file: &File, line: RawLine<'_>) -> Option<RunId> {
    // A server's definition may quote a run id.
    if file.is_in_session_directory() {
        return None;
    }
    let mut visible_ids = find_run_ids(line.bytes);
    match visible_ids.next() {
        Some(first) if visible_ids.all(|id| id == first) => Some(first),
        first => match parser.parse(line, file.kind) {
            Entry::Record(record) => record.run_id(),
            _ => first,
        },
    }
}

pub struct Source<'e, S> {
    pub file: &'e File,
    /// The offset of the first line to read, in the decoded content.
    pub start: u64,
    pub state: S,
}

impl<'e, S> Source<'e, S> {
    pub fn new(file: &'e File, state: S) -> Self {
        Self { file, start: 0, state }
    }
}

pub struct MappedLine<T> {
    /// From 1. It is right only if the file is read from its start.
    pub number: u64,
    pub offset: u64,
    pub value: T,
}

/// The final state of one file.
pub struct Folded<S> {
    pub state: S,
    /// Whether its compressed data is damaged or incomplete. The lines before that were folded.
    pub is_truncated: bool,
}

enum Reader {
    NotOpened,
    Open { blocks: Box<Blocks<Box<dyn Read + Send>>>, base_offset: u64, block_count: usize },
    Closed(io::Result<()>),
}

struct Sink<S, T> {
    state: S,
    next_block: usize,
    preceding_lines: u64,
    /// The mapped blocks that wait for an earlier one, each with its number of lines.
    pending: BTreeMap<usize, (Vec<MappedLine<T>>, u64)>,
    is_stopped: bool,
}

struct Job<'e, S, T> {
    file: &'e File,
    start: u64,
    reader: Mutex<Reader>,
    sink: Mutex<Sink<S, T>>,
}

/// Calls `map` for each non-blank line, and `fold` with the results that are `Some`, a block at a time. `Break`
/// ends a file. The result is in the order of `sources`.
pub fn fold_lines<'e, S: Send, T: Send>(
    sources: impl IntoIterator<Item = Source<'e, S>>,
    map: impl Fn(&mut Parser, &File, RawLine<'_>) -> Option<T> + Sync,
    fold: impl Fn(&mut S, Vec<MappedLine<T>>) -> ControlFlow<()> + Sync,
) -> Result<Vec<Folded<S>>, Error> {
    let jobs: Vec<_> = sources.into_iter().map(Job::new).collect();
    let mut largest_first: Vec<_> = jobs.iter().collect();
    largest_first.sort_by_key(|job| std::cmp::Reverse(job.estimate_size()));
    let (next_job, size) = (AtomicUsize::new(0), jobs.iter().map(Job::estimate_size).sum::<u64>());
    run_in_parallel(usize::try_from(size / BYTES_PER_THREAD).unwrap_or(usize::MAX), || {
        let (mut parser, mut block) = (Parser::default(), Block::default());
        // A thread that finds no unclaimed file shares those that are still being read.
        let unclaimed = std::iter::from_fn(|| largest_first.get(next_job.fetch_add(1, Relaxed)));
        for job in unclaimed.chain(&largest_first) {
            while let Some((block_index, block_offset)) = job.read_block(&mut block) {
                let (mut cursor, mut lines) = (Cursor::default(), Vec::new());
                while let Some((start, line)) = block.next_line(&mut cursor) {
                    let (number, offset) = (cursor.lines as u64, block_offset + start.offset as u64);
                    if let Some(value) = (offset >= job.start).then(|| map(&mut parser, job.file, line)).flatten() {
                        lines.push(MappedLine { number, offset, value });
                    }
                }
                job.submit_block(block_index, lines, cursor.lines as u64, &fold);
            }
        }
    });
    jobs.into_iter().map(Job::finish).collect()
}

impl<'e, S, T> Job<'e, S, T> {
    fn new(Source { file, start, state }: Source<'e, S>) -> Self {
        let sink = Sink { state, next_block: 0, preceding_lines: 0, pending: BTreeMap::new(), is_stopped: false };
        Self { file, start, reader: Mutex::new(Reader::NotOpened), sink: Mutex::new(sink) }
    }

    fn estimate_size(&self) -> u64 {
        self.file.size.unwrap_or(0).saturating_sub(self.start)
    }

    fn open(&self) -> io::Result<Reader> {
        let input = input::open(self.file, true)?;
        // Reading starts at the preceding line feed, so that no line is mistaken for a byte-order mark.
        let base_offset = if input.is_seekable { self.start.saturating_sub(1) } else { 0 };
        let bytes = if base_offset > 0 { Box::new(input::open_at(self.file, base_offset)?) } else { input.bytes };
        Ok(Reader::Open { blocks: Blocks::new(bytes).into(), base_offset, block_count: 0 })
    }

    /// Returns the block's index and offset, or `None` at the end of the file.
    fn read_block(&self, block: &mut Block) -> Option<(usize, u64)> {
        let mut reader = lock(&self.reader);
        if matches!(*reader, Reader::NotOpened) {
            *reader = self.open().unwrap_or_else(|error| Reader::Closed(Err(error)));
        }
        let Reader::Open { blocks, base_offset, block_count } = &mut *reader else { return None };
        match blocks.read_full(block) {
            Ok(true) => Some((std::mem::replace(block_count, *block_count + 1), *base_offset + block.offset())),
            end => {
                *reader = Reader::Closed(end.map(drop));
                None
            }
        }
    }

    fn submit_block(
        &self,
        block_index: usize,
        lines: Vec<MappedLine<T>>,
        line_count: u64,
        fold: impl Fn(&mut S, Vec<MappedLine<T>>) -> ControlFlow<()>,
    ) {
        let sink = &mut *lock(&self.sink);
        sink.pending.insert(block_index, (lines, line_count));
        while !sink.is_stopped
            && let Some((mut lines, line_count)) = sink.pending.remove(&sink.next_block)
        {
            lines.iter_mut().for_each(|line| line.number += sink.preceding_lines);
            (sink.next_block, sink.preceding_lines) = (sink.next_block + 1, sink.preceding_lines + line_count);
            sink.is_stopped = fold(&mut sink.state, lines).is_break();
        }
        if sink.is_stopped {
            *lock(&self.reader) = Reader::Closed(Ok(()));
        }
    }

    fn finish(self) -> Result<Folded<S>, Error> {
        let is_truncated = match into_inner(self.reader) {
            Reader::Closed(Err(error)) if DecompressionError::downcast(&error).is_some() => true,
            Reader::Closed(Err(error)) => return Err(Error::wrap("read", &self.file.path)(error)),
            _ => false,
        };
        Ok(Folded { state: into_inner(self.sink).state, is_truncated })
    }
}
