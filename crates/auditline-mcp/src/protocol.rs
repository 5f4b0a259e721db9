//! The MCP methods, `_meta` keys and result types that affect a tool call.

use std::time::Duration;

use auditline::json::{Json, Text};
use auditline::record::extra::{PROMPT_INTERFACE, RESOURCE_INTERFACE};
use auditline::record::session::DefinitionKind;

use crate::message::{Reply, RpcError, get_members};

pub mod method {
    /// The handshake, up to 2025-11-25.
    pub const INITIALIZE: &str = "initialize";
    /// Requests the server's versions and identity, from 2026-07-28.
    pub const DISCOVER: &str = "server/discover";
    pub const CALL_TOOL: &str = "tools/call";
    pub const READ_RESOURCE: &str = "resources/read";
    pub const GET_PROMPT: &str = "prompts/get";
    pub const LIST_TOOLS: &str = "tools/list";
    pub const LIST_PROMPTS: &str = "prompts/list";
    pub const CANCELLED: &str = "notifications/cancelled";
    /// Requests a task's state, which from 2026-07-28 includes its result.
    pub const GET_TASK: &str = "tasks/get";
    /// Requests a task's result, in 2025-11-25.
    pub const TASK_RESULT: &str = "tasks/result";
    /// Requests the state of all tasks, in 2025-11-25.
    pub const LIST_TASKS: &str = "tasks/list";
    /// Answers a task's requests for input, from 2026-07-28.
    pub const UPDATE_TASK: &str = "tasks/update";
    /// The server's request for input from the user, up to 2025-11-25.
    pub const ELICIT: &str = "elicitation/create";
    pub const CANCEL_TASK: &str = "tasks/cancel";
    /// Notifications of a task's state: in 2025-11-25, and from 2026-07-28.
    pub const TASK_STATUS_NOTIFICATIONS: [&str; 2] = ["notifications/tasks/status", "notifications/tasks"];
}

/// A request that is recorded as a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallKind {
    Tool,
    Resource,
    Prompt,
}

impl CallKind {
    pub const ALL: [Self; 3] = [Self::Tool, Self::Resource, Self::Prompt];

    pub fn from_method(method: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.get_method() == method)
    }

    pub fn get_method(self) -> &'static str {
        match self {
            Self::Tool => method::CALL_TOOL,
            Self::Resource => method::READ_RESOURCE,
            Self::Prompt => method::GET_PROMPT,
        }
    }

    /// The member of `params` that names what is called.
    pub fn get_name_key(self) -> &'static str {
        if self == Self::Resource { "uri" } else { "name" }
    }

    pub fn get_interface(self) -> &'static str {
        match self {
            Self::Tool => "mcp",
            Self::Resource => RESOURCE_INTERFACE,
            Self::Prompt => PROMPT_INTERFACE,
        }
    }
}

/// The member of a list result that has the definitions of `kind`.
pub(crate) fn get_list_key(kind: DefinitionKind) -> &'static str {
    match kind {
        DefinitionKind::Tool => "tools",
        DefinitionKind::Prompt => "prompts",
    }
}

pub(crate) mod error_code {
    /// Also the code for an unknown or expired task.
    pub const INVALID_PARAMS: i32 = -32602;
    /// The codes of a request that was not dispatched: parse error, invalid request and unknown method.
    pub const REJECTED_REQUEST: [i32; 3] = [-32700, -32600, -32601];
}

/// The keys of `_meta` that replace the handshake, from 2026-07-28.
pub mod meta {
    pub const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    /// The client's name and version, in a request.
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    /// The server's name and version, in a result.
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    /// The task that a request belongs to, in 2025-11-25.
    pub const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
    /// Why the client makes a request, in the proposal SEP-2817.
    pub const AI_INVOCATION: &str = "io.modelcontextprotocol/aiInvocation";

    /// Whether MCP reserves `key` for protocol use. Other keys are the caller's context.
    pub fn is_reserved(key: &str) -> bool {
        let second_label = key.split_once('/').and_then(|(prefix, _)| prefix.split('.').nth(1));
        key == "progressToken" || matches!(second_label, Some("modelcontextprotocol" | "mcp"))
    }
}

