//! Ends a command that runs until it is stopped.

use std::sync::mpsc::{self, Receiver};

use anyhow::{Context, Result};

/// Receives a message for each SIGINT and SIGTERM.
pub type StopSignal = Receiver<()>;

pub fn catch_stop_signal() -> Result<StopSignal> {
    let (sender, receiver) = mpsc::channel();
    ctrlc::set_handler(move || _ = sender.send(())).map(|()| receiver).context("cannot handle signals")
}
