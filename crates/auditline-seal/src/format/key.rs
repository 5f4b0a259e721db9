//! Ed25519 keys in the text forms of C2SP signed-note and of Go's `sumdb/note`.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::Signer;
use sha2::{Digest, Sha256};

use super::{FormatError, decode_base64};

const ED25519: u8 = 1;
const SIGNING_KEY_PREFIX: &str = "PRIVATE+KEY+";
const MAX_NAME_BYTES: usize = 200;

/// A public key: `name+id+key`.
#[derive(Clone, PartialEq, Eq)]
pub struct VerifierKey {
    name: String,
    id: u32,
    key: ed25519_dalek::VerifyingKey,
}

/// A private key. It has no `Debug` or `Display`, so that no message can hold it.
pub struct SigningKey {
    verifier: VerifierKey,
    key: ed25519_dalek::SigningKey,
}

impl VerifierKey {
    fn new(name: &str, key: ed25519_dalek::VerifyingKey) -> Result<Self, FormatError> {
        let is_forbidden = |c: char| c == '+' || c.is_whitespace() || c.is_control();
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || name.contains(is_forbidden) {
            return Err(FormatError("a key's name has 1 to 200 bytes, and no space, `+` or control character"));
        }
        let hash = Sha256::new_with_prefix(name).chain_update([b'\n', ED25519]).chain_update(key.as_bytes()).finalize();
        Ok(Self { name: name.to_owned(), id: u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]), key })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name and the id, which identify the key in a message.
    pub fn label(&self) -> String {
        format!("{}+{:08x}", self.name, self.id)
    }

    /// Whether `signature`, which starts with a key id, is this key's signature of `text`.
    pub(super) fn is_signer_of(&self, text: &str, signature: &[u8]) -> bool {
        let signature = signature.strip_prefix(&self.id.to_be_bytes()).map(ed25519_dalek::Signature::from_slice);
        matches!(signature, Some(Ok(signature)) if self.key.verify_strict(text.as_bytes(), &signature).is_ok())
    }
}

impl SigningKey {
    pub fn generate(name: &str) -> Result<Self, FormatError> {
        Self::from_seed(name, crate::platform::generate_random_bytes())
    }

    fn from_seed(name: &str, seed: [u8; 32]) -> Result<Self, FormatError> {
        let key = ed25519_dalek::SigningKey::from_bytes(&seed);
        Ok(Self { verifier: VerifierKey::new(name, key.verifying_key())?, key })
    }

    pub fn verifier_key(&self) -> VerifierKey {
        self.verifier.clone()
    }

    /// The text of a key file. It is a secret.
    pub fn encode_secret(&self) -> String {
        format!("{SIGNING_KEY_PREFIX}{}+{}", self.verifier.label(), encode_material(self.key.as_bytes()))
    }

    /// The key id and the signature of `text`.
    pub(super) fn sign(&self, text: &str) -> Vec<u8> {
        [&self.verifier.id.to_be_bytes()[..], &self.key.sign(text.as_bytes()).to_bytes()].concat()
    }
}

fn encode_material(key: &[u8; 32]) -> String {
    BASE64_STANDARD.encode([&[ED25519][..], key].concat())
}

/// Splits `name+id+key`. Base64 may contain `+`.
fn split_key(text: &str) -> Option<(&str, [u8; 32])> {
    let (name, rest) = text.split_once('+')?;
    let [ED25519, material @ ..] = decode_base64::<33>(rest.split_once('+')?.1)? else { return None };
    Some((name, material))
}

const WRONG_ID: FormatError =
    FormatError("the key's id does not match its name and bytes, so it was mistyped or edited");

impl FromStr for VerifierKey {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Self, FormatError> {
        const SYNTAX: FormatError =
            FormatError("expected a verifier key, NAME+ID+KEY, as `auditline keygen` prints it");
        if text.starts_with(SIGNING_KEY_PREFIX) {
            return Err(FormatError("this is a signing key; give the verifier key that `auditline keygen` printed"));
        }
        let (name, material) = split_key(text).ok_or(SYNTAX)?;
        let key = Self::new(name, ed25519_dalek::VerifyingKey::from_bytes(&material).map_err(|_| SYNTAX)?)?;
        if key.to_string() == text { Ok(key) } else { Err(WRONG_ID) }
    }
}

impl FromStr for SigningKey {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Self, FormatError> {
        let (name, seed) = (text.strip_prefix(SIGNING_KEY_PREFIX).and_then(split_key))
            .ok_or(FormatError("expected a signing key, as `auditline keygen --output` writes it"))?;
        let key = Self::from_seed(name, seed)?;
        if key.encode_secret() == text { Ok(key) } else { Err(WRONG_ID) }
    }
}

impl fmt::Display for VerifierKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}+{}", self.label(), encode_material(self.key.as_bytes()))
    }
}

impl fmt::Debug for VerifierKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_round_trip_and_are_not_interchangeable() {
        for seed in 0..=16 {
            let key = SigningKey::from_seed("example.org/a", [seed * 15; 32]).unwrap();
            let (secret, public) = (key.encode_secret(), key.verifier_key().to_string());
            assert_eq!(secret.parse::<SigningKey>().unwrap().verifier_key(), public.parse().unwrap());
            assert!(secret.parse::<VerifierKey>().is_err() && public.parse::<SigningKey>().is_err());
            assert_eq!(public.replace("org/a", "org/b").parse::<VerifierKey>(), Err(WRONG_ID));
        }
    }

    #[test]
    fn name_cannot_break_a_signature_line() {
        for name in ["", "a b", "a+b", "a\nb", "a\u{a0}b", "a\u{1b}", &"x".repeat(201)] {
            assert!(SigningKey::generate(name).is_err(), "{name:?}");
        }
    }
}
