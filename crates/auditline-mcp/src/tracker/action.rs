//! The tracker's output: what to record.

use std::time::Duration;

use auditline::Call;
use auditline::json::{Json, Text};
use auditline::record::extra::{Server, StartedExtra, TerminalExtra};
use auditline::record::session::DefinitionKind;

use crate::bounded_map::Fingerprint;
use crate::message::RpcError;
use crate::protocol::ToolResult;

/// Identifies a call within one tracker. Unlike a JSON-RPC id, it is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub(super) u64);

/// Receives record actions, in order.
pub type ActionSink<'s> = &'s mut dyn FnMut(RecordAction<'_>);

/// A change to the audit trail. Its contents are not redacted yet.
///
/// Each `Start` is followed by exactly one `Finish`, unless the message that contains the call is refused.
#[allow(clippy::large_enum_variant, reason = "an action is passed to a callback, and never stored")]
pub enum RecordAction<'a> {
    /// Write `started`, from the call and its optional fields.
    Start(CallId, Call<'a>, StartedExtra<'a>, CallOrigin<'a>),
    /// Store the message for a later [`CallOutcome::Cancelled`] or [`CallOutcome::TaskFailed`].
    ///
    /// The tracker does not retain it: it is unbounded, and only the run can redact it before truncation.
    SetErrorMessage(CallId, Text<'a>),
    /// Store the members of an `inputRequests` object for the terminal event.
    AddInputRequests(CallId, Json<'a>),
    /// Store the members of an `inputResponses` object for the terminal event.
    AddInputResponses(CallId, Json<'a>),
    /// Write the terminal event, from the outcome and the optional fields that come from connection state.
    /// The call ended the given duration before this action.
    Finish(CallId, CallOutcome<'a>, TerminalExtra<'a>, Duration),
    /// Record the definitions that have changed, from one page of a list result.
    ListDefinitions(DefinitionList<'a>),
}

#[derive(Clone, Debug)]
pub struct DefinitionList<'a> {
    pub kind: DefinitionKind,
    pub server: Option<&'a Server<'static>>,
    /// The array of definitions. `None` if the result exceeded the size limit.
    pub items: Option<Json<'a>>,
    /// The request's `cursor`. `None` for the first page.
    pub(crate) cursor: Option<Fingerprint>,
    /// The result's `nextCursor`. `None` for the last page.
    pub(crate) next_cursor: Option<Fingerprint>,
}

/// How a run relates to earlier runs.
#[derive(Clone, Debug)]
pub enum CallOrigin<'a> {
    Request,
    /// The call answers a request for input, with its `requestState` and `inputResponses`.
    Retry {
        state: Option<Json<'a>>,
        responses: Option<Json<'a>>,
    },
    /// The run is not a call. It records news of one whose run has ended, or that another connection made.
    FollowUp(Option<CallId>),
}

#[derive(Clone, Copy, Debug)]
pub enum CallOutcome<'a> {
    /// The server returned a result, which may have `isError`.
    Result(&'a ToolResult<'a>),
    /// The server returned a result in an [`OversizedLine`](super::OversizedLine), so its content is missing.
    OversizedResult(&'a ToolResult<'a>),
    RpcError(&'a RpcError<'a>),
    /// The handler raised an exception, and the tracker gets no reply.
    Raised(&'a Exception),
    /// The task's status is `completed`, and its result was not fetched.
    TaskCompleted,
    /// The task's status is `failed`, and its result was not fetched.
    TaskFailed,
    /// The call or its task was cancelled, and no reply followed.
    Cancelled,
    /// The outcome cannot be observed, for the given reason.
    Unknown(&'a str),
    /// The server returned this error for a request about the task, which had no known outcome.
    TaskUnavailable(&'a RpcError<'a>),
    /// The connection closed before the outcome.
    Closed(CloseReason<'a>),
}

/// An exception in a request's handler, which only code inside the server can observe.
#[derive(Clone, Debug)]
pub struct Exception {
    /// The name of its type.
    pub kind: Text<'static>,
    /// Its message. If this is empty, the reason of a cancellation is recorded instead.
    pub message: Text<'static>,
    /// Whether it is a keyboard interrupt.
    pub is_interrupt: bool,
}

/// Why open calls will get no reply.
#[derive(Clone, Copy, Debug)]
pub enum CloseReason<'a> {
    /// The server exited, with the given description of its exit status.
    ServerExited(&'a str),
    /// The transport was closed.
    Disconnected,
    /// The recorder received the named termination signal.
    Signal(&'a str),
}
