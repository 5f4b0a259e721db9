//! Cases and corpora, for every target.

mod corpus;
pub mod files;
pub mod placeholders;
pub mod requirements;

pub use corpus::{Case, Corpus};
