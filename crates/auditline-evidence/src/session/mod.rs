//! Reads `session/`: when the recorder was present, and which definitions the servers listed.
//!
//! ```no_run
//! use auditline_evidence::Evidence;
//! use auditline_evidence::session::SessionLog;
//!
//! let log = SessionLog::read(&Evidence::find(&["trail"])?)?;
//! for change in log.definition_changes() {
//!     for field in change.list_field_changes() {
//!         println!("{} {}: {} changed", change.current.timestamp, change.history.name, field.pointer);
//!     }
//! }
//! # Ok::<(), auditline_evidence::Error>(())
//! ```

mod comparison;
mod definitions;
mod history_builder;
mod log;
mod origins;
mod records;
mod references;
mod sessions;
mod visible_text;

pub use comparison::{FieldChange, compare_definitions};
pub use definitions::{DefinitionChange, DefinitionHistory, DefinitionOrigin, DefinitionRemoval, DefinitionVersion};
pub use log::{SessionLimits, SessionLog};
pub use records::{SessionLine, SessionLineError, SessionRecord, visit_session_lines};
pub use references::DefinitionReferences;
pub use sessions::Session;
pub use visible_text::{format_visible_lines, reveal_hidden_characters};
