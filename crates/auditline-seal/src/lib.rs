//! Tamper evidence for any writer's Audit v1 tree.
//!
//! A [`Sealer`] appends a salted hash of each durable line to an RFC 6962 Merkle tree, and signs a C2SP checkpoint.
//! [`verify`] compares a tree with its seal, [`proof`] proves single runs to a third party, and `prune` removes
//! runs without invalidating a checkpoint.
//!
//! ```no_run
//! use std::path::Path;
//!
//! use auditline_seal::{Sealer, SigningKey, Trust, verify};
//!
//! let (root, key) = (Path::new(".statamcp"), SigningKey::generate("example.org/audit")?);
//! let checkpoint = Sealer::new(root, &key).seal()?.checkpoint;
//! let trust = Trust { keys: vec![key.verifier_key()], checkpoints: vec![checkpoint] };
//! assert!(verify(root, &trust)?.violations.is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod error;
pub mod format;
mod lines;
mod log;
mod platform;
pub mod proof;
#[cfg(feature = "prune")]
pub mod prune;
mod sealer;
mod store;
mod verification;
mod violation;

pub use error::Error;
pub use format::{Checkpoint, FormatError, SigningKey, VerifierKey};
pub use sealer::{PreviousKey, SealResult, Sealer};
pub use verification::{
    SealStatus, Tampering, Trust, UnsealedLines, Verification, lock_against_pruning, verify, verify_all,
};
pub use violation::{Violation, ViolationKind};
