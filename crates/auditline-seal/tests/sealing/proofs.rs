//! Proofs of single runs.

use auditline_seal::proof::{ProofOptions, RunProof, prove};
use auditline_seal::{Error, PreviousKey, Sealer, SigningKey};

use crate::tree::*;

fn prove_run(tree: &Tree, number: usize) -> Result<RunProof, Error> {
    prove(tree.root(), &format_run_id(number).parse().unwrap(), ProofOptions::default())
}

fn create_tree() -> Tree {
    let tree = Tree::create_sealed(3);
    (4..=5).for_each(|number| tree.add_full_run(number, "list\n"));
    tree.seal();
    tree
}

#[test]
fn proof_holds_exactly_the_durable_lines_of_its_run() {
    let tree = create_tree();
    let proof = prove_run(&tree, 4).unwrap();
    let ledgers = [RUN, SECURITY, METADATA].map(|file| tree.read(file)).concat();
    let expected: Vec<_> = ledgers.lines().filter(|line| line.contains(&format_run_id(4))).collect();
    assert_eq!(proof.lines.iter().map(|line| line.text.as_str()).collect::<Vec<_>>(), expected);
    assert_eq!(proof.verify(&tree.key.verifier_key()).unwrap().missing_record, None);
    assert!(proof.verify(&SigningKey::generate("test").unwrap().verifier_key()).is_err());
    assert!(!serde_json::to_string(&proof).unwrap().contains("audit/"));
}

#[test]
fn proof_states_the_first_sealing_after_its_lines() {
    let tree = create_tree();
    let [early, late] =
        [1, 4].map(|number| prove_run(&tree, number).unwrap().verify(&tree.key.verifier_key()).unwrap());
    assert!(early.sealed_at < late.sealed_at);
    assert_eq!(Some(late.sealed_at), tree.check_with(&tree.trust(&[])).seals[0].status.sealed_at);
}

#[test]
fn forged_proof_fails() {
    let tree = create_tree();
    let (proof, other) = (prove_run(&tree, 4).unwrap(), prove_run(&tree, 1).unwrap());
    let forgeries: [&dyn Fn(&mut RunProof); 8] = [
        &|proof| proof.lines[0].text = proof.lines[0].text.replace("user4", "user5"),
        &|proof| proof.lines[0].proof = proof.lines[1].proof.clone(),
        &|proof| proof.lines[0].proof = proof.lines[0].proof.replace("\nindex ", "\nindex 1"),
        &|proof| proof.lines.push(other.lines[0].clone()),
        &|proof| proof.lines.push(proof.lines[0].clone()),
        &|proof| proof.lines.clear(),
        &|proof| proof.time_proof = other.time_proof.clone(),
        &|proof| proof.run_id = other.run_id,
    ];
    for (index, forge) in forgeries.iter().enumerate() {
        let mut forged = proof.clone();
        forge(&mut forged);
        assert!(forged.verify(&tree.key.verifier_key()).is_err(), "forgery {index}");
    }
}

#[test]
fn proof_without_any_one_line_is_incomplete() {
    let tree = create_tree();
    for (index, expected) in ["its `started` event", "its terminal event", "a security decision", "its snapshot record"]
        .into_iter()
        .enumerate()
    {
        let mut proof = prove_run(&tree, 4).unwrap();
        proof.lines.remove(index);
        assert_eq!(proof.verify(&tree.key.verifier_key()).unwrap().missing_record, Some(expected));
    }
}

#[test]
fn run_is_not_proven_in_part() {
    let tree = create_tree();
    tree.add_run(6);
    assert_refused(prove_run(&tree, 6), "audit/read.jsonl:7 is not sealed yet");
    tree.remove(SECURITY);
    assert_refused(prove_run(&tree, 4), "is missing");
    assert_refused(prove_run(&Tree::new(1), 1), "no seal");
}

#[test]
fn secret_is_disclosed_only_on_request() {
    let tree = Tree::new(1);
    tree.replace(READ, "\"path\"", "\"password\"");
    tree.seal();
    assert_refused(prove_run(&tree, 1), "--include-secrets");
    let proof =
        prove(tree.root(), &format_run_id(1).parse().unwrap(), ProofOptions { includes_secrets: true }).unwrap();
    assert!(proof.lines[0].text.contains("file1.txt"));
}

#[test]
fn proofs_survive_a_removal_and_a_handover() {
    let (tree, new_key) = (create_tree(), SigningKey::generate("new").unwrap());
    tree.prune(&select_actor(2)).unwrap();
    let previous = PreviousKey::Signing(Box::new(tree.key.encode_secret().parse().unwrap()));
    Sealer::new(tree.root(), &new_key).with_previous_key(Some(previous)).seal().unwrap();
    let mut proof = prove_run(&tree, 3).unwrap();
    for key in [&tree.key, &new_key] {
        assert_eq!(proof.verify(&key.verifier_key()).unwrap().missing_record, None);
    }
    proof.handovers.clear();
    assert!(proof.verify(&tree.key.verifier_key()).is_err());
}
