//! Runs a real rmcp server behind each entry point, and verifies its trail.

mod fixture;
#[cfg(feature = "http")]
mod streamable_http;
mod transport;
