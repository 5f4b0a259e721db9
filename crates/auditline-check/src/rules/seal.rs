//! Reports what the verification of each root's seal found, and the removals that a root records.

use auditline::{RunId, layout};
use auditline_evidence::objects::{self, ObjectState};
use auditline_evidence::{Error, Evidence, Limits};
use auditline_seal::{Trust, UnsealedLines, Verification, ViolationKind, verify_all};
use auditline_util::format_count_with;

use super::files::UNREADABLE;
use crate::engine::{FindingCollector, Violation};
use crate::report::RootSeal;
use crate::rule::{Rule, rules};

rules! {
    CHANGED: Error "seal-changed", SEAL.operators_only(),
        "Sealed lines were replaced by others. The seal keeps only hashes, so a backup has to supply the original.",
        Prose("After `seal`, the actor in a `started` event is edited.");
    INSERTED: Error "seal-inserted", SEAL.operators_only(),
        "These lines were never sealed, but sealed lines follow them. A writer only appends.",
        Prose("After `seal`, a record is pasted between two lines.");
    REORDERED: Error "seal-reordered", SEAL.operators_only(),
        "These lines are intact, but not in the order in which they were sealed.",
        Prose("After `seal`, two lines are swapped.");
    MISSING: Error "seal-missing", SEAL.operators_only(),
        "Sealed evidence is gone, and no signed removal covers it. Only `auditline prune` may remove evidence.",
        Prose("After `seal`, a run or a whole ledger is deleted.");
    NO_SEAL: Error "no-seal", SEAL.operators_only(),
        "A verifier key was given, so the evidence must have a seal. It is not a root, was never sealed, or has lost its seal.",
        Prose("`seal/` is deleted, and `--verifier-key` is given.");
    DAMAGED: Error "seal-damaged", SEAL.operators_only(),
        "The seal is malformed, or contradicts its own signed checkpoint, so it shows nothing about any line.",
        Prose("A byte of `seal/log` is changed.");
    WRONG_KEY: Error "seal-wrong-key", SEAL.operators_only(),
        "No given key signed the seal, or handed it over to its signer. Anyone can seal edited evidence with a key of their own.",
        Prose("The tree is edited, and sealed anew with another key.");
    ROLLBACK: Error "seal-rollback", SEAL.operators_only(),
        "The seal does not continue a checkpoint that was kept elsewhere. Later evidence may have been discarded with it.",
        Prose("The tree and its seal are restored from an older backup, and `--checkpoint` is given.");
    NOT_SEALED_YET: Note "not-sealed-yet", SEAL.operators_only(),
        "These lines were appended after the latest checkpoint. That is normal, but nothing shows who wrote or changed them.",
        Prose("A call is recorded after `seal`.");
    REMOVED: Note "removed", SEAL.operators_only(),
        "`auditline prune` removed whole runs, and left this record. In a sealed tree the removal is signed.",
        Prose("`auditline prune --until 6mo` has run.");
    REMOVAL_UNFINISHED: Warning "removal-unfinished", SEAL.operators_only(),
        "`auditline prune` was interrupted, so part of the records that it removes remain. Running it again finishes the removal.",
        Prose("`auditline prune` is killed.");
}

/// The verification of each tree's seal.
pub struct Seals<'e> {
    evidence: &'e Evidence,
    requires_seal: bool,
    /// By tree index. `None` for loose files.
    results: Vec<Option<Result<Verification, auditline_seal::Error>>>,
    has_tampering: bool,
}

impl<'e> Seals<'e> {
    /// Verifies each root that has a seal, or needs one. Until the result is dropped, `prune` waits.
    pub fn verify(evidence: &'e Evidence, trust: &Trust) -> Self {
        let mut seals = Self::verify_lines(evidence, trust);
        for (tree_index, tree) in evidence.trees.iter().enumerate().filter(|(_, tree)| tree.is_sealed) {
            seals.add_object_states(tree_index, &objects::verify_all(tree, true));
        }
        seals
    }

    /// Leaves the content of the objects to [`add_object_states`](Self::add_object_states).
    pub(crate) fn verify_lines(evidence: &'e Evidence, trust: &Trust) -> Self {
        let roots: Vec<_> = evidence.trees.iter().filter(|tree| tree.is_root).map(|tree| tree.path.as_path()).collect();
        let mut verified = verify_all(&roots, trust).into_iter();
        let results: Vec<_> =
            evidence.trees.iter().map(|tree| tree.is_root.then(|| verified.next()).flatten()).collect();
        let is_tampered = |it: &Verification| !it.violations.is_empty() || it.unfinished_removal.is_some();
        let has_tampering = results.iter().flatten().flatten().any(is_tampered);
        Self { evidence, requires_seal: trust.requires_seal(), results, has_tampering }
    }

    /// `states` is parallel to the objects of the tree.
    pub(crate) fn add_object_states(&mut self, tree_index: usize, states: &[ObjectState]) {
        let objects = self.evidence.trees[tree_index].objects.iter().zip(states);
        let changed =
            objects.filter(|(_, state)| !matches!(state, ObjectState::Valid { .. })).map(|(object, _)| object.digest);
        if let Some(Ok(verification)) = &mut self.results[tree_index] {
            verification.add_changed_objects(changed);
        }
    }

    fn get(&self, tree_index: usize) -> Option<&Verification> {
        self.results[tree_index].as_ref()?.as_ref().ok()
    }

