//! The worker thread. It runs a batch of jobs, which only write, and then syncs their records together.

use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use auditline::record::extra::StartedExtra;
use auditline_util::{format_count, lock};
use foldhash::HashMap;

use super::connection_state::ConnectionState;
use super::error::AuditResult;
use super::plain_run::PlainRuns;
use crate::monitored_writer::{RETRY_INTERVAL, SYNC_DELAY};
use crate::session::EndReason;
use crate::tracker::CloseReason;

/// Bounds how long the first job of a batch waits for its sync while further jobs keep arriving.
const MAX_BATCH_JOBS: usize = 512;

pub(super) const SHUTDOWN: CloseReason<'_> = CloseReason::ServerExited("shutdown");

pub(super) type Job = Box<dyn FnOnce(&mut Worker) + Send>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ConnectionId(pub u64);

pub(super) struct Worker {
    pub runs: Arc<PlainRuns>,
    /// Each connection, and its entry in `deadlines`.
    connections: HashMap<ConnectionId, (ConnectionState, Option<Instant>)>,
    deadlines: BTreeSet<(Instant, ConnectionId)>,
    /// The connections that this batch has changed.
    changed_connections: BTreeSet<ConnectionId>,
    /// What remains of this batch's jobs once all of them have written.
    confirmations: Vec<Box<dyn FnOnce() + Send>>,
    sync_deadline: Option<Instant>,
    /// When the thread wakes if it gets no job.
    wake_deadline: Option<Instant>,
    is_root_prepared: bool,
}

/// The worker's state. Another thread may use it while the worker has nothing to do.
pub(super) struct SharedWorker {
    worker: Mutex<Worker>,
    /// The jobs that are sent and have not started.
    pub queued_count: AtomicUsize,
}

impl SharedWorker {
    pub fn new(runs: Arc<PlainRuns>) -> Self {
        let worker = Worker {
            runs,
            connections: HashMap::default(),
            deadlines: BTreeSet::new(),
            changed_connections: BTreeSet::new(),
            confirmations: Vec::new(),
            sync_deadline: None,
            wake_deadline: None,
            is_root_prepared: false,
        };
        Self { worker: Mutex::new(worker), queued_count: AtomicUsize::new(0) }
    }

    /// Returns when every sender of `jobs` is dropped.
    pub fn run(&self, jobs: &Receiver<Job>) {
        let mut timeout = Duration::MAX;
        loop {
            let first_job = match jobs.recv_timeout(timeout) {
                Ok(job) => Some(job),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => return drop(lock(&self.worker).flush(SHUTDOWN)),
            };
            let mut worker = lock(&self.worker);
            let batch = first_job.into_iter().chain(jobs.try_iter()).take(MAX_BATCH_JOBS);
            worker.run_isolated_batch(batch.inspect(|_| _ = self.queued_count.fetch_sub(1, Ordering::SeqCst)));
            worker.wake_deadline = worker.compute_deadline();
            timeout = worker.wake_deadline.map_or(Duration::MAX, |it| it.saturating_duration_since(Instant::now()));
        }
    }

    /// Runs `job` as a batch on this thread, unless it would overtake another. Returns what the worker must still be
    /// sent: `job` itself, or an empty job that makes it wake for an earlier deadline.
    pub fn run_if_idle(&self, job: Job) -> Option<Job> {
        let is_queue_empty = |_: &_| self.queued_count.load(Ordering::SeqCst) == 0;
        let Some(mut worker) = self.worker.try_lock().ok().filter(is_queue_empty) else { return Some(job) };
        worker.run_isolated_batch(std::iter::once(job));
        let deadline = worker.compute_deadline()?;
        worker
            .wake_deadline
            .is_none_or(|wake_deadline| deadline < wake_deadline)
            .then(|| Box::new(|_: &mut Worker| {}) as Job)
    }
}

impl Worker {
    fn prepare_root(&mut self) {
        if !std::mem::replace(&mut self.is_root_prepared, true) {
            self.runs.monitor.prepare_root();
        }
    }

    pub fn start_process_session(&mut self, peers: &StartedExtra<'_>) {
        let monitor = &self.runs.monitor;
        let (is_root_created, result) = (monitor.prepare_root(), monitor.sessions.start_process_session(peers));
        if is_root_created {
            monitor.report_session_start(result);
        }
        self.is_root_prepared = true;
        self.schedule_sync(SYNC_DELAY);
    }

