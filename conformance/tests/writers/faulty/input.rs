//! Faults in copying the arguments and in choosing the source reference.

use serde_json::{Value, json};

use crate::edit::{
    is_falsy, map_keys, map_lists, map_numbers, map_strings, parse_f64, remove_field_if, replace_surrogates,
    round_trip_as_javascript, set_field, take_chars, update_field,
};
use crate::reference::Step;
use crate::reference::json::{COMPACT, Style, as_string, create_number, to_text};
use crate::reference::step::SOURCE_KEYS;

fn truncate_depth(value: &mut Value, max_depth: usize) {
    match value {
        Value::Array(_) | Value::Object(_) if max_depth == 0 => *value = json!("[Object]"),
        Value::Array(items) => items.iter_mut().for_each(|item| truncate_depth(item, max_depth - 1)),
        Value::Object(items) => items.values_mut().for_each(|item| truncate_depth(item, max_depth - 1)),
        _ => {}
    }
}

fn drop_key_if(key: &str, dropped: bool) -> Option<String> {
    (!dropped).then(|| key.to_owned())
}

fn set_source_from(step: &Step, record: &mut Value, keys: &[&str]) {
    record["source_reference"] = step.select_source(keys, |value| as_string(value).is_some());
}

fn map_source(record: &mut Value, transform: fn(&str) -> String) {
    update_field(record, "source_reference", |source| transform(&to_text(source)));
}

/// Applies `transform` to a number that has a fraction or an exponent and a magnitude below 1e30.
fn map_float(digits: &str, transform: fn(f64) -> String) -> Value {
    let is_float = digits.contains(['.', 'e', 'E']) && parse_f64(digits).abs() < 1e30;
    create_number(&if is_float { transform(parse_f64(digits)) } else { digits.to_owned() })
}

