//! Reports the runs of live roots as they happen, across rotation, compression and `prune`.
//!
//! A file that has only grown is read from its last offset, and any other file from its start. Lines may thus be read
//! twice, so the runs that have ended are remembered.

mod batch;
mod follower;
mod pending;
mod seed;
mod tail;

pub use follower::Follower;
