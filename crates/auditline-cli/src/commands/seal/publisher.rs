//! Hands checkpoints to the operator's command.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use auditline_conformance::CommandLine;
use auditline_seal::Checkpoint;

use crate::render::print_diagnostic;

const TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Runs `command` with `checkpoint` on its standard input. Messages omit the command, which may hold a token.
pub fn publish(command: &CommandLine, checkpoint: &Checkpoint) -> Result<()> {
    let run = || {
        // Standard output carries only checkpoints.
        let mut child = Command::from(command).stdin(Stdio::piped()).stdout(io::stderr()).spawn()?;
        // A checkpoint fits the pipe's buffer. The exit status decides, whether or not the command reads it.
        let _ = child.stdin.take().expect("stdin is piped").write_all(checkpoint.to_string().as_bytes());
        let started_at = Instant::now();
        while started_at.elapsed() < TIMEOUT {
            if let Some(status) = child.try_wait()? {
                ensure!(status.success(), "{status}");
                return Ok(());
            }
            thread::sleep(POLL_INTERVAL);
        }
        child.kill().and_then(|()| child.wait())?;
        bail!("it was killed after {TIMEOUT:?}")
    };
    run().context("the checkpoint is signed, but the command of --publish failed")
}

/// Publishes on a thread, so that a slow command does not delay sealing.
pub struct Publisher {
    queue: Sender<Checkpoint>,
    thread: JoinHandle<Result<()>>,
}

impl Publisher {
    pub fn start(command: CommandLine) -> Self {
        let (queue, checkpoints) = mpsc::channel();
        let thread = thread::spawn(move || {
            let mut result = Ok(());
            while let Ok(first) = checkpoints.recv() {
                // A checkpoint covers all earlier ones, so a backlog needs only its last.
                result = publish(&command, &checkpoints.try_iter().last().unwrap_or(first));
                if let Err(error) = &result {
                    print_diagnostic("warning", format_args!("{error:#}"));
                }
            }
            result
        });
        Self { queue, thread }
    }

    pub fn submit(&self, checkpoint: Checkpoint) {
        self.queue.send(checkpoint).expect("the thread ends only after `finish`");
    }

    /// Waits for the last checkpoint, and returns its result.
    pub fn finish(self) -> Result<()> {
        drop(self.queue);
        self.thread.join().expect("the thread does not panic")
    }
}
