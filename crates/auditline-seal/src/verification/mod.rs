//! Compares a tree with its seal, and the seal with what the verifier trusts.

mod comparison;
mod diagnosis;
mod hunk;
mod matching;
mod order;
mod status;
mod trust;

use std::path::{Path, PathBuf};

use auditline::{Digest, RunId};
pub use comparison::{Comparison, compare_tree};
pub use diagnosis::Tampering;
pub use matching::{Anchor, SealedPrefix};
pub use status::SealStatus;
pub use trust::{Trust, evaluate_trust, report_missing_seal};

use crate::error::{Error, retry_after_rotation};
use crate::format::Journal;
use crate::lines::{DURABLE_DIRECTORIES, list_files};
use crate::log::{LogContents, read_checkpoint};
use crate::store::{JOURNAL, LockGuard, Store};
use crate::violation::Violation;

/// The lines at the end of a file that were appended after the checkpoint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnsealedLines {
    pub file: String,
    pub first_line: u64,
    pub count: u64,
}

/// The result for one root. While it exists, `prune` waits.
#[derive(Debug)]
pub struct Verification {
    /// `None` if the tree has no seal, or a damaged one.
    pub status: Option<SealStatus>,
    pub violations: Vec<Violation>,
    pub unsealed: Vec<UnsealedLines>,
    /// What `violations` account for.
    pub tampering: Tampering,
    /// `Some` if a removal was interrupted, with its sorted runs if they are known. Only part of their records may remain.
    pub unfinished_removal: Option<Vec<RunId>>,
    sealed_objects: foldhash::HashSet<Digest>,
    _lock: LockGuard,
}

/// Verifies the seal of `root`, if it has one or `trust` requires one. The content of objects is left to the caller.
/// It never writes to the tree.
pub fn verify(root: &Path, trust: &Trust) -> Result<Verification, Error> {
    let store = Store { root };
    let (status, violations, unsealed, tampering, unfinished_removal, sealed_objects) = Default::default();
    let _lock = store.lock_for_reading();
    let mut result =
        Verification { status, violations, unsealed, tampering, unfinished_removal, sealed_objects, _lock };
    match retry_after_rotation(|| compare_with_seal(store, trust, &mut result)) {
        Err(Error::Violations(violations)) => result.violations = violations,
        outcome => outcome?,
    }
    Ok(result)
}

/// Waits for a running `prune` in each of `paths`, which are roots or projects, and makes the next one wait until the
/// result is dropped. Call it before listing the files, which `prune` replaces.
pub fn lock_against_pruning(paths: &[PathBuf]) -> impl Sized + use<> {
    let paths: Vec<_> = paths.iter().map(PathBuf::as_path).chain(paths.is_empty().then_some(Path::new("."))).collect();
    let roots = paths.into_iter().flat_map(|path| [path.to_owned(), path.join(auditline::layout::DEFAULT_ROOT)]);
    roots.map(|root| Store { root: &root }.lock_for_reading()).collect::<Vec<_>>()
}

/// Like [`verify`] for each root. A checkpoint applies to the roots of its origin, or to all if there is none.
pub fn verify_all(roots: &[&Path], trust: &Trust) -> Vec<Result<Verification, Error>> {
    let read_origin = |root| Some(read_checkpoint(Store { root }).ok()??.head().origin.clone());
    let origins: Vec<_> = roots.iter().map(|root| read_origin(root)).collect();
    let verify_root = |(root, origin): (&&Path, &Option<String>)| {
        let mut trust = trust.clone();
        trust.checkpoints.retain(|checkpoint| {
            let own = Some(checkpoint.head().origin.clone());
            own == *origin || !origins.contains(&own)
        });
        verify(root, &trust)
    };
    roots.iter().zip(&origins).map(verify_root).collect()
}

fn compare_with_seal(store: Store<'_>, trust: &Trust, result: &mut Verification) -> Result<(), Error> {
    // The checkpoint is read before the files are listed, so that they hold every line that it covers.
    let (checkpoint, journal) = (read_checkpoint(store)?, store.read(JOURNAL, u64::MAX)?);
    let list_runs = |journal: &Vec<u8>| Journal::decode(journal).map(|journal| journal.runs).unwrap_or_default();
    let Some(checkpoint) = checkpoint else {
        result.unfinished_removal = journal.as_ref().map(list_runs);
        return report_missing_seal(trust);
    };
    let mut log = LogContents::read(store, &checkpoint, &trust.checkpoints)?;
    // Only a journal that the seal commits to can excuse its runs.
    let committed = journal.as_ref().filter(|journal| log.index.journals.contains(&Digest::from_bytes(journal)));
    let is_unfinished = journal.is_some() || log.index.has_unfinished_removal();
    result.unfinished_removal = is_unfinished.then(|| committed.map(list_runs).unwrap_or_default());
    let evidence = list_files(store.root, DURABLE_DIRECTORIES, true)?;
    let (mut status, mut violations) = evaluate_trust(&log, trust);
    let comparison = compare_tree(store, &mut log, &evidence)?;
    violations.extend(comparison.violations);
    let list_unsealed = |(prefix, file): (&SealedPrefix, &auditline_evidence::discovery::File)| {
        Some(UnsealedLines { file: file.name.clone(), first_line: prefix.next_line?, count: prefix.unsealed_count })
    };
    result.unsealed = comparison.prefixes.iter().zip(&evidence.files).filter_map(list_unsealed).collect();
    status.unsealed_lines = result.unsealed.iter().map(|lines| lines.count).sum();
    status.is_intact = violations.is_empty();
    (result.status, result.violations, result.tampering) = (Some(status), violations, comparison.tampering);
    result.sealed_objects = log.index.objects;
    Ok(())
}

impl Verification {
    /// Takes the objects whose content does not have their digest, which the caller reports itself.
    pub fn add_changed_objects(&mut self, mut changed: impl Iterator<Item = Digest>) {
        if let Some(status) = &mut self.status {
            status.is_intact &= !changed.any(|digest| self.sealed_objects.contains(&digest));
        }
    }

    /// Whether the tree has an intact seal, or has none and needs none.
    pub fn is_intact(&self) -> bool {
        self.violations.is_empty() && self.status.as_ref().is_none_or(|status| status.is_intact)
    }

    /// What was verified and up to when, as sentences with no final period.
    pub fn describe(&self) -> Vec<String> {
        match &self.status {
            Some(status) => status.describe(),
            None if self.violations.is_empty() => vec![auditline_evidence::Limits::NOT_SEALED.to_owned()],
            None => vec!["The seal is missing or damaged, so no line was verified against it".to_owned()],
        }
    }
}
