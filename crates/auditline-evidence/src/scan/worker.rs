//! One thread of a scan: parses and summarizes the lines of each block.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;

use auditline::read::{Block, Cursor, Entry, Parser, RawLine};
use auditline::{Record, RunId};
use foldhash::quality::FixedState;

use super::blocks::BlockQueue;
use super::join::{IndexEntry, Join, Shards};
use super::options::ScanOptions;
use super::position::{BlockDeduplicator, FileLine, LinePosition};
use super::result::{InvalidLines, Scan};
use super::session_lines::{ExtractedLine, is_session_record, store_session_lines};
use crate::discovery::{Evidence, File};
use crate::error::Error;
use crate::parallel::run_in_parallel;
use crate::summary::{
    CorruptLine, DebugDetail, Interner, LabelTable, NameInterner, NameTable, RecordSummary, Summarizer,
};

/// Below this, starting another thread costs more than it saves.
const BYTES_PER_THREAD: u64 = 256 << 10;
const TYPICAL_LINE_BYTES: u64 = 400;

#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    pub file: &'a File,
    pub at: FileLine,
    pub raw: RawLine<'a>,
    pub entry: &'a Entry<'a>,
    /// The parser that returned `entry`.
    pub parser: &'a Parser,
    pub run_id: Option<RunId>,
    /// The summaries of its record, if it holds one of a joined run. The first stands for the record itself.
    pub summaries: &'a [RecordSummary],
    /// What was recovered, if it gives no usable record.
    pub corrupt: Option<&'a CorruptLine>,
}

/// Scans `evidence`, and calls `visit` for each line with the state of its thread. Returns those states too.
pub(crate) fn scan_lines<'e, S: Send>(
    evidence: &'e Evidence,
    options: &ScanOptions<'_>,
    create_state: impl Fn() -> S + Sync,
    visit: impl Fn(&mut S, &Line<'_>) + Sync,
) -> Result<(Scan<'e>, Join, Vec<S>), Error> {
    let (queue, labels, names) = (BlockQueue::new(evidence, options), LabelTable::default(), NameTable::default());
    let size = evidence.files.iter().fold(0_u64, |sum, file| sum.saturating_add(file.size.unwrap_or(u64::MAX)));
    let results = run_in_parallel(usize::try_from(size / BYTES_PER_THREAD).unwrap_or(usize::MAX), || {
        let (mut worker, mut state) = (Worker::new(evidence, options, size, &labels, &names), create_state());
        let mut block = Block::default();
        for file_index in queue.claim_files() {
            while let Some(block_index) = queue.read_block(file_index, &mut block)? {
                let line_count = worker.scan_block(file_index, block_index, &block, |line| visit(&mut state, line));
                queue.finish_block(block_index, line_count, &worker.line_hashes);
                options.progress.inspect(|bytes| _ = bytes.fetch_add(block.bytes().len() as u64, Relaxed));
            }
        }
        Ok((worker.output, state))
    });
    let (outputs, states): (Vec<_>, _) = results.into_iter().collect::<Result<_, Error>>()?;
    let (index, failures) = queue.finish();
    let mut scan = Scan {
        index,
        line_counts: vec![0; evidence.trees.len()],
        failures,
        invalid_lines: InvalidLines::default(),
        labels: labels.into_labels(),
        names: names.into_names(),
        redacted_names: Default::default(),
    };
    let (mut join, mut session_lines) = (Join(Vec::new()), Vec::new());
    for output in outputs {
        scan.line_counts.iter_mut().zip(output.line_counts).for_each(|(total, count)| *total += count);
        scan.invalid_lines.merge(output.invalid_lines);
        join.0.push(output.shards);
        session_lines.extend(output.session_lines);
    }
    store_session_lines(&scan.index, session_lines);
    Ok((scan, join, states))
}

struct WorkerOutput {
    shards: Shards,
    line_counts: Vec<u64>,
    invalid_lines: InvalidLines,
    session_lines: Vec<ExtractedLine>,
}

struct Worker<'a> {
    evidence: &'a Evidence,
    options: &'a ScanOptions<'a>,
    parser: Parser,
    summarizer: Summarizer<'a>,
    debug_runs: BlockDeduplicator,
    hashes_lines: bool,
    line_hashes: Vec<u64>,
    /// The entries of the current block.
    entries: Vec<IndexEntry>,
    output: WorkerOutput,
}

