//! End-to-end tests of the `auditline` binary.

#[cfg(unix)]
mod action;
mod check;
mod check_gate;
#[cfg(unix)]
mod children;
mod conformance;
mod conformance_extensions;
mod conformance_gate;
mod project;
mod reader;
#[cfg(unix)]
mod record;
mod replay;
mod schema;
mod seal;
mod sessions;
mod user_schema;
