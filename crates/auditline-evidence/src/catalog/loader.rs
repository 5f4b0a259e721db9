//! Reads the records of a run again.

use std::ops::Range;

use auditline::read::{Entry, LineEnd, Parser, RawLine};
use auditline::redact;

use super::loaded_run::{LoadedRun, LocatedRecord};
use super::runs::{Catalog, RunSummary};
use crate::error::Error;
use crate::scan::LineReader;

/// Loads whole runs, fastest in time order. Use one for each thread.
pub struct RunLoader<'c> {
    catalog: &'c Catalog<'c>,
    reader: LineReader<'c>,
    parser: Parser,
    bytes: Vec<u8>,
    line_ranges: Vec<Range<usize>>,
}

impl Catalog<'_> {
    /// Creates a loader. The catalog must have been read with more than [`Summaries`](super::Detail::Summaries).
    pub fn create_loader(&self) -> RunLoader<'_> {
        let (parser, bytes, line_ranges) = Default::default();
        RunLoader { catalog: self, reader: LineReader::new(&self.scan.index), parser, bytes, line_ranges }
    }
}

impl RunLoader<'_> {
    /// Loads the records of a run. A debug record that was rotated away after the scan is left out.
    pub fn load(&mut self, summary: &RunSummary) -> Result<LoadedRun<'_>, Error> {
        self.load_records(summary, usize::MAX)
    }

    /// Like [`load`](Self::load), but may omit the records after the first `min_count`.
    pub(super) fn load_records(&mut self, summary: &RunSummary, min_count: usize) -> Result<LoadedRun<'_>, Error> {
        // Any record may repeat a secret of another.
        let count = if summary.may_contain_secret { usize::MAX } else { min_count };
        self.read_lines(summary, count)?;
        let mut run = self.parse_lines(summary)?;
        if summary.may_contain_secret {
            redact::records(&mut run.records, |line| &mut line.record);
        }
        Ok(run)
    }

    /// Like [`load`](Self::load), but keeps any secret that the writer left. The caller must not output one.
    pub fn load_unredacted(&mut self, summary: &RunSummary) -> Result<LoadedRun<'_>, Error> {
        self.read_lines(summary, usize::MAX)?;
        self.parse_lines(summary)
    }

    /// Reads the positions of `runs` into the cache. They are scattered, and in one loop the misses overlap.
    pub(super) fn prefetch(&self, runs: &[RunSummary]) {
        std::hint::black_box(runs.iter().map(|run| self.catalog.table.lines[run.first_line]).max());
    }

    fn read_lines(&mut self, summary: &RunSummary, max_count: usize) -> Result<(), Error> {
        let Catalog { scan, table, .. } = self.catalog;
        let positions = &table.lines[summary.line_range()];
        self.bytes.clear();
        self.line_ranges.clear();
        for &position in positions.iter().take(max_count) {
            let (start, file) = (self.bytes.len(), scan.index.file(position));
            match self.reader.read_line(position) {
                Ok(line) => self.bytes.extend_from_slice(line.map_or(&[], |line| line.bytes)),
                Err(_) if file.is_debug() => {}
                Err(error) => return Err(Error::unreadable(&file.path, error)),
            }
            self.line_ranges.push(start..self.bytes.len());
        }
        Ok(())
    }

    fn parse_lines(&mut self, summary: &RunSummary) -> Result<LoadedRun<'_>, Error> {
        let Catalog { scan, table, .. } = self.catalog;
        let positions = &table.lines[summary.line_range()];
        let (text, mut records) =
            (simdutf8::basic::from_utf8(&self.bytes).ok(), Vec::with_capacity(self.line_ranges.len()));
        for (&position, range) in positions.iter().zip(&self.line_ranges) {
            let file = scan.index.file(position);
            let line = RawLine { bytes: &self.bytes[range.clone()], end: LineEnd::Newline };
            match self.parser.parse_within(text, line, file.kind) {
                Entry::Record(record) if record.run_id() == Some(summary.id) => {
                    records.push(LocatedRecord { record, location: scan.locate_line(position) });
                }
                _ if file.is_debug() => {}
                _ => return Err(Error::Changed(file.path.clone())),
            }
        }
        if records.first().is_none_or(|first| first.record.kind() != auditline::Kind::ToolEvent) {
            return Err(Error::Changed(scan.index.file(positions[0]).path.clone()));
        }
        let later = &table.inconsistencies[table.inconsistencies.partition_point(|&(id, _)| id < summary.id)..];
        let inconsistencies = later.iter().take_while(|&&(id, _)| id == summary.id).map(|&(_, it)| it).collect();
        Ok(LoadedRun { id: summary.id, time: summary.time, status: summary.status, records, inconsistencies })
    }
}
