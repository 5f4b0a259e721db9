//! Compares a consistent seal with the keys and checkpoints that were kept elsewhere.

use super::status::SealStatus;
use crate::error::Error;
use crate::format::{Checkpoint, VerifierKey};
use crate::log::LogContents;
use crate::store::CHECKPOINT;
use crate::violation::{Violation, ViolationKind};

/// What the verifier obtained from somewhere other than the tree. The default requires nothing.
#[derive(Clone, Debug, Default)]
pub struct Trust {
    /// One of these must have signed the seal, or handed it over to its signer.
    pub keys: Vec<VerifierKey>,
    /// The seal must continue each of these.
    pub checkpoints: Vec<Checkpoint>,
}

impl Trust {
    pub fn requires_seal(&self) -> bool {
        !self.keys.is_empty() || !self.checkpoints.is_empty()
    }
}

/// Fails if `trust` requires the seal that a tree lacks.
pub fn report_missing_seal(trust: &Trust) -> Result<(), Error> {
    let violation = Violation::for_file(ViolationKind::NoSeal, CHECKPOINT, "the tree has no seal");
    if trust.requires_seal() { Err(violation.into()) } else { Ok(()) }
}

/// `log` has the history at the sizes of the trusted checkpoints. The status does not reflect the evidence yet.
pub fn evaluate_trust(log: &LogContents, trust: &Trust) -> (SealStatus, Vec<Violation>) {
    let keys = &log.index.keys;
    let linked_keys = &keys[keys.iter().rposition(|entry| entry.handover.is_none()).unwrap_or(0)..];
    let trusted_key = linked_keys.iter().find(|entry| trust.keys.contains(&entry.key)).map(|entry| entry.key.label());
    let latest = trust.checkpoints.iter().max_by_key(|checkpoint| checkpoint.head().size);
    let violation = if trusted_key.is_none() && !trust.keys.is_empty() {
        let message = format!("the seal is signed by the key {}, which was not given", log.current_key().label());
        Some(Violation::for_file(ViolationKind::ForeignKey, CHECKPOINT, message))
    } else {
        // The earlier checkpoints need no signature, since they only add conditions.
        let is_signed = |checkpoint: &Checkpoint| keys.iter().any(|entry| checkpoint.is_signed_by(&entry.key));
        let unsigned = latest.filter(|latest| !is_signed(latest));
        let message = (trust.checkpoints.iter().find_map(|checkpoint| describe_discontinuity(log, checkpoint)))
            .or(unsigned.map(|_| "the given checkpoint has no valid signature of a key of this seal".to_owned()));
        message.map(|message| Violation::for_file(ViolationKind::Rollback, CHECKPOINT, message))
    };
    let head = log.end.checkpoint.head();
    let status = SealStatus {
        origin: head.origin.clone(),
        tree_size: head.size,
        key: log.current_key().to_string(),
        trusted_key,
        is_intact: violation.is_none(),
        sealed_at: log.index.sealed_at,
        anchored_at: latest.filter(|_| violation.is_none()).and_then(|latest| log.index.history[&latest.head().size].1),
        sealed_lines: log.count_lines(),
        unsealed_lines: 0,
        removals: log.index.journals.len() as u64,
    };
    (status, Vec::from_iter(violation))
}

fn describe_discontinuity(log: &LogContents, earlier: &Checkpoint) -> Option<String> {
    let (head, earlier) = (log.end.checkpoint.head(), earlier.head());
    match log.index.history.get(&earlier.size) {
        _ if earlier.origin != head.origin => Some(format!(
            "the given checkpoint is of the seal {}, and this seal is {}: it was replaced, or this is another tree",
            earlier.origin, head.origin
        )),
        None => Some(format!(
            "the seal was rolled back: it has {} entries, and the given checkpoint {}",
            head.size, earlier.size
        )),
        Some((root, _)) if *root != earlier.root => Some(format!(
            "the seal was rewritten: its first {} entries are not those of the given checkpoint",
            earlier.size
        )),
        Some(_) => None,
    }
}
