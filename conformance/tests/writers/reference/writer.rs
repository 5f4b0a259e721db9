//! Reads requests, dispatches them and writes replies.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::sync::MutexGuard;

use serde_json::{Value, json};

use super::json;
use super::types::{Hooks, OpenRun, Reply, Step, Writer};

impl Writer {
    pub fn serve(hooks: Hooks) -> io::Result<()> {
        let (root_state, process_state, root, runs) = Default::default();
        let writer = Self { hooks, root_state, process_state, root, runs };
        for line in io::stdin().lock().split(b'\n') {
            let request = json::parse(&(hooks.decode)(&line?))
                .filter(|request| request["id"].is_u64())
                .ok_or(io::ErrorKind::InvalidData)?;
            let mut stdout = io::stdout();
            stdout.write_all((hooks.reply)(writer.build_reply(request)).as_bytes())?;
            stdout.flush()?;
        }
        Ok(())
    }

    fn build_reply(&self, request: Value) -> Value {
        let id = request["id"].clone();
        let result = (self.hooks.handle)(self, request);
        let ok = result.is_ok();
        let mut reply = result.unwrap_or_else(|error| json!({"error": error.to_string()}));
        (reply["id"], reply["ok"]) = (id, json!(ok));
        reply
    }

    pub fn root(&self) -> MutexGuard<'_, PathBuf> {
        self.root.lock().unwrap()
    }

    pub fn runs(&self) -> MutexGuard<'_, BTreeMap<String, OpenRun>> {
        self.runs.lock().unwrap()
    }

    pub fn handle_request(&self, request: &Value) -> Reply {
        let op = json::to_text(&request["op"]);
        match &*op {
            "open" => return Ok(self.open(request)),
            "parallel" if self.hooks.capabilities.contains(&"threads") => return self.run_lanes(request),
            _ => {}
        }
        let key = (self.hooks.call_key)(self, request);
        let run = match &*op {
            "start" => OpenRun::default(),
            _ => self.runs().get(&key).cloned().ok_or(io::Error::other("no such call"))?,
        };
        let (root, now) = (self.root().clone(), (self.hooks.now)(request));
        let mut step = Step { writer: self, request, root, now, run };
        match &*op {
            "start" => step.start()?,
            "security" if self.hooks.capabilities.contains(&"security") => step.record_decision()?,
            "snapshot" if self.hooks.capabilities.contains(&"snapshot") => step.snapshot()?,
            "finish" => step.finish()?,
            _ => return Err(io::ErrorKind::Unsupported.into()),
        }
        match &*op {
            "finish" => self.runs().remove(&key),
            _ => self.runs().insert(key, step.run),
        };
        Ok(json!({}))
    }

    fn open(&self, request: &Value) -> Value {
        *self.root() = json::to_text(&request["root"]).into();
        self.runs().clear();
        self.root_state.clear();
        json!({"name": "test-writer", "version": "1", "capabilities": self.hooks.capabilities})
    }

    fn run_lanes(&self, request: &Value) -> Reply {
        let serve_lane = |lane: &Value| {
            json::iter_items(lane).try_for_each(|step| (self.hooks.handle)(self, step.clone()).map(drop))
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> =
                json::iter_items(&request["lanes"]).map(|lane| scope.spawn(move || serve_lane(lane))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("a lane does not panic"))
        })?;
        Ok(json!({}))
    }

    /// Finishes each open call as `interrupted`, as a server does at shutdown.
    pub fn interrupt_open_calls(&self) {
        let open: Vec<OpenRun> = self.runs().values().cloned().collect();
        for run in open {
            // The root may have been deleted, and no reply is expected, so errors are ignored.
            let _ = self.handle_request(&json!({
                "op": "finish",
                "call": run.start["call"],
                "now_us": run.started_us + 1,
                "outcome": "interrupted",
                "error": {"type": "Shutdown", "message": "the writer was closed"},
            }));
        }
    }
}
