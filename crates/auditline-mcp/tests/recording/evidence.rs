//! A temporary evidence root, and the runs in it.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use auditline_mcp::RecordOptions;
use serde_json::Value;

/// Longer than any test, so that no timeout expires unless a test configures it.
const LONG_TIMEOUT: Duration = Duration::from_secs(3600);

pub struct Evidence(tempfile::TempDir);

/// The two events of a run. `end` is null while it is open.
#[derive(Debug)]
pub struct RecordedRun {
    pub start: Value,
    pub end: Value,
}

impl RecordedRun {
    /// Returns the terminal `event` and its `error.type`, separated by a space.
    pub fn format_outcome(&self) -> String {
        let fields = [&self.end["event"], &self.end["error"]["type"]];
        fields.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
    }
}

pub fn list_outcomes(runs: &[RecordedRun]) -> Vec<String> {
    runs.iter().map(RecordedRun::format_outcome).collect()
}

impl Evidence {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn root(&self) -> PathBuf {
        self.0.path().join("root")
    }

    /// Returns options with this root, no timeouts and no warnings.
    pub fn create_options(&self) -> RecordOptions {
        let mut options = RecordOptions::new(self.root());
        (options.tracker.late_reply_timeout, options.tracker.handshake_timeout) = (LONG_TIMEOUT, LONG_TIMEOUT);
        options.warn = |_| {};
        options.definition_key_path = Some(self.0.path().join("state/definition.key"));
        options
    }

    /// Returns the concatenated text of all ledgers.
    pub fn read_ledgers(&self) -> String {
        let files = fs::read_dir(self.root().join("audit")).into_iter().flatten().map(|file| file.unwrap().path());
        files.filter(|file| file.is_file()).map(|file| fs::read_to_string(file).unwrap()).collect()
    }

    /// Returns the records of `session/{stem}.jsonl`, without a torn line.
    pub fn read_session_ledger(&self, stem: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.root().join(format!("session/{stem}.jsonl"))).unwrap_or_default();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// Returns the recorded runs, sorted by tool and then in start order.
    pub fn read_runs(&self) -> Vec<RecordedRun> {
        let evidence = self.read_ledgers();
        let complete_lines = evidence.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let records = complete_lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
        let events = records.filter(|record| record.get("event").is_some());
        let (starts, ends): (Vec<_>, Vec<_>) = events.partition(|record| record["event"] == "started");
        let mut ends: HashMap<_, _> = ends.into_iter().map(|end| (end["run_id"].clone(), end)).collect();
        let attach_end = |start: Value| RecordedRun { end: ends.remove(&start["run_id"]).unwrap_or_default(), start };
        let mut runs: Vec<_> = starts.into_iter().map(attach_end).collect();
        runs.sort_by_key(|run| run.start["tool"].to_string());
        runs
    }

    /// Polls until every run has a terminal event.
    pub fn wait_until_runs_finish(&self) -> Vec<RecordedRun> {
        let pause = |_: &Vec<RecordedRun>| thread::sleep(Duration::from_millis(20));
        let mut attempts = std::iter::repeat_with(|| self.read_runs()).inspect(pause).take(3000);
        attempts.find(|runs| runs.iter().all(|run| !run.end.is_null())).expect("a run has no terminal event after 60 s")
    }

    /// Asserts that the tree is empty or passes `check --strict`.
    pub fn assert_valid(&self) {
        if !self.read_ledgers().is_empty() {
            let options = auditline_check::Options { at_rest: true, ..Default::default() };
            let report = auditline_check::check(&[self.root()], &options).unwrap();
            let findings: Vec<_> = report.findings.iter().map(|finding| &finding.message).collect();
            assert!(report.passes(true), "{findings:?}");
        }
    }
}
