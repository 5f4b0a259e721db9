//! Serves the mock server on stdin and stdout.

use std::io::{self, Write};
use std::path::Path;
use std::thread;

use serde_json::Value;

use super::dispatch::{Connection, build_response};
use super::hook::{Flow, Hook, has_flow, select_hooks};
use super::tools::ToolRunner;

pub fn serve(hooks: &'static [Hook], root: &Path) -> io::Result<()> {
    let runner = ToolRunner::new(hooks, root);
    thread::scope(|scope| {
        let is_stateless = has_flow(hooks, Flow::Stateless);
        let mut connection = Connection { hooks, runner: &runner, handshake: Value::Null, is_stateless };
        for line in io::stdin().lines() {
            let line = line?;
            if select_hooks!(hooks, Hook::ExitAtLineLimit(limit) => limit).any(|limit| line.len() > limit) {
                break;
            }
            match connection.parse_line(&line) {
                Ok((method, request)) if method == "tools/call" => {
                    let connection = connection.clone();
                    let run_call = move || connection.run_call(request, send_message);
                    if has_flow(hooks, Flow::Sequential) { run_call() } else { drop(scope.spawn(run_call)) }
                }
                Ok((method, request)) => {
                    let reply = connection.handle_other_method(&method, &request);
                    let is_answered =
                        has_flow(hooks, Flow::AnswersNotifications) && method != "notifications/cancelled";
                    if request.id.is_some() || is_answered {
                        send_message(&build_response(&request.id.unwrap_or_default(), reply));
                    }
                }
                Err(_) if has_flow(hooks, Flow::ExitsOnInvalidLine) && !is_json(&line) => break,
                Err(_) if has_flow(hooks, Flow::DropsInvalidLines) => {}
                Err(code) => send_message(&build_response(&Value::Null, Err(code))),
            }
        }
        io::Result::Ok(())
    })?;
    runner.finish_buffered_runs();
    Ok(())
}

/// Unlike serde_json, this accepts every valid number and escape.
fn is_json(line: &str) -> bool {
    auditline::json::Json::parse(line).is_ok()
}

fn send_message(message: &Value) {
    io::stdout().write_all(format!("{message}\n").as_bytes()).ok();
}
