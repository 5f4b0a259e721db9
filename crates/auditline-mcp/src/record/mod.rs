//! The recorder: a stdio proxy that writes an Audit v1 trail of any server's tool calls.
//!
//! ```no_run
//! use auditline_mcp::RecordOptions;
//! use auditline_mcp::record::{Recorder, exit_with_status};
//!
//! let status = Recorder::new(RecordOptions::new(".statamcp")).run(std::process::Command::new("my-server"))?;
//! exit_with_status(status)
//! # ; Ok::<(), std::io::Error>(())
//! ```
//!
//! One thread relays each direction, and neither holds a lock that the other needs while it blocks
//! on a pipe. All calls from one read share one sync.

mod lines;
mod process;
mod refusal_queue;
mod replies;
mod reply_parser;
mod requests;
mod session;
mod stall;
mod state;

pub use crate::platform::{exit_with_status, relaunch_on_windows};
pub use session::{Recorder, RecorderSession};
pub use state::SessionControl;
