//! A temporary working directory for the binary.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub const AUDITLINE: &str = env!("CARGO_BIN_EXE_auditline");

/// A temporary project directory.
pub struct Project(TempDir);

pub struct CommandOutput {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub fn write(&self, file: &str, text: &str) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), text).unwrap();
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    pub fn read_json(&self, file: &str) -> Value {
        serde_json::from_str(&self.read(file)).unwrap()
    }

    /// Runs `auditline`, splitting `arguments` at spaces.
    pub fn run(&self, arguments: &str) -> CommandOutput {
        self.run_with(arguments.split(' '))
    }

    pub fn run_with<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> CommandOutput {
        Command::new(AUDITLINE).args(arguments).current_dir(self.path(".")).output().unwrap().into()
    }

    /// Writes `cases.jsonl` from pairs of case id and expected `interface`. A case passes only if it expects `mcp`.
    pub fn write_cases(&self, cases: &[(&str, &str)]) {
        let case = |(id, interface): &(&str, &str)| {
            format!(
                r#"{{"case":"{id}","tests":"interface","about":"A call"}}
                {{"op":"start","call":"a","tool":"t"}}
                {{"in":"audit/t.jsonl","expect":{{"event":"started","interface":"{interface}"}}}}
                "#
            )
        };
        self.write("cases.jsonl", &format!("{{\"corpus_format\":1}}\n{}", cases.iter().map(case).collect::<String>()));
    }
}

impl CommandOutput {
    /// Asserts the exit code, and that stdout or stderr contains `expected_text`.
    #[track_caller]
    pub fn assert_output(self, exit_code: i32, expected_text: &str) -> Self {
        let output = format!("{}{}", self.stdout, self.stderr);
        assert!(
            self.exit_code == exit_code && output.contains(expected_text),
            "exit code {}:\n{output}",
            self.exit_code
        );
        self
    }
}

impl From<Output> for CommandOutput {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { exit_code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}
