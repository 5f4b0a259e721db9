//! Faults that appear when a ledger or a directory is deleted, moved or replaced.

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;

use serde_json::json;

use crate::handles::{append_cached, close_at_open, is_linked, is_same_file};
use crate::reference::Step;
use crate::reference::disk::{self, append};

/// Caches the handles of the steps in `ops`, for as long as `is_current` accepts them.
fn append_stale(
    step: &Step,
    path: &Path,
    line: &[u8],
    ops: &[&str],
    is_current: fn(&Metadata, Option<&Metadata>) -> bool,
) -> io::Result<()> {
    if ops.iter().any(|op| step.request["op"] == *op) {
        append_cached(path, line, 64, is_current)
    } else {
        append(path, line)
    }
}

const TOOL_OPS: &[&str] = &["start", "finish"];

fn is_same_size(held: &Metadata, named: Option<&Metadata>) -> bool {
    named.is_some_and(|named| named.len() == held.len())
}

mutants! {
    STARTED_FIRST {
        "handle-never-reopened" "keeps each ledger open" {
            append: |s, path, line| append_stale(s, path, line, TOOL_OPS, |_, _| true)
        }
        "handle-checked-by-links" "reopens a deleted ledger, but not a moved one" {
            append: |s, path, line| append_stale(s, path, line, TOOL_OPS, |held, _| is_linked(held))
        }
        "handle-checked-by-path" "reopens a ledger only if its path is gone" {
            append: |s, path, line| append_stale(s, path, line, TOOL_OPS, |_, named| named.is_some())
        }
        "handle-checked-by-size" "takes a file of equal size for the same file" {
            append: |s, path, line| append_stale(s, path, line, TOOL_OPS, is_same_size)
        }
        "handle-kept-if-path-gone" "compares inodes, and ignores a failed `stat`" {
            append: |s, path, line| {
                append_stale(s, path, line, TOOL_OPS, |held, named| named.is_none() || is_same_file(held, named))
            }
        }
    }
    WRITTEN_ON_RETURN {
        "security-never-reopened" "keeps the security ledger open" {
            append: |s, path, line| append_stale(s, path, line, &["security"], |_, _| true)
        }
        "metadata-checked-by-path" "reopens the snapshot ledger only if its path is gone" {
            append: |s, path, line| append_stale(s, path, line, &["snapshot"], |_, named| named.is_some())
        }
    }
    LEDGER_REOPENED {
        "handle-kept-for-call" "opens the ledger at `start`, and writes the terminal event to that handle" {
            handle: close_at_open,
            append: |s, path, line| append_cached(path, line, 64, |held, named| {
                s.request["op"] == "finish" || is_same_file(held, named)
            })
        }
        "directories-created-once" "refuses every step after its directory was deleted" {
            append: |s, path, line| {
                let directory = path.parent().unwrap_or(path);
                match s.root_state().get(&directory.to_string_lossy()).is_null() {
                    true => fs::create_dir_all(directory)?,
                    false => _ = directory.metadata()?,
                }
                s.root_state().replace_value(&directory.to_string_lossy(), json!(true));
                append(path, line)
            }
        }
        "refuses-shrunken-ledger" "refuses to append to a ledger that has become empty" {
            append: |s, path, line| {
                // The state is read before the size, or another thread's first append could fall between the two.
                let key = path.to_string_lossy();
                if s.root_state().get(&key) == true && disk::open(path)?.metadata()?.len() == 0 {
                    return Err(io::Error::other("the ledger was truncated"));
                }
                append(path, line).map(|()| drop(s.root_state().replace_value(&key, json!(true))))
            }
        }
    }
}
