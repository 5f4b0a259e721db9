//! Audit v1, the JSON Lines audit trail of MCP tool calls: typed records, a lossless reader
//! and an append-only writer.
//!
//! - [`record`] has a type for each kind of record, and [`schema`] generates their JSON Schemas.
//! - [`Reader`] streams a file, and reports the cause of each invalid line.
//! - [`Writer`] audits a server, and [`redact`] removes secrets from its records.
//! - [`json`] stores the free-form values inside records as their source text.
//!
//! The features `reader` and `schema` are enabled by default. A server that only writes needs neither.

#![warn(missing_docs)]

mod id;
pub mod json;
pub mod layout;
mod platform;
pub mod read;
pub mod record;
pub mod redact;
#[cfg(feature = "schema")]
pub mod schema;
mod time;
pub mod writer;

pub use id::{Digest, DigestPrefix, InvalidValue, RunId, SecurityId, SpanId, TraceId};
#[cfg(feature = "reader")]
pub use read::Reader;
pub use record::{Kind, Record};
pub use time::Timestamp;
pub use writer::{Call, Ending, Run, Syncing, Verdict, WriteError, Writer};
