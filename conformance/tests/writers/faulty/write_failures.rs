//! Faults that appear when a write fails after its file has opened, or is cut short, and what a refused step leaves.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde_json::{Value, json};

use crate::reference::disk::{self, append, store};
use crate::reference::json::to_text;
use crate::reference::{OpenRun, Reply, Step, Writer};

/// Reports a file that cannot be opened, but not a failed write, if `is_faulty`.
fn ignore_write_error(is_faulty: bool, path: &Path, line: &[u8]) -> io::Result<()> {
    disk::open(path)?;
    append(path, line).or_else(|error| if is_faulty { Ok(()) } else { Err(error) })
}

/// Calls `write` once for the step `op`, and ignores the count that it returns.
fn ignore_short_write(step: &Step, path: &Path, line: &[u8], op: &str) -> io::Result<()> {
    if step.request["op"] == op { disk::open(path)?.write(line).map(drop) } else { append(path, line) }
}

/// Keeps the unwritten bytes of the step `op`, and writes them before the file's next line, as a buffered stream does.
fn flush_later(step: &Step, path: &Path, line: &[u8], op: &str) -> io::Result<()> {
    let key = path.to_string_lossy();
    let pending = step.root_state().replace_value(&key, Value::Null);
    let bytes = [pending.as_str().unwrap_or_default().as_bytes(), line].concat();
    let mut file = disk::open(path)?;
    let length = file.metadata()?.len();
    file.write_all(&bytes).inspect_err(|_| {
        let written_count = file.metadata().map_or(0, |metadata| metadata.len() - length) as usize;
        if step.request["op"] == op {
            step.root_state().replace_value(&key, json!(String::from_utf8_lossy(&bytes[written_count..])));
        }
    })
}

/// Applies `modify` to the call if its step `op` is refused.
fn modify_on_refusal(writer: &Writer, request: Value, op: &str, modify: fn(&mut OpenRun, &Value)) -> Reply {
    writer.handle_request(&request).inspect_err(|_| {
        if let Some(run) = writer.runs().get_mut(&to_text(&request["call"])).filter(|_| request["op"] == op) {
            modify(run, &request);
        }
    })
}

/// Writes a new object in place with `write`, and leaves whatever that wrote.
fn store_in_place(path: &Path, bytes: &[u8], write: fn(fs::File, &[u8]) -> io::Result<()>) -> io::Result<bool> {
    let lock = disk::open(&path.ancestors().nth(2).unwrap_or(path).join(".store"))?;
    lock.lock()?;
    if path.exists() { store(path, bytes) } else { write(disk::open(path)?, bytes).map(|()| false) }
}

