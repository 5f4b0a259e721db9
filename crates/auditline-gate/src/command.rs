//! The gate's command-line options, file access and output.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, anyhow, ensure};
use auditline_util::{ignore_broken_pipe, write_atomically};
use serde::Serialize;

use crate::baseline::{Baseline, FINGERPRINT_VERSION, FIRST_VERSION, KnownFailure};
use crate::report;
use crate::result::{GateResult, GatedReport};
use crate::test_run::{GateMode, TestCoverage, TestRun};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "CI gate", about = None, long_about = None)]
#[group(id = "gate")]
pub struct GateOptions {
    /// Accept the known failures in this file; fail on any other, and on an entry that is out of date
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Create or rewrite the baseline from this run, keeping its existing reasons
    #[arg(long, requires = "baseline")]
    pub update_baseline: bool,
    /// The reason for the entries that --update-baseline adds [default: each failure's summary]
    #[arg(long, value_name = "TEXT", requires = "update_baseline")]
    pub reason: Option<String>,
    /// Also write the JSON report to this file
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Also write JUnit XML to this file
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Also write a Markdown summary to this file
    #[arg(long, value_name = "FILE")]
    pub markdown: Option<PathBuf>,
    /// Also print GitHub Actions annotations; on stderr with `--format json`
    #[arg(long)]
    pub github: bool,
}

/// The format of the report on stdout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum ReportFormat {
    /// Human-readable text
    #[default]
    Text,
    /// One JSON document
    Json,
}

/// A gate with validated options and a loaded baseline.
#[derive(Debug)]
pub struct Gate {
    options: GateOptions,
    mode: GateMode,
    baseline: Option<Baseline>,
}

impl GateOptions {
    pub fn output_paths(&self) -> impl Iterator<Item = &Path> {
        let baseline = self.baseline.iter().filter(|_| self.update_baseline);
        baseline.chain(&self.json).chain(&self.junit).chain(&self.markdown).map(PathBuf::as_path)
    }

    /// Validates the options and reads the baseline. Call it before running the tests, so that invalid options fail
    /// early.
    pub fn open(&self, mode: GateMode) -> anyhow::Result<Gate> {
        ensure!(self.reason.as_ref().is_none_or(|reason| !reason.trim().is_empty()), "--reason is empty");
        let mut paths = Vec::new();
        for path in [&self.baseline, &self.json, &self.junit, &self.markdown].into_iter().flatten() {
            let canonical_path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
            ensure!(
                !paths.contains(&canonical_path),
                "{} is given to more than one of --baseline, --json, --junit and --markdown",
                path.display()
            );
            paths.push(canonical_path);
        }
        let baseline = self.baseline.as_deref().map(|path| self.read_baseline(path, mode)).transpose()?;
        Ok(Gate { options: self.clone(), mode, baseline: baseline.flatten() })
    }

    fn read_baseline(&self, path: &Path, mode: GateMode) -> anyhow::Result<Option<Baseline>> {
        let name = path.display();
        let is_absent = path.metadata().map_or_else(
            |error| error.kind() == io::ErrorKind::NotFound,
            |metadata| metadata.is_file() && metadata.len() == 0,
        );
        if is_absent {
            ensure!(self.update_baseline, "there is no baseline in {name}; add --update-baseline to write one");
            return Ok(None);
        }
        let baseline = File::open(path).map_err(Into::into).and_then(Baseline::read);
        let baseline = baseline.with_context(|| format!("cannot use the baseline {name}"))?;
        ensure!(baseline.mode == mode, "{name} is a baseline for `{}`, not for `{mode}`", baseline.mode);
        Ok(Some(baseline))
    }
}

impl Gate {
    pub fn mode(&self) -> GateMode {
        self.mode
    }

    /// Replaces each fault of a version 1 baseline with `migrate(id, fault)`, in memory. A version 2
    /// baseline is unchanged. The file is rewritten only by `--update-baseline`.
    #[must_use]
    pub fn migrate_faults(mut self, migrate: impl Fn(&str, &str) -> String) -> Self {
        if let Some(baseline) = self.baseline.as_mut().filter(|baseline| baseline.baseline_version == FIRST_VERSION) {
            for KnownFailure { id, faults, .. } in &mut baseline.known {
                faults.iter_mut().flatten().for_each(|fault| *fault = migrate(id, fault));
            }
            baseline.baseline_version = FINGERPRINT_VERSION;
        }
        self
    }

