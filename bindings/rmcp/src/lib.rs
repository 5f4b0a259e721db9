#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod call_info;
mod dispatch;
#[cfg(feature = "http")]
mod streamable_http;
mod tool_run;
mod trail;
mod transport;

pub use auditline::record::extra::Actor;
pub use auditline::record::{Decision, SecurityFinding};
pub use auditline::redact::Rules;
pub use auditline::writer::StoredObject;
pub use auditline::{self, RunId, SecurityId, Verdict};
pub use auditline_mcp::RecordOptions;
pub use auditline_mcp::embedded::AuditError;
pub use call_info::CallInfo;
#[cfg(feature = "http")]
pub use streamable_http::{AuditedHttpService, audit_http};
pub use tool_run::{ToolRun, ToolRunError};
pub use trail::{AuditTrail, ContextError, IntoAuditTrail};
pub use transport::audit_transport;

/// Compiles the code blocks of the manual.
#[cfg(all(doctest, feature = "http"))]
#[doc = include_str!("../MANUAL.md")]
struct Manual;
