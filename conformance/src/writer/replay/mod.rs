//! Replays a real trail: turns its runs into cases, and runs them in batches of bounded size.
//! See `docs/conformance.md`.

mod cases;
mod objects;
mod pseudonyms;
mod skip;
mod steps;
mod target;
mod values;

pub use target::Replay;
