//! Finds one run by a part of its id, and keeps nothing of other runs.

mod orphans;
mod query;
mod search;
mod snapshot;

pub use orphans::{SpanLink, select_related};
pub use query::{InvalidQuery, Query};
pub use search::{FoundRun, LookupError, UnreadLine};
pub use snapshot::{SnapshotCheck, SnapshotState};
