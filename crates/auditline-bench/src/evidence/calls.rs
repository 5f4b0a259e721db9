//! Generates overlapping tool calls and their records.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use auditline::{Digest, RunId, SecurityId, Timestamp, layout};
use serde_json::{Value, json};

use super::files::TreeWriter;
use super::shape::Shape;

const MAX_OPEN_CALLS: usize = 8;
pub const FIRST_MICROS: i64 = 1_790_000_000_000_000;
pub const WORDS: &[&str] = &[
    "firm", "sales", "county", "wave", "weight", "probit", "sample", "lagged", "tenure", "export", "工资", "样本",
    "模型", "höhe", "prêt",
];
const STEPS: &[&str] = &["prepare", "validate", "snapshot", "process", "finalize", "execution", "format"];

struct OpenCall {
    id: RunId,
    tool: String,
    source: String,
}

struct TreeGenerator {
    files: TreeWriter,
    shape: Shape,
    rng: fastrand::Rng,
    micros: i64,
    stored_variants: HashSet<u32>,
}

pub fn write_tree(root: &Path, shape: Shape, runs: u64, seed: u64) -> io::Result<()> {
    let (files, rng) = (TreeWriter::create(root, shape, seed)?, fastrand::Rng::with_seed(seed));
    let mut generator = TreeGenerator { files, shape, rng, micros: FIRST_MICROS, stored_variants: HashSet::new() };
    let mut open_calls = Vec::new();
    for number in 0..runs {
        let call = generator.write_started(number)?;
        open_calls.extend((shape != Shape::Unfinished).then_some(call));
        if open_calls.len() > MAX_OPEN_CALLS {
            let call = open_calls.swap_remove(generator.rng.usize(..open_calls.len()));
            generator.write_terminal(&call)?;
        }
    }
    open_calls.iter().try_for_each(|call| generator.write_terminal(call))?;
    generator.files.flush()
}

impl TreeGenerator {
    fn advance_clock(&mut self) -> Timestamp {
        self.micros += self.rng.i64(1..2_000_000);
        Timestamp::from_unix_micros(self.micros).expect("no benchmark reaches the year 10000")
    }

    fn format_timestamp(&self, time: Timestamp) -> String {
        if self.shape == Shape::Foreign { time.to_string().replace("+00:00", "Z") } else { time.to_string() }
    }

