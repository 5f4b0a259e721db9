//! A running proxy with the listener of its upstream, and builders of messages.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use auditline_http::{Proxy, ProxyOptions};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::evidence::{Evidence, RecordedRun, list_outcomes};
use crate::peer::{HttpMessage, Peer, READ_TIMEOUT};

pub const HOST: &str = "host: localhost";
pub const STATELESS: &str = "mcp-protocol-version: 2026-07-28";
pub const SESSION: &str = "mcp-session-id: 7d1f0c52a9e84b36";
pub const LONG_TIMEOUT: Duration = Duration::from_secs(3600);

pub struct Harness {
    pub evidence: Evidence,
    pub upstream: TcpListener,
    pub address: SocketAddr,
    stop_sender: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<io::Result<()>>>,
}

pub fn format_request(id: u32, method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string()
}

/// A call of the tool `t`.
pub fn format_call(id: u32) -> String {
    format_request(id, "tools/call", json!({"name": "t"}))
}

pub fn format_result(id: u32, result: Value) -> String {
    json!({"jsonrpc": "2.0", "id": id, "result": result}).to_string()
}

pub fn format_reply(id: u32, is_error: bool) -> String {
    format_result(id, json!({"content": [], "isError": is_error}))
}

pub fn format_error(id: Option<u32>, message: &str) -> String {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32000, "message": message}}).to_string()
}

pub fn format_event(data: &str) -> String {
    format!("data: {data}\n\n")
}

pub fn wait_until(mut is_done: impl FnMut() -> bool) {
    let deadline = Instant::now() + READ_TIMEOUT;
    while !is_done() {
        assert!(Instant::now() < deadline, "the condition is still false after {READ_TIMEOUT:?}");
        thread::sleep(Duration::from_millis(2));
    }
}

impl Harness {
    pub fn new() -> Self {
        Self::with_options(|_| {})
    }

    pub fn with_options(configure: impl FnOnce(&mut ProxyOptions)) -> Self {
        let (evidence, upstream) = (Evidence::new(), TcpListener::bind("127.0.0.1:0").unwrap());
        upstream.set_nonblocking(true).unwrap();
        let url = format!("http://{}/mcp", upstream.local_addr().unwrap());
        let mut options =
            ProxyOptions::new(evidence.create_options(), "127.0.0.1:0".parse().unwrap(), url.parse().unwrap());
        (options.record.sync_enabled, options.record.tracker.resume_timeout) = (false, LONG_TIMEOUT);
        (options.limits.stop_timeout, options.limits.client_timeout) = (Duration::ZERO, LONG_TIMEOUT);
        configure(&mut options);
        let (proxy, (stop_sender, stop)) = (Proxy::bind(options).unwrap(), oneshot::channel());
        let address = proxy.get_local_address();
        let thread = thread::spawn(|| {
            proxy.run_until(async {
                stop.await.ok();
                "SIGTERM"
            })
        });
        Self { evidence, upstream, address, stop_sender: Some(stop_sender), thread: Some(thread) }
    }

    pub fn connect(&self) -> Peer {
        Peer::new(TcpStream::connect(self.address).unwrap())
    }

    /// Sends a request on a new connection. `target` is its method and path.
    pub fn send(&self, target: &str, headers: &[&str], body: impl AsRef<[u8]>) -> Peer {
        let mut client = self.connect();
        client.send(&format!("{target} HTTP/1.1"), &[&[HOST], headers].concat(), body);
        client
    }

    pub fn accept_connection(&self) -> Peer {
        let mut stream = None;
        wait_until(|| self.upstream.accept().map(|(accepted, _)| stream = Some(accepted)).is_ok());
        stream.as_ref().unwrap().set_nonblocking(false).unwrap();
        Peer::new(stream.unwrap())
    }

    pub fn accept(&self) -> (Peer, HttpMessage) {
        let mut server = self.accept_connection();
        let request = server.read_message();
        (server, request)
    }

    /// Returns the client's and the server's ends of a request that the server has read.
    pub fn open(&self, target: &str, headers: &[&str], body: impl AsRef<[u8]>) -> (Peer, Peer) {
        (self.send(target, headers, body), self.accept().0)
    }

    /// Like `open`, with the head of an event stream and `first_event` relayed.
    pub fn open_stream(&self, target: &str, headers: &[&str], body: &str, first_event: &str) -> (Peer, Peer) {
        let (mut client, mut server) = self.open(target, headers, body);
        server.start_stream(&[]);
        assert_eq!(client.read_head().get_status(), 200);
        server.write_chunk(first_event);
        client.expect_data(first_event);
        (client, server)
    }

    /// Asserts that the server's response reaches the client unchanged.
    pub fn complete(&self, target: &str, headers: &[&str], body: &str, status: u16, reply: &str) {
        let (mut client, server) = self.open(target, headers, body);
        server.respond(status, &[], reply);
        let response = client.read_message();
        assert_eq!((response.get_status(), &*response.body), (status, reply.as_bytes()));
    }

    pub fn initialize(&self, session_header: &str, client_name: &str) {
        let request = format_request(0, "initialize", json!({"clientInfo": {"name": client_name, "version": "1"}}));
        let (mut client, server) = self.open("POST /mcp", &[], request);
        let result = json!({"protocolVersion": "2025-11-25", "serverInfo": {"name": "mock", "version": "1"}});
        server.respond(200, &[session_header], format_result(0, result));
        assert_eq!(client.read_message().get_header("mcp-session-id"), session_header.split(": ").last());
    }

    pub fn assert_refused(&self, mut client: Peer, expected_status: u16) {
        let response = client.read_message();
        assert_eq!(response.get_status(), expected_status, "{}", String::from_utf8_lossy(&response.body));
        assert!(self.upstream.accept().is_err(), "the upstream was contacted");
    }

    /// Reads the outcomes without waiting. An open run has an empty one.
    pub fn list_outcomes(&self) -> Vec<String> {
        list_outcomes(&self.evidence.read_runs())
    }

    pub fn request_stop(&mut self) {
        self.stop_sender = None;
    }

    /// Stops the proxy, asserts that the tree passes `check --strict`, and returns its runs.
    pub fn stop(&mut self) -> Vec<RecordedRun> {
        self.request_stop();
        self.thread.take().unwrap().join().unwrap().unwrap();
        self.evidence.assert_valid();
        self.evidence.read_runs()
    }
}
