//! What the path of a file says about its records.

use auditline::{Kind, layout};

use super::types::{File, ObjectFile};
use crate::compression::Compression;

/// Parses the `name` of a file under the root's `directory`. Also returns whether it is the name of a ledger or of
/// a rotated one. Any other file has to show by its content that it holds records.
pub(super) fn parse_file_name(directory: &str, name: &str) -> (File, bool) {
    let (uncompressed, compression) = Compression::split_extension(name);
    let parts = uncompressed.rsplit_once(layout::LEDGER_SUFFIX);
    let (stem, suffix) = parts.unwrap_or((uncompressed, ""));
    let base = strip_rotation_suffix(stem);
    let kind = match format!("{directory}/{base}{}", layout::LEDGER_SUFFIX).as_str() {
        // `security.1.jsonl` is a rotated security ledger, or the ledger of the tool `security.1`.
        layout::SECURITY_LEDGER if base != stem => None,
        layout::SECURITY_LEDGER => Some(Kind::SecurityEvent),
        layout::SNAPSHOT_LEDGER => Some(Kind::Snapshot),
        layout::CHECKPOINTS => Some(Kind::Checkpoint),
        layout::TRACES => Some(Kind::Span),
        _ => (directory == layout::AUDIT_DIR && parts.is_some()).then_some(Kind::ToolEvent),
    };
    let is_tool_ledger = directory == layout::AUDIT_DIR && parts.is_some() && kind != Some(Kind::SecurityEvent);
    let is_rotated = suffix.is_empty() || strip_rotation_suffix(&format!("t{suffix}")) == "t";
    let is_backup = !suffix.is_empty() || base != stem;
    // The rotation of debug files is routine, and copies nothing.
    let may_be_copy = compression.is_some() || parts.is_none() || (is_backup && !kind.is_some_and(Kind::is_debug));
    let tool = is_tool_ledger.then(|| stem.to_owned());
    (File { kind, tool, is_backup, may_be_copy, ..File::default() }, parts.is_some() && is_rotated)
}

/// Removes the number, date or time that rotation appends, as in `t.1`, `t-20270101` and `t-2027-01-01T10-00`.
pub(super) fn strip_rotation_suffix(stem: &str) -> &str {
    list_rotation_bases(stem).next().unwrap_or(stem)
}

/// Each prefix of `stem` that a rotation suffix follows, shortest first.
pub(super) fn list_rotation_bases(stem: &str) -> impl Iterator<Item = &str> {
    let start = stem.trim_end_matches(|c: char| c.is_ascii_digit() || ".-_:TZ".contains(c)).len();
    // Tools are often named like `tool_2`, so after an underscore only a date counts.
    let is_suffix = |index: &usize| {
        matches!(stem.as_bytes()[*index..], [b'.' | b'-', b'0'..=b'9', ..] | [b'_', b'0'..=b'9', _, _, _, _, _, ..])
    };
    (start.max(1)..stem.len()).filter(is_suffix).map(|index| &stem[..index])
}

pub(super) fn parse_object_name(path: &str, name: &str) -> Option<ObjectFile> {
    let (uncompressed, compression) = Compression::split_extension(name);
    let digest = uncompressed.strip_suffix(layout::OBJECT_SUFFIX)?.parse().ok()?;
    Some(ObjectFile { name: path.to_owned(), digest, compression })
}

impl File {
    /// Whether the file's name is that of the ledger of `tool`, rotated or not, in any ASCII case.
    pub fn is_ledger_of(&self, tool: &str) -> bool {
        let stem = self.tool.as_deref().unwrap_or_default();
        std::iter::once(stem).chain(list_rotation_bases(stem)).any(|name| name.eq_ignore_ascii_case(tool))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kind_depends_on_the_directory() {
        let parse_kind = |directory, name| parse_file_name(directory, name).0.kind;
        assert_eq!(parse_kind("audit", "security.jsonl.gz"), Some(Kind::SecurityEvent));
        assert_eq!(parse_kind("audit", "metadata.jsonl"), Some(Kind::ToolEvent));
        assert_eq!(parse_kind("snapshot", "metadata-20270101.jsonl"), Some(Kind::Snapshot));
        assert_eq!(parse_kind("debug", "traces.jsonl.12"), Some(Kind::Span));
        assert_eq!(parse_kind("downloads", "traces.jsonl"), None);
    }

    #[test]
    fn rotated_name_is_the_ledger_of_its_tool() {
        for name in ["v.2.jsonl", "v.2.1.jsonl.xz", "v.2-2027-01-01T10-00.jsonl", "v.2.jsonl-20270101.gz"] {
            let (file, is_ledger_name) = parse_file_name("audit", name);
            assert!(is_ledger_name && file.is_ledger_of("v.2") && !file.is_ledger_of("v.21"), "{name}");
        }
        assert!(parse_file_name("audit", "a.jsonl.jsonl.1").0.is_ledger_of("a.jsonl"));
        assert!(!parse_file_name("audit", "t_1.jsonl").0.is_ledger_of("t"));
        assert!(!parse_file_name("audit", "t1.jsonl").0.is_ledger_of("t"));
        assert!(!parse_file_name("audit", ".t.jsonl.swp").1);
    }
}
