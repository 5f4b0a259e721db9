//! The execution log: the calls and replies, and the records that appeared in the tree.

use std::collections::HashMap;

use auditline::Timestamp;
use auditline::json::Json;
use auditline_mcp::RequestId;
use auditline_mcp::protocol::ToolResult;
use ureq::http::StatusCode;

use super::call::ToolCall;
use super::client::{METHOD_NOT_FOUND, has_code};
use super::http::credentials::Credential;
use super::obstacle::ObstacleKind;
use crate::deserialize::get_string;
use crate::report::Problem;
use crate::verify::record::is_event;
use crate::verify::tree::WrittenRecord;

/// The JSON-RPC codes for a parse error, an invalid request, and HTTP headers that differ from the body.
const INVALID_REQUEST_CODES: [&str; 3] = ["-32700", "-32600", "-32020"];
/// The code for an unknown tool, which a server may send with an HTTP error status after it has dispatched the call.
const INVALID_PARAMS: &str = "-32602";

/// The case and step during which something was observed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StepPosition {
    /// The index of the case; `None` before the first.
    pub case: Option<usize>,
    /// The step number, counted across all cases.
    pub step: usize,
}

#[derive(Default)]
pub struct ExecutionLog<'a> {
    /// Whether the server runs on after the test, and may have other clients.
    pub is_shared: bool,
    /// The entries under the root before the first call, with their sizes.
    pub existing_entries: HashMap<String, u64>,
    pub session_ids: Vec<Credential>,
    /// The secrets in the user's URL and headers.
    pub given_credentials: Vec<Credential>,
    pub sent: Vec<SentCall<'a>>,
    /// The records that the server appended, in the order in which they were observed.
    pub observed: Vec<ObservedRecord>,
    /// Corrupt lines, modified bytes and protocol failures.
    pub problems: Vec<(StepPosition, Problem)>,
    /// The skip reason of each case that was not run, by index.
    pub skipped: HashMap<usize, String>,
    /// A problem for each evidence file that its group or others can read.
    pub permission_problems: Vec<Problem>,
}

pub struct SentCall<'a> {
    pub call: &'a ToolCall,
    pub position: StepPosition,
    pub id: Json<'static>,
    /// Whether its HTTP exchange has ended without a reply that has `id`.
    pub has_ended: bool,
    /// The status of an HTTP error, or why there was no reply, as a predicate whose subject is the server.
    pub http_failure: Option<String>,
    pub protocol_version: String,
    /// Whether the server can know the client's name.
    pub identifies_client: bool,
    pub at: Timestamp,
    pub reply: Option<(ReplyKind, Timestamp)>,
    pub has_progress: bool,
    /// How its ledger was made unwritable, if it was.
    pub obstacle: Option<ObstacleKind>,
    pub was_cancelled: bool,
    /// Whether the server was killed before it had to write the call's records.
    pub was_aborted: bool,
    /// The number of observed records at the call's first progress notification or reply.
    pub record_count_when_running: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplyKind {
    Success,
    /// A result with `isError`.
    ToolError,
    RpcError,
    /// The server rejected the message as unparseable or invalid.
    InvalidRequest,
    /// An error with no id, or only an HTTP error status: the server did not parse the message.
    Unparsed,
    /// A request for more input, or a task.
    Deferred,
}

/// Who made the call of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    Runner,
    /// The record names neither a client nor a request id, and the runner has just called its tool.
    Unknown,
    Other,
}

pub struct ObservedRecord {
    pub caller: Caller,
    pub written: WrittenRecord,
    pub run_id: Option<String>,
    pub position: StepPosition,
    /// The latest time at which the record was known to be absent.
    pub absent_at: Timestamp,
    pub at: Timestamp,
    /// Whether the record appeared only after the server's stdin, or the HTTP session, was closed.
    pub appeared_at_exit: bool,
}

impl ReplyKind {
    pub fn from_reply(id: &RequestId, reply: &Result<Json<'_>, Json<'_>>, status: Option<StatusCode>) -> Self {
        let has_error_status = status.is_some_and(|status| !status.is_success());
        match reply.as_ref().map(ToolResult::from_json) {
            // Some servers answer a notification with "method not found".
            Err(error) if *id == RequestId::Invalid(Json::NULL) && !has_code(error, &[METHOD_NOT_FOUND]) => {
                Self::Unparsed
            }
            Err(error) if has_code(error, &INVALID_REQUEST_CODES) => Self::InvalidRequest,
            Err(error) if has_error_status && !has_code(error, &[INVALID_PARAMS]) => Self::InvalidRequest,
            Err(_) => Self::RpcError,
            Ok(result) if result.result_type.is_some() => Self::Deferred,
            Ok(result) if result.is_error => Self::ToolError,
            Ok(_) => Self::Success,
        }
    }

    pub fn is_error(self) -> bool {
        !matches!(self, Self::Success | Self::Deferred)
    }
}

impl SentCall<'_> {
    pub fn reply_kind(&self) -> Option<ReplyKind> {
        self.reply.map(|(reply_kind, _)| reply_kind)
    }

    /// Whether a reply had the call's id. Otherwise a proxy that audits the call cannot know that it has ended.
    pub fn is_answered(&self) -> bool {
        self.reply_kind().is_some_and(|reply_kind| reply_kind != ReplyKind::Unparsed)
    }

    pub fn awaits_reply(&self, client_index: usize, id: &RequestId) -> bool {
        let is_addressed = self.call.client_index == client_index && RequestId::from_json(&self.id) == *id;
        is_addressed && !self.is_answered() && !self.has_ended
    }

    /// Whether no further reply is expected.
    pub fn is_settled(&self) -> bool {
        self.reply.is_some() || self.has_ended
    }

    /// Whether the server refused the message before it dispatched the call.
    pub fn is_rejected(&self) -> bool {
        matches!(self.reply_kind(), Some(ReplyKind::Unparsed | ReplyKind::InvalidRequest))
    }

    /// Whether the server may have been unable to decode the body, and so may record any placeholder.
    pub fn is_undecoded(&self) -> bool {
        self.call.variation.is_some() && self.reply_kind() == Some(ReplyKind::Unparsed)
    }

    /// Whether the record has to name the call's tool.
    pub fn has_name(&self) -> bool {
        self.call.has_name() && !self.is_undecoded()
    }

    /// The time from the request to its reply.
    pub fn elapsed_us(&self) -> Option<i64> {
        self.reply.map(|(_, replied_at)| replied_at.unix_micros() - self.at.unix_micros())
    }

    /// The id as Audit v1 records it.
    pub fn request_id(&self) -> String {
        self.id.as_text().map_or_else(|| self.id.to_string(), |text| text.decode().into_owned())
    }
}

impl ObservedRecord {
    pub fn get_string(&self, key: &str) -> Option<String> {
        get_string(&self.written.record, key)
    }

    pub fn is_started(&self) -> bool {
        is_event(&self.written.record, "started")
    }

    /// Whether this is any tool event other than `started`, including one that the format does not define.
    pub fn is_terminal(&self) -> bool {
        self.written.record.get("event").is_some() && !self.is_started()
    }

    /// A server may also audit its internal work, under another `interface`.
    pub fn has_mcp_interface(&self) -> bool {
        self.get_string("interface").is_some_and(|interface| interface == "mcp")
    }
}
