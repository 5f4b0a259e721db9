//! The audit logic of the Streamable HTTP transport, for the HTTP recorder and the rmcp package. It does no I/O, and
//! its futures need no particular runtime.
//!
//! A [`Router`] assigns each request to a connection of [`embedded`](crate::embedded): that of its session, of its task,
//! of the stream that it resumes, or a new one. An [`Exchange`] then takes the request and its response:
//!
//! 1. [`record_request`](Exchange::record_request), before the server gets it.
//! 2. [`record_head`](Exchange::record_head), before the client gets the response's head.
//! 3. [`parse_body`](Exchange::parse_body) and [`record_messages`](Exchange::record_messages), before the client gets
//!    each part of the body.
//! 4. [`finish`](Exchange::finish), before the client sees the response's end. Dropping it means a disconnect.

mod buffer;
mod exchange;
mod headers;
mod outline;
mod response_parser;
mod router;
mod url_path;

pub use buffer::{BufferError, BufferLimits, LimitedBuffer};
pub use exchange::{Exchange, ExchangeEnd, LegacyTransport, format_error};
pub use headers::{LAST_EVENT_ID, SESSION_ID};
pub use router::Router;
pub use url_path::{list_path_credentials, redact_path};
