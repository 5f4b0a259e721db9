//! One recording session: its configuration, its two relay threads, and the supervisor that runs its timers.

use std::io::{self, Read, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Condvar, Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use auditline::Call;
use auditline::json::Json;
use auditline::record::extra::StartedExtra;
use auditline_util::{format_count, lock};

use super::refusal_queue::RefusalQueue;
use super::stall::StallMonitor;
use super::state::{SessionControl, SessionEvent, SessionState};
use super::{replies, requests};
use crate::monitored_writer::{MonitoredWriter, RETRY_INTERVAL, SYNC_DELAY};
use crate::options::RecordOptions;
use crate::session::EndReason;
use crate::tracker::CloseReason;

/// The configuration of a stdio proxy.
#[derive(Clone, Debug)]
pub struct Recorder {
    pub options: RecordOptions,
    /// How long the server may take to reply after a termination signal.
    pub stop_timeout: Duration,
}

pub struct RecorderSession {
    state: Arc<SessionState>,
    events: Receiver<SessionEvent>,
    stop_timeout: Duration,
}

impl Recorder {
    pub fn new(options: RecordOptions) -> Self {
        // The official clients send SIGKILL 2 s after SIGTERM.
        Self { options, stop_timeout: Duration::from_millis(1500) }
    }

    /// Creates a session for any streams. Only the program's file name is recorded from the server's `command_line`.
    /// The secrets in it and in `environment` are redacted wherever a record repeats them.
    pub fn create_session(
        self,
        command_line: &[String],
        environment: &[(String, String)],
    ) -> io::Result<RecorderSession> {
        let monitor = MonitoredWriter::open(self.options, "stdio", command_line, environment)?;
        let (tracker, run_writer, sessions) = monitor.create_tracker();
        sessions.open_session();
        let (sender, events) = mpsc::channel();
        let state = Arc::new(SessionState {
            tracker: Mutex::new(tracker),
            run_writer,
            finish_batch: Mutex::default(),
            sessions,
            end_reason: OnceLock::new(),
            monitor,
            handshake_ended: Condvar::new(),
            is_accepting_calls: Mutex::new(true),
            refusals: RefusalQueue::default(),
            client_stall: StallMonitor::new("client"),
            server_stall: StallMonitor::new("server"),
            control: SessionControl(sender),
            is_sync_scheduled: AtomicBool::new(false),
        });
        Ok(RecorderSession { state, events, stop_timeout: self.stop_timeout })
    }
}

impl RecorderSession {
    pub fn control(&self) -> SessionControl {
        self.state.control.clone()
    }

    /// Relays both directions until the server has exited and its output is delivered, then finishes every open run.
    ///
    /// Each stream is dropped when its direction ends. Fails if output was lost, except to a closed pipe, if a
    /// terminal event was never written, or if a relay thread panicked.
    pub fn relay(
        self,
        from_client: impl Read + Send + 'static,
        to_client: impl Write + Send + 'static,
        mut to_server: impl Write + Send + 'static,
        from_server: impl Read + Send + 'static,
    ) -> io::Result<()> {
        if self.state.monitor.prepare_root() {
            self.state.monitor.report_session_start(self.state.sessions.start_session());
            self.state.notify_activity();
        }
        let state = Arc::clone(&self.state);
        thread::spawn(move || {
            // `to_server` stays open until a panic is reported, since closing it can end the session.
            if let Err(error) = catch_panic(|| requests::relay_requests(&state, from_client, &mut to_server)) {
                state.control.0.send(SessionEvent::InputFailed(error)).ok();
            }
        });
        let state = Arc::clone(&self.state);
        thread::spawn(move || {
            let result = catch_panic(|| replies::relay_replies(&state, from_server, to_client)).flatten();
            state.control.0.send(SessionEvent::OutputEnded(result)).ok();
        });
        self.run_supervisor()
    }

    fn run_supervisor(&self) -> io::Result<()> {
        let state = &*self.state;
        let (mut exit_status, mut output_result, mut signal) = (None, None, None);
        let (mut input_result, mut exit_code) = (Ok(()), None);
        let (mut sync_deadline, mut stop_deadline) = (None::<Instant>, None::<Instant>);
        let stall_monitors = [&state.client_stall, &state.server_stall];
        while exit_status.is_none() || output_result.is_none() {
            if state.monitor.writer.held_event_count() > 0 {
                sync_deadline.get_or_insert_with(|| Instant::now() + RETRY_INTERVAL);
            }
            let call_deadline = lock(&state.tracker).next_deadline();
            let deadlines = [sync_deadline, stop_deadline, call_deadline].into_iter();
            let deadline = deadlines.chain(stall_monitors.map(StallMonitor::next_deadline)).flatten().min();
            let timeout = deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
            let event = self.events.recv_timeout(timeout).ok();
            let now = Instant::now();
            match event {
                Some(SessionEvent::Activity) => sync_deadline = Some(now + SYNC_DELAY),
                Some(SessionEvent::InputFailed(error)) => input_result = Err(error),
                Some(SessionEvent::OutputEnded(result)) => output_result = Some(result),
                Some(SessionEvent::Signal(name)) => {
                    state.end_reason.get_or_init(|| EndReason::RecorderStopped);
                    (signal, stop_deadline) = (Some(name), stop_deadline.or(Some(now + self.stop_timeout)));
                }
                // After a signal, a client that has stopped reading delays the exit by at most `stop_timeout`.
                Some(SessionEvent::ServerExited(status, code)) => {
                    exit_code = code;
                    (exit_status, stop_deadline) = (Some(status), signal.map(|_| now + self.stop_timeout));
                }
                None => {}
            }
            if let Some((_, signal)) = stop_deadline.take_if(|deadline| *deadline <= now).zip(signal) {
                if exit_status.is_some() {
                    break;
                }
                self.finish_open_runs(CloseReason::Signal(signal));
            }
            if sync_deadline.take_if(|deadline| *deadline <= now).is_some() {
                state.is_sync_scheduled.store(false, Ordering::SeqCst);
                self.state.monitor.sync_records().ok();
            }
            if call_deadline.is_some_and(|deadline| deadline <= now) {
                state.update_tracker(|tracker, emit| tracker.handle_timeout(now, emit));
                state.notify_activity();
            }
            for warning in stall_monitors.into_iter().filter_map(|monitor| monitor.take_warning(now)) {
                state.monitor.emit_warning(warning);
            }
        }
        let exit_status = exit_status.unwrap_or_default();
        let reason = || signal.map_or(CloseReason::ServerExited(&exit_status), CloseReason::Signal);
        // A call that is blocked on its ledger holds `is_accepting_calls`, and must not delay the other runs.
        self.finish_open_runs(reason());
        *lock(&state.is_accepting_calls) = false;
        self.finish_open_runs(reason());
        // A signal to the process group may end the server before the recorder has handled it.
        let end_reason = match (state.end_reason.get(), signal) {
            (Some(EndReason::ClientClosed), _) => EndReason::ClientClosed,
            (_, Some(_)) => EndReason::RecorderStopped,
            (_, None) => EndReason::ServerExited,
        };
        self.record_end(end_reason, exit_code);
        self.write_held_events().and(input_result).and(output_result.unwrap_or(Ok(())))
    }

    /// Writes the end of the session, and its start if that is missing.
    pub(super) fn record_end(&self, reason: EndReason, exit_code: Option<i32>) {
        let SessionState { tracker, sessions, monitor, .. } = &*self.state;
        let (peers, mut call) = (lock(tracker).describe_peers(), Call::new(""));
        call.client = peers.get_client().map(Json::borrowed);
        sessions.add_peers(call, &StartedExtra::new().with_server(peers.get_server().cloned()));
        let result = sessions.start_session().and_then(|()| sessions.end_session(reason, exit_code));
        monitor.report_session_end(result.and(monitor.sessions.end_process_session(reason)));
        monitor.sync_records().ok();
    }

    /// Makes the last attempt to write the held terminal events.
    fn write_held_events(&self) -> io::Result<()> {
        let writer = &self.state.monitor.writer;
        writer.retry_held_events().map_err(|error| {
            let events = format_count(writer.held_event_count(), "terminal event");
            io::Error::other(format!("{events} could not be written before exit: {error}"))
        })
    }

    fn finish_open_runs(&self, reason: CloseReason<'_>) {
        self.state.update_tracker(|tracker, emit| tracker.handle_close(reason, Instant::now(), emit));
        self.state.monitor.sync_records().ok();
    }
}

fn catch_panic<T>(relay: impl FnOnce() -> T) -> io::Result<T> {
    panic::catch_unwind(AssertUnwindSafe(relay))
        .map_err(|_| io::Error::other("a relay thread panicked, so messages were not forwarded"))
}
