//! `auditline record` as a process, in front of servers that are shell scripts.

mod http;
mod redaction;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, ExitStatus, Output, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::project::AUDITLINE;

const CALL: &str = "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"t\"}}\n";
const REPLY: &str = "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"abcdef\"}]}}";
const REPLY_LOOP: &str = r#"while read -r _; do echo "$REPLY_LINE"; done"#;

/// The recorder searches its environment for secrets, so it gets only `PATH`.
fn create_isolated_command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

fn create_recorder_command(root: &Path, options: &[&str], script: &str) -> Command {
    let mut command = create_isolated_command(AUDITLINE);
    command.args(["record", "--dir"]).arg(root).args(options).args(["--", "sh", "-c", script]);
    command.env("REPLY_LINE", REPLY).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Like `create_recorder_command`, under the resource limit that `ulimit` sets with `limit_arguments`.
fn spawn_with_limit(limit_arguments: &str, root: &Path, options: &[&str], script: &str) -> Child {
    let mut command = create_isolated_command("sh");
    command.args(["-c", &format!(r#"ulimit {limit_arguments} && exec "$@""#), "sh", AUDITLINE]);
    command.args(create_recorder_command(root, options, script).get_args()).env("REPLY_LINE", REPLY);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn run_session(command: &mut Command, input: &str) -> Output {
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

/// Spawns a recorder, sends one call, and waits for the server's first output line. Standard input stays open.
fn spawn_with_open_call(root: &Path, script: &str) -> (Child, BufReader<ChildStdout>) {
    let mut child = create_recorder_command(root, &[], script).spawn().unwrap();
    child.stdin.as_ref().unwrap().write_all(CALL.as_bytes()).unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap());
    output.skip_until(b'\n').unwrap();
    (child, output)
}

/// A negative `target` is a process group.
fn send_signal(signal: &str, target: impl std::fmt::Display) {
    assert!(Command::new("sh").args(["-c", &format!("kill -s {signal} -- {target}")]).status().unwrap().success());
}

fn read_line(stream: &mut impl BufRead) -> String {
    stream.lines().next().unwrap().unwrap()
}

fn wait_until(mut is_done: impl FnMut() -> bool) {
    let mut attempts = (0..3000).inspect(|_| std::thread::sleep(Duration::from_millis(20)));
    assert!(attempts.any(|_| is_done()), "the condition is still false after 60 s");
}

/// Unlike `Child::wait`, leaves standard input open.
fn wait_for_exit(child: &mut Child) -> ExitStatus {
    wait_until(|| child.try_wait().unwrap().is_some());
    child.wait().unwrap()
}

/// Asserts that the tree passes `check --strict`, and returns the records of the tool `t`.
fn read_records(root: &Path) -> Vec<Value> {
    let check = Command::new(AUDITLINE).args(["check", "--strict"]).arg(root).output().unwrap();
    assert!(check.status.success(), "{}", String::from_utf8_lossy(&check.stdout));
    let ledger = fs::read_to_string(root.join("audit/t.jsonl")).unwrap();
    ledger.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn read_session_end(root: &Path) -> Value {
    let ledger = fs::read_to_string(root.join("session/sessions.jsonl")).unwrap();
    serde_json::from_str(ledger.lines().nth(1).unwrap()).unwrap()
}

#[test]
fn stdout_stderr_and_exit_code_are_forwarded() {
    let root = tempfile::tempdir().unwrap();
    let options = ["--actor", "ann", "--actor-type", "user", "--keep-content", "4"];
    let mut command =
        create_recorder_command(root.path(), &options, &format!("{REPLY_LOOP}; printf 'bye' >&2; printf end; exit 7"));
    let output = run_session(command.args(["server", "--token", "s3cret-Value"]), CALL);
    assert_eq!((output.stdout, output.stderr), (format!("{REPLY}\nend").into(), b"bye".into()));
    assert_eq!(output.status.code(), Some(7));
    let records = read_records(root.path());
    assert_eq!([&records[0]["actor"]["id"], &records[0]["actor"]["type"]], ["ann", "user"]);
    assert_eq!([&records[0]["server"]["program"], &records[1]["response"]["parts"][0]["content"]], ["sh", "abcd"]);
    assert!(!Value::from(records).to_string().contains("s3cret"));
}

#[test]
fn killed_server_fails_its_runs_and_the_recorder_exits_by_the_same_signal() {
    let root = tempfile::tempdir().unwrap();
    let (mut child, _output) = spawn_with_open_call(root.path(), "read -r _; echo; kill -s KILL $$");
    let _open_input = child.stdin.take();
    assert_eq!(child.wait().unwrap().signal(), Some(9));
    assert_eq!(read_records(root.path())[1]["error"]["type"], "ServerExited");
}

#[test]
fn a_signal_reaches_the_server_and_interrupts_its_runs() {
    let root = tempfile::tempdir().unwrap();
    let (mut child, _output) = spawn_with_open_call(root.path(), "read -r _; echo; read -r _");
    let _open_input = child.stdin.take();
    send_signal("TERM", child.id());
    assert_eq!(child.wait().unwrap().signal(), Some(15));
    assert_eq!(read_records(root.path())[1]["event"], "interrupted");
}

#[test]
fn reply_from_a_signal_handler_completes_the_run() {
    let root = tempfile::tempdir().unwrap();
    let script = r#"trap 'echo "$REPLY_LINE"; exit 5' USR1; read -r _; echo; while sleep 0.05; do :; done"#;
    let (mut child, output) = spawn_with_open_call(root.path(), script);
    send_signal("USR1", child.id());
    assert_eq!((io::read_to_string(output).unwrap().trim(), child.wait().unwrap().code()), (REPLY, Some(5)));
    assert_eq!(read_records(root.path())[1]["event"], "completed");
}

#[test]
fn orphaned_grandchild_does_not_block_exit() {
    let root = tempfile::tempdir().unwrap();
    let (mut child, _output) = spawn_with_open_call(root.path(), "read -r _; echo; exec 3<&0; cat <&3 & exit 4");
    let _open_input = child.stdin.take();
    assert_eq!(child.wait().unwrap().code(), Some(4));
    assert_eq!(read_records(root.path())[1]["error"]["type"], "ServerExited");
}

#[cfg(target_os = "linux")]
#[test]
fn the_server_does_not_outlive_a_killed_recorder() {
    let root = tempfile::tempdir().unwrap();
    let (mut child, _output) =
        spawn_with_open_call(root.path(), "read -r _; echo; for _ in $(seq 60); do sleep 1 2>&-; done; echo alive >&2");
    child.kill().unwrap();
    assert_eq!(child.wait_with_output().unwrap().stderr, b"");
}

#[test]
fn several_recorders_share_a_directory() {
    let root = tempfile::tempdir().unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| run_session(&mut create_recorder_command(root.path(), &[], REPLY_LOOP), &CALL.repeat(200)));
        }
    });
    assert_eq!(read_records(root.path()).iter().filter(|record| record["event"] == "completed").count(), 800);
}

#[test]
fn unwritable_directory_is_reported_and_calls_are_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let output = run_session(&mut create_recorder_command(file.path(), &[], REPLY_LOOP), CALL);
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["error"]["code"], -32603);
    assert!(String::from_utf8(output.stderr).unwrap().contains(file.path().to_str().unwrap()));
}

