//! The view of a call from which a server derives its actor and fields.

use auditline_mcp::protocol::method::{CALL_TOOL, GET_PROMPT, READ_RESOURCE};
use http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, ClientJsonRpcMessage, ClientRequest, GetMeta, JsonRpcMessage, RequestMetaObject,
};

/// A call of a tool, a resource or a prompt that has not run yet.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct CallInfo<'a> {
    /// `tools/call`, `resources/read` or `prompts/get`.
    pub method: &'a str,
    /// The tool's name and arguments. `None` for another method, and for a malformed call, which rmcp rejects.
    pub params: Option<&'a CallToolRequestParams>,
    /// The request's `_meta`.
    pub meta: &'a RequestMetaObject,
    /// The HTTP request's headers and extensions. `None` on other transports.
    pub http: Option<&'a Parts>,
}

impl<'a> CallInfo<'a> {
    /// Returns `None` unless `message` is recorded as a run.
    pub(crate) fn from_message(message: &'a ClientJsonRpcMessage, http: Option<&'a Parts>) -> Option<Self> {
        let JsonRpcMessage::Request(message) = message else { return None };
        let params = match &message.request {
            ClientRequest::CallToolRequest(request) => Some(&request.params),
            request if [CALL_TOOL, READ_RESOURCE, GET_PROMPT].contains(&request.method()) => None,
            _ => return None,
        };
        Some(Self { method: message.request.method(), params, meta: message.request.get_meta(), http })
    }
}
