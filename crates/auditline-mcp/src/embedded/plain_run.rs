//! Runs that the caller starts and finishes itself, which any thread may write to.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use auditline::record::extra::StartedExtra;
use auditline::writer::PendingSync;
use auditline::{Call, Ending, Run, RunId, Timestamp, WriteError};
use auditline_util::lock;
use foldhash::HashMap;

use super::error::{AuditError, AuditResult};
use super::input::Timed;
use crate::monitored_writer::MonitoredWriter;

/// The open plain runs of one process.
pub(super) struct PlainRuns {
    pub monitor: Arc<MonitoredWriter>,
    open_runs: Mutex<HashMap<RunId, Arc<PlainRun>>>,
}

pub(super) struct PlainRun {
    pub id: RunId,
    state: Mutex<RunState>,
    /// The time of the latest step, in microseconds, if the caller supplies the times.
    clock: Option<Arc<AtomicI64>>,
}

enum RunState {
    Open(Box<Run>),
    /// The terminal event could not be written, and the writer holds it.
    Held,
    Ended,
}

impl PlainRuns {
    pub fn new(monitor: Arc<MonitoredWriter>) -> Self {
        Self { monitor, open_runs: Mutex::default() }
    }

    /// Writes `started`. [`confirm_start`](Self::confirm_start) syncs it.
    pub fn write_start(&self, Timed { value: mut call, time }: Timed<Call<'_>>) -> AuditResult<UnconfirmedRun> {
        if !call.extra.iter().any(|(key, _)| *key == "actor") {
            call.extra.extend(StartedExtra::new().with_actor(self.monitor.options.actor.clone()).to_extra());
        }
        let clock = time.map(|time| Arc::new(AtomicI64::new(time.unix_micros())));
        let run = match clock.clone() {
            Some(clock) => {
                let read_clock = move || Timestamp::from_unix_micros(clock.load(Ordering::Relaxed));
                let read_clock = move || read_clock().expect("the value came from a `Timestamp`");
                self.monitor.writer.clone().with_clock(read_clock).start(call)?
            }
            None => self.monitor.writer.start(call)?,
        };
        Ok(UnconfirmedRun { run, clock })
    }

    pub fn confirm_start(&self, UnconfirmedRun { mut run, clock }: UnconfirmedRun) -> AuditResult<Arc<PlainRun>> {
        if let Err(error) = run.sync() {
            return Err(run.abort(error).into());
        }
        let run = Arc::new(PlainRun { id: run.id(), state: Mutex::new(RunState::Open(Box::new(run))), clock });
        lock(&self.open_runs).insert(run.id, Arc::clone(&run));
        Ok(run)
    }

    /// Writes the terminal event, or retries it if it is held. A retry leaves nothing to sync.
    pub fn write_finish(&self, run: &PlainRun, ending: Timed<Ending<'_>>) -> AuditResult<Option<PendingSync>> {
        let mut state = lock(&run.state);
        run.set_time(ending.time);
        let result = match std::mem::replace(&mut *state, RunState::Ended) {
            RunState::Open(open_run) => open_run.finish_deferring_sync(ending.value).map(Some),
            RunState::Held => self.monitor.writer.retry_held_events().map(|()| None),
            RunState::Ended => return Err(AuditError::for_ended_run()),
        };
        lock(&self.open_runs).remove(&run.id);
        Ok(result.inspect_err(|_| *state = RunState::Held)?)
    }

    pub fn is_open(&self, id: RunId) -> bool {
        lock(&self.open_runs).contains_key(&id)
    }

    /// Ends the run as `Abandoned`, unless it has ended.
    pub fn abandon(&self, id: RunId) {
        let run = lock(&self.open_runs).remove(&id);
        run.inspect(|run| run.abandon());
    }

    pub fn abandon_all(&self) {
        let runs = std::mem::take(&mut *lock(&self.open_runs));
        runs.values().for_each(|run| run.abandon());
    }
}

/// A run whose `started` event is not yet synced.
pub(super) struct UnconfirmedRun {
    run: Run,
    clock: Option<Arc<AtomicI64>>,
}

impl PlainRun {
    /// Calls `write` with the open run, and returns its output and the records to sync.
    pub fn write_record<T>(
        &self,
        time: Option<Timestamp>,
        write: impl FnOnce(&mut Run) -> Result<T, WriteError>,
    ) -> AuditResult<(T, PendingSync)> {
        let RunState::Open(run) = &mut *lock(&self.state) else { return Err(AuditError::for_ended_run()) };
        self.set_time(time);
        Ok((write(run)?, run.defer_sync()))
    }

    fn set_time(&self, time: Option<Timestamp>) {
        if let Some((clock, time)) = self.clock.as_ref().zip(time) {
            clock.store(time.unix_micros(), Ordering::Relaxed);
        }
    }

    /// Dropping a `Run` writes its terminal event.
    fn abandon(&self) {
        *lock(&self.state) = RunState::Ended;
    }
}
