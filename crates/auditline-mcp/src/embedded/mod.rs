//! Auditing from inside a server: the core of the Python, Node and rmcp packages.
//!
//! An [`Auditor`] has one worker thread. It writes the records of all queued operations and then syncs them
//! together, so an event loop never waits for the disk and concurrent calls share syncs.
//!
//! ```
//! use auditline_mcp::RecordOptions;
//! use auditline_mcp::embedded::{Auditor, CallContext, Delivery};
//! # let directory = tempfile::tempdir()?;
//!
//! let auditor = Auditor::open(RecordOptions::new(directory.path()))?;
//! let connection = auditor.connect();
//!
//! let request = br#"{"id":1,"method":"tools/call","params":{"name":"echo"}}"#;
//! let delivery = connection.receive(request.into(), CallContext::default()).wait()?;
//! assert!(matches!(delivery, Delivery::Forward(Some(_))));
//!
//! connection.send(br#"{"id":1,"result":{"content":[]}}"#.into()).wait()?;
//! auditor.flush().wait()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod auditor;
mod completion;
mod connection;
mod connection_state;
mod error;
mod input;
pub mod json;
mod operation;
mod plain_run;
mod run_handle;
mod scheduler;
mod worker;

pub use auditor::Auditor;
pub use connection::{Connection, Delivery};
pub(crate) use connection_state::ServerMessage;
pub use error::AuditError;
pub use input::{CallContext, Timed};
pub use operation::Operation;
pub use run_handle::RunHandle;

pub use crate::tracker::Exception;
