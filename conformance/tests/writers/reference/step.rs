//! The records that each step of a call writes.

use std::io;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::json::{as_string, iter_items, to_text};
use super::state_store::StateStore;
use super::types::{Edit, Hooks, Step};
use super::{disk, redact};

pub const SOURCE_KEYS: [&str; 3] = ["dofile_path", "data_path", "file_path"];

impl Step<'_> {
    pub fn hooks(&self) -> &Hooks {
        &self.writer.hooks
    }

    /// State that is cleared by the next `open`.
    pub fn root_state(&self) -> &StateStore {
        &self.writer.root_state
    }

    pub fn arguments(&self) -> &Value {
        &self.run.start["arguments"]
    }

    pub fn duration_us(&self) -> i64 {
        (self.now - self.run.started_us).max(0)
    }

    pub fn sequence(&self) -> usize {
        self.run.security_ids.len() + 1
    }

    pub fn is_blocked(&self) -> bool {
        self.run.decisions.iter().any(|request| request["decision"] == "blocked")
    }

    /// The terminal event that the run would have if nothing had blocked it.
    pub fn outcome(&self) -> &'static str {
        match self.request["outcome"].as_str() {
            Some("interrupted") => "interrupted",
            Some("returned") if self.request["is_error"] != true => "completed",
            _ => "failed",
        }
    }

    pub fn redact(&self, value: &Value) -> Value {
        redact::redact_value(self.hooks(), value)
    }

    /// Returns the first argument among `keys` that satisfies `is_eligible`, or else the tool's name.
    pub fn select_source(&self, keys: &[&str], is_eligible: fn(&Value) -> bool) -> Value {
        let found = keys.iter().filter_map(|key| self.arguments().get(key)).find(|v| is_eligible(v));
        found.map_or(json!(self.run.tool), |value| self.redact(&json!(to_text(value))))
    }

    pub(super) fn start(&mut self) -> io::Result<()> {
        let (hooks, request) = (*self.hooks(), self.request);
        self.run.tool = to_text(&request["tool"]);
        self.run.start = request.clone();
        self.run.started_us = self.now;
        self.run.id = format!("{}_{}", (hooks.id_time)(self.now), (hooks.id_digits)(self));
        let ledger = (hooks.ledger)(&self.run.tool).ok_or(io::ErrorKind::InvalidFilename)?;
        self.run.ledger = format!("audit/{ledger}.jsonl");
        let record = json!({
            "event": "started",
            "timestamp": (hooks.timestamp)(self.now),
            "interface": "mcp",
            "source_reference": self.select_source(&SOURCE_KEYS, |value| as_string(value).is_some()),
            "client": self.redact(&request["client"]),
            "protocol_version": request["protocol_version"],
            "request_id": request.get("request_id").map(to_text),
        });
        let input = request.get("arguments").map_or(json!({}), |arguments| self.redact(arguments));
        self.write(&self.run.ledger, with_field(record, "input", input), hooks.started)
    }

    pub(super) fn record_decision(&mut self) -> io::Result<()> {
        let (hooks, request) = (self.hooks(), self.request);
        let id = (hooks.security_id)(self);
        let finding = |raw: &Value| {
            remove_null_fields(json!({"line": raw["line"], "type": raw["type"], "rule_id": raw["rule_id"]}))
        };
        let findings = iter_items(&request["findings"]).map(finding);
        let record = json!({
            "security_event_id": id,
            "timestamp": (hooks.timestamp)(self.now),
            "decision": request["decision"],
            "stage": request["stage"],
            "risk_type": request["risk_type"],
            "executed": request["executed"],
            "findings": findings.collect::<Value>(),
            "source_path": self.redact(&request["source_path"]),
            "source_sha256": request["source_sha256"],
        });
        self.write("audit/security.jsonl", record, hooks.security)?;
        self.run.security_ids.push(id);
        self.run.decisions.push(request.clone());
        Ok(())
    }

    pub(super) fn snapshot(&mut self) -> io::Result<()> {
        let (hooks, original) = (self.hooks(), to_text(&self.request["path"]));
        let bytes = (hooks.read_source)(self, Path::new(&original))?;
        let sha256 = disk::compute_sha256(&bytes);
        let object = self.root.join("snapshot/objects").join((hooks.object_name)(self, &sha256));
        let reused = (hooks.store)(self, &object, &bytes)?;
        let record = json!({
            "created_at": (hooks.timestamp)(self.run.started_us),
            "original_path": original,
            "original_name": Path::new(&original).file_name().map(|name| name.to_string_lossy()),
            "snapshot_path": object,
            "sha256": sha256,
            "sha256_prefix": sha256[..8],
            "size_bytes": bytes.len(),
            "reused": reused,
        });
        self.write("snapshot/metadata.jsonl", record, hooks.snapshot)?;
        self.run.snapshot_artifacts = Map::from_iter([
            ("snapshot_path".into(), json!(object)),
            ("snapshot_sha256".into(), json!(sha256)),
            ("snapshot_reused".into(), json!(reused)),
        ]);
        Ok(())
    }

    pub(super) fn finish(&mut self) -> io::Result<()> {
        let request = self.request;
        let mut artifacts = self.redact(&request["artifacts"]);
        for (key, value) in &self.run.snapshot_artifacts {
            artifacts[key] = value.clone();
        }
        let mut error = self.redact(&request["error"]);
        if let Some(Value::String(message)) = error.get_mut("message") {
            *message = redact::redact_known_secrets(message, self.arguments());
        }
        let record = json!({
            "event": if self.is_blocked() { "blocked" } else { self.outcome() },
            "timestamp": (self.hooks().timestamp)(self.now),
            "duration_ms": self.duration_us() as f64 / 1000.0,
            "output": (request["outcome"] == "returned")
                .then(|| json!({"is_error": request["is_error"] == true})),
            "error": error,
            "artifacts": artifacts,
            "security_event_ids": Some(&self.run.security_ids).filter(|ids| !ids.is_empty()),
            "executed": !self.is_blocked(),
        });
        self.write(&self.run.ledger, record, self.hooks().terminal)
    }

    fn write(&self, file: &str, fields: Value, edit: Edit) -> io::Result<()> {
        let hooks = self.hooks();
        let mut record = remove_null_fields(fields);
        record["schema_version"] = json!(1);
        record["run_id"] = json!(self.run.id);
        record["tool"] = json!(self.run.tool);
        edit(self, &mut record);
        (hooks.every_record)(self, &mut record);
        let line = (hooks.encode)(hooks.style.print(&record));
        (hooks.append)(self, &self.root.join(file), &line)
    }
}

fn with_field(mut object: Value, key: &str, value: Value) -> Value {
    object[key] = value;
    object
}

/// The object without its null fields.
fn remove_null_fields(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
