//! Times whole processes, and repeated operations.

use std::fs::File;
use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

use crate::bench::Bench;

const RECORD_BYTES: usize = 300;

/// The median of some runs of one command.
#[derive(Clone, Copy, Debug)]
pub struct Measurement {
    pub seconds: f64,
    /// The highest resident memory of any run.
    pub peak_bytes: u64,
}

/// Creates a new command for each run.
pub type CommandFactory<'a> = &'a dyn Fn() -> Command;

impl Bench {
    /// Interleaves the commands, so that changes in machine load affect all equally. The first round only
    /// warms the caches. Each must exit with `status`, and its output is discarded.
    pub fn compare_commands<const N: usize>(
        &self,
        status: i32,
        commands: [CommandFactory<'_>; N],
    ) -> Result<[Measurement; N]> {
        let mut runs = [const { Vec::new() }; N];
        for _ in 0..=self.repeats {
            for (runs, command) in runs.iter_mut().zip(commands) {
                runs.push(measure_once(command().stdout(Stdio::null()), status)?);
            }
        }
        Ok(runs.map(|runs| Measurement {
            seconds: compute_median(runs[1..].iter().map(|run| run.seconds).collect()),
            peak_bytes: runs[1..].iter().map(|run| run.peak_bytes).max().unwrap_or_default(),
        }))
    }
}

pub fn compute_median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Times an append of two typical records and its sync.
pub fn measure_sync_time(bench: &Bench, repeat_count: u64) -> Result<f64> {
    let mut file = File::create(bench.create_empty_directory("recorded")?.join("lines"))?;
    measure_median_time(repeat_count, |_| {
        file.write_all(&[b'x'; 2 * RECORD_BYTES]).and_then(|()| auditline_util::sync_file_data(&file))
    })
}

pub fn measure_median_time(repeat_count: u64, mut work: impl FnMut(u64) -> io::Result<()>) -> Result<f64> {
    let timed = (0..repeat_count).map(|number| {
        let start_time = Instant::now();
        work(number).map(|()| start_time.elapsed().as_secs_f64())
    });
    Ok(compute_median(timed.collect::<io::Result<_>>()?))
}

/// Runs a command that must exit with `status`.
pub fn measure_once(command: &mut Command, status: i32) -> Result<Measurement> {
    let start_time = Instant::now();
    let usage = command.spawn().with_context(|| format!("cannot start {command:?}"))?.wait4()?;
    let seconds = start_time.elapsed().as_secs_f64();
    ensure!(usage.status.code() == Some(status), "{command:?} ended with {}", usage.status);
    Ok(Measurement { seconds, peak_bytes: usage.rusage.maxrss })
}

/// Runs `command` and parses its stdout as JSON. Suites use it to verify the output of a timed command.
pub fn read_json_output(mut command: Command) -> Result<serde_json::Value> {
    let output = command.stderr(Stdio::inherit()).output()?;
    serde_json::from_slice(&output.stdout).with_context(|| format!("{command:?} printed no JSON"))
}
