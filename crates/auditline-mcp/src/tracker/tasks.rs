//! The lifecycle of a call that continues as a task, in 2025-11-25 and in the extension of 2026-07-28.

use auditline::Call;
use auditline::json::{Json, Text};
use auditline::record::extra::StartedExtra;

use super::action::{CallId, CallOutcome, RecordAction};
use super::client_message::TaskId;
use super::open_calls::{MAX_PENDING, OpenCalls, OpenTask, RecordedOutcome, Step};
use crate::message::{Reply, RpcError};
use crate::protocol::{Task, TaskStatus, ToolResult, error_code};

/// The `tool` of a follow-up run for a task.
const TASK_RESULT_TOOL: &str = "(task-result)";

impl OpenCalls {
    /// Handles the reply to `tools/call`, which finishes the call or converts it to a task.
    pub fn handle_call_reply(&mut self, call_id: CallId, reply: &Reply<'_>, step: &mut Step<'_>) {
        let Ok(result) = reply else { return self.finish_with_reply(call_id, reply, step) };
        let result = ToolResult::from_json(result);
        let Some(task) = result.task.as_ref().and_then(Task::from_json) else {
            return self.finish_with_result(call_id, &result, step);
        };
        self.update_server_from_result(&result);
        self.attach_task(call_id, &TaskId::new(&task.id), step).is_extension = result.result_type.is_some();
        self.update_task(&task, false, step);
    }

    /// Applies a task's state. With `may_adopt`, news of a task that this connection did not create starts a run.
    pub fn update_task(&mut self, task: &Task<'_>, may_adopt: bool, step: &mut Step<'_>) {
        let id = TaskId::new(&task.id);
        let news = match task.status {
            _ if task.reply.is_some() => Some(RecordedOutcome::Final),
            TaskStatus::Running if task.input_requests.is_none() => None,
            _ => Some(RecordedOutcome::Provisional),
        };
        let is_known = self.ended_tasks.get_mut(id.key).is_some();
        let Some(call_id) = self.find_task(&id, news.filter(|_| may_adopt || is_known), step) else { return };
        if let Some(requests) = &task.input_requests {
            (step.emit)(RecordAction::AddInputRequests(call_id, requests.borrowed()));
        }
        let open_task = self.get_task_mut(call_id);
        open_task.time_to_live = task.time_to_live.unwrap_or(open_task.time_to_live);
        open_task.is_extension |= task.is_extension;
        // A terminal status never changes, but replies may be reordered.
        if open_task.status == TaskStatus::Running {
            open_task.status = task.status;
            let (fallback, default_message) = match task.status {
                TaskStatus::Running => (None, None),
                TaskStatus::Completed if open_task.is_extension => {
                    (Some(CallOutcome::Unknown("the task completed, but its result was not fetched")), None)
                }
                TaskStatus::Completed => (Some(CallOutcome::TaskCompleted), None),
                TaskStatus::Failed => (Some(CallOutcome::TaskFailed), Some("the task failed")),
                TaskStatus::Cancelled => (Some(CallOutcome::Cancelled), Some("the task was cancelled")),
            };
            if let Some(default) = default_message {
                let message = task.status_message.as_ref().map_or(default.into(), Text::borrowed);
                (step.emit)(RecordAction::SetErrorMessage(call_id, message));
            }
            let call = self.get_call_mut(call_id);
            let cancelled_at = call.fallback.filter(|_| task.status == TaskStatus::Cancelled).map(|(_, at)| at);
            call.fallback = fallback.map(|outcome| (outcome, cancelled_at.unwrap_or(step.now)));
        }
        match (&task.reply, self.get_task_mut(call_id).status) {
            (Some(reply), _) => self.finish_with_reply(call_id, reply, step),
            (None, TaskStatus::Cancelled) => self.finish_without_reply(call_id, CallOutcome::Cancelled, step),
            (None, _) => self.reset_task_timeout(call_id, step),
        }
    }

    /// Notes whether a `tasks/result` request is unanswered. The task has no deadline while one is.
    pub fn set_result_requested(&mut self, id: &TaskId, is_requested: bool, step: &mut Step<'_>) {
        let Some(call_id) = self.find_task(id, None, step) else { return };
        self.get_task_mut(call_id).is_result_requested = is_requested;
        self.reset_task_timeout(call_id, step);
    }

    /// Handles the reply to `tasks/result`, whose error may be the call's own or only that of the request.
    pub fn handle_task_result(&mut self, id: &TaskId, reply: &Reply<'_>, step: &mut Step<'_>) {
        self.set_result_requested(id, false, step);
        let news = match reply {
            Ok(_) => Some(RecordedOutcome::Final),
            Err(error) if error_code::REJECTED_REQUEST.iter().any(|&code| error.has_code(code)) => return,
            Err(error) if error.has_code(error_code::INVALID_PARAMS) || reports_missing_task(error) => None,
            Err(_) => Some(RecordedOutcome::Provisional),
        };
        let Some(call_id) = self.find_task(id, news, step) else { return };
        match (reply, self.get_task_mut(call_id).status) {
            (Err(error), TaskStatus::Failed) if !reports_missing_task(error) => {
                self.finish_with_reply(call_id, reply, step);
            }
            (Err(error), _) if news.is_none() => {
                self.finish_without_reply(call_id, CallOutcome::TaskUnavailable(error), step);
            }
            // A completed task has a result, so only the request failed.
            (Err(_), TaskStatus::Completed) => {}
            _ => self.finish_task_with_reply(call_id, reply, step),
        }
    }

