//! Timelines, statistics, reports and exports of the runs in an [`auditline_evidence::Catalog`].

pub mod article12;
mod error;
pub mod feed;
pub mod format;
pub mod list;
pub mod personal;
mod reason;
pub mod report;
pub mod session;
pub mod stats;
pub mod timeline;
mod trace_context;

pub use error::Error;
