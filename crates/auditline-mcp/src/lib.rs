//! Tracks tool calls on an MCP connection, in every protocol version from 2024-11-05 to 2026-07-28.
//!
//! - [`tracker`] turns messages into record actions and forwarding decisions, without I/O.
//! - [`RunWriter`] applies record actions to an [`auditline::Writer`].
//! - [`record`] is the stdio transport over both: the proxy behind `auditline record`.
//! - [`embedded`] runs both inside a server: the core of the Python, Node and rmcp packages.
//! - [`streamable_http`] assigns HTTP requests and responses to the connections of [`embedded`], without I/O.
//! - [`Message`], [`RequestId`] and [`protocol`] are the JSON-RPC and MCP types.

mod bounded_map;
pub mod embedded;
pub mod event_stream;
mod id;
mod message;
mod metadata;
mod monitored_writer;
mod options;
mod platform;
pub mod protocol;
pub mod record;
mod run_writer;
mod session;
mod settings;
pub mod streamable_http;
pub mod tracker;
mod value_scanner;

pub use id::RequestId;
pub use message::{Message, Reply, RpcError, iterate_batch};
pub use options::{RecordOptions, expand_root};
pub use run_writer::RunWriter;
pub use tracker::CallTracker;
