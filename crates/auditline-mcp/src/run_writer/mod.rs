//! [`RunWriter`], which applies the tracker's record actions to a `Writer`.

mod content;
mod inputs;
mod links;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use auditline::json::{Json, Text};
use auditline::record::extra::{Actor, RESOURCE_INTERFACE, StartedExtra, TerminalExtra};
use auditline::writer::{FinishBatch, StartBatch, describe_members};
use auditline::{Call, Ending, Run, RunId, WriteError, Writer};
use auditline_util::lock;
use foldhash::HashMap;

use self::inputs::InputLog;
use self::links::{CallSignature, RunLinks};
use crate::metadata::extract_tokens;
use crate::session::SessionWriter;
use crate::tracker::{
    ActionSink, CallId, CallOrigin, CallOutcome, ClientMessage, CloseReason, Exception, RecordAction,
};

/// Replaces the server's text in a run that does not know all the secrets that the text may repeat.
const WITHHELD_TEXT: &str = "the text is not recorded, because it may repeat a secret that is not in this run's input";

/// Bounds the memory of a batch, and the time for which its write locks a ledger.
const MAX_BATCH_EVENTS: usize = 64;

/// Writes the runs of one [`CallTracker`](crate::CallTracker). Threads may share it: `apply` holds no lock while it writes a run.
pub struct RunWriter {
    actor: Option<Actor<'static>>,
    max_content_bytes: Option<usize>,
    writer: Writer,
    /// A failed start is stored until `confirm_started` reports it.
    runs: Mutex<HashMap<CallId, Result<Box<OpenRun>, WriteError>>>,
    links: Mutex<RunLinks>,
    /// The requests for input that have a `requestState`, whose retry may come on another connection.
    shared_links: Arc<Mutex<RunLinks>>,
    /// `None` if no sessions or definitions are recorded.
    sessions: Option<Arc<SessionWriter>>,
}

struct OpenRun {
    run: Run,
    /// From `SetErrorMessage`, redacted and truncated.
    error_message: Text<'static>,
    signature: CallSignature,
    /// The run that began the sequence of retries, which may be this one.
    first_run_id: RunId,
    input_requests: InputLog,
    input_responses: InputLog,
    /// False in a follow-up, and once the server has received a value that the run cannot redact.
    may_record_text: bool,
}

/// The part of an [`OpenRun`] that is known before its `started` event is written.
struct CallDetails {
    signature: CallSignature,
    first_run_id: Option<RunId>,
    may_record_text: bool,
}

impl OpenRun {
    fn prepare_message(&mut self, message: &Text<'_>) -> Text<'static> {
        if self.may_record_text {
            content::truncate_message(&mut self.run, "/error/message", message)
        } else {
            WITHHELD_TEXT.into()
        }
    }
}

impl RunWriter {
    /// `max_content_bytes` limits the recorded content of each response. `None` records no content.
    pub fn new(writer: Writer, actor: Option<Actor<'static>>, max_content_bytes: Option<usize>) -> Self {
        let (runs, links, shared_links) = Default::default();
        Self { actor, max_content_bytes, writer, runs, links, shared_links, sessions: None }
    }

    /// Creates a writer with the same settings for another connection of the same server.
    pub(crate) fn create_sibling(&self, sessions: Arc<SessionWriter>) -> Self {
        let shared_links = Arc::clone(&self.shared_links);
        Self {
            shared_links,
            sessions: Some(sessions),
            ..Self::new(self.writer.clone(), self.actor.clone(), self.max_content_bytes)
        }
    }

