//! Decides for each line whether a removal takes it.

use auditline::read::{Entry, LineEnd, Parser, RawLine};
use auditline::{Digest, Record, RunId};
use auditline_evidence::discovery::File;
use auditline_evidence::lookup::SpanLink;
use auditline_evidence::selection::TextMatcher;
use auditline_evidence::summary::CorruptLine;
use foldhash::HashSet;

use super::objects::list_used_objects;

pub enum LineRole {
    Removed,
    RemovedDefinition,
    /// A debug record with no run id, which goes if its span belongs to a selected run.
    Orphan,
    Kept,
    Retained(&'static str),
    TooLong,
}

pub struct ClassifiedLine {
    pub role: LineRole,
    pub digest: Digest,
    pub length: u32,
    pub link: Option<SpanLink>,
    pub objects: Vec<Digest>,
}

pub struct Classifier<'a> {
    /// Sorted, as are `ambiguous_runs`.
    pub runs: &'a [RunId],
    pub ambiguous_runs: &'a [RunId],
    pub objects: HashSet<Digest>,
    /// The text of `grep` and the actors.
    pub matchers: Vec<TextMatcher>,
    /// Whether `grep` is the only criterion, so that whatever has its text and belongs to no run goes too.
    pub removes_unattributed_text: bool,
}

impl Classifier<'_> {
    /// `None` for a line that stays, and has no bearing on the plan.
    pub fn classify(&self, parser: &mut Parser, file: &File, line: RawLine<'_>) -> Option<ClassifiedLine> {
        let entry = parser.parse(line, file.kind);
        let record = if let Entry::Record(record) = &entry { Some(record) } else { None };
        let link = record.and_then(SpanLink::from_record);
        let role = match (record, CorruptLine::analyze(line, &entry, file.kind)) {
            _ if line.end == LineEnd::TooLong => LineRole::TooLong,
            (_, Some(corrupt)) => self.classify_corrupt_line(line, &corrupt),
            (Some(record), None) => self.classify_record(record, link.is_some()),
            (None, None) => LineRole::Kept,
        };
        let objects = list_used_objects(line.bytes, record, &self.objects);
        let is_relevant = !matches!(role, LineRole::Kept) || !objects.is_empty();
        // A span that goes only for its text takes no other record with it.
        let link = link.filter(|_| matches!(role, LineRole::Orphan) || record.and_then(Record::run_id).is_some());
        let length = line.bytes.len() as u32;
        is_relevant.then(|| ClassifiedLine { role, digest: Digest::from_bytes(line.bytes), length, link, objects })
    }

    fn is_selected(&self, run_id: &RunId) -> bool {
        self.runs.binary_search(run_id).is_ok()
    }

    fn classify_record(&self, record: &Record<'_>, has_span: bool) -> LineRole {
        let has_text = || self.matchers.iter().any(|matcher| matcher.is_in_record(&record.source().as_json()));
        match record.run_id() {
            Some(run_id) if self.is_selected(&run_id) => LineRole::Removed,
            Some(run_id)
                if matches!(record, Record::Started(_)) && self.ambiguous_runs.binary_search(&run_id).is_ok() =>
            {
                LineRole::Retained("its run has several `started` events, so another run may have the same id")
            }
            None if self.removes_unattributed_text && has_text() => LineRole::Removed,
            None if has_span => LineRole::Orphan,
            _ => LineRole::Kept,
        }
    }

    fn classify_corrupt_line(&self, line: RawLine<'_>, corrupt: &CorruptLine) -> LineRole {
        let has_text = || self.matchers.iter().any(|matcher| matcher.is_in_any_encoding(line.bytes));
        let selected_count = corrupt.run_ids.iter().filter(|run_id| self.is_selected(run_id)).count();
        // A line that is cut short may be an append in progress.
        let is_of_no_other_run = selected_count == corrupt.run_ids.len() && line.end == LineEnd::Newline;
        match selected_count {
            0 if !has_text() => LineRole::Kept,
            0 if is_of_no_other_run && self.removes_unattributed_text => LineRole::Removed,
            0 => LineRole::Retained("it contains the text, but is damaged and may be of another run"),
            _ if is_of_no_other_run && corrupt.unattributed_records == 0 => LineRole::Removed,
            _ => LineRole::Retained("it names a selected run, but is damaged and may hold another record too"),
        }
    }
}
