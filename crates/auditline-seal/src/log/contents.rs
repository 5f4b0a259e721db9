//! What a log says about its tree, once the log is verified against its checkpoint.

use auditline::{Digest, RunId, Timestamp};
use foldhash::{HashMap, HashSet};

use super::leaf_set::LeafSet;
use super::scan::{report_damage, scan_log};
use super::tree_hasher::TreeHasher;
use super::writer::LogEnd;
use crate::error::Error;
use crate::format::merkle::Hash;
use crate::format::{Checkpoint, Entry, FormatError, Handover, TreeHead, VerifierKey};
use crate::platform::release_memory;
use crate::store::{CHECKPOINT, LOG, Store};

/// The lines that were sealed from one file, whatever its name is now.
#[derive(Debug)]
pub struct SealedLedger {
    pub id: u32,
    /// Its path from the root when it was first sealed.
    pub name: String,
    /// Without the lines that were removed.
    pub digests: Vec<Digest>,
}

impl Drop for SealedLedger {
    fn drop(&mut self) {
        release_memory(&mut self.digests);
    }
}

impl SealedLedger {
    pub fn top_directory(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }
}

#[derive(Debug)]
pub struct KeyEntry {
    pub key: VerifierKey,
    /// The previous key's consent.
    pub handover: Option<Handover>,
}

#[derive(Debug)]
pub struct LogContents {
    pub end: LogEnd,
    pub index: LogIndex,
}

#[derive(Debug, Default)]
pub struct LogIndex {
    /// Not empty. The last key signed the checkpoint.
    pub keys: Vec<KeyEntry>,
    pub ledgers: Vec<SealedLedger>,
    pub objects: HashSet<Digest>,
    pub sealed_at: Option<Timestamp>,
    /// For the current tree size and each requested one below it, its root hash and time.
    pub history: HashMap<u64, (Hash, Option<Timestamp>)>,
    /// The leaves that a removal covers.
    pub removable: LeafSet,
    erased: LeafSet,
    /// The lines and objects of an unfinished removal, which may be present or absent.
    pub pending_removals: HashSet<Digest>,
    /// The digests of the journals of all removals.
    pub journals: HashSet<Digest>,
}

impl LogContents {
    /// Verifies the log against `checkpoint`, and that against the log's last key. Records the history at the sizes
    /// of `earlier` checkpoints.
    pub fn read(store: Store<'_>, checkpoint: &Checkpoint, earlier: &[Checkpoint]) -> Result<Self, Error> {
        let mut contents = Self::scan(store, checkpoint, earlier, &LeafSet::default())?;
        // A removal follows its leaves, so a second pass has to tell which of them are not erased yet.
        if contents.index.has_unfinished_removal() {
            let removable = std::mem::take(&mut contents.index).removable;
            contents = Self::scan(store, checkpoint, earlier, &removable)?;
        }
        if !contents.index.erased.is_subset_of(&contents.index.removable) {
            return Err(report_damage(LOG, "an entry is erased, and no removal covers it"));
        }
        if !contents.index.keys.last().is_some_and(|last| checkpoint.is_signed_by(&last.key)) {
            return Err(report_damage(CHECKPOINT, "its checkpoint has no valid signature of its key"));
        }
        Ok(contents)
    }

    fn scan(
        store: Store<'_>,
        checkpoint: &Checkpoint,
        earlier: &[Checkpoint],
        removable: &LeafSet,
    ) -> Result<Self, Error> {
        let mut sizes: Vec<_> = earlier.iter().map(|checkpoint| checkpoint.head().size).collect();
        sizes.sort_unstable_by(|a, b| b.cmp(a));
        sizes.dedup();
        let mut index = LogIndex::default();
        let end = scan_log(store, checkpoint, |tree, _, entry| {
            if let Some(size) = sizes.pop_if(|size| *size == tree.size()) {
                index.history.insert(size, (tree.compute_root(), index.sealed_at));
            }
            let is_removable = removable.contains(tree.size());
            Ok(index.add_entry(entry, tree, &checkpoint.head().origin, is_removable)?)
        })?;
        index.history.insert(checkpoint.head().size, (checkpoint.head().root, index.sealed_at));
        Ok(Self { end, index })
    }

