//! Validates the records that a subject writes against the schemas of `--schema`.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

use auditline::layout::{CHECKPOINTS, DEBUG_DIR, SECURITY_LEDGER, SNAPSHOT_LEDGER, TRACES};
use auditline::{Digest, Kind};
use auditline_check::requirement::USER_SCHEMA;
use auditline_check::{SchemaArgument, UserSchemas};
use auditline_util::lock;

use super::tree::{self, WrittenRecord};
use crate::case::Case;
use crate::report::{CaseResult, Problem};

const ABOUT: &str = "The records match the schemas of `--schema`";

/// Clones share the set of kinds that had no record yet.
#[derive(Clone, Debug, Default)]
pub struct SchemaVerifier {
    schemas: UserSchemas,
    unused_kinds: Arc<Mutex<Vec<Kind>>>,
}

/// The lines that the debug files had before the subject started.
#[derive(Default)]
pub struct ExistingLines(HashSet<Digest>);

impl SchemaVerifier {
    pub fn load(arguments: &[SchemaArgument]) -> anyhow::Result<Self> {
        let schemas = UserSchemas::load(arguments)?;
        let kinds = Kind::ALL.into_iter().filter(|&kind| schemas.has_kind(kind)).collect();
        Ok(Self { schemas, unused_kinds: Arc::new(Mutex::new(kinds)) })
    }

    pub(crate) fn check_record(&self, written: &WrittenRecord) -> Vec<Problem> {
        let kind = match written.file.as_str() {
            SECURITY_LEDGER => Kind::SecurityEvent,
            SNAPSHOT_LEDGER => Kind::Snapshot,
            _ => Kind::ToolEvent,
        };
        self.check_line(kind, &written.file, written.line, written.record.as_str())
    }

    pub(crate) fn list_existing_lines(&self, root: &Path) -> ExistingLines {
        let mut digests = HashSet::new();
        self.visit_debug_lines(root, |_, _, _, text| digests.extend([Digest::from_bytes(text.as_bytes())]));
        ExistingLines(digests)
    }

    /// Debug files are best effort and rotated, so they are read once, after the last step.
    pub(crate) fn check_debug_files(&self, root: &Path, existing: &ExistingLines) -> Vec<Problem> {
        let mut problems = Vec::new();
        self.visit_debug_lines(root, |kind, file, line, text| {
            if !existing.0.contains(&Digest::from_bytes(text.as_bytes())) {
                problems.extend(self.check_line(kind, file, line, text));
            }
        });
        problems
    }

    /// Returns one case for all of `records` and the new debug lines, if any schema applied to them, and the skipped cases.
    pub(crate) fn evaluate_trail<'r>(
        &self,
        records: impl Iterator<Item = &'r WrittenRecord>,
        root: &Path,
        existing: &ExistingLines,
    ) -> Vec<CaseResult> {
        let mut problems: Vec<_> = records.flat_map(|written| self.check_record(written)).collect();
        problems.extend(self.check_debug_files(root, existing));
        let unused = self.list_unused_schemas();
        let is_applied = Kind::ALL.into_iter().filter(|&kind| self.schemas.has_kind(kind)).count() > unused.len();
        let result = is_applied.then(|| Case::new("trail/user-schema", USER_SCHEMA, ABOUT, ()).evaluate(problems));
        result.into_iter().chain(unused).collect()
    }

    /// Returns a skipped case for each kind that has a schema and had no record.
    pub(crate) fn list_unused_schemas(&self) -> Vec<CaseResult> {
        let skip_kind = |kind: &Kind| {
            Case::new(&format!("user-schema/{kind}"), USER_SCHEMA, ABOUT, ())
                .skip(format!("no {kind} record was written"))
        };
        lock(&self.unused_kinds).iter().map(skip_kind).collect()
    }

    fn check_line(&self, kind: Kind, file: &str, line: u64, text: &str) -> Vec<Problem> {
        if !self.schemas.has_kind(kind) {
            return Vec::new();
        }
        lock(&self.unused_kinds).retain(|&unused| unused != kind);
        let problems = self.schemas.validate(kind, text).into_iter().map(|violation| {
            let problem = Problem::new(USER_SCHEMA, violation.to_string()).with_location(file, Some(line));
            Problem { schema_keyword: Some(violation.schema_location), ..problem }
        });
        problems.collect()
    }

    /// Visits the complete lines of the debug files whose kind has a schema.
    fn visit_debug_lines(&self, root: &Path, mut visit: impl FnMut(Kind, &str, u64, &str)) {
        let kinds = [(Kind::Checkpoint, CHECKPOINTS), (Kind::Span, TRACES)];
        for (kind, prefix) in kinds.into_iter().filter(|&(kind, _)| self.schemas.has_kind(kind)) {
            for (entry, name) in tree::list_entries(&root.join(DEBUG_DIR)) {
                let file = format!("{DEBUG_DIR}/{name}");
                let is_number = |text: &str| text.parse::<u32>().is_ok();
                let is_backup = |suffix: &str| suffix.strip_prefix('.').is_some_and(is_number);
                if file.strip_prefix(prefix).is_some_and(|suffix| suffix.is_empty() || is_backup(suffix)) {
                    let bytes = tree::read_file(entry.path()).unwrap_or_default();
                    let text = String::from_utf8_lossy(&bytes);
                    let lines = (1..).zip(text.split_inclusive('\n'));
                    for (line, text) in lines.filter(|(_, text)| text.ends_with('\n') && !text.trim().is_empty()) {
                        visit(kind, &file, line, text.trim_end());
                    }
                }
            }
        }
    }
}
