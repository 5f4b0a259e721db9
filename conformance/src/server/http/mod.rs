//! The Streamable HTTP transport of the client. It is blocking, with one thread and one connection for each request.

pub mod credentials;
pub mod endpoint;
pub mod exchange;
pub mod metadata;
pub mod request;
pub mod transport;
pub mod variation;
