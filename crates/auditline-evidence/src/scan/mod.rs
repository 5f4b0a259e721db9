//! Reads every line of the evidence on all cores, and groups the summaries of the lines by run id.

mod blocks;
mod index;
mod join;
mod line_reader;
mod options;
mod position;
mod result;
mod session_lines;
mod worker;

pub use index::Index;
pub(crate) use join::IndexEntry;
pub(crate) use line_reader::LineReader;
pub use options::ScanOptions;
pub use position::{BlockDeduplicator, FileLine, LinePosition};
pub(crate) use result::InvalidLines;
pub use result::{ReadFailure, Scan};
pub use session_lines::explain_session_record;
pub use worker::Line;
pub(crate) use worker::scan_lines;