    /// Whether no tree has a violation, and none that needs a seal could not be verified.
    pub fn is_intact(&self) -> bool {
        self.results.iter().all(|result| match result {
            None => !self.requires_seal,
            Some(result) => result.as_ref().is_ok_and(Verification::is_intact),
        })
    }

    /// What was verified and up to when, as sentences with no final period. With several trees, each names its tree
    /// by `label_tree`, which gets the tree's index.
    pub fn describe(&self, label_tree: impl Fn(usize) -> String) -> Vec<String> {
        let describe_tree = |result: &Option<Result<Verification, _>>| match result {
            None => vec![Limits::NOT_SEALED.to_owned()],
            Some(Ok(verification)) => verification.describe(),
            Some(Err(_)) => vec!["The seal could not be verified, because a file could not be read".to_owned()],
        };
        let descriptions: Vec<_> = self.results.iter().map(describe_tree).collect();
        match &descriptions[..] {
            [first, others @ ..] if others.iter().all(|other| other == first) => first.clone(),
            _ => (descriptions.iter().enumerate())
                .flat_map(|(index, sentences)| sentences.iter().map(move |sentence| (index, sentence)))
                .map(|(index, sentence)| format!("{}: {sentence}", label_tree(index)))
                .collect(),
        }
    }

    pub fn list_statuses(&self) -> Vec<RootSeal> {
        let get_status = |(index, tree): (usize, &auditline_evidence::discovery::Tree)| {
            Some(RootSeal { root: tree.path.display().to_string(), status: self.get(index)?.status.clone()? })
        };
        self.evidence.trees.iter().enumerate().filter_map(get_status).collect()
    }

    /// Whether the seal has a finding for this line, which then needs no other.
    #[inline]
    pub(crate) fn explains_line(&self, tree_index: usize, line: &[u8]) -> bool {
        self.has_tampering && self.get(tree_index).is_some_and(|it| it.tampering.has_line(line))
    }

    /// Whether a finding here accounts for any inconsistency among the run's records.
    #[inline]
    pub(crate) fn explains_run(&self, run_id: RunId) -> bool {
        self.has_tampering
            && self.results.iter().flatten().flatten().any(|it| {
                it.tampering.runs.contains(&run_id)
                    || it.unfinished_removal.iter().any(|runs| runs.binary_search(&run_id).is_ok())
            })
    }

    pub(crate) fn explains_missing_object(&self, tree_index: usize, digest: &auditline::Digest) -> bool {
        self.get(tree_index).is_some_and(|it| it.tampering.objects.contains(digest))
    }

    /// Also sets `may_hold_runs` for each tree whose runs may all be gone for a reported reason.
    pub(crate) fn report(&self, may_hold_runs: &mut [bool], findings: &mut FindingCollector) {
        for (tree_index, (tree, result)) in self.evidence.trees.iter().zip(&self.results).enumerate() {
            let finding_count = findings.count();
            match result {
                None if self.requires_seal => {
                    let message = "loose files and streams have no seal; give the root";
                    findings.report_file(&NO_SEAL, tree_index, &tree.path.display().to_string(), message);
                }
                None => {}
                Some(Ok(verification)) => report_verification(tree_index, verification, findings),
                Some(Err(error)) => {
                    findings.report_file(&UNREADABLE, tree_index, layout::SEAL_DIR, describe_error(error))
                }
            }
            if let Err(error) = report_removals(tree_index, self.evidence, findings) {
                findings.report_file(&UNREADABLE, tree_index, layout::REMOVAL_DIR, describe_error(&error));
            }
            let unsealed_count = self.get(tree_index).map_or(0, |verification| verification.unsealed.len() as u64);
            may_hold_runs[tree_index] |= findings.count() > finding_count + unsealed_count;
        }
    }
}

fn describe_error(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn get_rule(kind: ViolationKind) -> &'static Rule {
    match kind {
        ViolationKind::Changed => &CHANGED,
        ViolationKind::Inserted => &INSERTED,
        ViolationKind::Reordered => &REORDERED,
        ViolationKind::Missing => &MISSING,
        ViolationKind::NoSeal => &NO_SEAL,
        ViolationKind::DamagedSeal => &DAMAGED,
        ViolationKind::ForeignKey => &WRONG_KEY,
        ViolationKind::Rollback => &ROLLBACK,
    }
}

fn report_verification(tree_index: usize, verification: &Verification, findings: &mut FindingCollector) {
    for auditline_seal::Violation { kind, file, line, run_id, message, extent } in &verification.violations {
        let violation = Violation::new(message).with_run_id(*run_id).with_extent(extent);
        findings.report_numbered_line(get_rule(*kind), tree_index, file, *line, violation);
    }
    for UnsealedLines { file, first_line, count } in &verification.unsealed {
        let message = format!("{} not sealed yet", format_count_with(*count, "line is", "lines from here on are"));
        findings.report_numbered_line(&NOT_SEALED_YET, tree_index, file, Some(*first_line), message);
    }
    if verification.unfinished_removal.is_some() {
        let message = "a removal was begun and not finished";
        findings.report_file(&REMOVAL_UNFINISHED, tree_index, layout::SEAL_DIR, message);
    }
}

fn report_removals(tree_index: usize, evidence: &Evidence, findings: &mut FindingCollector) -> Result<(), Error> {
    for (location, removal) in evidence.trees[tree_index].read_removals()? {
        let reason = auditline::redact::text(&removal.reason);
        let message = format!("removed at {}: {}; reason: {reason}", removal.timestamp, removal.describe_extent());
        findings.report_numbered_line(&REMOVED, tree_index, &location.file, location.line, message);
    }
    Ok(())
}
