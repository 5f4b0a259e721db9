//! Renders a report for the terminal. Failures with the same cause are grouped.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use auditline_evidence::Limits;
use auditline_util::{escape_control_characters, format_count};
use indexmap::IndexMap;

use crate::report::{CaseResult, ConformanceReport, Level, Problem, ReplaySummary, SkippedRuns};

const BOLD: Style = Style::new().bold();
const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();
const MAX_LISTED_CASES: usize = 6;

/// The failed cases, grouped by the requirement and message of their first problem. The `must` groups come first, and
/// each group begins with its simplest case.
pub fn group_by_cause<'a>(failures: impl Iterator<Item = &'a CaseResult>) -> Vec<Vec<&'a CaseResult>> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    failures.for_each(|case| groups.entry(case.cause()).or_default().push(case));
    groups.values_mut().for_each(|group| group.sort_by_key(|case| case.complexity));
    groups.sort_by_key(|_, group| group[0].level);
    groups.into_values().collect()
}

/// Writes the failures whose ids are not in `known`, and the subject, but no summary.
pub fn write_new_failures(out: &mut impl Write, report: &ConformanceReport, known: &HashSet<&str>) -> io::Result<()> {
    for group in group_by_cause(report.failures().filter(|case| !known.contains(case.id.as_str()))) {
        write_group(out, &group)?;
    }
    let (subject, corpus) = (report.subject.format_name_and_version(), &report.corpus);
    let tested = format!("Tested {subject} with corpus {} ({}).", corpus.name, corpus.version);
    writeln!(out, "{}", escape_control_characters(&tested))?;
    let skipped_runs = report.replay.iter().flat_map(|replay| &replay.skipped);
    let reasons = report.cases.iter().filter_map(|case| case.skipped_because.as_ref());
    let mut skipped = BTreeMap::new();
    for reason in reasons.filter(|&reason| skipped_runs.clone().all(|runs| runs.reason != *reason)) {
        *skipped.entry(reason).or_insert(0_usize) += 1;
    }
    for (reason, count) in skipped {
        writeln!(out, "Skipped {}: {}.", format_count(count, "case"), escape_control_characters(reason))?;
    }
    report.replay.iter().try_for_each(|replay| write_replay_summary(out, replay))
}

pub fn write_replay_summary(out: &mut impl Write, replay: &ReplaySummary) -> io::Result<()> {
    writeln!(out, "Replayed {} of {}.", replay.replayed_runs, format_count(replay.runs, "run"))?;
    for SkippedRuns { reason, runs, first_run } in &replay.skipped {
        writeln!(out, "Skipped {}, from {first_run}: {reason}.", format_count(*runs, "run"))?;
    }
    // The other limits concern the outcomes of runs, or are stated above.
    let Limits { damaged_lines, unsupported_lines, unread_files, records_without_run, .. } = replay.limits;
    let omissions = Limits { damaged_lines, unsupported_lines, unread_files, records_without_run, ..Limits::default() };
    omissions.statements().iter().try_for_each(|limit| writeln!(out, "In the trail, {limit}."))?;
    let mut unread = replay.limits.unread.iter().map(ToString::to_string);
    unread.try_for_each(|unread| writeln!(out, "  {}", escape_control_characters(&unread)))
}

/// Formats one failed case, without ANSI styles.
pub fn format_failure(case: &CaseResult) -> String {
    let mut styled = Vec::new();
    write_group(&mut styled, &[case]).expect("writing to a vector cannot fail");
    anstream::adapter::strip_str(&String::from_utf8_lossy(&styled)).to_string()
}

fn write_group(out: &mut impl Write, group: &[&CaseResult]) -> io::Result<()> {
    let Some((case, others)) = group.split_first() else { return Ok(()) };
    let color = if case.level == Level::Must { RED } else { YELLOW }.bold();
    let (level, id, about) = (case.level, escape_control_characters(&case.id), escape_control_characters(&case.about));
    writeln!(out, "{color}FAIL {level}{color:#} {BOLD}{id}{BOLD:#}: {about}")?;
    for (index, problem) in case.problems.iter().enumerate() {
        write_problem(out, problem, case.problems[..index].last())?;
    }
    if let Some(location) = &case.location {
        write_row(out, "case", Style::new(), &location.to_string())?;
    }
    if !others.is_empty() {
        let named: Vec<_> = others.iter().take(MAX_LISTED_CASES).map(|case| case.id.as_str()).collect();
        let more = others.len() - named.len();
        let more = if more == 0 { String::new() } else { format!(" and {more} more") };
        write_row(out, "likewise", Style::new(), &(named.join(", ") + &more))?;
    }
    if let Some(rerun) = &case.rerun {
        write_row(out, "rerun", Style::new(), rerun)?;
    }
    writeln!(out)
}

/// Omits the requirement and the request if they equal those of `previous`.
fn write_problem(out: &mut impl Write, problem: &Problem, previous: Option<&Problem>) -> io::Result<()> {
    if previous.is_none_or(|previous| previous.requirement != problem.requirement) {
        write_row(out, "breaks", Style::new(), &format!("{}: {}", problem.requirement, problem.sentence))?;
    }
    let is_new_request = previous.is_none_or(|previous| previous.request != problem.request);
    if let Some(request) = problem.request.as_ref().filter(|_| is_new_request) {
        write_row(out, "request", Style::new(), request)?;
    }
    let location = match (&problem.file, problem.line) {
        (Some(file), Some(line)) => format!("{file}:{line}: "),
        (Some(file), None) => format!("{file}: "),
        (None, Some(line)) => format!("line {line}: "),
        (None, None) => String::new(),
    };
    let is_nested = |field: &&String| !problem.message.contains(&format!("`{field}`"));
    let field = problem.field.as_ref().filter(is_nested).map(|field| format!(" at {field}")).unwrap_or_default();
    write_row(out, "problem", BOLD, &format!("{location}{}{field}", problem.message))?;
    for (label, style, text) in [("expected", GREEN, &problem.expected), ("found", RED, &problem.found)] {
        text.as_ref().map_or(Ok(()), |text| write_row(out, label, style, text))?;
    }
    problem.detail.iter().flat_map(|detail| detail.lines()).try_for_each(|line| write_row(out, "|", Style::new(), line))
}

fn write_row(out: &mut impl Write, label: &str, style: Style, text: &str) -> io::Result<()> {
    writeln!(out, "{label:>10}  {style}{}{style:#}", escape_control_characters(text))
}

/// Writes the failures and a summary, with ANSI styles.
pub fn write_report(out: &mut impl Write, report: &ConformanceReport, strict: bool) -> io::Result<()> {
    write_new_failures(out, report, &HashSet::new())?;
    let summary = report.summary;
    let must = report.failures().filter(|case| case.level == Level::Must).count();
    let should = summary.failed - must;
    let label = report.get_verdict(strict);
    let color = if report.exit_status(strict) == 0 { GREEN } else { RED }.bold();
    let levels = if summary.failed == 0 { String::new() } else { format!(" ({must} must, {should} should)") };
    let counts = format!("{} passed, {} failed{levels}, {} skipped", summary.passed, summary.failed, summary.skipped);
    writeln!(out, "{color}{label}{color:#}: {}: {counts}", format_count(summary.cases, "case"))?;
    if should > 0 && must == 0 && !strict {
        writeln!(out, "A `should` failure fails the run only with --strict.")?;
    }
    Ok(())
}
