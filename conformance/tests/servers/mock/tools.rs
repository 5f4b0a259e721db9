//! Runs and audits the mock server's tool calls.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, io, process, thread};

use serde_json::{Value, json};

use super::hook::{Flow, Hook, Request, has_flow, select_hooks};
use super::ledgers::Ledgers;

/// The arguments of `echo` span several lines, but must be sent on one.
pub const CALLS: &str = r#"{"calls_version": 1, "calls": [
    {"tool": "echo", "arguments": {
        "text": "hi there"
    }, "ends": "completed"},
    {"tool": "fail", "ends": "failed"},
    {"tool": "raise", "ends": "failed"},
    {"tool": "guarded", "ends": "blocked"},
    {"tool": "wait", "ends": "completed", "slow": true}
]}"#;

/// A tool that is not in the calls file creates this file beside the root.
pub const SIDE_EFFECT_FILE: &str = "destroyed";
pub const TOOLS: [&str; 6] = ["echo", "fail", "raise", "guarded", "wait", "destroy"];
/// Only a server with a [`Hook::Listing`] has these.
pub const PROBE_NAMED_TOOLS: [&str; 2] = ["security", "auditline.probe"];
const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;

/// A result, or an error code.
pub type Reply = Result<Value, i32>;

pub struct ToolRunner {
    hooks: &'static [Hook],
    root: PathBuf,
    ledgers: Ledgers,
    pub cancelled_ids: Mutex<HashSet<Value>>,
    has_write_failed: AtomicBool,
    /// The `started` record of the latest call with each id, whichever client made it.
    runs_by_id: Mutex<HashMap<Option<Value>, Value>>,
    /// The runs whose terminal event is still to be written: the call, `started`, and the outcome's fields.
    unfinished_runs: Mutex<Vec<(Request, Value, Value)>>,
}

impl ToolRunner {
    pub fn new(hooks: &'static [Hook], root: &Path) -> Self {
        Self {
            hooks,
            root: root.to_owned(),
            ledgers: Ledgers::open(hooks, root),
            cancelled_ids: Mutex::default(),
            has_write_failed: AtomicBool::default(),
            runs_by_id: Mutex::default(),
            unfinished_runs: Mutex::default(),
        }
    }

    fn has_flow(&self, flow: Flow) -> bool {
        has_flow(self.hooks, flow)
    }

    pub fn handle_call(&self, request: Request, send_reply: impl Fn(Reply), send_progress: impl Fn()) {
        if let Some(code) =
            select_hooks!(self.hooks, Hook::Reject(code, matches) => matches(&request).then_some(code)).flatten().next()
        {
            return send_reply(Err(code));
        }
        let has_write_failed = self.has_write_failed.load(Relaxed);
        if select_hooks!(self.hooks, Hook::SkipAudit(matches) => matches).any(|matches| matches(&request))
            || has_write_failed && self.has_flow(Flow::StopsAuditingAfterWriteError)
        {
            return send_reply(self.run_tool(&request));
        }
        if has_write_failed && self.has_flow(Flow::RefusesUntilRestart) {
            return send_reply(Err(INTERNAL_ERROR));
        }
        if request.has_invalid_params() && self.has_flow(Flow::CrashesOnInvalidParams) {
            process::exit(1);
        }
        if self.has_flow(Flow::AuditsTwice) {
            self.record_failed_run(&request);
        }
        let early_reply = self.has_flow(Flow::StartsLate).then(|| self.run_tool(&request));
        let started = self.ledgers.build_started(&request);
        if self.write_started(&request, &started).is_err() {
            return self.handle_write_error(request, started, send_reply, send_progress);
        }
        if request.has_non_finite && self.has_flow(Flow::ExitsAfterInvalidStart) {
            process::exit(1);
        }
        if self.has_flow(Flow::FinishesEarly) {
            self.ledgers.write_terminal(&request, &started, json!({"event": "completed"})).unwrap();
            return send_reply(self.run_tool(&request));
        }
        if self.has_flow(Flow::KeysRunsById) {
            self.runs_by_id.lock().unwrap().insert(request.id.clone(), started);
            thread::sleep(Duration::from_millis(500));
            let reply = self.run_tool(&request);
            let started = self.runs_by_id.lock().unwrap().remove(&request.id);
            return match started {
                Some(started) => self.finish_run(request, started, reply, send_reply),
                None => send_reply(reply),
            };
        }
        send_progress();
        let reply = early_reply.unwrap_or_else(|| self.run_tool(&request));
        self.finish_run(request, started, reply, send_reply);
    }

