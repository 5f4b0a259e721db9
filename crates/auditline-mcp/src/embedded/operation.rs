//! [`Operation`], which a caller either waits for or submits with a callback.

use std::sync::{Arc, Mutex, mpsc};
use std::task::{Poll, Waker};

use auditline_util::lock;

use super::completion::Completion;
use super::error::{AuditError, AuditResult};
use super::plain_run::PlainRuns;
use super::scheduler::Scheduler;
use super::worker::Worker;

/// Syncs the records that an operation has written, and returns its result.
pub(super) type Confirmation<T> = Box<dyn FnOnce() -> AuditResult<T> + Send>;

type WriteStep<T> = Box<dyn FnOnce(&Arc<PlainRuns>) -> AuditResult<Confirmation<T>> + Send>;
type WorkerStep<T> = Box<dyn FnOnce(&mut Worker, Completion<T>) + Send>;

/// Work on the evidence. Submitted operations of one connection or run take effect in order.
#[must_use = "an operation does nothing until `wait` or `submit` is called"]
pub struct Operation<T>(AuditResult<(Arc<Scheduler>, OperationStep<T>)>);

enum OperationStep<T> {
    AnyThread(WriteStep<T>),
    /// With whether the submitting thread may run it while the worker is idle.
    OnWorker(WorkerStep<T>, bool),
}

impl<T: Send + 'static> Operation<T> {
    pub(super) fn on_any_thread(
        scheduler: &Arc<Scheduler>,
        write: impl FnOnce(&Arc<PlainRuns>) -> AuditResult<Confirmation<T>> + Send + 'static,
    ) -> Self {
        Self::new(scheduler, OperationStep::AnyThread(Box::new(write)))
    }

    pub(super) fn on_worker(
        scheduler: &Arc<Scheduler>,
        job: impl FnOnce(&mut Worker, Completion<T>) + Send + 'static,
    ) -> Self {
        Self::new(scheduler, OperationStep::OnWorker(Box::new(job), false))
    }

    /// If `may_block`, submitting the operation while the worker is idle runs it, with its sync and its callback.
    pub(super) fn with_blocking(mut self, may_block: bool) -> Self {
        if let Ok((_, OperationStep::OnWorker(_, flag))) = &mut self.0 {
            *flag = may_block;
        }
        self
    }

    pub(super) fn from_error(error: AuditError) -> Self {
        Self(Err(error))
    }

    fn new(scheduler: &Arc<Scheduler>, step: OperationStep<T>) -> Self {
        if scheduler.is_inherited() {
            let message = "the run or connection belongs to the process that forked this one";
            return Self::from_error(AuditError::InvalidState(message.to_owned()));
        }
        Self(Ok((Arc::clone(scheduler), step)))
    }

    /// Blocks until the operation is done. A step of a plain run is written by this thread, so it may overtake one
    /// that was submitted.
    pub fn wait(self) -> Result<T, AuditError> {
        match self.0 {
            Ok((scheduler, OperationStep::AnyThread(write))) => write(&scheduler.runs)
                .inspect_err(|_| {
                    // After any batch, the worker schedules a retry of the held events.
                    if scheduler.runs.monitor.writer.held_event_count() > 0 {
                        scheduler.push_job(|_| {});
                    }
                })
                .and_then(|confirm| confirm()),
            other => {
                let (sender, receiver) = mpsc::sync_channel(1);
                Self(other).submit(move |result| drop(sender.send(result)));
                receiver.recv().expect("a completion always calls its callback")
            }
        }
    }

    /// Queues the operation now, so that operations keep their order, and returns a future for any runtime. Dropping
    /// the future does not cancel the operation.
    pub fn submit_async(self) -> impl Future<Output = Result<T, AuditError>> + Send + use<T> {
        let slot = Arc::new(Mutex::new((None, None::<Waker>)));
        let shared_slot = Arc::clone(&slot);
        self.submit(move |result| {
            let (_, waker) = std::mem::replace(&mut *lock(&shared_slot), (Some(result), None));
            waker.into_iter().for_each(Waker::wake);
        });
        std::future::poll_fn(move |context| {
            let (result, waker) = &mut *lock(&slot);
            if result.is_none() {
                *waker = Some(context.waker().clone());
            }
            result.take().map_or(Poll::Pending, Poll::Ready)
        })
    }

    /// Queues the operation without blocking. `callback` is called exactly once: on the worker thread, which it must
    /// not block, or on this thread if the operation fails before it is queued.
    pub fn submit(self, callback: impl FnOnce(Result<T, AuditError>) + Send + 'static) {
        let completion = Completion::new(callback);
        match self.0 {
            Ok((scheduler, OperationStep::OnWorker(job, may_block))) => {
                scheduler.dispatch_job(Box::new(|worker| job(worker, completion)), may_block)
            }
            Ok((scheduler, OperationStep::AnyThread(write))) => {
                scheduler.push_job(|worker| match write(&worker.runs) {
                    Ok(confirm) => worker.defer(|| completion.complete(confirm())),
                    Err(error) => completion.complete(Err(error)),
                })
            }
            Err(error) => completion.complete(Err(error)),
        }
    }
}
