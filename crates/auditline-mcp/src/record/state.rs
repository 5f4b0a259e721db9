//! The state that a session's threads share, and the events that they send to its supervisor.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Condvar, Mutex, OnceLock};

use auditline::writer::FinishBatch;
use auditline_util::lock;

use super::refusal_queue::RefusalQueue;
use super::stall::StallMonitor;
use crate::monitored_writer::MonitoredWriter;
use crate::run_writer::RunWriter;
use crate::session::{EndReason, SessionWriter};
use crate::tracker::{ActionSink, CallTracker};

/// Reports signals and the server's exit to a session, from any thread. Has no effect after the session ends.
#[derive(Clone, Debug)]
pub struct SessionControl(pub(super) Sender<SessionEvent>);

#[derive(Debug)]
pub(super) enum SessionEvent {
    Activity,
    Signal(&'static str),
    ServerExited(String, Option<i32>),
    InputFailed(io::Error),
    OutputEnded(io::Result<()>),
}

impl SessionControl {
    /// Reports a termination signal. Calls with no reply within `stop_timeout` finish as `interrupted`.
    pub fn notify_signal(&self, signal: &'static str) {
        self.0.send(SessionEvent::Signal(signal)).ok();
    }

    /// Reports that the server has exited. `status` describes its exit status, and `exit_code` is `None` if a signal ended it.
    pub fn notify_server_exit(&self, status: String, exit_code: Option<i32>) {
        self.0.send(SessionEvent::ServerExited(status, exit_code)).ok();
    }
}

pub(super) struct SessionState {
    pub tracker: Mutex<CallTracker>,
    pub monitor: MonitoredWriter,
    pub run_writer: RunWriter,
    /// The terminal events that are not written yet. It is shared, so that shutdown writes those of any thread.
    pub finish_batch: Mutex<FinishBatch>,
    pub sessions: Arc<SessionWriter>,
    /// Which side was the first to end the connection.
    pub end_reason: OnceLock<EndReason>,
    /// Paired with `tracker`.
    pub handshake_ended: Condvar,
    /// Locked from a run's start until the tracker has its call, so that shutdown finishes every started run.
    pub is_accepting_calls: Mutex<bool>,
    pub refusals: RefusalQueue,
    pub client_stall: StallMonitor,
    pub server_stall: StallMonitor,
    pub control: SessionControl,
    pub is_sync_scheduled: AtomicBool,
}

impl SessionState {
    /// Calls `update` with the tracker locked, and applies its actions. A write error is reported after unlocking.
    pub fn update_tracker<T>(&self, update: impl FnOnce(&mut CallTracker, ActionSink<'_>) -> T) -> T {
        let output = self.update_tracker_in_batch(update);
        self.write_finish_batch();
        output
    }

    /// Like [`update_tracker`](Self::update_tracker), but terminal events may wait for `write_finish_batch`.
    pub fn update_tracker_in_batch<T>(&self, update: impl FnOnce(&mut CallTracker, ActionSink<'_>) -> T) -> T {
        let (mut tracker, mut last_error) = (lock(&self.tracker), None);
        let was_in_handshake = tracker.is_in_handshake();
        let output = update(&mut tracker, &mut |action| {
            last_error = self.run_writer.apply_with_batch(action, &self.finish_batch).err().or(last_error.take());
        });
        if was_in_handshake && !tracker.is_in_handshake() {
            self.handshake_ended.notify_all();
        }
        drop(tracker);
        self.monitor.report_write_error(last_error);
        output
    }

    /// Returns once every terminal event so far is written or held.
    pub fn write_finish_batch(&self) {
        let result = lock(&self.finish_batch).write();
        self.monitor.report_write_error(result.err());
    }

    /// Makes the supervisor schedule a sync and reread its deadlines. Wakes it once per sync, not per call.
    pub fn notify_activity(&self) {
        if !self.is_sync_scheduled.swap(true, Ordering::SeqCst) {
            self.control.0.send(SessionEvent::Activity).ok();
        }
    }
}