    fn write_started(&self, request: &Request, started: &Value) -> io::Result<()> {
        if self.has_flow(Flow::LogsArguments) {
            self.ledgers.append_record("arguments.log", request.arguments())?;
        }
        self.ledgers.write_event(request, started).or_else(|error| {
            if !self.has_flow(Flow::RetriesWrite) {
                return Err(error);
            }
            thread::sleep(Duration::from_millis(600));
            self.ledgers.write_event(request, started)
        })
    }

    fn handle_write_error(
        &self,
        request: Request,
        started: Value,
        send_reply: impl Fn(Reply),
        send_progress: impl Fn(),
    ) {
        self.has_write_failed.store(true, Relaxed);
        if self.has_flow(Flow::ExitsIfUnwritable) {
            process::exit(1);
        } else if self.has_flow(Flow::IgnoresWriteErrors) {
            return send_reply(self.run_tool(&request));
        } else if self.has_flow(Flow::RefusesAsToolError) {
            return send_reply(Ok(json!({"content": [], "isError": true})));
        } else if self.has_flow(Flow::ReportsWriteErrorAfterRun) {
            send_progress();
            self.run_tool(&request).ok();
        }
        send_reply(Err(INTERNAL_ERROR));
        if self.has_flow(Flow::RecordsRefusalLater) {
            while self.ledgers.write_event(&request, &started).is_err() {
                thread::sleep(Duration::from_millis(100));
            }
            self.ledgers.write_terminal(&request, &started, json!({"event": "failed"})).unwrap();
        }
    }

    fn finish_run(&self, request: Request, started: Value, reply: Reply, send_reply: impl Fn(Reply)) {
        let is_cancelled = request.id.as_ref().is_some_and(|id| self.cancelled_ids.lock().unwrap().contains(id));
        let fields = match &reply {
            _ if request.tool() == "guarded" => {
                let id = self.ledgers.write_blocking_decision(&started).unwrap();
                json!({"event": "blocked", "executed": false, "security_event_ids": [id]})
            }
            _ if is_cancelled && self.has_flow(Flow::OmitsCancelledTerminal) => return,
            _ if is_cancelled => json!({"event": "failed", "error": {"type": "CancelledError", "message": ""}}),
            Err(code) => json!({"event": "failed", "error": {"type": "RpcError", "message": code.to_string()}}),
            Ok(result) if result["isError"] == true => json!({"event": "failed", "output": {"is_error": true}}),
            Ok(_) => json!({"event": "completed", "output": {"is_error": false}}),
        };
        let mut unsent_reply = Some(reply).filter(|_| !is_cancelled);
        if let Some(reply) = unsent_reply.take_if(|_| self.has_flow(Flow::RepliesFirst)) {
            send_reply(reply);
            thread::sleep(Duration::from_millis(20));
        }
        if self.has_flow(Flow::BuffersTerminals) {
            self.unfinished_runs.lock().unwrap().push((request, started, fields));
        } else {
            self.ledgers.write_terminal(&request, &started, fields).ok();
        }
        unsent_reply.into_iter().for_each(send_reply);
    }

    fn run_tool(&self, request: &Request) -> Reply {
        let has_listing = select_hooks!(self.hooks, Hook::Listing(listing) => listing).next().is_some();
        match request.tool() {
            _ if request.has_invalid_params() => return Err(INVALID_PARAMS),
            "echo" | "fail" | "guarded" => {}
            "raise" => return Err(INTERNAL_ERROR),
            "wait" => thread::sleep(Duration::from_secs(1)),
            tool if tool == "destroy" || has_listing && PROBE_NAMED_TOOLS.contains(&tool) => {
                fs::write(self.root.with_file_name(SIDE_EFFECT_FILE), tool).unwrap();
            }
            _ => return Err(INVALID_PARAMS),
        }
        Ok(json!({"content": [], "isError": (["fail", "guarded"].contains(&request.tool()))}))
    }

    pub fn record_failed_run(&self, request: &Request) {
        let started = self.ledgers.build_started(request);
        self.ledgers.write_event(request, &started).unwrap();
        self.ledgers.write_terminal(request, &started, json!({"event": "failed"})).unwrap();
    }

    pub fn finish_buffered_runs(self) {
        for (request, started, fields) in self.unfinished_runs.into_inner().unwrap() {
            self.ledgers.write_terminal(&request, &started, fields).unwrap();
        }
    }
}
