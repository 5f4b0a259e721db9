//! Removes whole runs, and records that it did. This is the only code that changes evidence.
//!
//! A removal is first written to a journal. In a sealed tree, a signed entry then commits to that journal. Every
//! later step is idempotent, so the next `prune` finishes one that was killed.

mod archive;
mod classification;
mod compression;
mod ledgers;
mod line_filter;
mod objects;
mod options;
mod plan;
mod platform;
mod report;
mod seal_entries;
mod selection;
mod sessions;

use std::io::{ErrorKind, Write};
use std::path::Path;

use auditline::{Digest, layout};
use auditline_evidence::removal::Removal;
use auditline_util::{sync_directory, sync_file_data};
pub use options::PruneOptions;
pub use report::{PruneReport, RetainedLine};

use self::plan::Plan;
use crate::error::{Error, retry_after_rotation};
use crate::format::{Journal, JournalHeader, RemovedLine};
use crate::log::read_checkpoint;
use crate::sealer::Sealer;
use crate::store::{JOURNAL, Store};

/// The directories in which a run has lines.
const RUN_DIRECTORIES: &[&str] = &[layout::AUDIT_DIR, layout::SNAPSHOT_DIR, layout::DEBUG_DIR];
/// The directories from which lines are removed.
const PRUNED_DIRECTORIES: &[&str] = &[layout::AUDIT_DIR, layout::SNAPSHOT_DIR, layout::DEBUG_DIR, layout::SESSION_DIR];

/// Says what [`prune`] would remove. It writes nothing.
pub fn plan(root: &Path, options: &PruneOptions<'_>) -> Result<PruneReport, Error> {
    let journal = Store { root }.read(JOURNAL, u64::MAX)?.and_then(|bytes| Journal::decode(&bytes).ok());
    let report = retry_after_rotation(|| Plan::create(root, options))?.report;
    Ok(PruneReport { interrupted: journal.map(|journal| journal.header.record), ..report })
}

/// Removes the runs that `options` select. Writers may be appending.
pub fn prune(root: &Path, options: &PruneOptions<'_>) -> Result<PruneReport, Error> {
    let store = Store { root };
    options.validate()?;
    // In this order, sealing continues while a long verification is awaited.
    let _locks = (store.lock_out_readers()?, store.lock_for_writing()?);
    let is_sealed = read_checkpoint(store)?.is_some();
    if is_sealed && options.key.is_none() {
        return Err(Error::Refused("the tree is sealed, so the removal has to be signed: give --key".to_owned()));
    }
    let mut sealer = options.key.map(|key| Sealer::new(root, key));
    let interrupted = resume_removal(store, sealer.as_ref().filter(|_| is_sealed), options)?;

    let plan = retry_after_rotation(|| Plan::create(root, options))?;
    // Sealing verifies the tree, so no removal can conceal an earlier edit.
    let mut checkpoint = sealer.as_mut().map(Sealer::seal_with_lock_held).transpose()?.map(|result| result.checkpoint);
    if let Some(journal) = &plan.journal {
        for path in &plan.paths {
            // A read-only file would stop the removal halfway. One that was rotated meanwhile is found later.
            match std::fs::File::options().write(true).open(path) {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    return Err(Error::wrap("remove lines from", path)(error));
                }
                _ => {}
            }
        }
        if let Some(directory) = options.archive {
            archive::write_archive(root, directory, options.key, journal, &plan.references)?;
        }
        store.replace(JOURNAL, |out| journal.write(out))?;
        if let Some(sealer) = &sealer {
            seal_entries::commit_removal(store, sealer, journal)?;
        }
        apply_journal(store, journal, sealer.as_ref(), options)?;
        checkpoint = sealer.as_mut().map(Sealer::seal_with_lock_held).transpose()?.map(|result| result.checkpoint);
    }
    let (is_sealed, checkpoint) = (checkpoint.is_some(), checkpoint.map(|checkpoint| checkpoint.to_string()));
    Ok(PruneReport { is_applied: true, is_sealed, interrupted, checkpoint, ..plan.report })
}

