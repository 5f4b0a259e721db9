//! Faults in which redaction stops after a number of matches, an offset or a depth.

use serde_json::{Value, json};

use crate::edit::{map_message, take_chars};
use crate::reference::Step;
use crate::reference::json::to_text;
use crate::reference::redact::{REDACTED, list_secrets, redact_known_secrets, replace_secrets, strip_credentials};

/// Restores the values of `raw` in `redacted`, except for the first `budget` that were changed.
fn undo_redactions(raw: &Value, redacted: &mut Value, budget: &mut usize) {
    match (raw, redacted) {
        (Value::Array(raw), Value::Array(redacted)) => {
            raw.iter().zip(redacted).for_each(|(raw, redacted)| undo_redactions(raw, redacted, budget));
        }
        (Value::Object(raw), Value::Object(redacted)) => {
            raw.values().zip(redacted.values_mut()).for_each(|(raw, redacted)| undo_redactions(raw, redacted, budget));
        }
        (Value::Null, _) => {}
        (raw, redacted) if *budget == 0 => *redacted = raw.clone(),
        (raw, redacted) => *budget -= usize::from(raw != redacted),
    }
}

/// Applies `redact` to the first `offset` characters of `text`.
fn redact_before(text: &str, offset: usize, redact: impl Fn(&str) -> String) -> String {
    let head = take_chars(text, offset);
    redact(&head) + &text[head.len()..]
}

/// Replaces the error message with the result of `redact` for the message without its secrets removed.
fn redact_message(step: &Step, record: &mut Value, redact: impl FnOnce(&str, Vec<String>) -> String) {
    let message = to_text(&step.redact(&step.request["error"]["message"]));
    map_message(record, |_| redact(&message, list_secrets(step.arguments())));
}

mutants! {
    REDACT_KEYS {
        "first-1024-credentials" "caps the redactions in one call" {
            started: |s, r| undo_redactions(s.arguments(), &mut r["input"], &mut 1024)
        }
        "redacts-to-depth-256" "stops at a very high depth limit" { skips_value: |position, _| position.depth > 256 }
        "first-10000-items" "caps the work on very long lists" { skips_value: |position, _| position.index >= 10_000 }
        "wide-objects-skipped" "skips an object of over 128 keys" {
            skips_value: |_, value| value.as_object().is_some_and(|members| members.len() > 128)
        }
        "megabyte-input-unredacted" "skips the walk over arguments above 1 MiB" {
            skips_value: |position, value| position.depth == 0 && to_text(value).len() > 1 << 20
        }
    }
    REDACT_URLS {
        "first-1024-urls" "caps the URLs that it sanitizes in one call" {
            started: |s, r| undo_redactions(s.arguments(), &mut r["input"], &mut 1024)
        }
        "urls-up-to-64-kib" "skips very long URLs" { redact_url: |u| u.sanitize_unless(u.original.len() > 65_536) }
        "first-1000-parameters" "removes the parameters that `querystring` parses" {
            redact_url: |u| match u.query.splitn(1001, '&').nth(1000) {
                Some(rest) => format!("{}?{rest}", u.sanitize()),
                None => u.sanitize(),
            }
        }
    }
    REDACT_MORE_URLS {
        "flags-as-count" "passes `re.ASCII`, which is 256, as the count of `re.sub`" {
            redact_text: |text| match text.match_indices("://").nth(256) {
                Some((offset, _)) => redact_before(text, offset, strip_credentials),
                None => strip_credentials(text),
            }
        }
        "urls-in-first-64-kib" "searches the start of a text" {
            redact_text: |text| redact_before(text, 65_536, strip_credentials)
        }
    }
    REDACT_EMBEDDED {
        "first-100-header-pairs" "caps the headers that it reads" {
            skips_value: |position, value| position.index >= 100 && value.is_array()
        }
        "first-repetitions-only" "replaces two repetitions of a secret" {
            terminal: |s, r| redact_message(s, r, |message, secrets| {
                secrets.iter().fold(message.into(), |message, secret| message.replacen(secret, REDACTED, 2))
            })
        }
        "first-256-secrets" "caps the secrets that it remembers" {
            terminal: |s, r| redact_message(s, r, |message, secrets| {
                replace_secrets(message, &secrets[..secrets.len().min(256)])
            })
        }
        "secrets-in-first-64-kib" "searches the start of an error message" {
            terminal: |s, r| redact_message(s, r, |message, _| {
                redact_before(message, 65_536, |head| redact_known_secrets(head, s.arguments()))
            })
        }
        "shorter-secret-first" "replaces a secret before a longer one that contains it" {
            terminal: |s, r| redact_message(s, r, |message, secrets| replace_secrets(message, &secrets))
        }
        "secrets-of-last-call" "keeps only the arguments of the latest call" {
            started: |s, _| drop(s.root_state().replace_value("arguments", json!(s.arguments()))),
            terminal: |s, r| redact_message(s, r, |message, _| {
                redact_known_secrets(message, &s.root_state().get("arguments"))
            })
        }
    }
}
