//! The ledgers of one evidence root.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use auditline_util::lock;

use super::cache::LedgerCache;
use super::definition_index::DefinitionIndex;
use super::error::WriteError;
use super::held::HeldEvents;
use super::ledger::Ledger;
use super::quota::LedgerQuota;
use crate::layout::{AUDIT_DIR, LEDGER_SUFFIX, OVERFLOW_LEDGER_STEM, ledger_file_name};

/// The maximum number of attempts to reopen a ledger during one append.
const MAX_REOPENS: usize = 16;

/// The limit on a line that is copied to share a write with others.
const MAX_COMBINED_LINE_BYTES: usize = 64 << 10;

/// When records are synced to disk. In every mode, other processes can read them immediately.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Syncing {
    /// Before each step returns. Concurrent callers share one sync.
    #[default]
    EachRecord,
    /// In [`Run::sync`](crate::Run::sync) and [`Writer::sync`](crate::Writer::sync), so that one thread can share a sync among many runs.
    OnRequest,
    /// When the operating system flushes its cache. A power failure may lose the latest records.
    Never,
}

pub(super) struct Tree {
    pub root: PathBuf,
    pub syncing: Syncing,
    pub held_events: HeldEvents,
    pub cache: LedgerCache,
    pub definitions: Mutex<DefinitionIndex>,
    quota: Mutex<LedgerQuota>,
}

/// A handle for syncing an appended line. It does not keep the file open: a ledger is synced when it is closed.
pub(super) struct AppendedLine {
    ledger: Arc<Ledger>,
    line: u64,
}

impl AppendedLine {
    pub(super) fn sync(&self) -> Result<(), WriteError> {
        self.ledger.sync_through(self.line)
    }
}

/// Records that are written and not yet synced. One thread can collect many, so that they share a sync.
#[must_use = "the records are not synced until `wait` is called"]
pub struct PendingSync(pub(super) Vec<AppendedLine>);

impl PendingSync {
    /// Blocks until the records are synced.
    pub fn wait(self) -> Result<(), WriteError> {
        self.0.iter().try_for_each(AppendedLine::sync)
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.retry_held_events().ok();
    }
}

impl Tree {
    pub(super) fn new(root: PathBuf, syncing: Syncing) -> Self {
        let cache = LedgerCache::new(syncing != Syncing::Never);
        Self {
            root,
            syncing,
            held_events: HeldEvents::default(),
            cache,
            definitions: Mutex::default(),
            quota: Mutex::default(),
        }
    }

    pub(super) fn is_durable(&self) -> bool {
        self.syncing != Syncing::Never
    }

    /// Returns the path, relative to the root, of the ledger for a new run of `tool`.
    pub(super) fn select_ledger(&self, tool: &str) -> Result<String, WriteError> {
        let name = [AUDIT_DIR, "/", &ledger_file_name(tool)].concat();
        let reserve_ledger = || lock(&self.quota).try_reserve(&self.root.join(AUDIT_DIR));
        let has_own_ledger = self.cache.get(&name).is_some()
            // If the lookup fails, the append reports the cause.
            || self.root.join(&name).try_exists().unwrap_or(true)
            || self.cache.retry_on_descriptor_shortage(reserve_ledger)?;
        Ok(if has_own_ledger { name } else { format!("{AUDIT_DIR}/{OVERFLOW_LEDGER_STEM}{LEDGER_SUFFIX}") })
    }

    /// Appends `line` to the file at the path `name`, relative to the root, after that file's held events.
    ///
    /// No run can therefore start in a ledger that has held events, which bounds their number.
    pub(super) fn append(&self, name: &str, line: &str) -> Result<AppendedLine, WriteError> {
        if self.held_events.count() > 0 {
            let (appended_lines, mut errors) = self.append_held_events();
            // A failure concerns other runs, and `Tree::sync` reports it.
            appended_lines.iter().for_each(|appended_line| drop(self.sync_if_required(appended_line)));
            errors.remove(name).map_or(Ok(()), Err)?;
        }
        if self.syncing == Syncing::EachRecord && line.len() <= MAX_COMBINED_LINE_BYTES {
            let ledger = self.cache.get_or_open(&self.root, name)?;
            if let Some(line) = ledger.append_in_group(line.as_bytes()) {
                return Ok(AppendedLine { ledger, line });
            }
        }
        self.append_line(name, line)
    }

    /// Like [`append`](Self::append) for each of `lines`, with one write unless that fails. Calls `report` with each
    /// result.
    pub(super) fn append_all<'l>(
        &self,
        name: &str,
        mut lines: impl ExactSizeIterator<Item = &'l str> + Clone,
        mut report: impl FnMut(Result<AppendedLine, WriteError>),
    ) {
        if lines.len() > 1
            && self.held_events.count() == 0
            && lines.clone().all(|line| line.len() <= MAX_COMBINED_LINE_BYTES)
            && let Ok(ledger) = self.cache.get_or_open(&self.root, name)
        {
            let line_numbers = ledger.append_lines(Vec::from_iter(lines.clone()).concat().as_bytes());
            for (line, _) in line_numbers.unwrap_or_default().zip(&mut lines) {
                report(Ok(AppendedLine { ledger: Arc::clone(&ledger), line }));
            }
        }
        lines.for_each(|line| report(self.append(name, line)));
    }

    pub(super) fn retry_held_events(&self) -> Result<(), WriteError> {
        if self.held_events.count() == 0 {
            return Ok(());
        }
        let (appended_lines, errors) = self.append_held_events();
        let sync_results = appended_lines.iter().filter(|_| self.is_durable()).map(AppendedLine::sync);
        let sync_result = sync_results.fold(Ok(()), Result::and);
        errors.into_values().next().map_or(sync_result, Err)
    }

    fn append_held_events(&self) -> (Vec<AppendedLine>, BTreeMap<String, WriteError>) {
        let mut appended_lines = Vec::new();
        let errors =
            self.held_events.retry(|name, line| self.append_line(name, line).map(|it| appended_lines.push(it)));
        (appended_lines, errors)
    }

    fn append_line(&self, name: &str, line: &str) -> Result<AppendedLine, WriteError> {
        for _ in 0..MAX_REOPENS {
            let ledger = self.cache.get_or_open(&self.root, name)?;
            match ledger.append(line.as_bytes())? {
                Some(line) => return Ok(AppendedLine { ledger, line }),
                None => self.cache.invalidate(name, &ledger),
            }
        }
        let cause = format!("the file was renamed, deleted or closed on each of {MAX_REOPENS} attempts to reopen it");
        Err(WriteError::wrap("append to", &self.root.join(name))(io::Error::other(cause)))
    }

    /// Syncs `appended_line` if the mode is [`Syncing::EachRecord`].
    pub(super) fn sync_if_required(&self, appended_line: &AppendedLine) -> Result<(), WriteError> {
        if self.syncing == Syncing::EachRecord { appended_line.sync() } else { Ok(()) }
    }

    pub(super) fn sync(&self) -> Result<(), WriteError> {
        self.retry_held_events().and(self.cache.sync())
    }
}
