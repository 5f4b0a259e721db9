//! Seals what is new in a tree.

mod append;
mod progress;

use std::path::Path;

use auditline_evidence::compression::DecompressionError;
use auditline_evidence::discovery::Tree;
use auditline_evidence::objects::{ObjectState, verify_all};

use self::append::append_new_entries;
use self::progress::{Listing, Progress, UnsealedObjects};
use crate::error::{Error, retry_after_rotation};
use crate::format::{Checkpoint, Entry, Handover, SigningKey, VerifierKey};
use crate::log::{LogContents, LogEnd, LogWriter, read_checkpoint};
use crate::store::{JOURNAL, Store};
use crate::verification::{Comparison, Trust, compare_tree, evaluate_trust, report_missing_seal};
use crate::violation::{Violation, ViolationKind};

/// The key that has signed a seal so far, when another one takes over.
pub enum PreviousKey {
    /// It signs a handover, so verifiers who have only this key can follow.
    Signing(Box<SigningKey>),
    /// The signing key is lost. Verifiers need the new key.
    Verifier(Box<VerifierKey>),
}

#[derive(Clone, Debug)]
pub struct SealResult {
    pub checkpoint: Checkpoint,
    pub new_lines: u64,
    pub new_objects: u64,
    /// The files that may hold evidence and were not sealed whole, each with the cause.
    pub skipped_files: Vec<(String, String)>,
}

/// Seals one root, beside any live writers. It changes only `seal/`.
pub struct Sealer<'a> {
    store: Store<'a>,
    key: &'a SigningKey,
    previous_key: Option<PreviousKey>,
    /// The checkpoints that the seal must continue.
    checkpoints: Vec<Checkpoint>,
    /// The last one that this sealer signed, which the seal must continue too.
    latest_checkpoint: Option<Checkpoint>,
    /// `None` before the first verification, and after an error.
    progress: Option<Progress>,
}

impl<'a> Sealer<'a> {
    pub fn new(root: &'a Path, key: &'a SigningKey) -> Self {
        let (previous_key, checkpoints, latest_checkpoint, progress) = Default::default();
        Self { store: Store { root }, key, previous_key, checkpoints, latest_checkpoint, progress }
    }

    /// Takes over a seal that `previous_key` has signed so far.
    pub fn with_previous_key(self, previous_key: Option<PreviousKey>) -> Self {
        Self { previous_key, ..self }
    }

    /// Refuses a seal that does not continue `checkpoints`.
    pub fn with_checkpoints(self, checkpoints: Vec<Checkpoint>) -> Self {
        Self { checkpoints, ..self }
    }

    /// Verifies everything that is sealed, seals what is new, and signs a checkpoint even if nothing is.
    pub fn seal(&mut self) -> Result<SealResult, Error> {
        let _lock = self.store.lock_for_writing()?;
        self.seal_with_lock_held()
    }

    /// Seals what was appended since the previous call. Returns `None` if that is nothing, unless `signs_when_idle`.
    ///
    /// It verifies everything again when a sealed file changes other than by an append, and otherwise each time
    /// that the appended bytes, plus 1 MiB for each call, reach the size of the tree.
    pub fn seal_appended(&mut self, signs_when_idle: bool) -> Result<Option<SealResult>, Error> {
        let _lock = self.store.lock_for_writing()?;
        self.run_rounds(signs_when_idle)
    }

    #[cfg(feature = "prune")]
    pub(crate) fn key(&self) -> &SigningKey {
        self.key
    }

    pub(crate) fn seal_with_lock_held(&mut self) -> Result<SealResult, Error> {
        self.progress = None;
        Ok(self.run_rounds(true)?.expect("an idle round signs too"))
    }

    fn run_rounds(&mut self, signs_when_idle: bool) -> Result<Option<SealResult>, Error> {
        let mut total = retry_after_rotation(|| self.run_round(signs_when_idle))?;
        // A file that may be a copy of another is deferred to a further round, which verifies everything first.
        while self.progress.is_none() {
            if let Some(mut result) = retry_after_rotation(|| self.run_round(false))? {
                result.new_lines += total.as_ref().map_or(0, |earlier| earlier.new_lines);
                result.new_objects += total.as_ref().map_or(0, |earlier| earlier.new_objects);
                total = Some(result);
            }
        }
        Ok(total)
    }

