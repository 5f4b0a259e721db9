//! Finds each line of each file among the sealed lines. Files are identified by their content, so renaming,
//! compressing, copying, splitting and concatenating them changes nothing.

use std::hash::BuildHasher;
use std::ops::ControlFlow;

use auditline::read::{Parser, RawLine};
use auditline::{Digest, RunId};
use auditline_evidence::discovery::File;
use foldhash::{HashMap, HashSet};
use hashbrown::HashTable;

use crate::error::Error;
use crate::lines::{MappedLine, Source, find_run_id, fold_lines};
use crate::log::{PackedRunId, SealedLedger};

/// A sealed line: the index of its ledger, and its index there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SealedLine {
    pub ledger_index: u32,
    pub index: u32,
}

/// The last sealed line of a file, from which sealing continues.
#[derive(Clone, Copy, Debug)]
pub struct Anchor {
    pub offset: u64,
    pub digest: Digest,
}

/// Where the sealed part of a file ends.
#[derive(Clone, Copy, Debug, Default)]
pub struct SealedPrefix {
    pub anchor: Option<Anchor>,
    /// The ledger that the file's later lines continue. `None` if they start a new one.
    pub ledger_index: Option<u32>,
    /// The number of the first unsealed line.
    pub next_line: Option<u64>,
    pub unsealed_count: u64,
}

/// Consecutive lines of a file that are consecutive lines of a ledger.
#[derive(Clone, Copy, Debug)]
pub struct Chain {
    pub first: SealedLine,
    pub count: u32,
    pub first_line: u64,
    pub last: Anchor,
}

impl Chain {
    fn next_sealed_line(&self) -> SealedLine {
        SealedLine { index: self.first.index + self.count, ..self.first }
    }
}

/// A line that matches no sealed line.
#[derive(Clone, Copy, Debug)]
pub struct UnknownLine {
    pub number: u64,
    pub digest_prefix: u64,
    pub run_id: PackedRunId,
}

#[derive(Debug, Default)]
pub struct FileMatch {
    pub chains: Vec<Chain>,
    /// Only a detailed match lists more than the first.
    pub unknown_lines: Vec<UnknownLine>,
    unknown_count: u64,
    follows_chain: bool,
}

pub fn get_digest_prefix(digest: &Digest) -> u64 {
    u64::from_be_bytes(*digest.0.first_chunk().expect("a digest has 32 bytes"))
}

pub struct LineMatcher<'l> {
    ledgers: &'l [SealedLedger],
    ignored: &'l HashSet<Digest>,
    /// The ledgers that start with a line.
    by_first_line: HashMap<Digest, Vec<u32>>,
    /// For each ledger, the number of lines in the earlier ones.
    bases: Vec<u32>,
    /// Each distinct line of each directory, as its ledger's base plus its index. Only a detailed match has it.
    all_lines: Option<HashTable<u32>>,
    hasher: foldhash::fast::RandomState,
}

impl<'l> LineMatcher<'l> {
    /// Lines with an `ignored` digest count as blank.
    pub fn new(ledgers: &'l [SealedLedger], ignored: &'l HashSet<Digest>) -> Result<Self, Error> {
        let (mut by_first_line, mut bases, mut total) = (HashMap::<_, Vec<_>>::default(), Vec::new(), 0_u32);
        for (ledger_index, ledger) in (0..).zip(ledgers) {
            ledger.digests.first().inspect(|&&first| by_first_line.entry(first).or_default().push(ledger_index));
            bases.push(total);
            total = (u32::try_from(ledger.digests.len()).ok().and_then(|count| total.checked_add(count)))
                .ok_or_else(|| Error::Refused("the seal exceeds the limit of 4 billion lines".to_owned()))?;
        }
        Ok(Self { ledgers, ignored, by_first_line, bases, all_lines: None, hasher: Default::default() })
    }

    /// Returns `None` unless each file starts with a whole ledger, is a copy of the start of one, or is new, and
    /// each ledger is in some file. That is the usual case, and needs no index of all lines.
    pub fn match_whole_ledgers(&self, files: &[File]) -> Result<Option<Vec<SealedPrefix>>, Error> {
        let mut is_found: Vec<_> = self.ledgers.iter().map(|ledger| ledger.digests.is_empty()).collect();
        let mut find_prefix = |FileMatch { chains, unknown_lines, unknown_count, .. }| {
            let next_line = unknown_lines.first().map(|line| line.number);
            let prefix = SealedPrefix { next_line, unsealed_count: unknown_count, ..SealedPrefix::default() };
            let [chain] = chains[..] else { return chains.is_empty().then_some(prefix) };
            let ledger_index = chain.first.ledger_index;
            let is_whole = chain.count as usize == self.ledgers[ledger_index as usize].digests.len();
            is_found[ledger_index as usize] |= is_whole;
            let is_regular = next_line.is_none_or(|next_line| is_whole && next_line > chain.first_line);
            is_regular.then_some(SealedPrefix {
                anchor: Some(chain.last),
                ledger_index: is_whole.then_some(ledger_index),
                ..prefix
            })
        };
        let prefixes: Option<Vec<_>> = self.match_files(files)?.into_iter().map(&mut find_prefix).collect();
        Ok(prefixes.filter(|_| is_found.iter().all(|&is_found| is_found)))
    }

