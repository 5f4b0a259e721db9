//! Escaping that several formats share.

use auditline_util::escape_control_characters;

/// The prefix of a legacy workflow command, which the GitHub Actions runner executes anywhere in a log line.
const LEGACY_COMMAND_PREFIX: &str = "##[";

/// Escapes control characters, including line feeds, and the two noncharacters that XML forbids.
pub fn escape_line(text: &str) -> String {
    escape_control_characters(text).replace('\u{fffe}', r"\u{fffe}").replace('\u{ffff}', r"\u{ffff}")
}

/// Like [`escape_line`], but keeps line feeds.
pub fn escape_lines(text: &str) -> String {
    text.trim_end().split('\n').map(escape_line).collect::<Vec<_>>().join("\n")
}

pub fn escape_legacy_commands(text: &str) -> String {
    text.replace(LEGACY_COMMAND_PREFIX, r"##\[")
}

/// Formats `report` as one JSON document, with legacy workflow commands escaped.
pub fn format_json(report: &impl serde::Serialize) -> anyhow::Result<String> {
    Ok(serde_json::to_string_pretty(report)?.replace(LEGACY_COMMAND_PREFIX, r"#\u0023[") + "\n")
}