#[test]
fn a_server_that_cannot_start_exits_with_status_2() {
    let root = tempfile::tempdir().unwrap();
    let mut command = create_isolated_command(AUDITLINE);
    let output =
        command.args(["record", "--dir"]).arg(root.path()).args(["--", "./none --token s3cret"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(message.starts_with("error: cannot start `./none --token [REDACTED]`"), "{message}");
    assert_eq!(read_session_end(root.path())["reason"], "start_failed");
}

#[test]
fn root_comes_from_the_environment_and_the_session_has_the_exit_code() {
    let root = tempfile::tempdir().unwrap();
    let mut command = create_isolated_command(AUDITLINE);
    command.args(["record", "--server-name", "files", "--keep-content", "64KB", "--", "sh", "-c"]);
    let output = command.arg(format!("{REPLY_LOOP}; exit 7")).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8(output.stderr).unwrap().contains("pass --dir DIR, or set AUDITLINE_DIR"));

    command.env("AUDITLINE_DIR", root.path()).env("REPLY_LINE", REPLY).stdin(Stdio::piped()).stdout(Stdio::piped());
    assert_eq!(run_session(&mut command, CALL).status.code(), Some(7));
    let (records, end) = (read_records(root.path()), read_session_end(root.path()));
    assert_eq!([&records[0]["server"]["alias"], &records[1]["response"]["parts"][0]["content"]], ["files", "abcdef"]);
    assert_eq!((end["reason"].as_str(), end["exit_code"].as_i64()), (Some("client_closed"), Some(7)));
}

#[test]
fn leading_tilde_is_expanded_and_literal_names_are_kept() {
    let (home, working_directory) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (home, working_directory) = (home.path(), working_directory.path());
    fs::create_dir(home.join("$exists")).unwrap();
    let expanded = [("~", home.to_owned()), ("~/a/b", home.join("a/b")), ("~/$exists", home.join("$exists"))];
    let literal = ["./~", "a~/~", "c$/5$", "50%/off%", "caf%C3%A9"].map(|name| (name, working_directory.join(name)));
    for (argument, expected) in expanded.into_iter().chain(literal) {
        let mut command = create_recorder_command(Path::new(argument), &[], REPLY_LOOP);
        run_session(command.env("HOME", home).current_dir(working_directory), CALL);
        assert_eq!(fs::read_to_string(expected.join("audit/t.jsonl")).unwrap().lines().count(), 2, "{argument}");
    }
}

#[test]
fn unexpanded_shell_syntax_in_the_directory_is_rejected() {
    let directory = tempfile::tempdir().unwrap();
    let variables = ["$HOME/a", "${HOME}/a", "%USERPROFILE%\\a", "a/$USER", "~/${workspaceFolder}", "$(pwd)", "$env:A"];
    let cases = variables.map(|argument| (argument, "unexpanded variable"));
    for (argument, cause) in cases.into_iter().chain([("~ann/a", "`~NAME` is not expanded")]) {
        let mut command = create_recorder_command(Path::new(argument), &[], "echo started");
        let output = command.env("HOME", directory.path()).current_dir(&directory).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(message.contains(argument) && message.contains(cause), "{message}");
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
    }
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
}

#[test]
fn message_without_a_line_feed_is_diagnosed_in_both_directions() {
    let cases = [("", "MCP over stdio requires"), ("Content-Length: 9\r\n\r\n", "it uses Content-Length framing, but")];
    let sessions = cases.map(|(header, cause)| {
        let root = tempfile::tempdir().unwrap();
        let mut command = create_recorder_command(root.path(), &[], r#"printf %s "$HEADER$REPLY_LINE"; cat >"$INPUT""#);
        let child = command.env("HEADER", header).env("INPUT", root.path().join("input")).spawn().unwrap();
        write!(child.stdin.as_ref().unwrap(), "{header}{}", CALL.trim_end()).unwrap();
        (root, child, cause)
    });
    for (root, mut child, cause) in sessions {
        let mut errors = BufReader::new(child.stderr.take().unwrap());
        let mut warnings = [read_line(&mut errors), read_line(&mut errors)];
        warnings.sort();
        for (warning, (peer, message)) in warnings.iter().zip([("client", CALL.trim_end()), ("server", REPLY)]) {
            let symptom = format!("the {peer} sent {} bytes with no line feed and then nothing for 2s", message.len());
            assert!(warning.starts_with(&format!("auditline: {symptom}: {cause}")), "{warning}");
        }
        let read_server_input = || fs::read_to_string(root.path().join("input")).unwrap_or_default();
        assert!(!read_server_input().contains("tools/call"));
        assert!(child.wait().unwrap().success());
        assert!(read_server_input().ends_with(CALL.trim_end()));
        assert_eq!(fs::read_to_string(root.path().join("audit/t.jsonl")).unwrap().lines().count(), 2);
    }
}

#[test]
fn each_signal_reaches_the_server_once() {
    let root = tempfile::tempdir().unwrap();
    // SIGUSR2 goes to the recorder alone, and is forwarded after any duplicate.
    let script = r#"for name in HUP INT TERM USR1 USR2; do trap "echo $name" $name; done; echo ready
        while [ $((count += 1)) -lt 6000 ]; do sleep 0.01 & wait; done 2>&-"#;
    let mut child = create_recorder_command(root.path(), &[], script).process_group(0).spawn().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap());
    assert_eq!(read_line(&mut output), "ready");
    let mut received = Vec::new();
    for name in ["HUP", "INT", "TERM", "USR1"] {
        for target in [format!("-{}", child.id()), child.id().to_string()] {
            send_signal(name, target);
            received.push(read_line(&mut output));
            send_signal("USR2", child.id());
            received.push(read_line(&mut output));
        }
    }
    send_signal("KILL", format!("-{}", child.id()));
    child.wait().unwrap();
    assert_eq!(received, ["HUP", "INT", "TERM", "USR1"].map(|name| [name, "USR2", name, "USR2"]).concat());
}

#[cfg(target_os = "linux")]
#[test]
fn group_signal_is_forwarded_to_a_server_that_left_the_group() {
    let root = tempfile::tempdir().unwrap();
    let mut command = create_recorder_command(root.path(), &[], "exec setsid sh -c 'echo; read -r _'");
    let mut child = command.process_group(0).spawn().unwrap();
    read_line(&mut BufReader::new(child.stdout.as_mut().unwrap()));
    send_signal("TERM", format!("-{}", child.id()));
    assert_eq!(wait_for_exit(&mut child).signal(), Some(15));
}

/// `script` from util-linux provides the pseudoterminal.
#[cfg(target_os = "linux")]
#[test]
fn server_reads_the_terminal_and_receives_ctrl_c_once() {
    let root = tempfile::tempdir().unwrap();
    let server = r#"trap 'echo INT' INT; trap 'echo USR2; exit' USR2; echo $PPID; read -r line </dev/tty
        echo "read $line"; while [ $((count += 1)) -lt 6000 ]; do sleep 0.01 & wait; done"#;
    let recorder = r#"stty -echo; exec "$AUDITLINE" record --dir "$ROOT" -- sh -c "$SERVER" </dev/null"#;
    let mut command = Command::new("script");
    command.args(["-qc", recorder, "/dev/null"]).env("ROOT", root.path());
    command.envs([("AUDITLINE", AUDITLINE), ("SERVER", server), ("SHELL", "/bin/sh")]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap());
    let recorder_id: u32 = read_line(&mut output).parse().unwrap();
    let mut lines = Vec::from(["text\n", "\x03"].map(|input| {
        child.stdin.as_ref().unwrap().write_all(input.as_bytes()).unwrap();
        read_line(&mut output)
    }));
    send_signal("USR2", recorder_id);
    lines.extend(output.lines().map(Result::unwrap));
    child.wait().unwrap();
    assert_eq!(lines, ["read text", "INT", "USR2"]);
}

#[test]
fn sigterm_ends_a_recorder_that_is_blocked_on_standard_error() {
    let root = tempfile::tempdir().unwrap();
    // Nothing reads standard error. `yes` fills it, and then the warning about the terminal event blocks.
    let script = "read -r _; yes >&2 & sleep 1; echo; read -r _";
    let (mut child, _output) = spawn_with_open_call(root.path(), script);
    let ledger = root.path().join("audit/t.jsonl");
    fs::remove_file(&ledger).and_then(|()| fs::create_dir(&ledger)).unwrap();
    send_signal("TERM", child.id());
    assert_eq!(wait_for_exit(&mut child).code(), Some(2));
}

/// A recorder that has forwarded the replies to 100 calls while their ledger was larger than `RLIMIT_FSIZE`.
struct FullDiskSession {
    root: tempfile::TempDir,
    child: Child,
    ledger: File,
    unpadded_length: u64,
}

impl FullDiskSession {
    fn start(options: &[&str]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let script = r#"for _ in $(seq 100); do read -r _; done; echo; read -r _
            for id in $(seq 100); do echo "{\"id\":$id,\"result\":{\"content\":[]}}"; done; cat"#;
        let mut child = spawn_with_limit("-f 1024", root.path(), options, script);
        let (mut input, mut output) = (child.stdin.as_ref().unwrap(), BufReader::new(child.stdout.as_mut().unwrap()));
        (1..=100).for_each(|id| input.write_all(CALL.replace(":1,", &format!(":{id},")).as_bytes()).unwrap());
        read_line(&mut output);
        let ledger = File::options().write(true).open(root.path().join("audit/t.jsonl")).unwrap();
        let unpadded_length = ledger.metadata().unwrap().len();
        ledger.set_len(2 << 20).unwrap();
        input.write_all(b"\n").unwrap();
        assert!((1..=100).all(|id| read_line(&mut output).starts_with(&format!("{{\"id\":{id},\"result\""))));
        Self { root, child, ledger, unpadded_length }
    }

    fn free_space(&self) {
        self.ledger.set_len(self.unpadded_length).unwrap();
    }

    /// Returns the exit code, and the lines of standard error after the one warning about held events.
    fn finish(&mut self) -> (Option<i32>, Vec<String>) {
        let exit_code = self.child.wait().unwrap().code();
        let mut lines = BufReader::new(self.child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let warning = lines.next().unwrap();
        assert!(warning.starts_with("auditline: terminal events are held") && warning.contains("t.jsonl"), "{warning}");
        (exit_code, lines.collect())
    }

    fn assert_recovered(mut self) {
        assert_eq!(self.finish(), (Some(0), vec!["auditline: all held terminal events are now written".to_owned()]));
        assert_eq!(read_records(self.root.path()).iter().filter(|record| record["event"] == "completed").count(), 100);
    }
}

#[test]
fn idle_recorder_writes_held_events_when_space_returns() {
    for options in [&[][..], &["--no-sync"]] {
        let session = FullDiskSession::start(options);
        // Lets the sync that follows the last reply fail, so that only the retry timer is left.
        std::thread::sleep(Duration::from_millis(300));
        session.free_space();
        wait_until(|| fs::read_to_string(session.root.path().join("audit/t.jsonl")).unwrap().lines().count() == 200);
        session.assert_recovered();
    }
}

#[test]
fn held_events_are_written_at_exit() {
    let session = FullDiskSession::start(&[]);
    session.free_space();
    session.assert_recovered();
}

#[test]
fn held_events_that_are_never_written_give_exit_code_2() {
    let (exit_code, errors) = FullDiskSession::start(&[]).finish();
    assert_eq!((exit_code, errors.len()), (Some(2), 1), "{errors:?}");
    assert!(errors[0].starts_with("error: 100 terminal events could not be written before exit"), "{errors:?}");
}

#[test]
fn shared_ledger_lock_refuses_no_call_and_an_exclusive_one_refuses_until_released() {
    let root = tempfile::tempdir().unwrap();
    let (child, mut output) = spawn_with_open_call(root.path(), REPLY_LOOP);
    let mut call_tool = || {
        child.stdin.as_ref().unwrap().write_all(CALL.as_bytes()).unwrap();
        serde_json::from_str::<Value>(&read_line(&mut output)).unwrap()
    };
    let ledger = File::open(root.path().join("audit/t.jsonl")).unwrap();
    ledger.lock_shared().unwrap();
    assert!(call_tool()["result"].is_object());
    ledger.unlock().and_then(|()| ledger.lock()).unwrap();
    assert_eq!(call_tool()["error"]["code"], -32603);
    ledger.unlock().unwrap();
    assert!(call_tool()["result"].is_object());
    let errors = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert!(errors.contains("t.jsonl") && errors.contains("lock"), "{errors}");
    assert_eq!(read_records(root.path()).len(), 6);
}

#[test]
fn sigterm_ends_a_recorder_whose_ledger_is_locked() {
    for is_shared in [true, false] {
        let root = tempfile::tempdir().unwrap();
        let (mut child, _output) = spawn_with_open_call(root.path(), "read -r _; echo; read -r _");
        let ledger = File::open(root.path().join("audit/t.jsonl")).unwrap();
        if is_shared { ledger.lock_shared() } else { ledger.lock() }.unwrap();
        send_signal("TERM", child.id());
        let status = wait_for_exit(&mut child);
        let errors = io::read_to_string(child.stderr.unwrap()).unwrap();
        if is_shared {
            assert_eq!((status.signal(), &*errors), (Some(15), ""));
            assert_eq!(read_records(root.path())[1]["event"], "interrupted");
        } else {
            assert_eq!(status.code(), Some(2));
            assert!(errors.contains("after SIGTERM; runs may be left unfinished"), "{errors}");
        }
    }
}

#[test]
fn low_file_descriptor_limit_refuses_no_call() {
    let root = tempfile::tempdir().unwrap();
    let mut child = spawn_with_limit("-n 64", root.path(), &[], REPLY_LOOP);
    let calls: String = (0..200).map(|index| CALL.replace("\"t\"", &format!("\"t{index}\""))).collect();
    child.stdin.take().unwrap().write_all(calls.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((String::from_utf8(output.stderr).unwrap(), output.status.code()), (String::new(), Some(0)));
    assert!(output.stdout == format!("{REPLY}\n").repeat(200).as_bytes());
    let read_ledger = |index| fs::read_to_string(root.path().join(format!("audit/t{index}.jsonl"))).unwrap();
    assert!((0..200).all(|index| read_ledger(index).contains(r#""event":"completed""#)));
}
