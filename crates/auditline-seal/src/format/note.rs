//! C2SP signed-note: a text, an empty line, and signature lines.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::FormatError;
use super::key::{SigningKey, VerifierKey};

pub(super) const SIGNATURE_PREFIX: &str = "\u{2014} ";
const MAX_SIGNATURES: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Note {
    /// It ends in a line feed.
    pub text: String,
    /// Each key's name, and its id and signature.
    signatures: Vec<(String, Vec<u8>)>,
}

impl Note {
    pub fn sign(text: String, key: &SigningKey) -> Self {
        Self { signatures: vec![(key.verifier_key().name().to_owned(), key.sign(&text))], text }
    }

    pub fn parse(note: &str) -> Result<Self, FormatError> {
        if note.contains(|c: char| c.is_control() && c != '\n') {
            return Err(FormatError("the signed note has a control character"));
        }
        let (text, lines) = (note.strip_suffix('\n').and_then(|note| note.rsplit_once("\n\n")))
            .ok_or(FormatError("expected a signed note: a text, an empty line and a signature line"))?;
        let parse_line = |line: &str| {
            let (name, signature) = line.strip_prefix(SIGNATURE_PREFIX)?.split_once(' ')?;
            Some((name.to_owned(), BASE64_STANDARD.decode(signature).ok()?))
        };
        let signatures: Option<Vec<_>> = lines.split('\n').take(MAX_SIGNATURES + 1).map(parse_line).collect();
        let signatures = (signatures.filter(|signatures| signatures.len() <= MAX_SIGNATURES))
            .ok_or(FormatError("expected 1 to 100 signature lines, each an em dash, a key's name and base64"))?;
        Ok(Self { text: format!("{text}\n"), signatures })
    }

    /// Signatures of other keys, such as those of witnesses, are ignored.
    pub fn is_signed_by(&self, key: &VerifierKey) -> bool {
        self.signatures.iter().any(|(name, signature)| name == key.name() && key.is_signer_of(&self.text, signature))
    }
}

impl fmt::Display for Note {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}", self.text)?;
        (self.signatures.iter())
            .try_for_each(|(name, bytes)| writeln!(out, "{SIGNATURE_PREFIX}{name} {}", BASE64_STANDARD.encode(bytes)))
    }
}
