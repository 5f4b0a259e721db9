//! Finds the files of the evidence at the given paths. Nothing here reads a record.

mod containment;
mod file_name;
mod finder;
mod identity;
mod listing;
mod session_files;
mod types;

pub use finder::get_file_name;
pub(crate) use identity::FileIdentity;
pub use identity::{FileChanged, FileKey};
pub use types::{Evidence, File, ObjectFile, STDIN, SkipReason, SkippedEntry, Tree};
