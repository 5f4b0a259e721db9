//! Scoped threads, up to one for each core.

use std::sync::OnceLock;
use std::thread;

/// Runs `work` on this thread and on up to `extra_threads` more, and returns each result.
pub fn run_in_parallel<T: Send>(extra_threads: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    static CORE_COUNT: OnceLock<usize> = OnceLock::new();
    let spare_cores = || CORE_COUNT.get_or_init(|| thread::available_parallelism().map_or(1, usize::from)) - 1;
    let extra_threads = if extra_threads == 0 { 0 } else { extra_threads.min(spare_cores()) };
    thread::scope(|scope| {
        let handles: Vec<_> = (0..extra_threads).map(|_| scope.spawn(&work)).collect();
        let own_result = work();
        std::iter::once(own_result).chain(handles.into_iter().map(join_thread)).collect()
    })
}

/// Waits for the thread, and continues its panic on this one.
pub fn join_thread<T>(handle: thread::ScopedJoinHandle<'_, T>) -> T {
    handle.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
