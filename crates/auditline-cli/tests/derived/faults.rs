//! I/O failures: each command prints the cause, exits with 2, and leaves no partial file.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use crate::{ARTICLE12, COMMANDS, CommandOutput, Project};

fn list_commands() -> impl Iterator<Item = &'static str> {
    COMMANDS.iter().copied().chain(["show a0001", "show a0001 --format json"])
}

/// Runs a script in which `$0` is `auditline`.
fn run_in_shell(project: &Project, script: &str) -> CommandOutput {
    let mut shell = Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_auditline")]).current_dir(project.path(".")).output().unwrap().into()
}

#[test]
fn full_disk_exits_with_2() {
    let project = Project::with_all_outcomes();
    for command in list_commands() {
        let full = File::options().write(true).open("/dev/full").unwrap();
        let output = CommandOutput::from(project.command(command).stdout(full).output().unwrap());
        output.assert_exit_code(2, "cannot write to standard output: No space left on device");
        project
            .run(&format!("{command} --output /dev/full"))
            .assert_exit_code(2, "cannot write /dev/full: No space left on device");
    }
}

#[test]
fn file_size_limit_preserves_the_existing_file() {
    let project = Project::with_all_outcomes();
    project.write("out", "old");
    let split = format!("{ARTICLE12} --split day --output .");
    for command in list_commands().map(|command| format!("{command} --output out")).chain([split]) {
        run_in_shell(&project, &format!("trap '' XFSZ; ulimit -f 0; exec \"$0\" {command}"))
            .assert_exit_code(2, "File too large");
        assert_eq!(
            (project.list_file_names("."), project.read("out")),
            (vec![".statamcp".into(), "out".into()], "old".into())
        );
    }
}

#[test]
fn dev_stdout_does_not_replace_the_redirect_target() {
    let project = Project::with_all_outcomes();
    project.write("log", "earlier\n");
    run_in_shell(&project, "\"$0\" stats --output /dev/stdout >> log").assert_exit_code(0, "");
    assert!(project.read("log").starts_with("earlier\n6 runs"));
}

#[test]
fn invalid_output_path_exits_with_2() {
    let project = Project::with_all_outcomes();
    for command in list_commands() {
        project
            .run(&format!("{command} --output absent/out"))
            .assert_exit_code(2, "cannot write absent/out: No such file");
        project.run(&format!("{command} --output .")).assert_exit_code(2, "is a directory");
    }
}

#[test]
fn unreadable_ledger_exits_with_2() {
    let project = Project::with_all_outcomes();
    let ledger = project.path(".statamcp/audit/b.jsonl");
    fs::set_permissions(&ledger, fs::Permissions::from_mode(0o000)).unwrap();
    // Root must drop its capabilities for file permissions to apply.
    let drop_capabilities =
        if File::open(&ledger).is_ok() { "setpriv --bounding-set -all --inh-caps -all" } else { "" };
    for command in list_commands() {
        let output = run_in_shell(&project, &format!("exec {drop_capabilities} \"$0\" {command} --output out"));
        output.assert_exit_code(2, "cannot read .statamcp/audit/b.jsonl: Permission denied");
    }
    assert_eq!(project.list_file_names("."), [".statamcp"]);
}

#[test]
fn broken_pipe_exits_with_0() {
    for (project, commands) in [(Project::with_runs(2000), COMMANDS), (Project::with_input("{}"), &["show a0001"])] {
        for command in commands {
            let (reader, writer) = std::io::pipe().unwrap();
            drop(reader);
            let output = CommandOutput::from(project.command(command).stdout(writer).output().unwrap());
            assert_eq!((output.status, &*output.stderr), (Some(0), ""), "{command}");
        }
    }
}

fn send_signal(signal: &str, child: &std::process::Child) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap().success());
}

#[test]
fn signal_during_read_leaves_no_file() {
    let project = Project::with_runs(2000);
    for command in list_commands() {
        let mut command = project.command(&format!("{command} - --output out"));
        let mut child = command.env("TMPDIR", project.path(".")).stdin(Stdio::piped()).spawn().unwrap();
        // The input exceeds the pipe buffer, so the write only returns after the command has started reading.
        child.stdin.as_mut().unwrap().write_all(project.read(".statamcp/audit/t.jsonl").as_bytes()).unwrap();
        // A background job inherits an ignored SIGINT. SIGTERM has the same handler.
        send_signal("TERM", &child);
        let _still_open = child.stdin.take();
        assert!(!child.wait().unwrap().success());
        assert_eq!(project.list_file_names("."), [".statamcp"]);
    }
}

#[test]
fn sigint_during_write_leaves_no_partial_file() {
    let project = Project::with_runs(10_000);
    let mut child = project.command(&format!("{ARTICLE12} --output out")).stderr(Stdio::piped()).spawn().unwrap();
    while project.list_file_names(".").len() == 1 && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    if child.try_wait().unwrap().is_none() {
        send_signal("INT", &child);
    }
    let output = CommandOutput::from(child.wait_with_output().unwrap());
    if project.path("out").exists() {
        project.run("stats out").assert_exit_code(0, "10000 runs");
        fs::remove_file(project.path("out")).unwrap();
    } else {
        output.assert_exit_code(2, "interrupted");
    }
    assert_eq!(project.list_file_names("."), [".statamcp"]);
}

#[test]
fn non_utf8_paths_are_supported() {
    let project = Project::with_all_outcomes();
    let (root, output) = (OsStr::from_bytes(b"caf\xe9"), OsStr::from_bytes(b"out\xff"));
    fs::rename(project.path(".statamcp/audit/a.jsonl"), project.path(OsStr::from_bytes(b".statamcp/audit/\xff.jsonl")))
        .unwrap();
    fs::rename(project.path(".statamcp"), project.path(root)).unwrap();
    for command in list_commands() {
        CommandOutput::from(project.command(command).arg(root).arg("--output").arg(output).output().unwrap())
            .assert_exit_code(0, "");
        crate::assert_contains_all(&project.read(output), &["completed"]);
        fs::remove_file(project.path(output)).unwrap();
    }
}
