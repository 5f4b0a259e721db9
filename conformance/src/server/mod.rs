//! The server target: tests an unmodified, self-auditing MCP server as its client. See `docs/server.md`.
//!
//! The runner first executes every case, and logs each request, each reply and when each record appeared.
//! The log is verified after the last connection has closed, so that no result depends on how long the runner waited.

mod attribution;
mod call;
mod calls_file;
mod client;
mod corpus;
mod credential_leaks;
mod http;
mod listed_input;
mod listing;
mod log;
mod malformation;
mod observer;
mod obstacle;
mod pairing;
mod platform;
mod request;
mod results;
mod runner;
mod step_parser;
mod target;
mod transport;
mod unwritable;
mod verifier;

pub use calls_file::CallsFile;
pub use corpus::Corpus;
pub use http::endpoint::Endpoint;
pub use target::ServerTarget;
