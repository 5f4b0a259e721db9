//! Keeps sealing until a signal arrives.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use auditline_conformance::CommandLine;
use auditline_seal::Sealer;

use super::publisher::Publisher;
use super::{find_root, print_checkpoint, print_skipped_file, print_summary};
use crate::commands::stop_signal::{StopSignal, catch_stop_signal};
use crate::render::print_diagnostic;

const FOLLOWING: &str = "Following";
const ROOT_POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct FollowArgs {
    /// Keep sealing what is appended, until SIGINT or SIGTERM
    #[arg(short, long, help_heading = FOLLOWING)]
    follow: bool,
    /// How often to look for new lines
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = parse_seconds, requires = "follow", help_heading = FOLLOWING)]
    interval: Duration,
    /// How often to sign a checkpoint when nothing is new, so that silence is sealed too
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = parse_seconds, requires = "follow", help_heading = FOLLOWING)]
    idle_interval: Duration,
}

fn parse_seconds(text: &str) -> Result<Duration> {
    let seconds =
        text.strip_suffix('s').unwrap_or(text).parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    seconds.filter(|duration| !duration.is_zero()).context("expected a number of seconds above zero")
}

impl FollowArgs {
    /// `None` without `--follow`.
    pub fn catch_stop_signal(&self) -> Result<Option<StopSignal>> {
        self.follow.then(catch_stop_signal).transpose()
    }
}

/// A sealer may start before the server's first call creates the evidence. `None` if a signal arrives first.
pub fn wait_for_root(path: &Path, stop_signal: &StopSignal) -> Result<Option<PathBuf>> {
    let mut has_printed_note = false;
    loop {
        match find_root(path) {
            Err(error)
                if !path.exists() || matches!(error.downcast_ref(), Some(auditline_evidence::Error::Empty { .. })) => {}
            result => return result.map(Some),
        }
        if !std::mem::replace(&mut has_printed_note, true) {
            print_diagnostic("note", format_args!("{} holds no evidence yet; waiting for it", path.display()));
        }
        if stop_signal.recv_timeout(ROOT_POLL_INTERVAL).is_ok() {
            return Ok(None);
        }
    }
}

pub fn run(
    sealer: &mut Sealer<'_>,
    args: &FollowArgs,
    command: Option<CommandLine>,
    stop_signal: &StopSignal,
) -> Result<()> {
    let publisher = command.map(Publisher::start);
    let result = seal_until_stopped(sealer, args, publisher.as_ref(), stop_signal);
    result.and(publisher.map_or(Ok(()), Publisher::finish))
}

fn seal_until_stopped(
    sealer: &mut Sealer<'_>,
    args: &FollowArgs,
    publisher: Option<&Publisher>,
    stop_signal: &StopSignal,
) -> Result<()> {
    let (mut signed_at, mut is_stopping, mut reported_files) = (None::<Instant>, false, HashSet::new());
    loop {
        let signs_when_idle = is_stopping || signed_at.is_none_or(|time| time.elapsed() >= args.idle_interval);
        if let Some(result) = sealer.seal_appended(signs_when_idle)? {
            print_checkpoint(&result.checkpoint)?;
            result
                .skipped_files
                .iter()
                .filter(|&file| reported_files.insert(file.clone()))
                .for_each(print_skipped_file);
            if signed_at.replace(Instant::now()).is_none() {
                print_summary(&result);
            }
            publisher.inspect(|publisher| publisher.submit(result.checkpoint));
        }
        if is_stopping {
            return Ok(());
        }
        is_stopping = stop_signal.recv_timeout(args.interval.min(args.idle_interval)).is_ok();
    }
}
