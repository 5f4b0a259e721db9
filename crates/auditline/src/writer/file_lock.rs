//! The advisory lock that serializes the appends of different processes, with a bounded wait.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use crate::platform::{try_lock_file, unlock_file};

/// The wait after which a shared lock is accepted in place of an exclusive one.
const SHARED_FALLBACK_DELAY: Duration = Duration::from_millis(250);
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);
/// An attempt does not repeat the wait of one that failed less than this long ago, so waits do not add up.
const FAILURE_EXPIRY: Duration = Duration::from_secs(10);
const MIN_POLL_INTERVAL: Duration = Duration::from_micros(20);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LockMode {
    Exclusive,
    /// Another process holds a shared lock, so it only reads. `O_APPEND` keeps concurrent lines whole.
    Shared,
    /// The file system has no advisory locks.
    Unlocked,
}

/// Locks one file.
#[derive(Default)]
pub(super) struct FileLocker {
    /// If the previous attempt did not get the exclusive lock, when it ended and the wait that it has exhausted.
    last_failure: Option<(Instant, Duration)>,
}

impl FileLocker {
    /// Runs `operation` while `file` is locked.
    ///
    /// Fails with `TimedOut` if another process keeps an exclusive lock: it may be rewriting the file, which would
    /// discard a line appended without the lock.
    pub(super) fn with_lock<T>(
        &mut self,
        file: &File,
        operation: impl FnOnce(LockMode) -> io::Result<T>,
    ) -> io::Result<T> {
        let mode = self.acquire(file);
        self.last_failure = match mode {
            Ok(LockMode::Shared) => Some((Instant::now(), SHARED_FALLBACK_DELAY)),
            Err(_) => Some((Instant::now(), LOCK_TIMEOUT)),
            Ok(_) => None,
        };
        let result = operation(mode?);
        unlock_file(file);
        result
    }

    /// Polls, because `flock` has no timeout.
    fn acquire(&self, file: &File) -> io::Result<LockMode> {
        let (mut start, mut poll_interval) = (None, MIN_POLL_INTERVAL);
        loop {
            match try_lock_file(file) {
                Ok(()) => return Ok(LockMode::Exclusive),
                Err(TryLockError::Error(error)) if error.kind() != ErrorKind::Interrupted => {
                    return Ok(LockMode::Unlocked);
                }
                Err(_) => {}
            }
            let recent_failure = self.last_failure.filter(|(ended_at, _)| ended_at.elapsed() < FAILURE_EXPIRY);
            let exhausted_wait = recent_failure.map_or(Duration::ZERO, |(_, wait)| wait);
            let wait_time = start.get_or_insert_with(Instant::now).elapsed().max(exhausted_wait);
            // On Windows, a reader's shared lock would make the append fail.
            if cfg!(unix) && wait_time >= SHARED_FALLBACK_DELAY && file.try_lock_shared().is_ok() {
                return Ok(LockMode::Shared);
            } else if wait_time >= LOCK_TIMEOUT {
                let message = format!("another process has held an exclusive lock (flock) for over {LOCK_TIMEOUT:?}");
                return Err(io::Error::new(ErrorKind::TimedOut, message));
            }
            std::thread::sleep(poll_interval);
            poll_interval = MAX_POLL_INTERVAL.min(poll_interval * 2);
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn brief_exclusive_lock_is_awaited_after_a_shared_one() {
        let path = tempfile::NamedTempFile::new().unwrap();
        let (file, other, mut locker) = (path.reopen().unwrap(), path.reopen().unwrap(), FileLocker::default());
        other.lock_shared().unwrap();
        assert_eq!(locker.with_lock(&file, Ok).unwrap(), LockMode::Shared);
        other.lock().unwrap();
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(50));
            drop(other);
        });
        assert_ne!(locker.with_lock(&file, Ok).unwrap(), LockMode::Unlocked);
    }
}
