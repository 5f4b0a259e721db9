//! The table of open calls, their deadlines, and what is remembered of calls that ended without a result.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use auditline::Call;
use auditline::json::{Json, Text};
use auditline::record::extra::{Server, StartedExtra, TerminalExtra};
use foldhash::HashMap;

use super::action::{ActionSink, CallId, CallOrigin, CallOutcome, CloseReason, Exception, RecordAction};
use super::client_message::StartedCall;
use super::exchange_table::ExchangeId;
use super::id_table::{IdKey, IdMatch, IdTable, MatchKind};
use super::request_parser::{HandshakeInfo, RequestParser};
use crate::bounded_map::{BoundedMap, Fingerprint};
use crate::id::RequestId;
use crate::message::{Reply, get_members};
use crate::protocol::{TaskStatus, ToolResult, meta};

/// The limit on calls that await their reply.
pub(super) const MAX_OPEN_CALLS: usize = 100_000;
/// The limit on each other kind of entry. The protocol lets all of them stay unanswered indefinitely.
pub(super) const MAX_PENDING: usize = 10_000;

/// The `interface` of a run that is not a call.
pub(crate) const FOLLOW_UP_INTERFACE: &str = "mcp-follow-up";
const LATE_REPLY_TOOL: &str = "(late-reply)";
pub(super) const SHARED_ID_DOUBT: &str = "another request had the same id, so the reply may belong to that request";

/// The state of one input to the tracker.
pub(super) struct Step<'s> {
    pub now: Instant,
    pub emit: ActionSink<'s>,
    /// Whether the message is the outline of an oversized line.
    pub is_oversized: bool,
}

