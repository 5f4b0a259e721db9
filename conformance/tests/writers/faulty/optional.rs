//! Faults in copying the text of optional fields.

use serde_json::{Value, json};

use crate::edit::{map_lists, map_message, map_strings, remove_field_if, take_chars, update_field};
use crate::reference::json::to_text;

fn map_field_strings(record: &mut Value, key: &str, transform: fn(&str) -> String) {
    record.get_mut(key).into_iter().for_each(|field| map_strings(field, transform));
}

mutants! {
    OPTIONAL_VALUES {
        "request-id-trimmed" "trims a request id" {
            started: |_, r| map_field_strings(r, "request_id", |id| id.trim().into())
        }
        "request-id-truncated-at-256" "caps a request id" {
            started: |_, r| map_field_strings(r, "request_id", |id| take_chars(id, 256))
        }
        "unknown-version-replaced" "replaces a protocol version that is not a date" {
            started: |_, r| map_field_strings(r, "protocol_version", |version| {
                if version.starts_with("20") { version } else { "2026-07-28" }.into()
            })
        }
        "client-cached-by-name" "caches a client under its name" {
            started: |s, r| update_field(r, "client", |client| {
                s.root_state().get_or_insert(&to_text(&client["name"]), client.clone())
            })
        }
        "artifact-paths-posix" "turns backslashes in artifacts into slashes" {
            terminal: |_, r| map_field_strings(r, "artifacts", |path| path.replace('\\', "/"))
        }
        "artifact-lists-truncated-at-100" "caps lists in artifacts" {
            terminal: |_, r| r.get_mut("artifacts").map_or((), |a| map_lists(a, |items| items.truncate(100)))
        }
        "error-type-unqualified" "drops the module of an error's type" {
            terminal: |_, r| if let Some(error) = r.get_mut("error") {
                error["type"] = json!(to_text(&error["type"]).rsplit('.').next());
            }
        }
        "error-prefix-stripped" "removes the type from the start of a message" {
            terminal: |_, r| map_message(r, |message| message.trim_start_matches("ValueError: ").into())
        }
        "error-colors-stripped" "removes ANSI escapes from a message" {
            terminal: |_, r| map_message(r, |message| message.replace("\u{1b}[0m", ""))
        }
        "error-message-as-format" "passes a message to a formatting function" {
            terminal: |_, r| map_message(r, |message| message.replace("{{", "{").replace("}}", "}"))
        }
    }
    OPTIONAL_WRITTEN {
        "version-needs-client" "writes the protocol version only beside a client" {
            started: |s, r| remove_field_if(r, "protocol_version", |_| s.request["client"].is_null())
        }
    }
}
