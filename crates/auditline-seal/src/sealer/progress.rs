//! How far each file is sealed, and whether anything but appends has happened since.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use auditline::Digest;
use auditline_evidence::Evidence;
use auditline_evidence::discovery::{File, FileKey, ObjectFile};
use foldhash::{HashMap, HashSet};

use crate::error::Error;
use crate::lines::{DURABLE_DIRECTORIES, list_files};
use crate::log::{LogContents, LogEnd};
use crate::platform::FileStamp;
use crate::store::{CHECKPOINT, LOG, Store};
use crate::verification::{Anchor, SealedPrefix};

/// The budget for verifying everything again grows by this, and by the appended bytes, in each round.
const VERIFICATION_BYTES_PER_ROUND: u64 = 1 << 20;
/// Opening a file costs about as much as hashing this.
const BYTES_PER_FILE: u64 = 16 << 10;
/// Some file systems store times to 2 seconds, so a younger directory may change again without a new time.
const TIME_RESOLUTION: Duration = Duration::from_secs(3);
/// An append updates a file's time before its size.
const APPEND_DURATION: Duration = Duration::from_millis(20);

pub struct Listing {
    pub evidence: Evidence,
    /// `None` if a directory was modified too recently for its stamp to show a further change.
    directories: Option<Vec<(PathBuf, Option<FileStamp>)>>,
}

impl Listing {
    pub fn read(root: &Path, lists_objects: bool) -> Result<Self, Error> {
        let settled_before = SystemTime::now() - TIME_RESOLUTION;
        let evidence = list_files(root, DURABLE_DIRECTORIES, lists_objects)?;
        let parents = evidence.files.iter().filter_map(|file| file.path.parent()).map(Path::to_owned);
        let paths: BTreeSet<_> = parents.chain(DURABLE_DIRECTORIES.iter().map(|name| root.join(name))).collect();
        let stamp_directory = |path: PathBuf| match FileStamp::read(&path).ok() {
            Some(stamp) if stamp.modified_at >= settled_before => None,
            stamp => Some((path, stamp)),
        };
        Ok(Self { evidence, directories: paths.into_iter().map(stamp_directory).collect() })
    }

    fn is_current(&self) -> bool {
        self.directories.as_ref().is_some_and(|it| it.iter().all(|(path, stamp)| FileStamp::read(path).ok() == *stamp))
    }
}

/// How far one file is sealed.
#[derive(Clone, Debug, Default)]
pub struct FileCursor {
    pub anchor: Option<Anchor>,
    /// The ledger that the file continues, and the ledger's length at the anchor.
    pub ledger: Option<(u32, u64)>,
    /// The number of ledgers with which the file has been compared.
    pub compared_ledger_count: u32,
    /// Whether it ended inside a ledger, as a copy in progress does. What it gains may be sealed already.
    pub is_partial_copy: bool,
    pub has_unread_bytes: bool,
    /// Why its end is not sealed.
    pub skip_cause: Option<&'static str>,
    /// Its path and stamp before it was last read.
    seen: Option<(PathBuf, FileStamp)>,
}

#[derive(Default)]
pub struct LedgerTable {
    pub ids: Vec<u32>,
    pub lengths: Vec<u64>,
    /// The last ledger that starts with a line.
    pub by_first_line: HashMap<Digest, u32>,
}

#[derive(Default)]
pub struct UnsealedObjects {
    pub valid: Vec<ObjectFile>,
    /// The names of those whose content does not have their digest.
    pub damaged: Vec<String>,
}

pub struct Progress {
    pub log_end: LogEnd,
    pub listing: Listing,
    /// Parallel to the files of `listing`.
    pub cursors: Vec<FileCursor>,
    pub ledgers: LedgerTable,
    pub pending_removals: HashSet<Digest>,
    pub objects: UnsealedObjects,
    seal_stamps: [FileStamp; 2],
    /// The bytes that remain to be earned before everything is verified again.
    verification_debt: u64,
}

impl Progress {
    /// No line counts as sealed until [`set_prefixes`](Self::set_prefixes).
    pub fn new(store: Store<'_>, log: &LogContents, listing: Listing) -> Result<Self, Error> {
        let ledgers = &log.index.ledgers;
        let by_first_line =
            ledgers.iter().zip(0..).filter_map(|(it, index)| Some((*it.digests.first()?, index))).collect();
        let create_cursor = |file: &File| FileCursor {
            compared_ledger_count: ledgers.len() as u32,
            has_unread_bytes: true,
            seen: FileStamp::read(&file.path).ok().map(|stamp| (file.path.clone(), stamp)),
            ..FileCursor::default()
        };
        let evidence = &listing.evidence;
        let file_count = (evidence.files.len() + evidence.trees[0].objects.len()) as u64;
        Ok(Self {
            log_end: log.end.clone(),
            cursors: evidence.files.iter().map(create_cursor).collect(),
            ledgers: LedgerTable {
                ids: ledgers.iter().map(|ledger| ledger.id).collect(),
                lengths: ledgers.iter().map(|it| it.digests.len() as u64).collect(),
                by_first_line,
            },
            pending_removals: log.index.pending_removals.clone(),
            objects: UnsealedObjects::default(),
            seal_stamps: read_seal_stamps(store)?,
            verification_debt: evidence.size() + log.end.length + file_count * BYTES_PER_FILE,
            listing,
        })
    }

