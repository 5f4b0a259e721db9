//! A Markdown summary for a job page or a pull request. Untrusted text appears only in code spans and code blocks.

use std::collections::BTreeMap;

use auditline_util::{format_count_with, truncate};

use super::escape::{escape_legacy_commands, escape_line};
use super::summary::{FailureGroup, ResultCounts, count_results, get_outdated_hint, get_status_label, group_failures};
use crate::result::{Classification, GateResult};

// These limits keep the page below GitHub's 1 MiB limit for a job summary, at four bytes per character.
const MAX_SECTION_ENTRIES: usize = 25;
const MAX_BLOCK_CHARS: usize = 4000;
const MAX_SPAN_CHARS: usize = 300;

pub fn format_markdown(result: &GateResult<'_>) -> String {
    let ResultCounts { passed, skipped, known, tolerated, blocking } = count_results(result);
    let (status, subject) = (get_status_label(result), format_code_span(&result.run.subject));
    let mut page = format!("## auditline {}: {status}\n\n{subject}\n\n", result.run.mode);
    page += "| Passed | Failed | Warnings | Known failures | Skipped |\n|--:|--:|--:|--:|--:|\n";
    page += &format!("| {passed} | {blocking} | {tolerated} | {known} | {skipped} |\n");
    if let Some(cause) = result.rejection_cause() {
        page += &format!("\nThis run cannot pass: {}\n", format_code_span(cause));
    }

    let (failures, warnings): (Vec<_>, Vec<_>) =
        group_failures(result, |failure| &failure.summary).into_iter().partition(|group| group.is_blocking);
    let format_group = |group: &FailureGroup<'_>| {
        format!("{}\n\n{}\n", format_code_span(group.ids[0]), format_code_block(&group.format_details()))
    };
    let title = if result.baseline.is_some() { "New failures" } else { "Failures" };
    page += &format_section(title, failures.iter().map(format_group));

    let outdated =
        result.outdated.iter().map(|outdated| format!("- {} {}.", format_code_span(&outdated.id), outdated.change));
    page += &format_section("The baseline is out of date", outdated);
    if !result.outdated.is_empty() {
        page += &format!("\n{}\n", get_outdated_hint(result));
    }
    page += &format_section("Warnings, which fail only a strict run", warnings.iter().map(format_group));

    let (mut known_counts, mut skipped_counts) = (BTreeMap::new(), BTreeMap::new());
    for &(_, classification) in &result.items {
        match classification {
            Classification::Known(known) => *known_counts.entry(known.reason.as_str()).or_insert(0) += 1,
            Classification::Skipped(cause) => *skipped_counts.entry(cause).or_insert(0) += 1,
            _ => {}
        }
    }
    let format_cause_count = |(cause, count): (&str, usize)| format!("- {count} × {}", format_code_span(cause));
    page += &format_section("Known failures", known_counts.into_iter().map(format_cause_count));
    page + &format_section("Skipped", skipped_counts.into_iter().map(format_cause_count))
}

fn format_section(title: &str, entries: impl ExactSizeIterator<Item = String>) -> String {
    if entries.len() == 0 {
        return String::new();
    }
    let omitted_count = entries.len().saturating_sub(MAX_SECTION_ENTRIES);
    let mut text = format!("\n### {title}\n\n");
    text.extend(entries.take(MAX_SECTION_ENTRIES).map(|entry| entry + "\n"));
    if omitted_count > 0 {
        text += &format!("\nThe JSON report has {}.\n", format_count_with(omitted_count, "more entry", "more entries"));
    }
    text
}

/// Formats `text` as a code span for a table, in which `|` would end the cell.
pub fn format_table_cell(text: &str) -> String {
    format_code_span(&escape_legacy_commands(text)).replace('|', r"\|")
}

fn format_code_span(text: &str) -> String {
    let text = normalize_code(&escape_line(text), MAX_SPAN_CHARS);
    let fence = "`".repeat(count_max_consecutive_backticks(&text) + 1);
    let padding = if text.is_empty() || text.contains('`') { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

fn format_code_block(text: &str) -> String {
    let text = normalize_code(text, MAX_BLOCK_CHARS);
    let fence = "`".repeat(count_max_consecutive_backticks(&text).max(2) + 1);
    format!("{fence}text\n{text}\n{fence}")
}

/// Truncates `text` to `max_chars` and splits runs of backticks, because renderers limit the length of a fence.
fn normalize_code(text: &str, max_chars: usize) -> String {
    truncate(&text.replace("````", r"```\u{60}"), max_chars, "…").into_owned()
}

fn count_max_consecutive_backticks(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}
