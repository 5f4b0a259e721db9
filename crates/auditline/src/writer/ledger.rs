//! One ledger file, shared by threads: appends and group commit.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use auditline_util::{FileStatus, lock, sync_directory, sync_file_data};

use super::appender::Appender;
use super::error::WriteError;
use super::group_commit::GroupCommit;
use crate::platform;

/// A closed ledger has no file descriptor, but still reports which of its lines were synced.
pub(super) struct Ledger {
    pub path: PathBuf,
    /// `None` after `close` or a failed sync. The mutex also serializes this process's threads, which the file lock
    /// does not.
    appender: Mutex<Option<Appender>>,
    line_count: AtomicU64,
    sync_state: Mutex<SyncState>,
    group_commit: GroupCommit,
}

#[derive(Default)]
struct SyncState {
    /// `None` after `close`.
    file: Option<Arc<File>>,
    synced_lines: u64,
    /// The first sync error. It is permanent: the OS may discard unsynced data, and a later sync could still
    /// succeed.
    failure: Option<(ErrorKind, String)>,
}

/// Creates `directory` and its missing parents, with owner-only permissions.
pub(super) fn create_directories(directory: &Path, is_durable: bool) -> io::Result<()> {
    let missing: Vec<_> = directory.ancestors().take_while(|directory| !directory.is_dir()).collect();
    for directory in missing.into_iter().rev() {
        match platform::create_private_dir(directory) {
            Err(_) if directory.is_dir() => {}
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Err(ErrorKind::NotADirectory.into()),
            created => created?,
        }
        if is_durable {
            directory.parent().map(sync_directory).transpose()?;
        }
    }
    Ok(())
}

pub(super) fn check_regular_file(metadata: &Metadata) -> io::Result<()> {
    if metadata.is_file() { Ok(()) } else { Err(io::Error::other("the path is not a regular file")) }
}

impl Ledger {
    /// If `is_durable`, also syncs the parent directory, which the file's creator may not have done yet.
    pub(super) fn open(path: &Path, is_durable: bool) -> io::Result<Self> {
        path.parent().map(|directory| create_directories(directory, is_durable)).transpose()?;
        let file = Arc::new(platform::open_private_file(path)?);
        let status = FileStatus::from_file(&file, path)?;
        check_regular_file(&status.metadata)?;
        path.parent().filter(|_| is_durable).map(sync_directory).transpose()?;
        Ok(Self {
            path: path.to_owned(),
            appender: Mutex::new(Some(Appender::new(Arc::clone(&file), status.key))),
            line_count: 0.into(),
            sync_state: Mutex::new(SyncState { file: Some(file), ..SyncState::default() }),
            group_commit: GroupCommit::default(),
        })
    }

    /// Appends `line`, which must end in LF, and returns the number of lines that this ledger has appended.
    ///
    /// Returns `None` without writing if the ledger is closed, or its file was renamed or deleted.
    pub(super) fn append(&self, line: &[u8]) -> Result<Option<u64>, WriteError> {
        Ok(self.append_lines(line)?.next())
    }

    /// Like [`append`](Self::append), with one write for all `lines`. Returns the line numbers of the first ones,
    /// which were appended.
    pub(super) fn append_lines(&self, lines: &[u8]) -> Result<Range<u64>, WriteError> {
        let Some(appender) = &mut *lock(&self.appender) else { return Ok(0..0) };
        let count = appender.append(&self.path, lines).map_err(WriteError::wrap("append to", &self.path))?;
        let first = self.line_count.fetch_add(count, Ordering::Release) + 1;
        Ok(first..first + count)
    }

    /// Appends `line` together with those of concurrent callers, and attempts a sync, whose result `sync_through`
    /// reports. Returns `None` if `line` was not appended; `append` then gives the cause.
    pub(super) fn append_in_group(&self, line: &[u8]) -> Option<u64> {
        self.group_commit.join_group(Some(line), |lines| self.commit_lines(lines))
    }

    /// Makes every later `append` return `None`, syncs if `is_durable`, and closes the file.
    pub(super) fn close(&self, is_durable: bool) -> Result<(), WriteError> {
        *lock(&self.appender) = None;
        let result = if is_durable { self.sync_all() } else { Ok(()) };
        lock(&self.sync_state).file = None;
        result
    }

    /// Blocks until every line appended so far is synced.
    pub(super) fn sync_all(&self) -> Result<(), WriteError> {
        self.sync_through(self.line_count.load(Ordering::Acquire))
    }

    /// Blocks until line number `line` is synced. One thread's sync covers all lines appended before it began.
    pub(super) fn sync_through(&self, line: u64) -> Result<(), WriteError> {
        loop {
            let state = lock(&self.sync_state);
            if state.synced_lines >= line {
                return Ok(());
            } else if let Some((kind, message)) = &state.failure {
                return Err(WriteError::wrap("sync", &self.path)(io::Error::new(*kind, message.clone())));
            } else if state.file.is_none() {
                // Only a ledger that is not durable is closed with neither a sync nor a failure.
                return Ok(());
            }
            drop(state);
            self.group_commit.join_group(None, |lines| self.commit_lines(lines));
        }
    }

    /// Appends as many of `lines` as it can, and syncs the file. Only one thread at a time calls this.
    fn commit_lines(&self, lines: &[u8]) -> Range<u64> {
        let line_numbers = if lines.is_empty() { 0..0 } else { self.append_lines(lines).unwrap_or_default() };
        let line_count = self.line_count.load(Ordering::Acquire);
        let state = lock(&self.sync_state);
        let file = state.file.clone().filter(|_| state.synced_lines < line_count && state.failure.is_none());
        drop(state);
        let Some(file) = file else { return line_numbers };
        let result = sync_file_data(&file).inspect_err(|_| *lock(&self.appender) = None);
        drop(file);
        match result {
            Ok(()) => lock(&self.sync_state).synced_lines = line_count,
            Err(error) => lock(&self.sync_state).failure = Some((error.kind(), error.to_string())),
        }
        line_numbers
    }
}

#[cfg(all(test, unix))]
impl Ledger {
    /// Makes the next sync fail in the operating system.
    pub(super) fn inject_sync_failure(&self) {
        lock(&self.sync_state).file = Some(Arc::new(platform::open_unsyncable_file()));
    }

    /// Blocks every sync until the result is dropped.
    pub(super) fn block_sync(&self) -> impl Drop {
        lock(&self.sync_state)
    }
}
