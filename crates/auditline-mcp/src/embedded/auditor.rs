//! [`Auditor`], the handle to an evidence root.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use auditline::Call;
use auditline::record::extra::{HttpRequest, StartedExtra};

use super::connection::Connection;
use super::error::AuditError;
use super::input::Timed;
use super::operation::Operation;
use super::run_handle::{RunHandle, RunOwner};
use super::scheduler::Scheduler;
use super::worker::SHUTDOWN;
use crate::monitored_writer::MonitoredWriter;
use crate::options::{RecordOptions, expand_root};
use crate::settings::{decode_arguments, list_environment};
use crate::tracker::CloseReason;

/// Writes the audit trail of the server that it runs in. Clones share their files and their worker thread.
#[derive(Clone)]
pub struct Auditor(Arc<AuditorState>);

struct AuditorState {
    transport: &'static str,
    command_line: Vec<String>,
    environment: Vec<(String, String)>,
    first_generation: Generation,
}

/// The schedulers of this process and of those that it was forked from, oldest first. The list is read without a
/// lock, which another thread could hold at the time of a fork.
struct Generation {
    scheduler: Arc<Scheduler>,
    next: OnceLock<Box<Generation>>,
}

impl Generation {
    fn new(monitor: MonitoredWriter) -> Self {
        Self { scheduler: Arc::new(Scheduler::new(monitor)), next: OnceLock::new() }
    }
}

impl Auditor {
    /// Expands a leading `~` of the root, which is created at first use. The secrets in this process's command line
    /// and environment, as they are now, are redacted wherever a record repeats them.
    pub fn open(options: RecordOptions) -> Result<Self, AuditError> {
        Self::open_with_command_line(options, "embedded", decode_arguments(std::env::args_os()))
    }

    /// Like [`open`](Self::open), for a proxy of the server at `url`. No program is recorded, and the secrets in `url`
    /// take the place of those in the command line.
    pub fn open_for_proxy(options: RecordOptions, url: &str) -> Result<Self, AuditError> {
        Self::open_with_command_line(options, "http", vec![String::new(), url.to_owned()])
    }

    fn open_with_command_line(
        mut options: RecordOptions,
        transport: &'static str,
        command_line: Vec<String>,
    ) -> Result<Self, AuditError> {
        options.root =
            expand_root(&options.root, "root").map_err(|error| AuditError::InvalidInput(error.to_string()))?;
        let environment = list_environment([]);
        let first_generation = Generation::new(MonitoredWriter::open(options, transport, &command_line, &environment)?);
        Ok(Self(Arc::new(AuditorState { transport, command_line, environment, first_generation })))
    }

    /// The evidence root, as an absolute path.
    pub fn root(&self) -> &Path {
        self.0.first_generation.scheduler.runs.monitor.writer.root()
    }

    /// Starts a plain run: one that the caller finishes. If this fails, the tool must not run.
    pub fn start(&self, call: Timed<Call<'static>>) -> Operation<RunHandle> {
        let scheduler = Arc::clone(self.get_scheduler());
        Operation::on_any_thread(&Arc::clone(&scheduler), move |runs| {
            let run = runs.write_start(call)?;
            Ok(Box::new(move || {
                let run = scheduler.runs.confirm_start(run)?;
                Ok(RunHandle::new(run.id, scheduler, RunOwner::Caller(run)))
            }))
        })
    }

    /// Creates the state of one MCP connection, within which request ids are unique.
    pub fn connect(&self) -> Connection {
        Connection::new(Arc::clone(self.get_scheduler()))
    }

    /// Creates the root and starts the session of the process now, and not at first use. Warns if that fails.
    pub fn start_session(&self, endpoint: HttpRequest<'static>) {
        let peers = StartedExtra::new().with_http(Some(endpoint));
        self.get_scheduler().push_job(move |worker| worker.start_process_session(&peers));
    }

    /// Ends every open run and session of this process, writes the held events and syncs. Call it before exit. The auditor
    /// stays usable.
    pub fn flush(&self) -> Operation<()> {
        Operation::on_worker(self.get_scheduler(), |worker, completion| completion.complete(worker.flush(SHUTDOWN)))
    }

    /// Like [`flush`](Self::flush), for a proxy that has received `signal`. Open calls end as `interrupted`.
    pub fn interrupt(&self, signal: &'static str) -> Operation<()> {
        let reason = CloseReason::Signal(signal);
        Operation::on_worker(self.get_scheduler(), move |worker, completion| completion.complete(worker.flush(reason)))
    }

    pub(crate) fn get_options(&self) -> &RecordOptions {
        &self.0.first_generation.scheduler.runs.monitor.options
    }

    fn get_scheduler(&self) -> &Arc<Scheduler> {
        let AuditorState { transport, command_line, environment, first_generation } = &*self.0;
        let generations = std::iter::successors(Some(first_generation), |it| it.next.get().map(Box::as_ref));
        let latest = generations.last().unwrap_or(first_generation);
        if !latest.scheduler.is_inherited() {
            return &latest.scheduler;
        }
        // The files are reopened, since `flock` does not exclude a process that shares a descriptor.
        let reopen = || {
            let monitor = MonitoredWriter::open(
                latest.scheduler.runs.monitor.options.clone(),
                transport,
                command_line,
                environment,
            );
            Box::new(Generation::new(monitor.expect("opening does no I/O once the root is absolute")))
        };
        &latest.next.get_or_init(reopen).scheduler
    }
}

impl std::fmt::Debug for Auditor {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Auditor").field(&self.root()).finish()
    }
}