    /// Evaluates `run`, writes the requested reports and returns the exit code. `json` is the command's JSON
    /// report, and `write_text` writes its text report with ANSI styles. With a baseline, `write_text` receives the
    /// ids of the known failures, and must omit those failures and its own status line.
    pub fn finish(
        mut self,
        run: &TestRun,
        format: ReportFormat,
        json: &impl Serialize,
        write_text: impl FnOnce(&mut Vec<u8>, Option<&HashSet<&str>>) -> io::Result<()>,
    ) -> anyhow::Result<ExitCode> {
        let mut stderr_text = self.update_baseline(run)?;
        let result = GateResult::new(run, self.baseline.as_ref());
        let comparison = result.to_comparison();
        let format_document = || report::format_json(&GatedReport { report: json, baseline: comparison.clone() });
        let baseline_file = self.options.baseline.as_ref().map(|path| path.to_string_lossy());

        let mut stdout_text = match format {
            ReportFormat::Json => format_document()?,
            ReportFormat::Text => {
                let mut command_report = Vec::new();
                let known_ids =
                    comparison.as_ref().map(|comparison| comparison.known.iter().map(String::as_str).collect());
                write_text(&mut command_report, known_ids.as_ref())?;
                report::format_terminal(&String::from_utf8_lossy(&command_report), &result)
            }
        };
        if self.options.github {
            let workspace = std::env::var_os("GITHUB_WORKSPACE").map(PathBuf::from);
            let annotations = report::format_annotations(&result, baseline_file.as_deref(), workspace.as_deref());
            if format == ReportFormat::Json { &mut stderr_text } else { &mut stdout_text }.push_str(&annotations);
        }
        // Every report is attempted, even if an earlier one cannot be written.
        let write_results = [
            print_text(anstream::stdout().lock(), &stdout_text),
            print_text(anstream::stderr().lock(), &stderr_text),
            write_file(self.options.json.as_deref(), format_document),
            write_file(self.options.junit.as_deref(), || report::format_junit(&result)),
            write_file(self.options.markdown.as_deref(), || Ok(report::format_markdown(&result))),
        ];
        write_results.into_iter().collect::<anyhow::Result<()>>()?;
        Ok(result.exit_code().into())
    }

    /// Rewrites the baseline if `--update-baseline` is set, and returns a message for stderr. An aborted or
    /// inconclusive `run` leaves the file unchanged.
    fn update_baseline(&mut self, run: &TestRun) -> anyhow::Result<String> {
        let Some(path) = self.options.baseline.as_ref().filter(|_| self.options.update_baseline) else {
            return Ok(String::new());
        };
        if !matches!(run.coverage, TestCoverage::Complete(_)) {
            self.baseline.get_or_insert_with(|| Baseline::empty(run.mode));
            return Ok("The baseline was not written.\n".to_owned());
        }
        let updated = Baseline::from_run(run, self.baseline.as_ref(), self.options.reason.as_deref())?;
        write_file(Some(path), || Ok(serde_json::to_string_pretty(&updated)? + "\n"))?;
        let message = report::format_update(&path.to_string_lossy(), self.baseline.as_ref(), &updated);
        self.baseline = Some(updated);
        Ok(message)
    }
}

fn write_file(path: Option<&Path>, content: impl FnOnce() -> anyhow::Result<String>) -> anyhow::Result<()> {
    let Some(path) = path else { return Ok(()) };
    // The `io::Error` becomes text, because the caller ignores a broken pipe and this one is a failure.
    write_atomically(path, content()?.as_bytes()).map_err(|error| anyhow!("cannot write {}: {error}", path.display()))
}

fn print_text(mut stream: impl Write, text: &str) -> anyhow::Result<()> {
    let result = stream.write_all(text.as_bytes()).and_then(|()| stream.flush());
    ignore_broken_pipe(result).context("cannot print the report")
}
