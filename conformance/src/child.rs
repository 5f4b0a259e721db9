//! A child process with line-based I/O, which may crash, block or write without limit. No call blocks for longer than
//! its timeout, and dropping a [`Child`] kills it.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use auditline_util::lock;

use crate::command_line::CommandLine;
use crate::pipe::{PipeReader, PipeWriter};
use crate::platform::ProcessTree;
use crate::resource_limits;

pub const MAX_LINE_BYTES: usize = 64 << 20;
const STDERR_TAIL_BYTES: usize = 2048;
/// The interval at which a wait checks for Ctrl-C.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The maximum delay between a child's last output and its exit.
const EXIT_GRACE_PERIOD: Duration = Duration::from_secs(1);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Turns Ctrl-C and termination signals into [`ChildError::Interrupted`], so that children and
/// scratch files are cleaned up. Call it once in a process.
pub fn catch_interrupts() -> anyhow::Result<()> {
    ctrlc::set_handler(|| INTERRUPTED.store(true, Ordering::Relaxed)).context("cannot handle Ctrl-C")
}

fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

pub fn stop_if_interrupted() -> anyhow::Result<()> {
    ensure!(!is_interrupted(), "interrupted");
    Ok(())
}

/// Why no line was received. Each message is a predicate whose subject is the child.
#[derive(Debug, thiserror::Error)]
pub enum ChildError {
    #[error("exited without replying ({0})")]
    Exited(ExitStatus),
    /// The child closed its stdout and is still running.
    #[error("closed its stdout without replying")]
    Closed,
    #[error("gave no reply in {0:?}; does it flush stdout after each line?")]
    Timeout(Duration),
    #[error("flooded stdout: {} MiB with no line feed", MAX_LINE_BYTES >> 20)]
    LineTooLong,
    #[error("was interrupted")]
    Interrupted,
}

pub struct Child {
    process: std::process::Child,
    process_tree: ProcessTree,
    input: Option<PipeWriter>,
    output: PipeReader,
    /// The bytes of stdout that no call has returned yet.
    unread: Vec<u8>,
    /// The length of the prefix of `unread` that is known to have no line feed.
    searched_length: usize,
    stderr: Arc<Mutex<VecDeque<u8>>>,
    stderr_open: Receiver<()>,
}

impl Child {
    /// Starts `command` with the inherited directory and environment, plus `environment`. With `echo_stderr`, its
    /// stderr is also copied to this process's stderr.
    pub fn spawn(command: &CommandLine, environment: &[(String, String)], echo_stderr: bool) -> anyhow::Result<Self> {
        resource_limits::prepare_inherited_limits();
        let mut builder = Command::from(command);
        builder.envs(environment.iter().cloned()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut process, process_tree) =
            ProcessTree::spawn(&mut builder).with_context(|| format!("cannot start `{command}`"))?;
        let input = process.stdin.take().map(PipeWriter::new);
        let output = PipeReader::new(process.stdout.take().expect("stdout is piped"));
        let stderr_pipe = process.stderr.take().expect("stderr is piped");

        let (stderr_guard, stderr_open) = mpsc::channel();
        let stderr = Arc::default();
        let tail = Arc::clone(&stderr);
        thread::spawn(move || capture_tail(stderr_pipe, &tail, echo_stderr, stderr_guard));
        Ok(Self { process, process_tree, input, output, unread: Vec::new(), searched_length: 0, stderr, stderr_open })
    }

    /// On Unix, this is also the id of its process group.
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Queues `line` and a line feed for the child's stdin. It never blocks.
    pub fn send(&self, line: impl AsRef<[u8]>) {
        if let Some(input) = &self.input {
            input.write([line.as_ref(), b"\n"].concat());
        }
    }

    /// Returns the next line of the child's stdout, without its line feed.
    pub fn receive(&mut self, timeout: Duration) -> Result<Vec<u8>, ChildError> {
        let started_at = Instant::now();
        while !is_interrupted() {
            if let Some(line) = self.take_line()? {
                return Ok(line);
            }
            match self.output.read(&mut self.unread, POLL_INTERVAL.min(timeout)) {
                Some(0) if self.unread.is_empty() => {
                    return Err(self.wait(EXIT_GRACE_PERIOD).map_or(ChildError::Closed, ChildError::Exited));
                }
                Some(0) => self.unread.push(b'\n'),
                _ if started_at.elapsed() < timeout => {}
                // A descendant can keep the pipe open after the child has exited.
                _ => {
                    return self.take_line()?.ok_or_else(|| {
                        self.wait(Duration::ZERO).map_or(ChildError::Timeout(timeout), ChildError::Exited)
                    });
                }
            }
        }
        Err(ChildError::Interrupted)
    }

    fn take_line(&mut self) -> Result<Option<Vec<u8>>, ChildError> {
        let end = memchr::memchr(b'\n', &self.unread[self.searched_length..]).map(|index| self.searched_length + index);
        if end.unwrap_or(self.unread.len()) > MAX_LINE_BYTES {
            return Err(ChildError::LineTooLong);
        }
        self.searched_length = if end.is_some() { 0 } else { self.unread.len() };
        Ok(end.map(|end| {
            let line = self.unread[..end].to_vec();
            self.unread.drain(..=end);
            line
        }))
    }

    /// Closes the child's stdin. Returns its exit status, or `None` if it is still running after `timeout`.
    pub fn close(&mut self, timeout: Duration) -> Option<ExitStatus> {
        self.input = None;
        self.wait(timeout)
    }

    /// Kills the child, and returns the last complete lines of its stderr.
    pub fn kill(mut self) -> String {
        self.process_tree.kill(&mut self.process);
        let _ = self.stderr_open.recv_timeout(EXIT_GRACE_PERIOD);
        let mut tail = lock(&self.stderr);
        let is_truncated = tail.len() == STDERR_TAIL_BYTES;
        let text = String::from_utf8_lossy(tail.make_contiguous());
        let text = text.trim_end();
        text.split_once('\n').filter(|_| is_truncated).map_or(text, |(_, complete_lines)| complete_lines).to_owned()
    }

    fn wait(&mut self, timeout: Duration) -> Option<ExitStatus> {
        let started_at = Instant::now();
        loop {
            let status = self.process.try_wait().ok().flatten();
            if status.is_some() || started_at.elapsed() >= timeout || is_interrupted() {
                return status;
            }
            thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.process_tree.kill(&mut self.process);
        let _ = self.process.wait();
    }
}

/// Dropping `_open_guard` signals the end of the stream.
fn capture_tail(mut stderr_pipe: impl Read, tail: &Mutex<VecDeque<u8>>, echo: bool, _open_guard: Sender<()>) {
    let mut chunk = [0; 8192];
    while let Ok(read @ 1..) = stderr_pipe.read(&mut chunk) {
        if echo {
            let _ = io::stderr().write_all(&chunk[..read]);
        }
        let mut tail = lock(tail);
        tail.extend(&chunk[..read]);
        let excess = tail.len().saturating_sub(STDERR_TAIL_BYTES);
        tail.drain(..excess);
    }
}
