//! Parses the mock server's messages, and dispatches them.

use serde_json::{Value, json};

use super::hook::{Flow, Hook, Listing, Request, has_flow, select_hooks};
use super::tools::{PROBE_NAMED_TOOLS, Reply, TOOLS, ToolRunner};

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
pub const STATELESS_VERSION: &str = "2026-07-28";

#[derive(Clone)]
pub struct Connection<'a> {
    pub hooks: &'static [Hook],
    pub runner: &'a ToolRunner,
    pub handshake: Value,
    pub is_stateless: bool,
}

impl Connection<'_> {
    fn has_flow(&self, flow: Flow) -> bool {
        has_flow(self.hooks, flow)
    }

    /// Returns the method and the request, or an error code.
    pub fn parse_line(&self, line: &str) -> Result<(String, Request), i32> {
        if select_hooks!(self.hooks, Hook::LineLimit(limit) => limit).any(|limit| line.len() > limit) {
            return Err(INVALID_REQUEST);
        }
        let has_non_finite = self.has_flow(Flow::AcceptsNonFinite) && line.contains("[NaN,");
        let repaired = has_non_finite.then(|| line.replace("[NaN,Infinity,-Infinity]", r#"["NaN","inf","-inf"]"#));
        let mut message: Value = serde_json::from_str(repaired.as_deref().unwrap_or(line)).map_err(|_| PARSE_ERROR)?;
        let is_batched = self.has_flow(Flow::AcceptsBatches) && message.is_array();
        if is_batched {
            message = message.as_array_mut().and_then(Vec::pop).unwrap_or_default();
        }
        let method = message["method"].as_str().ok_or(INVALID_REQUEST)?.to_owned();
        let (id, params) = (message.get("id").cloned(), message["params"].take());
        if id.as_ref().is_some_and(|id| !id.is_string() && !id.is_i64()) && !self.has_flow(Flow::AcceptsAnyId) {
            return Err(INVALID_REQUEST);
        }
        let get_meta = |key| &params["_meta"][format!("io.modelcontextprotocol/{key}")];
        let handshake = match self.is_stateless {
            true => json!({"clientInfo": get_meta("clientInfo"), "protocolVersion": get_meta("protocolVersion")}),
            false => self.handshake.clone(),
        };
        Ok((
            method,
            Request { id, params, handshake, size_bytes: line.len(), is_batched, has_non_finite, ..Request::default() },
        ))
    }

    /// Handles any method but `tools/call`.
    pub fn handle_other_method(&mut self, method: &str, request: &Request) -> Reply {
        match method {
            "notifications/cancelled" => {
                self.runner.cancelled_ids.lock().unwrap().insert(request.params["requestId"].clone());
                Ok(Value::Null)
            }
            "initialize" if !self.is_stateless => {
                self.handshake = request.params.clone();
                if self.has_flow(Flow::NegotiatesOlderVersion) {
                    self.handshake["protocolVersion"] = "2025-06-18".into();
                }
                let server_info = json!({"name": "mock", "version": "1"});
                Ok(json!({"protocolVersion": self.handshake["protocolVersion"], "serverInfo": server_info}))
            }
            "server/discover" if self.is_stateless => Ok(json!({"supportedVersions": [STATELESS_VERSION]})),
            "tools/list" => self.list_tools(request),
            _ => Err(METHOD_NOT_FOUND),
        }
    }

    pub fn run_call(&self, request: Request, send_message: impl Fn(&Value)) {
        let (id, is_batched) = (request.id.clone(), request.is_batched);
        let token = request.params["_meta"].get("progressToken").filter(|_| self.has_flow(Flow::SendsProgress));
        let progress =
            token.map(|token| json!({"method": "notifications/progress", "params": {"progressToken": token}}));
        let send_reply = |reply| {
            if let Some(response) = id.as_ref().map(|id| build_response(id, reply)) {
                send_message(&if is_batched { json!([response]) } else { response });
            }
        };
        self.runner.handle_call(request, send_reply, || progress.iter().for_each(&send_message));
    }

    fn list_tools(&self, request: &Request) -> Reply {
        if self.has_flow(Flow::AuditsListing) {
            self.runner.record_failed_run(request);
        }
        let build_page = |names: &[&str], cursor: Value| {
            let schema = json!({"properties": {"text": {"type": "string", "x-mcp-header": "Text"}}});
            let build_tool = |&name: &&str| json!({"name": name, "inputSchema": (name == "echo").then_some(&schema)});
            let tools: Vec<_> = names.iter().map(build_tool).collect();
            Ok(json!({"tools": tools, "nextCursor": cursor}))
        };
        match (select_hooks!(self.hooks, Hook::Listing(listing) => listing).next(), request.params["cursor"].as_str()) {
            (None, _) => build_page(&TOOLS, Value::Null),
            (Some(Listing::EmptyCursor), Some("")) => build_page(&PROBE_NAMED_TOOLS, Value::Null),
            (Some(Listing::SecondPageFails), Some(_)) | (Some(Listing::Unsupported), _) => Err(METHOD_NOT_FOUND),
            (Some(Listing::Endless), _) => build_page(&[], fastrand::u64(..).to_string().into()),
            (Some(_), _) => build_page(&TOOLS, "".into()),
        }
    }
}

pub fn build_response(id: &Value, reply: Reply) -> Value {
    match reply {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(code) => json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": "no"}}),
    }
}
