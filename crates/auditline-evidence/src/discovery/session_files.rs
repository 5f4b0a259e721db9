//! Tells the recorder's files in `session/` from those of an unrelated directory of that name.

use std::fs;
use std::io::Read;

use auditline::json::Json;
use auditline::{Reader, layout};

use super::file_name::strip_rotation_suffix;
use super::identity::FileIdentity;
use crate::compression::{Compression, decompress};

/// How much of a file with any other name than a ledger's is searched for a session record.
const MAX_SEARCHED_BYTES: u64 = 1 << 20;
const MAX_SEARCHED_LINES: usize = 64;

/// What the start of a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SessionContent {
    /// A session event or a definition, of any version.
    Records,
    /// JSON objects of another program.
    Foreign,
    /// Nothing, or only damaged lines.
    Unknown,
}

/// Whether `name` is that of a session ledger, followed by any suffix.
pub(super) fn has_session_ledger_name(name: &str) -> bool {
    name.rsplit_once(layout::LEDGER_SUFFIX).is_some_and(|(stem, _)| {
        let path = format!("{}/{}{}", layout::SESSION_DIR, strip_rotation_suffix(stem), layout::LEDGER_SUFFIX);
        [layout::SESSION_LEDGER, layout::DEFINITION_LEDGER].contains(&path.as_str())
    })
}

/// `rest` is positioned after the head in `identity`. A file that `is_ledger` is searched whole, since the recorder
/// appends to it whatever it holds.
pub(super) fn detect_session_content(identity: &FileIdentity, rest: fs::File, is_ledger: bool) -> SessionContent {
    let content = decompress(identity.head.as_slice().chain(rest), Compression::detect(&identity.head));
    let (max_bytes, max_lines) =
        if is_ledger { (u64::MAX, usize::MAX) } else { (MAX_SEARCHED_BYTES, MAX_SEARCHED_LINES) };
    let (mut reader, mut result) = (Reader::new(content.take(max_bytes)), SessionContent::Unknown);
    for _ in 0..max_lines {
        let Ok(Some(line)) = reader.next_line() else { break };
        let Some(json) = str::from_utf8(line.bytes).ok().and_then(|text| Json::parse(text).ok()) else { continue };
        let has_key = |key| json.get(key).is_some();
        let has_common_keys = has_key("schema_version") && has_key("session_id") && !has_key("run_id");
        if has_common_keys && (has_key("transport") || has_key("sha256")) {
            return SessionContent::Records;
        }
        if json.members().next().is_some() && !has_common_keys {
            result = SessionContent::Foreign;
        }
    }
    result
}
