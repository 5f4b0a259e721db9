//! Generates the trail of several recorded servers.

use std::io;
use std::path::Path;

use auditline::{Digest, RunId, Timestamp};
use serde_json::{Value, json};

use super::calls::{FIRST_MICROS, WORDS};
use super::files::TreeWriter;
use super::shape::Shape;

const OPEN_SESSION_COUNT: usize = 20;
const MEAN_RUNS_PER_SESSION: u32 = 40;
const CLIENTS: [&str; 3] = ["claude-code", "cursor-vscode", "codex-mcp-client"];
const FILE_TOOLS: &[&str] = &["read_file", "read_file", "list_directory", "write_file"];
/// Each server's alias and tools.
const SERVERS: [(&str, &[&str]); 7] = [
    ("hr-files", FILE_TOOLS),
    ("wiki", FILE_TOOLS),
    ("source", FILE_TOOLS),
    ("git", &["git_status", "git_log", "git_commit"]),
    ("warehouse", &["read_query"]),
    ("web", &["fetch"]),
    ("memory", &["search_nodes"]),
];
/// Real source code, with its quotes, line feeds and long identifiers.
const SOURCE_CODE: &str = include_str!("calls.rs");

struct Session {
    id: String,
    actor: String,
    client: &'static str,
    server_index: usize,
}

fn create_session(rng: &mut fastrand::Rng) -> Session {
    let (id, actor) = (format!("{:016x}", rng.u64(..)), format!("analyst-{}", rng.u8(..50)));
    Session { id, actor, client: CLIENTS[rng.usize(..CLIENTS.len())], server_index: rng.usize(..SERVERS.len()) }
}

fn generate_input(tool: &str, rng: &mut fastrand::Rng) -> Value {
    let [directory, stem] = [(); 2].map(|()| WORDS[rng.usize(..WORDS.len())]);
    let path = format!("/srv/{directory}/{stem}_{}.csv", rng.u8(..50));
    match tool {
        "write_file" => {
            let lines = SOURCE_CODE.split_inclusive('\n').skip(rng.usize(..100)).take(rng.usize(1..80));
            json!({"path": path, "content": String::from_iter(lines)})
        }
        "read_query" => json!({"query": format!("SELECT * FROM \"{stem}\" WHERE id > {}", rng.u16(..))}),
        "fetch" => json!({"url": format!("https://docs.example.com{path}"), "max_length": 5000}),
        "search_nodes" => json!({"query": stem}),
        _ if tool.starts_with("git_") => json!({"repo_path": format!("/srv/{directory}")}),
        _ => json!({"path": path}),
    }
}

pub fn write_tree(root: &Path, shape: Shape, runs: u64, seed: u64) -> io::Result<()> {
    let (mut files, mut rng) = (TreeWriter::create(root, shape, seed)?, fastrand::Rng::with_seed(seed));
    let mut sessions = [(); OPEN_SESSION_COUNT].map(|()| create_session(&mut rng));
    let (to_time, mut micros) =
        (|micros| Timestamp::from_unix_micros(micros).expect("the year is below 10000"), FIRST_MICROS);
    for number in 0..runs {
        let session = &mut sessions[rng.usize(..OPEN_SESSION_COUNT)];
        if rng.u32(..MEAN_RUNS_PER_SESSION) == 0 {
            *session = create_session(&mut rng);
        }
        let (alias, tools) = SERVERS[session.server_index];
        let (tool, duration_micros) = (tools[rng.usize(..tools.len())], rng.i64(200..900_000));
        micros += rng.i64(1..4_000_000);
        let run_id = RunId::new(to_time(micros), rng.u64(..));
        let started = json!({
            "run_id": run_id, "event": "started", "tool": tool, "timestamp": run_id.started_at(), "interface": "mcp",
            "source_reference": tool, "input": generate_input(tool, &mut rng), "request_id": number.to_string(),
            "client": {"name": session.client, "version": "2.1.0"}, "protocol_version": "2025-11-25",
            "session_id": session.id, "actor": {"id": session.actor}, "definition_sha256": Digest::from_bytes(tool.as_bytes()),
            "server": {"alias": alias, "name": "mcp-server", "version": "0.6.2", "program": "npx"},
        });
        let is_error = rng.u8(..20) == 0;
        let mut terminal = json!({
            "run_id": run_id, "event": if is_error { "failed" } else { "completed" }, "tool": tool, "executed": true,
            "timestamp": to_time(micros + duration_micros), "duration_ms": duration_micros as f64 / 1e3,
            "output": {"is_error": is_error}, "response": {"parts": [{"type": "text", "size_bytes": rng.u16(..)}]},
        });
        if is_error {
            terminal["error"] =
                json!({"type": "ToolError", "message": "Access denied - path outside allowed directories"});
        }
        [started, terminal].into_iter().try_for_each(|record| files.append(&format!("audit/{tool}.jsonl"), record))?;
    }
    files.flush()
}
