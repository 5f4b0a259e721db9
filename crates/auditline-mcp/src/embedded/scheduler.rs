//! The open files and the worker thread of one process. A forked child has neither, so it gets its own.

use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread;

use auditline_util::lock;

use super::plain_run::PlainRuns;
use super::worker::{Job, SharedWorker, Worker};
use crate::monitored_writer::MonitoredWriter;

pub(super) struct Scheduler {
    pub runs: Arc<PlainRuns>,
    worker: Arc<SharedWorker>,
    process_id: u32,
    /// `None` until the first job, so that a server that forks its workers at start-up has no thread yet.
    jobs: Mutex<Option<Sender<Job>>>,
}

impl Scheduler {
    pub fn new(monitor: MonitoredWriter) -> Self {
        let runs = Arc::new(PlainRuns::new(Arc::new(monitor)));
        Self {
            worker: Arc::new(SharedWorker::new(Arc::clone(&runs))),
            runs,
            process_id: std::process::id(),
            jobs: Mutex::default(),
        }
    }

    /// Whether this is a parent process's copy. Its locks may be held by threads that do not exist here, and its
    /// runs are the parent's to finish, so it must not be used.
    pub fn is_inherited(&self) -> bool {
        self.process_id != std::process::id()
    }

    /// Queues `job`, or drops it if the worker cannot be started.
    pub fn push_job(&self, job: impl FnOnce(&mut Worker) + Send + 'static) {
        self.dispatch_job(Box::new(job), false);
    }

    /// Like [`push_job`](Self::push_job), but if `may_block` and the worker is idle, this thread runs `job`.
    pub fn dispatch_job(&self, job: Job, may_block: bool) {
        let Some(job) = (if may_block { self.worker.run_if_idle(job) } else { Some(job) }) else { return };
        let mut jobs = lock(&self.jobs);
        if jobs.is_none() {
            let ((sender, receiver), worker) = (mpsc::channel(), Arc::clone(&self.worker));
            let builder = thread::Builder::new().name("auditline".to_owned());
            *jobs = builder.spawn(move || worker.run(&receiver)).ok().map(|_| sender);
        }
        // Dropping a job calls its callback, so the lock is released first.
        let sender = jobs.clone();
        drop(jobs);
        if let Some(sender) = sender {
            self.worker.queued_count.fetch_add(1, Ordering::SeqCst);
            sender.send(job).ok();
        }
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        if self.is_inherited() {
            std::mem::forget((Arc::clone(&self.worker), std::mem::take(&mut self.jobs)));
        }
    }
}
