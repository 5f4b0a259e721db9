//! The streaming reader. A corrupt line does not affect any other line.
//!
//! ```
//! use auditline::read::{Entry, Reader};
//!
//! let ledger = "{\"schema_version\":2}\n\n{\"schema_version\":1,\"run_";
//! let mut reader = Reader::new(ledger.as_bytes());
//! let mut results = Vec::new();
//! while let Some(line) = reader.next_line()? {
//!     results.push(match line.entry {
//!         Entry::Record(record) => format!("{}: a {} record", line.number, record.kind()),
//!         Entry::Unsupported(_) => format!("{}: another version", line.number),
//!         Entry::Fault(fault) => format!("{}: {fault}", line.number),
//!     });
//! }
//! assert_eq!(results, ["1: another version", "3: torn line: the line ends before the record's closing brace"]);
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! A [`Reader`] is [`Blocks`] and a [`Parser`]. To read one input on several threads, use those two.

#[cfg(feature = "reader")]
mod blocks;
mod fault;
mod keys;
mod line;
mod parse;
#[cfg(feature = "reader")]
mod reader;

#[cfg(feature = "reader")]
pub use blocks::{Block, Blocks, Cursor};
pub use fault::{Cause, Fault};
pub use line::{LineEnd, MAX_LINE_BYTES, RawLine};
pub use parse::{Entry, NotARecord, Parser, Unsupported};
#[cfg(feature = "reader")]
pub use reader::{Line, Reader};
