//! Faults that appear only above a size or a count.

use std::io;
use std::path::Path;

use serde_json::{Value, json};

use super::files::rotate_and_append;
use super::runs::evict_above_limit;
use crate::edit::{map_lists, map_strings, take_chars, update_field, update_list};
use crate::handles::{append_cached, close_at_open, is_same_file};
use crate::reference::disk::{self, append, store};
use crate::reference::json::{to_text, walk};
use crate::reference::system::generate_random;
use crate::reference::{Reply, Step, Writer};

fn truncate_text(record: &mut Value, pointer: &str, max_count: usize) {
    if let Some(text) = record.pointer_mut(pointer) {
        *text = take_chars(&to_text(text), max_count).into();
    }
}

fn truncate_keys(record: &mut Value, key: &str, max_count: usize) {
    if let Some(Value::Object(fields)) = record.get_mut(key) {
        *fields = std::mem::take(fields).into_iter().take(max_count).collect();
    }
}

/// Returns the number of `key` among the distinct keys since `open`, from 1.
fn get_ordinal(step: &Step, key: &str) -> u64 {
    step.root_state().get(key).as_u64().unwrap_or_else(|| {
        let ordinal = step.root_state().increment("ordinal");
        step.root_state().replace_value(key, json!(ordinal));
        ordinal
    })
}

fn refuse_if(is_refused: bool, writer: &Writer, request: &Value) -> Reply {
    if is_refused { Err(io::Error::other("over the limit")) } else { writer.handle_request(request) }
}

/// Appends, and never closes one handle for each step `op`.
fn leak_handle(step: &Step, path: &Path, line: &[u8], op: &str) -> io::Result<()> {
    if step.request["op"] == op {
        std::mem::forget(disk::open(path)?);
    }
    append(path, line)
}

