//! One pass over the entries that a checkpoint covers.

use std::io::{self, ErrorKind};

use super::tree_hasher::TreeHasher;
use super::writer::LogEnd;
use crate::error::Error;
use crate::format::{Checkpoint, Entry, EntryReader, FormatError};
use crate::store::{CHECKPOINT, LOG, Store};
use crate::violation::{Violation, ViolationKind};

const MAX_CHECKPOINT_BYTES: u64 = 1 << 20;

pub(super) fn report_damage(file: &str, cause: impl std::fmt::Display) -> Error {
    Violation::for_file(ViolationKind::DamagedSeal, file, format!("the seal is damaged: {cause}")).into()
}

/// Reads the seal's checkpoint, without verifying it. `None` if the tree has no seal.
pub fn read_checkpoint(store: Store<'_>) -> Result<Option<Checkpoint>, Error> {
    // The first sealer writes a log of one entry, and then the checkpoint. So the log is examined first.
    let has_second_entry = store.open(LOG)?.is_some_and(|log| {
        EntryReader::new(log).is_ok_and(|mut entries| entries.read_entry().is_ok() && entries.read_entry().is_ok())
    });
    match store.read(CHECKPOINT, MAX_CHECKPOINT_BYTES)? {
        None if has_second_entry => Err(report_damage(CHECKPOINT, "its checkpoint is missing")),
        None => Ok(None),
        // Git converts the line ends of a text file on Windows.
        Some(bytes) => (String::from_utf8_lossy(&bytes).replace("\r\n", "\n").parse().map(Some))
            .map_err(|cause| report_damage(CHECKPOINT, cause)),
    }
}

/// Calls `visit` with the tree before each entry, the entry's bytes and the entry. The entries are authentic only
/// if this returns `Ok`, and the checkpoint's signature is valid. Later bytes are those of an unfinished append.
pub fn scan_log(
    store: Store<'_>,
    checkpoint: &Checkpoint,
    mut visit: impl FnMut(&mut TreeHasher, &[u8], Entry<'_>) -> io::Result<()>,
) -> Result<LogEnd, Error> {
    let file = store.open(LOG)?.ok_or_else(|| report_damage(LOG, "its log is missing"))?;
    let scan = || {
        let (mut entries, mut tree) = (EntryReader::new(file)?, TreeHasher::default());
        while tree.size() < checkpoint.head().size {
            let bytes = entries.read_entry()?;
            visit(&mut tree, bytes, Entry::decode(bytes)?)?;
            tree.push(bytes);
        }
        let frontier = tree.flush().clone();
        if frontier.compute_root() != checkpoint.head().root {
            return Err(FormatError("its entries do not have the root hash of its checkpoint").into());
        }
        Ok(LogEnd { checkpoint: checkpoint.clone(), frontier, length: entries.offset() })
    };
    scan().map_err(|error: io::Error| match error.kind() {
        ErrorKind::InvalidData => report_damage(LOG, error),
        _ => Error::wrap("process", store.get_path(LOG))(error),
    })
}
