//! Prints findings as a compiler would.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use auditline_check::{Excerpt, Finding, Report, Severity, Summary};
use auditline_util::{escape_control_characters, format_count};

use super::table::{BOLD, ERROR, SUCCESS, WARNING};

const FRAME: Style = AnsiColor::Blue.on_default().bold();

/// Writes the first `per_rule` findings of each rule that pass `is_shown`, and the summary, but no verdict.
pub fn write_filtered(
    out: &mut impl Write,
    report: &Report,
    is_shown: impl Fn(&Finding) -> bool,
    per_rule: usize,
) -> io::Result<()> {
    let mut counts = HashMap::new();
    let (shown, rest): (Vec<_>, Vec<_>) =
        report.findings.iter().filter(|finding| is_shown(finding)).partition(|finding| {
            *counts.entry(finding.rule.id).and_modify(|count| *count += 1).or_insert(1) <= per_rule
        });
    write_findings(out, shown)?;
    if !rest.is_empty() {
        writeln!(out, "Not listed: {} (see --max-findings).\n", format_count(rest.len(), "more finding"))?;
    }
    write_summary(out, report)
}

fn get_style(severity: Severity) -> Style {
    match severity {
        Severity::Error => ERROR.bold(),
        Severity::Warning => WARNING.bold(),
        Severity::Note => AnsiColor::Cyan.on_default().bold(),
    }
}

/// A rule's reason comes with its first finding only.
fn write_findings<'a>(out: &mut impl Write, findings: impl IntoIterator<Item = &'a Finding>) -> io::Result<()> {
    let mut explained = HashSet::new();
    for finding in findings {
        let Finding { rule, severity, message, .. } = finding;
        let style = get_style(*severity);
        writeln!(out, "{style}{severity}[{}]{style:#}{BOLD}: {}{BOLD:#}", rule.id, escape_control_characters(message))?;
        let line = finding.line.map_or(String::new(), |line| line.to_string());
        let gutter = " ".repeat(line.len().max(1));
        write!(out, "{gutter}{FRAME}-->{FRAME:#} {}", escape_control_characters(&finding.path()))?;
        for number in finding.line.into_iter().chain(finding.column.map(|column| column as u64)) {
            write!(out, ":{number}")?;
        }
        writeln!(out)?;
        if let Some(Excerpt { text, marked }) = &finding.excerpt {
            let carets = " ".repeat(marked.start) + &"^".repeat(marked.len());
            writeln!(out, "{FRAME}{line} |{FRAME:#} {text}\n{gutter} {FRAME}|{FRAME:#} {style}{carets}{style:#}")?;
        }
        if let Some(run) = finding.run_id {
            writeln!(out, "{gutter} {FRAME}={FRAME:#} run {run}")?;
        }
        if explained.insert(rule.id) {
            writeln!(out, "{gutter} {FRAME}={FRAME:#} {}", rule.reason)?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn write_summary(out: &mut impl Write, report: &Report) -> io::Result<()> {
    if report.rules.iter().any(|entry| entry.count > 1 || entry.listed == 0) {
        writeln!(out, "{BOLD}Findings by rule{BOLD:#}")?;
        let width = report.rules.iter().map(|entry| entry.count.to_string().len()).max().unwrap_or(0);
        for entry in &report.rules {
            let (style, severity) = (get_style(entry.severity), entry.severity);
            write!(out, "  {:>width$}  {style}{severity}[{}]{style:#}", entry.count, entry.rule.id)?;
            match entry.count - entry.listed {
                0 => writeln!(out)?,
                unlisted => writeln!(out, ", {unlisted} not listed (see --max-findings)")?,
            }
        }
        writeln!(out)?;
    }
    writeln!(out, "{BOLD}Limits of this evidence{BOLD:#}")?;
    report.limits.iter().try_for_each(|limit| writeln!(out, "  - {limit}"))?;
    let Summary { files, lines, runs, session_lines, objects, errors, warnings, notes } = report.summary;
    let read = [(runs, "run"), (lines, "line"), (files, "file"), (objects, "snapshot object")];
    let found = [(errors, "error"), (warnings, "warning"), (notes, "note")];
    let format = |(count, noun)| format_count(count, noun);
    let read: Vec<_> =
        read.into_iter().chain((session_lines > 0).then_some((session_lines, "session record"))).map(format).collect();
    writeln!(out, "\nChecked {}: {}.", read.join(", "), found.map(format).join(", "))
}

pub fn write_report(out: &mut impl Write, report: &Report, strict: bool) -> io::Result<()> {
    write_findings(out, &report.findings)?;
    write_summary(out, report)?;
    let conclusion = report.describe_pass();
    let (style, verdict, reason) = match report.summary.errors {
        _ if !report.is_complete() => (ERROR.bold(), "NO VERDICT", "some of the evidence cannot be read"),
        1.. => (ERROR.bold(), "FAILED", "the evidence has errors"),
        0 if !report.passes(strict) => (ERROR.bold(), "FAILED", "--strict allows no warning"),
        0 if report.summary.warnings > 0 => (WARNING.bold(), "PASSED", "no error, but read the warnings"),
        0 => (SUCCESS.bold(), "PASSED", conclusion.as_str()),
    };
    writeln!(out, "{style}{verdict}{style:#}: {reason}.")
}
