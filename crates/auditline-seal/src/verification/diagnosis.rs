//! Turns a detailed match into the fewest edits that explain it.
//!
//! The longest sequence of a file's sealed lines that is in order counts as untouched. Between two of those lines,
//! sealed lines may be missing and unknown ones present: one hunk, and one violation.

use std::collections::hash_map::Entry;

use auditline::{Digest, RunId};
use auditline_evidence::discovery::File;
use foldhash::{HashMap, HashSet};

use super::hunk::Hunk;
use super::matching::{FileMatch, SealedLine, SealedPrefix, UnknownLine, get_digest_prefix};
use super::order::{Occurrence, OrderedFile};
use crate::log::{PackedRunId, SealedLedger};
use crate::violation::{Violation, ViolationKind};

/// What the violations of a seal account for, so that `check` does not report their consequences too.
#[derive(Debug, Default)]
pub struct Tampering {
    /// The runs that have a changed, inserted, reordered or missing line.
    pub runs: HashSet<RunId>,
    /// The sealed objects that are missing.
    pub objects: HashSet<Digest>,
    line_digest_prefixes: HashSet<u64>,
}

impl Tampering {
    /// Whether `line` is one that was changed or inserted.
    #[inline]
    pub fn has_line(&self, line: &[u8]) -> bool {
        let prefixes = &self.line_digest_prefixes;
        !prefixes.is_empty() && prefixes.contains(&get_digest_prefix(&Digest::from_bytes(line)))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LineState {
    Absent,
    InOrder,
    Moved,
    /// Absent, and part of a hunk.
    Attributed,
}

struct Diagnosis<'a> {
    run_ids: &'a [Vec<PackedRunId>],
    /// By ledger and line.
    states: Vec<Vec<LineState>>,
    hunks: Vec<Hunk<'a>>,
    /// The index of the hunk that holds the missing, or the inserted, lines of a run.
    hunks_by_run: HashMap<(ViolationKind, RunId), usize>,
    tampering: Tampering,
}

/// `run_ids` has the run of each line of `ledgers`, and `matches` is parallel to `files`.
pub fn diagnose(
    ledgers: &[SealedLedger],
    run_ids: &[Vec<PackedRunId>],
    files: &[File],
    matches: &[FileMatch],
) -> (Vec<SealedPrefix>, Vec<Violation>, Tampering) {
    let states = run_ids.iter().map(|lines| vec![LineState::Absent; lines.len()]).collect();
    let (hunks, hunks_by_run, tampering) = Default::default();
    let mut diagnosis = Diagnosis { run_ids, states, hunks, hunks_by_run, tampering };
    let mut ordered: Vec<_> = matches.iter().map(|file| OrderedFile::new(&file.chains)).collect();
    diagnosis.demote_coincidences(&mut ordered, matches);
    ordered.iter().flat_map(|file| &file.in_order).for_each(|it| *diagnosis.get_state(it.sealed) = LineState::InOrder);
    let mut unknown_lines = Vec::new();
    for ((file, matched), ordered) in files.iter().zip(matches).zip(&ordered) {
        let mut lines = diagnosis.report_moved_lines(file, ordered);
        lines.extend(&matched.unknown_lines);
        lines.sort_by_key(|line| line.number);
        unknown_lines.push(lines);
    }
    // The gaps inside a ledger come first, so that the end of a shorter copy does not claim their lines.
    let pairs = ordered.iter().flat_map(|file| file.in_order.array_windows());
    for line in pairs.filter_map(|[before, after]| list_lines_between(before.sealed, after.sealed)).flatten() {
        diagnosis.attribute_if_absent(line);
    }
    let mut lost_ledgers: HashMap<_, _> = (0..)
        .zip(ledgers)
        .filter(|&(index, _)| diagnosis.is_lost(index))
        .map(|(index, it)| (it.name.as_str(), index))
        .collect();
    let mut prefixes = Vec::new();
    for (((file, matched), ordered), unknown) in files.iter().zip(matches).zip(&ordered).zip(&unknown_lines) {
        let lost_ledger = lost_ledgers.remove(file.name.as_str()).filter(|_| ordered.in_order.is_empty());
        let unsealed = diagnosis.report_hunks(file, &ordered.in_order, unknown, lost_ledger);
        let last = ordered.in_order.last();
        let is_ledger_end = |line: &SealedLine| line.index as usize + 1 == run_ids[line.ledger_index as usize].len();
        prefixes.push(SealedPrefix {
            anchor: last
                .and_then(|last| matched.chains.iter().rfind(|chain| chain.first_line <= last.number))
                .map(|chain| chain.last),
            ledger_index: last.map(|last| last.sealed).filter(is_ledger_end).map(|line| line.ledger_index),
            next_line: unsealed.first().map(|line| line.number),
            unsealed_count: unsealed.len() as u64,
        });
    }
    for (ledger_index, ledger) in (0..).zip(ledgers) {
        let mut missing = diagnosis.list_lines(ledger_index).collect::<Vec<_>>();
        missing.retain(|&line| diagnosis.attribute_if_absent(line));
        diagnosis.add_hunk(&ledger.name, None, &missing, &[]);
    }
    (prefixes, diagnosis.hunks.iter().map(Hunk::to_violation).collect(), diagnosis.tampering)
}

/// `None` if the two lines are in different ledgers.
fn list_lines_between(before: SealedLine, after: SealedLine) -> Option<impl Iterator<Item = SealedLine>> {
    (before.ledger_index == after.ledger_index)
        .then(|| (before.index + 1..after.index).map(move |index| SealedLine { index, ..before }))
}

impl<'a> Diagnosis<'a> {
    fn get_state(&mut self, line: SealedLine) -> &mut LineState {
        &mut self.states[line.ledger_index as usize][line.index as usize]
    }

