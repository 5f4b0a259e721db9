//! Proves to a third party that one run's lines were sealed, and reveals no content of any other run.

mod create;
mod document;

pub use create::{ProofOptions, prove};
pub use document::{InvalidProof, ProvenLine, ProvenRun, RunProof};
