//! Tests of the proxy over loopback sockets. Each test acts as both the client and the upstream.

#[path = "../../../auditline-mcp/tests/recording/evidence.rs"]
mod evidence;
mod failures;
mod guards;
mod harness;
mod identity;
mod limits;
mod peer;
mod replies;
mod requests;
mod session_records;
mod sessions;
mod tls;
