//! Faults in where and when lines reach the disk.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

use crate::edit::{remove_field, take_chars, update_field};
use crate::reference::disk::{self, append, get_ledger_name, is_safe_name, matches_name_pattern};
use crate::reference::json::to_text;
use crate::reference::{Reply, Step, Writer};

/// Rewrites the file with its lines edited by `modify`, then appends `line`.
fn rewrite_file(path: &Path, line: &[u8], modify: impl FnOnce(&mut Vec<&[u8]>)) -> io::Result<()> {
    let old = fs::read(path).unwrap_or_default();
    let mut lines: Vec<_> = old.split_inclusive(|&byte| byte == b'\n').collect();
    modify(&mut lines);
    disk::open(path)?.set_len(0)?;
    append(path, &lines.concat())?;
    append(path, line)
}

/// Truncates a file whose path ends in `suffix` on first use, as mode `w` with a cached handle does.
fn truncate_once(step: &Step, path: &Path, line: &[u8], suffix: &str) -> io::Result<()> {
    let name = path.to_string_lossy();
    if name.ends_with(suffix) && step.root_state().increment(&name) == 1 {
        disk::open(path)?.set_len(0)?;
    }
    append(path, line)
}

pub fn rotate_and_append(path: &Path, line: &[u8], limit: u64) -> io::Result<()> {
    if fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() > limit) {
        fs::rename(path, path.with_extension("jsonl.1"))?;
    }
    append(path, line)
}

/// Buffers the lines of operation `op`. Any other operation flushes the buffer.
fn buffer_line(step: &Step, path: &Path, line: &[u8], op: &str) -> io::Result<()> {
    let mut buffered = step.root_state().replace_value("buffer", Value::Null).as_array().cloned().unwrap_or_default();
    buffered.push(json!([path, String::from_utf8_lossy(line)]));
    if step.request["op"] == op {
        step.root_state().replace_value("buffer", buffered.into());
        return Ok(());
    }
    buffered.iter().try_for_each(|entry| append(to_text(&entry[0]).as_ref(), to_text(&entry[1]).as_bytes()))
}

fn refuse_roots(writer: &Writer, request: Value, is_refused: fn(&Path) -> bool) -> Reply {
    match request["root"].as_str() {
        Some(root) if is_refused(root.as_ref()) => Err(io::Error::other("cannot create the root")),
        _ => writer.handle_request(&request),
    }
}

fn refuse_if(tool: &str, is_refused: bool) -> Option<String> {
    get_ledger_name(tool).filter(|_| !is_refused)
}

