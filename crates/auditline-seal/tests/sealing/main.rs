//! Seals trees, changes them, and asserts what `check` reports.

mod edits;
mod follow;
mod keys;
mod proofs;
mod properties;
mod prune;
mod prune_recovery;
mod rotation;
mod sessions;
mod tree;
mod vectors;