impl<'a> Worker<'a> {
    /// `size` is that of all files, in bytes.
    fn new(
        evidence: &'a Evidence,
        options: &'a ScanOptions<'a>,
        size: u64,
        labels: &'a LabelTable,
        names: &'a NameTable,
    ) -> Self {
        let output = WorkerOutput {
            shards: Shards::with_capacity(usize::try_from(size / TYPICAL_LINE_BYTES).unwrap_or(usize::MAX)),
            line_counts: vec![0; evidence.trees.len()],
            invalid_lines: InvalidLines::default(),
            session_lines: Vec::new(),
        };
        let (parser, debug_runs, line_hashes, entries) = Default::default();
        let summarizer =
            Summarizer::new(Interner::new(labels), options.collects_names.then(|| NameInterner::new(names)));
        Self {
            evidence,
            options,
            parser,
            summarizer,
            debug_runs,
            hashes_lines: evidence.may_hold_copies(),
            line_hashes,
            entries,
            output,
        }
    }

    /// Returns the number of lines in `block`, blank ones included.
    fn scan_block(
        &mut self,
        file_index: usize,
        block_index: usize,
        block: &Block,
        mut visit: impl FnMut(&Line<'_>),
    ) -> usize {
        let (file, output) = (&self.evidence.files[file_index], &mut self.output);
        let is_joined = |run_id: &RunId| self.options.run_filter.is_none_or(|filter| filter(*run_id));
        let (text, mut cursor) = (simdutf8::basic::from_utf8(block.bytes()).ok(), Cursor::default());
        self.line_hashes.clear();
        while let Some((start, raw)) = block.next_line(&mut cursor) {
            let at = FileLine { file_index, position: LinePosition::new(block_index, start) };
            let create_entry = |run_id, summary| IndexEntry { run_id, position: at.position, summary };
            let entry = &self.parser.parse_within(text, raw, file.kind);
            if let Entry::Fault(fault) = entry
                && file.kind.is_none()
                && !self.evidence.trees[file.tree_index].is_root
                && is_session_record(raw, fault)
            {
                output.session_lines.push((at, raw.bytes.into()));
                continue;
            }
            let record = if let Entry::Record(record) = entry { Some(record) } else { None };
            let (run_id, mut summaries) = (record.and_then(Record::run_id), &[][..]);
            if let (Some(record), Some(run_id)) = (record, run_id.filter(is_joined)) {
                summaries = self.summarizer.summarize(record, &self.parser);
                let is_kept = match (summaries[0], self.options.debug_detail) {
                    (RecordSummary::Checkpoint(checkpoint), _) if checkpoint.is_stata_failure => true,
                    (RecordSummary::Checkpoint(_) | RecordSummary::Span, DebugDetail::Failures) => false,
                    (RecordSummary::Checkpoint(_) | RecordSummary::Span, DebugDetail::Presence) => {
                        self.debug_runs.insert(at.position, FixedState::default().hash_one(run_id))
                    }
                    _ => true,
                };
                if is_kept {
                    self.entries.extend(summaries.iter().map(|&summary| create_entry(run_id, summary)));
                    if self.options.marks_secrets && self.parser.may_contain_secret(record) {
                        self.entries.push(create_entry(run_id, RecordSummary::PossibleSecret));
                    }
                }
            }
            let corrupt = CorruptLine::analyze(raw, entry, file.kind);
            if let Some(corrupt) = &corrupt {
                output.invalid_lines.add(at, raw, entry);
                for run_id in corrupt.run_ids.iter().copied().filter(is_joined) {
                    self.entries.push(create_entry(run_id, RecordSummary::Corrupt(corrupt.kinds)));
                }
            }
            if self.hashes_lines {
                self.line_hashes.resize(start.lines, 0);
                self.line_hashes.push(FixedState::default().hash_one(raw.bytes.trim_ascii()));
            }
            output.line_counts[file.tree_index] += 1;
            visit(&Line { file, at, raw, entry, parser: &self.parser, run_id, summaries, corrupt: corrupt.as_ref() });
        }
        output.shards.extend(self.entries.drain(..));
        cursor.lines
    }
}
