//! A stack for deep recursion over schemas and records.

/// Runs `task` on a thread with a 256 MiB stack. Fails if the thread cannot be started.
pub fn run_with_large_stack<T: Send>(task: impl FnOnce() -> T + Send) -> std::io::Result<T> {
    std::thread::scope(|scope| {
        let worker = std::thread::Builder::new().stack_size(256 << 20).spawn_scoped(scope, task)?;
        Ok(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
