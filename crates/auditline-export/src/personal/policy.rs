//! Options of the scrubber, and the key for keyed hashes of removed values.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// Who the output is for: `submission` withholds what is not known to be operational, and `full` keeps it.
/// Secrets are removed at both levels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, schemars::JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    #[default]
    #[value(help = "Personal data, and text that is not known to be operational, are withheld")]
    Submission,
    #[value(help = "Everything but secrets is kept, for internal use")]
    Full,
}

/// What to remove, and how to replace it.
pub struct Policy {
    pub level: Level,
    /// Additional keys whose values are personal. Case and punctuation are ignored.
    pub personal_keys: Vec<String>,
    /// Keys whose values are kept. They are still searched for personal forms.
    pub kept_keys: Vec<String>,
    /// If set, each marker contains a keyed hash, so equal values have equal markers.
    pub hash_key: Option<HashKey>,
    /// The longest string that is kept, in bytes.
    pub max_content: Option<usize>,
}

impl Policy {
    pub const DEFAULT_MAX_CONTENT: usize = 4096;
    /// The size limit of an array or object, as a multiple of [`max_content`](Self::max_content).
    pub const CONTAINER_FACTOR: usize = 8;

    pub(super) fn keeps_everything(&self) -> bool {
        self.level == Level::Full && self.max_content.is_none()
    }
}

impl Default for Policy {
    fn default() -> Self {
        let (level, personal_keys, kept_keys, hash_key) = Default::default();
        Self { level, personal_keys, kept_keys, hash_key, max_content: Some(Self::DEFAULT_MAX_CONTENT) }
    }
}

const MARKER_HASH_BYTES: usize = 8;

/// A secret key for HMAC-SHA-256, which prevents dictionary attacks on the hashes.
pub struct HashKey(Hmac<Sha256>);

#[derive(Debug, thiserror::Error)]
#[error("a hash key needs at least {} bytes; generate one with `openssl rand -hex 32`", HashKey::MIN_LENGTH)]
pub struct KeyTooShortError;

impl HashKey {
    const MIN_LENGTH: usize = 16;

    pub fn new(key: &[u8]) -> Result<Self, KeyTooShortError> {
        Hmac::new_from_slice(key).ok().filter(|_| key.len() >= Self::MIN_LENGTH).map(Self).ok_or(KeyTooShortError)
    }

    /// Returns a fingerprint that identifies the key without revealing it.
    pub fn id(&self) -> String {
        self.hash_short(b"\0key id")
    }

    pub(super) fn hash_short(&self, bytes: &[u8]) -> String {
        const_hex::encode(&self.hash(bytes)[..MARKER_HASH_BYTES])
    }

    pub(super) fn hash(&self, bytes: &[u8]) -> [u8; 32] {
        self.0.clone().chain_update(bytes).finalize().into_bytes().into()
    }
}
