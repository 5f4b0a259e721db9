//! A `Writer` built from [`RecordOptions`], which tells the operator when evidence cannot be written.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use auditline::{Syncing, WriteError, Writer};
use auditline_util::lock;

use crate::options::RecordOptions;
use crate::run_writer::RunWriter;
use crate::session::{SessionRegistry, SessionWriter};
use crate::settings::list_settings;
use crate::tracker::{ActionSink, CallTracker};

/// A terminal event is synced this long after it was written, so that no reply waits for a sync.
pub(crate) const SYNC_DELAY: Duration = Duration::from_millis(100);

/// How often terminal events that could not be written are retried.
pub(crate) const RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct MonitoredWriter {
    /// It syncs only on request.
    pub writer: Writer,
    pub options: RecordOptions,
    pub sessions: Arc<SessionRegistry>,
    /// The prototype of each connection's writer.
    run_writer: RunWriter,
    /// Whether the operator was told of the terminal events that `writer` now holds.
    is_hold_reported: AtomicBool,
    last_warning: Mutex<String>,
}

impl MonitoredWriter {
    /// Only the program's file name is recorded from the server's `command_line`. The secrets in it and in
    /// `environment` are redacted wherever a record repeats them. `transport` is recorded in each session.
    pub fn open(
        mut options: RecordOptions,
        transport: &'static str,
        command_line: &[String],
        environment: &[(String, String)],
    ) -> Result<Self, WriteError> {
        let syncing = if options.sync_enabled { Syncing::OnRequest } else { Syncing::Never };
        let writer = Writer::open_with(&options.root, syncing)?.with_rules(options.rules.clone());
        let writer = writer.with_secrets_from(&list_settings(command_line, environment));
        let writer = if options.omits_argument_values { writer.without_argument_values() } else { writer };
        let program = command_line.first().map(|program| writer.rules().text(program));
        let program = program.and_then(|program| Some(Path::new(&*program).file_name()?.to_str()?.to_owned()));
        options.tracker.program = options.tracker.program.or(program);
        options.tracker.server_name = options.tracker.server_name.or(options.server_name.clone());
        options.root = writer.root().to_owned();
        let run_writer = RunWriter::new(writer.clone(), options.actor.clone(), options.max_content_bytes);
        Ok(Self {
            sessions: Arc::new(SessionRegistry::new(writer.clone(), transport, &options)),
            writer,
            options,
            run_writer,
            is_hold_reported: AtomicBool::new(false),
            last_warning: Mutex::default(),
        })
    }

    /// Creates the state of one connection.
    pub fn create_tracker(&self) -> (CallTracker, RunWriter, Arc<SessionWriter>) {
        let sessions = Arc::new(SessionWriter::new(Arc::clone(&self.sessions)));
        (
            CallTracker::new(self.options.tracker.clone()),
            self.run_writer.create_sibling(Arc::clone(&sessions)),
            sessions,
        )
    }

    /// Warns before the first call, and returns false, if the root cannot be created.
    pub fn prepare_root(&self) -> bool {
        self.writer.create_directories().inspect_err(|error| self.warn_of_refusal(error)).is_ok()
    }

    /// Applies the actions that `produce` emits to `run_writer`, and then reports the last write error.
    pub fn apply_actions<T>(&self, run_writer: &RunWriter, produce: impl FnOnce(ActionSink<'_>) -> T) -> T {
        let mut last_error = None;
        let output = produce(&mut |action| last_error = run_writer.apply(action).err().or(last_error.take()));
        self.report_write_error(last_error);
        output
    }

    pub fn report_write_error(&self, error: Option<WriteError>) {
        error.inspect(|error| self.warn_of_write_error("cannot write a record", error));
    }

    /// Writes the held terminal events, and syncs if that is enabled. An error is also reported to the operator.
    pub fn sync_records(&self) -> Result<(), WriteError> {
        let result = if self.options.sync_enabled { self.writer.sync() } else { self.writer.retry_held_events() };
        if let Err(error) = &result {
            self.warn_of_write_error("the last records may not be on the disk", error);
        }
        if self.writer.held_event_count() == 0 && self.is_hold_reported.swap(false, Ordering::SeqCst) {
            self.emit_warning("all held terminal events are now written".to_owned());
        }
        result
    }

    /// While terminal events are held, reports only the first error, since every retry repeats it.
    fn warn_of_write_error(&self, context: &str, error: &WriteError) {
        if self.writer.held_event_count() == 0 {
            self.emit_warning(format!("{context}: {error}"));
        } else if !self.is_hold_reported.swap(true, Ordering::SeqCst) {
            self.emit_warning(format!("terminal events are held in memory until they can be written: {error}"));
        }
    }

    /// Reports a failure to write the start of a session, which each call retries.
    pub fn report_session_start(&self, result: Result<(), WriteError>) {
        result.inspect_err(|error| self.warn_of_refusal(error)).ok();
    }

    pub fn report_session_end(&self, result: Result<(), WriteError>) {
        result.inspect_err(|error| self.emit_warning(format!("the end of a session is not recorded: {error}"))).ok();
    }

    pub fn warn_of_refusal(&self, error: &WriteError) {
        self.emit_warning(format!("tool calls are refused while they cannot be recorded: {error}"));
    }

    /// Suppresses consecutive duplicates, since a full disk fails every call with the same message.
    pub fn emit_warning(&self, message: String) {
        if std::mem::replace(&mut *lock(&self.last_warning), message.clone()) != message {
            (self.options.warn)(&message);
        }
    }
}
