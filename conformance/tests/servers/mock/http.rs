//! Serves the mock server over Streamable HTTP, until its stdin closes.

use std::collections::HashMap;
use std::io::{self, Read};
use std::net::TcpListener;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{process, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;
use serde_json::{Value, json};

use super::dispatch::{Connection, STATELESS_VERSION, build_response};
use super::hook::{Flow, Hook, HttpFlow, Request, has_flow, select_hooks};
use super::tools::ToolRunner;
use super::wire::WireRequest;

/// The bearer token of a server with [`HttpFlow::RequiresToken`].
pub const TOKEN: &str = "Zq7-mock-token-4f9c2e";
const HEADER_MISMATCH: i32 = -32020;
const JSON_HEADER: &str = "Content-Type: application/json\r\n";
const STREAM_HEADER: &str = "Content-Type: text/event-stream\r\n";

#[derive(Clone, Default)]
struct Session {
    handshake: Value,
    is_deleted: Arc<AtomicBool>,
}

struct Server {
    hooks: &'static [Hook],
    runner: ToolRunner,
    sessions: Mutex<HashMap<String, Session>>,
    /// The replies that a client has to resume a stream for, by event id.
    stored_replies: Mutex<HashMap<String, Value>>,
}

/// Prints the port.
pub fn serve_http(hooks: &'static [Hook], root: &Path) -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let runner = ToolRunner::new(hooks, root);
    let server = &Server { hooks, runner, sessions: Mutex::default(), stored_replies: Mutex::default() };
    println!("{}", listener.local_addr()?.port());
    thread::scope(|scope| {
        scope.spawn(|| {
            io::copy(&mut io::stdin(), &mut io::sink()).ok();
            process::exit(0)
        });
        if server.has_flow(HttpFlow::HasOtherClients) {
            for tool in ["echo", "fail", "wait", "guarded"] {
                scope.spawn(move || server.run_other_client(tool));
            }
        }
        for stream in listener.incoming().flatten() {
            scope.spawn(|| WireRequest::read(stream).map(|wire| server.handle_request(&wire.into())));
        }
        Ok(())
    })
}

impl Server {
    fn has_flow(&self, expected: HttpFlow) -> bool {
        select_hooks!(self.hooks, Hook::Http(flow) => flow).any(|flow| flow == expected)
    }

    fn run_other_client(&self, tool: &str) {
        for id in 0.. {
            let params = json!({"name": tool, "arguments": {"text": "from another client"}});
            let handshake = json!({"clientInfo": {"name": "other"}});
            let request = Request { id: Some(json!(id % 50)), params, handshake, ..Request::default() };
            self.runner.handle_call(request, drop, || {});
            thread::sleep(Duration::from_millis(50));
        }
    }

    fn handle_request(&self, wire: &Arc<WireRequest>) {
        if let Some(respond) = select_hooks!(self.hooks, Hook::Respond(respond) => respond).next() {
            return respond(wire);
        }
        let session = self.sessions.lock().unwrap().get(wire.get_header("mcp-session-id")).cloned();
        let is_lenient = self.has_flow(HttpFlow::AcceptsAnySpelling);
        let is_json = wire.get_header("content-type") == "application/json";
        let status = match (wire.method.as_str(), session) {
            _ if self.has_flow(HttpFlow::RequiresToken)
                && wire.get_header("authorization") != format!("Bearer {TOKEN}") =>
            {
                401
            }
            _ if wire.target.starts_with("/mcp/") && !is_lenient => return wire.write_head(307, "Location: /mcp\r\n"),
            _ if wire.target.split('?').next() != Some("/mcp") && !is_lenient => 404,
            (_, Some(session)) if session.is_deleted.load(Relaxed) => 404,
            ("DELETE", Some(session)) if !self.has_flow(HttpFlow::RefusesDelete) => {
                session.is_deleted.store(true, Relaxed);
                200
            }
            ("GET", Some(_)) => return self.resume_stream(wire),
            ("POST", _) if !is_json && !is_lenient => 415,
            ("POST", _) if wire.body.len() > 4 << 20 => 413,
            ("POST", session) => return self.handle_post(wire, session),
            _ => 405,
        };
        wire.write_head(status, "");
    }

    fn handle_post(&self, wire: &Arc<WireRequest>, session: Option<Session>) {
        let has_session = session.is_some();
        let Session { mut handshake, is_deleted } = session.unwrap_or_default();
        handshake["protocolVersion"] = wire.get_header("mcp-protocol-version").into();
        let has_stateless_header = wire.get_header("mcp-protocol-version") == STATELESS_VERSION;
        let is_stateless =
            has_flow(self.hooks, Flow::Stateless) || self.has_flow(HttpFlow::SpeaksBothEras) && has_stateless_header;
        let mut connection = Connection { hooks: self.hooks, runner: &self.runner, handshake, is_stateless };
        let (method, request) = match connection.parse_line(&self.decode_body(wire)) {
            Ok(parsed) => parsed,
            Err(code) => return write_json(wire, 400, "", &build_response(&Value::Null, Err(code))),
        };
        let request = Request { wire: Some(Arc::clone(wire)), is_session_deleted: is_deleted, ..request };
        let needs_session = self.has_flow(HttpFlow::Sessions) && !is_stateless;
        if is_stateless && !self.has_flow(HttpFlow::IgnoresHeaders) && !has_matching_headers(wire, &method, &request) {
            write_json(wire, 400, "", &build_response(&request.id.unwrap_or_default(), Err(HEADER_MISMATCH)));
        } else if needs_session && !has_session && method != "initialize" {
            wire.write_head(400, "");
        } else if request.id.is_none() {
            connection.handle_other_method(&method, &request).ok();
            wire.write_head(202, "");
        } else if method == "tools/call" {
            self.run_call(wire, &connection, request);
        } else {
            let reply = connection.handle_other_method(&method, &request);
            let mut headers = String::new();
            if needs_session && method == "initialize" {
                let id = format!("{:032x}", fastrand::u128(..));
                headers = format!("Mcp-Session-Id: {id}\r\n");
                self.sessions
                    .lock()
                    .unwrap()
                    .insert(id, Session { handshake: connection.handshake, ..Session::default() });
            }
            write_json(wire, 200, &headers, &build_response(&request.id.unwrap_or_default(), reply));
        }
    }

    fn decode_body(&self, wire: &WireRequest) -> String {
        let mut text = String::new();
        if !self.has_flow(HttpFlow::AcceptsAnySpelling) {
            return String::from_utf8_lossy(&wire.body).into_owned();
        } else if wire.get_header("content-encoding") == "gzip" {
            GzDecoder::new(&wire.body[..]).read_to_string(&mut text).unwrap();
        } else {
            (&wire.body[..]).read_to_string(&mut text).unwrap();
        }
        text.trim_start_matches('\u{feff}').to_owned()
    }

    fn run_call(&self, wire: &WireRequest, connection: &Connection<'_>, request: Request) {
        if self.has_flow(HttpFlow::ClosesStreams) && request.tool() == "wait" {
            let event_id = fastrand::u64(..).to_string();
            wire.write_head(200, STREAM_HEADER);
            wire.write_text(&format!("id: {event_id}\ndata:\n\n"));
            wire.close();
            connection.run_call(request, |reply| {
                _ = self.stored_replies.lock().unwrap().insert(event_id.clone(), reply.clone())
            });
        } else if self.has_flow(HttpFlow::Streams) {
            wire.write_head(200, STREAM_HEADER);
            wire.write_text(": comment\r\n\r\n");
            if let Some(id) = request.id.as_ref().and_then(Value::as_u64)
                && self.has_flow(HttpFlow::SendsStrayReplies)
            {
                write_event(wire, &build_response(&json!(id + 1), Ok(json!({"content": []}))));
            }
            connection.run_call(request, |message| write_event(wire, message));
        } else {
            connection.run_call(request, |reply| write_json(wire, 200, "", reply));
        }
    }

    fn resume_stream(&self, wire: &WireRequest) {
        wire.write_head(200, STREAM_HEADER);
        if let Some(reply) = self.stored_replies.lock().unwrap().remove(wire.get_header("last-event-id")) {
            write_event(wire, &reply);
        }
    }
}

fn has_matching_headers(wire: &WireRequest, method: &str, request: &Request) -> bool {
    let has_value = |name, expected: &str| {
        let value = wire.get_header(name);
        let encoded = value.strip_prefix("=?base64?").and_then(|value| value.strip_suffix("?="));
        encoded.map_or(value == expected, |encoded| BASE64_STANDARD.decode(encoded).unwrap() == expected.as_bytes())
    };
    let text = request.arguments()["text"].as_str().filter(|_| request.tool() == "echo");
    wire.get_header("mcp-protocol-version") == STATELESS_VERSION
        && wire.get_header("mcp-method") == method
        && (method != "tools/call" || has_value("mcp-name", request.tool()))
        && has_value("mcp-param-text", text.unwrap_or_default())
}

fn write_json(wire: &WireRequest, status: u16, headers: &str, message: &Value) {
    wire.write_head(status, &format!("{JSON_HEADER}{headers}"));
    wire.write_text(&message.to_string());
}

/// The event has a `data` field for each line of the indented message.
fn write_event(wire: &WireRequest, message: &Value) {
    wire.write_text(&format!("event: message\r\ndata: {}\r\n\r\n", format!("{message:#}").replace('\n', "\r\ndata: ")));
}