    fn get_run_id(&self, line: SealedLine) -> PackedRunId {
        self.run_ids[line.ledger_index as usize][line.index as usize]
    }

    fn list_lines(&self, ledger_index: u32) -> impl DoubleEndedIterator<Item = SealedLine> + use<> {
        (0..self.states[ledger_index as usize].len() as u32).map(move |index| SealedLine { ledger_index, index })
    }

    fn is_lost(&self, ledger_index: u32) -> bool {
        let states = &self.states[ledger_index as usize];
        !states.is_empty() && !states.contains(&LineState::InOrder)
    }

    fn attribute_if_absent(&mut self, line: SealedLine) -> bool {
        let state = self.get_state(line);
        *state == LineState::Absent && std::mem::replace(state, LineState::Attributed) == LineState::Absent
    }

    /// Attributes and returns the absent lines at the start of `lines`.
    fn take_absent(&mut self, lines: impl Iterator<Item = SealedLine>) -> Vec<SealedLine> {
        let mut absent = Vec::new();
        for line in lines {
            if self.attribute_if_absent(line) {
                absent.push(line);
            } else if *self.get_state(line) != LineState::Moved {
                break;
            }
        }
        absent
    }

    /// The sealed lines that a file lacks between two of its lines, or before its first or after its last.
    fn take_missing(&mut self, before: Option<SealedLine>, after: Option<SealedLine>) -> Vec<SealedLine> {
        if let Some(lines) = before.zip(after).and_then(|(before, after)| list_lines_between(before, after)) {
            return lines.filter(|&line| *self.get_state(line) != LineState::Moved).collect();
        }
        let mut missing = Vec::new();
        if let Some(before) = before {
            let length = self.states[before.ledger_index as usize].len() as u32;
            missing = self.take_absent((before.index + 1..length).map(|index| SealedLine { index, ..before }));
        }
        if let Some(after) = after {
            missing.extend(self.take_absent((0..after.index).rev().map(|index| SealedLine { index, ..after })));
        }
        missing
    }

    /// A new torn line may equal one that another file holds. After unsealed lines, it is one of them.
    fn demote_coincidences(&self, ordered: &mut [OrderedFile], matches: &[FileMatch]) {
        let mut counts = HashMap::<_, usize>::default();
        let lines = ordered.iter().flat_map(|file| &file.in_order).map(|occurrence| occurrence.sealed);
        lines
            .filter(|&line| self.get_run_id(line).get().is_none())
            .for_each(|line| *counts.entry(line).or_default() += 1);
        for (file, matched) in ordered.iter_mut().zip(matches) {
            let first_unknown = matched.unknown_lines.first().map_or(u64::MAX, |line| line.number);
            let mut is_coincidence = |line: &mut Occurrence| {
                let count = counts.get_mut(&line.sealed).filter(|count| **count > 1 && line.number > first_unknown);
                count.map(|count| *count -= 1).is_some()
            };
            while let Some(line) = file.in_order.pop_if(&mut is_coincidence) {
                file.out_of_order.push(line);
            }
            file.out_of_order.sort_by_key(|line| line.number);
        }
    }

    /// Reports the sealed lines that are out of order. Returns those that are only repetitions.
    fn report_moved_lines(&mut self, file: &'a File, ordered: &OrderedFile) -> Vec<UnknownLine> {
        let (mut repeated, mut moved) = (Vec::new(), Vec::new());
        for &occurrence in &ordered.out_of_order {
            let Occurrence { sealed, number } = occurrence;
            let state = *self.get_state(sealed);
            if state == LineState::Absent || (state == LineState::InOrder && ordered.has_gap_for(sealed)) {
                *self.get_state(sealed) = LineState::Moved;
                moved.push(occurrence);
            } else {
                repeated.push(UnknownLine { number, digest_prefix: 0, run_id: self.get_run_id(sealed) });
            }
        }
        let mut hunks_by_move = HashMap::default();
        for lines in moved.chunk_by(|a, b| a.number + 1 == b.number) {
            let run_id = self.add_runs(lines.iter().map(|line| self.get_run_id(line.sealed)).collect());
            // Two lines that have exchanged their positions are one edit.
            let (from, to) = ordered.locate_move(lines[0]);
            if let Some(index) = hunks_by_move.remove(&(to, from)) {
                let first: &mut Hunk<'_> = &mut self.hunks[index];
                (first.sealed_count, first.is_scattered) = (first.sealed_count + lines.len(), true);
                first.run_id = first.run_id.filter(|_| first.run_id == run_id);
                continue;
            }
            hunks_by_move.insert((from, to), self.hunks.len());
            self.hunks.push(Hunk {
                kind: ViolationKind::Reordered,
                file: &file.name,
                line: Some(lines[0].number),
                sealed_count: lines.len(),
                present_count: lines.len(),
                run_id,
                content_hash: 0,
                is_scattered: false,
            });
        }
        repeated
    }

