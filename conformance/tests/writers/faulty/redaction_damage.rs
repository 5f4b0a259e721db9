//! Faults in which redaction changes data that is no secret.

use serde_json::{Value, json};

use crate::edit::{map_message, map_strings, update_field};
use crate::reference::Step;
use crate::reference::json::{as_string, iter_items, to_text, walk};
use crate::reference::redact::{
    REDACTED, REQUIRED_KEYS, is_credential, list_credentials, list_secrets, replace_secrets, strip_credentials,
};

fn starts_with_url(text: &str) -> bool {
    text.starts_with("https://")
}

fn truncate_at(text: &str, delimiters: &[char]) -> String {
    text.split(delimiters).take(1).collect()
}

fn truncate_after_url(text: &str, delimiters: &[char]) -> String {
    if starts_with_url(text) { truncate_at(text, delimiters) } else { text.into() }
}

fn mask_if(is_masked: bool, text: &str) -> String {
    if is_masked { REDACTED } else { text }.into()
}

/// Also removes from the error message each credential for which `to_secret` returns a text.
fn remove_credentials(step: &Step, record: &mut Value, to_secret: fn(&Value) -> Option<String>) {
    let secrets: Vec<_> = list_credentials(step.arguments()).into_iter().filter_map(to_secret).collect();
    map_message(record, |message| replace_secrets(message, &secrets));
}

/// Adds the call's secrets to a list that all calls share, and returns the list.
fn update_shared_secrets(step: &Step) -> Vec<String> {
    let secrets = step.root_state().update("secrets", |secrets| {
        *secrets = iter_items(secrets).map(to_text).chain(list_secrets(step.arguments())).collect();
    });
    iter_items(&secrets).map(to_text).collect()
}

mutants! {
    INPUT {
        "text-parsed-as-url" "gives any text that starts with a scheme to `urlsplit`" {
            redact_text: |text| truncate_after_url(&strip_credentials(text), &['?', '#'])
        }
        "url-prefix-only" "matches a URL at the start of a text, and returns the match" {
            redact_text: |text| truncate_after_url(&strip_credentials(text), &[' '])
        }
        "query-runs-to-end" "removes everything after the `?` of a URL inside text" {
            redact_text: |text| match text.split_once('?') {
                Some((before, _)) if before.rsplit(' ').next().is_some_and(starts_with_url) => before.into(),
                _ => strip_credentials(text),
            }
        }
        "credentials-span-spaces" "has a pattern for credentials that reaches a later e-mail address" {
            redact_text: |text| match text.split_once("://").map(|(start, rest)| (start, rest.split_once('@'))) {
                Some((start, Some((user, rest)))) if !user.contains('/') => [start, "://", rest].concat(),
                _ => strip_credentials(text),
            }
        }
        "any-colon-is-scheme" "treats any text that `new URL` accepts as a URL" {
            redact_text: |text| match text.split_once(": ") {
                Some((scheme, _)) if scheme.chars().all(char::is_alphabetic) => truncate_at(text, &['?', '#']),
                _ => strip_credentials(text),
            }
        }
        "text-as-replacement" "passes a text with credentials to `replace`, which expands `$$`" {
            redact_text: |text| match strip_credentials(text) {
                stripped if stripped != text => stripped.replace("$$", "$"),
                unchanged => unchanged,
            }
        }
        "url-in-text-as-replacement" "passes each clean URL inside text to `replace`, which expands `$$`" {
            redact_text: |text| strip_credentials(text).replace("/$$", "/$")
        }
        "key-in-joined-names" "looks for the key in one string of all names" {
            is_credential: |key| is_credential(key) || key.len() > 1 && REQUIRED_KEYS.join(" ").contains(key)
        }
        "earlier-secrets-in-input" "removes the secrets of earlier calls from `input`" {
            started: |s, r| {
                let secrets = update_shared_secrets(s);
                walk(&mut r["input"], &|value| if let Some(text) = as_string(value).filter(|&text| text != REDACTED) {
                    *value = json!(replace_secrets(text, &secrets));
                });
            }
        }
    }
    OPTIONAL_VALUES {
        "empty-secret-replaced" "replaces an empty secret, which matches between all characters" {
            terminal: |s, r| remove_credentials(s, r, |value| (*value == "").then(String::new))
        }
        "null-secret-replaced" "converts a null secret to text" {
            terminal: |s, r| remove_credentials(s, r, |value| value.is_null().then(|| "null".into()))
        }
        "secret-as-pattern" "compiles a secret without escaping it, so that `|` separates alternatives" {
            terminal: |s, r| remove_credentials(s, r, |value| Some(as_string(value)?.rsplit_once('|')?.1.into()))
        }
        "secret-pattern-throws" "compiles a secret without escaping it, and fails on an open group" {
            handle: |w, request| {
                let is_invalid = |secret: &String| secret.contains('(') && !secret.contains(')');
                let has_invalid_pattern = w.runs().values().any(|run| list_secrets(&run.start).iter().any(is_invalid));
                match request["outcome"] == "raised" && has_invalid_pattern {
                    true => Err(std::io::Error::other("unterminated group")),
                    false => w.handle_request(&request),
                }
            }
        }
        "earlier-secrets-in-error" "collects secrets in a mutable default argument" {
            started: |s, _| drop(update_shared_secrets(s)),
            terminal: |s, r| map_message(r, |message| replace_secrets(message, &update_shared_secrets(s)))
        }
        "every-argument-is-secret" "removes every argument from an error message" {
            terminal: |s, r| {
                let values = s.arguments().as_object().into_iter().flat_map(|members| members.values());
                let secrets: Vec<_> = values.map(to_text).filter(|text| text.len() >= 6).collect();
                map_message(r, |message| replace_secrets(message, &secrets));
            }
        }
        "message-parsed-as-url" "gives an error message that starts with a scheme to `urlsplit`" {
            terminal: |_, r| map_message(r, |message| truncate_after_url(message, &['?']))
        }
        "template-substituted" "builds the line by replacing placeholders, and so also those in values" {
            started: |_, r| update_field(r, "request_id", |id| to_text(id).replace("{input}", "{}"))
        }
    }
    KEEP_HARMLESS {
        "short-secret-replaced" "removes a one-character secret from inside words" {
            terminal: |s, r| remove_credentials(s, r, |value| Some(to_text(value)).filter(|text| text.len() == 1))
        }
        "message-masked-whole" "masks an error message that repeats a secret" {
            terminal: |_, r| map_message(r, |message| mask_if(message.contains(REDACTED), message))
        }
        "hashes-masked" "masks any 40 hex digits" {
            started: |_, r| map_strings(&mut r["input"], |text| {
                mask_if(text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit()), text)
            })
        }
    }
}
