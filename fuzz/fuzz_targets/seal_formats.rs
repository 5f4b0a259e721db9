//! Each parser of a seal accepts only what it writes itself, and no log that a key has signed breaks the verifier.
#![cfg_attr(fuzzing, no_main)]

use std::fmt::Display;
use std::fs;
use std::str::FromStr;
use std::sync::LazyLock;

use auditline_fuzz::Input;
use auditline_seal::format::merkle::Frontier;
use auditline_seal::format::{Entry, EntryReader, Handover, Journal, LOG_HEADER, TlogProof, TreeHead};
use auditline_seal::proof::RunProof;
use auditline_seal::{Checkpoint, Sealer, SigningKey, Trust, VerifierKey, verify};

auditline_fuzz::target!(check_parsers);

static KEY: LazyLock<SigningKey> = LazyLock::new(|| SigningKey::generate("fuzz").unwrap());

fn check_parsers(input: Input<'_>) {
    if let Ok(text) = str::from_utf8(input.text) {
        assert_canonical::<VerifierKey>(text);
        assert_canonical::<Checkpoint>(text);
        assert_canonical::<Handover>(text);
        assert_canonical::<TlogProof>(text).inspect(|proof| _ = proof.is_leaf_included());
        assert!(text.parse::<SigningKey>().ok().is_none_or(|key| key.encode_secret() == text));
        let saved = Checkpoint::parse_saved(text).unwrap_or_default();
        assert_eq!(
            Checkpoint::parse_saved(&saved.iter().map(Checkpoint::to_string).collect::<String>()).unwrap(),
            saved
        );
        // No input has this key's signature.
        assert!(
            serde_json::from_str::<RunProof>(text).ok().is_none_or(|proof| proof.verify(&KEY.verifier_key()).is_err())
        );
    }
    if let Ok(journal) = Journal::decode(input.text) {
        let mut bytes = Vec::new();
        journal.write(&mut bytes).unwrap();
        assert_eq!(Journal::decode(&bytes), Ok(journal));
    }
    if input.text.starts_with(LOG_HEADER) {
        check_log(input.text);
    }
}

/// Two texts for one value would let a byte change unnoticed.
fn assert_canonical<T: FromStr + Display>(text: &str) -> Option<T> {
    text.parse().ok().inspect(|value: &T| assert_eq!(value.to_string(), text))
}

/// Signs the valid entries at the start of `log`. The verifier and the sealer must then agree.
fn check_log(log: &[u8]) {
    let (mut reader, mut entries) = (EntryReader::new(log).unwrap(), Vec::new());
    while let Ok(bytes) = reader.read_entry()
        && let Ok(entry) = Entry::decode(bytes)
    {
        entries.push(encode_entry(&entry));
        assert_eq!(entries.last().unwrap(), bytes);
    }
    entries.push(encode_entry(&Entry::Key(&KEY.verifier_key().to_string())));
    let (mut tree, root) = (Frontier::default(), tempfile::tempdir().unwrap());
    entries.iter().for_each(|bytes| tree.push(Entry::hash_encoded(bytes)));
    let checkpoint =
        Checkpoint::sign(TreeHead { origin: "fuzz/0".into(), size: tree.size(), root: tree.compute_root() }, &KEY);
    fs::create_dir(root.path().join("seal")).unwrap();
    fs::write(root.path().join("seal/log"), [LOG_HEADER, &entries.concat()].concat()).unwrap();
    fs::write(root.path().join("seal/checkpoint"), checkpoint.to_string()).unwrap();
    let verification = verify(root.path(), &Trust { keys: vec![KEY.verifier_key()], checkpoints: Vec::new() }).unwrap();
    // The tree has no evidence, so any line that is not removed is missing.
    assert!(!verification.violations.is_empty() || verification.status.as_ref().unwrap().sealed_lines == 0);
    assert_eq!(Sealer::new(root.path(), &KEY).seal().is_ok(), verification.violations.is_empty());
}

fn encode_entry(entry: &Entry<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    entry.encode(&mut bytes);
    bytes
}
