//! A recorder session whose four streams the test controls, and builders of JSON-RPC lines.

use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::thread::{self, JoinHandle};

use auditline_mcp::record::{Recorder, SessionControl};
use serde_json::{Value, json};

use crate::evidence::{Evidence, RecordedRun};

pub struct Harness {
    pub evidence: Evidence,
    pub control: SessionControl,
    pub client_output: Option<PipeWriter>,
    pub client_input: Option<BufReader<PipeReader>>,
    pub server_input: BufReader<PipeReader>,
    pub server_output: Option<PipeWriter>,
    relay: Option<JoinHandle<io::Result<()>>>,
}

pub fn format_request(id: impl Into<Value>, method: &str, params: Value) -> String {
    format!("{}\n", json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params}))
}

pub fn format_notification(method: &str, params: Value) -> String {
    format!("{}\n", json!({"jsonrpc": "2.0", "method": method, "params": params}))
}

pub fn format_result(id: impl Into<Value>, result: Value) -> String {
    format!("{}\n", json!({"jsonrpc": "2.0", "id": id.into(), "result": result}))
}

/// A call of the tool `t`.
pub fn format_call(id: impl Into<Value>) -> String {
    format_request(id, "tools/call", json!({"name": "t"}))
}

pub fn format_tool_result(id: impl Into<Value>, is_error: bool) -> String {
    format_result(id, json!({"content": [], "isError": is_error}))
}

pub fn format_batch(messages: &[String]) -> String {
    format!("[{}]\n", messages.iter().map(|message| message.trim_end()).collect::<Vec<_>>().join(","))
}

impl Harness {
    pub fn new() -> Self {
        Self::with_options(|_| {})
    }

    pub fn with_options(configure: impl FnOnce(&mut Recorder)) -> Self {
        let evidence = Evidence::new();
        let mut recorder = Recorder::new(evidence.create_options());
        configure(&mut recorder);
        let session =
            recorder.create_session(&["/opt/server", "--api-key", "Zx81-from-argv"].map(String::from), &[]).unwrap();
        let [
            (from_client, client_output),
            (client_input, to_client),
            (server_input, to_server),
            (from_server, server_output),
        ] = [(); 4].map(|()| io::pipe().unwrap());
        Self {
            evidence,
            control: session.control(),
            client_output: Some(client_output),
            client_input: Some(BufReader::new(client_input)),
            server_input: BufReader::new(server_input),
            server_output: Some(server_output),
            relay: Some(thread::spawn(|| session.relay(from_client, to_client, to_server, from_server))),
        }
    }

    /// Writes as the client, and asserts that the server receives the same bytes.
    pub fn send_to_server(&mut self, bytes: impl AsRef<[u8]>) {
        assert_forwarded(bytes.as_ref(), self.client_output.as_ref().unwrap(), &mut self.server_input);
    }

    /// Writes as the server, and asserts that the client receives the same bytes.
    pub fn send_to_client(&mut self, bytes: impl AsRef<[u8]>) {
        assert_forwarded(bytes.as_ref(), self.server_output.as_ref().unwrap(), self.client_input.as_mut().unwrap());
    }

    /// Forwards a request and its `result`.
    pub fn exchange(&mut self, method: &str, params: Value, result: Value) {
        self.send_to_server(format_request(1, method, params));
        self.send_to_client(format_result(1, result));
    }

    pub fn write_as_client(&mut self, bytes: impl AsRef<[u8]>) {
        self.client_output.as_ref().unwrap().write_all(bytes.as_ref()).unwrap();
    }

    pub fn read_as_client(&mut self) -> Value {
        serde_json::from_str(&self.client_input.as_mut().unwrap().lines().next().unwrap().unwrap()).unwrap()
    }

    /// Closes the client's output, and returns the remaining input of the server.
    pub fn close_client_output(&mut self) -> String {
        self.client_output = None;
        io::read_to_string(&mut self.server_input).unwrap()
    }

    /// Simulates the server's exit, and returns the session's result.
    pub fn end_session(&mut self) -> io::Result<()> {
        self.server_output = None;
        self.control.notify_server_exit("exit status: 3".to_owned(), Some(3));
        self.relay.take().unwrap().join().unwrap()
    }

    /// Simulates the server's exit, and asserts that the tree passes `check --strict`.
    pub fn exit_server(&mut self) {
        self.end_session().unwrap();
        self.evidence.assert_valid();
    }

    pub fn finish(mut self) -> Vec<RecordedRun> {
        self.exit_server();
        self.evidence.read_runs()
    }
}

fn assert_forwarded(bytes: &[u8], mut sender: &PipeWriter, receiver: &mut impl Read) {
    let mut received = vec![0; bytes.len()];
    thread::scope(|scope| {
        scope.spawn(|| sender.write_all(bytes).unwrap());
        receiver.read_exact(&mut received).unwrap();
    });
    assert!(received == bytes, "the received bytes differ from the sent bytes");
}