    /// Applies `action`. Only `Finish` and `ListDefinitions` can fail: a failed `Start` is reported by
    /// [`confirm_started`](Self::confirm_started), or by `Finish` for a follow-up.
    pub fn apply(&self, action: RecordAction<'_>) -> Result<(), WriteError> {
        match action {
            RecordAction::Start(call_id, call, extra, origin) => {
                let prepared = self.prepare_call(call, extra, origin);
                self.insert_run(call_id, prepared.and_then(|(call, details)| Ok((self.writer.start(call)?, details))));
            }
            RecordAction::SetErrorMessage(call_id, message) => {
                self.update_run(call_id, |open_run| open_run.error_message = open_run.prepare_message(&message));
            }
            RecordAction::AddInputRequests(call_id, requests) => {
                self.update_run(call_id, |open_run| {
                    open_run.input_requests.add_entries(&requests, Some(&mut open_run.run))
                });
            }
            RecordAction::AddInputResponses(call_id, responses) => {
                self.update_run(call_id, |open_run| {
                    open_run.may_record_text &= !self.has_confidential_value(&responses);
                    open_run.input_responses.add_entries(&responses, None);
                });
            }
            RecordAction::Finish(call_id, outcome, extra, elapsed_since_end) => {
                self.finish_run(call_id, outcome, extra, elapsed_since_end, Run::finish)?;
            }
            RecordAction::ListDefinitions(list) => {
                self.sessions.iter().try_for_each(|sessions| sessions.record_definitions(&list))?;
            }
        }
        Ok(())
    }

    /// Like [`apply`](Self::apply), but adds a terminal event to `batch`, which the caller must write.
    pub(crate) fn apply_with_batch(
        &self,
        action: RecordAction<'_>,
        batch: &Mutex<FinishBatch>,
    ) -> Result<(), WriteError> {
        let RecordAction::Finish(call_id, outcome, extra, elapsed_since_end) = action else {
            return self.apply(action);
        };
        self.finish_run(call_id, outcome, extra, elapsed_since_end, |run, ending| {
            let mut batch = lock(batch);
            batch.push(run, ending);
            if batch.event_count() < MAX_BATCH_EVENTS { Ok(()) } else { batch.write() }
        })
    }

