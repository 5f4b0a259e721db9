//! A removal's two changes to the log: the signed entry that permits it, and the erasure of its entries.

use std::io::Write;
use std::ops::Range;

use auditline::Digest;
use foldhash::HashSet;

use crate::error::Error;
use crate::format::{Entry, Journal, LOG_HEADER};
use crate::log::{LogContents, LogWriter, scan_log};
use crate::sealer::Sealer;
use crate::store::{JOURNAL, LOG, Store};

/// Signs the leaves of the journal's lines and objects as removed. From then on, they may be present or absent. No
/// earlier removal may be unfinished.
pub fn commit_removal(store: Store<'_>, sealer: &Sealer<'_>, journal: &Journal) -> Result<(), Error> {
    let LogContents { end, index } = sealer.read_own_log()?;
    // A ledger is named after a tool, and the name of a mistyped tool is arbitrary text.
    let ledgers =
        index.ledgers.into_iter().filter(|ledger| ledger.digests.iter().all(|digest| journal.has_line(digest)));
    let (emptied_ledgers, mut leaves): (HashSet<_>, Vec<Range<u64>>) =
        (ledgers.map(|ledger| ledger.id).collect(), Vec::new());
    scan_log(store, &end.checkpoint, |tree, _, entry| {
        let is_removed = match entry {
            Entry::Line { digest, .. } => journal.has_line(&digest),
            Entry::Object { digest, .. } => journal.header.objects.binary_search(&digest).is_ok(),
            Entry::Ledger { id, .. } => emptied_ledgers.contains(&id),
            _ => false,
        };
        match leaves.last_mut() {
            _ if !is_removed => {}
            Some(last) if last.end == tree.size() => last.end += 1,
            _ => leaves.push(tree.size()..tree.size() + 1),
        }
        Ok(())
    })?;
    // The file could have been replaced since it was written, so the digest is of the journal in memory.
    let mut bytes = Vec::new();
    journal.write(&mut bytes).map_err(Error::wrap("write", store.get_path(JOURNAL)))?;
    let (journal, mut writer) = (Digest::from_bytes(&bytes), LogWriter::open(store, end)?);
    for leaves in leaves.chunks(Entry::MAX_RANGES).chain(leaves.is_empty().then_some(&[][..])) {
        writer.append(&Entry::Removal { journal, leaves: leaves.to_vec() });
    }
    writer.commit(sealer.key()).map(drop)
}

/// Replaces each removed entry with its leaf hash, which keeps every checkpoint and every other proof valid.
pub fn erase_entries(store: Store<'_>, sealer: &Sealer<'_>) -> Result<(), Error> {
    let (checkpoint, removable) = sealer.read_own_log().map(|log| (log.end.checkpoint, log.index.removable))?;
    let mut erased = Vec::new();
    store.replace(LOG, |out| {
        out.write_all(LOG_HEADER)?;
        let scan = scan_log(store, &checkpoint, |tree, bytes, _| {
            if !removable.contains(tree.size()) {
                return out.write_all(bytes);
            }
            erased.clear();
            Entry::Erased(Entry::hash_encoded(bytes)).encode(&mut erased);
            out.write_all(&erased)
        });
        scan.map(drop).map_err(std::io::Error::other)
    })
}
