//! The paths in an evidence tree, relative to its root.
//!
//! ```
//! use auditline::layout::ledger_file_name;
//!
//! assert_eq!(ledger_file_name("stata.do"), "stata.do.jsonl");
//! assert!(ledger_file_name("../escape").starts_with("___escape~"));
//! ```

use crate::Digest;

/// The default name of an evidence root inside a project.
pub const DEFAULT_ROOT: &str = ".statamcp";
/// The directory of the tool ledgers and the security ledger.
pub const AUDIT_DIR: &str = "audit";
/// The ledger of security decisions.
pub const SECURITY_LEDGER: &str = "audit/security.jsonl";
/// The file stem of the ledger for tools that have none when [`AUDIT_DIR`] has reached the writer's limit on the
/// number of ledgers. No result of [`ledger_file_name`] has this stem.
pub const OVERFLOW_LEDGER_STEM: &str = "overflow~tools";
/// The directory of snapshot records and objects.
pub const SNAPSHOT_DIR: &str = "snapshot";
/// The ledger of snapshot records.
pub const SNAPSHOT_LEDGER: &str = "snapshot/metadata.jsonl";
/// The directory of snapshot objects, each named by its digest and [`OBJECT_SUFFIX`].
pub const OBJECTS_DIR: &str = "snapshot/objects";
/// The directory of best-effort, rotated records.
pub const DEBUG_DIR: &str = "debug";
/// The current checkpoint file. Backups add `.1`, `.2` and so on.
pub const CHECKPOINTS: &str = "debug/checkpoints.jsonl";
/// The current span file. Backups add `.1`, `.2` and so on.
pub const TRACES: &str = "debug/traces.jsonl";
/// The directory of the recorder's records that are not runs.
pub const SESSION_DIR: &str = "session";
/// The ledger of the starts and ends of sessions.
pub const SESSION_LEDGER: &str = "session/sessions.jsonl";
/// The ledger of the definitions of tools and prompts.
pub const DEFINITION_LEDGER: &str = "session/definitions.jsonl";
/// The directory of the seal, which `auditline seal` writes.
pub const SEAL_DIR: &str = "seal";
/// The seal's latest signed checkpoint.
pub const SEAL_CHECKPOINT: &str = "seal/checkpoint";
/// The directory of the records that `auditline prune` writes.
pub const REMOVAL_DIR: &str = "removal";
/// The ledger of removals.
pub const REMOVAL_LEDGER: &str = "removal/removals.jsonl";
/// The file extension of a ledger.
pub const LEDGER_SUFFIX: &str = ".jsonl";
/// The file extension of a snapshot object.
pub const OBJECT_SUFFIX: &str = ".do";

const MAX_PLAIN_NAME_BYTES: usize = 128;
const ESCAPED_PREFIX_CHARS: usize = 40;

/// Whether every writer must store this tool's events in `audit/<tool>.jsonl`.
///
/// True for `[A-Za-z0-9_.-]{1,128}`, except `security` in any letter case, Windows device names and names that
/// consist of dots. A writer may also use another file for the second of two names that differ only in case,
/// which this function cannot detect.
pub fn is_plain_tool_name(tool: &str) -> bool {
    (1..=MAX_PLAIN_NAME_BYTES).contains(&tool.len())
        && tool.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
        && !tool.bytes().all(|byte| byte == b'.')
        && !tool.eq_ignore_ascii_case("security")
        && !is_device_name(tool)
}

/// The name of the file in [`AUDIT_DIR`] where [`Writer`](crate::Writer) stores a tool's events.
///
/// A name that is not [plain](is_plain_tool_name) becomes a sanitized prefix, `~` and a hash. No plain name
/// contains `~`, so the two forms cannot collide.
pub fn ledger_file_name(tool: &str) -> String {
    if is_plain_tool_name(tool) {
        return [tool, LEDGER_SUFFIX].concat();
    }
    let sanitize = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let prefix: String = tool.chars().take(ESCAPED_PREFIX_CHARS).map(sanitize).collect();
    format!("{prefix}~{:.16}{LEDGER_SUFFIX}", Digest::from_bytes(tool.as_bytes()))
}

/// Windows opens a device for these names, whatever extension follows.
fn is_device_name(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).as_bytes();
    let (letters, devices): (_, &[&[u8]]) = match stem {
        [letters @ .., b'0'..=b'9'] => (letters, &[b"com", b"lpt"]),
        _ => (stem, &[b"con", b"prn", b"aux", b"nul"]),
    };
    devices.iter().any(|device| letters.eq_ignore_ascii_case(device))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn legal_names_are_their_own_file_names() {
        for tool in ["stata_do", "stata.do", "3d_plot", "_private", "-", ".a", "console", "com10", &"x".repeat(128)] {
            assert_eq!(ledger_file_name(tool), format!("{tool}.jsonl"));
        }
    }

    #[test]
    fn other_names_get_distinct_safe_file_names() {
        let long = "x".repeat(129);
        let tools =
            ["", ".", "..", "security", "Security", "NUL", "com1", "aux.a", "a/b", "a\\b", "a\0b", "回归", &long];
        let files: std::collections::HashSet<_> = tools.map(|tool| ledger_file_name(tool).to_lowercase()).into();
        assert_eq!(files.len(), tools.len());
        for file in files {
            let stem = file.strip_suffix(".jsonl").unwrap();
            assert!(stem.contains('~') && stem.len() < 64, "{file}");
            assert!(stem.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-~".contains(&byte)), "{file}");
        }
    }
}
