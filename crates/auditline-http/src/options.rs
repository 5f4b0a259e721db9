//! The proxy's configuration.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use auditline_mcp::RecordOptions;

use crate::upstream_url::UpstreamUrl;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProxyOptions {
    pub record: RecordOptions,
    pub listen_address: SocketAddr,
    pub upstream: UpstreamUrl,
    /// A PEM file of certificates that are trusted in addition to the system's.
    pub upstream_ca: Option<PathBuf>,
    /// The header whose value is the actor's id.
    pub actor_header: Option<String>,
    /// Whether the `sub` claim of a bearer JWT is the actor's id, if `actor_header` gives none.
    pub is_actor_from_token: bool,
    /// Further values of `Host`: `NAME` for any port, or `NAME:PORT`.
    pub allowed_hosts: Vec<String>,
    /// Further values of `Origin`, such as `https://app.example.com`.
    pub allowed_origins: Vec<String>,
    pub limits: Limits,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// The size of a request's body, both before and after decoding, and of a reply that is parsed in full.
    pub max_message_bytes: usize,
    /// The total size of the buffered requests, and that of the buffered replies, without the first 64 KiB of each.
    pub max_total_bytes: usize,
    /// The number of client connections. The limit on open files may lower it.
    pub max_connections: usize,
    /// How long a client may take to send a request's head, counted from the previous response; to send its body;
    /// and to read any part of a response.
    pub client_timeout: Duration,
    /// How long connecting to the upstream may take, with the TLS handshake.
    pub connect_timeout: Duration,
    /// How long the server may take to reply after a termination signal.
    pub stop_timeout: Duration,
}

impl ProxyOptions {
    pub fn new(record: RecordOptions, listen_address: SocketAddr, upstream: UpstreamUrl) -> Self {
        Self {
            record,
            listen_address,
            upstream,
            upstream_ca: None,
            actor_header: None,
            is_actor_from_token: false,
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            limits: Limits::default(),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_message_bytes: 32 << 20,
            max_total_bytes: 256 << 20,
            max_connections: 10_000,
            client_timeout: Duration::from_secs(60),
            connect_timeout: Duration::from_secs(10),
            stop_timeout: Duration::from_millis(1500),
        }
    }
}
