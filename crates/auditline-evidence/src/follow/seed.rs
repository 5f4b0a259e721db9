//! Collects the state of a follower during the scan that lists the existing runs.

use auditline::RunId;
use auditline::read::{Entry, Parser};

use super::pending::PendingRuns;
use super::tail::ReadPosition;
use crate::analysis::Analysis;
use crate::error::Error;
use crate::run::RunModel;
use crate::scan::{Line, LinePosition, LineReader, Scan};

pub(super) struct Seed {
    pub runs: PendingRuns,
    /// By file: a position before which every line was scanned.
    pub positions: Vec<ReadPosition>,
    pub invalid_line_hashes: Vec<u64>,
}

#[derive(Default)]
pub(super) struct SeedCollector {
    invalid_line_hashes: Vec<u64>,
}

#[derive(Default)]
pub(super) struct SeedState {
    ended: Vec<RunId>,
    open_lines: Vec<LinePosition>,
    invalid_line_hashes: Vec<u64>,
}

pub(super) fn hash_bytes(bytes: &[u8]) -> u64 {
    std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), bytes)
}

impl Analysis for SeedCollector {
    type State = SeedState;
    type Output = Result<Seed, Error>;

    fn create_state(&self) -> SeedState {
        SeedState::default()
    }

    fn visit_line(&self, state: &mut SeedState, line: &Line<'_>) {
        if !matches!(line.entry, Entry::Record(_)) {
            state.invalid_line_hashes.push(hash_bytes(line.raw.bytes));
        }
    }

    fn finish_lines(&mut self, states: Vec<SeedState>, _: &Scan<'_>) {
        self.invalid_line_hashes = states.into_iter().flat_map(|state| state.invalid_line_hashes).collect();
    }

    fn visit_run(&self, state: &mut SeedState, run: &RunModel<'_>) {
        match run.terminals().next() {
            Some(_) => state.ended.push(run.id),
            None => state.open_lines.extend(run.records().map(|record| record.position)),
        }
    }

    fn finish(self, states: Vec<SeedState>, scan: &Scan<'_>) -> Self::Output {
        let (mut runs, mut reader, mut parser) =
            (PendingRuns::default(), LineReader::new(&scan.index), Parser::default());
        runs.add_ended(states.iter().flat_map(|state| state.ended.iter().copied()));
        for &position in states.iter().flat_map(|state| &state.open_lines) {
            let file = scan.index.file(position);
            let raw = match reader.read_line(position) {
                Err(_) if file.is_debug() => None,
                result => result.map_err(|error| Error::unreadable(&file.path, error))?,
            };
            if let Some(Entry::Record(record)) = raw.map(|raw| parser.parse(raw, file.kind)) {
                runs.add_record(&record, scan.locate_line(position));
            }
        }
        runs.skip_open_runs();
        let mut positions = vec![ReadPosition::default(); scan.index.evidence.files.len()];
        for (file_index, offset, preceding_lines) in scan.index.list_block_starts() {
            positions[file_index] = ReadPosition { offset, preceding_lines };
        }
        Ok(Seed { runs, positions, invalid_line_hashes: self.invalid_line_hashes })
    }
}