    /// Applies the actions that `parse` emits, which a `RequestParser` limits to `Start`, with shared writes.
    pub(crate) fn start_runs<T>(&self, parse: impl FnOnce(ActionSink<'_>) -> T) -> T {
        let (mut batch, mut calls) = (self.writer.create_start_batch(), Vec::new());
        let write_batch = |batch: &mut StartBatch, calls: &mut Vec<_>| {
            for ((call_id, details), run) in calls.drain(..).zip(batch.write()) {
                self.insert_run(call_id, run.map(|run| (run, details)));
            }
        };
        let output = parse(&mut |action| {
            let RecordAction::Start(call_id, call, extra, origin) = action else {
                unreachable!("a `RequestParser` emits only `Start` actions")
            };
            match self.prepare_call(call, extra, origin).and_then(|(call, details)| batch.push(call).map(|_| details)) {
                Ok(details) => calls.push((call_id, details)),
                Err(error) => self.insert_run(call_id, Err(error)),
            }
            if calls.len() == MAX_BATCH_EVENTS {
                write_batch(&mut batch, &mut calls);
            }
        });
        write_batch(&mut batch, &mut calls);
        output
    }

    /// Returns once every `started` event of `message` is durable. Messages that are parsed before the first
    /// confirmation share one sync for each ledger.
    ///
    /// On an error the message must be refused, and its other runs have been finished as `AuditError`.
    pub fn confirm_started(&self, message: &ClientMessage<'_>) -> Result<(), WriteError> {
        message.call_ids().try_for_each(|call_id| self.sync_run(call_id)).map_err(|error| {
            let open_runs = message.call_ids().filter_map(|call_id| self.take_run(call_id)?.ok());
            open_runs.fold(error, |error, open_run| open_run.run.abort(error))
        })
    }

    pub(crate) fn is_open(&self, call_id: CallId) -> bool {
        lock(&self.runs).contains_key(&call_id)
    }

    /// Calls `access` with the call's run, if it is open. No other thread may apply an action for the call meanwhile.
    pub(crate) fn with_run<T>(&self, call_id: CallId, access: impl FnOnce(&mut Run) -> T) -> Option<T> {
        self.update_run(call_id, |open_run| access(&mut open_run.run))
    }

    fn sync_run(&self, call_id: CallId) -> Result<(), WriteError> {
        let mut open_run = self.take_run(call_id).expect("each `Start` action is applied before it is confirmed")?;
        let result = open_run.run.sync();
        lock(&self.runs).insert(call_id, Ok(open_run));
        result
    }

    fn take_run(&self, call_id: CallId) -> Option<Result<Box<OpenRun>, WriteError>> {
        lock(&self.runs).remove(&call_id)
    }

    fn update_run<T>(&self, call_id: CallId, update: impl FnOnce(&mut OpenRun) -> T) -> Option<T> {
        let mut open_run = self.take_run(call_id)?;
        let output = open_run.as_deref_mut().ok().map(update);
        lock(&self.runs).insert(call_id, open_run);
        output
    }

    fn insert_run(&self, call_id: CallId, started: Result<(Run, CallDetails), WriteError>) {
        let omits_values = self.writer.omits_argument_values();
        let open_run = started.map(|(run, details)| {
            Box::new(OpenRun {
                first_run_id: details.first_run_id.unwrap_or(run.id()),
                run,
                error_message: Text::default(),
                signature: details.signature,
                input_requests: InputLog::new(omits_values),
                input_responses: InputLog::new(omits_values),
                may_record_text: details.may_record_text,
            })
        });
        lock(&self.runs).insert(call_id, open_run);
    }

    /// Adds the optional fields to `call`, and writes the session records that it refers to.
    fn prepare_call<'a>(
        &self,
        mut call: Call<'a>,
        mut extra: StartedExtra<'_>,
        origin: CallOrigin<'_>,
    ) -> Result<(Call<'a>, CallDetails), WriteError> {
        let signature = CallSignature::new(&call);
        let omits_values = self.writer.omits_argument_values();
        let mut may_record_text = match origin {
            CallOrigin::Request => true,
            CallOrigin::Retry { state, responses } => {
                lock(self.select_links(state.as_ref())).link_retry(signature, state.as_ref(), &mut extra);
                let (responses, mut log) = (responses.unwrap_or(Json::NULL), InputLog::new(omits_values));
                log.add_entries(&responses, None);
                (extra.inputs_truncated, extra.input_responses) = (log.is_truncated.then_some(true), log.into_object());
                !self.has_confidential_value(&responses)
            }
            CallOrigin::FollowUp(original) => {
                extra.follow_up_of = original.and_then(|call_id| lock(&self.links).ended_runs.remove(call_id));
                false
            }
        };
        if omits_values && let Some(request) = &mut extra.request {
            // The server may have read other arguments from the request than the run did.
            (*request, may_record_text) = (describe_members(request), false);
        }
        extra.actor = extra.actor.or_else(|| self.actor.clone());
        // A resource's URI is its only argument. A prompt's name is recorded like a tool's.
        call.source_reference.take_if(|_| omits_values && call.interface == RESOURCE_INTERFACE);
        self.sessions.iter().try_for_each(|sessions| sessions.prepare_call(&mut call, &extra))?;
        call.extra = extra.to_extra();
        Ok((call, CallDetails { signature, first_run_id: extra.first_run_id, may_record_text }))
    }

