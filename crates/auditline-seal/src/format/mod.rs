//! The encodings of a seal, as `docs/seal-format.md` specifies them. Nothing here touches a file.

mod checkpoint;
mod entry;
mod journal;
mod key;
pub mod merkle;
mod note;
mod tlog_proof;

use base64::prelude::{BASE64_STANDARD, Engine};
pub use checkpoint::{Checkpoint, Handover, TreeHead};
pub use entry::{Entry, EntryReader, LOG_HEADER, Salt};
pub use journal::{Journal, JournalHeader, RemovedLine};
pub use key::{SigningKey, VerifierKey};
pub use tlog_proof::TlogProof;

/// Why a text or a file is not in the expected format. It never quotes the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct FormatError(pub(crate) &'static str);

fn decode_base64<const N: usize>(text: &str) -> Option<[u8; N]> {
    BASE64_STANDARD.decode(text).ok()?.try_into().ok()
}

/// Parses a decimal that has no sign and no leading zero.
fn parse_decimal(text: &str) -> Option<u64> {
    text.parse().ok().filter(|number: &u64| number.to_string() == text)
}
