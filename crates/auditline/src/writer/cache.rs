//! The open ledgers of one evidence root, with LRU eviction.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use auditline_util::lock;

use super::error::WriteError;
use super::ledger::Ledger;
use crate::platform;

const MAX_OPEN_FILES: u64 = 128;

pub(super) struct LedgerCache {
    capacity: usize,
    is_durable: bool,
    /// Every append takes this lock, so it is never held during I/O.
    state: Mutex<CacheState>,
    /// Held while a ledger is opened, so that two threads do not open the same one.
    opening: Mutex<()>,
}

#[derive(Default)]
struct CacheState {
    /// Maps a path relative to the root to its ledger and the `use_count` at its last use.
    ledgers: HashMap<String, (Arc<Ledger>, u64)>,
    use_count: u64,
    /// Removed ledgers whose final sync has not ended. `sync` must still wait for them.
    closing: Vec<Arc<Ledger>>,
    /// The first failed final sync that `sync` has not reported.
    close_error: Option<WriteError>,
}

impl CacheState {
    fn remove(&mut self, name: &str) -> Option<Arc<Ledger>> {
        let (ledger, _) = self.ledgers.remove(name)?;
        self.closing.push(Arc::clone(&ledger));
        Some(ledger)
    }

    fn remove_least_recent(&mut self) -> Option<Arc<Ledger>> {
        let (name, _) = self.ledgers.iter().min_by_key(|(_, (_, last_use))| last_use)?;
        self.remove(&name.clone())
    }
}

impl LedgerCache {
    /// The cache uses at most a quarter of the process's file descriptors.
    pub(super) fn new(is_durable: bool) -> Self {
        let capacity = platform::get_descriptor_limit().map_or(MAX_OPEN_FILES, |limit| limit / 4);
        let capacity = capacity.clamp(1, MAX_OPEN_FILES) as usize;
        Self { capacity, is_durable, state: Mutex::default(), opening: Mutex::default() }
    }

    /// Returns the ledger at the path `name`, relative to the root, if it is open.
    pub(super) fn get(&self, name: &str) -> Option<Arc<Ledger>> {
        let state = &mut *lock(&self.state);
        let (ledger, last_use) = state.ledgers.get_mut(name)?;
        state.use_count += 1;
        *last_use = state.use_count;
        Some(Arc::clone(ledger))
    }

    pub(super) fn get_or_open(&self, root: &Path, name: &str) -> Result<Arc<Ledger>, WriteError> {
        self.get(name).map_or_else(|| self.retry_on_descriptor_shortage(|| self.open(root, name)), Ok)
    }

    fn open(&self, root: &Path, name: &str) -> Result<Arc<Ledger>, WriteError> {
        let opening = lock(&self.opening);
        if let Some(ledger) = self.get(name) {
            return Ok(ledger);
        }
        let path = root.join(name);
        let ledger = Arc::new(Ledger::open(&path, self.is_durable).map_err(WriteError::wrap("append to", &path))?);
        let mut state = lock(&self.state);
        let evicted = if state.ledgers.len() >= self.capacity { state.remove_least_recent() } else { None };
        state.use_count += 1;
        let entry = (Arc::clone(&ledger), state.use_count);
        state.ledgers.insert(name.to_owned(), entry);
        drop((state, opening));
        evicted.inspect(|evicted| self.close(evicted));
        Ok(ledger)
    }

    /// Calls `operation`, and closes one ledger and repeats it while it fails for lack of file descriptors.
    pub(super) fn retry_on_descriptor_shortage<T>(
        &self,
        mut operation: impl FnMut() -> Result<T, WriteError>,
    ) -> Result<T, WriteError> {
        loop {
            match operation() {
                Err(error) if error.is_descriptor_shortage() => {}
                result => return result,
            }
            let mut state = lock(&self.state);
            let evicted = state.remove_least_recent().or_else(|| state.closing.first().cloned());
            drop(state);
            // Another thread may have closed the last ledger since the failure.
            let Some(evicted) = evicted else { return operation() };
            self.close(&evicted);
        }
    }

    /// Closes `stale`, unless another thread has already replaced it as the ledger for `name`.
    pub(super) fn invalidate(&self, name: &str, stale: &Arc<Ledger>) {
        let mut state = lock(&self.state);
        if state.ledgers.get(name).is_some_and(|(ledger, _)| Arc::ptr_eq(ledger, stale)) {
            state.remove(name);
            drop(state);
            self.close(stale);
        }
    }

    fn close(&self, ledger: &Arc<Ledger>) {
        let result = ledger.close(self.is_durable);
        let mut state = lock(&self.state);
        state.closing.retain(|closing| !Arc::ptr_eq(closing, ledger));
        state.close_error = state.close_error.take().or(result.err());
    }

    /// Syncs every ledger, and returns the first error, including that of a ledger closed since the last call.
    pub(super) fn sync(&self) -> Result<(), WriteError> {
        let mut state = lock(&self.state);
        let close_result = state.close_error.take().map_or(Ok(()), Err);
        let ledgers: Vec<_> = state.ledgers.values().map(|(ledger, _)| ledger).chain(&state.closing).cloned().collect();
        drop(state);
        ledgers.iter().map(|ledger| ledger.sync_all()).fold(close_result, Result::and)
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::time::{Duration, Instant};

    use super::*;

    #[test]
    fn slow_eviction_sync_blocks_no_other_ledger_and_its_failure_is_reported() {
        let directory = tempfile::tempdir().unwrap();
        let cache = LedgerCache { capacity: 2, ..LedgerCache::new(true) };
        let open = |name| cache.get_or_open(directory.path(), name).unwrap();
        let [oldest, _] = ["a", "b"].map(open);
        oldest.append(b"{}\n").unwrap();
        oldest.inject_sync_failure();
        std::thread::scope(|scope| {
            let blocked_sync = oldest.block_sync();
            scope.spawn(|| open("c"));
            let deadline = Instant::now() + Duration::from_secs(30);
            while !cache.state.try_lock().is_ok_and(|state| state.closing.len() == 1)
                || cache.opening.try_lock().is_err()
            {
                assert!(Instant::now() < deadline, "the eviction holds a lock of the cache");
                std::thread::yield_now();
            }
            for name in ["b", "d"] {
                assert_eq!(open(name).append(b"{}\n").unwrap(), Some(1));
            }
            drop(blocked_sync);
            assert_eq!(cache.sync().unwrap_err().path(), oldest.path);
        });
    }
}