fn resume_removal(
    store: Store<'_>,
    sealer: Option<&Sealer<'_>>,
    options: &PruneOptions<'_>,
) -> Result<Option<Removal>, Error> {
    let (bytes, log) = (store.read(JOURNAL, u64::MAX)?, sealer.map(Sealer::read_own_log).transpose()?);
    // A journal that the seal does not commit to has removed nothing yet, or was planted.
    let is_committed =
        |bytes: &Vec<u8>| log.as_ref().is_none_or(|log| log.index.journals.contains(&Digest::from_bytes(bytes)));
    if let Some(bytes) = bytes.filter(is_committed) {
        drop(log);
        let journal =
            Journal::decode(&bytes).map_err(|cause| Error::wrap("read", store.get_path(JOURNAL))(cause.into()))?;
        return apply_journal(store, &journal, sealer, options).map(|()| Some(journal.header.record));
    }
    // The journal was deleted, or an older log was restored. The log still has the digests of what has to go.
    if let Some(log) = log.filter(|log| log.index.has_unfinished_removal()) {
        let mut objects = Vec::from_iter(log.index.pending_removals);
        objects.sort_unstable();
        let lines = objects.iter().map(|&digest| RemovedLine { digest, offset: 0, length: 0 }).collect();
        let header = JournalHeader {
            nonce: Digest([0; 32]),
            record: options.create_empty_record(),
            objects,
            snapshot_tools: Vec::new(),
        };
        remove_content(store, &Journal { header, runs: Vec::new(), lines }, sealer, options)?;
    }
    delete_journal(store).map(|()| None)
}

fn apply_journal(
    store: Store<'_>,
    journal: &Journal,
    sealer: Option<&Sealer<'_>>,
    options: &PruneOptions<'_>,
) -> Result<(), Error> {
    append_record(store, &journal.header.record)
        .and_then(|()| remove_content(store, journal, sealer, options))
        .and_then(|()| delete_journal(store))
        .map_err(|cause| Error::UnfinishedRemoval(cause.into()))
}

fn remove_content(
    store: Store<'_>,
    journal: &Journal,
    sealer: Option<&Sealer<'_>>,
    options: &PruneOptions<'_>,
) -> Result<(), Error> {
    retry_after_rotation(|| ledgers::remove_lines(store, journal))?;
    retry_after_rotation(|| objects::remove_objects(store, &journal.header, options))?;
    sealer.map_or(Ok(()), |sealer| seal_entries::erase_entries(store, sealer))
}

fn append_record(store: Store<'_>, record: &Removal) -> Result<(), Error> {
    store.create_directory(layout::REMOVAL_DIR)?;
    let tree = &crate::lines::list_files(store.root, &[], false)?.trees[0];
    if tree.read_removals()?.iter().any(|(_, recorded)| recorded == record) {
        return Ok(());
    }
    let is_torn = store
        .read(layout::REMOVAL_LEDGER, u64::MAX)?
        .is_some_and(|bytes| bytes.last().is_some_and(|&last| last != b'\n'));
    let line =
        format!("{}{}\n", if is_torn { "\n" } else { "" }, serde_json::to_string(record).expect("a record is JSON"));
    let mut file = store.open_for_appending(layout::REMOVAL_LEDGER)?;
    (file.write_all(line.as_bytes()).and_then(|()| sync_file_data(&file)))
        .and_then(|()| sync_directory(&store.get_path(layout::REMOVAL_DIR)))
        .map_err(Error::wrap("write", store.get_path(layout::REMOVAL_LEDGER)))
}

fn delete_journal(store: Store<'_>) -> Result<(), Error> {
    let path = store.get_path(JOURNAL);
    match std::fs::remove_file(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result
            .and_then(|()| sync_directory(&store.get_path(layout::SEAL_DIR)))
            .map_err(Error::wrap("delete", &path)),
    }
}
