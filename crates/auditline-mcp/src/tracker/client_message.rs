//! A parsed client message that awaits its forwarding decision.

use std::sync::Arc;

use auditline::json::{Json, Text, Type};
use auditline::record::extra::{Server, TokensUsed};
use auditline::record::session::DefinitionKind;

use super::action::CallId;
use super::id_table::IdKey;
use crate::bounded_map::Fingerprint;
use crate::id::RequestId;
use crate::message::{Message, get_members};
use crate::protocol::method;

/// A longer task id is tracked, but not recorded.
const MAX_TASK_ID_BYTES: usize = 4096;

/// One line or request body from the client. It may contain several JSON-RPC messages, and is forwarded or
/// refused as a unit.
#[must_use = "started runs are not tracked until this is passed to `CallTracker::handle_client_message`"]
pub struct ClientMessage<'a> {
    pub(crate) bytes: &'a [u8],
    pub(super) events: Vec<ClientEvent>,
}

impl ClientMessage<'_> {
    /// Yields the calls whose `started` events must be durable before the message is forwarded.
    pub fn call_ids(&self) -> impl Iterator<Item = CallId> {
        self.events.iter().filter_map(|event| match event {
            ClientEvent::Call(call) => Some(call.call_id),
            _ => None,
        })
    }

    /// Replaces the borrowed input, so that the message can be stored beside its bytes.
    pub(crate) fn with_bytes(self, bytes: &[u8]) -> ClientMessage<'_> {
        ClientMessage { bytes, events: self.events }
    }

    /// Whether it contains `initialize`. If so, later input needs a new admission after this message is handled.
    pub fn starts_handshake(&self) -> bool {
        self.events.iter().any(|event| matches!(event, ClientEvent::Request(_, RequestKind::Initialize(_))))
    }
}

/// The effect of one JSON-RPC message on the tracker, applied only if the message is forwarded.
pub(super) enum ClientEvent {
    Call(Box<StartedCall>),
    Request(IdKey, RequestKind),
    Cancel {
        id: IdKey,
        reason: Option<Text<'static>>,
    },
    /// A response that may answer an elicitation: its id and its result.
    Response(RequestId, Json<'static>),
}

/// A call for which a `Start` action was emitted.
pub(super) struct StartedCall {
    pub call_id: CallId,
    /// `None` if the call has no id.
    pub request_id: Option<IdKey>,
    /// The server as recorded in `started`.
    pub server: Arc<Server<'static>>,
    pub request_tokens: Option<TokensUsed<'static>>,
}

/// A request that is not a call.
pub(super) enum RequestKind {
    /// With its `clientInfo`.
    Initialize(Option<Json<'static>>),
    Discover,
    /// With its `cursor`.
    ListDefinitions(DefinitionKind, Option<Fingerprint>),
    GetTask(TaskId),
    ListTasks,
    TaskResult(TaskId),
    CancelTask(TaskId),
    /// With its `inputResponses`.
    UpdateTask(TaskId, Option<Json<'static>>),
    Other,
}

/// A task's id, in bounded space.
pub(super) struct TaskId {
    pub key: Fingerprint,
    pub text: Text<'static>,
}

impl TaskId {
    pub fn new(id: &Text<'_>) -> Self {
        let text =
            if id.escaped().len() > MAX_TASK_ID_BYTES { "[TOO LONG]".into() } else { id.borrowed().into_owned() };
        Self { key: Fingerprint::new(id), text }
    }
}

impl ClientEvent {
    /// Converts a message other than a tool call. Returns `None` if it does not affect tracking.
    pub fn from_message(message: &Message<'_>) -> Option<Self> {
        match message {
            Message::Request { id, method, params } => {
                let get_task_id = || Some(TaskId::new(&params.get("taskId")?.into_text()?));
                let get_cursor = || identify_cursor(params.get("cursor"));
                let kind = match &*method.decode() {
                    method::INITIALIZE => RequestKind::Initialize(params.get("clientInfo").map(Json::into_owned)),
                    method::DISCOVER => RequestKind::Discover,
                    method::LIST_TOOLS => RequestKind::ListDefinitions(DefinitionKind::Tool, get_cursor()),
                    method::LIST_PROMPTS => RequestKind::ListDefinitions(DefinitionKind::Prompt, get_cursor()),
                    method::GET_TASK => get_task_id().map_or(RequestKind::Other, RequestKind::GetTask),
                    method::UPDATE_TASK => get_task_id().map_or(RequestKind::Other, |task_id| {
                        RequestKind::UpdateTask(task_id, params.get("inputResponses").map(Json::into_owned))
                    }),
                    method::LIST_TASKS => RequestKind::ListTasks,
                    method::TASK_RESULT => get_task_id().map_or(RequestKind::Other, RequestKind::TaskResult),
                    method::CANCEL_TASK => get_task_id().map_or(RequestKind::Other, RequestKind::CancelTask),
                    _ => RequestKind::Other,
                };
                Some(Self::Request(IdKey::new(&RequestId::from_json(id)), kind))
            }
            Message::Notification { method, params } if *method == method::CANCELLED => {
                let [id, reason] = get_members(params, ["requestId", "reason"]);
                let id = IdKey::new(&RequestId::from_json(&id?));
                Some(Self::Cancel { id, reason: reason.and_then(into_owned_text) })
            }
            Message::Response { id, reply: Ok(result) } if result.get("action").is_some() => {
                Some(Self::Response(id.clone(), result.borrowed().into_owned()))
            }
            _ => None,
        }
    }
}

pub(super) fn into_owned_text(value: Json<'_>) -> Option<Text<'static>> {
    value.into_text().map(Text::into_owned)
}

/// A null `cursor` is the same as none.
pub(super) fn identify_cursor(cursor: Option<Json<'_>>) -> Option<Fingerprint> {
    let cursor = cursor.filter(|cursor| cursor.kind() != Type::Null)?;
    Some(cursor.as_text().map_or_else(|| Fingerprint::new(cursor.as_str()), Fingerprint::new))
}
