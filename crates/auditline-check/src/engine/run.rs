//! The interface of a rule that compares the records of one run.

use auditline::Kind;
use auditline_evidence::RunModel;
use auditline_evidence::scan::LinePosition;
use auditline_util::escape_control_characters;

use super::cascade::{CascadeSuppressor, Direction, MissingRecord};
use super::collector::{FindingCollector, Violation};
use crate::rule::Rule;

/// One run, and the collectors for its findings.
pub(crate) struct RunContext<'a> {
    pub run: &'a RunModel<'a>,
    pub suppressor: &'a CascadeSuppressor,
    pub findings: &'a mut FindingCollector,
    pub missing_records: &'a mut Vec<MissingRecord>,
}

impl RunContext<'_> {
    /// Formats the file and number of another line of the same tree, for a message.
    #[cold]
    pub fn cite(&self, position: LinePosition) -> String {
        let index = &self.run.scan.index;
        format!("{}:{}", escape_control_characters(&index.file(position).name), index.line_number(position))
    }

    #[cold]
    pub fn report(&mut self, rule: &'static Rule, position: LinePosition, violation: impl Into<Violation>) {
        let run = self.run;
        self.findings.report_line(rule, run.scan.index.file_line(position), || violation.into().with_run_id(run.id));
    }

    /// Reports that the line at `referrer` needs a record of `kind` that is missing, unless corruption accounts
    /// for that or its file was not searched.
    #[cold]
    pub fn report_missing(
        &mut self,
        rule: &'static Rule,
        referrer: LinePosition,
        (kind, direction): (Kind, Direction),
        violation: impl Into<Violation>,
    ) {
        let (run, index) = (self.run, &self.run.scan.index);
        if (direction == Direction::OtherFile && !run.was_searched(kind, referrer)) || run.has_corrupt_line(kind) {
            return;
        }
        let tree_index = index.file(referrer).tree_index;
        if self.suppressor.has_losses(tree_index, kind) {
            let (referrer, violation) = (index.file_line(referrer), violation.into().with_run_id(run.id));
            self.missing_records.push(MissingRecord { rule, tree_index, referrer, kind, direction, violation });
        } else {
            self.report(rule, referrer, violation);
        }
    }
}
