//! Groups summaries by run id.
//!
//! Entries are distributed over shards by run id as they are read. Each shard is then small enough to sort in a
//! core's cache, and the result does not depend on which thread read which line.

use std::sync::Mutex;

use auditline::RunId;
use auditline_util::lock;

use super::index::Index;
use super::position::LinePosition;
use crate::parallel::run_in_parallel;
use crate::summary::RecordSummary;

const SHARD_BITS: u32 = 8;
const SHARD_COUNT: usize = 1 << SHARD_BITS;
/// The capacity that a shard may reserve, which keeps it under the size from which `malloc` maps its own pages.
const MAX_INITIAL_CAPACITY: usize = 3000;
const ENTRIES_PER_THREAD: usize = 10_000;

/// One summary, with its run and its line.
#[derive(Clone, Copy, Debug)]
pub(crate) struct IndexEntry {
    pub run_id: RunId,
    pub position: LinePosition,
    pub summary: RecordSummary,
}

pub(super) struct Shards(Box<[Vec<IndexEntry>; SHARD_COUNT]>);

impl Shards {
    /// Reserves one thread's space for a scan of about `entry_count` entries, since growing a shard copies it. A much
    /// larger scan reserves nothing: it would outgrow the space, and then have a higher peak of memory.
    pub fn with_capacity(entry_count: usize) -> Self {
        let capacity = entry_count / SHARD_COUNT;
        let capacity = if capacity > 2 * MAX_INITIAL_CAPACITY { 0 } else { capacity.min(MAX_INITIAL_CAPACITY) };
        Self(Box::new(std::array::from_fn(|_| Vec::with_capacity(capacity))))
    }

    /// Nearly every store misses the cache. In one loop, the misses overlap.
    pub fn extend(&mut self, entries: impl Iterator<Item = IndexEntry>) {
        entries.for_each(|entry| self.0[(hash_run_id(entry.run_id) >> (64 - SHARD_BITS)) as usize].push(entry));
    }
}

pub(crate) struct Join(pub(super) Vec<Shards>);

impl Join {
    /// Calls `visit` with the entries of each run, sorted by role, file and line. Runs are visited in no defined
    /// order, on several threads. Returns each thread's state. Shards are freed as they are visited.
    pub fn visit_runs<S: Send>(
        mut self,
        index: &Index<'_>,
        create_state: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, &[IndexEntry]) + Sync,
    ) -> Vec<S> {
        let entry_count: usize = self.0.iter().flat_map(|shards| shards.0.iter()).map(Vec::len).sum();
        let take_shard = |shard: usize| self.0.iter_mut().map(|shards| std::mem::take(&mut shards.0[shard])).collect();
        let shards = Mutex::new((0..SHARD_COUNT).map::<Vec<_>, _>(take_shard));
        run_in_parallel(entry_count / ENTRIES_PER_THREAD, || {
            let (mut state, mut entries, mut bucket_ends) = (create_state(), Vec::new(), Vec::new());
            while let Some(parts) = { lock(&shards).next() } {
                partition(&parts, &mut bucket_ends, &mut entries);
                drop(parts);
                let mut start = 0;
                for &end in &bucket_ends {
                    let bucket = &mut entries[std::mem::replace(&mut start, end)..end];
                    bucket.sort_unstable_by(|a, b| {
                        let by_line = || index.file_line(a.position).cmp(&index.file_line(b.position));
                        (a.run_id, a.summary.role()).cmp(&(b.run_id, b.summary.role())).then_with(by_line)
                    });
                    bucket.chunk_by(|a, b| a.run_id == b.run_id).for_each(|run| visit(&mut state, run));
                }
            }
            state
        })
    }
}

fn hash_run_id(run_id: RunId) -> u64 {
    (run_id.suffix() ^ run_id.started_at().unix_micros() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A counting sort of one shard into `entries`, by the next bits of the hash. A bucket then holds about one run.
fn partition(parts: &[Vec<IndexEntry>], bucket_ends: &mut Vec<usize>, entries: &mut Vec<IndexEntry>) {
    let entry_count: usize = parts.iter().map(Vec::len).sum();
    let bucket_count = entry_count as u64 / 2 + 1;
    let get_bucket =
        |entry: &IndexEntry| (((hash_run_id(entry.run_id) << SHARD_BITS >> 32) * bucket_count) >> 32) as usize;
    bucket_ends.clear();
    bucket_ends.resize(bucket_count as usize, 0);
    parts.iter().flatten().for_each(|entry| bucket_ends[get_bucket(entry)] += 1);
    bucket_ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    if let Some(&filler) = parts.iter().flatten().next() {
        entries.resize(entry_count, filler);
    }
    for entry in parts.iter().flatten() {
        let end = &mut bucket_ends[get_bucket(entry)];
        entries[*end] = *entry;
        *end += 1;
    }
}
