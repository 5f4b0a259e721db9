//! Faults in removing secrets.

use serde_json::{Value, json};

use crate::edit::{is_falsy, map_keys, set_field, take_chars, update_field};
use crate::reference::json::{get_digits, to_text};
use crate::reference::redact::{REDACTED, REQUIRED_KEYS, is_credential, is_required_key, strip_credentials};
use crate::reference::step::SOURCE_KEYS;
use crate::reference::{REFERENCE, Url, disk, redact};

fn is_credential_except(key: &str, excluded_key: &str) -> bool {
    is_credential(key) && !key.eq_ignore_ascii_case(excluded_key)
}

fn mask_unless(value: &Value, is_kept: bool) -> Value {
    if is_kept { value.clone() } else { REDACTED.into() }
}

fn is_url(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.starts_with("http"))
}

fn strip_unless(text: &str, is_skipped: bool) -> String {
    if is_skipped { text.into() } else { strip_credentials(text) }
}

mutants! {
    REDACT_KEYS {
        "forgets-password" "has no `password`" { is_credential: |key| is_credential_except(key, "password") }
        "forgets-secret" "has no `secret`" { is_credential: |key| is_credential_except(key, "secret") }
        "forgets-token" "has no `token`" { is_credential: |key| is_credential_except(key, "token") }
        "forgets-authorization" "has no `authorization`" { is_credential: |k| is_credential_except(k, "authorization") }
        "forgets-api-key" "strips `_` from keys but not from its list" {
            is_credential: |key| is_credential_except(key, "api_key")
        }
        "lowercase-keys-only" "compares keys exactly" { is_credential: |key| REQUIRED_KEYS.contains(&key) }
        "usual-cases-only" "lists lower, upper and title case" {
            is_credential: |key| is_required_key(key)
                && (key[1..] == key[1..].to_lowercase() || key == key.to_uppercase())
        }
        "turkish-lowercase" "lowercases in a locale where `I` loses its dot" {
            is_credential: |key| is_credential(key) && !key.contains('I')
        }
        "stateful-pattern" "tests keys with a `/g` pattern, which misses after each match" {
            is_credential: |key| {
                thread_local!(static MATCHED: std::cell::Cell<bool> = false.into());
                MATCHED.set(is_credential(key) && !MATCHED.get());
                MATCHED.get()
            }
        }
        "top-level-only" "does not recurse" { skips_value: |position, _| position.depth > 1 }
        "redacts-to-depth-10" "stops at a depth limit" { skips_value: |position, _| position.depth > 10 }
        "redacts-to-depth-100" "stops at a high depth limit" { skips_value: |position, _| position.depth > 100 }
        "lists-skipped" "recurses only into objects" { skips_value: |position, _| position.array_depth > 0 }
        "inner-lists-skipped" "looks only for objects in a list" {
            skips_value: |position, value| position.array_depth > 0 && position.key.is_empty() && value.is_array()
        }
        "first-item-only" "returns from inside its loop" { skips_value: |position, _| position.index > 0 }
        "first-100-items" "caps the work on long lists" { skips_value: |position, _| position.index >= 100 }
        "mixed-lists-skipped" "classifies a list by its first item" {
            skips_value: |position, value| !is_credential(position.key)
                && value.get(0).is_some_and(|first| !first.is_object() && !first.is_array())
        }
        "numbers-kept" "masks no number" { mask: |value| mask_unless(value, get_digits(value).is_some()) }
        "booleans-kept" "masks no boolean" { mask: |value| mask_unless(value, value.is_boolean()) }
        "objects-kept" "recurses before it looks at the key" { mask: |v| mask_unless(v, v.is_object()) }
        "list-masked-by-item" "masks each item of a list" {
            mask: |value| value.as_array().map_or(REDACTED.into(), |l| json!(vec![REDACTED; l.len()]))
        }
        "null-kept" "returns early for `null`" { mask: |value| mask_unless(value, value.is_null()) }
        "empty-text-kept" "skips an empty secret" { mask: |value| mask_unless(value, *value == "") }
        "empty-collections-kept" "returns early for an empty collection" {
            mask: |value| mask_unless(value, is_falsy(value) && (value.is_array() || value.is_object()))
        }
        "url-under-key-kept" "cleans URLs before it looks at the key" {
            mask: |value| if is_url(value) { redact::redact_value(&REFERENCE, value) } else { REDACTED.into() }
        }
        "other-marker" "masks with asterisks" { mask: |_| json!("***") }
        "hint-kept" "keeps the first characters" { mask: |v| json!(take_chars(&to_text(v), 4) + REDACTED) }
        "bearer-kept" "keeps the scheme of a header" {
            mask: |v| json!(if to_text(v).starts_with("Bearer ") { "Bearer [REDACTED]" } else { REDACTED })
        }
        "key-removed" "deletes the key" {
            started: |_, r| map_keys(&mut r["input"], |key, _| (!is_required_key(key)).then(|| key.into()))
        }
        "key-respelled" "writes the key from its own list" {
            started: |_, r| map_keys(&mut r["input"], |key, _| {
                Some(if is_required_key(key) { key.to_lowercase() } else { key.into() })
            })
        }
        "raw-input-beside" "keeps the raw arguments in a field of its own" {
            started: |s, r| r["raw"] = json!(to_text(s.arguments()))
        }
        "raw-input-on-failure" "adds the raw arguments to a failure, to help debugging" {
            terminal: |s, r| if s.outcome() == "failed" { r["context"] = json!(to_text(s.arguments())) }
        }
        "raw-input-in-security" "adds the raw arguments to a decision" {
            security: |s, r| r["context"] = json!(to_text(s.arguments()))
        }
        "raw-input-in-debug-log" "logs each request inside the root" {
            started: |s, _| drop(disk::append(&s.root.join("requests.log"), to_text(s.request).as_bytes()))
        }
        "redacts-first-call-only" "exhausts a generator of key names" {
            started: |s, r| if s.root_state().increment("calls") > 1 {
                update_field(r, "input", |input| s.request.get("arguments").unwrap_or(input).clone());
            }
        }
        "large-input-unredacted" "skips the walk over large arguments" {
            skips_value: |position, value| position.depth == 0 && to_text(value).len() > 65_536
        }
        "proto-key-unredacted" "copies `__proto__` in a separate code path" {
            skips_value: |position, _| position.key == "__proto__"
        }
        "long-secrets-kept" "has a pattern that bounds a secret's length" {
            mask: |value| mask_unless(value, to_text(value).len() > 4096)
        }
        "raw-input-on-interrupt" "dumps the open call from its signal handler" {
            terminal: |s, r| if s.outcome() == "interrupted" { r["context"] = json!(to_text(s.arguments())) }
        }
        "raw-input-in-snapshot" "adds the raw arguments to a snapshot's record" {
            snapshot: |s, r| r["context"] = json!(to_text(s.arguments()))
        }
        "marker-prefix-trusted" "keeps a value that starts with the marker" {
            mask: |value| mask_unless(value, to_text(value).starts_with(REDACTED))
        }
        "variables-kept" "keeps a value that resembles a variable" {
            mask: |value| mask_unless(value, to_text(value).starts_with('$'))
        }
        "allowed-keys-not-searched" "returns early for a key on its list of harmless keys" {
            skips_value: |position, _| position.key == "tokenizer"
        }
        "schemas-not-searched" "skips an object with `$ref`" { skips_value: |_, value| value.get("$ref").is_some() }
        "plain-tools-cached" "remembers that a tool's first call had no secret" {
            started: |s, r| {
                let is_plain = json!(r["input"] == *s.arguments());
                if s.root_state().get_or_insert(&s.run.tool, is_plain) == true {
                    set_field(r, "input", s.request.get("arguments").cloned().unwrap_or(json!({})));
                }
            }
        }
        "help-unredacted" "trusts one tool to get no secret" {
            started: |s, r| if s.run.tool == "help" && s.arguments().is_object() { r["input"] = s.arguments().clone() }
        }
        "lowercase-in-locale" "lowercases keys in the locale of the process" {
            is_credential: |key| is_credential(key)
                && !(key.contains('I') && std::env::var("LANG").is_ok_and(|locale| locale.starts_with("tr_")))
        }
    }
    REDACT_URLS {
        "credentials-kept" "drops only the query and fragment" {
            redact_url: |u| [u.scheme, u.user, u.host, u.port, u.path].concat()
        }
        "user-name-kept" "drops only the password" {
            redact_url: |u| match u.user.split_once(':') {
                Some((name, _)) => [u.scheme, name, "@", u.host, u.port, u.path].concat(),
                None => u.sanitize(),
            }
        }
        "lone-user-kept" "needs a colon to detect credentials" {
            redact_url: |u| u.sanitize_unless(!u.user.is_empty() && !u.user.contains(':'))
        }
        "at-sign-in-path" "treats everything before the last `@` as credentials" {
            redact_url: |u| u.path.rsplit_once('@').map_or(u.sanitize(), |(_, rest)| [u.scheme, rest].concat())
        }
        "at-sign-in-query" "looks for `@` before it drops the query" {
            redact_url: |u| u.query.rsplit_once('@').map_or(u.sanitize(), |(_, rest)| [u.scheme, rest].concat())
        }
        "query-kept" "drops only credentials and fragment" { redact_url: |u| u.sanitize() + u.query }
        "fragment-kept" "drops only credentials and query" { redact_url: |u| u.sanitize() + u.fragment }
        "lone-fragment-kept" "truncates at `?`" {
            redact_url: |u| u.sanitize() + if u.query.is_empty() { u.fragment } else { "" }
        }
        "sanitizes-only-with-credentials" "returns early without an `@`" {
            redact_url: |u| u.sanitize_unless(u.user.is_empty())
        }
        "sanitizes-only-with-path" "has a pattern that needs a `/`" {
            redact_url: |u| u.sanitize_unless(u.path.is_empty())
        }
        "https-only" "skips plain http" { redact_url: |u| u.sanitize_unless(u.scheme == "http://") }
        "lowercase-scheme-only" "tests with `startsWith`" {
            redact_url: |u| u.sanitize_unless(!u.scheme.starts_with("http"))
        }
        "dotted-hosts-only" "has a pattern that needs a dot in the host" {
            redact_url: |u| u.sanitize_unless(!u.host.contains(['.', '[']))
        }
        "short-urls-only" "skips URLs longer than 2,048 bytes" {
            redact_url: |u| u.sanitize_unless(u.original.len() > 2048)
        }
        "port-lost" "rebuilds from `hostname`" { redact_url: |u| Url { port: "", ..*u }.sanitize() }
        "brackets-lost" "rebuilds an IPv6 host from `hostname`" {
            redact_url: |u| Url { host: u.host.trim_matches(['[', ']']), ..*u }.sanitize()
        }
        "path-lost" "keeps only the origin" { redact_url: |u| Url { path: "", ..*u }.sanitize() }
        "path-decoded" "rebuilds from Go's decoded `Path`" { redact_url: |u| u.sanitize().replace("%2F", "/") }
        "path-parameters-lost" "drops `urlparse`'s `params`" {
            redact_url: |u| match u.path.rsplit_once(';') {
                Some((path, parameters)) if !parameters.contains('/') => Url { path, ..*u }.sanitize(),
                _ => u.sanitize(),
            }
        }
        "last-slash-lost" "normalizes the path" {
            redact_url: |u| {
                let url = u.sanitize();
                if u.path.len() > 1 && url != u.original { url.trim_end_matches('/').into() } else { url }
            }
        }
        "url-masked-whole" "masks a URL that has credentials" {
            redact_url: |u| if u.user.is_empty() { u.sanitize() } else { REDACTED.into() }
        }
        "url-keys-only" "sanitizes only under keys that contain `url` or `path`" {
            skips_value: |position, value| position.depth > 0 && is_url(value)
                && !is_credential(position.key) && !["url", "path"].iter().any(|k| position.key.contains(k))
        }
        "urls-in-lists-kept" "sanitizes only the values of objects" {
            skips_value: |position, value| position.array_depth > 0 && position.key.is_empty() && is_url(value)
        }
        "nested-urls-kept" "sanitizes only top-level URLs" {
            skips_value: |position, value| position.depth > 1 && is_url(value) && !is_credential(position.key)
        }
        "source-url-kept" "takes the source from the raw arguments" {
            started: |s, r| if let Some(url) = SOURCE_KEYS.iter().map(|k| &s.arguments()[k]).find(|v| is_url(v)) {
                r["source_reference"] = url.clone();
            }
        }
        "url-lowercased" "keeps the copy that it lowercased to compare" {
            redact_url: |u| if u.sanitize() == u.original { u.sanitize() } else { u.sanitize().to_lowercase() }
        }
        "credentials-need-path" "looks for credentials only up to a `/`" {
            redact_url: |u| u.sanitize_unless(u.path.is_empty() && !u.user.is_empty())
        }
        "brackets-need-port" "leaves the brackets to `JoinHostPort`, which it calls only with a port" {
            redact_url: |u| if u.port.is_empty() { u.sanitize().replace(['[', ']'], "") } else { u.sanitize() }
        }
        "strict-host-names" "skips a URL whose host contains an underscore" {
            redact_url: |u| u.sanitize_unless(u.host.contains('_'))
        }
        "path-as-replacement" "passes the clean URL to `replace`, which expands `$&`" {
            redact_url: |u| u.sanitize().replace("$$", "$").replace("$&", u.original)
        }
        "query-removed-by-value" "removes the query's text wherever it occurs" {
            redact_url: |u| u.sanitize().replace(u.query.trim_start_matches('?'), "")
        }
        "last-scheme-wins" "splits at the last `://`" {
            redact_url: |u| u.path.rsplit_once("://").map_or(u.sanitize(), |(_, rest)| [u.scheme, rest].concat())
        }
        "word-credentials-only" "has a pattern that allows no punctuation in credentials" {
            redact_url: |u| u.sanitize_unless(u.user.contains(['!', '$', '&']))
        }
        "authority-ends-at-slash" "ends the host at the first `/`, even one in the query" {
            redact_url: |u| match u.query.split_once('/') {
                Some((before, _)) if u.path.is_empty() => u.sanitize() + before,
                _ => u.sanitize(),
            }
        }
        "localhost-trusted" "skips local URLs" { redact_url: |u| u.sanitize_unless(u.host == "localhost") }
        "port-443-dropped" "treats 443 as the default port of http too" {
            redact_url: |u| Url { port: if u.port == ":443" { "" } else { u.port }, ..*u }.sanitize()
        }
        "url-cache-ignores-case" "caches clean URLs under their lowercased text" {
            started: |s, r| crate::reference::json::walk(&mut r["input"], &|value| if is_url(value) {
                *value = s.root_state().get_or_insert(&to_text(value).to_lowercase(), value.clone());
            })
        }
        "url-pattern-keeps-index" "tests with a `/g` pattern, whose `lastIndex` outlives a call" {
            started: |s, r| if is_url(&s.arguments()["link"]) && s.root_state().increment("urls") % 2 == 0 {
                r["input"]["link"] = s.arguments()["link"].clone();
            }
        }
        "source-needs-query" "sanitizes the source only if it has a query" {
            started: |s, r| if let Some(path) = s.arguments()["data_path"].as_str().filter(|p| !p.contains('?')) {
                r["source_reference"] = json!(path);
            }
        }
    }
    REDACT_FIELDS {
        "client-unredacted" "does not redact the client" {
            started: |s, r| set_field(r, "client", s.request["client"].clone())
        }
        "error-unredacted" "does not redact the error" {
            terminal: |s, r| set_field(r, "error", s.request["error"].clone())
        }
        "artifacts-unredacted" "does not redact the artifacts" {
            terminal: |s, r| for (key, value) in s.request["artifacts"].as_object().into_iter().flatten() {
                if !s.run.snapshot_artifacts.contains_key(key) { r["artifacts"][key] = value.clone() }
            }
        }
        "source-path-unredacted" "does not redact a guard's path" {
            security: |s, r| set_field(r, "source_path", s.request["source_path"].clone())
        }
        "artifacts-unredacted-on-failure" "redacts the artifacts only of a call that returned" {
            terminal: |s, r| if s.request["outcome"] == "raised" && s.run.snapshot_artifacts.is_empty() {
                set_field(r, "artifacts", s.request["artifacts"].clone());
            }
        }
    }
    REDACT_MORE_KEYS {
        "five-keys-only" "redacts only the five required keys" { is_credential: is_required_key }
        "forgets-passwd" "has no `passwd`" { is_credential: |key| is_credential_except(key, "passwd") }
        "forgets-private-key" "has no `private_key`" { is_credential: |key| is_credential_except(key, "private_key") }
        "no-hyphenated-keys" "misses header names" { is_credential: |key| is_credential(key) && !key.contains('-') }
        "forgets-cookie" "has no `cookie`" { is_credential: |key| is_credential_except(key, "cookie") }
    }
    REDACT_MORE_URLS {
        "http-urls-only" "ignores other schemes" { redact_text: |t| strip_unless(t, !t.contains("http")) }
        "whole-urls-only" "ignores URLs in text" { redact_text: |t| strip_unless(t, t.contains(' ')) }
        "bad-port-kept" "skips a URL that does not parse" {
            redact_text: |text| strip_unless(text, text.starts_with("http") && !text.contains(' '))
        }
        "first-url-only" "replaces without `/g`" {
            redact_text: |text| match text.match_indices("://").nth(1) {
                Some((second, _)) => strip_credentials(&text[..second]) + &text[second..],
                None => strip_credentials(text),
            }
        }
        "first-at-sign" "splits credentials at the first `@`" {
            redact_url: |u| {
                let rest = u.user.split_once('@').unwrap_or_default().1;
                [u.scheme, rest, u.host, u.port, u.path].concat()
            }
        }
        "ascii-urls-only" "has a pattern for ASCII" { redact_url: |u| u.sanitize_unless(!u.original.is_ascii()) }
        "first-line-only" "has a pattern whose `.` stops at a line feed" {
            redact_text: |text| match text.split_once('\n') {
                Some((first, rest)) => format!("{}\n{rest}", strip_credentials(first)),
                None => strip_credentials(text),
            }
        }
    }
    REDACT_EMBEDDED {
        "header-pairs-kept" "does not detect a key in a header pair" { redacts_header_pairs: false }
        "json-in-text-kept" "does not detect a key in JSON inside a string" { redacts_json_in_text: false }
        "secret-in-error-kept" "does not search the error message for redacted values" {
            terminal: |s, r| set_field(r, "error", s.redact(&s.request["error"]))
        }
    }
    KEEP_HARMLESS {
        "masks-by-substring" "masks any key that contains a credential's name" {
            is_credential: |key| is_credential(key) || REQUIRED_KEYS.iter().any(|n| key.to_lowercase().contains(n))
        }
        "masks-every-key-key" "masks any key that ends in `key`" {
            is_credential: |key| is_credential(key) || key.ends_with("key")
        }
        "masks-auth-prefix" "masks any key that starts with `auth`" {
            is_credential: |key| is_credential(key) || key.starts_with("auth")
        }
        "masks-secret-prefix" "masks any key that starts with `secret`" {
            is_credential: |key| is_credential(key) || key.starts_with("secret")
        }
    }
}
