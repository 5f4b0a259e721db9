//! A self-auditing MCP server whose behavior a list of hooks changes. With no hook, it meets every requirement.

mod dispatch;
mod hook;
mod http;
mod ledgers;
mod stdio;
mod tools;
mod wire;

pub use hook::{Flow, Hook, HttpFlow, Listing, Request};
pub use http::{TOKEN, serve_http};
pub use stdio::serve;
pub use tools::{CALLS, SIDE_EFFECT_FILE};
pub use wire::WireRequest;
