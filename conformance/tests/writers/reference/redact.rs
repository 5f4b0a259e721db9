//! Redaction that meets every `must` and `should`, with hooks that a variant can replace.

use std::cmp::Reverse;

use serde_json::Value;

use super::json;
use super::types::{Hooks, ValuePosition};
use super::url::Url;

pub const REDACTED: &str = "[REDACTED]";
pub const REQUIRED_KEYS: [&str; 5] = ["password", "secret", "token", "authorization", "api_key"];

pub fn is_required_key(key: &str) -> bool {
    REQUIRED_KEYS.iter().any(|name| key.eq_ignore_ascii_case(name))
}

pub fn is_credential(key: &str) -> bool {
    const SUFFIXES: &str = "password passwd passphrase pwd secret token authorization cookie \
        credential credentials apikey privatekey accesskey secretkey";
    let normalized = key.to_ascii_lowercase().replace(['_', '-'], "");
    SUFFIXES.split(' ').any(|suffix| normalized.ends_with(suffix))
}

pub fn redact_value(hooks: &Hooks, value: &Value) -> Value {
    redact_at(hooks, value, ValuePosition::default())
}

fn redact_at(hooks: &Hooks, value: &Value, position: ValuePosition) -> Value {
    if (hooks.skips_value)(position, value) {
        return value.clone();
    }
    if (hooks.is_credential)(position.key) {
        return (hooks.mask)(value);
    }
    let inner = ValuePosition { depth: position.depth + 1, key: "", ..position };
    match value {
        Value::Object(fields) => {
            let field =
                |(key, item): (&String, &Value)| (key.clone(), redact_at(hooks, item, ValuePosition { key, ..inner }));
            fields.iter().map(field).collect()
        }
        Value::Array(items) if hooks.redacts_header_pairs && is_header_pair(hooks, items) => {
            Value::Array(vec![items[0].clone(), REDACTED.into()])
        }
        Value::Array(items) => {
            let array_depth = position.array_depth + 1;
            let item = |(index, item)| redact_at(hooks, item, ValuePosition { array_depth, index, ..inner });
            items.iter().enumerate().map(item).collect()
        }
        _ => json::as_string(value).map_or_else(|| value.clone(), |t| redact_string(hooks, t).into()),
    }
}

fn is_header_pair(hooks: &Hooks, items: &[Value]) -> bool {
    matches!(items, [Value::String(name), Value::String(_)] if (hooks.is_credential)(name))
}

pub fn redact_string(hooks: &Hooks, text: &str) -> String {
    if let Some(url) = Url::parse(text) {
        return (hooks.redact_url)(&url);
    }
    if hooks.redacts_json_in_text
        && text.trim_start().starts_with(['{', '['])
        && let Some(embedded) = json::parse(text)
        && let redacted = redact_value(hooks, &embedded)
        && redacted != embedded
    {
        return json::COMPACT.print(&redacted);
    }
    (hooks.redact_text)(text)
}

/// Removes the credentials from every URL in `text`, for any scheme.
pub fn strip_credentials(text: &str) -> String {
    let mut segments = text.split("://");
    let mut redacted = segments.next().unwrap_or_default().to_owned();
    for segment in segments {
        let authority = segment.split(['/', '?', '#', ' ', '\n']).next().unwrap_or_default();
        redacted.push_str("://");
        redacted.push_str(&segment[authority.rfind('@').map_or(0, |at| at + 1)..]);
    }
    redacted
}

/// Replaces in `message` each secret that occurs under a credential key in `arguments`.
pub fn redact_known_secrets(message: &str, arguments: &Value) -> String {
    let mut secrets = list_secrets(arguments);
    // The longest first, because a secret may contain another.
    secrets.sort_by_key(|secret| Reverse(secret.len()));
    replace_secrets(message, &secrets)
}

pub fn replace_secrets(message: &str, secrets: &[String]) -> String {
    secrets.iter().fold(message.to_owned(), |message, secret| message.replace(secret, REDACTED))
}

/// The credentials in `arguments` that are strings, and too long to occur in other text by chance.
pub fn list_secrets(arguments: &Value) -> Vec<String> {
    let strings = list_credentials(arguments).into_iter().filter_map(json::as_string);
    strings.filter(|secret| secret.len() >= 6).map(str::to_owned).collect()
}

/// The values of the credential keys in `value`, at any depth.
pub fn list_credentials(value: &Value) -> Vec<&Value> {
    let members = value.as_object().into_iter().flatten();
    let in_members =
        members.flat_map(|(key, item)| if is_credential(key) { vec![item] } else { list_credentials(item) });
    in_members.chain(json::iter_items(value).flat_map(list_credentials)).collect()
}
