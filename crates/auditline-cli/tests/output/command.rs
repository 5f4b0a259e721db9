//! Runs the binary in the directory of the released files.

use std::process::Command;

pub const RELEASED_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/output/released/7003fb6");

pub struct CommandOutput {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `auditline` with `arguments`, split at spaces. `$REAL` expands to the directory of real trees.
pub fn run_auditline(arguments: &str) -> CommandOutput {
    let arguments = arguments.replace("$REAL", "../../../../../auditline-check/tests/fixtures");
    let mut command = Command::new(env!("CARGO_BIN_EXE_auditline"));
    let output = command.args(arguments.split(' ')).current_dir(RELEASED_DIRECTORY).output().unwrap();
    let decode = |bytes| {
        let text = String::from_utf8(bytes).unwrap().replace("../../../../../auditline-check/tests/", "");
        text.replace(env!("CARGO_BIN_EXE_auditline"), "auditline")
    };
    CommandOutput {
        exit_code: output.status.code().unwrap(),
        stdout: decode(output.stdout),
        stderr: decode(output.stderr),
    }
}

/// Runs each command line, and returns the output as a shell session.
pub fn capture_transcript(command_lines: &[&str]) -> String {
    let capture = |arguments: &&str| {
        let CommandOutput { exit_code, stdout, stderr } = run_auditline(arguments);
        let stderr: String = stderr.lines().map(|line| format!("stderr: {line}\n")).collect();
        format!("$ auditline {arguments}\n{stdout}{stderr}exit code: {exit_code}\n")
    };
    command_lines.iter().map(capture).collect::<Vec<_>>().join("\n")
}
