//! `list --follow`.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};

use crate::evidence::{RunFixture, gzip};
use crate::{Project, assert_contains_all, assert_contains_none};

const LEDGER: &str = ".statamcp/audit/t.jsonl";
const LINE_TIMEOUT: Duration = Duration::from_secs(60);

struct FollowProcess {
    child: Child,
    stdout: Receiver<String>,
    stderr: Receiver<String>,
}

fn forward_lines(pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || BufReader::new(pipe).lines().try_for_each(|line| sender.send(line.unwrap())));
    receiver
}

impl FollowProcess {
    fn spawn(project: &Project, options: &str) -> Self {
        let mut command = project.command(&format!("list --follow {options}"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (stdout, stderr) =
            (forward_lines(child.stdout.take().unwrap()), forward_lines(child.stderr.take().unwrap()));
        Self { child, stdout, stderr }
    }

    fn read_line(&self) -> String {
        self.stdout.recv_timeout(LINE_TIMEOUT).unwrap()
    }

    #[track_caller]
    fn expect_run(&self, hour: u32, outcome: &str) -> Value {
        let run: Value = serde_json::from_str(&self.read_line()).unwrap();
        assert_eq!([&run["run_id"], &run["outcome"]], [&json!(RunFixture(hour, "t").id()), &json!(outcome)]);
        run
    }

    /// Runs in different files may be read in either order.
    #[track_caller]
    fn expect_pair(&self, expected: [(u32, &str); 2]) {
        let mut runs = [(); 2].map(|()| serde_json::from_str::<Value>(&self.read_line()).unwrap());
        runs.sort_by_key(|run| run["run_id"].to_string());
        let actual = runs.map(|run| json!([run["subject"], run["outcome"]]));
        assert_eq!(actual, expected.map(|(hour, outcome)| json!([format!("/data/{hour}"), outcome])));
    }

    /// Asserts that SIGTERM ends the process with status 0 and no further run. Returns its standard error.
    #[track_caller]
    fn stop(mut self) -> String {
        assert!(Command::new("kill").arg(self.child.id().to_string()).status().unwrap().success());
        assert_eq!(self.child.wait().unwrap().code(), Some(0));
        assert_eq!(Vec::from_iter(&self.stdout), [""; 0]);
        Vec::from_iter(&self.stderr).join("\n")
    }
}

impl Drop for FollowProcess {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn create_start(hour: u32) -> Value {
    RunFixture(hour, "t").started(json!({"input": {"path": format!("/data/{hour}")}}))
}

fn create_end(hour: u32, event: &str) -> Value {
    RunFixture(hour, "t").ended(event, 1.0, json!({}))
}

fn append_run(project: &Project, hour: u32) {
    project.append("audit/t.jsonl", [create_start(hour), create_end(hour, "completed")]);
}

#[test]
fn each_run_is_listed_once_across_every_kind_of_rotation() {
    let project = Project::new();
    [1, 2].into_iter().for_each(|hour| append_run(&project, hour));
    let process = FollowProcess::spawn(&project, "--format json --last 1");
    process.expect_run(2, "completed");
    append_run(&project, 3);
    let run = process.expect_run(3, "completed");
    assert_eq!([&run["file"], &run["line"], &run["subject"]], [&json!("audit/t.jsonl"), &json!(5), &json!("/data/3")]);

    // A rename, with one run appended just before it and one that spans it.
    project.append("audit/t.jsonl", [create_start(5)]);
    process.expect_run(5, "unfinished");
    append_run(&project, 4);
    fs::rename(project.path(LEDGER), project.path(format!("{LEDGER}.1"))).unwrap();
    project.append("audit/t.jsonl", [create_end(5, "failed")]);
    process.expect_pair([(4, "completed"), (5, "failed")]);

    // logrotate's `copytruncate`.
    append_run(&project, 6);
    fs::copy(project.path(LEDGER), project.path(format!("{LEDGER}.2"))).unwrap();
    project.write(LEDGER, "");
    append_run(&project, 7);
    process.expect_pair([(6, "completed"), (7, "completed")]);

    // Compression, with a run that is in no plain file.
    let text = format!("{}{}\n{}\n", project.read(LEDGER), create_start(8), create_end(8, "completed"));
    project.write(format!("{LEDGER}.3.gz"), gzip(text.as_bytes()));
    fs::remove_file(project.path(LEDGER)).unwrap();
    process.expect_run(8, "completed");
    append_run(&project, 9);
    process.expect_run(9, "completed");
    assert_contains_none(&process.stop(), &["warning"]);
}

#[test]
fn run_that_was_open_at_the_start_is_filtered_by_its_whole_records() {
    let (project, blocked) = (Project::new(), RunFixture(2, "t"));
    project.append("audit/t.jsonl", [create_start(1), create_end(1, "blocked"), create_start(2), create_start(20)]);
    let process = FollowProcess::spawn(&project, "--format json --outcome blocked --grep /data/");
    process.expect_run(1, "blocked");
    append_run(&project, 3);
    project
        .append("audit/security.jsonl", [blocked.block(json!({}))])
        .append("audit/t.jsonl", [create_end(2, "completed")]);
    assert_eq!(process.expect_run(2, "blocked")["line"], 3);
    process.stop();
}

#[test]
fn partial_line_is_awaited_and_a_damaged_one_is_reported_once() {
    let project = Project::new();
    append_run(&project, 1);
    let process = FollowProcess::spawn(&project, "--format json");
    process.expect_run(1, "completed");
    let mut ledger = fs::File::options().append(true).open(project.path(LEDGER)).unwrap();
    let end = format!("{}\n", create_end(2, "completed"));
    ledger.write_all(format!("{{torn\n{}\n{}", create_start(2), &end[..30]).as_bytes()).unwrap();
    process.expect_run(2, "unfinished");
    ledger.write_all(&end.as_bytes()[30..]).unwrap();
    process.expect_run(2, "completed");
    fs::copy(project.path(LEDGER), project.path(format!("{LEDGER}.1"))).unwrap();
    let stderr = process.stop();
    assert!(stderr.starts_with("warning: audit/t.jsonl:3") && stderr.lines().count() == 1, "{stderr}");
}

#[test]
fn root_is_awaited_and_the_header_follows_new_columns() {
    let project = Project::new();
    let process = FollowProcess::spawn(&project, "--last 0 .statamcp");
    assert_contains_all(&process.stderr.recv_timeout(LINE_TIMEOUT).unwrap(), &["waiting for the first run"]);
    append_run(&project, 1);
    assert_contains_none(&process.read_line(), &["Actor"]);
    assert_contains_all(&process.read_line(), &["completed", "/data/1"]);
    let started = RunFixture(2, "t")
        .started(json!({"actor": {"id": "u\u{1b}[2J"}, "input": {"url": "https://a/b?token=Zx81kQp7Lm"}}));
    project.append("audit/t.jsonl", [started, create_end(2, "failed")]);
    assert_contains_all(&process.read_line(), &["Actor"]);
    let row = process.read_line();
    assert!(row.contains(r"u\u{1b}[2J") && row.ends_with("https://a/b"), "{row}");
}

#[test]
fn loose_file_cannot_be_followed() {
    let project = Project::with_all_outcomes();
    project.run("list --follow .statamcp/audit/a.jsonl").assert_exit_code(2, "is not an evidence root");
}