    pub fn set_prefixes(&mut self, prefixes: &[SealedPrefix]) {
        for (cursor, prefix) in self.cursors.iter_mut().zip(prefixes) {
            cursor.ledger = prefix.ledger_index.map(|index| (index, self.ledgers.lengths[index as usize]));
            cursor.is_partial_copy = prefix.anchor.is_some() && cursor.ledger.is_none() && prefix.unsealed_count == 0;
            (cursor.anchor, cursor.has_unread_bytes) =
                (prefix.anchor, prefix.unsealed_count > 0 || prefix.anchor.is_none());
        }
    }

    pub fn set_log_end(&mut self, store: Store<'_>, log_end: LogEnd) -> Result<(), Error> {
        (self.log_end, self.seal_stamps) = (log_end, read_seal_stamps(store)?);
        Ok(())
    }

    pub fn list_skipped_files(&self) -> Vec<(String, String)> {
        let evidence = &self.listing.evidence;
        let skipped = evidence.trees[0].skipped.iter().filter(|entry| entry.reason.may_hold_evidence());
        let incomplete = evidence
            .files
            .iter()
            .zip(&self.cursors)
            .filter_map(|(file, cursor)| Some((&file.name, cursor.skip_cause?)));
        let damaged = self.objects.damaged.iter().map(|name| (name, "its content does not have its digest"));
        (skipped.map(|entry| (entry.name.clone(), entry.reason.to_string())))
            .chain(incomplete.chain(damaged).map(|(name, cause)| (name.clone(), cause.to_owned())))
            .collect()
    }

    /// Marks the files that have grown. Returns `None` if everything has to be verified again.
    pub fn update(mut self, store: Store<'_>) -> Result<Option<Self>, Error> {
        if read_seal_stamps(store).ok() != Some(self.seal_stamps)
            || (!self.listing.is_current() && !self.list_again(store)?)
        {
            return Ok(None);
        }
        let mut earned_bytes = VERIFICATION_BYTES_PER_ROUND;
        for (file, cursor) in self.listing.evidence.files.iter().zip(&mut self.cursors) {
            let Some(appended_bytes) = cursor.measure_appended_bytes(file) else { return Ok(None) };
            earned_bytes += appended_bytes;
        }
        Ok(self.verification_debt.checked_sub(earned_bytes).map(|verification_debt| Self { verification_debt, ..self }))
    }

    /// Returns false if a file with sealed lines is gone.
    fn list_again(&mut self, store: Store<'_>) -> Result<bool, Error> {
        let earlier = std::mem::replace(&mut self.listing, Listing::read(store.root, false)?);
        let mut cursors: HashMap<Option<FileKey>, _> =
            earlier.evidence.files.iter().map(File::key).zip(self.cursors.drain(..)).collect();
        self.cursors =
            self.listing.evidence.files.iter().map(|file| cursors.remove(&file.key()).unwrap_or_default()).collect();
        Ok(cursors.values().all(|cursor| cursor.anchor.is_none()))
    }
}

impl FileCursor {
    /// Records the file's stamp. Returns `None` if its sealed lines may have changed.
    fn measure_appended_bytes(&mut self, file: &File) -> Option<u64> {
        let read_stamp = || FileStamp::read(&file.path).ok().filter(|stamp| Some(stamp.key) == file.key());
        let mut stamp = read_stamp()?;
        let mut earlier_size = 0;
        if let Some((path, earlier)) = &self.seen {
            if stamp == *earlier {
                return Some(0);
            }
            let is_only_renamed =
                *path != file.path && (stamp.size, stamp.modified_at) == (earlier.size, earlier.modified_at);
            if self.anchor.is_some() && stamp.size <= earlier.size && !is_only_renamed {
                std::thread::sleep(APPEND_DURATION);
                stamp = read_stamp().filter(|later| later.size > earlier.size)?;
            }
            earlier_size = earlier.size;
        }
        self.has_unread_bytes |= stamp.size != earlier_size || self.anchor.is_none();
        self.seen = Some((file.path.clone(), stamp));
        Some(stamp.size.saturating_sub(earlier_size))
    }
}

fn read_seal_stamps(store: Store<'_>) -> Result<[FileStamp; 2], Error> {
    let read = |name| FileStamp::read(&store.get_path(name)).map_err(Error::wrap("read", store.get_path(name)));
    Ok([read(LOG)?, read(CHECKPOINT)?])
}
