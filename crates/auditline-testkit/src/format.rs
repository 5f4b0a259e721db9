//! The fields of each record, as `docs/format.md` states them.

use FieldType::{
    AnyObject, Bool, Enum, Hex, Integer, List, NullOr, Number, Object, RunId, SecurityId, Text, Time, Version,
};
use auditline::Kind;

#[derive(Clone, Copy)]
pub(crate) enum FieldType {
    Version,
    Text,
    Bool,
    Number,
    Integer,
    Time,
    RunId,
    SecurityId,
    /// A string of this many lowercase hex digits.
    Hex(usize),
    Enum(&'static [&'static str]),
    NullOr(&'static FieldType),
    List(&'static FieldType),
    Object(Fields),
    AnyObject,
}

/// Keys and their types. The key of an optional field ends in `?`.
pub(crate) type Fields = &'static [(&'static str, FieldType)];

/// Returns the field list of each variant of `kind`.
pub(crate) fn list_variants(kind: Kind) -> &'static [Fields] {
    match kind {
        Kind::ToolEvent => &[STARTED, TERMINAL],
        Kind::SecurityEvent => &[SECURITY],
        Kind::Snapshot => &[SNAPSHOT],
        Kind::Checkpoint => &[CHECKPOINT],
        Kind::Span => &[SPAN],
    }
}

const STARTED: Fields = &[
    ("schema_version", Version),
    ("run_id", RunId),
    ("event", Enum(&["started"])),
    ("tool", Text),
    ("timestamp", Time),
    ("interface", Text),
    ("source_reference", Text),
    ("input", AnyObject),
    ("client?", AnyObject),
    ("protocol_version?", Text),
    ("request_id?", Text),
];

const TERMINAL: Fields = &[
    ("schema_version", Version),
    ("run_id", RunId),
    ("event", Enum(&["completed", "failed", "interrupted", "blocked", "timeout"])),
    ("tool", Text),
    ("timestamp", Time),
    ("duration_ms", Number),
    ("artifacts?", Object(ARTIFACTS)),
    ("output?", Object(&[("is_error?", Bool)])),
    ("error?", Object(&[("type", Text), ("message", Text), ("phase?", Text)])),
    ("security_event_ids?", List(&SecurityId)),
    ("executed?", Bool),
];

const ARTIFACTS: Fields = &[
    ("snapshot_path?", Text),
    ("snapshot_sha256?", Hex(64)),
    ("snapshot_reused?", Bool),
    ("text_log_path?", Text),
    ("smcl_log_path?", Text),
];

const SECURITY: Fields = &[
    ("schema_version", Version),
    ("security_event_id", SecurityId),
    ("run_id", RunId),
    ("timestamp", Time),
    ("tool", Text),
    ("decision", Enum(&["blocked", "warning"])),
    ("stage", Text),
    ("risk_type", Text),
    ("executed", Bool),
    ("findings", List(&Object(&[("line?", Integer), ("type?", Text), ("rule_id?", Text)]))),
    ("source_path?", Text),
    ("source_sha256?", Hex(64)),
];

const SNAPSHOT: Fields = &[
    ("schema_version", Version),
    ("run_id", RunId),
    ("tool", Text),
    ("created_at", Time),
    ("original_path", Text),
    ("original_name", Text),
    ("snapshot_path", Text),
    ("sha256", Hex(64)),
    ("sha256_prefix", Hex(8)),
    ("size_bytes", Integer),
    ("reused", Bool),
];

const CHECKPOINT: Fields = &[
    ("schema_version", Version),
    ("timestamp", Time),
    ("step", Text),
    ("event", Enum(&["started", "completed", "failed", "slow"])),
    ("tool?", Text),
    ("run_id?", RunId),
    ("request_id?", Text),
    ("attributes?", AnyObject),
    ("trace_id?", Hex(32)),
    ("span_id?", Hex(16)),
    ("duration_ms?", Number),
    ("error_type?", Text),
    ("process_id?", Integer),
    ("delay_seconds?", Number),
    ("threads?", List(&Object(&[("thread_id", Integer), ("thread_name", Text), ("stack", Text)]))),
];

const SPAN: Fields = &[
    ("schema_version", Version),
    ("name", Text),
    ("process_id", Integer),
    ("trace_id", Hex(32)),
    ("span_id", Hex(16)),
    ("parent_span_id", NullOr(&Hex(16))),
    ("kind", Text),
    ("status", Text),
    ("start_time_unix_nano", Integer),
    ("end_time_unix_nano", Integer),
    ("duration_ms", Number),
    ("attributes", AnyObject),
];
