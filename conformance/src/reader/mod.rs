//! The reader target: passes files to a reader, and verifies how it classifies and rewrites each line.

mod built_in;
mod corpus;
pub mod protocol;
mod target;
mod verifier;

pub use built_in::serve_built_in_reader;
pub use corpus::{Case, Corpus, InputFile};
pub use target::ReaderTarget;
