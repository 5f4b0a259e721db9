//! Applies the rules for files, lines and secrets to the ledgers of `session/`.
//!
//! No rule joins them with runs: a killed recorder leaves no end record, an older one no record at all, and `prune`
//! and rotation remove either side.

use auditline_evidence::Evidence;
use auditline_evidence::session::{SessionLine, SessionLineError, visit_session_lines};

use super::files::{report_read_error, report_skipped_entry};
use super::lines::{RECORD_SHAPE, UNSUPPORTED_VERSION, describe_fault, find_fault_rule};
use super::seal::Seals;
use super::secrets::{SUSPECTED, describe_secrets};
use crate::engine::{FindingCollector, Violation};
use crate::rule::Rule;

/// Returns the number of non-blank lines of each tree. Sets `has_damage` for each tree that has an error here.
pub(crate) fn check_trees(
    evidence: &Evidence,
    seals: &Seals<'_>,
    may_be_live: bool,
    has_damage: &mut [bool],
    findings: &mut FindingCollector,
) -> Vec<u64> {
    let mut line_counts = vec![0; evidence.trees.len()];
    for (tree_index, tree) in evidence.trees.iter().enumerate() {
        for entry in &tree.skipped_session_entries {
            report_skipped_entry(tree_index, entry, findings);
            has_damage[tree_index] = true;
        }
        for file in tree.list_session_files() {
            let result = visit_session_lines(file, may_be_live, |line| {
                line_counts[tree_index] += 1;
                if let Some((rule, violation)) = check_line(&line)
                    && !seals.explains_line(tree_index, line.raw.bytes)
                {
                    has_damage[tree_index] |= line.record.is_err();
                    findings.report_numbered_line(rule, tree_index, &file.name, Some(line.number), violation);
                }
            });
            if let Err(error) = result {
                report_read_error(tree_index, &file.name, &error, findings);
                has_damage[tree_index] = true;
            }
        }
    }
    line_counts
}

fn check_line(line: &SessionLine<'_>) -> Option<(&'static Rule, Violation)> {
    Some(match &line.record {
        Ok(record) => {
            let secrets = record.find_secrets();
            let offset = line.raw.bytes.len() - line.raw.bytes.trim_ascii_start().len();
            let first = secrets.first()?;
            let range = offset + first.range.start..offset + first.range.end;
            (&SUSPECTED, describe_secrets(first, secrets.len()).with_excerpt(line.raw.bytes, range))
        }
        Err(SessionLineError::Damaged(fault)) => {
            let violation = describe_fault(line.raw, fault).with_excerpt(line.raw.bytes, fault.offset..fault.offset);
            (find_fault_rule(&fault.cause).0, violation)
        }
        Err(error @ SessionLineError::Unsupported(_)) => (&UNSUPPORTED_VERSION, Violation::new(error)),
        Err(error @ SessionLineError::Shape { .. }) => (&RECORD_SHAPE, Violation::new(error)),
    })
}
