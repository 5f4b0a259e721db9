//! Audits a `StreamableHttpService` from outside, at the HTTP level.
//!
//! The service creates its own transports, and a `ServerHandler` sees neither the calls that rmcp rejects nor the
//! final form of a reply.

mod body;
mod relay;
mod service;

pub use service::{AuditedHttpService, audit_http};
