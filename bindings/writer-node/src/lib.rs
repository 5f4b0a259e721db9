//! The native addon of the npm package `auditline`: [`auditline_mcp::embedded`] over Node-API.
//!
//! Structured values cross the boundary as JSON text. The JavaScript in `lib/` is the only caller.

mod auditor;
mod connection;
mod promise;
mod registry;
mod run;

pub use auditor::NativeAuditor;
pub use connection::{NativeConnection, validate_context};
pub use registry::{flush_all, flush_all_at_teardown};
pub use run::NativeRun;