    fn pick_word(&mut self) -> &'static str {
        WORDS[self.rng.usize(..WORDS.len())]
    }

    fn append(&mut self, file: &str, call: &OpenCall, mut record: Value) -> io::Result<()> {
        (record["run_id"], record["tool"]) = (json!(call.id), json!(call.tool));
        self.files.append(file, record)
    }

    fn write_started(&mut self, number: u64) -> io::Result<OpenCall> {
        let tool = match (self.shape, self.rng.u8(..10)) {
            (Shape::Ledgers, _) => format!("tool_{}", self.rng.u16(..5000)),
            (Shape::Foreign, _) if self.rng.bool() => format!("tool_{}", self.rng.u8(..196)),
            (Shape::Objects, _) | (_, 0..5) => "stata_do".into(),
            (_, 5..7) => "get_data_info".into(),
            (_, 7..9) => "read_log".into(),
            _ => "help".into(),
        };
        let stem = format!("/project/{}/{}_{}", self.pick_word(), self.pick_word(), self.rng.u8(..50));
        let (source, mut input) = match tool.as_str() {
            "stata_do" => {
                (stem.clone() + ".do", json!({"dofile_path": stem + ".do", "is_replace_log": true, "timeout": 60.5}))
            }
            "get_data_info" => {
                let variables = [self.pick_word(), self.pick_word(), self.pick_word()];
                (
                    stem.clone() + ".dta",
                    json!({"data_path": stem + ".dta", "encoding": "utf-8", "vars_list": variables}),
                )
            }
            "read_log" => (stem.clone() + ".log", json!({"file_path": stem + ".log", "lines": self.rng.u16(..900)})),
            _ => (tool.clone(), json!({"cmd": self.pick_word(), "token": "[REDACTED]"})),
        };
        if self.shape == Shape::Wide {
            input["records"] = (0..self.rng.u8(5..100)).map(|_| self.generate_row()).collect();
        }
        let call = OpenCall { id: RunId::new(self.advance_clock(), self.rng.u64(..)), tool, source };
        let record = json!({
            "event": "started", "timestamp": self.format_timestamp(call.id.started_at()), "interface": "mcp",
            "source_reference": call.source, "input": input, "client": {"name": "bench-client", "version": "2.1"},
            "protocol_version": "2026-07-28", "request_id": number.to_string(),
        });
        self.append(&format!("audit/{}.jsonl", call.tool), &call, record)?;
        Ok(call)
    }

    fn generate_row(&mut self) -> Value {
        let words: Vec<_> = (0..20).map(|_| self.pick_word()).collect();
        json!({"n": self.rng.u32(..), "comment": format!("\"{}\"\n", words.join(" ")), "weight": self.rng.f64()})
    }

    fn write_terminal(&mut self, call: &OpenCall) -> io::Result<()> {
        let now = self.advance_clock();
        let mut record = match self.rng.u8(..100) {
            0 => json!({"event": "interrupted", "error": {"type": "KeyboardInterrupt", "message": ""}}),
            1..8 => json!({"event": "failed", "error": {"type": "RuntimeError", "message": "r(601) file not found"}}),
            8..12 => {
                let id = self.write_block_decision(call, now)?;
                json!({"event": "blocked", "output": {"is_error": false}, "security_event_ids": [id]})
            }
            _ => json!({"event": "completed", "output": {"is_error": false}}),
        };
        let is_executed = record["event"] != "blocked";
        record["executed"] = is_executed.into();
        record["timestamp"] = self.format_timestamp(now).into();
        record["duration_ms"] = ((now.unix_micros() - call.id.started_at().unix_micros()) as f64 / 1e3).into();
        if is_executed && call.tool == "stata_do" {
            record["artifacts"] = self.write_snapshot(call)?;
        }
        if self.shape == Shape::Debug {
            self.write_debug_records(call)?;
        }
        self.append(&format!("audit/{}.jsonl", call.tool), call, record)
    }

    fn write_block_decision(&mut self, call: &OpenCall, now: Timestamp) -> io::Result<SecurityId> {
        let id = SecurityId::new(call.id, 1);
        let record = json!({
            "security_event_id": id, "timestamp": self.format_timestamp(now), "decision": "blocked", "executed": false,
            "stage": "guard", "risk_type": "dangerous_command", "source_path": call.source,
            "findings": [{"line": self.rng.u8(1..), "type": "command"}],
        });
        self.append(layout::SECURITY_LEDGER, call, record).map(|()| id)
    }

    fn write_snapshot(&mut self, call: &OpenCall) -> io::Result<Value> {
        let variant = if self.shape == Shape::Objects { self.rng.u32(..) } else { self.rng.u32(..1000) };
        let source = format!("use survey, clear\nsummarize sales if firm > {variant}\n");
        let digest = Digest::from_bytes(source.as_bytes());
        let name = format!("{}/{digest}{}", layout::OBJECTS_DIR, layout::OBJECT_SUFFIX);
        let reused = !self.stored_variants.insert(variant);
        if !reused {
            self.files.write_object(&name, source.as_bytes())?;
        }
        let path = format!("/project/{}/{name}", layout::DEFAULT_ROOT);
        let record = json!({
            "created_at": self.format_timestamp(call.id.started_at()), "original_path": call.source,
            "original_name": call.source.rsplit('/').next(), "snapshot_path": path, "sha256": digest,
            "sha256_prefix": digest.prefix(), "size_bytes": source.len(), "reused": reused,
        });
        self.append(layout::SNAPSHOT_LEDGER, call, record)?;
        Ok(json!({"snapshot_path": path, "snapshot_sha256": digest, "snapshot_reused": reused}))
    }

    fn write_debug_records(&mut self, call: &OpenCall) -> io::Result<()> {
        let (trace, parent) = (format!("{:032x}", self.rng.u128(..)), format!("{:016x}", self.rng.u64(..)));
        let nanos = call.id.started_at().unix_micros() * 1000;
        let span = |name: &str, id: &str, parent: Option<&str>| {
            json!({
                "name": name, "process_id": 4100, "trace_id": trace, "span_id": id, "parent_span_id": parent,
                "kind": if parent.is_some() { "INTERNAL" } else { "SERVER" }, "status": "UNSET", "duration_ms": 0.731,
                "start_time_unix_nano": nanos, "end_time_unix_nano": nanos + 731_000,
                "attributes": {"statamcp.run_id": call.id, "statamcp.tool.name": call.tool},
            })
        };
        for step in STEPS {
            let (step, id) = (format!("{}.{step}", call.tool), format!("{:016x}", self.rng.u64(..)));
            let timestamp = self.format_timestamp(call.id.started_at());
            let mut checkpoint =
                json!({"step": step, "event": "started", "timestamp": timestamp, "trace_id": trace, "span_id": id});
            self.append(layout::CHECKPOINTS, call, checkpoint.clone())?;
            (checkpoint["event"], checkpoint["duration_ms"]) = ("completed".into(), 0.731.into());
            self.append(layout::CHECKPOINTS, call, checkpoint)?;
            self.files.append(layout::TRACES, span(&step, &id, Some(&parent)))?;
        }
        self.files.append(layout::TRACES, span(&format!("tools/call {}", call.tool), &parent, None))
    }
}
