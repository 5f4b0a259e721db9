//! The hooks of the reference writer.

use super::system::{format_utc, generate_random};
use super::types::Hooks;
use super::{disk, json, redact};

pub const REFERENCE: Hooks = Hooks {
    capabilities: &["clock", "security", "snapshot", "threads"],
    decode: |line| String::from_utf8_lossy(line).into_owned(),
    handle: |writer, request| writer.handle_request(&request),
    reply: |reply| format!("{reply}\n"),
    call_key: |_, request| json::to_text(&request["call"]),

    now: |request| request["now_us"].as_i64().unwrap_or_default(),
    timestamp: |us| format_utc(us, "%Y-%m-%dT%H:%M:%S.%6f+00:00"),
    id_time: |us| format_utc(us, "%Y%m%dT%H%M%S%6fZ"),
    id_digits: |_| format!("{:016x}", generate_random()),
    security_id: |step| format!("sec_{}_{:02}", step.run.id, step.sequence()),
    ledger: disk::get_ledger_name,

    skips_value: |_, _| false,
    is_credential: redact::is_credential,
    mask: |_| redact::REDACTED.into(),
    redact_url: |url| url.sanitize(),
    redact_text: redact::strip_credentials,
    redacts_header_pairs: true,
    redacts_json_in_text: true,

    started: |_, _| {},
    terminal: |_, _| {},
    security: |_, _| {},
    snapshot: |_, _| {},
    every_record: |_, _| {},

    style: json::COMPACT,
    encode: |record| (record + "\n").into_bytes(),
    append: |_, path, line| disk::append(path, line),
    read_source: |_, path| std::fs::read(path),
    object_name: |_, sha256| format!("{sha256}.do"),
    store: |_, path, bytes| disk::store(path, bytes),
};
