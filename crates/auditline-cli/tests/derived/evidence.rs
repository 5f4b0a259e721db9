//! Test evidence, built from the format's specification and independent of our writer.

use std::fs::{self, File};
use std::io::Write;

use serde_json::{Value, json};

use crate::Project;

/// Text with special characters for HTML, terminals, spreadsheets and Prometheus labels.
pub const MARKUP: &str = "=1+1</title></script></style></svg><img src=x onerror=alert(1)>\"'&amp;\\\n\u{1b}[2J\u{202e}";

/// A run that starts this many hours after 2026-08-30T00:00Z, in the first two days.
#[derive(Clone, Copy)]
pub struct RunFixture(pub u32, pub &'static str);

impl RunFixture {
    pub fn id(self) -> String {
        format!("202608{}T{:02}0000000000Z_00000000000a{:04}", 30 + self.0 / 24, self.0 % 24, self.0)
    }

    fn time(self, second: u32) -> String {
        format!("2026-08-{}T{:02}:00:{second:02}+00:00", 30 + self.0 / 24, self.0 % 24)
    }

    fn record(self, mut record: Value, extra_fields: Value) -> Value {
        (record["schema_version"], record["run_id"], record["tool"]) = (1.into(), self.id().into(), self.1.into());
        record.as_object_mut().unwrap().extend(extra_fields.as_object().unwrap().clone());
        record
    }

    pub fn started(self, extra_fields: Value) -> Value {
        let record = json!({
            "event": "started", "timestamp": self.time(0), "interface": "mcp", "source_reference": self.1, "input": {},
        });
        self.record(record, extra_fields)
    }

    pub fn ended(self, event: &str, duration_ms: f64, extra_fields: Value) -> Value {
        self.record(json!({"event": event, "timestamp": self.time(2), "duration_ms": duration_ms}), extra_fields)
    }

    pub fn decision_id(self) -> String {
        format!("sec_{}_01", self.id())
    }

    pub fn block(self, extra_fields: Value) -> Value {
        let record = json!({
            "security_event_id": self.decision_id(), "timestamp": self.time(1), "decision": "blocked",
            "stage": "guard", "risk_type": "dangerous_command", "executed": false, "findings": [{"line": 3}],
        });
        self.record(record, extra_fields)
    }
}

impl Project {
    /// Appends lines to a file of the root.
    pub fn append(&self, file: &str, lines: impl IntoIterator<Item = impl std::fmt::Display>) -> &Self {
        let path = self.path(".statamcp").join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let text: String = lines.into_iter().map(|line| format!("{line}\n")).collect();
        File::options().append(true).create(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
        self
    }

    /// One run for each outcome, in two ledgers that are not in time order.
    ///
    /// | Hour | Tool | Outcome | ms |
    /// |---|---|---|---|
    /// | 1 | a | completed | 10 |
    /// | 2 | b | failed | 20 |
    /// | 3 | a | blocked | 30 |
    /// | 4 | b | timeout | 40 |
    /// | 25 | a | interrupted | 50 |
    /// | 26 | a | unfinished | |
    pub fn with_all_outcomes() -> Self {
        let [completed, blocked, interrupted, unfinished] = [1, 3, 25, 26].map(|hour| RunFixture(hour, "a"));
        let (failed, timeout, project) = (RunFixture(2, "b"), RunFixture(4, "b"), Self::new());
        let error = |kind, message| json!({"error": {"type": kind, "message": message}});
        let links =
            json!({"executed": false, "output": {"is_error": false}, "security_event_ids": [blocked.decision_id()]});
        let a = [
            blocked.started(json!({})),
            completed.started(json!({"input": {"n": 1}, "novel": {"deep": [1]}})),
            completed.ended("completed", 10.0, json!({"also_novel": true})),
            blocked.ended("blocked", 30.0, links),
            unfinished.started(json!({})),
            interrupted.started(json!({})),
            interrupted.ended("interrupted", 50.0, error("KeyboardInterrupt", "")),
        ];
        let b = [
            failed.started(json!({})),
            failed.ended("failed", 20.0, error("ValueError", "bad: very")),
            timeout.started(json!({})),
            timeout.ended("timeout", 40.0, json!({})),
        ];
        project.append("audit/a.jsonl", a).append("audit/b.jsonl", b);
        project.append("audit/security.jsonl", [blocked.block(json!({}))]);
        project
    }

    /// Runs of the tool `t` that are `completed`, `input_required` and `unknown`, at hours 1 to 3.
    pub fn with_neutral_outcomes() -> Self {
        let endings = [
            ("completed", json!({})),
            ("completed", json!({"result_type": "input_required", "novel": {"question": "Proceed?"}})),
            ("failed", json!({"error": {"type": "OutcomeUnknown", "message": "the reply is not JSON"}})),
        ];
        let project = Self::new();
        for (hour, (event, fields)) in (1..).zip(endings) {
            let run = RunFixture(hour, "t");
            project.append("audit/t.jsonl", [run.started(json!({})), run.ended(event, 1.0, fields)]);
        }
        project
    }

    /// One completed run of the tool `t`, with the raw JSON `input` as its arguments.
    pub fn with_input(input: &str) -> Self {
        let (run, project) = (RunFixture(1, "t"), Self::new());
        let started = run.started(json!({"input": "INPUT"})).to_string().replace("\"INPUT\"", input);
        project.append("audit/t.jsonl", [started, run.ended("completed", 1.0, json!({})).to_string()]);
        project
    }

    /// `count` completed runs, one microsecond apart, in reverse time order.
    pub fn with_runs(count: u32) -> Self {
        let (run, project) = (RunFixture(1, "t"), Self::new());
        let pair = format!("{}\n{}", run.started(json!({})), run.ended("completed", 1.0, json!({})));
        let at =
            |micros| pair.replace("000000Z", &format!("{micros:06}Z")).replace(":00+", &format!(":00.{micros:06}+"));
        project.append("audit/t.jsonl", (0..count).rev().map(at));
        project
    }

    /// Adds the run of hour 9, with [`MARKUP`] in every free field of all five kinds of record.
    pub fn with_markup(self) -> Self {
        let (run, digest, text) = (RunFixture(9, MARKUP), "ab".repeat(32), MARKUP);
        let started = run.started(json!({
            "interface": text, "input": {text: text}, "client": {"name": text, "version": text}, "request_id": text,
            "source_reference": format!("@{text}"), "protocol_version": text, text: text,
            "actor": {"id": format!("{text} id"), "type": text, "role": text}, "server": {"name": text, "version": text},
        }));
        let ended = run.ended(
            "blocked",
            5.0,
            json!({
                "error": {"type": text, "message": text}, "executed": false, "artifacts": {"text_log_path": text},
                "security_event_ids": [run.decision_id()],
            }),
        );
        let block = json!({"stage": text, "risk_type": text, "source_path": text, "findings": [{"type": text}]});
        let snapshot = json!({
            "created_at": run.time(0), "original_path": text, "original_name": text, "snapshot_path": text,
            "sha256": digest, "sha256_prefix": digest[..8], "size_bytes": 1, "reused": false,
        });
        let checkpoint =
            json!({"timestamp": run.time(1), "step": text, "event": "failed", "duration_ms": 1, "error_type": text});
        let span = json!({
            "schema_version": 1, "name": text, "process_id": 1, "trace_id": digest[..32], "span_id": digest[..16],
            "parent_span_id": null, "kind": text, "status": text, "duration_ms": 1,
            "start_time_unix_nano": 1_788_080_400_000_000_000_u64, "end_time_unix_nano": 1_788_080_400_001_000_000_u64,
            "attributes": {"statamcp.run_id": run.id(), text: text},
        });
        let ledger = if cfg!(unix) { "audit/<img src=x onerror=alert(2)>.jsonl" } else { "audit/img.jsonl" };
        self.append(ledger, [started, ended, json!({text: text})]).append("audit/security.jsonl", [run.block(block)]);
        self.append("snapshot/metadata.jsonl", [run.record(snapshot, json!({}))]);
        self.append("debug/checkpoints.jsonl", [run.record(checkpoint, json!({}))])
            .append("debug/traces.jsonl", [span]);
        self
    }
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}