    fn run_round(&mut self, signs_when_idle: bool) -> Result<Option<SealResult>, Error> {
        let current = self.progress.take().map(|progress| progress.update(self.store)).transpose()?.flatten();
        let mut progress = current.map_or_else(|| self.verify_tree(), Ok)?;
        // The seal is this key's from here on, and the previous key may be a stolen one.
        self.previous_key = None;
        let mut writer = LogWriter::open(self.store, progress.log_end.clone())?;
        let appended = append_new_entries(&mut progress, &mut writer)?;
        let mut result = None;
        if writer.has_new_entries() || signs_when_idle {
            progress.set_log_end(self.store, writer.commit(self.key)?)?;
            let checkpoint = self.latest_checkpoint.insert(progress.log_end.checkpoint.clone()).clone();
            let skipped_files = progress.list_skipped_files();
            result = Some(SealResult {
                checkpoint,
                new_lines: appended.lines,
                new_objects: appended.objects,
                skipped_files,
            });
        }
        self.progress = Some(progress).filter(|_| !appended.has_deferred_file);
        Ok(result)
    }

    /// Reads the log, and fails unless this sealer may continue it. Creates the seal if there is none.
    pub(crate) fn read_own_log(&self) -> Result<LogContents, Error> {
        let previous_key = self.previous_key.as_ref().map(|previous| match previous {
            PreviousKey::Signing(key) => key.verifier_key(),
            PreviousKey::Verifier(key) => (**key).clone(),
        });
        let checkpoints = self.checkpoints.iter().chain(&self.latest_checkpoint).cloned().collect();
        let mut trust = Trust { keys: Vec::from_iter(previous_key), checkpoints };
        let checkpoint = match read_checkpoint(self.store)? {
            Some(checkpoint) => checkpoint,
            None if self.store.open(JOURNAL)?.is_some() => {
                return Err(Error::Refused(
                    "a removal is unfinished; run `auditline prune --yes` again first".to_owned(),
                ));
            }
            None => report_missing_seal(&trust).and_then(|()| LogWriter::create_seal(self.store, self.key))?,
        };
        trust.keys.push(self.key.verifier_key());
        let log = LogContents::read(self.store, &checkpoint, &trust.checkpoints)?;
        match evaluate_trust(&log, &trust).1 {
            violations if !violations.is_empty() => Err(Error::Violations(violations)),
            _ if trust.keys.contains(log.current_key()) => Ok(log),
            _ => Err(Error::Refused(format!("the seal was handed over to the key {}", log.current_key().label()))),
        }
    }

    fn verify_tree(&self) -> Result<Progress, Error> {
        let mut log = self.read_own_log()?;
        let listing = Listing::read(self.store.root, true)?;
        let mut progress = Progress::new(self.store, &log, listing)?;
        let evidence = &progress.listing.evidence;
        // An empty log matches any lines, so they are read only once, to seal them.
        let Comparison { prefixes, mut violations, .. } = match log.count_lines() == 0 && log.index.objects.is_empty() {
            true => Comparison::default(),
            false => compare_tree(self.store, &mut log, evidence)?,
        };
        progress.objects = classify_objects(&evidence.trees[0], &log, &mut violations)?;
        if !violations.is_empty() {
            return Err(Error::Violations(violations));
        }
        progress.set_prefixes(&prefixes);
        if *log.current_key() != self.key.verifier_key() {
            progress.set_log_end(self.store, self.take_over(log.end)?)?;
        }
        Ok(progress)
    }

    fn take_over(&self, end: LogEnd) -> Result<LogEnd, Error> {
        let (head, successor) = (end.checkpoint.head().clone(), self.key.verifier_key());
        let mut writer = LogWriter::open(self.store, end)?;
        match &self.previous_key {
            Some(PreviousKey::Signing(key)) => {
                writer.append(&Entry::Handover(&Handover::sign(head, successor, key).to_string()))
            }
            _ => writer.append(&Entry::Key(&successor.to_string())),
        }
        writer.commit(self.key)
    }
}

/// Hashes the objects of `tree`, and adds a violation for each sealed one that was changed.
fn classify_objects(tree: &Tree, log: &LogContents, violations: &mut Vec<Violation>) -> Result<UnsealedObjects, Error> {
    let mut unsealed = UnsealedObjects::default();
    for (object, state) in tree.objects.iter().zip(verify_all(tree, true)) {
        let is_sealed = log.index.objects.contains(&object.digest);
        match state {
            ObjectState::Valid { .. } if is_sealed || log.index.pending_removals.contains(&object.digest) => {}
            ObjectState::Valid { .. } => unsealed.valid.push(object.clone()),
            ObjectState::Unreadable(error) if DecompressionError::downcast(&error).is_none() => {
                return Err(Error::wrap("read", tree.path.join(&object.name))(error));
            }
            _ if is_sealed => violations.push(Violation::for_file(
                ViolationKind::Changed,
                &object.name,
                "this object was changed after it was sealed",
            )),
            _ => unsealed.damaged.push(object.name.clone()),
        }
    }
    Ok(unsealed)
}
