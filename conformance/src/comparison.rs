//! Compares several writers, requirement by requirement.

use std::collections::HashMap;
use std::io::{self, Write};

use auditline_check::requirement;
use auditline_gate::report::{format_plain_text, format_table_cell};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::report::{CaseResult, CaseStatus, ConformanceReport, HANDSHAKE, Level, Subject};
use crate::terminal;

/// The result of one conformance run with several writers.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ComparisonReport {
    /// The version of this format: 1.
    pub report_version: u32,
    /// Each requirement that a case tests or violates, the `must` ones first.
    pub requirements: Vec<RequirementResults>,
    /// The report of each writer, in the order of the command line.
    pub writers: Vec<ConformanceReport>,
}

/// How each writer did on one requirement.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RequirementResults {
    /// The id of the requirement.
    pub id: String,
    /// Its level.
    pub level: Level,
    /// One item for each writer.
    pub results: Vec<RequirementCounts>,
}

/// Counts of cases, for one writer and one requirement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct RequirementCounts {
    /// The passed cases that test it, or in which another writer violated it.
    pub passed: usize,
    /// The cases in which it was violated, whichever requirement they test.
    pub failed: usize,
    /// Such cases that were skipped, or failed only for other requirements.
    pub untested: usize,
}

impl ComparisonReport {
    pub(crate) fn new(writers: Vec<ConformanceReport>) -> Self {
        // A writer that passes a case has met each requirement that another writer violates in it.
        let mut violations = HashMap::<&str, IndexMap<&str, Level>>::new();
        for case in writers.iter().flat_map(|report| report.failures()) {
            let violated = case.problems.iter().map(|problem| (problem.requirement.as_str(), problem.level));
            violations.entry(&case.id).or_default().extend(violated);
        }
        let mut rows = IndexMap::<&str, RequirementResults>::new();
        for (column, report) in writers.iter().enumerate() {
            for case in &report.cases {
                let mut tested = violations.get(case.id.as_str()).cloned().unwrap_or_default();
                tested.insert(&case.requirement, case.requirement_level);
                for (id, level) in tested {
                    let results = vec![RequirementCounts::default(); writers.len()];
                    let row = rows.entry(id).or_insert(RequirementResults { id: id.to_owned(), level, results });
                    row.results[column].add_case(case, id);
                }
            }
        }
        let find_index = |id: &str| requirement::ALL.iter().position(|known| known.id == id).unwrap_or(usize::MAX);
        rows.sort_by_key(|id, row| (row.level, find_index(id)));
        Self { report_version: 1, requirements: rows.into_values().collect(), writers }
    }

    /// Writes a Markdown table, which is aligned for a terminal too.
    pub(crate) fn write_table(&self, out: &mut impl Write, strict: bool) -> io::Result<()> {
        let build_row = |id: &str, level: &str, cells: Vec<String>| [vec![id.into(), level.into()], cells].concat();
        let names: Vec<_> = self.writers.iter().map(|report| self.format_heading(&report.subject)).collect();
        let mut rows = vec![build_row("Requirement", "Level", names.clone())];
        for RequirementResults { id, level, results } in &self.requirements {
            rows.push(build_row(&format!("`{id}`"), &level.to_string(), results.iter().map(format_cell).collect()));
        }
        let verdicts = self.writers.iter().map(|report| report.get_verdict(strict).to_owned());
        rows.push(build_row("Verdict", "", verdicts.collect()));

        let measure_column = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..rows[0].len()).map(measure_column).collect();
        rows.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
        for row in rows {
            row.iter().zip(&widths).try_for_each(|(cell, &width)| write!(out, "| {cell:width$} "))?;
            writeln!(out, "|")?;
        }
        for (name, report) in names.iter().zip(&self.writers) {
            if let Some(failure) = report.failures().find(|case| case.id == HANDSHAKE) {
                let details = terminal::format_failure(failure);
                write!(out, "\n{name}:\n{}", format_plain_text(&details))?;
            } else if let Some(replay) = &report.replay {
                writeln!(out, "\n{name}:")?;
                terminal::write_replay_summary(out, replay)?;
            }
        }
        Ok(())
    }

    /// Uses the command line if two writers have one name.
    fn format_heading(&self, subject: &Subject) -> String {
        let name = subject.format_name_and_version();
        let namesakes = self.writers.iter().filter(|other| other.subject.format_name_and_version() == name);
        format_table_cell(if namesakes.count() > 1 { &subject.command } else { &name })
    }
}

impl RequirementCounts {
    fn add_case(&mut self, case: &CaseResult, requirement_id: &str) {
        *match case.status {
            CaseStatus::Passed => &mut self.passed,
            _ if case.problems.iter().any(|problem| problem.requirement == requirement_id) => &mut self.failed,
            _ => &mut self.untested,
        } += 1;
    }
}

fn format_cell(counts: &RequirementCounts) -> String {
    match *counts {
        RequirementCounts { failed: failed @ 1.., .. } => format!("FAIL ({failed})"),
        RequirementCounts { passed: 0, .. } => "untested".to_owned(),
        RequirementCounts { untested: 0, .. } => "pass".to_owned(),
        RequirementCounts { untested, .. } => format!("pass ({untested} untested)"),
    }
}
