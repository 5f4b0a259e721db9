//! Faults in identifying calls and in their optional fields.

use serde_json::{Value, json};

use crate::edit::{is_falsy, remove_field, remove_field_if, set_field, take_chars, update_field};
use crate::reference::json::to_text;
use crate::reference::system::generate_random;
use crate::reference::{Reply, Writer, disk};

/// Keys a call by `field` of its `start` request instead of its handle.
fn get_key_from_field(writer: &Writer, request: &Value, field: &str) -> String {
    let (call, key) = (to_text(&request["call"]), request.get(field).map(to_text));
    if request["op"] == "start" {
        writer.root_state.replace_value(&call, json!(key.unwrap_or(call.clone())));
    }
    to_text(&writer.root_state.get(&call))
}

pub fn evict_above_limit(writer: &Writer, request: Value, limit: usize) -> Reply {
    if writer.runs().len() > limit {
        writer.runs().pop_first();
    }
    writer.handle_request(&request)
}

fn compute_id_digits(input: Value) -> String {
    take_chars(&disk::compute_sha256(input.to_string().as_bytes()), 16)
}

mutants! {
    RUN_PAIR {
        "new-id-at-finish" "generates an id for each event" {
            terminal: |s, r| r["run_id"] = json!(format!("{}{:016x}", &s.run.id[..23], generate_random()))
        }
        "one-current-run" "keeps the open call in one variable" { call_key: |_, _| String::new() }
        "keyed-by-tool" "allows one open call per tool" { call_key: |w, r| get_key_from_field(w, r, "tool") }
        "keyed-by-request-id" "assumes that the request id is unique" {
            call_key: |w, r| get_key_from_field(w, r, "request_id")
        }
        "keyed-by-time" "assumes that the start time is unique" {
            call_key: |w, r| get_key_from_field(w, r, "now_us")
        }
        "stack-of-runs" "assumes that the last call to start is the first to end" {
            call_key: |w, r| (w.runs().len() + usize::from(r["op"] == "start")).to_string()
        }
        "evicts-past-64" "bounds the table of open calls" { handle: |w, r| evict_above_limit(w, r, 64) }
        "evicts-past-256" "bounds the table at a high limit" { handle: |w, r| evict_above_limit(w, r, 256) }
        "expires-open-calls" "evicts calls that have been open for an hour" {
            handle: |w, request| {
                let now = (w.hooks.now)(&request);
                w.runs().retain(|_, run| now - run.started_us < 3_600_000_000);
                w.handle_request(&request)
            }
        }
        "handle-used-once" "never frees a finished call's handle" {
            handle: |w, r| match r["op"] == "start" && w.root_state.increment(&to_text(&r["call"])) > 1 {
                true => Err(std::io::Error::other("the call exists")),
                false => w.handle_request(&r),
            }
        }
        "retries-dropped" "skips a line that repeats the last call's request id" reported_as STARTED_FIRST {
            append: |s, path, line| {
                let id = &s.request["request_id"];
                let repeated = !id.is_null() && s.root_state().replace_value("id", id.clone()) == *id;
                if repeated { Ok(()) } else { disk::append(path, line) }
            }
        }
        "ends-twice" "writes the terminal event in `except` and again in `finally`" {
            append: |s, path, line| {
                disk::append(path, &line.repeat(1 + usize::from(s.request["outcome"] == "raised")))
            }
        }
    }
    RUN_ID_UNIQUE {
        "id-from-call" "hashes the call, with nothing random" {
            id_digits: |s| compute_id_digits(json!([s.now, s.run.tool, s.arguments()]))
        }
        "id-from-handle" "hashes the runner's handle" { id_digits: |s| compute_id_digits(s.request["call"].clone()) }
        "id-once-per-process" "draws its random digits at start-up" {
            id_digits: |s| {
                to_text(&s.writer.process_state.get_or_insert("id", compute_id_digits(json!(generate_random())).into()))
            }
        }
        "id-counter-per-root" "counts from 1 at each `open`" {
            id_digits: |s| format!("{:016x}", s.root_state().increment("id"))
        }
        "id-fixed-seed" "never seeds its generator, so each process draws the same digits" {
            id_digits: |s| compute_id_digits(json!(s.writer.process_state.increment("id")))
        }
        "id-counter-per-tool" "counts each tool's calls separately" {
            id_digits: |s| {
                let process = s.writer.process_state.get_or_insert("process", json!(generate_random()));
                compute_id_digits(json!([process, s.root, s.root_state().increment(&s.run.tool)]))
            }
        }
        "id-one-byte" "has only 256 different suffixes" {
            id_digits: |s| {
                let base = s.writer.process_state.get_or_insert("base", json!(generate_random() >> 1));
                compute_id_digits(json!(base.as_u64().map(|base| base + s.writer.process_state.increment("id") % 256)))
            }
        }
    }
    INTERFACE {
        "interface-runtime" "keeps the library's default" {
            started: |_, r| r["interface"] = json!("runtime")
        }
        "interface-from-client" "writes `mcp` only if the client is known" {
            started: |_, r| if r.get("client").is_none() { r["interface"] = json!("runtime") }
        }
    }
    OPTIONAL_VALUES {
        "request-id-as-number" "copies the request id without converting it to a string" {
            started: |s, r| set_field(r, "request_id", s.request["request_id"].clone())
        }
        "request-id-none" "calls `str` on an absent request id" {
            started: |_, r| if r.get("request_id").is_none() { r["request_id"] = json!("None") }
        }
        "request-id-quoted" "copies the raw JSON of a string id" {
            started: |s, r| update_field(r, "request_id", |_| s.request["request_id"].to_string())
        }
        "request-id-as-float" "prints a `float64` id with `%v`" {
            started: |s, r| if let Some(id) = s.request["request_id"].as_f64().filter(|id| *id >= 1e6) {
                r["request_id"] = json!(format!("{id:e}"));
            }
        }
        "request-id-of-protocol" "records the id of the protocol's own message" {
            started: |s, r| update_field(r, "request_id", |_| to_text(&s.request["id"]))
        }
        "request-id-parsed" "turns an id that looks like a number into one, and loses its zeros" {
            started: |_, r| update_field(r, "request_id", |id| {
                to_text(id).parse::<i64>().map_or(to_text(id), |number| number.to_string())
            })
        }
        "null-client" "writes `null` for an absent client" {
            started: |s, r| r["client"] = s.redact(&s.request["client"])
        }
        "null-error" "writes `null` for an absent error" {
            terminal: |_, r| r["error"] = r["error"].take()
        }
        "empty-protocol-version" "writes Go's zero value for an absent version" {
            started: |_, r| r["protocol_version"] = to_text(&r["protocol_version"]).into()
        }
        "first-client-kept" "reads the client once per session" {
            started: |s, r| update_field(r, "client", |client| s.root_state().get_or_insert("client", client.clone()))
        }
        "client-carried-over" "decodes each request into the same struct" {
            started: |s, r| {
                set_field(r, "client", s.root_state().update_unless_null("client", s.redact(&s.request["client"])))
            }
        }
        "protocol-version-fixed" "records the version that it was built for" {
            started: |_, r| update_field(r, "protocol_version", |_| "2026-07-28")
        }
        "artifacts-shared" "has a mutable default argument for artifacts" {
            terminal: |s, r| {
                let current = r["artifacts"].take();
                set_field(r, "artifacts", s.root_state().update_unless_null("artifacts", current));
            }
        }
        "error-carried-over" "never clears its last error" {
            terminal: |s, r| {
                let current = r["error"].take();
                set_field(r, "error", s.root_state().update_unless_null("error", current))
            }
        }
        "error-as-text" "writes the error as a string" {
            terminal: |_, r| update_field(r, "error", |error| to_text(&error["message"]))
        }
        "error-type-lost" "records the class of its own wrapper" {
            terminal: |_, r| if r.get("error").is_some() { r["error"]["type"] = json!("Error") }
        }
        "error-first-line" "keeps the first line of a message" {
            terminal: |_, r| if let Some(error) = r.get_mut("error") {
                update_field(error, "message", |m| to_text(m).lines().next().unwrap_or_default().to_owned());
            }
        }
        "error-message-truncated" "caps a message at 1,000 characters" {
            terminal: |_, r| if let Some(error) = r.get_mut("error") {
                update_field(error, "message", |message| take_chars(&to_text(message), 1000));
            }
        }
        "omitempty-message" "omits an empty error message" {
            terminal: |_, r| if let Some(e) = r.get_mut("error") { remove_field_if(e, "message", is_falsy) }
        }
        "is-error-always-false" "never reads the result" {
            terminal: |_, r| update_field(r, "output", |_| json!({"is_error": false}))
        }
        "is-error-from-event" "sets `is_error` for any run that did not complete" {
            terminal: |s, r| if s.is_blocked() { update_field(r, "output", |_| json!({"is_error": true})) }
        }
        "executed-means-succeeded" "writes `executed: false` for a failed run" {
            terminal: |_, r| r["executed"] = json!(r["event"] == "completed")
        }
        "client-of-two-fields" "decodes the client into a struct of `name` and `version`" {
            started: |_, r| if let Some(client) = r.get_mut("client").filter(|client| !is_falsy(client)) {
                *client = json!({"name": to_text(&client["name"]), "version": to_text(&client["version"])});
            }
        }
    }
    OPTIONAL_WRITTEN {
        "no-client" "drops the client" { started: |_, r| remove_field(r, "client") }
        "no-protocol-version" "drops the version" { started: |_, r| remove_field(r, "protocol_version") }
        "request-id-zero-dropped" "tests the id with `if (id)`" {
            started: |s, r| remove_field_if(r, "request_id", |_| s.request["request_id"] == 0)
        }
        "request-id-empty-dropped" "omits an empty id" {
            started: |_, r| remove_field_if(r, "request_id", is_falsy)
        }
        "no-error" "drops the error" { terminal: |_, r| remove_field(r, "error") }
        "no-artifacts-on-failure" "keeps artifacts only for a result" {
            handle: |w, mut request| {
                if request["outcome"] != "returned" { remove_field(&mut request, "artifacts") }
                w.handle_request(&request)
            }
        }
        "no-source-digest" "drops a decision's digest" { security: |_, r| remove_field(r, "source_sha256") }
    }
}
