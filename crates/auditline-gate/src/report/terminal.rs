//! The baseline section of the text report.

use anstream::adapter::strip_str;
use anstyle::AnsiColor;
use auditline_util::format_count_with;

use super::escape::{escape_legacy_commands, escape_line};
use super::summary::{ResultCounts, count_results, get_outdated_hint, get_status_label};
use crate::baseline::Baseline;
use crate::result::GateResult;
use crate::test_run::GateMode;

const MAX_OUTDATED_SHOWN: usize = 50;

/// Appends the baseline comparison to `command_report`, and escapes GitHub Actions workflow commands in both.
pub fn format_terminal(command_report: &str, result: &GateResult<'_>) -> String {
    let comparison = result.baseline.map(|baseline| format_comparison(baseline, result)).unwrap_or_default();
    format_plain_text(command_report) + &format_plain_text(&comparison)
}

/// Escapes the GitHub Actions workflow commands in `text`.
pub fn format_plain_text(text: &str) -> String {
    text.split_inclusive('\n').map(escape_workflow_command).collect()
}

pub fn format_update(file: &str, previous: Option<&Baseline>, updated: &Baseline) -> String {
    let previous_entries = previous.map(Baseline::index_by_id).unwrap_or_default();
    let retained_count = updated.known.iter().filter(|known| previous_entries.contains_key(known.id.as_str())).count();
    let (added, removed) = (updated.known.len() - retained_count, previous_entries.len() - retained_count);
    let known = format_count_with(updated.known.len(), "known failure", "known failures");
    let mut message = format!("Wrote {}: {known} ({added} added, {removed} removed).\n", escape_line(file));
    for capability in previous.iter().flat_map(|previous| previous.capabilities.difference(&updated.capabilities)) {
        message += &format!("The baseline no longer lists the capability `{}`.\n", escape_line(capability));
    }
    message
}

fn format_comparison(baseline: &Baseline, result: &GateResult<'_>) -> String {
    let style = if result.exit_code() == 0 { AnsiColor::Green } else { AnsiColor::Red }.on_default().bold();
    let status = format!("{style}{}{style:#}", get_status_label(result));
    if let Some(cause) = result.rejection_cause() {
        return format!("{status}, regardless of the baseline: {}\n", escape_line(cause));
    }
    let mut text = String::new();
    for outdated in result.outdated.iter().take(MAX_OUTDATED_SHOWN) {
        text += &format!("{style}OUTDATED{style:#} `{}` {}\n", escape_line(&outdated.id), outdated.change);
    }
    for capability in result.run.capabilities.iter().filter(|&name| !baseline.capabilities.contains(name)) {
        let capability = escape_line(capability);
        text += &format!("The capability `{capability}` is new; --update-baseline adds it to the baseline.\n");
    }
    let ResultCounts { passed, known, tolerated, blocking, .. } = count_results(result);
    let tolerated = if tolerated == 0 { String::new() } else { format!(", {tolerated} tolerated") };
    let passed_noun = if result.run.mode == GateMode::Check { " rules" } else { "" };
    text += &format!(
        "{status} against the baseline: {passed}{passed_noun} passed, {}, {known} known{tolerated}, {}\n",
        format_count_with(blocking, "new failure", "new failures"),
        format_count_with(result.outdated.len(), "outdated entry", "outdated entries"),
    );
    if !result.outdated.is_empty() {
        text += &format!("{}\n", get_outdated_hint(result));
    }
    text
}

/// Escapes text in `line` that the GitHub Actions runner would execute as a workflow command.
fn escape_workflow_command(line: &str) -> String {
    let is_command = line.contains("::") && strip_str(line).to_string().trim_start().starts_with("::");
    format!("{}{}", if is_command { "\\" } else { "" }, escape_legacy_commands(line))
}
