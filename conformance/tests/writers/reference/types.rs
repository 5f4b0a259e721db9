//! The writer, its steps and its hooks. These types refer to each other, so they share a module.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde_json::{Map, Value};

use super::json;
use super::state_store::StateStore;
use super::url::Url;

/// The reply's fields other than `id` and `ok`, or the reason for a refusal.
pub type Reply = io::Result<Value>;

pub struct Writer {
    pub hooks: Hooks,
    /// Cleared by `open`.
    pub root_state: StateStore,
    /// Kept for the lifetime of the process.
    pub process_state: StateStore,
    pub(super) root: Mutex<PathBuf>,
    pub(super) runs: Mutex<BTreeMap<String, OpenRun>>,
}

/// An open call.
#[derive(Clone, Default)]
pub struct OpenRun {
    pub id: String,
    pub tool: String,
    pub ledger: String,
    pub started_us: i64,
    /// Its `start` request, and its `security` requests so far.
    pub start: Value,
    pub decisions: Vec<Value>,
    pub security_ids: Vec<String>,
    pub snapshot_artifacts: Map<String, Value>,
}

/// One request about one call.
pub struct Step<'a> {
    pub writer: &'a Writer,
    pub request: &'a Value,
    pub root: PathBuf,
    pub now: i64,
    pub run: OpenRun,
}

/// The position of a value in the tree that is being redacted.
#[derive(Clone, Copy, Default)]
pub struct ValuePosition<'a> {
    pub depth: usize,
    /// The number of enclosing arrays.
    pub array_depth: usize,
    /// The index in the innermost enclosing array.
    pub index: usize,
    pub key: &'a str,
}

/// Modifies a record immediately before it is written.
pub type Edit = fn(&Step, &mut Value);

#[derive(Clone, Copy)]
pub struct Hooks {
    pub capabilities: &'static [&'static str],
    /// Decodes the bytes of a request line.
    pub decode: fn(&[u8]) -> String,
    /// Wraps each request, so it can alter, drop or add steps.
    pub handle: fn(&Writer, Value) -> Reply,
    pub reply: fn(Value) -> String,
    /// Returns the key of a call in the table of open calls.
    pub call_key: fn(&Writer, &Value) -> String,

    pub now: fn(&Value) -> i64,
    pub timestamp: fn(i64) -> String,
    pub id_time: fn(i64) -> String,
    pub id_digits: fn(&Step) -> String,
    pub security_id: fn(&Step) -> String,
    pub ledger: fn(&str) -> Option<String>,

    pub skips_value: fn(ValuePosition, &Value) -> bool,
    pub is_credential: fn(&str) -> bool,
    pub mask: fn(&Value) -> Value,
    pub redact_url: fn(&Url) -> String,
    pub redact_text: fn(&str) -> String,
    pub redacts_header_pairs: bool,
    pub redacts_json_in_text: bool,

    pub started: Edit,
    pub terminal: Edit,
    pub security: Edit,
    pub snapshot: Edit,
    pub every_record: Edit,

    pub style: json::Style,
    pub encode: fn(String) -> Vec<u8>,
    pub append: fn(&Step, &Path, &[u8]) -> io::Result<()>,
    pub read_source: fn(&Step, &Path) -> io::Result<Vec<u8>>,
    pub object_name: fn(&Step, &str) -> String,
    pub store: fn(&Step, &Path, &[u8]) -> io::Result<bool>,
}