    /// Handles an error reply to `tasks/get`. Only "invalid params" means that the task no longer exists.
    pub fn handle_task_error(&mut self, id: &TaskId, error: &RpcError<'_>, step: &mut Step<'_>) {
        if (error.has_code(error_code::INVALID_PARAMS) || reports_missing_task(error))
            && let Some(call_id) = self.find_task(id, None, step)
        {
            self.finish_without_reply(call_id, CallOutcome::TaskUnavailable(error), step);
        }
    }

    /// Makes cancellation the outcome, unless the server reports another status within `late_reply_timeout`.
    pub fn cancel_task(&mut self, id: &TaskId, is_acknowledged: bool, step: &mut Step<'_>) {
        // The acknowledgement is news only for a task of another connection.
        let news =
            (is_acknowledged && self.ended_tasks.get_mut(id.key).is_none()).then_some(RecordedOutcome::Provisional);
        let Some(call_id) = self.find_task(id, news, step) else { return };
        let call = self.get_call_mut(call_id);
        call.is_cancel_requested = true;
        if call.fallback.is_none() {
            call.fallback = Some((CallOutcome::Cancelled, step.now));
            (step.emit)(RecordAction::SetErrorMessage(call_id, "the client cancelled the task".into()));
            self.reset_task_timeout(call_id, step);
        }
    }

    /// Handles an error reply to `tasks/cancel`, after which the task does not count as cancelled.
    pub fn reject_task_cancellation(&mut self, id: &TaskId, error: &RpcError<'_>, step: &mut Step<'_>) {
        let Some(call_id) = self.find_task(id, None, step) else { return };
        self.get_call_mut(call_id).fallback.take_if(|(outcome, _)| matches!(outcome, CallOutcome::Cancelled));
        match reports_missing_task(error) {
            true => self.finish_without_reply(call_id, CallOutcome::TaskUnavailable(error), step),
            false => self.reset_task_timeout(call_id, step),
        }
    }

    pub fn add_task_responses(&mut self, id: &TaskId, responses: Json<'_>, step: &mut Step<'_>) {
        if let Some(call_id) = self.find_task(id, Some(RecordedOutcome::Provisional), step) {
            (step.emit)(RecordAction::AddInputResponses(call_id, responses));
        }
    }

    /// Returns the task's open run. If it has none, starts a follow-up run, provided that `news` adds to the trail.
    pub fn find_task(&mut self, id: &TaskId, news: Option<RecordedOutcome>, step: &mut Step<'_>) -> Option<CallId> {
        if let Some(&call_id) = self.by_task_key.get(&id.key) {
            return Some(call_id);
        }
        let ended = self.ended_tasks.get_mut(id.key).copied();
        if news? <= ended.map_or(RecordedOutcome::Nothing, |(_, recorded)| recorded) {
            return None;
        }
        let extra = StartedExtra::new().with_task_id(Some(id.text.borrowed()));
        let call_id =
            self.start_follow_up(Call::new(TASK_RESULT_TOOL), extra, ended.map(|(original, _)| original), step);
        self.attach_task(call_id, id, step);
        Some(call_id)
    }

    /// Finishes the call now, if a pending cancellation is all that had ended it earlier.
    fn finish_task_with_reply(&mut self, call_id: CallId, reply: &Reply<'_>, step: &mut Step<'_>) {
        if self.get_task_mut(call_id).status == TaskStatus::Running {
            self.get_call_mut(call_id).fallback = None;
        }
        self.finish_with_reply(call_id, reply, step);
    }

    fn get_task_mut(&mut self, call_id: CallId) -> &mut OpenTask {
        self.get_call_mut(call_id).task.as_mut().expect("`by_task_key` contains only calls with a task")
    }

    fn attach_task(&mut self, call_id: CallId, id: &TaskId, step: &mut Step<'_>) -> &mut OpenTask {
        let oldest = self.task_calls.first().filter(|_| self.task_calls.len() >= MAX_PENDING);
        if let Some(&evicted) = self.by_task_key.get(&id.key).or(oldest) {
            let cause = match self.by_task_key.contains_key(&id.key) {
                true => "the server reused the task id".to_owned(),
                false => format!("the limit of {MAX_PENDING} open tasks was reached"),
            };
            let message = format!("task tracking stopped before a final status: {cause}");
            self.finish_without_reply(evicted, CallOutcome::Unknown(&message), step);
        }
        self.by_task_key.insert(id.key, call_id);
        self.task_calls.insert(call_id);
        self.get_call_mut(call_id).task.insert(OpenTask {
            key: id.key,
            id: id.text.clone(),
            status: TaskStatus::Running,
            is_extension: false,
            time_to_live: None,
            is_result_requested: false,
        })
    }

    /// The time to live is counted from now, since a server may keep a task for longer than it announced.
    fn reset_task_timeout(&mut self, call_id: CallId, step: &Step<'_>) {
        let (grace_period, fallback) = (self.late_reply_timeout, self.get_call_mut(call_id).fallback);
        let task = self.get_task_mut(call_id);
        let timeout = match fallback {
            _ if task.is_result_requested => None,
            Some((CallOutcome::Cancelled | CallOutcome::TaskFailed, _)) => Some(grace_period),
            _ => task.time_to_live.map(|time_to_live| time_to_live.saturating_add(grace_period)),
        };
        self.set_timeout(call_id, timeout, step.now);
    }
}

/// Whether `error` has the wording of the specification and the SDKs for a purged task, which has no code of its own.
fn reports_missing_task(error: &RpcError<'_>) -> bool {
    let message = error.message().decode().to_ascii_lowercase();
    ["task not found", "task has expired", "task expired", "unknown task"].iter().any(|phrase| message.contains(phrase))
}
