//! Runs CI steps at a low priority beside the others, and prints their output afterwards.

use std::fs::File;
use std::io::{self, Seek};
use std::process::{Command, Stdio};
use std::thread::{self, JoinHandle};

use anyhow::{Result, anyhow};

pub struct StepResult {
    name: &'static str,
    has_passed: bool,
    output: File,
}

type BackgroundSteps = JoinHandle<Result<Vec<StepResult>>>;

pub fn spawn_steps(names: &'static [&'static str]) -> BackgroundSteps {
    // Read now, because the path of a running program changes if a later build replaces its file.
    let xtask = std::env::current_exe();
    thread::spawn(move || {
        let xtask = xtask?;
        let run_step = |name| {
            let output = tempfile::tempfile()?;
            let mut command = Command::new("nice");
            command.arg(&xtask).args(["ci", name]).stdin(Stdio::null());
            let status = command.stdout(output.try_clone()?).stderr(output.try_clone()?).status()?;
            Ok(StepResult { name, has_passed: status.success(), output })
        };
        // In sequence, the last step would often run alone on one core.
        thread::scope(|scope| {
            let steps: Vec<_> = names.iter().map(|&name| scope.spawn(move || run_step(name))).collect();
            steps.into_iter().map(|step| step.join().map_err(|_| anyhow!("a background step panicked"))?).collect()
        })
    })
}

/// Waits for the steps, and returns the names of those that failed.
pub fn join_steps(steps: BackgroundSteps) -> Result<Vec<&'static str>> {
    let mut results = steps.join().map_err(|_| anyhow!("the thread of the background steps panicked"))??;
    for StepResult { output, .. } in &mut results {
        output.rewind()?;
        io::copy(output, &mut io::stderr())?;
    }
    Ok(results.iter().filter(|result| !result.has_passed).map(|result| result.name).collect())
}