    pub fn current_key(&self) -> &VerifierKey {
        &self.index.keys.last().expect("`read` requires a key").key
    }

    pub fn count_lines(&self) -> u64 {
        self.index.ledgers.iter().map(|ledger| ledger.digests.len() as u64).sum()
    }

    /// Reads the log again, for the run of each line. The result is parallel to the ledgers' digests.
    pub fn read_run_ids(&self, store: Store<'_>) -> Result<Vec<Vec<PackedRunId>>, Error> {
        let mut run_ids = vec![Vec::new(); self.index.ledgers.len()];
        scan_log(store, &self.end.checkpoint, |tree, _, entry| {
            if let Entry::Line { run_id, ledger_id, .. } = entry
                && !self.index.removable.contains(tree.size())
            {
                run_ids[self.index.find_ledger(ledger_id)?].push(PackedRunId::from(run_id));
            }
            Ok(())
        })?;
        Ok(run_ids)
    }
}

impl LogIndex {
    /// Whether a removal is signed, and some of its entries are not erased yet.
    pub fn has_unfinished_removal(&self) -> bool {
        self.removable != self.erased
    }

    #[inline]
    fn find_ledger(&self, id: u32) -> Result<usize, FormatError> {
        self.ledgers
            .binary_search_by_key(&id, |ledger| ledger.id)
            .map_err(|_| FormatError("a line belongs to no ledger"))
    }

    /// `tree` holds the earlier leaves.
    #[inline]
    fn add_entry(
        &mut self,
        entry: Entry<'_>,
        tree: &mut TreeHasher,
        origin: &str,
        is_removable: bool,
    ) -> Result<(), FormatError> {
        match entry {
            Entry::Line { digest, .. } | Entry::Object { digest, .. } if is_removable => {
                self.pending_removals.insert(digest);
            }
            Entry::Line { digest, ledger_id, .. } => {
                let ledger_index = self.find_ledger(ledger_id)?;
                self.ledgers[ledger_index].digests.push(digest);
            }
            Entry::Object { digest, .. } => _ = self.objects.insert(digest),
            Entry::Erased(_) => _ = self.erased.insert(tree.size()),
            Entry::Time(time) => self.sealed_at = Some(time),
            Entry::Ledger { id, name, .. } => {
                if id == u32::MAX || self.ledgers.last().is_some_and(|last| last.id >= id) {
                    return Err(FormatError("the ids of its ledgers do not ascend"));
                }
                self.ledgers.push(SealedLedger { id, name: name.to_owned(), digests: Vec::new() });
            }
            Entry::Key(key) => {
                let key = key.parse().map_err(|_| FormatError("a key is malformed"))?;
                self.keys.push(KeyEntry { key, handover: None });
            }
            Entry::Handover(note) => {
                let handover: Handover = note.parse()?;
                let head = TreeHead { origin: origin.to_owned(), size: tree.size(), root: tree.compute_root() };
                if *handover.head() != head || !self.keys.last().is_some_and(|last| handover.is_signed_by(&last.key)) {
                    return Err(FormatError("a key handover is not signed for the entries before it"));
                }
                self.keys.push(KeyEntry { key: handover.successor().clone(), handover: Some(handover) });
            }
            Entry::Removal { journal, leaves } => {
                self.journals.insert(journal);
                if !leaves.into_iter().flatten().all(|leaf| leaf < tree.size() && self.removable.insert(leaf)) {
                    return Err(FormatError("a removal covers a later entry, or one that is removed already"));
                }
            }
        }
        Ok(())
    }
}

/// An `Option<RunId>` in 16 bytes.
#[derive(Clone, Copy, Debug)]
pub struct PackedRunId(RunId);

impl From<Option<RunId>> for PackedRunId {
    fn from(run_id: Option<RunId>) -> Self {
        Self(run_id.unwrap_or(RunId::new(Timestamp::MIN, 0)))
    }
}

impl PackedRunId {
    pub fn get(self) -> Option<RunId> {
        Some(self.0).filter(|&id| id != Self::from(None).0)
    }
}