mutants! {
    RUN_PAIR {
        "evicts-past-1024" "keeps 1,024 open calls" { handle: |w, r| evict_above_limit(w, r, 1024) }
        "evicts-past-4096" "keeps 4,096 open calls" { handle: |w, r| evict_above_limit(w, r, 4096) }
        "evicts-past-5000" "keeps 5,000 open calls" { handle: |w, r| evict_above_limit(w, r, 5000) }
        "evicts-after-a-day" "drops the calls that are open for over a day when another starts" {
            handle: |w, r| {
                let is_kept = |started_us| r["op"] != "start" || r["now_us"].as_i64() < Some(started_us + 86_400_000_000);
                w.runs().retain(|_, run| is_kept(run.started_us));
                w.handle_request(&r)
            }
        }
        "refuses-past-1000" "refuses a call while 1,000 are open" {
            handle: |w, r| { let is_full = w.runs().len() >= 1000; refuse_if(is_full && r["op"] == "start", w, &r) }
        }
        "id-counter-of-12-bits" "has a counter that wraps within one instant" reported_as RUN_ID_UNIQUE {
            id_digits: |s| {
                let base = s.root_state().get_or_insert("base", json!(generate_random() >> 12));
                format!("{:013x}{:03x}", base.as_u64().unwrap_or_default(), s.root_state().increment("id") % 4096)
            }
        }
        "leaks-handle-per-call" "never closes the file of a terminal event" {
            append: |s, path, line| leak_handle(s, path, line, "finish")
        }
    }
    TOOL_LEDGER {
        "refuses-past-1024-tools" "has a table of 1,024 ledgers" {
            append: |s, path, line| match get_ordinal(s, &s.run.tool) {
                ..=1024 => append(path, line),
                _ => Err(io::Error::other("too many tools")),
            }
        }
        "evicted-ledger-truncated" "keeps 256 ledgers open, and reopens one with `w`" reported_as APPEND_ONLY {
            append: |s, path, line| {
                if get_ordinal(s, &s.run.tool) + 256 < s.root_state().get("ordinal").as_u64().unwrap_or_default() {
                    disk::open(path)?.set_len(0)?;
                }
                append(path, line)
            }
        }
        "refuses-past-64-roots" "keeps the state of every root in a table of 64" {
            handle: |w, r| refuse_if(r["op"] == "open" && w.process_state.increment("roots") > 64, w, &r)
        }
    }
    OPEN_FILES {
        "keeps-every-ledger-open" "has a cache of handles with no limit" {
            handle: close_at_open,
            append: |_, path, line| append_cached(path, line, usize::MAX, is_same_file)
        }
    }
    APPEND_ONLY {
        "rotates-at-100-mib" "keeps the default of a rotating logger" {
            append: |_, path, line| rotate_and_append(path, line, 100 << 20)
        }
        "rotates-security-at-10-mib" "rotates only the security ledger" {
            append: |s, path, line| rotate_and_append(path, line, if s.request["op"] == "security" { 10 << 20 } else { u64::MAX })
        }
        "edits-start-of-large-ledger" "updates a counter in the first line of a large ledger" {
            append: |_, path, line| {
                if path.metadata().is_ok_and(|file| file.len() > 1 << 20) {
                    io::Write::write_all(&mut std::fs::OpenOptions::new().write(true).open(path)?, b" ")?;
                }
                append(path, line)
            }
        }
    }
    INPUT {
        "keys-truncated-at-10000" "caps objects" { started: |_, r| truncate_keys(r, "input", 10_000) }
        "lists-truncated-at-100000" "caps lists at a high limit" {
            started: |_, r| map_lists(&mut r["input"], |l| l.truncate(100_000))
        }
        "key-truncated-at-64-kib" "caps the length of a key" {
            started: |_, r| walk(&mut r["input"], &|value| if let Value::Object(fields) = value {
                *fields = std::mem::take(fields).into_iter().map(|(key, item)| (take_chars(&key, 65_536), item)).collect();
            })
        }
        "text-truncated-at-10-mib" "caps strings at a very high limit" {
            started: |_, r| map_strings(&mut r["input"], |text| text[..text.floor_char_boundary(10 << 20)].into())
        }
        "depth-truncated-at-512" "stops copying at a depth of 512" {
            started: |_, r| r.pointer_mut(&format!("/input{}", "/a".repeat(512))).map_or((), |deep| *deep = json!("…"))
        }
        "depth-truncated-at-256" "counts the depth in one byte" {
            started: |_, r| r.pointer_mut(&format!("/input{}", "/a".repeat(256))).map_or((), |deep| *deep = json!("…"))
        }
    }
    SOURCE_REFERENCE {
        "source-truncated-at-64-kib" "caps the reference" { started: |_, r| truncate_text(r, "/source_reference", 65_536) }
    }
    OPTIONAL_VALUES {
        "request-id-truncated" "caps the request id" { started: |_, r| truncate_text(r, "/request_id", 65_536) }
        "client-name-truncated" "caps the client's name" { started: |_, r| truncate_text(r, "/client/name", 65_536) }
        "client-keys-truncated" "caps the client's keys" { started: |_, r| truncate_keys(r, "client", 1024) }
        "error-truncated-at-1-mib" "caps a message at a high limit" { terminal: |_, r| truncate_text(r, "/error/message", 1 << 20) }
        "error-type-truncated" "caps the type of an error" { terminal: |_, r| truncate_text(r, "/error/type", 65_536) }
        "artifact-truncated" "caps an artifact's path" { terminal: |_, r| truncate_text(r, "/artifacts/text_log_path", 65_536) }
    }
    OPTIONAL_WRITTEN {
        "artifact-keys-truncated" "keeps 1,024 artifacts" { terminal: |_, r| truncate_keys(r, "artifacts", 1024) }
    }
    SECURITY_RECORD {
        "stage-truncated" "caps the stage" { security: |_, r| truncate_text(r, "/stage", 65_536) }
        "finding-line-in-32-bits" "keeps a line number in 32 bits" reported_as SECURITY_FINDINGS {
            security: |_, r| update_list(r, "findings", |findings| for finding in findings {
                update_field(finding, "line", |line| to_text(line).parse::<u64>().unwrap_or_default() as u32);
            })
        }
        "leaks-handle-per-decision" "never closes the security ledger" {
            append: |s, path, line| leak_handle(s, path, line, "security")
        }
    }
    SECURITY_LINKS {
        "links-capped-at-1024" "lists at most 1,024 ids" { terminal: |_, r| update_list(r, "security_event_ids", |l| l.truncate(1024)) }
        "sequence-wraps-at-1000" "keeps three digits" reported_as SECURITY_ID {
            security_id: |s| format!("sec_{}_{:03}", s.run.id, s.sequence() % 1000)
        }
    }
    SECURITY_FINDINGS {
        "findings-capped-at-10000" "keeps 10,000 findings" { security: |_, r| update_list(r, "findings", |l| l.truncate(10_000)) }
    }
    SNAPSHOT_BYTES {
        "first-16-mib" "caps snapshots at a high limit" {
            read_source: |_, path| std::fs::read(path).map(|mut bytes| { bytes.truncate(16 << 20); bytes })
        }
    }
    SNAPSHOT_RECORD {
        "leaks-handle-per-reuse" "never closes an object that it has compared" {
            store: |_, path, bytes| {
                let reused = store(path, bytes)?;
                if reused { std::mem::forget(disk::open(path)?) }
                Ok(reused)
            }
        }
    }
    SNAPSHOT_REUSE {
        "reuse-cache-of-256" "reports reuse only for the latest 256 digests" {
            store: |s, path, bytes| {
                let age = |ordinal| s.root_state().get("ordinal").as_u64().unwrap_or_default() - ordinal;
                Ok(store(path, bytes)? & (age(get_ordinal(s, &path.to_string_lossy())) < 256))
            }
        }
    }
    SNAPSHOT_DAMAGED {
        "object-checked-by-first-mib" "compares the size and the first MiB" {
            store: |_, path, bytes| match std::fs::read(path) {
                Ok(found) if found.len() == bytes.len() && found.iter().take(1 << 20).eq(bytes.iter().take(1 << 20)) => Ok(true),
                _ => store(path, bytes),
            }
        }
    }
}
