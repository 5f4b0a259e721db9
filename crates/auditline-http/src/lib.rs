//! The HTTP recorder: a reverse proxy that writes an Audit v1 trail of a Streamable HTTP server's tool calls.
//!
//! ```no_run
//! use auditline_http::{Proxy, ProxyOptions};
//! use auditline_mcp::RecordOptions;
//!
//! let upstream = "http://127.0.0.1:3000/mcp".parse()?;
//! let proxy = Proxy::bind(ProxyOptions::new(RecordOptions::new("trail"), "127.0.0.1:0".parse()?, upstream))?;
//! let stop_signal = proxy.register_signals()?;
//! eprintln!("{}", proxy.format_endpoint());
//! proxy.run_until(stop_signal)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! One thread serves every connection, and the worker of [`auditline_mcp::embedded`] writes and syncs the records
//! of concurrent calls. What is recorded is decided in [`auditline_mcp::streamable_http`].

mod actor;
mod client_socket;
mod content_coding;
mod guard;
mod handler;
mod headers;
mod listener;
mod options;
mod platform;
mod proxy;
mod refusal;
mod relay;
mod request_body;
mod upstream;
mod upstream_url;

pub use options::{Limits, ProxyOptions};
pub use proxy::Proxy;
pub use upstream_url::{InvalidUrl, UpstreamUrl};
