//! States what the evidence cannot show.

use auditline_evidence::Evidence;
use auditline_util::escape_control_characters;

use crate::report::Report;
use crate::rule::Rule;
use crate::rules::seal::Seals;
use crate::rules::{debug, files, lines, runs, security, snapshots};

impl Report {
    /// False if the operating system refused to read some of the evidence, so that there is no verdict.
    pub fn is_complete(&self) -> bool {
        self.count(&files::UNREADABLE) == 0
    }
}

pub(crate) fn list_limits(report: &Report, evidence: &Evidence, seals: &Seals<'_>) -> Vec<String> {
    let categories: [(&str, &[&Rule]); 5] = [
        ("Lines that gave no record", lines::RULES),
        ("Files not read to their end", &[&files::NOT_READ, &files::UNREADABLE]),
        ("Runs that have no terminal event", &[&runs::UNFINISHED]),
        ("Calls that no ledger holds", &[&debug::UNRECORDED_CALL]),
        (
            "References to missing records or objects",
            &[&runs::MISSING_STARTED, &security::MISSING_DECISION, &snapshots::MISSING_OBJECT],
        ),
    ];
    let mut limits: Vec<_> = categories
        .into_iter()
        .map(|(category, rules)| (category, rules.iter().map(|rule| report.count(rule)).sum::<u64>()))
        .filter(|&(_, count)| count > 0)
        .map(|(category, count)| format!("{category}: {count}."))
        .collect();
    if report.count(&files::ROTATED) > 0 {
        limits.push("Debug data was rotated, so older checkpoints and spans may have been deleted.".to_owned());
    }
    if evidence.trees.iter().any(|tree| !tree.is_root) {
        limits.push("Loose files were not checked against the rest of their tree.".to_owned());
    }
    let label_tree =
        |index: usize| escape_control_characters(&evidence.trees[index].path.to_string_lossy()).into_owned();
    limits.extend(seals.describe(label_tree).into_iter().map(|sentence| sentence + "."));
    limits
}
