//! The typed records of Audit v1.
//!
//! A record borrows from its source line. Writing it changes only the edited fields, and preserves unknown
//! fields, key order and formatting.
//!
//! ```
//! use auditline::record::{Kind, Record};
//!
//! let line = r#"{"schema_version":1,"timestamp":"2026-08-30T08:30:15Z","step":"load","event":"started","x":1e999}"#;
//! let mut record = Record::parse(line, Kind::Checkpoint)?;
//! assert_eq!(record.to_line(), line);
//!
//! if let Record::Checkpoint(checkpoint) = &mut record {
//!     checkpoint.step = "save".into();
//! }
//! assert_eq!(record.to_line(), line.replace("load", "save"));
//! # Ok::<(), auditline::read::NotARecord>(())
//! ```

mod any;
mod debug;
pub mod extra;
mod field;
mod kind;
#[cfg(feature = "schema")]
mod object_schema;
mod security;
pub mod session;
mod shape;
mod snapshot;
mod source;
mod tool;

pub use any::Record;
pub use debug::{Checkpoint, Span, StepEvent, ThreadStack};
pub(crate) use field::Field;
pub use field::{Nullable, V1};
pub use kind::Kind;
pub use security::{Decision, SecurityEvent, SecurityFinding};
pub(crate) use shape::Mismatch;
pub use shape::{ShapeError, ShapeProblem};
pub use snapshot::Snapshot;
pub use source::Source;
pub use tool::{Artifacts, Outcome, Output, Start, Started, Terminal, ToolError};
