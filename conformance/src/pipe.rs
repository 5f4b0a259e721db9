//! Writes to and reads from a child's pipes without blocking past a timeout.
//!
//! On Unix, a short request and its reply pass through no other thread, which halves the context switches of a step.

use std::io::{Read, Write};
use std::process::{ChildStdin, ChildStdout};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

#[cfg(unix)]
use rustix::event::PollFlags;

const CHUNK_BYTES: usize = 64 << 10;

/// Dropping it closes the pipe, once the queued bytes are written.
pub struct PipeWriter {
    stdin: Arc<ChildStdin>,
    queue: Sender<Vec<u8>>,
    /// The number of queued writes that have not ended.
    pending_count: Arc<AtomicUsize>,
}

impl PipeWriter {
    pub fn new(stdin: ChildStdin) -> Self {
        let (stdin, pending_count) = (Arc::new(stdin), Arc::new(AtomicUsize::new(0)));
        let (queue, queued) = mpsc::channel::<Vec<u8>>();
        let writer = Self { stdin: Arc::clone(&stdin), queue, pending_count: Arc::clone(&pending_count) };
        thread::spawn(move || {
            for bytes in queued {
                let _ = (&*stdin).write_all(&bytes);
                pending_count.fetch_sub(1, Ordering::Release);
            }
        });
        writer
    }

    /// It never blocks. A write error is ignored, and surfaces as a missing reply.
    pub fn write(&self, bytes: Vec<u8>) {
        if self.pending_count.load(Ordering::Acquire) == 0 && has_room(&self.stdin, bytes.len()) {
            let _ = (&*self.stdin).write_all(&bytes);
        } else {
            self.pending_count.fetch_add(1, Ordering::Relaxed);
            let _ = self.queue.send(bytes);
        }
    }
}

/// Whether a write of `length` bytes cannot block.
#[cfg(unix)]
fn has_room(stdin: &ChildStdin, length: usize) -> bool {
    /// The smallest `PIPE_BUF` that POSIX allows.
    const MAX_ATOMIC_BYTES: usize = 512;
    length <= MAX_ATOMIC_BYTES && wait_until_ready(stdin, PollFlags::OUT, Duration::ZERO)
}

#[cfg(not(unix))]
fn has_room(_: &ChildStdin, _: usize) -> bool {
    false
}

#[cfg(unix)]
fn wait_until_ready(pipe: &impl std::os::fd::AsFd, event: PollFlags, timeout: Duration) -> bool {
    let timeout = rustix::event::Timespec::try_from(timeout).ok();
    rustix::event::poll(&mut [rustix::event::PollFd::new(pipe, event)], timeout.as_ref()) == Ok(1)
}

#[cfg(unix)]
pub struct PipeReader {
    stdout: ChildStdout,
    chunk: Vec<u8>,
}

#[cfg(unix)]
impl PipeReader {
    pub fn new(stdout: ChildStdout) -> Self {
        Self { stdout, chunk: vec![0; CHUNK_BYTES] }
    }

    /// Appends the next bytes to `buffer`, and returns their number, which is 0 at the end of the stream. Returns
    /// `None` if none arrive within `timeout`.
    pub fn read(&mut self, buffer: &mut Vec<u8>, timeout: Duration) -> Option<usize> {
        wait_until_ready(&self.stdout, PollFlags::IN, timeout).then(|| {
            let count = self.stdout.read(&mut self.chunk).unwrap_or(0);
            buffer.extend(&self.chunk[..count]);
            count
        })
    }
}

/// An anonymous pipe cannot be polled here, so a thread reads it.
#[cfg(not(unix))]
pub struct PipeReader(mpsc::Receiver<Vec<u8>>);

#[cfg(not(unix))]
impl PipeReader {
    pub fn new(mut stdout: ChildStdout) -> Self {
        let (sender, chunks) = mpsc::sync_channel(1);
        thread::spawn(move || {
            let mut chunk = vec![0; CHUNK_BYTES];
            while let Ok(count @ 1..) = stdout.read(&mut chunk)
                && sender.send(chunk[..count].to_vec()).is_ok()
            {}
        });
        Self(chunks)
    }

    pub fn read(&mut self, buffer: &mut Vec<u8>, timeout: Duration) -> Option<usize> {
        match self.0.recv_timeout(timeout) {
            Ok(chunk) => {
                buffer.extend(&chunk);
                Some(chunk.len())
            }
            Err(error) => (error == mpsc::RecvTimeoutError::Disconnected).then_some(0),
        }
    }
}
