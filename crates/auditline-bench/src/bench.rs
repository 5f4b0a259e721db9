//! The options that every suite receives, and the programs that suites run.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

#[derive(clap::Args)]
pub struct Bench {
    /// Multiply the size of every input by this
    #[arg(long, default_value_t = 1.0)]
    pub scale: f64,
    /// The seed of the generated inputs
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// Run each command this many times, and report the median
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..))]
    pub repeats: u16,
    /// In the `check` suite, time these evidence roots and not generated ones
    #[arg(long, value_name = "ROOT")]
    pub tree: Vec<PathBuf>,
    /// In the `proxies` suite, use the peers that `cargo xtask bench-proxies` installed in this directory
    #[arg(long, value_name = "DIR")]
    pub proxies: Option<PathBuf>,
    /// Where generated inputs are kept
    #[arg(long, value_name = "DIR", default_value = "target/bench")]
    pub scratch: PathBuf,
}

impl Bench {
    /// Multiplies `count` by `--scale`. The result is at least 1.
    pub fn scale_count(&self, count: u64) -> u64 {
        ((count as f64 * self.scale) as u64).max(1)
    }

    /// Creates a command for the `auditline` binary in the same directory as this one.
    pub fn create_auditline_command(&self) -> Command {
        Command::new(get_current_exe().with_file_name(format!("auditline{}", std::env::consts::EXE_SUFFIX)))
    }

    /// Creates a command that runs this binary as the peer `name`.
    pub fn create_peer_command(&self, name: &str) -> Command {
        let mut command = Command::new(get_current_exe());
        command.args(["--peer", name]);
        command
    }

    /// Returns the path of a Python with the packages of `requirements.txt`, installing them on the first
    /// call.
    pub fn install_python(&self) -> Result<PathBuf> {
        run_setup_task("bench-python")
    }
}

/// Runs a task of `cargo xtask`, and returns the path that it prints last.
pub fn run_setup_task(task: &str) -> Result<PathBuf> {
    let output = Command::new(env!("CARGO")).args(["xtask", task]).stderr(std::process::Stdio::inherit()).output()?;
    ensure!(output.status.success(), "`cargo xtask {task}` failed");
    let stdout = String::from_utf8(output.stdout)?;
    Ok(stdout.lines().last().with_context(|| format!("`cargo xtask {task}` printed no path"))?.into())
}

pub fn get_current_exe() -> PathBuf {
    std::env::current_exe().expect("the path of the current executable is available")
}
