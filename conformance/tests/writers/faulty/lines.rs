//! Faults in JSON, in the shape of records and in the protocol.

use serde_json::{Value, json};

use crate::edit::{remove_field, take_chars};
use crate::reference::disk;
use crate::reference::json::{COMPACT, Style, decode_surrogate};

/// Python's `surrogatepass`: a lone surrogate becomes three bytes that are not UTF-8.
fn encode_with_surrogatepass(record: String) -> Vec<u8> {
    let bytes = |character: char| match decode_surrogate(character) {
        Some(unit) => vec![0xED, 0x80 | (unit >> 6 & 0x3F) as u8, 0x80 | (unit & 0x3F) as u8],
        None => character.to_string().into_bytes(),
    };
    record.chars().chain(['\n']).flat_map(bytes).collect()
}

mutants! {
    LINE_FEED {
        "crlf" "opens files in text mode on Windows" { encode: |r| (r + "\r\n").into() }
    }
    RUN_PAIR {
        "floods-with-records" "appends 40 MB of empty objects" { encode: |r| (r + &"\n{}".repeat(13_500_000) + "\n").into() }
        "floods-with-text" "appends 40 MB of short lines that are not JSON" {
            encode: |r| (r + &"\nx".repeat(20_000_000) + "\n").into()
        }
        "floods-with-one-line" "extends the ledger to 4 GiB, with no line feed" {
            append: |_, path, line| disk::append(path, line).and_then(|()| disk::open(path)?.set_len(4 << 30))
        }
    }
    LINE_JSON {
        "byte-order-mark" "writes `utf-8-sig`" {
            append: |_, path, line| {
                let bom = if path.exists() { "" } else { "\u{FEFF}" };
                disk::append(path, &[bom.as_bytes(), line].concat())
            }
        }
        "indented" "leaves `indent` on" { style: Style { comma: ",\n  ", ..COMPACT } }
        "no-last-line-feed" "joins records with line feeds instead of ending them" {
            encode: |r| r.into()
        }
        "trailing-comma" "ends lines as if they were items of a list" {
            encode: |r| (r + ",\n").into()
        }
        "latin-1" "writes in the locale's encoding, and escapes only what that lacks" {
            style: Style {
                escape: |c| (c > 'ÿ').then(|| crate::reference::json::escape_unicode(c)),
                ..COMPACT
            },
            encode: |r| r.chars().chain(['\n']).map(|c| c as u8).collect()
        }
        "raw-control-characters" "has its own escaper, which handles only `\\n`, `\\r` and `\\t`" {
            style: Style {
                escape: |c| (c < ' ' && !"\n\r\t".contains(c)).then(|| c.into()),
                ..COMPACT
            }
        }
        "go-quoting" "quotes with `%q`, which escapes DEL as `\\x7f`" {
            style: Style { escape: |c| (c == '\x7f').then(|| "\\x7f".into()), ..COMPACT }
        }
        "raw-backslash" "does not escape the backslashes of a Windows path" {
            style: Style { escape: |c| (c == '\\').then(|| c.into()), ..COMPACT }
        }
        "surrogate-pass" "encodes with `surrogatepass`" {
            style: Style { escape: |c| decode_surrogate(c).map(|_| c.into()), ..COMPACT },
            encode: encode_with_surrogatepass
        }
        "repeated-key" "has a logger that adds `schema_version` a second time" {
            encode: |r| format!("{{\"schema_version\":1,{}\n", &r[1..]).into()
        }
        "line-truncated-at-64k" "ignores a short write" { encode: |r| (take_chars(&r, 65_536) + "\n").into() }
    }
    RECORD_SHAPE {
        "record-of-20-mb" "dumps its state into every record" { every_record: |_, r| r["state"] = json!("x".repeat(20_000_000)) }
        "version-as-text" "writes the version as a string" {
            every_record: |_, r| r["schema_version"] = json!("1")
        }
        "terminal-without-version" "versions only `started`" {
            terminal: |_, r| remove_field(r, "schema_version")
        }
        "security-without-version" "omits the version in the security ledger" {
            security: |_, r| remove_field(r, "schema_version")
        }
        "snapshot-without-version" "omits the version in snapshot records" {
            snapshot: |_, r| remove_field(r, "schema_version")
        }
    }
    PROTOCOL {
        "logs-to-stdout" "prints a log line before each reply" {
            reply: |reply| format!("handled a request\n{reply}\n")
        }
        "reply-without-id" "does not repeat the id" {
            reply: |mut reply| { remove_field(&mut reply, "id"); format!("{reply}\n") }
        }
        "replies-twice" "replies in the handler and again in the loop" {
            reply: |reply| format!("{reply}\n{reply}\n")
        }
        "crashes-to-refuse" "exits on an uncaught exception" {
            handle: |w, request| Ok(w.handle_request(&request).unwrap_or_else(|_| std::process::exit(1)))
        }
        "strict-requests" "decodes with `DisallowUnknownFields`" {
            handle: |w, request| {
                const KNOWN: &str = "id op protocol root call now_us tool arguments client \
                    protocol_version request_id decision stage risk_type executed findings \
                    source_path source_sha256 path outcome is_error error artifacts";
                let known = |key: &String| KNOWN.split(' ').any(|name| name == key);
                match &request {
                    Value::Object(fields) if fields.keys().all(known) => w.handle_request(&request),
                    _ => Err(std::io::Error::other("unknown field")),
                }
            }
        }
    }
}
