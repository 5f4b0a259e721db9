//! What keys and checkpoints from elsewhere add to a consistent seal.

use std::fs;

use auditline_check::Options;
use auditline_seal::{PreviousKey, Sealer, SigningKey, Trust};

use crate::tree::*;

fn restore(tree: &Tree, files: &std::collections::BTreeMap<String, Vec<u8>>) {
    files.iter().for_each(|(name, bytes)| tree.write(name, bytes));
}

fn trust_only(key: &SigningKey) -> Trust {
    Trust { keys: vec![key.verifier_key()], checkpoints: Vec::new() }
}

#[test]
fn key_requires_its_own_seal() {
    let tree = Tree::new(2);
    assert_eq!(tree.list_findings(), ["no-seal seal/checkpoint"]);
    Sealer::new(tree.root(), &SigningKey::generate("test").unwrap()).seal().unwrap();
    assert_eq!(tree.list_findings(), ["seal-wrong-key seal/checkpoint"]);
    assert_refused(tree.create_sealer().seal(), "which was not given");
    let report = tree.check_with(&Trust::default());
    assert!(report.passes(true) && report.describe_pass().contains("proves nothing"));
    assert!(report.limits.concat().contains("no verifier key was given"));
}

#[test]
fn key_requires_a_root() {
    let tree = Tree::create_sealed(1);
    assert_eq!(check(&tree.path(READ), &tree.trust(&[])).findings[0].rule.id, "no-seal");
}

#[test]
fn half_of_a_seal_is_damage_even_without_a_key() {
    for file in ["seal/log", "seal/checkpoint"] {
        let tree = Tree::create_sealed(2);
        tree.remove(file);
        assert_eq!(format_findings(&tree.check_with(&Trust::default())), [format!("seal-damaged {file}")]);
        assert_refused(tree.create_sealer().seal(), "the seal is damaged");
    }
}

#[test]
fn only_a_checkpoint_exposes_a_rollback() {
    let tree = Tree::new(1);
    let (first, backup) = (tree.seal(), tree.read_all_files());
    tree.add_run(2);
    let second = tree.seal();
    let both = tree.trust(&[first.clone(), second.clone()]);
    let status = tree.check_with(&both).seals.remove(0).status;
    assert!(status.is_intact && status.anchored_at.is_some() && status.anchored_at == status.sealed_at);
    assert!(tree.check_with(&tree.trust(std::slice::from_ref(&first))).seals[0].status.anchored_at < status.sealed_at);

    restore(&tree, &backup);
    assert_eq!(tree.list_findings(), NO_FINDINGS);
    assert_eq!(format_findings(&tree.check_with(&both)), ["seal-rollback seal/checkpoint"]);
    assert_refused(tree.create_sealer().with_checkpoints(vec![second]).seal(), "rolled back");

    // Whoever holds the key forks the log, and publishes later checkpoints to the same file.
    (3..6).for_each(|number| tree.add_run(number));
    let all = Trust { checkpoints: [both.checkpoints, vec![tree.seal()]].concat(), ..both };
    assert!(tree.check_with(&all).findings[0].message.contains("rewritten"));
}

#[test]
fn checkpoint_exposes_a_new_seal_by_the_same_key() {
    let tree = Tree::new(2);
    let first = tree.seal();
    fs::remove_dir_all(tree.path("seal")).unwrap();
    assert_refused(tree.create_sealer().with_checkpoints(vec![first.clone()]).seal(), "no seal");
    let second = tree.seal();
    assert_eq!(format_findings(&tree.check_with(&tree.trust(&[first, second]))), ["seal-rollback seal/checkpoint"]);
}

#[test]
fn checkpoint_needs_a_signature() {
    let tree = Tree::new(1);
    let forged = auditline_seal::Checkpoint::sign(tree.seal().head().clone(), &SigningKey::generate("test").unwrap());
    assert!(tree.check_with(&tree.trust(&[forged])).findings[0].message.contains("no valid signature"));
}

#[test]
fn each_of_several_roots_gets_its_own_checkpoint() {
    let (first, second) = (Tree::new(1), Tree::new(0));
    second.add_run(2);
    let checkpoints = vec![first.seal(), second.seal()];
    let trust = Trust { keys: vec![first.key.verifier_key(), second.key.verifier_key()], checkpoints };
    let report =
        auditline_check::check(&[first.root(), second.root()], &Options { trust: Some(&trust), ..Options::default() })
            .unwrap();
    assert_eq!(format_findings(&report), NO_FINDINGS);
    assert_eq!(report.seals.iter().filter(|seal| seal.status.anchored_at.is_some()).count(), 2);
}

#[test]
fn handover_keeps_the_old_verifier_key_and_retires_the_old_signing_key() {
    let (tree, new_key) = (Tree::new(1), SigningKey::generate("new").unwrap());
    let first = tree.seal();
    let previous = PreviousKey::Signing(Box::new(tree.key.encode_secret().parse().unwrap()));
    tree.add_run(2);
    let second = Sealer::new(tree.root(), &new_key).with_previous_key(Some(previous)).seal().unwrap().checkpoint;
    assert!(second.is_signed_by(&new_key.verifier_key()) && second.head().origin == first.head().origin);
    for key in [&tree.key, &new_key] {
        let trust = Trust { checkpoints: vec![first.clone(), second.clone()], ..trust_only(key) };
        assert_eq!(format_findings(&tree.check_with(&trust)), NO_FINDINGS);
    }
    assert_refused(tree.create_sealer().seal(), "handed over");
}

#[test]
fn takeover_without_the_old_signing_key_is_not_trusted_by_its_verifiers() {
    let (tree, new_key) = (Tree::create_sealed(1), SigningKey::generate("new").unwrap());
    let previous = PreviousKey::Verifier(Box::new(tree.key.verifier_key()));
    Sealer::new(tree.root(), &new_key).with_previous_key(Some(previous)).seal().unwrap();
    assert_eq!(tree.list_findings(), ["seal-wrong-key seal/checkpoint"]);
    assert_eq!(format_findings(&tree.check_with(&trust_only(&new_key))), NO_FINDINGS);
}

#[cfg(unix)]
#[test]
fn sealer_follows_no_planted_link() {
    for link in ["seal", "seal/writer.lock", "seal/log"] {
        let (tree, outside) = (Tree::new(1), Tree::new(1));
        fs::create_dir_all(tree.path(link).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(outside.path(if link == "seal" { "audit" } else { READ }), tree.path(link)).unwrap();
        let files = outside.read_all_files();
        tree.create_sealer().seal().unwrap_err();
        assert_eq!(outside.read_all_files(), files);
    }
}

#[test]
fn following_sealer_does_not_take_over_from_the_previous_key_again() {
    let (tree, new_key) = (Tree::create_sealed(1), SigningKey::generate("new").unwrap());
    let name_key = |key: &SigningKey| Some(PreviousKey::Verifier(Box::new(key.verifier_key())));
    let mut follower = Sealer::new(tree.root(), &new_key).with_previous_key(name_key(&tree.key));
    follower.seal().unwrap();
    // Whoever stole the old key takes the seal back.
    tree.create_sealer().with_previous_key(name_key(&new_key)).seal().unwrap();
    assert_refused(follower.seal_appended(true), "which was not given");
}
