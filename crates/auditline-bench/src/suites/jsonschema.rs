//! The peer of `check`: the jsonschema crate on all cores, over the tool ledgers alone, with a
//! schema that is smaller than the published one.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;
use std::sync::Mutex;
use std::thread;

use anyhow::{Result, ensure};
use jsonschema::Validator;
use serde_json::{Value, json};

use crate::evidence::list_tool_ledgers;

const CHUNK_BYTES: u64 = 4 << 20;

fn build_minimal_schema() -> Value {
    let type_schema = |kind: &str| json!({"type": kind});
    let event = |event: Value, required: &[&str], mut properties: Value| {
        properties["event"] = event;
        properties["schema_version"] = json!({"const": 1});
        properties["tool"] = type_schema("string");
        properties["run_id"] = json!({"type": "string", "pattern": "^[0-9]{8}T[0-9]{12}Z_[0-9a-f]{16}$"});
        properties["timestamp"] = json!({
            "type": "string",
            "pattern": "^[0-9]{4}(-[0-9]{2}){2}T[0-9]{2}(:[0-9]{2}){2}([.][0-9]+)?(Z|[+]00:00)$",
        });
        let required = [&["event", "schema_version", "tool", "run_id", "timestamp"], required].concat();
        json!({"type": "object", "required": required, "properties": properties})
    };
    let started = json!({
        "interface": type_schema("string"), "source_reference": type_schema("string"), "input": type_schema("object"),
        "client": type_schema("object"), "protocol_version": type_schema("string"), "request_id": type_schema("string"),
    });
    let terminal = json!({
        "duration_ms": type_schema("number"), "artifacts": type_schema("object"),
        "output": type_schema("object"), "error": type_schema("object"),
        "security_event_ids": {"type": "array", "items": type_schema("string")}, "executed": type_schema("boolean"),
    });
    let terminal_events = ["completed", "failed", "interrupted", "blocked", "timeout"];
    json!({"oneOf": [
        event(json!({"const": "started"}), &["interface", "source_reference", "input"], started),
        event(json!({"enum": terminal_events}), &["duration_ms"], terminal),
    ]})
}

/// Fails unless every line of the tool ledgers under a root is valid.
pub fn validate(arguments: &[String]) -> Result<()> {
    let validator = jsonschema::draft202012::new(&build_minimal_schema())?;
    let mut chunks = Vec::new();
    for path in list_tool_ledgers(Path::new(&arguments[0])) {
        let starts = (0..path.metadata()?.len()).step_by(CHUNK_BYTES as usize);
        chunks.extend(starts.map(|start| (path.clone(), start)));
    }
    let chunks = Mutex::new(chunks);
    let next = || chunks.lock().expect("no thread panics").pop();
    let work = || std::iter::from_fn(next).try_for_each(|(path, start)| validate_chunk(&validator, &path, start));
    let thread_count = thread::available_parallelism()?.get();
    thread::scope(|scope| {
        let threads: Vec<_> = (0..thread_count).map(|_| scope.spawn(work)).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("no thread panics"))
    })
}

/// Validates the lines that begin after `start`, up to and including the chunk's end.
fn validate_chunk(validator: &Validator, path: &Path, start: u64) -> Result<()> {
    let mut file = BufReader::with_capacity(128 << 10, File::open(path)?);
    let mut offset = file.seek(SeekFrom::Start(start))?;
    if start > 0 {
        offset += file.skip_until(b'\n')? as u64;
    }
    let mut line = Vec::new();
    while offset <= start + CHUNK_BYTES && file.read_until(b'\n', &mut line)? > 0 {
        ensure!(validator.is_valid(&serde_json::from_slice(&line)?), "{} has an invalid record", path.display());
        offset += line.len() as u64;
        line.clear();
    }
    Ok(())
}
