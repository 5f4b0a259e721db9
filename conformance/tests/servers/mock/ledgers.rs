//! Builds the mock server's records, and appends them.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use auditline::json::Json;
use auditline::layout::ledger_file_name;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::hook::{Flow, Hook, Request, has_flow, select_hooks};

const ROTATION_BYTES: u64 = 256;

pub struct Ledgers {
    hooks: &'static [Hook],
    directory: PathBuf,
    append_lock: Mutex<()>,
}

impl Ledgers {
    pub fn open(hooks: &'static [Hook], root: &Path) -> Self {
        let directory = root.join(if has_flow(hooks, Flow::OtherRoot) { "../other/audit" } else { "audit" });
        if has_flow(hooks, Flow::TruncatesOnStart) {
            fs::remove_dir_all(&directory).ok();
        }
        Self { hooks, directory, append_lock: Mutex::default() }
    }

    pub fn build_started(&self, request: &Request) -> Value {
        let arguments = match request.arguments() {
            Value::Null => json!({}),
            Value::Object(_) => request.arguments().clone(),
            other => json!({"arguments": other}),
        };
        let input = auditline::redact::json(&Json::from_serialize(&arguments).unwrap()).to_string();
        let input: Value = serde_json::from_str(&input).unwrap();
        let source = ["dofile_path", "data_path", "file_path"].iter().find_map(|key| input[key].as_str());
        let now = Timestamp::now();
        let mut record = json!({
            "schema_version": 1,
            "run_id": format!("{}Z_{:016x}", now.strftime("%Y%m%dT%H%M%S%6f"), fastrand::u64(..)),
            "event": "started",
            "tool": request.tool(),
            "timestamp": format!("{now:.6}"),
            "interface": "mcp",
            "source_reference": source.unwrap_or(request.tool()),
            "input": input,
            "client": request.handshake["clientInfo"],
            "protocol_version": request.handshake["protocolVersion"],
        });
        record.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        if let Some(id) = &request.id {
            record["request_id"] = id.as_str().map_or_else(|| id.to_string(), str::to_owned).into();
        }
        select_hooks!(self.hooks, Hook::Started(edit) => edit).for_each(|edit| edit(&mut record, request));
        record
    }

    /// `fields` has `event`, and the other fields that depend on the outcome.
    pub fn write_terminal(&self, request: &Request, started: &Value, fields: Value) -> io::Result<()> {
        let mut record = build_later_record(started, fields);
        let started_at =
            started["timestamp"].as_str().and_then(|text| text.parse().ok()).unwrap_or_else(Timestamp::now);
        record["duration_ms"] = Timestamp::now().duration_since(started_at).as_millis_f64().into();
        select_hooks!(self.hooks, Hook::Terminal(edit) => edit).for_each(|edit| edit(&mut record, request));
        self.write_event(request, &record)
    }

    /// Returns the id of the decision.
    pub fn write_blocking_decision(&self, started: &Value) -> io::Result<String> {
        let id = format!("sec_{}_01", started["run_id"].as_str().unwrap_or_default());
        let fields = json!({"security_event_id": id, "decision": "blocked", "stage": "guard", "risk_type": "shell",
            "executed": false, "findings": []});
        let mut record = build_later_record(started, fields);
        select_hooks!(self.hooks, Hook::Security(edit) => edit).for_each(|edit| edit(&mut record));
        self.append_record("security.jsonl", &record).map(|()| id)
    }

    pub fn write_event(&self, request: &Request, record: &Value) -> io::Result<()> {
        let get_path = select_hooks!(self.hooks, Hook::Ledger(get_path) => get_path).next();
        let file = get_path.map_or_else(|| ledger_file_name(request.tool()), |get| get(request.tool(), record));
        match self.append_record(&file, record) {
            Err(_) if has_flow(self.hooks, Flow::FallsBackToOtherFile) => self.append_record("../lost.log", record),
            result => result,
        }
    }

    pub fn append_record(&self, file: &str, record: &Value) -> io::Result<()> {
        if record.is_null() {
            return Ok(());
        }
        let has_flow = |flow| has_flow(self.hooks, flow);
        let line =
            select_hooks!(self.hooks, Hook::Line(edit) => edit).fold(format!("{record}\n"), |line, edit| edit(line));
        let _guard = (!has_flow(Flow::WritesInPieces)).then(|| self.append_lock.lock().unwrap());
        let path = self.directory.join(file);
        fs::create_dir_all(&self.directory)?;
        if has_flow(Flow::RotatesLedgers)
            && record["event"] == "started"
            && path.metadata().is_ok_and(|metadata| metadata.len() > ROTATION_BYTES)
        {
            fs::rename(&path, path.with_extension("jsonl.1"))?;
        }
        if has_flow(Flow::RewritesStarted) && record["event"] != "started" {
            fs::write(
                &path,
                fs::read_to_string(&path)?.replace(r#""event":"started""#, r#""done":1,"event":"started""#),
            )?;
        }
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options.create(true).append(true).open(path)?;
        #[cfg(unix)]
        if has_flow(Flow::WorldReadable) {
            file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
        }
        if has_flow(Flow::WritesInPieces) {
            file.write_all(line.trim_end().as_bytes())?;
            thread::sleep(Duration::from_millis(200));
            return file.write_all(b"\n");
        }
        file.write_all(line.as_bytes())
    }
}

fn build_later_record(started: &Value, mut record: Value) -> Value {
    ["schema_version", "run_id", "tool"].into_iter().for_each(|key| record[key] = started[key].clone());
    record["timestamp"] = format!("{:.6}", Timestamp::now()).into();
    record
}
