//! Correct writers that vary in every way that the format allows. None may fail a `must` case.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;
use std::{fs, io};

use serde_json::{Value, json};

use crate::edit::{
    is_falsy, map_keys, map_numbers, map_strings, remove_field, remove_field_if, replace_surrogates,
    round_trip_as_javascript, update_field, update_list,
};
use crate::handles::{append_cached, close_at_open, is_same_file};
use crate::reference::json::{COMPACT, Style, create_number, escape_unicode, to_text};
use crate::reference::redact::{REQUIRED_KEYS, is_required_key};
use crate::reference::system::{format_utc, read_system_clock};
use crate::reference::{Hooks, REFERENCE, Step, Url, disk};

pub struct ValidVariant {
    pub name: &'static str,
    pub description: &'static str,
    /// Whether it meets every `should` as well.
    pub strict: bool,
    pub hooks: Hooks,
}

macro_rules! valid_variants {
    ($($strict:literal { $($name:literal $description:literal { $($hook:ident: $value:expr),* })* })*) => {
        pub const VALID_VARIANTS: &[ValidVariant] = &[$($(
            ValidVariant {
                name: $name,
                description: $description,
                strict: $strict,
                hooks: Hooks { $($hook: $value,)* ..REFERENCE },
            },
        )*)*];
    };
}

const NO_CLOCK: &[&str] = &["security", "snapshot"];

fn escape_ledger_name(tool: &str) -> Option<String> {
    disk::get_ledger_name(tool).or_else(|| Some(format!("%{}", &disk::compute_sha256(tool.as_bytes())[..32])))
}

fn round_duration(step: &Step, record: &mut Value, offset_us: i64) {
    record["duration_ms"] = json!((step.duration_us() + offset_us) / 1000);
}

fn rebase_snapshot_path(directory: &str, object: &mut Value) {
    update_field(object, "snapshot_path", |path| {
        format!("{directory}objects/{}", to_text(path).rsplit(['/', '\\']).next().unwrap_or_default())
    });
}

/// Keeps a terminal event whose write failed, and writes it before the next line of its ledger.
fn append_after_held_events(step: &Step, path: &Path, line: &[u8]) -> io::Result<()> {
    let key = path.to_string_lossy();
    let mut held: Vec<String> =
        serde_json::from_value(step.root_state().replace_value(&key, json!([]))).unwrap_or_default();
    let is_finish = step.request["op"] == "finish";
    if is_finish && step.root_state().increment(&step.run.id) == 1 {
        held.push(String::from_utf8_lossy(line).into());
    }
    for (index, event) in held.iter().enumerate() {
        disk::append(path, event.as_bytes())
            .inspect_err(|_| drop(step.root_state().replace_value(&key, json!(held[index..]))))?;
    }
    if is_finish { Ok(()) } else { disk::append(path, line) }
}

