//! The interface of a rule that inspects one line.

use std::ops::{Deref, Range};

use auditline::Record;
use auditline::read::Entry;
use auditline_evidence::scan::Line;

use super::collector::{FindingCollector, Violation};
use crate::rule::Rule;

/// One line, and the collector for its findings.
pub(crate) struct LineContext<'a> {
    pub line: &'a Line<'a>,
    pub findings: &'a mut FindingCollector,
}

impl<'a> Deref for LineContext<'a> {
    type Target = Line<'a>;

    fn deref(&self) -> &Line<'a> {
        self.line
    }
}

impl LineContext<'_> {
    /// The byte range of `slice`, which borrows from the line.
    pub fn get_range(&self, slice: &str) -> Range<usize> {
        get_range(self.line, slice)
    }

    /// Reports a byte range of the line.
    #[cold]
    pub fn report(&mut self, rule: &'static Rule, range: Range<usize>, violation: impl Into<Violation>) {
        self.report_with(rule, range, || violation.into());
    }

    /// Reports a byte range of the line. `describe` is called only if the finding may be listed.
    #[cold]
    pub fn report_with(&mut self, rule: &'static Rule, range: Range<usize>, describe: impl FnOnce() -> Violation) {
        self.report_lazily(rule, |_| range, describe);
    }

    /// Reports the value of a top-level field of the record.
    #[cold]
    pub fn report_field(&mut self, rule: &'static Rule, key: &str, violation: impl Into<Violation>) {
        let line = self.line;
        let find_value = |record: &Record<'_>| Some(get_range(line, record.source().as_json().get(key)?.as_str()));
        self.report_lazily(rule, |record| record.and_then(find_value).unwrap_or_default(), || violation.into());
    }

    fn report_lazily(
        &mut self,
        rule: &'static Rule,
        find_range: impl FnOnce(Option<&Record<'_>>) -> Range<usize>,
        describe: impl FnOnce() -> Violation,
    ) {
        let line = self.line;
        self.findings.report_line(rule, line.at, || {
            let record = if let Entry::Record(record) = line.entry { Some(record) } else { None };
            describe().with_excerpt(line.raw.bytes, find_range(record)).with_run_id(line.run_id)
        });
    }
}

fn get_range(line: &Line<'_>, slice: &str) -> Range<usize> {
    let start = slice.as_ptr().addr() - line.raw.bytes.as_ptr().addr();
    start..start + slice.len()
}