    /// Returns the connection's state, which is created at its first use.
    pub fn open_connection(&mut self, id: ConnectionId) -> &mut ConnectionState {
        self.prepare_root();
        self.changed_connections.insert(id);
        let create_state = || (ConnectionState::new(Arc::clone(&self.runs.monitor)), None);
        &mut self.connections.entry(id).or_insert_with(create_state).0
    }

    pub fn get_connection(&self, id: ConnectionId) -> Option<&ConnectionState> {
        self.connections.get(&id).map(|(state, _)| state)
    }

    pub fn remove_connection(&mut self, id: ConnectionId) {
        if let Some((mut state, deadline)) = self.connections.remove(&id) {
            deadline.inspect(|&deadline| _ = self.deadlines.remove(&(deadline, id)));
            state.close(CloseReason::Disconnected, EndReason::ConnectionClosed);
            self.schedule_sync(SYNC_DELAY);
        }
    }

    /// Runs `confirm` once every job of this batch has written its records.
    pub fn defer(&mut self, confirm: impl FnOnce() + Send + 'static) {
        self.confirmations.push(Box::new(confirm));
    }

    /// Ends every open run and session, writes the held events and syncs.
    pub fn flush(&mut self, reason: CloseReason<'_>) -> AuditResult<()> {
        self.run_confirmations();
        let end_reason =
            if matches!(reason, CloseReason::Signal(_)) { EndReason::RecorderStopped } else { EndReason::ServerExited };
        for (state, _) in self.connections.values_mut() {
            state.close(reason, end_reason);
        }
        self.runs.abandon_all();
        let monitor = &self.runs.monitor;
        monitor.report_session_end(monitor.sessions.end_process_session(end_reason));
        let result = monitor.sync_records();
        if let (Err(error), count @ 1..) = (&result, monitor.writer.held_event_count()) {
            let events = format_count(count, "terminal event");
            monitor.emit_warning(format!("{events} could not be written before exit: {error}"));
        }
        Ok(result?)
    }

    pub fn schedule_sync(&mut self, delay: Duration) {
        let deadline = Instant::now() + delay;
        self.sync_deadline = Some(self.sync_deadline.map_or(deadline, |earlier| earlier.min(deadline)));
    }

    fn compute_deadline(&self) -> Option<Instant> {
        if !self.confirmations.is_empty() || !self.changed_connections.is_empty() {
            // A panic has interrupted the previous batch.
            return Some(Instant::now());
        }
        self.deadlines.first().map(|&(deadline, _)| deadline).into_iter().chain(self.sync_deadline).min()
    }

    /// A panic fails the operations that it drops, and the other connections keep working.
    fn run_isolated_batch(&mut self, jobs: impl Iterator<Item = Job>) {
        panic::catch_unwind(AssertUnwindSafe(|| self.run_batch(jobs))).ok();
    }

    fn run_batch(&mut self, jobs: impl Iterator<Item = Job>) {
        jobs.for_each(|job| job(self));
        let now = Instant::now();
        while let Some(&(_, id)) = self.deadlines.first().filter(|(deadline, _)| *deadline <= now) {
            self.deadlines.pop_first();
            self.changed_connections.insert(id);
        }
        while let Some(id) = self.changed_connections.pop_first() {
            let Some((state, deadline)) = self.connections.get_mut(&id) else { continue };
            if let Some(previous) = std::mem::replace(deadline, state.finish_batch()) {
                self.deadlines.remove(&(previous, id));
            }
            self.deadlines.extend(deadline.map(|deadline| (deadline, id)));
            self.schedule_sync(SYNC_DELAY);
        }
        self.run_confirmations();
        if self.sync_deadline.take_if(|deadline| *deadline <= now).is_some() {
            self.runs.monitor.sync_records().ok();
        }
        if self.runs.monitor.writer.held_event_count() > 0 {
            self.schedule_sync(RETRY_INTERVAL);
        }
    }

    fn run_confirmations(&mut self) {
        self.confirmations.drain(..).for_each(|confirm| confirm());
    }
}
