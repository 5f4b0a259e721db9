//! A working directory with a shim on `PATH`, and an MCP client.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::{env, fs};

use serde_json::{Value, json};

/// The program in `tools/` that starts this test program. On Windows it is a `.cmd` file, like `npx`.
pub const SHIM_NAME: &str = "launch";

pub struct Fixture(tempfile::TempDir);

impl Fixture {
    pub fn create() -> Self {
        let fixture = Self(tempfile::Builder::new().prefix("my project ").tempdir().unwrap());
        fs::create_dir(fixture.get_path("tools")).unwrap();
        let (shim, program) = (fixture.get_path("tools").join(SHIM_NAME), env::current_exe().unwrap());
        cfg_select! {
            windows => {
                // Node also installs a POSIX script under the bare name.
                fs::write(&shim, "#!/bin/sh\n").unwrap();
                fs::write(shim.with_extension("cmd"), format!("@\"{}\" %*\r\n", program.display())).unwrap();
            }
            _ => { std::os::unix::fs::symlink(program, shim).unwrap(); }
        }
        fixture
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn create_command(&self, arguments: &[&str]) -> Command {
        let inherited = env::var_os("PATH").unwrap_or_default();
        let search_path = env::join_paths([self.get_path("tools")].into_iter().chain(env::split_paths(&inherited)));
        let mut command = Command::new(env!("CARGO_BIN_EXE_auditline"));
        command.args(arguments).current_dir(&self.0).env("PATH", search_path.unwrap());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.create_command(arguments).output().unwrap()
    }

    /// Asserts exit status 0, and returns the standard output.
    pub fn run_successfully(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments);
        assert!(output.status.success(), "{arguments:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Returns `field` of each run in `trail/`, oldest first.
    pub fn list_runs(&self, field: &str) -> Vec<Value> {
        let listing: Value = serde_json::from_str(&self.run_successfully(&["list", "trail", "--format=json"])).unwrap();
        listing["runs"].as_array().unwrap().iter().map(|run| run[field].clone()).collect()
    }

    /// Records the server, which is started through the shim, into `trail/`.
    pub fn start_recorder(&self, server_arguments: &[&str]) -> Client {
        let mut command = self.create_command(&["record", "--dir", "trail", "--", SHIM_NAME, "server"]);
        command.args(server_arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut recorder = command.spawn().unwrap();
        Client { replies: BufReader::new(recorder.stdout.take().unwrap()), recorder, call_count: 0 }
    }
}

pub struct Client {
    recorder: Child,
    replies: BufReader<ChildStdout>,
    call_count: u32,
}

impl Client {
    /// Returns the `result` of the server's next message.
    pub fn call_tool(&mut self, name: &str) -> Value {
        self.call_count += 1;
        let params = json!({"name": name, "arguments": {"path": "input.csv"}});
        let request = json!({"jsonrpc": "2.0", "id": self.call_count, "method": "tools/call", "params": params});
        self.recorder.stdin.as_ref().unwrap().write_all(format!("{request}\n").as_bytes()).unwrap();
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str::<Value>(&line).unwrap_or_else(|error| panic!("{line:?}: {error}"))["result"].take()
    }

    /// Closes the recorder's input, and returns its exit code.
    pub fn close(self) -> Option<i32> {
        let output = self.recorder.wait_with_output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        output.status.code()
    }

    /// Calls `TerminateProcess` with the input still open. Returns stderr once every process that shares it has ended.
    #[cfg(windows)]
    pub fn terminate(mut self) -> String {
        self.recorder.kill().unwrap();
        let stderr = std::io::read_to_string(self.recorder.stderr.take().unwrap()).unwrap();
        self.recorder.wait().unwrap();
        stderr
    }
}
