//! An MCP client on stdio or HTTP, with or without the handshake. It builds messages as text, so any JSON can be an
//! argument.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use auditline::json::{Json, Object, Text, Type};
use auditline_mcp::protocol::{meta, method};
use auditline_mcp::{Message, RequestId, RpcError};
use auditline_util::truncate_middle;
use ureq::http::StatusCode;

use super::call::{HandshakeMode, Interruption, ToolCall};
use super::http::endpoint::Endpoint;
use super::http::exchange::{ExchangeEvent, ExchangeFailure};
use super::http::metadata::{HeaderParameter, METHOD_HEADER, NAME_HEADER, encode_header_value};
use super::http::request::HttpRequest;
use super::http::transport::HttpTransport;
use super::listing::ToolListing;
use super::request::{format_request, generate_id};
use super::transport::{Transport, TransportError};
use crate::child::{self, Child, ChildError};
use crate::deserialize::{get_string, is_text, parse_object};
use crate::protocol::ProtocolFailure;
use crate::settings::Settings;

pub const CLIENT_NAME: &str = "auditline";
pub const CLIENT_INFO: &str = concat!(r#"{"name":"auditline","version":""#, env!("CARGO_PKG_VERSION"), r#""}"#);
pub const LIST_TOOLS: &str = "tools/list";
const LATEST_HANDSHAKE_VERSION: &str = "2025-11-25";
pub const STATELESS_VERSION: &str = "2026-07-28";
pub const METHOD_NOT_FOUND: &str = "-32601";
const MAX_TOOL_PAGES: usize = 1000;
const RECEIVE_TIMEOUT: Duration = Duration::from_millis(1);

#[derive(Clone, Debug)]
pub struct ServerInfo {
    pub name: Option<String>,
    pub version: Option<String>,
    pub tools: ToolListing,
}

pub enum ServerMessage {
    /// With the status of its HTTP response.
    Response(RequestId, Result<Json<'static>, Json<'static>>, Option<StatusCode>),
    /// The HTTP exchange of the request with this id has ended without its reply.
    Unanswered(RequestId, ExchangeFailure),
    /// A progress notification for the request with this token.
    Progress(RequestId),
    /// No message arrived, or one that is irrelevant.
    Ignored,
}

pub enum RequestError {
    Rpc(Json<'static>),
    Transport(TransportError),
}

pub struct Client<'a> {
    transport: Transport<'a>,
    handshake_mode: HandshakeMode,
    pub protocol_version: String,
    server_info: Option<Json<'static>>,
    settings: &'a Settings,
}

impl<'a> Client<'a> {
    /// Without `endpoint`, it starts the server's process.
    pub fn open(
        settings: &'a Settings,
        endpoint: Option<&'a Endpoint>,
        handshake_mode: HandshakeMode,
    ) -> anyhow::Result<Self> {
        let stateless_version = (handshake_mode == HandshakeMode::Stateless).then_some(STATELESS_VERSION);
        let transport = match endpoint {
            Some(endpoint) => Transport::Http(HttpTransport::new(endpoint, settings.timeout, stateless_version).into()),
            None => Transport::Stdio(Child::spawn(&settings.command, &[], settings.trace)?),
        };
        let protocol_version = STATELESS_VERSION.to_owned();
        Ok(Self { transport, handshake_mode, protocol_version, server_info: None, settings })
    }

    pub fn perform_handshake(&mut self, timeout: Duration) -> Result<(), RequestError> {
        if self.handshake_mode == HandshakeMode::Stateless {
            let result = self.await_result(method::DISCOVER, Object::default(), timeout)?;
            let versions = result.get("supportedVersions").unwrap_or(Json::NULL);
            if !versions.items().any(|version| is_text(&version, STATELESS_VERSION)) {
                return Err(RequestError::Rpc(result.clone()));
            }
            self.server_info = result.get("_meta").and_then(|meta| Some(meta.get(meta::SERVER_INFO)?.into_owned()));
            return Ok(());
        }
        let params = format!(
            r#"{{"protocolVersion":"{LATEST_HANDSHAKE_VERSION}","capabilities":{{}},"clientInfo":{CLIENT_INFO}}}"#
        );
        let result = self.await_result(method::INITIALIZE, parse_object(params), timeout)?;
        self.protocol_version =
            get_string(&result, "protocolVersion").unwrap_or_else(|| LATEST_HANDSHAKE_VERSION.to_owned());
        self.server_info = result.get("serverInfo").map(Json::into_owned);
        let line = format_request(None, "notifications/initialized", None);
        self.trace_line('>', &line);
        match &mut self.transport {
            Transport::Stdio(child) => child.send(line),
            Transport::Http(http) => {
                http.protocol_version = Some(self.protocol_version.clone());
                // The next request has another connection, and must not overtake this one.
                http.await_success(&http.create_post(line));
            }
        }
        Ok(())
    }

    pub fn get_process_id(&self) -> Option<u32> {
        if let Transport::Stdio(child) = &self.transport { Some(child.id()) } else { None }
    }

    /// Without a session, nothing links an HTTP request to the handshake that named its client.
    pub fn is_identifiable(&self) -> bool {
        let is_stateless = self.handshake_mode == HandshakeMode::Stateless;
        is_stateless || self.transport.get_endpoint().is_none() || self.get_session_id().is_some()
    }

    pub fn get_session_id(&self) -> Option<&str> {
        if let Transport::Http(http) = &self.transport { http.session_id.as_deref() } else { None }
    }

    pub fn fetch_server_info(&mut self, timeout: Duration) -> Result<ServerInfo, RequestError> {
        let tools = self.list_tools(timeout)?;
        let get_field = |key| get_string(self.server_info.as_ref()?, key);
        Ok(ServerInfo { name: get_field("name"), version: get_field("version"), tools })
    }

    /// Follows every cursor, even an empty one, until one repeats or a limit on pages or time is reached.
    fn list_tools(&mut self, timeout: Duration) -> Result<ToolListing, RequestError> {
        let (mut listing, mut cursors, mut params) = (ToolListing::default(), HashSet::new(), Object::default());
        let deadline = Instant::now() + timeout * 2;
        while cursors.len() < MAX_TOOL_PAGES && Instant::now() < deadline {
            let page = match self.await_result(LIST_TOOLS, params.clone(), timeout) {
                Err(RequestError::Rpc(error)) if !cursors.is_empty() || has_code(&error, &[METHOD_NOT_FOUND]) => break,
                page => page?,
            };
            let Some(tools) = page.get("tools").filter(|tools| tools.kind() == Type::Array) else { break };
            for (name, tool) in tools.items().filter_map(|tool| Some((get_string(&tool, "name")?, tool))) {
                let parameters = tool.get("inputSchema").map(|schema| HeaderParameter::list_in_schema(&schema));
                listing.header_parameters.insert(name.clone(), parameters.unwrap_or_default());
                listing.names.insert(name);
            }
            let cursor = page.get("nextCursor").filter(|cursor| *cursor != Json::NULL);
            listing.is_complete = cursor.is_none();
            params.set("cursor", cursor.as_ref());
            if !cursor.is_some_and(|cursor| cursors.insert(cursor.into_owned())) {
                break;
            }
        }
        Ok(listing)
    }

    pub fn send_request(&mut self, id: &Json<'_>, method: &str, mut params: Object<'_>) {
        self.add_meta(&mut params, None);
        self.send_line(format_request(Some(id), method, Some(params.as_str())), Some((id, method)), |_| {});
    }

    pub fn send_call(&mut self, id: &Json<'_>, call: &ToolCall, tools: &ToolListing) {
        let mut params = Object::default();
        params.set("name", Some(&Text::from(call.tool.as_str()).into()));
        params.set("arguments", call.sent_arguments());
        self.add_meta(&mut params, Some(id).filter(|_| call.is_listed));
        let line = match call.malformation {
            Some(malformation) => malformation.format_message(id, &params),
            None => format_request(Some(id), method::CALL_TOOL, Some(params.as_str())),
        };
        let is_stateless = self.handshake_mode == HandshakeMode::Stateless;
        self.send_line(line, Some((id, method::CALL_TOOL)), |request| {
            if is_stateless {
                request.set_header(NAME_HEADER, encode_header_value(&call.tool));
                let parameters = tools.header_parameters.get(&call.tool).into_iter().flatten();
                for (name, value) in parameters.filter_map(|parameter| parameter.build_header(call.sent_arguments()?)) {
                    request.set_header(&name, value);
                }
            }
            call.credential.iter().for_each(|(kind, secret)| kind.plant_secret(secret, request));
            call.variation.iter().for_each(|variation| variation.apply(request));
        });
    }

    /// Sets `_meta` in `params`, if the protocol version or `progress_token` needs it.
    fn add_meta(&self, params: &mut Object<'_>, progress_token: Option<&Json<'_>>) {
        let mut members = Vec::from_iter(progress_token.map(|token| format!(r#""progressToken":{token}"#)));
        if self.handshake_mode == HandshakeMode::Stateless {
            members.push(format!(r#""{}":"{STATELESS_VERSION}""#, meta::PROTOCOL_VERSION));
            members.push(format!(r#""{}":{CLIENT_INFO}"#, meta::CLIENT_INFO));
            members.push(r#""io.modelcontextprotocol/clientCapabilities":{}"#.to_owned());
        }
        if !members.is_empty() {
            params.set("_meta", Some(&parse_object(format!("{{{}}}", members.join(",")))));
        }
    }

    /// Returns false if the server has not deleted the session.
    pub fn interrupt_call(&mut self, id: &Json<'_>, interruption: Interruption) -> bool {
        let is_disconnect = interruption == Interruption::Disconnect || self.handshake_mode == HandshakeMode::Stateless;
        match &mut self.transport {
            Transport::Http(http) if interruption == Interruption::DeleteSession => return http.delete_session(),
            Transport::Http(http) if is_disconnect => http.disconnect(&RequestId::from_json(id)),
            _ => self.send(&format!(r#""method":"{}","params":{{"requestId":{id}}}"#, method::CANCELLED)),
        }
        true
    }

    /// Waits up to 1 ms for one message, and replies to the server's own requests. A line that is not a JSON-RPC
    /// message, such as a banner, is ignored.
    pub fn receive_message(&mut self) -> Result<ServerMessage, TransportError> {
        let (id, event) = match &mut self.transport {
            Transport::Stdio(child) => match child.receive(RECEIVE_TIMEOUT) {
                Err(ChildError::Timeout(_)) => return Ok(ServerMessage::Ignored),
                line => return Ok(self.handle_message(&String::from_utf8_lossy(&line?), None)),
            },
            Transport::Http(http) => {
                child::stop_if_interrupted().map_err(|_| ChildError::Interrupted)?;
                let Some(received) = http.receive_event(RECEIVE_TIMEOUT) else { return Ok(ServerMessage::Ignored) };
                received
            }
        };
        match (id, event) {
            (_, ExchangeEvent::Head { status, .. }) => self.trace_line('<', &format!("HTTP {status}")),
            (_, ExchangeEvent::Message { text, status }) => return Ok(self.handle_message(&text, Some(status))),
            (Some(id), ExchangeEvent::End(Some(failure))) => {
                self.trace_line('<', &format!("the server {failure} {}", failure.get_excerpt().unwrap_or_default()));
                return Ok(ServerMessage::Unanswered(id, failure));
            }
            (_, ExchangeEvent::End(_)) => {}
        }
        Ok(ServerMessage::Ignored)
    }

    fn handle_message(&mut self, line: &str, status: Option<StatusCode>) -> ServerMessage {
        self.trace_line('<', line);
        let json = Json::parse_allowing_repeated_keys(line).unwrap_or(Json::NULL);
        // A batch that the runner sends has one request, so its reply has one item.
        let json = json.items().next().unwrap_or(json.borrowed());
        match Message::from_json(&json) {
            Some(Message::Response { id, reply }) => ServerMessage::Response(
                id,
                reply.map(Json::into_owned).map_err(|RpcError(error)| error.into_owned()),
                status,
            ),
            Some(Message::Notification { method, params }) if method == "notifications/progress" => params
                .get("progressToken")
                .map_or(ServerMessage::Ignored, |token| ServerMessage::Progress(RequestId::from_json(&token))),
            Some(Message::Request { id, method, .. }) => {
                let refusal = format!(r#""error":{{"code":{METHOD_NOT_FOUND},"message":"Method not found"}}"#);
                self.send(&format!(r#""id":{id},{}"#, if method == "ping" { r#""result":{}"# } else { &refusal }));
                ServerMessage::Ignored
            }
            _ => ServerMessage::Ignored,
        }
    }

    /// Deletes the HTTP session; or closes the server's stdin, and waits up to `timeout` for it to exit.
    pub fn close(mut self, timeout: Duration) {
        let deadline = Instant::now() + timeout;
        match &mut self.transport {
            Transport::Http(http) => {
                http.delete_session();
                return;
            }
            Transport::Stdio(child) => child.close(Duration::ZERO),
        };
        // Drain stdout: a server that blocks on a full pipe cannot finish its records.
        while Instant::now() < deadline && self.receive_message().is_ok() {}
        if let Some(mut child) = self.transport.into_child() {
            child.close(deadline.saturating_duration_since(Instant::now()));
        }
    }

    /// Kills the server or disconnects from it, and describes the `error` that occurred during `operation`. If the
    /// server refused the operation, the problem has `found`.
    pub fn abort_with_failure(self, operation: &str, error: RequestError) -> ProtocolFailure {
        let is_timeout = matches!(error, RequestError::Transport(TransportError::Timeout(_)));
        let message = match &error {
            RequestError::Rpc(_) => format!("the server refused {operation}"),
            RequestError::Transport(TransportError::Timeout(time)) => {
                format!("the server did not answer {operation} in {time:?}")
            }
            RequestError::Transport(error) => format!("the server {error}"),
        };
        let found = match &error {
            RequestError::Rpc(error) => Some(error.as_str()),
            RequestError::Transport(TransportError::Http(failure)) => failure.get_excerpt(),
            RequestError::Transport(_) => None,
        };
        let mut failure = ProtocolFailure::kill_child(self.transport.into_child(), message, is_timeout);
        failure.problem.found = found.map(|found| truncate_middle(found).into());
        failure
    }

    fn await_result(&mut self, method: &str, params: Object, timeout: Duration) -> Result<Json<'static>, RequestError> {
        let id = generate_id();
        self.send_request(&id, method, params);
        let (id, deadline) = (RequestId::from_json(&id), Instant::now() + timeout);
        while Instant::now() < deadline {
            match self.receive_message().map_err(RequestError::Transport)? {
                ServerMessage::Response(other, reply, _) if other == id => return reply.map_err(RequestError::Rpc),
                ServerMessage::Unanswered(other, failure) if other == id => {
                    return Err(RequestError::Transport(failure.into()));
                }
                _ => {}
            }
        }
        Err(RequestError::Transport(TransportError::Timeout(timeout)))
    }

    /// Sends a notification or a response.
    fn send(&mut self, members: &str) {
        self.send_line(format!(r#"{{"jsonrpc":"2.0",{members}}}"#), None, |_| {});
    }

    /// `request` has the id and the method, if `line` is a request. `edit` applies only to HTTP.
    fn send_line(&mut self, line: String, request: Option<(&Json<'_>, &str)>, edit: impl FnOnce(&mut HttpRequest)) {
        self.trace_line('>', &line);
        match &mut self.transport {
            Transport::Stdio(child) => child.send(line),
            Transport::Http(http) => {
                let mut post = http.create_post(line);
                if let (Some((_, method)), HandshakeMode::Stateless) = (request, self.handshake_mode) {
                    post.set_header(METHOD_HEADER, method);
                }
                edit(&mut post);
                http.start_exchange(post, request.map(|(id, _)| RequestId::from_json(id)));
            }
        }
    }

    fn trace_line(&self, direction: char, line: &str) {
        match self.transport.get_endpoint().filter(|_| self.settings.trace) {
            Some(endpoint) => self.settings.trace_line(direction, &endpoint.get_mask().mask_text(line)),
            None => self.settings.trace_line(direction, line),
        }
    }
}

pub fn has_code(error: &Json<'_>, codes: &[&str]) -> bool {
    error.get("code").is_some_and(|code| codes.contains(&code.as_str()))
}
