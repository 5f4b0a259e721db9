//! The clients of the proxies.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::suites::record::{SMALL_PARAMETERS, format_request};

/// It includes the start of Python.
const REPLY_TIMEOUT: Duration = Duration::from_secs(3);

fn spawn_with_pipes(mut command: Command) -> Result<(Child, ChildStdin, BufReader<ChildStdout>)> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
    let (input, output) = child.stdin.take().zip(child.stdout.take()).context("both are piped")?;
    Ok((child, input, BufReader::new(output)))
}

/// Makes one call at a time for `duration`, after a first call that is not timed. Returns the sorted times in seconds.
pub fn measure_latencies(command: Command, duration: Duration) -> Result<Vec<f64>> {
    let (mut child, mut input, mut output) = spawn_with_pipes(command)?;
    let (mut reply, mut latencies) = (String::new(), Vec::new());
    let mut measure_call = |id| {
        let (request, start_time) = (format_request(SMALL_PARAMETERS, id), Instant::now());
        reply.clear();
        input.write_all(request.as_bytes())?;
        output.read_line(&mut reply)?;
        let seconds = start_time.elapsed().as_secs_f64();
        ensure!(reply.contains(r#""result""#), "call {id} got no result: {reply}");
        Ok(seconds)
    };
    measure_call(0)?;
    let deadline = Instant::now() + duration;
    while latencies.is_empty() || Instant::now() < deadline {
        latencies.push(measure_call(latencies.len() as u64 + 1)?);
    }
    child.kill().and_then(|()| child.wait())?;
    latencies.sort_by(f64::total_cmp);
    Ok(latencies)
}

/// Gives each call a label, and remembers those of the calls that got a result.
pub struct LabellingClient {
    child: Child,
    input: ChildStdin,
    replies: Receiver<String>,
    pub sent_count: usize,
    pub error_count: usize,
    pub acknowledged_labels: Vec<String>,
}

impl LabellingClient {
    pub fn connect(command: Command) -> Result<Self> {
        let ((child, input, output), (sender, replies)) = (spawn_with_pipes(command)?, mpsc::channel());
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Ok(Self { child, input, replies, sent_count: 0, error_count: 0, acknowledged_labels: Vec::new() })
    }

    /// A call to a proxy that has exited counts as sent.
    pub fn send_call(&mut self) {
        let label = format!("call-{}", self.sent_count);
        // obsigno records only a digest of the arguments.
        let parameters =
            json!({"name": "read_file", "arguments": {"label": label}, "_meta": {"obsigno/trace_id": label}});
        self.input.write_all(format_request(&parameters.to_string(), self.sent_count as u64).as_bytes()).ok();
        self.sent_count += 1;
    }

    /// Returns false at the end of the output, or after `REPLY_TIMEOUT`.
    pub fn receive_reply(&mut self) -> bool {
        let Ok(line) = self.replies.recv_timeout(REPLY_TIMEOUT) else { return false };
        match serde_json::from_str::<Value>(&line) {
            Ok(reply) if reply["result"]["content"][0]["text"] == "ok" => {
                self.acknowledged_labels.push(format!("call-{}", reply["id"]));
            }
            _ => self.error_count += 1,
        }
        true
    }

    /// Sends SIGKILL, and receives the replies that the proxy had written.
    pub fn kill_proxy(&mut self) -> Result<()> {
        self.child.kill().and_then(|()| self.child.wait())?;
        while self.receive_reply() {}
        Ok(())
    }
}