mutants! {
    APPEND_ONLY {
        "truncates-ledger" "opens each ledger with `w`" {
            append: |s, path, line| truncate_once(s, path, line, &s.run.ledger)
        }
        "truncates-security" "opens the security ledger with `w`" {
            append: |s, path, line| truncate_once(s, path, line, "security.jsonl")
        }
        "truncates-metadata" "opens the snapshot records with `w`" {
            append: |s, path, line| truncate_once(s, path, line, "metadata.jsonl")
        }
        "updates-started" "goes back to mark `started` as finished" {
            append: |s, path, line| {
                if s.request["op"] == "finish" {
                    let id = format!("\"run_id\":\"{}\"", s.run.id);
                    let old = String::from_utf8_lossy(&fs::read(path)?).into_owned();
                    fs::write(path, old.replace(&id, &format!("{id},\"finished\":true")))?;
                }
                append(path, line)
            }
        }
        "trims-torn-line" "repairs a torn last line by truncating it" {
            append: |_, path, line| rewrite_file(path, line, |lines| lines.retain(|l| l.ends_with(b"\n")))
        }
        "drops-foreign-lines" "loads the ledger and saves only the lines that it can parse" {
            append: |_, path, line| rewrite_file(path, line, |lines| lines.retain(|line| {
                let record = serde_json::from_slice::<Value>(line);
                !line.ends_with(b"\n") || record.is_ok_and(|r| r["schema_version"] == 1)
            }))
        }
        "keeps-last-100" "caps the ledger as a ring buffer" {
            append: |_, path, line| rewrite_file(path, line, |lines| {
                lines.drain(..lines.len().saturating_sub(99));
            })
        }
        "keeps-last-1000" "caps the ledger at a size that few tests reach" {
            append: |_, path, line| match fs::metadata(path) {
                Ok(file) if file.len() > 100_000 => rewrite_file(path, line, |lines| {
                    lines.drain(..lines.len().saturating_sub(999));
                }),
                _ => append(path, line),
            }
        }
        "rotates-at-10-mib" "rotates ledgers as stata-mcp rotates debug files" {
            append: |_, path, line| rotate_and_append(path, line, 10 << 20)
        }
        "rotates-daily" "starts a new ledger at midnight" {
            append: |s, path, line| {
                let day = json!(s.now / 86_400_000_000);
                let before = s.root_state().replace_value(&path.to_string_lossy(), day.clone());
                rotate_and_append(path, line, if before.is_null() || before == day { u64::MAX } else { 0 })
            }
        }
        "rotates-at-1-mib" "writes through a rotating log handler" {
            append: |_, path, line| rotate_and_append(path, line, 1 << 20)
        }
    }
    WRITTEN_ON_RETURN {
        "terminal-not-flushed" "flushes only `started`" {
            append: |s, path, line| buffer_line(s, path, line, "finish")
        }
        "security-not-flushed" "writes decisions when the run ends" {
            append: |s, path, line| buffer_line(s, path, line, "security")
        }
        "snapshot-not-flushed" "writes the snapshot record when the run ends" {
            append: |s, path, line| buffer_line(s, path, line, "snapshot")
        }
    }
    STARTED_FIRST {
        "started-at-finish" "writes both events once the tool has returned" {
            append: |s, path, line| buffer_line(s, path, line, "start")
        }
        "fails-open" "logs a failed write and lets the call proceed" {
            append: |_, path, line| append(path, line).or(Ok(()))
        }
        "fails-open-on-mkdir" "reports a failed write, but not a directory that cannot be created" {
            append: |_, path, line| match path.parent().map(fs::create_dir_all) {
                Some(Err(_)) => Ok(()),
                _ => append(path, line),
            }
        }
        "fails-open-on-append" "reports a directory that cannot be created, but not a failed write" {
            append: |s, path, line| {
                fs::create_dir_all(s.root.join("audit"))?;
                append(path, line).or(Ok(()))
            }
        }
        "fails-open-later" "checks only its first write" {
            append: |s, path, line| match (append(path, line), s.root_state().get("works")) {
                (Err(error), Value::Null) => Err(error),
                _ => { s.root_state().replace_value("works", json!(true)); Ok(()) }
            }
        }
        "falls-back" "writes to another file when the ledger fails" {
            append: |s, path, line| {
                append(path, line).or_else(|_| append(&s.root.join("fallback.log"), line))
            }
        }
        "sticky-error" "keeps a `bufio.Writer` that never recovers from one failure" {
            append: |s, path, line| match s.root_state().get("broken") {
                Value::Null => append(path, line).inspect_err(|_| {
                    s.root_state().replace_value("broken", json!(true));
                }),
                _ => Err(io::Error::other("an earlier write failed")),
            }
        }
    }
    TOOL_LEDGER {
        "one-ledger" "puts all tools in one file" { ledger: |t| get_ledger_name(t).map(|_| "tools".into()) }
        "json-extension" "names ledgers `.json`" reported_as STARTED_FIRST {
            append: |_, path, line| append(&path.with_extension("json"), line)
        }
        "terminal-in-last-ledger" "keeps one current file, which the latest `start` set" {
            append: |s, path, line| match s.request["op"].as_str() {
                Some("start") => { s.root_state().replace_value("file", json!(path)); append(path, line) }
                Some("finish") => append(to_text(&s.root_state().get("file")).as_ref(), line),
                _ => append(path, line),
            }
        }
        "blocked-in-security-ledger" "sends a blocked run's terminal event to the security ledger" {
            append: |s, path, line| match s.is_blocked() && s.request["op"] == "finish" {
                true => append(&s.root.join("audit/security.jsonl"), line),
                false => append(path, line),
            }
        }
        "ledger-of-old-root" "keeps its open ledgers when the root changes" reported_as STARTED_FIRST {
            append: |s, path, line| match s.request["op"].as_str() {
                Some("start" | "finish") => {
                    let first = s.writer.process_state.get_or_insert(&s.run.ledger, json!(path));
                    append(to_text(&first).as_ref(), line)
                }
                _ => append(path, line),
            }
        }
        "ends-calls-in-new-root" "switches root first, and then ends the open calls" reported_as RUN_PAIR {
            handle: |w, request| {
                if let Some(root) = request["root"].as_str() {
                    *w.root() = root.into();
                    w.interrupt_open_calls();
                }
                w.handle_request(&request)
            }
        }
        "mkdir-without-parents" "creates the root but not its parents" {
            handle: |w, request| refuse_roots(w, request, |r| !r.parent().is_some_and(Path::exists))
        }
        "mkdir-must-be-new" "omits `exist_ok`" {
            handle: |w, request| refuse_roots(w, request, |root| root.join("audit").is_dir())
        }
        "root-name-assumed" "always calls the root `.statamcp`" {
            handle: |w, request| {
                let reply = w.handle_request(&request);
                w.root().set_file_name(".statamcp");
                reply
            }
        }
        "root-as-url" "passes the root through a file URL, and keeps its escapes" {
            handle: |w, mut request| {
                update_field(&mut request, "root", |root| to_text(root).replace(' ', "%20"));
                w.handle_request(&request)
            }
        }
        "terminal-without-tool" "names the tool only once" { terminal: |_, r| remove_field(r, "tool") }
    }
    TOOL_NAME_RECORDED {
        "identifiers-only" "requires a leading letter" {
            ledger: |t| refuse_if(t, !t.starts_with(char::is_alphabetic))
        }
        "no-dots" "allows only `[\\w-]`" { ledger: |t| refuse_if(t, t.contains('.')) }
        "no-hyphens" "allows only `[\\w.]`" { ledger: |t| refuse_if(t, t.contains('-')) }
        "no-double-dots" "treats any `..` as path traversal" { ledger: |t| refuse_if(t, t.contains("..")) }
        "no-hidden-files" "refuses a leading dot" { ledger: |t| refuse_if(t, t.starts_with('.')) }
        "no-leading-hyphen" "refuses what looks like an option" {
            ledger: |t| refuse_if(t, t.starts_with('-'))
        }
        "no-trailing-dot" "refuses a trailing dot, though `.jsonl` follows it" {
            ledger: |t| refuse_if(t, t.ends_with('.'))
        }
        "name-limit-127" "is off by one at the longest name" { ledger: |t| refuse_if(t, t.len() > 127) }
        "name-needs-two" "has a pattern that needs two characters" {
            ledger: |t| refuse_if(t, t.len() < 2)
        }
        "security-prefix" "refuses every name that starts with `security`" {
            ledger: |t| refuse_if(t, t.starts_with("security"))
        }
        "device-prefix" "has an unanchored pattern for device names" {
            ledger: |t| refuse_if(t, t.starts_with("con"))
        }
        "reserves-metadata" "reserves the names of the tree's other files" {
            ledger: |t| refuse_if(t, ["metadata", "traces", "checkpoints"].contains(&t))
        }
        "prototype-names" "keeps ledgers in a plain object, where `constructor` exists already" {
            ledger: |t| refuse_if(t, ["constructor", "__proto__", "toString"].contains(&t))
        }
        "lowercase-file" "lowercases the file name" { ledger: |t| get_ledger_name(&t.to_lowercase()) }
        "lowercase-tool" "lowercases `tool`" reported_as TOOL_LEDGER {
            every_record: |_, r| update_field(r, "tool", |tool| to_text(tool).to_lowercase())
        }
        "with-suffix" "sets the extension with `with_suffix`, which replaces `.do`" {
            ledger: |t| get_ledger_name(&Path::new(t).with_extension("").to_string_lossy()).filter(|_| is_safe_name(t))
        }
        "dots-to-underscores" "makes a slug of every name" {
            ledger: |t| get_ledger_name(t).map(|name| name.replace('.', "_"))
        }
        "file-name-truncated" "truncates long file names" {
            ledger: |t| get_ledger_name(t).map(|n| take_chars(&n, 100))
        }
        "extension-not-doubled" "adds `.jsonl` only if it is missing" {
            ledger: |t| get_ledger_name(t).map(|name| name.trim_end_matches(".jsonl").into())
        }
    }
    TOOL_NAME_CONTAINED {
        "name-unchecked" "joins any name but `security` to the path" {
            ledger: |t| (!t.eq_ignore_ascii_case("security")).then(|| t.into())
        }
        "tool-named-security" "checks only the pattern" { ledger: |t| matches_name_pattern(t).then(|| t.into()) }
        "security-in-lowercase-only" "forgets that `Security` is the same file on macOS" {
            ledger: |t| (matches_name_pattern(t) && t != "security").then(|| t.into())
        }
        "basename-after-check" "checks for `security` first, and strips directories afterwards" {
            ledger: |t| get_ledger_name(t).or_else(|| {
                t.rsplit_once('/').map(|(_, last)| last.to_owned()).filter(|last| matches_name_pattern(last))
            })
        }
        "strips-after-check" "checks for `security` first, and trims spaces after" {
            ledger: |t| get_ledger_name(t).or_else(|| {
                Some(t.trim().to_owned()).filter(|trimmed| trimmed != t && matches_name_pattern(trimmed))
            })
        }
        "unanchored-pattern" "uses `re.match` with no `$`" {
            ledger: |t| match t.split_once('/') {
                Some((first, _)) if is_safe_name(first) => Some(t.into()),
                _ => get_ledger_name(t),
            }
        }
        "accepts-and-drops" "skips the audit of an unsafe name, and lets the call run" {
            ledger: |t| get_ledger_name(t).or(Some("unsafe".into())),
            append: |s, path, line| if is_safe_name(&s.run.tool) { append(path, line) } else { Ok(()) }
        }
    }
    TORN_LINE {
        "appends-to-torn-line" "appends without checking for a final line feed" {
            append: |_, path, line| disk::open(path)?.write_all(line)
        }
        "repairs-only-tool-ledgers" "does not check the security and snapshot ledgers for a torn line" {
            append: |s, path, line| match path.ends_with(&s.run.ledger) {
                true => append(path, line),
                false => disk::open(path)?.write_all(line),
            }
        }
        "repairs-only-once" "looks for a torn line only when it first opens a file" {
            append: |s, path, line| match s.root_state().increment(&path.to_string_lossy()) {
                1 => append(path, line),
                _ => disk::open(path)?.write_all(line),
            }
        }
    }
    OWNER_ONLY {
        "default-mode" "leaves the mode of files and directories to the umask" {
            append: |_, path, line| append(path, line).and_then(|()| disk::make_world_readable(path))
        }
        "default-mode-for-objects" "protects ledgers but not snapshot objects" {
            store: |_, path, bytes| disk::store(path, bytes).and_then(|reused| {
                disk::make_world_readable(path).map(|()| reused)
            })
        }
    }
}
