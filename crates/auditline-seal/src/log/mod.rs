//! Reads, verifies and appends to `seal/log`.

mod contents;
mod leaf_set;
mod scan;
mod tree_hasher;
mod writer;

pub use contents::{LogContents, PackedRunId, SealedLedger};
pub use scan::{read_checkpoint, scan_log};
pub use writer::{LogEnd, LogWriter};
