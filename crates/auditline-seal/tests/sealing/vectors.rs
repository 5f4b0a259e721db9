//! The test vectors of `docs/seal-format.md`, which were computed without this crate.

use auditline_seal::format::{Entry, LOG_HEADER, TlogProof};
use auditline_seal::proof::{ProofOptions, prove};
use auditline_seal::{Checkpoint, SigningKey, Trust};

use crate::tree::*;

/// The code block whose info string is `text NAME`.
fn read_vector(name: &str) -> String {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/seal-format.md")).unwrap();
    page.split_once(&format!("```text {name}\n")).unwrap().1.split_once("```").unwrap().0.to_owned()
}

#[test]
fn documented_seal_verifies_and_gives_the_documented_proof() {
    let keys = read_vector("keys");
    let (key, verifier): (SigningKey, _) =
        (keys.lines().next().unwrap().parse().unwrap(), keys.lines().nth(1).unwrap());
    assert_eq!(key.verifier_key().to_string(), verifier);
    let entries: Vec<_> =
        read_vector("log").split("\n\n").map(|hex| const_hex::decode(hex.replace([' ', '\n'], "")).unwrap()).collect();
    for bytes in &entries {
        let mut encoded = Vec::new();
        Entry::decode(bytes).unwrap().encode(&mut encoded);
        assert_eq!(&encoded, bytes);
    }
    let checkpoint: Checkpoint = read_vector("checkpoint").parse().unwrap();
    assert_eq!(Checkpoint::sign(checkpoint.head().clone(), &key), checkpoint);

    let tree = Tree::new(0);
    tree.write("audit/t.jsonl", read_vector("ledger"));
    tree.write("seal/log", [LOG_HEADER, &entries.concat()].concat());
    tree.write("seal/checkpoint", checkpoint.to_string());
    let status = tree
        .check_with(&Trust { keys: vec![key.verifier_key()], checkpoints: vec![checkpoint] })
        .seals
        .remove(0)
        .status;
    assert_eq!((status.is_intact, status.sealed_lines, status.unsealed_lines, status.removals), (true, 1, 0, 1));
    let proof = prove(tree.root(), &"2026".parse().unwrap(), ProofOptions::default()).unwrap();
    assert!(proof.lines[0].proof.starts_with(&read_vector("proof")));
    assert!(proof.lines[0].proof.parse::<TlogProof>().unwrap().is_leaf_included());
}

#[test]
fn example_of_the_signed_note_specification_gives_the_same_key_id() {
    let key: auditline_seal::VerifierKey =
        "example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k".parse().unwrap();
    assert_eq!(key.label(), "example.com/foo+530d903a");
}
