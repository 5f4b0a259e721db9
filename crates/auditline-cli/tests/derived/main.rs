//! End-to-end tests of the commands that derive output from evidence.

mod agreement;
mod archives;
mod article12;
mod attribution;
mod evidence;
#[cfg(target_os = "linux")]
mod faults;
mod feeds;
#[cfg(unix)]
mod follow;
mod inputs;
mod metrics;
mod outcomes;
mod overlap;
mod personal;
mod report;
mod spans;
mod stats;
mod timeline;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

const ARTICLE12: &str = "export article12 --system study";

/// Every command that covers many runs.
const COMMANDS: &[&str] = &[
    "list",
    "list --format json",
    "stats",
    "stats --format json",
    ARTICLE12,
    "export article12 --system study --level full",
    "export csv",
    "export ecs",
    "export prometheus",
    "report",
];

/// A temporary project directory, with evidence in `.statamcp`.
struct Project(TempDir);

struct CommandOutput {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Project {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Creates a project with a copy of the fixture `name`, which the real server wrote.
    fn from_fixture(name: &str) -> Self {
        let (project, root) =
            (Self::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../auditline-check/tests/fixtures"));
        for (file, bytes) in read_files_recursively(&root.join(name)) {
            project.write(Path::new(".statamcp").join(file), bytes);
        }
        project
    }

    fn path(&self, file: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(file)
    }

    fn write(&self, file: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(&file).parent().unwrap()).unwrap();
        fs::write(self.path(file), bytes).unwrap();
    }

    fn read(&self, file: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    /// Returns the sorted file names in `directory`.
    fn list_file_names(&self, directory: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(directory)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into()).collect();
        names.sort();
        names
    }

    /// Creates an `auditline` command. `arguments` is split on whitespace.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_auditline"));
        command
            .args(arguments.split_whitespace())
            .current_dir(self.0.path())
            .env_remove("CLICOLOR_FORCE")
            .env_remove("AUDITLINE_DIR");
        command
    }

    fn run(&self, arguments: &str) -> CommandOutput {
        self.command(arguments).output().unwrap().into()
    }

    /// Runs a command, asserts exit code 0, and returns its standard output.
    #[track_caller]
    fn text(&self, arguments: &str) -> String {
        self.run(arguments).assert_exit_code(0, "").stdout
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.text(arguments)).unwrap()
    }
}

impl CommandOutput {
    #[track_caller]
    fn assert_exit_code(self, status: i32, text: &str) -> Self {
        let combined_output = format!("{}{}", self.stdout, self.stderr);
        assert!(
            self.status == Some(status) && combined_output.contains(text),
            "expected exit code {status} and `{text}`, got {:?}:\n{combined_output}",
            self.status
        );
        self
    }
}

impl From<Output> for CommandOutput {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

/// Runs `command` with `input` on standard input.
fn run_with_stdin(mut command: Command, input: &[u8]) -> CommandOutput {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    child.wait_with_output().unwrap().into()
}

/// Returns the relative path and content of each file under `directory`, sorted by path.
fn read_files_recursively(directory: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        match entry.path() {
            path if path.is_dir() => {
                files.extend(read_files_recursively(&path).into_iter().map(|it| (name.join(it.0), it.1)))
            }
            path => files.push((name, fs::read(path).unwrap())),
        }
    }
    files.sort();
    files
}

/// Returns the value at the JSON `pointer` in each of `items`.
fn pluck(items: &Value, pointer: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[track_caller]
fn assert_contains_all(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

#[track_caller]
fn assert_contains_none(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "`{part}` is in:\n{text}");
    }
}
