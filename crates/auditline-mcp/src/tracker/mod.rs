//! [`CallTracker`]: the state machine that turns one connection's messages into runs.
//!
//! The tracker does no I/O and reads no clock. The transport passes the time with each input, and
//! receives [`RecordAction`]s through a callback, so that they borrow from the message.
//!
//! A client message takes three steps. Only the first and last borrow the tracker, so a transport
//! holds no lock while it parses, redacts or syncs, and many messages can share one sync.
//!
//! ```
//! use std::time::Instant;
//! use auditline_mcp::tracker::{Admission, Forwarding, RecordAction, TrackerOptions, visit_messages};
//! use auditline_mcp::{CallTracker, RunWriter};
//! # let directory = tempfile::tempdir()?;
//!
//! let writer = RunWriter::new(auditline::Writer::open(directory.path())?, None, None);
//! let apply = &mut |action: RecordAction<'_>| writer.apply(action).expect("the disk is writable");
//! let mut tracker = CallTracker::new(TrackerOptions::default());
//!
//! let request = br#"{"id":1,"method":"tools/call","params":{"name":"echo"}}"#;
//! let Admission::Ready(parser) = tracker.admit_client_input(request, Instant::now()) else { panic!() };
//! let message = parser.parse(request, apply);
//! let start_error = writer.confirm_started(&message).err().map(|error| error.kind());
//! assert_eq!(tracker.handle_client_message(message, start_error, Instant::now(), apply), Forwarding::Forward);
//!
//! let response = br#"{"id":1,"result":{"content":[]}}"#;
//! visit_messages(response, |message| tracker.handle_server_message(message, Instant::now(), apply));
//! assert!(!tracker.has_open_calls());
//! # Ok::<(), std::io::Error>(())
//! ```

mod action;
mod call_tracker;
mod client_message;
mod detection;
mod exchange_table;
mod exchanges;
mod id_table;
mod open_calls;
mod oversized_line;
mod refusal;
mod repair;
mod request_parser;
mod tasks;
#[cfg(test)]
mod tests;

pub use action::{ActionSink, CallId, CallOrigin, CallOutcome, CloseReason, DefinitionList, Exception, RecordAction};
pub use call_tracker::{Admission, CallTracker, Forwarding, TrackerOptions};
pub use client_message::ClientMessage;
pub(crate) use exchange_table::{ExchangeId, ResponseStream};
pub(crate) use exchanges::ExchangeOutcome;
pub(crate) use open_calls::FOLLOW_UP_INTERFACE;
pub use oversized_line::OversizedLine;
pub(crate) use refusal::format_error_response;
pub(crate) use repair::parse_leniently;
pub use repair::visit_messages;
pub use request_parser::RequestParser;
