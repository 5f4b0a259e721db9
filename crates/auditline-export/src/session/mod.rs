//! The results of `sessions` and `definitions`, which join the records of `session/` with the runs.

mod definitions;
mod input;
mod sessions;

pub use definitions::{DefinitionListing, ListedChange, ListedDefinition, ListedRemoval, ListedVersion};
pub(crate) use sessions::find_server_sessions;
pub use sessions::{ListedSession, SessionListing};
