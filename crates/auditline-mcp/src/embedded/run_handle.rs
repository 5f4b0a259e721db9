//! [`RunHandle`], through which a tool adds records to its run.

use std::path::PathBuf;
use std::sync::Arc;

use auditline::record::extra::{Actor, StartedExtra};
use auditline::writer::{PendingSync, StoredObject};
use auditline::{Call, Ending, Run, RunId, SecurityId, Timestamp, Verdict, WriteError};

use super::error::{AuditError, AuditResult};
use super::input::Timed;
use super::operation::Operation;
use super::plain_run::PlainRun;
use super::scheduler::Scheduler;
use super::worker::{ConnectionId, Worker};
use crate::monitored_writer::SYNC_DELAY;
use crate::session::SessionWriter;
use crate::tracker::{CallId, FOLLOW_UP_INTERFACE};

const LATE_RECORD_TOOL: &str = "(late-record)";

/// A run that has started. Dropping the last clone of an unfinished plain run ends it as `Abandoned`.
#[derive(Clone)]
pub struct RunHandle(Arc<RunReference>);

struct RunReference {
    id: RunId,
    scheduler: Arc<Scheduler>,
    owner: RunOwner,
}

#[derive(Clone)]
pub(super) enum RunOwner {
    Caller(Arc<PlainRun>),
    /// With the actor of the request, if it had one.
    Connection(ConnectionId, CallId, Option<Box<Actor<'static>>>),
}

impl RunHandle {
    pub(super) fn new(id: RunId, scheduler: Arc<Scheduler>, owner: RunOwner) -> Self {
        Self(Arc::new(RunReference { id, scheduler, owner }))
    }

    /// The id in the run's records.
    pub fn id(&self) -> RunId {
        self.0.id
    }

    /// Records a guard's decision. The run stays open, even if it is now blocked.
    ///
    /// A tool may outlive its run, which a cancellation or a disconnect ends. Its records then go to a follow-up run.
    pub fn security(&self, verdict: Timed<Verdict<'static>>) -> Operation<SecurityId> {
        let Timed { value: mut verdict, time } = verdict;
        self.write_record(time, |run, is_late| {
            if is_late {
                // A follow-up cannot redact the secrets of the call's arguments.
                (verdict.source_path, verdict.extra) = (None, Vec::new());
            }
            run.security(verdict)
        })
    }

    /// Stores the exact bytes of the run's source file. A run has at most one snapshot.
    pub fn snapshot(&self, source: Timed<PathBuf>) -> Operation<StoredObject> {
        self.write_record(source.time, |run, _| run.snapshot(source.value))
    }

    /// Writes the terminal event of a plain run. If that fails, the event is held and retried every second, and
    /// by each further call.
    pub fn finish(&self, ending: Timed<Ending<'static>>) -> Operation<()> {
        let RunOwner::Caller(run) = self.0.owner.clone() else {
            let message = "the run of an MCP request ends with its reply, and cannot be finished";
            return Operation::from_error(AuditError::InvalidState(message.to_owned()));
        };
        Operation::on_any_thread(&self.0.scheduler, move |runs| {
            let pending_sync = runs.write_finish(&run, ending)?;
            Ok(Box::new(|| Ok(pending_sync.map_or(Ok(()), PendingSync::wait)?)))
        })
    }

    /// `write` is told whether it has a follow-up run.
    fn write_record<T: Send + 'static>(
        &self,
        time: Option<Timestamp>,
        write: impl FnOnce(&mut Run, bool) -> Result<T, WriteError> + Send + 'static,
    ) -> Operation<T> {
        let confirm = |(output, pending_sync): (T, PendingSync)| Ok(pending_sync.wait().map(|()| output)?);
        match self.0.owner.clone() {
            RunOwner::Caller(run) => Operation::on_any_thread(&self.0.scheduler, move |_| {
                let written = run.write_record(time, |run| write(run, false))?;
                Ok(Box::new(move || confirm(written)))
            }),
            RunOwner::Connection(id, call_id, actor) => {
                let run_id = self.0.id;
                Operation::on_worker(&self.0.scheduler, move |worker, completion| {
                    let run_writer = worker.get_connection(id).map(|state| &state.run_writer);
                    let written = match run_writer.filter(|run_writer| run_writer.is_open(call_id)) {
                        Some(run_writer) => run_writer
                            .with_run(call_id, |run| Ok((write(run, false)?, run.defer_sync())))
                            .unwrap_or_else(|| Err(AuditError::for_ended_run())),
                        None => write_follow_up(worker, id, run_id, actor.map(|actor| *actor), |run| write(run, true)),
                    };
                    worker.defer(move || completion.complete(written.and_then(confirm)));
                })
            }
        }
    }
}

/// Writes a whole run that refers to the ended run `original_id`, with the record that `write` adds.
fn write_follow_up<T>(
    worker: &Worker,
    connection_id: ConnectionId,
    original_id: RunId,
    actor: Option<Actor<'static>>,
    write: impl FnOnce(&mut Run) -> Result<T, WriteError>,
) -> AuditResult<(T, PendingSync)> {
    let mut call = Call::new(LATE_RECORD_TOOL);
    call.interface = FOLLOW_UP_INTERFACE.into();
    let (monitor, connection) = (&worker.runs.monitor, worker.get_connection(connection_id));
    let server = connection.map_or_else(|| Some(monitor.options.tracker.describe_server()), |state| state.get_server());
    let extra = StartedExtra::new().with_server(server).with_actor(actor.or_else(|| monitor.options.actor.clone()));
    call.extra = extra.with_follow_up_of(Some(original_id)).to_extra();
    let sessions = connection.map(|state| Arc::clone(&state.sessions));
    let sessions = sessions.unwrap_or_else(|| Arc::new(SessionWriter::new(Arc::clone(&monitor.sessions))));
    sessions.prepare_call(&mut call, &StartedExtra::new())?;
    let mut run = monitor.writer.start(call)?;
    match write(&mut run) {
        Ok(output) => Ok((output, run.finish_deferring_sync(Ending::returned(false))?)),
        Err(error) => {
            run.finish(Ending::raised("AuditError", error.kind().to_string())).ok();
            Err(error.into())
        }
    }
}

impl Drop for RunReference {
    fn drop(&mut self) {
        let id = self.id;
        if matches!(self.owner, RunOwner::Caller(_))
            && !self.scheduler.is_inherited()
            && self.scheduler.runs.is_open(id)
        {
            // A garbage collector may drop the handle on an event loop.
            self.scheduler.push_job(move |worker| {
                worker.runs.abandon(id);
                worker.schedule_sync(SYNC_DELAY);
            });
        }
    }
}

impl std::fmt::Debug for RunHandle {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("RunHandle").field(&self.0.id).finish()
    }
}