    /// Reports each hunk of a file, and returns its last unknown lines, which are merely not sealed yet.
    fn report_hunks<'u>(
        &mut self,
        file: &'a File,
        in_order: &[Occurrence],
        mut unknown: &'u [UnknownLine],
        lost_ledger: Option<u32>,
    ) -> &'u [UnknownLine] {
        let mut before = None::<Occurrence>;
        for after in in_order.iter().copied().map(Some).chain([None]) {
            let missing = match lost_ledger {
                Some(ledger_index) => self.take_absent(self.list_lines(ledger_index)),
                None => self.take_missing(before.map(|it| it.sealed), after.map(|it| it.sealed)),
            };
            let present_count = match after {
                Some(after) => unknown.iter().take_while(|line| line.number < after.number).count(),
                None => self.count_edited_lines(&missing, unknown),
            };
            let present = unknown.split_off(..present_count).expect("the count is of `unknown`");
            let line = present.first().map_or(before.map_or(1, |before| before.number + 1), |first| first.number);
            self.add_hunk(&file.name, Some(line), &missing, present);
            before = after;
        }
        unknown
    }

    /// How many of a file's last `unknown` lines are edits of `missing` ones, as opposed to later appends. An edit
    /// keeps the time or the suffix of its run id, or leaves no id.
    fn count_edited_lines(&self, missing: &[SealedLine], unknown: &[UnknownLine]) -> usize {
        let run_ids = missing.iter().filter_map(|&line| self.get_run_id(line).get());
        let (times, suffixes): (HashSet<_>, HashSet<_>) = run_ids.map(|id| (id.started_at(), id.suffix())).unzip();
        let is_related = |id: RunId| times.contains(&id.started_at()) || suffixes.contains(&id.suffix());
        unknown.iter().take_while(|line| !missing.is_empty() && line.run_id.get().is_none_or(is_related)).count()
    }

    /// Marks the runs as tampered with, and returns their id if they are all one.
    fn add_runs(&mut self, run_ids: Vec<PackedRunId>) -> Option<RunId> {
        let mut run_ids = run_ids.iter().filter_map(|id| id.get());
        self.tampering.runs.extend(run_ids.clone());
        run_ids.next().filter(|&first| run_ids.all(|id| id == first))
    }

    fn add_hunk(&mut self, file: &'a str, line: Option<u64>, missing: &[SealedLine], present: &[UnknownLine]) {
        let kind = match (missing, present) {
            ([], []) => return,
            (_, []) => ViolationKind::Missing,
            ([], _) => ViolationKind::Inserted,
            _ => ViolationKind::Changed,
        };
        let sealed_run_id = self.add_runs(missing.iter().map(|&line| self.get_run_id(line)).collect());
        let present_run_id = self.add_runs(present.iter().map(|line| line.run_id).collect());
        let run_id = if missing.is_empty() { present_run_id } else { sealed_run_id };
        let prefixes = present.iter().map(|line| line.digest_prefix);
        self.tampering.line_digest_prefixes.extend(prefixes.clone());
        let (content_hash, sealed_count, present_count) =
            (prefixes.fold(0, u64::wrapping_add), missing.len(), present.len());
        // Deleting or inserting a run is one edit, although other runs' lines lie between its own.
        if let Some(run_id) = run_id.filter(|_| kind != ViolationKind::Changed) {
            match self.hunks_by_run.entry((kind, run_id)) {
                Entry::Vacant(entry) => _ = entry.insert(self.hunks.len()),
                Entry::Occupied(entry) => {
                    let first = &mut self.hunks[*entry.get()];
                    (first.sealed_count, first.present_count) =
                        (first.sealed_count + sealed_count, first.present_count + present_count);
                    (first.content_hash, first.is_scattered) = (first.content_hash.wrapping_add(content_hash), true);
                    return;
                }
            }
        }
        self.hunks.push(Hunk {
            kind,
            file,
            line,
            sealed_count,
            present_count,
            run_id,
            content_hash,
            is_scattered: false,
        });
    }
}