    /// Calls `finish` with the call's run, if it is open, and its ending.
    fn finish_run<'a>(
        &self,
        call_id: CallId,
        outcome: CallOutcome<'a>,
        mut extra: TerminalExtra<'a>,
        elapsed_since_end: Duration,
        finish: impl FnOnce(Run, Ending<'a>) -> Result<(), WriteError>,
    ) -> Result<(), WriteError> {
        let Some(mut open_run) = self.take_run(call_id).transpose()? else { return Ok(()) };
        if extra.task_id.is_some() || !matches!(outcome, CallOutcome::Result(_) | CallOutcome::RpcError(_)) {
            lock(&self.links).ended_runs.insert(call_id, open_run.run.id());
        }
        let error_message = std::mem::take(&mut open_run.error_message);
        let ending = match outcome {
            CallOutcome::Result(result) | CallOutcome::OversizedResult(result) => {
                let is_oversized = matches!(outcome, CallOutcome::OversizedResult(_));
                let max_content_bytes = self.max_content_bytes.filter(|_| open_run.may_record_text);
                extra.response =
                    (!is_oversized).then(|| content::describe_response(&mut open_run.run, result, max_content_bytes));
                extra.reply_too_long = is_oversized.then_some(true);
                extra.tokens_used = result.meta.as_ref().and_then(extract_tokens).or(extra.tokens_used);
                extra.result_type = result.result_type.as_ref().map(Text::borrowed);
                if result.is_input_required() {
                    let OpenRun { run, signature, first_run_id, input_requests, .. } = &mut *open_run;
                    input_requests.add_entries(result.input_requests.as_ref().unwrap_or(&Json::NULL), Some(run));
                    let state = result.request_state.as_ref();
                    lock(self.select_links(state)).insert_input_request(*signature, state, run.id(), *first_run_id);
                }
                match (result.is_error, is_oversized) {
                    (false, _) => Ending::returned(false),
                    (true, true) => Ending::returned_error("ToolError", "the error result exceeded the size limit"),
                    (true, false) => Ending::returned_error(
                        "ToolError",
                        open_run.prepare_message(&content::extract_error_text(result)),
                    ),
                }
            }
            CallOutcome::RpcError(error) => {
                extra.error_code = error.code();
                Ending::raised("JsonRpcError", open_run.prepare_message(&error.message()))
            }
            CallOutcome::Raised(Exception { kind, message, is_interrupt }) => {
                let message = if message.is_empty() { error_message } else { open_run.prepare_message(message) };
                let create_ending = if *is_interrupt { Ending::interrupted } else { Ending::raised };
                create_ending(kind.borrowed(), message)
            }
            CallOutcome::TaskCompleted => Ending::returned(false),
            CallOutcome::TaskFailed => Ending::raised("TaskFailed", error_message),
            CallOutcome::Cancelled => Ending::raised("CancelledError", error_message),
            CallOutcome::TaskUnavailable(error) => {
                extra.error_code = error.code();
                let message = open_run.prepare_message(&error.message());
                Ending::raised("OutcomeUnknown", format!("the task's outcome cannot be fetched: {}", message.decode()))
            }
            CallOutcome::Unknown(reason) => Ending::raised("OutcomeUnknown", reason),
            CallOutcome::Closed(CloseReason::ServerExited(status)) => {
                Ending::raised("ServerExited", format!("the server exited before the outcome ({status})"))
            }
            CallOutcome::Closed(CloseReason::Disconnected) => Ending::raised(
                "OutcomeUnknown",
                "the connection was closed before the reply; the tool may still finish",
            ),
            CallOutcome::Closed(CloseReason::Signal(signal)) => {
                Ending::interrupted("RecorderStopped", format!("the recorder received {signal} before the outcome"))
            }
        };
        let OpenRun { run, input_requests, input_responses, .. } = *open_run;
        extra.inputs_truncated = (input_requests.is_truncated || input_responses.is_truncated).then_some(true);
        (extra.input_requests, extra.input_responses) = (input_requests.into_object(), input_responses.into_object());
        let mut ending = ending.elapsed_since_end(elapsed_since_end);
        ending.extra = extra.to_extra();
        finish(run, ending)
    }

    /// Without a `requestState`, equal calls of different clients would be linked.
    fn select_links(&self, state: Option<&Json<'_>>) -> &Mutex<RunLinks> {
        if state.and_then(Json::as_text).is_some() { &self.shared_links } else { &self.links }
    }

    /// Whether the input `responses` have a secret, or any value while the values of arguments are omitted.
    fn has_confidential_value(&self, responses: &Json<'_>) -> bool {
        (self.writer.omits_argument_values() && responses.members().next().is_some())
            || !self.writer.rules().find(responses).is_empty()
    }
}
