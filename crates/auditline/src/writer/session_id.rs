//! The id of a session.

use std::fmt;

/// The id of a [`Session`](super::Session), written as 16 lowercase hex digits. It is random, and is no credential.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SessionId(u64);

impl SessionId {
    /// The last digit is a letter, so that no scanner or spreadsheet reads the id as a card number or a quantity.
    pub(super) fn generate() -> Self {
        // Without a random source, no run can start either.
        let random = getrandom::u64().unwrap_or_else(|_| crate::Timestamp::now().unix_micros().cast_unsigned() << 4);
        Self((random & !0xf) | (0xa + (random & 0xf) % 6))
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(const_hex::Buffer::<8>::new().format(&self.0.to_be_bytes()))
    }
}
