//! Runs the command through what differs between operating systems. These tests need no shell and no Python, so they
//! run on Linux, macOS and Windows. This program is also their server and their publisher.

mod fixture;
mod peers;

use std::fs;
use std::path::MAIN_SEPARATOR;
use std::process::ExitCode;

use fixture::{Fixture, SHIM_NAME};
use libtest_mimic::{Arguments, Trial};
use serde_json::{Value, json};

macro_rules! list_trials {
    ($($(#[$attribute:meta])* $test:ident,)*) => {
        vec![$($(#[$attribute])* Trial::test(stringify!($test), || {
            $test(&Fixture::create());
            Ok(())
        })),*]
    };
}

fn main() -> ExitCode {
    if let Some(exit_code) = peers::run_requested_peer() {
        return exit_code;
    }
    let mut trials = list_trials![
        shim_on_path_is_recorded_and_gets_its_arguments_as_text,
        rotated_ledger_is_no_longer_written,
        reserved_names_and_names_that_differ_in_case_are_recorded,
        trail_is_sealed_published_and_pruned_while_it_is_recorded,
        conformance_starts_shims_by_relative_path,
        rerun_command_keeps_the_path_separators,
        #[cfg(windows)]
        terminated_recorder_finishes_its_runs_and_ends_the_server,
        #[cfg(windows)]
        descendant_of_an_exited_server_does_not_keep_the_recorder_running,
        #[cfg(windows)]
        timed_out_writer_behind_a_shim_is_terminated,
        #[cfg(windows)]
        argument_with_a_line_break_never_reaches_a_shim,
    ];
    // On Linux, other tests already run the whole corpus.
    let corpus_trials = list_trials![built_in_writer_passes_every_case,];
    trials.extend(corpus_trials.into_iter().map(|trial| trial.with_ignored_flag(cfg!(target_os = "linux"))));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn shim_on_path_is_recorded_and_gets_its_arguments_as_text(fixture: &Fixture) {
    let arguments = ["-y", "@scope/server", r"C:\My Data\", "a&echo b>injected", "x|y", "^", "(1)", "!OS!", "", "回归"];
    let mut client = fixture.start_recorder(&arguments);
    assert_eq!(client.call_tool("list_arguments")["arguments"], json!(arguments));
    assert_eq!(client.close(), Some(peers::SERVER_EXIT_CODE.into()));
    assert!(!fixture.get_path("injected").exists());
    assert_eq!(fixture.list_runs("outcome"), ["completed"]);
    fixture.run_successfully(&["check", "--strict", "trail"]);
}

/// NTFS gives a new file the creation time of one that just had its name, so that time does not identify a file.
fn rotated_ledger_is_no_longer_written(fixture: &Fixture) {
    let [ledger, rotated] = ["trail/audit/read.jsonl", "trail/audit/read.jsonl.1"].map(|name| fixture.get_path(name));
    let mut client = fixture.start_recorder(&[]);
    client.call_tool("read");
    fs::rename(&ledger, &rotated).unwrap();
    fs::File::create_new(&ledger).unwrap();
    client.call_tool("read");
    client.call_tool("read");
    client.close();
    assert_eq!([rotated, ledger].map(|path| fs::read_to_string(path).unwrap().lines().count()), [2, 4]);
    assert_eq!(fixture.list_runs("outcome"), ["completed"; 3]);
    fixture.run_successfully(&["check", "--strict", "trail"]);
}

fn reserved_names_and_names_that_differ_in_case_are_recorded(fixture: &Fixture) {
    let tools = ["read", "READ", "NUL", "com1.txt", "Security", "a:b", "dot.", "read"];
    let mut client = fixture.start_recorder(&[]);
    tools.iter().for_each(|tool| _ = client.call_tool(tool));
    client.close();
    assert_eq!(fixture.list_runs("tool"), tools);
    fixture.run_successfully(&["check", "--strict", "trail"]);
}

fn trail_is_sealed_published_and_pruned_while_it_is_recorded(fixture: &Fixture) {
    fs::write(fixture.get_path("audit.pub"), fixture.run_successfully(&["keygen", "--output", "audit.key"])).unwrap();
    let publisher = format!("{SHIM_NAME} publish tools{MAIN_SEPARATOR}published.txt");
    let seal = || fixture.run_successfully(&["seal", "trail", "--key", "audit.key", "--publish", &publisher]);
    let mut client = fixture.start_recorder(&[]);
    client.call_tool("read");
    seal();
    client.call_tool("erase");
    let checkpoint = seal();
    assert_eq!(fs::read_to_string(fixture.get_path("tools/published.txt")).unwrap().trim(), checkpoint.trim());
    let prune =
        ["prune", "trail", "--tool", "erase", "--erasure", "--reason", "request", "--key", "audit.key", "--yes"];
    fixture.run_successfully(&prune);
    client.call_tool("write");
    client.close();
    seal();
    assert_eq!(fixture.list_runs("tool"), ["read", "write"]);

    let check = ["check", "--strict", "trail", "--verifier-key", "audit.pub", "--checkpoint", "tools/published.txt"];
    fixture.run_successfully(&check);
    let ledger = fixture.get_path("trail/audit/read.jsonl");
    fs::write(&ledger, fs::read_to_string(&ledger).unwrap().replace("input.csv", "other.csv")).unwrap();
    assert_eq!(fixture.run(&check).status.code(), Some(1));
}

fn built_in_writer_passes_every_case(fixture: &Fixture) {
    let summary = fixture.run_successfully(&["conformance", "--strict", "--timeout=120"]);
    println!("{summary}");
}

fn conformance_starts_shims_by_relative_path(fixture: &Fixture) {
    let shim = format!("tools{MAIN_SEPARATOR}{SHIM_NAME}");
    let run_case = |option, role, case| {
        let report =
            fixture.run_successfully(&["conformance", "--format=json", option, &format!("{shim} {role}"), case]);
        assert_eq!(serde_json::from_str::<Value>(&report).unwrap()["cases"][0]["status"], "passed", "{report}");
    };
    run_case("--writer", "writer", "lifecycle/one-call");
    run_case("--reader", "reader", "valid/tool-event/started-in-full");
}

fn rerun_command_keeps_the_path_separators(fixture: &Fixture) {
    let writer = format!("tools{MAIN_SEPARATOR}{SHIM_NAME} idle-writer");
    let output = fixture.run(&["conformance", "--format=json", "--writer", &writer, "lifecycle/one-call"]);
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let quoted = if cfg!(windows) { r#""tools\launch idle-writer""# } else { "'tools/launch idle-writer'" };
    assert_eq!(report["cases"][0]["rerun"], format!("auditline conformance --writer {quoted} lifecycle/one-call"));
}

#[cfg(windows)]
fn terminated_recorder_finishes_its_runs_and_ends_the_server(fixture: &Fixture) {
    let mut client = fixture.start_recorder(&[]);
    assert_eq!(client.call_tool("block"), Value::Null);
    let stderr = client.terminate();
    assert!(!stderr.contains(peers::SURVIVAL_MESSAGE), "{stderr}");
    assert_eq!(fixture.list_runs("outcome"), ["interrupted"]);
    let sessions = fs::read_to_string(fixture.get_path("trail/session/sessions.jsonl")).unwrap();
    assert!(sessions.contains(r#""recorder_stopped""#), "{sessions}");
    fixture.run_successfully(&["check", "--strict", "trail"]);
}

#[cfg(windows)]
fn descendant_of_an_exited_server_does_not_keep_the_recorder_running(fixture: &Fixture) {
    let output = fixture.run(&["record", "--dir", "trail", "--", SHIM_NAME, "orphan"]);
    assert_eq!((output.status.code(), String::from_utf8_lossy(&output.stderr).as_ref()), (Some(0), ""));
}

#[cfg(windows)]
fn timed_out_writer_behind_a_shim_is_terminated(fixture: &Fixture) {
    // The writer inherits the pipes of `run`, which therefore returns only after the writer has ended.
    let output = fixture.run(&["conformance", "--timeout=2", "--writer", &format!("{SHIM_NAME} block")]);
    assert!(String::from_utf8_lossy(&output.stdout).contains("gave no reply"), "{output:?}");
    assert!(!fixture.get_path(peers::SURVIVAL_FILE).exists());
}

#[cfg(windows)]
fn argument_with_a_line_break_never_reaches_a_shim(fixture: &Fixture) {
    let output = fixture.run(&["record", "--dir", "trail", "--", SHIM_NAME, "server", "a\necho b>injected"]);
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("batch file arguments are invalid"), "{output:?}");
    assert!(!fixture.get_path("injected").exists());
}
