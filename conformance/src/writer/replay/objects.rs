//! Reads the trail's snapshot objects, by digest.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io;
use std::path::Path;

use auditline::{Digest, redact};
use auditline_evidence::discovery::ObjectFile;
use auditline_evidence::{Evidence, objects};
use auditline_util::decode_text;

use super::skip::{MAX_RUN_BYTES, SkipReason};

pub struct ObjectStore<'e>(HashMap<Digest, Vec<(&'e Path, &'e ObjectFile)>>);

impl<'e> ObjectStore<'e> {
    pub fn new(evidence: &'e Evidence) -> Self {
        let mut objects = HashMap::<_, Vec<_>>::new();
        for tree in &evidence.trees {
            tree.objects
                .iter()
                .for_each(|object| objects.entry(object.digest).or_default().push((&*tree.path, object)));
        }
        Self(objects)
    }

    /// Returns the content of the first intact copy. Secrets are removed from text, since a case may be saved.
    pub fn read_source(&self, digest: Digest) -> Result<Vec<u8>, SkipReason> {
        for (root, object) in self.0.get(&digest).into_iter().flatten() {
            match objects::read(root, object, MAX_RUN_BYTES) {
                Ok(bytes) if bytes.len() == MAX_RUN_BYTES => return Err(SkipReason::TooLarge),
                Ok(bytes) if Digest::from_bytes(&bytes) == digest => return Ok(redact_source(&bytes)),
                _ => {}
            }
        }
        Err(SkipReason::NoObject)
    }
}

/// Keeps the bytes of a file without secrets. A file in a legacy encoding still has its secrets in ASCII.
fn redact_source(bytes: &[u8]) -> Vec<u8> {
    if let Ok(text) = io::read_to_string(decode_text(bytes))
        && let Cow::Owned(redacted) = redact::text(&text)
    {
        return redacted.into_bytes();
    }
    let chunks = bytes.utf8_chunks().map(|chunk| [redact::text(chunk.valid()).as_bytes(), chunk.invalid()].concat());
    chunks.collect::<Vec<_>>().concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secret_is_removed_in_each_encoding() {
        let to_utf16 =
            |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        let (source, redacted) = ("login --password hunter2", b"login --password [REDACTED]");
        assert_eq!(redact_source(source.as_bytes()), redacted);
        assert_eq!(redact_source(&to_utf16(source)), redacted);
        assert_eq!(redact_source(&[b"\xe9\n", source.as_bytes()].concat()), [b"\xe9\n", &redacted[..]].concat());
        assert_eq!(redact_source(&to_utf16("display 1")), to_utf16("display 1"));
    }
}