mutants! {
    STARTED_FIRST {
        "start-write-ignored" "checks `open` but not `write`" {
            append: |s, path, line| ignore_write_error(s.request["op"] == "start", path, line)
        }
        "start-short-write" "ignores the count that `write` returns" {
            append: |s, path, line| ignore_short_write(s, path, line, "start")
        }
        "flush-error-dropped" "lets a buffered writer flush when it is dropped" {
            append: |_, path, line| BufWriter::new(disk::open(path)?).write_all(line)
        }
        "last-block-unchecked" "checks every block of a long line but the last" {
            append: |_, path, line| match line.split_at(line.len() / 8192 * 8192) {
                ([], _) => append(path, line),
                (head, tail) => append(path, head).and_then(|()| disk::open(path).map(|mut file| drop(file.write_all(tail)))),
            }
        }
        "audit-disabled-after-failures" "stops auditing a ledger after three failures" {
            append: |s, path, line| append(path, line).or_else(|error| match s.root_state().increment("failures") {
                ..=3 => Err(error),
                _ => Ok(()),
            })
        }
        "refused-start-flushed-later" "keeps a refused `started` in its buffer" reported_as RUN_PAIR {
            append: |s, path, line| flush_later(s, path, line, "start")
        }
        "refused-start-completed-later" "writes the rest of a line that was cut short" reported_as RUN_PAIR {
            append: |s, path, line| flush_later(s, path, line, if s.root_state().increment("lines") == 3 { "start" } else { "" })
        }
        "refused-start-dumped" "saves the raw request when its write fails" reported_as REDACT_KEYS {
            append: |s, path, line| append(path, line).inspect_err(|_| {
                drop(fs::write(s.root.join("failed.log"), s.request.to_string()));
            })
        }
    }
    WRITTEN_ON_RETURN {
        "warning-write-ignored" "treats a warning as best effort" {
            append: |s, path, line| ignore_write_error(s.request["decision"] == "warning", path, line)
        }
        "block-write-ignored" "ignores a failed write, because the call is blocked anyway" {
            append: |s, path, line| ignore_write_error(s.request["decision"] == "blocked", path, line)
        }
        "metadata-write-ignored" "checks only the write of the object" {
            append: |s, path, line| ignore_write_error(s.request["op"] == "snapshot", path, line)
        }
        "finish-write-ignored" "ignores a failed write, because the tool has run anyway" {
            append: |s, path, line| ignore_write_error(s.request["op"] == "finish", path, line)
        }
        "interrupt-write-ignored" "ignores a failed write in its signal handler" {
            append: |s, path, line| ignore_write_error(s.request["outcome"] == "interrupted", path, line)
        }
        "security-short-write" "ignores the count that `write` returns for a decision" {
            append: |s, path, line| ignore_short_write(s, path, line, "security")
        }
        "metadata-short-write" "ignores the count that `write` returns for a snapshot record" {
            append: |s, path, line| ignore_short_write(s, path, line, "snapshot")
        }
        "finish-short-write" "ignores the count that `write` returns for a terminal event" {
            append: |s, path, line| ignore_short_write(s, path, line, "finish")
        }
        "rollback-removes-shared-object" "deletes the object when its record fails, even a reused one" reported_as APPEND_ONLY {
            append: |s, path, line| append(path, line).inspect_err(|_| if s.request["op"] == "snapshot" {
                drop(fs::remove_dir_all(s.root.join("snapshot/objects")));
            })
        }
    }
    RUN_PAIR {
        "terminal-flushed-and-repeated" "keeps a refused terminal event in its buffer, and writes another on a retry" {
            append: |s, path, line| flush_later(s, path, line, "finish")
        }
        "repeated-finish-skipped" "marks a call as finished before its write" reported_as WRITTEN_ON_RETURN {
            append: |s, path, line| match s.request["op"] == "finish" && s.root_state().increment(&s.run.id) > 1 {
                true => Ok(()),
                false => append(path, line),
            }
        }
        "refused-start-drops-calls" "resets its table of calls when a `start` fails" {
            handle: |w, request| w.handle_request(&request).inspect_err(|_| if request["tool"] == "echo" { w.runs().clear() })
        }
    }
    SECURITY_LINKS {
        "refused-decision-linked" "lists an id before its record is written" {
            handle: |w, r| modify_on_refusal(w, r, "security", |run, _| run.security_ids.push(format!("sec_{}_99", run.id)))
        }
        "refused-decision-flushed-later" "keeps a refused decision in its buffer" reported_as SECURITY_RECORD {
            append: |s, path, line| flush_later(s, path, line, "security")
        }
        "refusal-pops-earlier-link" "rolls back an id that it never added" reported_as SECURITY_ID {
            handle: |w, r| modify_on_refusal(w, r, "security", |run, _| drop(run.security_ids.pop()))
        }
        "refused-finish-drains-links" "moves the ids out of the run before its write" {
            handle: |w, r| modify_on_refusal(w, r, "finish", |run, _| run.security_ids.clear())
        }
    }
    OUTCOME_BLOCKED {
        "refused-block-counted" "marks the run as blocked before its record is written" {
            handle: |w, r| modify_on_refusal(w, r, "security", |run, request| run.decisions.push(request.clone()))
        }
    }
    SNAPSHOT_ARTIFACTS {
        "artifacts-before-record" "links the snapshot once its object is stored" {
            append: |s, path, line| append(path, line).inspect_err(|_| if s.request["op"] == "snapshot" {
                s.root_state().replace_value(&s.run.id, json!({"snapshot_reused": false}));
            }),
            terminal: |s, r| if let artifacts @ Value::Object(_) = s.root_state().get(&s.run.id) { r["artifacts"] = artifacts }
        }
        "refused-snapshot-flushed-later" "keeps a refused snapshot record in its buffer" reported_as SNAPSHOT_RECORD {
            append: |s, path, line| flush_later(s, path, line, "snapshot")
        }
    }
    SNAPSHOT_BYTES {
        "object-short-write" "ignores the count that `write` returns for an object" {
            store: |_, path, bytes| store_in_place(path, bytes, |mut file, bytes| file.write(bytes).map(drop))
        }
        "object-flush-error-dropped" "lets the buffer of an object flush when it is dropped" {
            store: |_, path, bytes| store_in_place(path, bytes, |file, bytes| BufWriter::new(file).write_all(bytes))
        }
        "failed-object-remembered" "caches a digest before its object is stored" {
            store: |s, path, bytes| match s.root_state().replace_value(&path.to_string_lossy(), json!(true)) {
                Value::Bool(true) if !path.exists() => Ok(true),
                _ => store(path, bytes),
            }
        }
    }
    SNAPSHOT_ATOMIC {
        "partial-object-left" "writes an object in place, and leaves it after a failure" {
            store: |_, path, bytes| store_in_place(path, bytes, |mut file, bytes| file.write_all(bytes))
        }
    }
    TERMINAL_RETRIED {
        "refused-finish-drops-call" "removes the call from its table before the write" {
            handle: |w, request| w.handle_request(&request).inspect_err(|_| if request["op"] == "finish" {
                w.runs().remove(&to_text(&request["call"]));
            })
        }
    }
    TORN_LINE {
        "own-fragment-unnoticed" "checks for a torn line unless it wrote last itself" {
            append: |s, path, line| {
                let (key, mut file) = (path.to_string_lossy(), disk::open(path)?);
                let is_own_end = s.root_state().get(&key) == file.metadata()?.len();
                let result = if is_own_end { file.write_all(line) } else { append(path, line) };
                s.root_state().replace_value(&key, json!(file.metadata()?.len()));
                result
            }
        }
    }
}
