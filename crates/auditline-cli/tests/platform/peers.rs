//! The programs that the command under test starts. The first argument selects one.

use std::io::{self, BufRead};
use std::process::{Command, ExitCode};
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::{Value, json};

pub const SERVER_EXIT_CODE: u8 = 7;
/// A blocked peer that nothing terminates prints this, and creates `SURVIVAL_FILE`.
pub const SURVIVAL_MESSAGE: &str = "the peer was not terminated";
pub const SURVIVAL_FILE: &str = "survived";

/// Returns `None` if the arguments name no peer.
pub fn run_requested_peer() -> Option<ExitCode> {
    let arguments = Vec::from_iter(env::args().skip(2));
    match env::args().nth(1)?.as_str() {
        "server" => return Some(serve_calls(&arguments)),
        "writer" => run_built_in("--be-writer"),
        "idle-writer" => acknowledge_requests(),
        "reader" => run_built_in("--be-reader"),
        "publish" => fs::write(&arguments[0], io::read_to_string(io::stdin()).unwrap()).unwrap(),
        "orphan" => drop(Command::new(env::current_exe().unwrap()).arg("block").spawn().unwrap()),
        "block" => block_until_terminated(),
        _ => return None,
    }
    Some(ExitCode::SUCCESS)
}

fn run_built_in(option: &str) {
    Command::new(env!("CARGO_BIN_EXE_auditline")).args(["conformance", option]).status().unwrap();
}

fn read_requests() -> impl Iterator<Item = Value> {
    io::stdin().lock().lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap())
}

/// Answers each call with `arguments`. The tool `block` only sends a notification, and then ignores its input.
fn serve_calls(arguments: &[String]) -> ExitCode {
    for request in read_requests() {
        if request["params"]["name"] == "block" {
            println!("{}", json!({"jsonrpc": "2.0", "method": "notifications/message"}));
            block_until_terminated();
        }
        let result = json!({"content": [], "arguments": arguments});
        println!("{}", json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
    }
    SERVER_EXIT_CODE.into()
}

/// A writer that writes nothing.
fn acknowledge_requests() {
    for request in read_requests() {
        println!("{}", json!({"id": request["id"], "ok": true, "name": "idle", "version": "1", "capabilities": []}));
    }
}

fn block_until_terminated() {
    thread::sleep(Duration::from_secs(60));
    fs::write(SURVIVAL_FILE, "").unwrap();
    eprintln!("{SURVIVAL_MESSAGE}");
}