valid_variants! {
    true {
        "reference" "the base of all other variants" {}
        "python-json" "spaces, ASCII escapes, and no fraction on a whole second" {
            style: Style {
                comma: ", ",
                colon: ": ",
                escape: |c| (c > '~').then(|| escape_unicode(c)),
                ..COMPACT
            },
            timestamp: |us| (REFERENCE.timestamp)(us).replace(".000000", "")
        }
        "go-json" "HTML escapes, the shortest fraction, `Z`, and another key order" {
            style: Style {
                keys_descending: true,
                escape: |c| "<>&\u{2028}\u{2029}".contains(c).then(|| escape_unicode(c)),
                ..COMPACT
            },
            timestamp: |us| format_utc(us, "%Y-%m-%dT%H:%M:%S%.fZ")
        }
        "escapes-everything" "even the letters of keys, with space around each line" {
            style: Style {
                comma: " ,\t",
                colon: " : ",
                escape: |c| match c {
                    '/' => Some("\\/".into()),
                    'e' | '_' | 'T' | '[' => Some(format!("\\u{:04X}", u32::from(c))),
                    _ => None,
                },
                ..COMPACT
            },
            encode: |record| format!(" {record} \n").into()
        }
        "blank-lines" "an empty line after each record" { encode: |record| (record + "\n\n").into() }
        "nanoseconds" "nine digits of fraction" { timestamp: |us| format_utc(us, "%Y-%m-%dT%H:%M:%S.%9fZ") }
        "numbers-with-exponents" "an exponent on every number in `input`, and on durations" {
            started: |_, r| map_numbers(&mut r["input"], |n| {
                create_number(&if n.contains(['e', 'E']) { n.into() } else { format!("{n}E+0") })
            }),
            terminal: |s, r| r["duration_ms"] = create_number(&format!("{}e-3", s.duration_us()))
        }
        "durations-rounded-down" "whole milliseconds" { terminal: |s, r| round_duration(s, r, 0) }
        "durations-rounded-up" "whole milliseconds" { terminal: |s, r| round_duration(s, r, 999) }
        "no-clock" "the system clock" { capabilities: NO_CLOCK, now: |_| read_system_clock() }
        "no-clock-milliseconds" "the system clock, at the millisecond precision of a `Date`" {
            capabilities: NO_CLOCK,
            now: |_| read_system_clock() / 1000 * 1000,
            timestamp: |us| format_utc(us, "%Y-%m-%dT%H:%M:%S.%3fZ")
        }
        "no-capabilities" "calls and nothing else" { capabilities: &[], now: |_| read_system_clock() }
        "no-security" "snapshots without guards" { capabilities: &["clock", "snapshot"] }
        "no-snapshot" "guards without snapshots" { capabilities: &["clock", "security"] }
        "verbose" "logs on stderr, and has reply fields and capabilities of its own" {
            capabilities: &["snapshot", "x-teleport", "security", "clock"],
            reply: |mut reply| {
                eprintln!("{reply}{:2000}", "");
                reply["elapsed"] = json!({"ms": 0.5});
                format!("{reply}\r\n")
            }
        }
        "timeout-event" "uses the reserved event" {
            terminal: |s, r| if r["event"] == "failed" && s.request["error"]["type"] == "TimeoutError" {
                r["event"] = json!("timeout");
            }
        }
        "escapes-unsafe-names" "records every name" { ledger: escape_ledger_name }
        "refuses-case-collisions" "behaves as a case-insensitive file system requires" {
            handle: |w, request| match request["tool"].as_str() {
                Some(tool) if w.root_state.get_or_insert(&tool.to_lowercase(), json!(tool)) != tool => {
                    Err(std::io::Error::other("differs from another tool only in case"))
                }
                _ => w.handle_request(&request),
            }
        }
        "escapes-case-collisions" "uses another file for the second of two names that differ only in case" {
            append: |s, path, line| {
                let first = s.root_state().get_or_insert(&s.run.tool.to_lowercase(), json!(s.run.tool));
                let is_case_collision = first != s.run.tool && path.ends_with(&s.run.ledger);
                let escaped = format!("~{}.jsonl", const_hex::encode(&s.run.tool));
                disk::append(&if is_case_collision { path.with_file_name(escaped) } else { path.into() }, line)
            }
        }
        "sequence-from-zero" "unpadded, from 0" {
            security_id: |s| format!("sec_{}_{}", s.run.id, s.sequence() - 1)
        }
        "sequence-of-process" "one long counter for all runs" {
            security_id: |s| format!("sec_{}_{:024}", s.run.id, s.writer.process_state.increment("sequence"))
        }
        "sequence-random" "random sequence numbers" {
            security_id: |s| format!("sec_{}_{}", s.run.id, crate::reference::system::generate_random())
        }
        "links-in-another-order" "ids from a set" {
            terminal: |_, r| update_list(r, "security_event_ids", |ids| ids.reverse())
        }
        "relative-snapshot-paths" "from the root" {
            snapshot: |_, r| rebase_snapshot_path("snapshot/", r),
            terminal: |_, r| r.get_mut("artifacts").map_or((), |a| rebase_snapshot_path("snapshot/", a))
        }
        "shortest-snapshot-paths" "from the snapshot directory, in the record only" {
            snapshot: |_, r| rebase_snapshot_path("", r)
        }
        "empty-collections" "writes the optional ones though they are empty" {
            started: |_, r| if r.get("client").is_none() { r["client"] = json!({}) },
            terminal: |s, r| {
                r["security_event_ids"] = json!(s.run.security_ids);
                if r.get("artifacts").is_none() { r["artifacts"] = json!({}) }
            }
        }
        "extra-fields" "in every record, and in `output`, `error` and `artifacts`" {
            every_record: |s, r| {
                r["host"] = json!({"name": "box", "pid": 7, "tags": [null, 1.5]});
                r["sequence"] = json!(s.root_state().increment("records"));
            },
            terminal: |_, r| {
                r["artifacts"]["trace_path"] = json!("/traces/1.json");
                if let Some(output) = r.get_mut("output") { output["blocks"] = json!(1) }
                if let Some(error) = r.get_mut("error") { error["phase"] = json!("execution") }
            }
        }
        "extra-files" "a `.gitignore`, a lock, a state file that changes, and empty ledgers" {
            append: |s, path, line| {
                for name in [".gitignore", "audit/.lock", "audit/security.jsonl", "logs/state"] {
                    disk::open(&s.root.join(name))?;
                }
                fs::write(s.root.join("logs/state"), s.now.to_string())?;
                disk::append(path, line)
            }
        }
        "debug-records" "a checkpoint for each call" {
            terminal: |s, r| {
                let checkpoint = json!({
                    "schema_version": 1, "timestamp": r["timestamp"], "run_id": r["run_id"],
                    "step": "tool.finish", "event": "started",
                });
                let line = format!("{checkpoint}\n");
                drop(disk::append(&s.root.join("debug/checkpoints.jsonl"), line.as_bytes()));
            }
        }
        "directories-at-open" "creates the empty tree at `open`, if possible" {
            handle: |w, request| {
                let reply = w.handle_request(&request);
                if request["op"] == "open" {
                    drop(["audit", "snapshot/objects"].map(|f| fs::create_dir_all(w.root().join(f))));
                }
                reply
            }
        }
        "read-only-objects" "removes write permission from each object" {
            store: |_, path, bytes| {
                let reused = disk::store(path, bytes)?;
                let mut permissions = path.metadata()?.permissions();
                permissions.set_readonly(true);
                fs::set_permissions(path, permissions).map(|()| reused)
            }
        }
        "explains-failures" "gives every failure both `output` and `error`" {
            terminal: |s, r| if s.outcome() != "completed" {
                r["output"] = json!({"is_error": true});
                if r.get("error").is_none() { r["error"] = json!({"type": "ToolError", "message": "error result"}) }
            }
        }
        "unsafe-names-in-subdirectory" "keeps escaped ledgers in a directory under `audit/`" {
            ledger: |tool| escape_ledger_name(tool).map(|name| name.replace('%', "escaped/"))
        }
        "line-feed-first" "guards against a torn line by starting each record on a new one" {
            append: |_, path, line| std::io::Write::write_all(&mut disk::open(path)?, &[b"\n", line].concat())
        }
        "cached-handles" "keeps 512 ledgers open, and checks each against its path" {
            handle: close_at_open,
            append: |_, path, line| append_cached(path, line, 512, is_same_file)
        }
        "rolls-back-short-writes" "truncates its own fragment before it refuses" {
            append: |_, path, line| {
                let length = disk::open(path)?.metadata()?.len();
                disk::append(path, line).inspect_err(|_| drop(disk::open(path).and_then(|file| file.set_len(length))))
            }
        }
        "holds-terminal-events" "writes a refused terminal event with the next line" {
            append: append_after_held_events,
            capabilities: NO_CLOCK,
            now: |_| read_system_clock()
        }
        "removes-unrecorded-object" "deletes a new object when its record cannot be written" {
            store: |s, path, bytes| disk::store(path, bytes).inspect(|&reused| {
                s.root_state().replace_value(&s.run.id, json!((!reused).then_some(path)));
            }),
            append: |s, path, line| disk::append(path, line).inspect_err(|_| {
                if let Some(object) = s.root_state().get(&s.run.id).as_str().filter(|_| s.request["op"] == "snapshot") {
                    drop(fs::remove_file(object));
                }
            })
        }
        "failed-after-refused-block" "never calls a run completed after a decision that it could not record" {
            handle: |w, request| w.handle_request(&request).inspect_err(|_| if request["decision"] == "blocked" {
                w.root_state.replace_value(&to_text(&request["call"]), json!("failed"));
            }),
            terminal: |s, r| if !s.is_blocked() && s.root_state().get(&to_text(&s.request["call"])) == "failed" {
                r["event"] = json!("failed");
                remove_field(r, "executed");
            }
        }
        "ends-calls-at-open" "interrupts what was left open" {
            handle: |w, request| {
                if request["op"] == "open" { w.interrupt_open_calls() }
                w.handle_request(&request)
            }
        }
    }
    false {
        "minimal-fields" "omits every optional field that it may" {
            started: |_, r| for key in ["client", "protocol_version", "request_id"] { remove_field(r, key) },
            security: |_, r| for key in ["source_path", "source_sha256"] { remove_field(r, key) },
            terminal: |s, r| {
                for key in ["output", "error"] { remove_field(r, key) }
                remove_field_if(r, "executed", |executed| *executed == true);
                r["artifacts"] = json!(s.run.snapshot_artifacts);
                remove_field_if(r, "artifacts", is_falsy);
            }
        }
        "minimal-redaction" "the five keys and whole http URLs, in `input` alone" {
            is_credential: is_required_key,
            redact_text: str::to_owned,
            redacts_header_pairs: false,
            redacts_json_in_text: false,
            started: |s, r| update_field(r, "client", |_| s.request["client"].clone()),
            terminal: |s, r| update_field(r, "error", |_| s.request["error"].clone())
        }
        "aggressive-redaction" "any key that resembles a credential, and the query of any URL" {
            is_credential: |key| {
                let names = REQUIRED_KEYS.into_iter().chain(["key", "auth", "pass", "cookie", "session"]);
                names.into_iter().any(|name| key.to_lowercase().contains(name))
            },
            redact_text: |text| match (REFERENCE.redact_text)(text) {
                url if url.contains("://") && !url.contains(char::is_whitespace) => {
                    url.split(['?', '#']).take(1).collect()
                }
                other => other,
            }
        }
        "urlsplit" "lowercases a URL's scheme and host, as Python does" {
            redact_url: |u| Url { scheme: &u.scheme.to_lowercase(), host: &u.host.to_lowercase(), ..*u }.sanitize()
        }
        "whatwg-url" "also drops a default port and writes an empty path as `/`, as `new URL` does" {
            redact_url: |u| {
                let (scheme, host) = (&*u.scheme.to_lowercase(), &*u.host.to_lowercase());
                let default = [("http://", ":80"), ("https://", ":443")].contains(&(scheme, u.port));
                let path = if u.path.is_empty() { "/" } else { u.path };
                Url { scheme, host, path, port: if default { "" } else { u.port }, ..*u }.sanitize()
            }
        }
        "doubles" "rounds every number to a double, as JavaScript does" {
            started: |_, r| map_numbers(&mut r["input"], round_trip_as_javascript)
        }
        "infinity-as-text" "quotes a number that overflows a double" {
            started: |_, r| map_numbers(&mut r["input"], |n| match round_trip_as_javascript(n) {
                Value::Null => json!("Infinity"),
                _ => create_number(n),
            })
        }
        "well-formed-text" "replaces a lone surrogate, as Go does" {
            every_record: |_, r| {
                map_strings(r, replace_surrogates);
                map_keys(r, |key, _| Some(replace_surrogates(key)))
            }
        }
        "strict-parser" "refuses a call whose arguments a strict parser rejects" {
            handle: |w, request| match serde_json::from_str::<Value>(&COMPACT.print(&request)) {
                Ok(_) => w.handle_request(&request),
                Err(error) => Err(error.into()),
            }
        }
        "refuses-torn-ledger" "refuses to append after a torn line" {
            append: |_, path, line| match disk::is_torn(&mut disk::open(path)?)? {
                true => Err(std::io::Error::other("the last line is torn")),
                false => disk::append(path, line),
            },
            capabilities: &["clock", "security", "snapshot"]
        }
        "handle-for-each-call" "keeps a file open for each open call" {
            append: |s, path, line| {
                static HANDLES: Mutex<BTreeMap<String, fs::File>> = Mutex::new(BTreeMap::new());
                let held = (s.request["op"] == "finish").then(|| HANDLES.lock().unwrap().remove(&s.run.id)).flatten();
                let mut file = held.map_or_else(|| disk::open(path), Ok)?;
                io::Write::write_all(&mut file, line)?;
                HANDLES.lock().unwrap().extend((s.request["op"] == "start").then(|| (s.run.id.clone(), file)));
                Ok(())
            }
        }
        "unhardened-files" "world-readable files, no torn-line handling, and negative durations" {
            append: |_, path, line| {
                std::io::Write::write_all(&mut disk::open(path)?, line)?;
                disk::make_world_readable(path)
            },
            terminal: |s, r| r["duration_ms"] = json!((s.now - s.run.started_us) as f64 / 1000.0)
        }
    }
}