mutants! {
    INPUT {
        "omitempty-input" "omits empty arguments" { started: |_, r| remove_field_if(r, "input", is_falsy) }
        "null-input" "writes a nil map for absent arguments" {
            started: |s, r| r["input"] = s.redact(s.arguments())
        }
        "input-as-text" "stores the arguments as a string" {
            started: |_, r| update_field(r, "input", |input| COMPACT.print(input))
        }
        "input-carried-over" "decodes each request into the same struct" {
            started: |s, r| if s.arguments().is_null() {
                r["input"] = s.root_state().update_unless_null("input", Value::Null);
                if r["input"].is_null() { r["input"] = json!({}) }
            } else {
                s.root_state().replace_value("input", r["input"].clone());
            }
        }
        "input-merged" "decodes into a map that still holds the last call's keys" {
            started: |s, r| r["input"] = s.root_state().update("input", |members| {
                if members.is_null() { *members = json!({}) }
                for (key, value) in r["input"].as_object().into_iter().flatten() {
                    members[key] = value.clone();
                }
            })
        }
        "input-spread" "spreads the arguments over the record too" {
            started: |_, r| for (key, value) in r["input"].as_object().cloned().unwrap_or_default() {
                r[key] = value;
            }
        }
        "input-gains-keys" "adds its run id to the caller's arguments" {
            started: |s, r| r["input"]["_run_id"] = json!(s.run.id)
        }
        "source-popped" "takes the source out of the arguments with `pop`" {
            started: |_, r| set_field(&mut r["input"], "dofile_path", Value::Null)
        }
        "nulls-dropped" "dumps with `exclude_none`" {
            started: |_, r| map_keys(&mut r["input"], |key, value| drop_key_if(key, value.is_null()))
        }
        "false-dropped" "skips values with `if (!value)`" {
            started: |_, r| map_keys(&mut r["input"], |key, value| drop_key_if(key, *value == false))
        }
        "null-to-object" "forgets that `typeof null` is `object`" {
            started: |_, r| crate::reference::json::walk(&mut r["input"], &|value| {
                if value.is_null() { *value = json!({}) }
            })
        }
        "empty-list-to-null" "builds lists from a nil slice" {
            started: |_, r| crate::reference::json::walk(&mut r["input"], &|value| {
                if *value == json!([]) { *value = Value::Null }
            })
        }
        "lists-to-objects" "copies lists with `Object.entries`" {
            started: |_, r| crate::reference::json::walk(&mut r["input"], &|value| {
                if let Value::Array(items) = value {
                    *value = items.drain(..).enumerate().map(|(i, v)| (i.to_string(), v)).collect();
                }
            })
        }
        "booleans-to-numbers" "tests for `int` before `bool`" {
            started: |_, r| crate::reference::json::walk(&mut r["input"], &|value| {
                if let Value::Bool(flag) = *value { *value = json!(u8::from(flag)) }
            })
        }
        "lists-sorted" "sorts lists along with keys" {
            started: |_, r| map_lists(&mut r["input"], |items| items.sort_by_key(to_text))
        }
        "repeats-dropped" "treats a repeated item as a cycle" {
            started: |_, r| map_lists(&mut r["input"], Vec::dedup)
        }
        "null-items-dropped" "filters `null` out of lists" {
            started: |_, r| map_lists(&mut r["input"], |items| items.retain(|item| !item.is_null()))
        }
        "lists-truncated-at-1000" "caps lists" { started: |_, r| map_lists(&mut r["input"], |l| l.truncate(1000)) }
        "depth-truncated-at-32" "stops at a depth limit" { started: |_, r| truncate_depth(&mut r["input"], 32) }
        "depth-truncated-at-100" "stops at a high depth limit" { started: |_, r| truncate_depth(&mut r["input"], 100) }
        "text-truncated-at-10000" "caps strings" {
            started: |_, r| map_strings(&mut r["input"], |t| take_chars(t, 10_000))
        }
        "text-truncated-at-1-mib" "caps strings at a high limit" {
            started: |_, r| map_strings(&mut r["input"], |text| take_chars(text, 1 << 20))
        }
        "text-trimmed" "trims strings while looking for URLs" {
            started: |_, r| map_strings(&mut r["input"], |text| text.trim().into())
        }
        "line-feeds-flattened" "replaces line feeds in strings with spaces" {
            started: |_, r| map_strings(&mut r["input"], |text| text.replace('\n', " "))
        }
        "crlf-normalised" "turns CRLF into LF" {
            started: |_, r| map_strings(&mut r["input"], |text| text.replace("\r\n", "\n"))
        }
        "text-ends-at-nul" "passes strings through C" {
            started: |_, r| map_strings(&mut r["input"], |t| t.split('\0').take(1).collect())
        }
        "text-composed" "normalises Unicode" {
            started: |_, r| map_strings(&mut r["input"], |text| text.replace("e\u{301}", "é"))
        }
        "dates-revived" "parses strings that look like timestamps, and reformats them" {
            started: |_, r| map_strings(&mut r["input"], |text| match text.parse::<jiff::Timestamp>() {
                Ok(time) => format!("{time:.3}"),
                Err(_) => text.into(),
            })
        }
        "percent-as-format" "passes the line to `Fprintf` as its format" {
            started: |_, r| map_strings(&mut r["input"], |text| text.replace('%', "%!"))
        }
        "five-digit-escapes" "escapes an emoji as one `\\u`" {
            style: Style {
                escape: |c| (c > '\u{FFFF}').then(|| format!("\\u{:04x}", u32::from(c))),
                ..COMPACT
            }
        }
        "stdin-as-latin-1" "reads requests in the locale's encoding" {
            decode: |line| line.iter().copied().map(char::from).collect()
        }
        "stdin-decoded-by-chunk" "decodes each chunk of stdin separately" {
            decode: |line| line.chunks(65_536).map(String::from_utf8_lossy).collect()
        }
        "stdin-line-limit" "reads with `bufio.Scanner` and its 64 KiB limit" reported_as PROTOCOL {
            decode: |line| String::from_utf8_lossy(&line[..line.len().min(65_536)]).into()
        }
        "keys-lowercased" "keeps the key that it lowercased to compare" {
            started: |_, r| map_keys(&mut r["input"], |key, _| Some(key.to_lowercase()))
        }
        "proto-key-lost" "copies with `out[key] = value`" {
            started: |_, r| map_keys(&mut r["input"], |key, _| drop_key_if(key, key == "__proto__"))
        }
        "private-keys-dropped" "skips keys that start with `_`" {
            started: |_, r| map_keys(&mut r["input"], |key, _| drop_key_if(key, key.starts_with('_')))
        }
        "empty-key-dropped" "tests keys with `if key`" {
            started: |_, r| map_keys(&mut r["input"], |key, _| drop_key_if(key, key.is_empty()))
        }
        "redacts-by-value" "masks any text that mentions a credential" {
            redact_text: |text| match text.to_lowercase().contains("password") {
                true => "[REDACTED]".into(),
                false => crate::reference::redact::strip_credentials(text),
            }
        }
        "question-mark-truncated" "truncates any text at `?`, as if it were a URL" {
            redact_text: |text| text.split('?').take(1).collect()
        }
        "hash-truncated" "truncates any text at `#`" { redact_text: |text| text.split('#').take(1).collect() }
        "json-text-reprinted" "reserializes JSON inside a string, even if it holds no secret" {
            redact_text: |text| match serde_json::from_str::<Value>(text) {
                Ok(embedded) if embedded.is_object() => embedded.to_string(),
                _ => crate::reference::redact::strip_credentials(text),
            }
        }
        "marker-as-secret" "drops a value that an earlier layer had masked already" reported_as REDACT_KEYS {
            started: |s, r| if let Some(input) = r["input"].as_object_mut() {
                input.retain(|key, _| s.arguments()[key] != "[REDACTED]");
            }
        }
        "line-compacted" "removes the space after each comma in the serialized line" {
            encode: |record| (record.replace(", ", ",") + "\n").into()
        }
        "utc-offset-replaced" "replaces `+00:00` with `Z` in the serialized line" {
            encode: |record| (record.replace("+00:00", "Z") + "\n").into()
        }
        "invisible-characters-removed" "removes zero-width and directional characters" {
            started: |_, r| map_strings(&mut r["input"], |text| text.replace(['\u{200B}', '\u{202E}'], ""))
        }
        "keys-truncated-at-256" "caps keys" {
            started: |_, r| map_keys(&mut r["input"], |key, _| Some(take_chars(key, 256)))
        }
        "type-tags-dropped" "lets its serializer consume `$type`" {
            started: |_, r| map_keys(&mut r["input"], |key, _| drop_key_if(key, key == "$type"))
        }
        "context-dropped" "drops an argument named like its handler's context" {
            started: |_, r| map_keys(&mut r["input"], |key, _| drop_key_if(key, key == "ctx"))
        }
        "arguments-unwrapped" "unwraps an argument named `arguments`" {
            started: |_, r| update_field(r, "input", |input| input.get("arguments").unwrap_or(input).clone())
        }
        "falsy-arguments-omitted" "tests the arguments with `any(values)`" {
            started: |_, r| if r["input"].as_object().is_some_and(|input| input.values().all(is_falsy)) {
                r["input"] = json!({});
            }
        }
        "data-urls-elided" "replaces the payload of a data URL" {
            started: |_, r| map_strings(&mut r["input"], |text| text.split_inclusive(";base64,").take(1).collect())
        }
        "input-cached-by-prefix" "caches redacted arguments under their first 256 characters" {
            started: |s, r| update_field(r, "input", |input| {
                s.root_state().get_or_insert(&take_chars(&to_text(input), 256), input.clone())
            })
        }
    }
    INPUT_NUMBERS {
        "bare-infinity" "leaves `allow_nan` on" reported_as LINE_JSON {
            style: Style {
                number: |n| if parse_f64(&n).is_finite() { n } else { "Infinity".into() },
                ..COMPACT
            }
        }
        "floats-in-32-bits" "keeps floats as `float32`" {
            started: |_, r| map_numbers(&mut r["input"], |n| map_float(n, |f| (f as f32).to_string()))
        }
        "floats-six-decimals" "prints floats with `%f`" {
            started: |_, r| map_numbers(&mut r["input"], |n| map_float(n, |f| format!("{f:.6}")))
        }
        "floats-fifteen-digits" "prints floats with `%.15g`" {
            started: |_, r| map_numbers(&mut r["input"], |n| map_float(n, |f| format!("{f:.14e}")))
        }
        "whole-floats-as-int64" "casts whole floats to `int64`, which overflows" {
            started: |_, r| map_numbers(&mut r["input"], |n| match parse_f64(n) {
                whole if whole.fract() == 0.0 && whole.abs() > 1e19 => json!(whole as i64),
                _ => create_number(n),
            })
        }
        "integers-in-32-bits" "truncates integers with `| 0`" {
            started: |_, r| {
                map_numbers(&mut r["input"], |n| n.parse().map_or(create_number(n), |i: i64| json!(i as i32)))
            }
        }
        "large-integers-as-text" "quotes integers past 32 bits, as protobuf does" {
            started: |_, r| map_numbers(&mut r["input"], |n| match n.parse::<i64>() {
                Ok(integer) if i32::try_from(integer).is_err() => json!(n),
                _ => create_number(n),
            })
        }
        "exponent-zeros-stripped" "strips trailing zeros from any number with a decimal point" {
            started: |_, r| map_numbers(&mut r["input"], |n| {
                create_number(if n.contains('.') && n.contains('e') { n.trim_end_matches('0') } else { n })
            })
        }
        "small-negatives-lose-sign" "prints the integer part and the fraction separately" {
            started: |_, r| map_numbers(&mut r["input"], |n| create_number(&n.replace("-0.", "0.")))
        }
    }
    EXACT_NUMBERS {
        "numbers-as-doubles" "uses `JSON.parse`" {
            started: |_, r| map_numbers(&mut r["input"], round_trip_as_javascript)
        }
        "integers-in-64-bits" "is exact only within the range of `int64`" {
            started: |_, r| map_numbers(&mut r["input"], |n| {
                n.parse().map_or_else(|_| round_trip_as_javascript(n), |integer: i64| json!(integer))
            })
        }
    }
    EXACT_TEXT {
        "dot-segments-resolved" "drops `.` from a URL's path" { redact_url: |u| u.sanitize().replace("/./", "/") }
        "surrogates-replaced" "decodes as Go does" { started: |_, r| map_strings(&mut r["input"], replace_surrogates) }
        "surrogate-keys-replaced" "keeps values raw, but decodes keys" {
            started: |_, r| map_keys(&mut r["input"], |key, _| Some(replace_surrogates(key)))
        }
    }
    SOURCE_REFERENCE {
        "source-always-tool" "ignores the arguments" { started: |s, r| set_source_from(s, r, &[]) }
        "source-without-file-path" "supports two of the three keys" {
            started: |s, r| set_source_from(s, r, &SOURCE_KEYS[..2])
        }
        "source-in-key-order" "takes the first in sorted order" {
            started: |s, r| set_source_from(s, r, &["data_path", "dofile_path", "file_path"])
        }
        "source-file-before-data" "swaps the last two keys" {
            started: |s, r| set_source_from(s, r, &["dofile_path", "file_path", "data_path"])
        }
        "source-from-path" "also takes `path`" {
            started: |s, r| set_source_from(s, r, &["dofile_path", "data_path", "file_path", "path"])
        }
        "source-in-any-case" "matches keys as Go's decoder does" {
            started: |s, r| {
                let keys = s.arguments().as_object().into_iter().flat_map(|members| members.keys());
                let matching_keys = keys.filter(|key| SOURCE_KEYS.contains(&&*key.to_lowercase()));
                set_source_from(s, r, &[SOURCE_KEYS.into(), Vec::from_iter(matching_keys.map(|k| &**k))].concat());
            }
        }
        "source-nested" "searches nested objects" {
            started: |s, r| if r["source_reference"] == s.run.tool {
                let inner = s.arguments().as_object().into_iter().flat_map(|members| members.values());
                let mut found = inner.flat_map(|inner| SOURCE_KEYS.map(|key| &inner[key]));
                update_field(r, "source_reference", |tool| found.find(|v| v.is_string()).unwrap_or(tool).clone());
            }
        }
        "source-skips-empty" "chains the keys with `or`" {
            started: |s, r| {
                r["source_reference"] = s.select_source(&SOURCE_KEYS, |v| as_string(v).is_some() && !is_falsy(v))
            }
        }
        "source-stringified" "takes a value of any type" {
            started: |s, r| r["source_reference"] = s.select_source(&SOURCE_KEYS, |v| !v.is_null())
        }
        "source-stops-at-first-key" "stops searching if the first key present is not a string" {
            started: |s, r| {
                let present = SOURCE_KEYS.into_iter().find(|key| !s.arguments()[key].is_null());
                set_source_from(s, r, present.as_slice());
            }
        }
        "omitempty-source" "omits an empty source" { started: |_, r| remove_field_if(r, "source_reference", is_falsy) }
        "source-basename" "keeps the file's name alone" {
            started: |_, r| map_source(r, |source| source.rsplit('/').take(1).collect())
        }
        "source-normalised" "passes the source through `Path`" {
            started: |_, r| map_source(r, |source| source.replace("/./", "/").trim_start_matches("./").into())
        }
        "source-posix" "turns backslashes into slashes" {
            started: |_, r| map_source(r, |source| source.replace('\\', "/"))
        }
        "source-cached" "computes the source once per tool" {
            started: |s, r| {
                update_field(r, "source_reference", |value| s.root_state().get_or_insert(&s.run.tool, value.clone()))
            }
        }
        "source-skips-blank" "skips a string of whitespace" {
            started: |s, r| {
                r["source_reference"] = s.select_source(&SOURCE_KEYS, |v| as_string(v).is_some_and(|text| text != " "))
            }
        }
        "source-home-expanded" "expands `~`" {
            started: |_, r| map_source(r, |source| source.replace("~/", "/home/a/"))
        }
        "source-percent-decoded" "decodes the source as a URL" {
            started: |_, r| map_source(r, |source| source.replace("%20", " "))
        }
        "source-resolved-if-present" "resolves a path that exists" {
            started: |_, r| map_source(r, |source| match std::fs::canonicalize(source) {
                Ok(path) => path.display().to_string(),
                Err(_) => source.into(),
            })
        }
        "source-key-by-tool" "prefers `data_path` for the tool that reads data" {
            started: |s, r| if s.run.tool == "get_data_info" { set_source_from(s, r, &SOURCE_KEYS[1..]) }
        }
        "source-tool-lowercased" "falls back to the lowercased tool name" {
            started: |s, r| if r["source_reference"] == s.run.tool { map_source(r, str::to_lowercase) }
        }
    }
}
