use auditline::read::{Entry, LineEnd, Parser};

use super::batch::build_evidence;
use super::pending::PendingRuns;
use super::seed::{SeedCollector, hash_bytes};
use super::tail::Tail;
use crate::catalog::{Catalog, Detail, LoadedRun};
use crate::discovery::{Evidence, Tree};
use crate::error::Error;
use crate::location::Unread;
use crate::selection::Filter;

/// Reports each run that ends after the follower's start, and each run that stays open for a second.
pub struct Follower {
    filter: Filter,
    tail: Tail,
    runs: PendingRuns,
    /// The hashes of the invalid lines and of the unread files that were reported.
    reported_faults: foldhash::HashSet<u64>,
}

impl Follower {
    /// Returns the catalog of the existing runs, and a follower for the rest. Each tree of `evidence` must be a root.
    pub fn start<'e>(evidence: &'e Evidence, filter: &Filter) -> Result<(Catalog<'e>, Self), Error> {
        if let Some(tree) = evidence.trees.iter().find(|tree| !tree.is_root) {
            return Err(Error::NotARoot(tree.path.clone()));
        }
        let (catalog, seed) = Catalog::read_with(evidence, filter, Detail::Durable, SeedCollector::default())?;
        let seed = seed?;
        let (tail, reported_faults) =
            (Tail::new(evidence, seed.positions), seed.invalid_line_hashes.into_iter().collect());
        Ok((catalog, Self { filter: filter.clone(), tail, runs: seed.runs, reported_faults }))
    }

    /// Reads what is new, and calls `visit` with each matching run to report, in time order. `is_final` also reports the
    /// runs that have only just started. Returns the lines and files that newly cannot be read.
    pub fn poll<E: From<Error>>(
        &mut self,
        is_final: bool,
        mut visit: impl FnMut(&LoadedRun<'_>) -> Result<(), E>,
    ) -> Result<Vec<Unread>, E> {
        let mut unread = Vec::new();
        let mut trees = self.read_new_lines(&mut unread)?;
        let terminated = self.runs.list_terminated();
        // A run's other records precede its terminal event, but may be in a file that was read earlier.
        if !terminated.is_empty() {
            trees = self.read_new_lines(&mut unread)?;
        }
        let mut reportable = self.runs.take_reportable(&terminated, is_final);
        if !reportable.is_empty() {
            let evidence = build_evidence(&reportable, trees);
            let catalog = Catalog::read(&evidence, &self.filter, Detail::Durable)?;
            let mut loader = catalog.create_loader();
            for summary in catalog.runs() {
                let mut run = loader.load(summary)?;
                let location = reportable.remove(&run.id).and_then(|pending| pending.location);
                run.records[0].location = location.expect("a reportable run has a tool event");
                visit(&run)?;
            }
        }
        Ok(unread)
    }

    fn read_new_lines(&mut self, unread: &mut Vec<Unread>) -> Result<Vec<Tree>, Error> {
        let mut parser = Parser::default();
        let (trees, unread_files) = self.tail.read(self.filter.grep.is_some(), |raw, kind, location| {
            let cause = match parser.parse(raw, kind) {
                Entry::Record(record) => return self.runs.add_record(&record, location),
                // The rest of the line may not be written yet.
                _ if raw.end == LineEnd::EndOfInput => return,
                Entry::Unsupported(unsupported) => unsupported.to_string(),
                Entry::Fault(fault) => fault.to_string(),
            };
            if self.reported_faults.insert(hash_bytes(raw.bytes)) {
                unread.push(Unread { location: location.into_owned(), cause });
            }
        })?;
        unread.extend(
            unread_files.into_iter().filter(|it| self.reported_faults.insert(hash_bytes(it.to_string().as_bytes()))),
        );
        Ok(trees)
    }
}
