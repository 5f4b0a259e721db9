//! Renders runs on all cores, and writes the results in order.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use auditline_util::lock;

use super::loaded_run::LoadedRun;
use super::loader::RunLoader;
use super::runs::{Catalog, RunSummary};
use crate::error::Error;
use crate::parallel::run_in_parallel;

const BATCH_SIZE: usize = 512;
/// A thread that has buffered this much waits until it can write, which bounds memory when runs are large.
const MAX_BUFFERED_BYTES: usize = 2 << 20;

impl Catalog<'_> {
    /// Loads each of `runs` and calls `render` to append its text to a buffer, on several threads. `write` then
    /// gets each run's text and the value that `render` returned, in the order of `runs`. Each thread has a state
    /// from `create_state`, and all the states are returned.
    pub fn render<S: Send, T, E: From<Error> + Send>(
        &self,
        runs: &[RunSummary],
        create_state: impl Fn() -> S + Sync,
        render: impl Fn(&mut S, &LoadedRun<'_>, &mut String) -> T + Sync,
        write: impl FnMut(&RunSummary, &str, T) -> Result<(), E> + Send,
    ) -> Result<Vec<S>, E> {
        let render = |state: &mut S, loader: &mut RunLoader<'_>, summary: &RunSummary, text: &mut String| {
            Ok(render(state, &loader.load(summary)?, text))
        };
        self.render_in_order(runs, create_state, render, write)
    }

    /// Like [`render`](Self::render), and quicker: a run may have only its first record. Its summary gives the rest.
    pub fn render_first_records<E: From<Error> + Send>(
        &self,
        runs: &[RunSummary],
        render: impl Fn(&RunSummary, &LoadedRun<'_>, &mut String) + Sync,
        mut write: impl FnMut(&str) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let render = |(): &mut (), loader: &mut RunLoader<'_>, summary: &RunSummary, text: &mut String| {
            loader.load_records(summary, 1).map(|run| render(summary, &run, text))
        };
        self.render_in_order(runs, || (), render, |_, text, ()| write(text)).map(drop)
    }

    fn render_in_order<S: Send, T, E: From<Error> + Send>(
        &self,
        runs: &[RunSummary],
        create_state: impl Fn() -> S + Sync,
        render: impl Fn(&mut S, &mut RunLoader<'_>, &RunSummary, &mut String) -> Result<T, Error> + Sync,
        write: impl FnMut(&RunSummary, &str, T) -> Result<(), E> + Send,
    ) -> Result<Vec<S>, E> {
        let sequencer = Sequencer { sink: Mutex::new(Sink { next_batch: Some(0), write }), changed: Condvar::new() };
        let next_batch = AtomicUsize::new(0);
        let states = run_in_parallel(runs.len() / BATCH_SIZE, || {
            let mut abort_guard = AbortGuard(Some(&sequencer));
            let (mut state, mut loader) = (create_state(), self.create_loader());
            let (mut buffer, mut pending) = (String::new(), Vec::new());
            loop {
                let batch_index = next_batch.fetch_add(1, Relaxed);
                let Some(batch) = runs.chunks(BATCH_SIZE).nth(batch_index) else { break };
                loader.prefetch(batch);
                for (index, summary) in batch.iter().enumerate() {
                    let value = render(&mut state, &mut loader, summary, &mut buffer)?;
                    pending.push((summary, buffer.len(), value));
                    let is_last = index + 1 == batch.len();
                    if is_last || buffer.len() > MAX_BUFFERED_BYTES {
                        let Some(mut sink) = sequencer.wait_for(batch_index) else { return Ok(state) };
                        pending.drain(..).try_fold(0, |start, (run, end, value)| {
                            (sink.write)(run, &buffer[start..end], value).map(|()| end)
                        })?;
                        buffer.clear();
                        sink.next_batch = Some(batch_index + usize::from(is_last));
                        sequencer.changed.notify_all();
                    }
                }
            }
            abort_guard.0 = None;
            Ok(state)
        });
        states.into_iter().collect()
    }
}

struct Sink<W> {
    /// `None` after a failure.
    next_batch: Option<usize>,
    write: W,
}

struct Sequencer<W> {
    sink: Mutex<Sink<W>>,
    changed: Condvar,
}

impl<W> Sequencer<W> {
    /// Blocks until `batch_index` is next. Returns `None` if another thread has failed.
    fn wait_for(&self, batch_index: usize) -> Option<MutexGuard<'_, Sink<W>>> {
        let is_waiting = |sink: &mut Sink<W>| sink.next_batch.is_some_and(|next| next != batch_index);
        let sink = self.changed.wait_while(lock(&self.sink), is_waiting).unwrap_or_else(PoisonError::into_inner);
        sink.next_batch.is_some().then_some(sink)
    }
}

/// Wakes the other threads if this one exits by an error or a panic, so that none waits for its batch.
struct AbortGuard<'a, W>(Option<&'a Sequencer<W>>);

impl<W> Drop for AbortGuard<'_, W> {
    fn drop(&mut self) {
        if let Some(sequencer) = self.0 {
            lock(&sequencer.sink).next_batch = None;
            sequencer.changed.notify_all();
        }
    }
}
