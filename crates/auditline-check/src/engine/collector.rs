//! Keeps the first findings of each rule and counts the rest, in bounded memory.

use std::ops::Range;

use auditline::RunId;
use auditline_evidence::scan::{FileLine, Index};

use crate::excerpt::Excerpt;
use crate::fingerprint::format_fingerprint;
use crate::report::{Finding, Report};
use crate::rule::Rule;

/// A finding without its rule and location.
#[derive(Debug, Default)]
pub(crate) struct Violation {
    message: String,
    cause: &'static str,
    extent: String,
    run_id: Option<RunId>,
    /// The column and the text around it.
    excerpt: Option<(usize, Excerpt)>,
}

impl Violation {
    pub fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), ..Self::default() }
    }

    /// Sets the cause in the [fingerprint](crate::fingerprint), for a rule that can be broken in several ways.
    pub fn with_cause(self, cause: &'static str) -> Self {
        Self { cause, ..self }
    }

    pub fn with_run_id(self, run_id: impl Into<Option<RunId>>) -> Self {
        Self { run_id: run_id.into(), ..self }
    }

    /// Marks the byte `range` of `line`.
    pub fn with_excerpt(self, line: &[u8], range: Range<usize>) -> Self {
        Self { excerpt: Some((range.start + 1, Excerpt::new(line, range))), ..self }
    }

    pub fn with_extent(self, extent: impl ToString) -> Self {
        Self { extent: extent.to_string(), ..self }
    }
}

impl<T: std::fmt::Display> From<T> for Violation {
    fn from(message: T) -> Self {
        Self::new(message)
    }
}

/// Findings about files are kept before those about the lines of the scan.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    File { tree_index: usize, name: String, line: Option<u64> },
    Line(FileLine),
}

struct RuleFindings {
    rule: &'static Rule,
    count: u64,
    kept: Vec<(Target, Violation)>,
    /// Enough findings are known to precede this target.
    cutoff: Option<Target>,
}

impl RuleFindings {
    fn truncate(&mut self, max_count: usize) {
        self.kept.sort_by(|a, b| a.0.cmp(&b.0));
        self.cutoff = self.kept.drain(max_count.min(self.kept.len())..).next().map(|(target, _)| target);
    }
}

/// One thread's findings. Which are kept does not depend on which thread read which line.
pub(crate) struct FindingCollector {
    rules: Vec<RuleFindings>,
    listed_per_rule: usize,
}

impl FindingCollector {
    pub fn new(listed_per_rule: usize) -> Self {
        Self { rules: Vec::new(), listed_per_rule }
    }

    pub fn report_file(&mut self, rule: &'static Rule, tree_index: usize, name: &str, violation: impl Into<Violation>) {
        self.report_numbered_line(rule, tree_index, name, None, violation);
    }

    /// Reports a line that the scan has no position for.
    pub fn report_numbered_line(
        &mut self,
        rule: &'static Rule,
        tree_index: usize,
        name: &str,
        line: Option<u64>,
        violation: impl Into<Violation>,
    ) {
        self.add(rule, Target::File { tree_index, name: name.to_owned(), line }, || violation.into());
    }

    /// The number of findings of all rules.
    pub fn count(&self) -> u64 {
        self.rules.iter().map(|findings| findings.count).sum()
    }

    /// `describe` is called only if the finding may be listed.
    pub fn report_line(&mut self, rule: &'static Rule, line: FileLine, describe: impl FnOnce() -> Violation) {
        self.add(rule, Target::Line(line), describe);
    }

    #[cold]
    fn add(&mut self, rule: &'static Rule, target: Target, describe: impl FnOnce() -> Violation) {
        let max_count = self.listed_per_rule;
        let findings = self.get_or_insert(rule);
        findings.count += 1;
        if findings.cutoff.as_ref().is_none_or(|cutoff| target < *cutoff) {
            findings.kept.push((target, describe()));
            if findings.kept.len() > max_count.saturating_mul(2) {
                findings.truncate(max_count);
            }
        }
    }

    fn get_or_insert(&mut self, rule: &'static Rule) -> &mut RuleFindings {
        let index = self.rules.iter().position(|findings| std::ptr::eq(findings.rule, rule)).unwrap_or_else(|| {
            self.rules.push(RuleFindings { rule, count: 0, kept: Vec::new(), cutoff: None });
            self.rules.len() - 1
        });
        &mut self.rules[index]
    }

    pub fn merge(&mut self, other: Self) {
        for other in other.rules {
            let findings = self.get_or_insert(other.rule);
            findings.count += other.count;
            findings.kept.extend(other.kept);
        }
    }

    pub fn into_report(self, index: &Index<'_>) -> Report {
        let (mut report, mut listed) = (Report::default(), Vec::new());
        for mut findings in self.rules {
            let rule = findings.rule;
            findings.truncate(self.listed_per_rule);
            report.add_rule_count(rule, findings.count, findings.kept.len() as u64);
            listed.extend(findings.kept.into_iter().map(|(target, violation)| {
                let (tree_index, file, line) = match target {
                    Target::File { tree_index, name, line } => (tree_index, name, line),
                    Target::Line(FileLine { position, .. }) => {
                        let file = index.file(position);
                        (file.tree_index, file.name.clone(), Some(index.line_number(position)))
                    }
                };
                let tree = &index.evidence.trees[tree_index];
                let root = tree.is_root.then(|| tree.path.display().to_string());
                let Violation { message, cause, extent, run_id, excerpt } = violation;
                let fingerprint = format_fingerprint(rule.id, cause, &extent, run_id);
                let ((column, excerpt), severity) = (excerpt.unzip(), rule.severity);
                (
                    tree_index,
                    Finding { rule, severity, root, file, line, column, run_id, message, fingerprint, excerpt },
                )
            }));
        }
        fn get_sort_key((tree_index, finding): &(usize, Finding)) -> impl Ord {
            (tree_index, &finding.file, finding.line, finding.severity, finding.rule.id)
        }
        listed.sort_by(|a, b| get_sort_key(a).cmp(&get_sort_key(b)));
        report.findings = listed.into_iter().map(|(_, finding)| finding).collect();
        report
    }
}