/// The result of a `tools/call`, a `resources/read` or a `prompts/get`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolResult<'a> {
    pub is_error: bool,
    /// `resultType`, such as `input_required` or `task`, unless the result is complete.
    pub result_type: Option<Text<'a>>,
    pub content: Option<Json<'a>>,
    /// The `contents` of a resource.
    pub resource_contents: Option<Json<'a>>,
    /// The `messages` of a prompt.
    pub prompt_messages: Option<Json<'a>>,
    pub structured_content: Option<Json<'a>>,
    pub meta: Option<Json<'a>>,
    /// The task that continues the call.
    pub task: Option<Json<'a>>,
    /// `inputRequests`, in a request for input.
    pub input_requests: Option<Json<'a>>,
    /// The opaque `requestState` that a retry repeats.
    pub request_state: Option<Json<'a>>,
}

impl<'a> ToolResult<'a> {
    /// Parses a result of any protocol version.
    pub fn from_json(result: &'a Json<'_>) -> Self {
        let keys = [
            "isError",
            "resultType",
            "content",
            "structuredContent",
            "_meta",
            "task",
            "inputRequests",
            "requestState",
            "contents",
            "messages",
        ];
        let [
            is_error,
            result_type,
            content,
            structured_content,
            meta,
            task,
            input_requests,
            request_state,
            resource_contents,
            prompt_messages,
        ] = get_members(result, keys).map(|value| value.filter(|value| *value != Json::NULL));
        let is_error = is_error.is_some_and(|flag| flag.as_bool() != Some(false));
        let result_type =
            result_type.map(|kind| kind.into_text().unwrap_or("(invalid)".into())).filter(|kind| *kind != "complete");
        // A server may add an empty `content` to the task of 2025-11-25, but a result with content or `isError` is final.
        let has_content = is_error || content.as_ref().is_some_and(|content| content.items().next().is_some());
        let task = match &result_type {
            Some(kind) if *kind == "task" => task.or(Some(result.borrowed())),
            _ => task.filter(|_| !has_content),
        };
        Self {
            is_error,
            result_type,
            content,
            resource_contents,
            prompt_messages,
            structured_content,
            meta,
            task,
            input_requests,
            request_state,
        }
    }

    pub(crate) fn is_input_required(&self) -> bool {
        self.result_type.as_ref().is_some_and(|kind| *kind == "input_required")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Task<'a> {
    pub id: Text<'a>,
    pub status: TaskStatus,
    pub status_message: Option<Text<'a>>,
    /// The call's outcome, which a terminal status includes from 2026-07-28.
    pub reply: Option<Reply<'a>>,
    pub input_requests: Option<Json<'a>>,
    /// `None` if the state omits it, and `Some(None)` if it is unlimited.
    pub time_to_live: Option<Option<Duration>>,
    /// Whether the state has a member that only the extension of 2026-07-28 defines.
    pub is_extension: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TaskStatus {
    /// `working`, `input_required` or an unknown status.
    Running,
    Completed,
    /// The call failed. In 2025-11-25, that includes a result with `isError`.
    Failed,
    Cancelled,
}

impl TaskStatus {
    /// Returns the name of a terminal status.
    pub fn as_str(self) -> Option<&'static str> {
        match self {
            Self::Running => None,
            Self::Completed => Some("completed"),
            Self::Failed => Some("failed"),
            Self::Cancelled => Some("cancelled"),
        }
    }
}

impl<'a> Task<'a> {
    /// Returns `None` when `value` has no string `taskId`.
    pub fn from_json(value: &'a Json<'_>) -> Option<Self> {
        let [id, status, status_message, result, error, input_requests, ttl, ttl_ms] = get_members(
            value,
            ["taskId", "status", "statusMessage", "result", "error", "inputRequests", "ttl", "ttlMs"],
        );
        let [result, error, input_requests] =
            [result, error, input_requests].map(|value| value.filter(|value| *value != Json::NULL));
        let (status, reply) = match &*status.and_then(Json::into_text).unwrap_or_default().decode() {
            "completed" => (TaskStatus::Completed, result.map(Ok)),
            "failed" => (TaskStatus::Failed, error.map(|error| Err(RpcError(error)))),
            "cancelled" => (TaskStatus::Cancelled, None),
            _ => (TaskStatus::Running, None),
        };
        let parse_duration = |millis: Json<'_>| Duration::try_from_secs_f64(millis.as_number()?.to_f64() / 1000.0).ok();
        Some(Self {
            id: id?.into_text()?,
            status,
            status_message: status_message.and_then(Json::into_text),
            reply,
            input_requests,
            is_extension: ttl_ms.is_some(),
            time_to_live: ttl_ms.or(ttl).map(parse_duration),
        })
    }
}
