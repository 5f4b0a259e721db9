//! Appends entries, and signs them.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

use auditline::Timestamp;
use auditline_util::sync_file_data;

use crate::error::Error;
use crate::format::merkle::{Frontier, hash_leaf};
use crate::format::{Checkpoint, Entry, LOG_HEADER, SigningKey, TreeHead};
use crate::platform::{generate_random_bytes, open_regular_file};
use crate::store::{CHECKPOINT, LOG, Store};

const FLUSH_BYTES: usize = 1 << 20;

/// The signed end of a log.
#[derive(Clone, Debug)]
pub struct LogEnd {
    pub checkpoint: Checkpoint,
    pub frontier: Frontier,
    /// The number of bytes that the checkpoint covers.
    pub length: u64,
}

/// What is appended and not committed is ignored by readers, and discarded by the next writer.
pub struct LogWriter<'r> {
    store: Store<'r>,
    file: File,
    end: LogEnd,
    buffer: Vec<u8>,
    /// The first write error, which `commit` returns.
    result: io::Result<()>,
}

impl<'r> LogWriter<'r> {
    /// Creates a seal whose only entry is `key`.
    pub fn create_seal(store: Store<'_>, key: &SigningKey) -> Result<Checkpoint, Error> {
        let (verifier, mut entry) = (key.verifier_key(), Vec::new());
        Entry::Key(&verifier.to_string()).encode(&mut entry);
        store.replace(LOG, |out| out.write_all(&[LOG_HEADER, &entry].concat()))?;
        // One key may seal many trees, and two logs must never share an origin.
        let origin = format!("{}/{:016x}", verifier.name(), u64::from_be_bytes(generate_random_bytes()));
        write_checkpoint(store, TreeHead { origin, size: 1, root: hash_leaf(&entry) }, key)
    }

    /// The caller holds the writer lock.
    pub fn open(store: Store<'r>, end: LogEnd) -> Result<Self, Error> {
        let path = store.get_path(LOG);
        let open = || {
            let mut file = open_regular_file(File::options().write(true), &path)?;
            if file.metadata()?.len() > end.length {
                file.set_len(end.length)?;
            }
            file.seek(SeekFrom::Start(end.length)).map(|_| file)
        };
        let file = open().map_err(Error::wrap("write", &path))?;
        Ok(Self { store, file, end, buffer: Vec::new(), result: Ok(()) })
    }

    pub fn has_new_entries(&self) -> bool {
        self.end.frontier.size() > self.end.checkpoint.head().size
    }

    #[inline]
    pub fn append(&mut self, entry: &Entry<'_>) {
        let start = self.buffer.len();
        entry.encode(&mut self.buffer);
        self.end.frontier.push(hash_leaf(&self.buffer[start..]));
        if self.buffer.len() >= FLUSH_BYTES {
            self.flush();
        }
    }

    fn flush(&mut self) {
        if self.result.is_ok() {
            self.result = self.file.write_all(&self.buffer);
        }
        self.end.length += self.buffer.len() as u64;
        self.buffer.clear();
    }

    /// Appends the time, syncs the log, and only then signs it. The caller has synced the evidence.
    pub fn commit(mut self, key: &SigningKey) -> Result<LogEnd, Error> {
        self.append(&Entry::Time(Timestamp::now()));
        self.flush();
        let Self { store, file, end, result, .. } = self;
        result.and_then(|()| sync_file_data(&file)).map_err(Error::wrap("write", store.get_path(LOG)))?;
        let origin = end.checkpoint.head().origin.clone();
        let head = TreeHead { origin, size: end.frontier.size(), root: end.frontier.compute_root() };
        Ok(LogEnd { checkpoint: write_checkpoint(store, head, key)?, ..end })
    }
}

fn write_checkpoint(store: Store<'_>, head: TreeHead, key: &SigningKey) -> Result<Checkpoint, Error> {
    let checkpoint = Checkpoint::sign(head, key);
    store.replace(CHECKPOINT, |out| write!(out, "{checkpoint}")).map(|()| checkpoint)
}
