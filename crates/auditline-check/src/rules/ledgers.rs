//! A run's records name one tool, and its events are in that tool's ledger.

use auditline::json::Text;
use auditline::layout;
use auditline_evidence::Evidence;
use auditline_evidence::discovery::File;
use auditline_evidence::scan::{FileLine, LinePosition, Scan};
use auditline_evidence::summary::{LabelId, Role, ToolId};

use crate::engine::{FindingCollector, LineContext, RunContext, Violation};
use crate::rule::rules;

rules! {
    WRONG_LEDGER: Error "wrong-ledger", TOOL_LEDGER,
        "A tool's events go to `audit/<tool>.jsonl`, so whoever reads that ledger misses these. \
         Each tool is reported once for each file.",
        Replace("audit/help.jsonl", r#""tool":"help","event":"failed""#, r#""tool":"read_log","event":"failed""#);
    TOOL_MISMATCH: Error "tool-mismatch", TOOL_LEDGER,
        "The records of one run name different tools, so one of them is wrong or belongs to another run.",
        Replace("audit/security.jsonl", r#""tool":"stata_do""#, r#""tool":"help""#);
}

/// The events that are in another tool's ledger.
#[derive(Default)]
pub(crate) struct MisplacedEvents {
    /// The first line and the count, by file index and label.
    groups: foldhash::HashMap<(usize, LabelId), (LinePosition, u64)>,
    /// The result for the previous line, which nearly always has the same file and label.
    previous: Option<((usize, LabelId), bool)>,
}

impl MisplacedEvents {
    fn add(&mut self, key: (usize, LabelId), (first, count): (LinePosition, u64)) {
        let group = self.groups.entry(key).or_insert((first, 0));
        *group = (group.0.min(first), group.1 + count);
    }

    pub fn merge(&mut self, other: Self) {
        other.groups.into_iter().for_each(|(key, group)| self.add(key, group));
    }
}

pub(crate) fn check_line(
    context: &LineContext<'_>,
    tool: &Text<'_>,
    evidence: &Evidence,
    misplaced: &mut MisplacedEvents,
) {
    let Some(label) = context.summaries[0].label() else { return };
    let key = (context.at.file_index, label);
    let is_in_own_ledger = match misplaced.previous {
        Some((previous_key, result)) if previous_key == key => result,
        _ => misplaced.previous.insert((key, is_own_ledger(&tool.decode(), context.file, evidence))).1,
    };
    if !is_in_own_ledger {
        misplaced.add(key, (context.at.position, 1));
    }
}

/// A tool name that is unsafe as a file name, or differs from another only in case, may get any file name.
fn is_own_ledger(tool: &str, file: &File, evidence: &Evidence) -> bool {
    let Some(ledger) = &file.tool else { return true };
    let differs_in_case = |other: &str| other != tool && other.eq_ignore_ascii_case(tool);
    file.is_ledger_of(tool)
        || file.is_ledger_of(layout::OVERFLOW_LEDGER_STEM)
        || !layout::is_plain_tool_name(tool)
        || (!evidence.trees[file.tree_index].is_root && !layout::is_plain_tool_name(ledger))
        || evidence.files_in(file.tree_index).iter().filter_map(|file| file.tool.as_deref()).any(differs_in_case)
}

pub(crate) fn check_trees(scan: &Scan<'_>, misplaced: &MisplacedEvents, findings: &mut FindingCollector) {
    let mut by_tool = foldhash::HashMap::<(usize, ToolId), _>::default();
    for (&(file_index, label), &(first, count)) in &misplaced.groups {
        let label = scan.label(label);
        let group = by_tool.entry((file_index, label.tool_id)).or_insert((first, 0, &label.tool));
        (group.0, group.1) = (group.0.min(first), group.1 + count);
    }
    for ((file_index, _), (position, count, tool)) in by_tool {
        let message = match count {
            1 => format!("this event belongs in the ledger of `{tool}`"),
            _ => format!("{count} events, from this one on, belong in the ledger of `{tool}`"),
        };
        findings.report_line(&WRONG_LEDGER, FileLine { file_index, position }, || {
            Violation::new(message).with_extent(count)
        });
    }
}

pub(crate) fn check_run(context: &mut RunContext<'_>, misplaced: &MisplacedEvents) {
    let scan = context.run.scan;
    // A misplaced event has its finding already, as has a decision with another run's id.
    let mut records = context.run.records().filter_map(|record| {
        let (label, file_index) = (record.label()?, || scan.index.file_line(record.position).file_index);
        let is_misplaced = !misplaced.groups.is_empty() && misplaced.groups.contains_key(&(file_index(), label));
        let is_foreign = record.try_as_decision().is_some_and(|decision| decision.key.is_foreign());
        (!is_misplaced && !is_foreign).then(|| (record, scan.label(label).tool_id))
    });
    let Some((first, tool_id)) = records.next().filter(|(first, _)| first.role() <= Role::Terminal) else { return };
    if let Some((other, _)) = records.find(|&(_, other_id)| other_id != tool_id) {
        let message = format!("`tool` differs from that of its run, at {}", context.cite(first.position));
        context.report(&TOOL_MISMATCH, other.position, message);
    }
}