pub(super) struct OpenCall {
    started: Box<StartedCall>,
    pub task: Option<OpenTask>,
    pub is_cancel_requested: bool,
    /// The outcome if no reply arrives, and when the call ended in that case.
    pub fallback: Option<(CallOutcome<'static>, Instant)>,
    deadline: Option<Instant>,
    pub doubt: Option<&'static str>,
    pub http_status: Option<u16>,
    /// Answers to elicitations, whose HTTP requests the server has neither accepted nor refused yet.
    pub unconfirmed_answers: Vec<(ExchangeId, Json<'static>)>,
}

pub(super) struct OpenTask {
    pub key: Fingerprint,
    pub id: Text<'static>,
    pub status: TaskStatus,
    /// Whether the task follows the extension of 2026-07-28, where `completed` includes results with `isError`.
    pub is_extension: bool,
    pub time_to_live: Option<Duration>,
    /// Whether a `tasks/result` request, which blocks until the task ends, is unanswered.
    pub is_result_requested: bool,
}

/// How much of a task's outcome is in the trail.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RecordedOutcome {
    Nothing,
    /// An outcome that the task's result could still contradict.
    Provisional,
    Final,
}

/// A call whose run ended while its request was unanswered.
struct UnansweredCall {
    call_id: CallId,
    is_id_reused: bool,
}

#[derive(Default)]
pub(super) struct OpenCalls {
    pub server: Arc<Server<'static>>,
    pub handshake: Arc<HandshakeInfo>,
    pub late_reply_timeout: Duration,
    next_call_id: Arc<AtomicU64>,
    /// Boxed, since an idle session keeps the map's root node.
    calls: BTreeMap<CallId, Box<OpenCall>>,
    /// The calls that await their reply, numbered by call id.
    pub by_request_id: IdTable<()>,
    pub by_task_key: HashMap<Fingerprint, CallId>,
    pub task_calls: BTreeSet<CallId>,
    cancelled_calls: BTreeSet<CallId>,
    deadlines: BTreeSet<(Instant, CallId)>,
    unanswered_calls: IdTable<UnansweredCall>,
    pub ended_tasks: BoundedMap<Fingerprint, (CallId, RecordedOutcome), MAX_PENDING>,
}

impl OpenCalls {
    pub fn new(server: Server<'static>, late_reply_timeout: Duration) -> Self {
        Self { server: Arc::new(server), late_reply_timeout, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    pub fn contains(&self, call_id: CallId) -> bool {
        self.calls.contains_key(&call_id)
    }

    pub fn create_parser(&self) -> RequestParser {
        RequestParser {
            handshake: Arc::clone(&self.handshake),
            server: Arc::clone(&self.server),
            next_call_id: Arc::clone(&self.next_call_id),
        }
    }

    pub fn update_server(&mut self, info: Option<Json<'_>>) {
        let Some(info) = info else { return };
        let [name, version] = get_members(&info, ["name", "version"]).map(|value| value?.into_text());
        if (&name, &version) != (&self.server.name, &self.server.version) {
            let (name, version) = (name.map(Text::into_owned), version.map(Text::into_owned));
            self.server = Arc::new((*self.server).clone().with_name(name).with_version(version));
        }
    }

    pub fn update_server_from_result(&mut self, result: &ToolResult<'_>) {
        self.update_server(result.meta.as_ref().and_then(|meta| meta.get(meta::SERVER_INFO)));
    }

    pub fn get_call_mut(&mut self, call_id: CallId) -> &mut OpenCall {
        self.calls.get_mut(&call_id).expect("the indexes contain only open calls")
    }

    pub fn insert_call(&mut self, started: Box<StartedCall>, step: &mut Step<'_>) {
        let (call_id, key) = (started.call_id, started.request_id);
        self.open_call(started);
        let Some(key) = key else {
            let outcome = CallOutcome::Unknown("the call has no id that a reply could be matched to");
            return self.finish_call(call_id, outcome, step);
        };
        if let Some(earlier) = self.by_request_id.find_exact(key).map(CallId)
            && self.cancelled_calls.contains(&earlier)
        {
            self.finish_without_reply(earlier, CallOutcome::Cancelled, step);
        }
        // The next reply is attributed to this call, but may be a late reply to the earlier one.
        if let Some(earlier) = self.unanswered_calls.find_exact(key).and_then(|at| self.unanswered_calls.get_mut(at))
            && !std::mem::replace(&mut earlier.is_id_reused, true)
        {
            self.get_call_mut(call_id).doubt = Some(SHARED_ID_DOUBT);
        }
        self.by_request_id.insert(call_id.0, key, ());
        if let Some(oldest) = self.by_request_id.get_oldest().filter(|_| self.by_request_id.len() > MAX_OPEN_CALLS) {
            let reason =
                format!("tracking stopped before a reply: the limit of {MAX_OPEN_CALLS} open calls was reached");
            self.finish_without_reply(CallId(oldest), CallOutcome::Unknown(&reason), step);
        }
    }

    /// Starts a run that continues `original`, or a call of another connection.
    pub fn start_follow_up(
        &mut self,
        mut call: Call<'_>,
        extra: StartedExtra<'_>,
        original: Option<CallId>,
        step: &mut Step<'_>,
    ) -> CallId {
        call.interface = FOLLOW_UP_INTERFACE.into();
        let started = self.create_parser().emit_start(call, extra, CallOrigin::FollowUp(original), step.emit);
        let call_id = started.call_id;
        self.open_call(Box::new(started));
        call_id
    }

    pub fn cancel_call(&mut self, key: IdKey, reason: Option<Text<'_>>, step: &mut Step<'_>) {
        let Some(call_id) = self.by_request_id.find_exact(key).map(CallId) else { return };
        if !self.cancelled_calls.insert(call_id) {
            return;
        }
        let call = self.get_call_mut(call_id);
        (call.is_cancel_requested, call.fallback) = (true, Some((CallOutcome::Cancelled, step.now)));
        (step.emit)(RecordAction::SetErrorMessage(call_id, reason.unwrap_or("the client cancelled the call".into())));
        self.set_timeout(call_id, Some(self.late_reply_timeout), step.now);
        if let Some(&oldest) = self.cancelled_calls.first().filter(|_| self.cancelled_calls.len() > MAX_PENDING) {
            self.finish_without_reply(oldest, CallOutcome::Cancelled, step);
        }
    }

    /// Undoes [`cancel_call`](Self::cancel_call), unless the call has been answered or has ended.
    pub fn revoke_cancellation(&mut self, call_id: CallId, now: Instant) {
        if self.cancelled_calls.remove(&call_id) {
            let call = self.get_call_mut(call_id);
            (call.is_cancel_requested, call.fallback) = (false, None);
            self.set_timeout(call_id, None, now);
        }
    }

    /// Marks the request that a reply answers as answered, and returns its call: a follow-up if its run has ended.
    pub fn take_answered_call(&mut self, id: &RequestId, key: IdKey, step: &mut Step<'_>) -> Option<CallId> {
        let open = self.by_request_id.find_match(key);
        let is_closer = |late: &IdMatch| open.is_none_or(|open| late.kind < open.kind);
        let (call_id, found) = match self.unanswered_calls.find_match(key).filter(is_closer) {
            Some(mut late) => {
                let (_, unanswered) = self.unanswered_calls.remove(late.sequence)?;
                late.is_ambiguous |= unanswered.is_id_reused;
                let mut call = Call::new(LATE_REPLY_TOOL);
                call.request_id = id.to_text();
                (self.start_follow_up(call, StartedExtra::new(), Some(unanswered.call_id), step), late)
            }
            None => (CallId(open?.sequence), open?),
        };
        self.by_request_id.remove(call_id.0);
        self.cancelled_calls.remove(&call_id);
        self.set_timeout(call_id, None, step.now);
        let call = self.get_call_mut(call_id);
        call.fallback = None;
        if found.is_ambiguous {
            call.doubt = Some(SHARED_ID_DOUBT);
        } else if found.kind == MatchKind::Converted {
            call.doubt.get_or_insert("the reply's id has a different JSON type than the request's");
        }
        Some(call_id)
    }

    /// Records that a line which could not be read may have answered any open call.
    pub fn mark_outcomes_unknown(&mut self, reason: &'static str, now: Instant) {
        for call in self.calls.values_mut().filter(|call| call.task.is_none()) {
            call.fallback.get_or_insert((CallOutcome::Unknown(reason), now));
        }
    }

    /// Replaces the call's deadline. A `timeout` that overflows the clock is no deadline.
    pub fn set_timeout(&mut self, call_id: CallId, timeout: Option<Duration>, now: Instant) {
        let deadline = timeout.and_then(|timeout| now.checked_add(timeout));
        if let Some(previous) = std::mem::replace(&mut self.get_call_mut(call_id).deadline, deadline) {
            self.deadlines.remove(&(previous, call_id));
        }
        self.deadlines.extend(deadline.map(|deadline| (deadline, call_id)));
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.first().map(|&(deadline, _)| deadline)
    }

    pub fn finish_expired(&mut self, step: &mut Step<'_>) {
        while let Some(&(_, call_id)) = self.deadlines.first().filter(|(deadline, _)| *deadline <= step.now) {
            // Any other call with a deadline has a fallback outcome.
            let outcome = CallOutcome::Unknown("the task's time to live elapsed before a final status");
            self.finish_without_reply(call_id, outcome, step);
        }
    }

    pub fn finish_all(&mut self, reason: CloseReason<'_>, step: &mut Step<'_>) {
        while let Some((&call_id, call)) = self.calls.first_key_value() {
            let outcome = match call.task {
                Some(_) => CallOutcome::Unknown("recording stopped before a final status; the task may still run"),
                None => CallOutcome::Closed(reason),
            };
            self.finish_without_reply(call_id, outcome, step);
        }
    }

    /// Finishes the call with its fallback outcome, or else with `default`.
    pub fn finish_without_reply(&mut self, call_id: CallId, default: CallOutcome<'_>, step: &mut Step<'_>) {
        let fallback = self.get_call_mut(call_id).fallback;
        self.finish_call(call_id, fallback.map_or(default, |(outcome, _)| outcome), step);
    }

    pub fn finish_with_reply(&mut self, call_id: CallId, reply: &Reply<'_>, step: &mut Step<'_>) {
        match reply {
            Ok(result) => self.finish_with_result(call_id, &ToolResult::from_json(result), step),
            Err(error) => self.finish_call(call_id, CallOutcome::RpcError(error), step),
        }
    }

    pub fn finish_with_exception(&mut self, id: &RequestId, key: IdKey, exception: &Exception, step: &mut Step<'_>) {
        if let Some(call_id) = self.take_answered_call(id, key, step) {
            self.finish_call(call_id, CallOutcome::Raised(exception), step);
        }
    }

    pub fn finish_with_result(&mut self, call_id: CallId, result: &ToolResult<'_>, step: &mut Step<'_>) {
        self.update_server_from_result(result);
        let create_outcome = if step.is_oversized { CallOutcome::OversizedResult } else { CallOutcome::Result };
        self.finish_call(call_id, create_outcome(result), step);
    }

    fn open_call(&mut self, started: Box<StartedCall>) {
        let call = OpenCall {
            started,
            task: None,
            is_cancel_requested: false,
            fallback: None,
            deadline: None,
            doubt: None,
            http_status: None,
            unconfirmed_answers: Vec::new(),
        };
        self.calls.insert(call.started.call_id, Box::new(call));
    }

    fn finish_call(&mut self, call_id: CallId, outcome: CallOutcome<'_>, step: &mut Step<'_>) {
        self.set_timeout(call_id, None, step.now);
        let mut call = self.calls.remove(&call_id).expect("the indexes contain only open calls");
        self.cancelled_calls.remove(&call_id);
        // A reply may overtake the status of the request that answered its question.
        for (_, answer) in call.unconfirmed_answers {
            (step.emit)(RecordAction::AddInputResponses(call_id, answer));
        }
        if self.by_request_id.is_duplicate(call_id.0) {
            call.doubt = Some(SHARED_ID_DOUBT);
        }
        if let Some((key, ())) = self.by_request_id.remove(call_id.0) {
            self.unanswered_calls.push_bounded(key, UnansweredCall { call_id, is_id_reused: false }, MAX_PENDING);
        }
        if let Some(task) = &call.task {
            self.by_task_key.remove(&task.key);
            self.task_calls.remove(&call_id);
            let recorded = match (outcome, task.status) {
                (CallOutcome::Result(_) | CallOutcome::OversizedResult(_), _)
                | (_, TaskStatus::Failed | TaskStatus::Cancelled) => RecordedOutcome::Final,
                (CallOutcome::RpcError(_), _) | (_, TaskStatus::Completed) => RecordedOutcome::Provisional,
                _ => RecordedOutcome::Nothing,
            };
            self.ended_tasks.insert(task.key, (call_id, recorded));
        }
        let extra = TerminalExtra::new()
            .with_server((!Arc::ptr_eq(&self.server, &call.started.server)).then(|| (*self.server).clone()))
            .with_tokens_used(call.started.request_tokens)
            .with_task_status(call.task.as_ref().and_then(|task| task.status.as_str()).map(Text::from))
            .with_task_id(call.task.map(|task| task.id))
            .with_cancel_requested(call.is_cancel_requested.then_some(true))
            .with_http_status(call.http_status.map(|status| u64::from(status).into()))
            .with_doubt(call.doubt.map(Text::from));
        let ended_at = call.fallback.map_or(step.now, |(_, ended_at)| ended_at);
        (step.emit)(RecordAction::Finish(call_id, outcome, extra, step.now.saturating_duration_since(ended_at)));
    }
}