    /// The detailed match, which finds a sealed line anywhere in its directory.
    pub fn match_any_lines(&mut self, files: &[File]) -> Result<Vec<FileMatch>, Error> {
        let mut table = HashTable::with_capacity(self.ledgers.iter().map(|ledger| ledger.digests.len()).sum());
        for (ledger, &base) in self.ledgers.iter().zip(&self.bases) {
            for (id, digest) in (base..).zip(&ledger.digests) {
                let is_equal = |&other: &u32| self.is_line(self.resolve(other), ledger.top_directory(), digest);
                let rehash =
                    |&other: &u32| self.hasher.hash_one(self.get_digest(self.resolve(other)).expect("ids are valid"));
                table.entry(self.hasher.hash_one(digest), is_equal, rehash).or_insert(id);
            }
        }
        self.all_lines = Some(table);
        self.match_files(files)
    }

    fn match_files(&self, files: &[File]) -> Result<Vec<FileMatch>, Error> {
        let map = |parser: &mut Parser, file: &File, line: RawLine<'_>| {
            let digest = Digest::from_bytes(line.bytes);
            let run_id = self.all_lines.as_ref().and_then(|_| find_run_id(parser, file, line));
            (self.ignored.is_empty() || !self.ignored.contains(&digest)).then_some((digest, run_id))
        };
        let sources = files.iter().map(|file| Source::new(file, (file, FileMatch::default())));
        let folded = fold_lines(sources, map, |(file, state), lines| {
            lines.into_iter().for_each(|line| self.add_line(file, state, line));
            ControlFlow::Continue(())
        })?;
        Ok(folded.into_iter().map(|folded| folded.state.1).collect())
    }

    #[inline]
    fn add_line(&self, file: &File, state: &mut FileMatch, line: MappedLine<(Digest, Option<RunId>)>) {
        let MappedLine { number, offset, value: (digest, run_id) } = line;
        let (last, is_detailed) = (Anchor { offset, digest }, self.all_lines.is_some());
        let next =
            state.chains.last().map(Chain::next_sealed_line).filter(|&next| self.get_digest(next) == Some(&digest));
        // In a detailed match, the line numbers of a chain are consecutive too.
        if let (Some(_), Some(chain)) = (next, state.chains.last_mut())
            && state.follows_chain
            && (!is_detailed || number == chain.first_line + u64::from(chain.count))
        {
            (chain.count, chain.last) = (chain.count + 1, last);
        } else if let Some(first) = next.or_else(|| self.find_line(file, &digest)) {
            if let Some(previous) = state.chains.last_mut().filter(|_| next.is_none()) {
                self.prefer_adjacent_lines(previous, first);
            }
            state.chains.push(Chain { first, count: 1, first_line: number, last });
            state.follows_chain = true;
        } else {
            if is_detailed || state.unknown_lines.is_empty() {
                state.unknown_lines.push(UnknownLine {
                    number,
                    digest_prefix: get_digest_prefix(&digest),
                    run_id: run_id.into(),
                });
            }
            (state.unknown_count, state.follows_chain) = (state.unknown_count + 1, false);
        }
    }

    /// Equal lines, such as torn ones, may be sealed several times. If those just before `next` equal `chain`, it
    /// becomes them.
    fn prefer_adjacent_lines(&self, chain: &mut Chain, next: SealedLine) {
        let get_digests = |first: SealedLine| {
            &self.ledgers[first.ledger_index as usize].digests[first.index as usize..][..chain.count as usize]
        };
        if let Some(first) = next.index.checked_sub(chain.count).map(|index| SealedLine { index, ..next })
            && get_digests(first) == get_digests(chain.first)
        {
            chain.first = first;
        }
    }

    /// A line in another directory would be hidden from some readers, so it does not count.
    fn find_line(&self, file: &File, digest: &Digest) -> Option<SealedLine> {
        let is_match = |line: SealedLine| self.is_line(line, file.top_directory(), digest);
        let first_lines = self
            .by_first_line
            .get(digest)
            .into_iter()
            .flatten()
            .map(|&ledger_index| SealedLine { ledger_index, index: 0 });
        let has_other_name = |line: &SealedLine| self.ledgers[line.ledger_index as usize].name != file.name;
        first_lines.filter(|&line| is_match(line)).min_by_key(has_other_name).or_else(|| {
            let id = self.all_lines.as_ref()?.find(self.hasher.hash_one(digest), |&id| is_match(self.resolve(id)))?;
            Some(self.resolve(*id))
        })
    }

    fn is_line(&self, line: SealedLine, directory: &str, digest: &Digest) -> bool {
        self.get_digest(line) == Some(digest) && self.ledgers[line.ledger_index as usize].top_directory() == directory
    }

    #[inline]
    fn get_digest(&self, line: SealedLine) -> Option<&Digest> {
        self.ledgers[line.ledger_index as usize].digests.get(line.index as usize)
    }

    fn resolve(&self, id: u32) -> SealedLine {
        let ledger_index = self.bases.partition_point(|&base| base <= id) - 1;
        SealedLine { ledger_index: ledger_index as u32, index: id - self.bases[ledger_index] }
    }
}
