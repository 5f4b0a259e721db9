//! A snapshot's object, its record and its run's `artifacts` describe the same bytes.

use auditline::record::Snapshot;
use auditline::{Digest, Kind, Record, layout};
use auditline_evidence::Evidence;
use auditline_evidence::discovery::{SkippedEntry, Tree};
use auditline_evidence::objects::{ObjectState, verify_all};
use auditline_evidence::scan::{FileLine, Scan};
use auditline_evidence::summary::{DigestKey, RecordSummary, Role, SnapshotConflict, SnapshotSummary};

use super::files;
use crate::engine::{Direction, FindingCollector, LineContext, RunContext, Violation};
use crate::rule::rules;

rules! {
    CHANGED_OBJECT: Error "changed-object", SNAPSHOT_BYTES.operators_only(),
        "An object is named by the SHA-256 digest of its bytes. This one no longer holds the source that ran.",
        Prose("A file in `snapshot/objects` is edited, or gets other line ends from git.");
    MISSING_OBJECT: Error "missing-object", SNAPSHOT_BYTES.operators_only(),
        "An object is saved before anything names it, so the source that ran is lost. Each digest \
         in the snapshot ledger is reported once.",
        Prose("A file in `snapshot/objects` is deleted.");
    SNAPSHOT_FIELDS: Error "snapshot-fields", SNAPSHOT_RECORD,
        "The prefix, the path and the size of a snapshot all follow from its bytes, and one of them does not.",
        Replace("snapshot/metadata.jsonl", r#""size_bytes":12"#, r#""size_bytes":13"#);
    REPEATED_SNAPSHOT: Error "repeated-snapshot", SNAPSHOT_RECORD,
        "A run has at most one snapshot record.",
        RepeatLine("snapshot/metadata.jsonl", r#""size_bytes":12"#);
    SNAPSHOT_MISMATCH: Error "snapshot-mismatch", SNAPSHOT_ARTIFACTS,
        "The terminal event and the snapshot record name different bytes, so it is unknown what ran.",
        Prose("The `artifacts` of one run are replaced by those of a run of another file.");
    SNAPSHOT_UNMATCHED: Warning "snapshot-unmatched", SNAPSHOT_ARTIFACTS.operators_only(),
        "A snapshot has a record and is named in its run's `artifacts`. Here one side is missing, \
         or they disagree on whether the object was reused.",
        DropLine("snapshot/metadata.jsonl", r#""size_bytes":12"#);
}

pub(crate) struct ObjectStore(Vec<TreeObjects>);

struct TreeObjects {
    states: Vec<ObjectState>,
    /// The size of each object, if it is valid.
    sizes: foldhash::HashMap<DigestKey, Option<u64>>,
    /// False for loose files, and if an entry that may hold objects was not read.
    is_fully_listed: bool,
}

impl ObjectStore {
    pub fn verify(evidence: &Evidence, may_be_live: bool) -> Self {
        let may_hold_objects = |entry: &SkippedEntry| {
            entry.reason.is_inaccessible()
                && (entry.name == layout::SNAPSHOT_DIR || entry.name.starts_with(layout::OBJECTS_DIR))
        };
        let verify_tree = |tree: &Tree| {
            let states = verify_all(tree, may_be_live);
            let sizes =
                states.iter().map(|state| if let ObjectState::Valid { size } = state { Some(*size) } else { None });
            let sizes = tree.objects.iter().map(|object| object.digest.into()).zip(sizes).collect();
            TreeObjects { states, sizes, is_fully_listed: tree.is_root && !tree.skipped.iter().any(may_hold_objects) }
        };
        Self(evidence.trees.iter().map(verify_tree).collect())
    }

    pub fn get_states(&self, tree_index: usize) -> &[ObjectState] {
        &self.0[tree_index].states
    }

    fn is_missing(&self, tree_index: usize, digest: DigestKey) -> bool {
        self.0[tree_index].is_fully_listed && !self.0[tree_index].sizes.contains_key(&digest)
    }
}

/// The first record of each digest that has no object, by tree index.
#[derive(Default)]
pub(crate) struct MissingObjects(foldhash::HashMap<(usize, Digest), FileLine>);

impl MissingObjects {
    fn add(&mut self, key: (usize, Digest), line: FileLine) {
        let first = self.0.entry(key).or_insert(line);
        *first = line.min(*first);
    }

    pub fn retain(&mut self, is_kept: impl Fn(usize, &Digest) -> bool) {
        self.0.retain(|(tree_index, digest), _| is_kept(*tree_index, digest));
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(key, line)| self.add(key, line));
    }
}

pub(crate) fn check_line(
    context: &mut LineContext<'_>,
    record: &Record<'_>,
    objects: &ObjectStore,
    missing: &mut MissingObjects,
) {
    for summary in context.line.summaries {
        match (summary, record) {
            (RecordSummary::Snapshot(summary), Record::Snapshot(snapshot)) => {
                check_record(context, snapshot, summary, objects, missing);
            }
            (RecordSummary::SnapshotClaim(claim), _) if claim.has_path_conflict => {
                let violation = Violation::new("`snapshot_path` does not end in `objects/<snapshot_sha256>.do`");
                context.report_field(&SNAPSHOT_MISMATCH, "artifacts", violation.with_cause("path"));
            }
            _ => {}
        }
    }
}

fn check_record(
    context: &mut LineContext<'_>,
    snapshot: &Snapshot<'_>,
    summary: &SnapshotSummary,
    objects: &ObjectStore,
    missing: &mut MissingObjects,
) {
    let tree_index = context.file.tree_index;
    let (field, cause, message) = match (summary.conflict, objects.0[tree_index].sizes.get(&{ summary.digest })) {
        (Some(SnapshotConflict::Prefix), _) => {
            ("sha256_prefix", "prefix", "`sha256_prefix` is not a prefix of `sha256`")
        }
        (Some(SnapshotConflict::Path), _) => {
            ("snapshot_path", "path", "`snapshot_path` does not end in `objects/<sha256>.do`")
        }
        (None, Some(&Some(size))) if snapshot.size_bytes.to_i128() != Some(size.into()) => {
            ("size_bytes", "size", "`size_bytes` is not the size of the object")
        }
        (None, None) if objects.0[tree_index].is_fully_listed => {
            return missing.add((tree_index, snapshot.sha256), context.at);
        }
        (None, _) => return,
    };
    context.report_field(&SNAPSHOT_FIELDS, field, Violation::new(message).with_cause(cause));
}

pub(crate) fn check_trees(
    scan: &Scan<'_>,
    objects: &ObjectStore,
    missing: MissingObjects,
    findings: &mut FindingCollector,
) {
    for (tree_index, tree) in scan.index.evidence.trees.iter().enumerate() {
        for (object, state) in tree.objects.iter().zip(&objects.0[tree_index].states) {
            match state {
                ObjectState::Valid { .. } => {}
                ObjectState::Changed(digest) => {
                    let violation =
                        Violation::new(format!("the content has the digest {digest}, not that in the name"));
                    findings.report_file(&CHANGED_OBJECT, tree_index, &object.name, violation.with_extent(digest));
                }
                ObjectState::Unreadable(error) => files::report_read_error(tree_index, &object.name, error, findings),
            }
        }
    }
    for ((_, digest), line) in
        missing.0.into_iter().filter(|(_, line)| !scan.index.is_appended_during_scan(line.position))
    {
        let message = format!("the object {}/{digest}{} is missing", layout::OBJECTS_DIR, layout::OBJECT_SUFFIX);
        findings.report_line(&MISSING_OBJECT, line, || Violation::new(message).with_extent(digest));
    }
}

pub(crate) fn check_run(context: &mut RunContext<'_>, objects: &ObjectStore) {
    let run = context.run;
    if let Some([first, second]) = run.find_duplicate(Role::Snapshot) {
        let message = format!("the run has a snapshot already, at {}", context.cite(first));
        return context.report(&REPEATED_SNAPSHOT, second, message);
    }
    let Some(terminal) = run.terminals().next() else { return };
    let is_missing = |position, digest| objects.is_missing(run.scan.index.file(position).tree_index, digest);
    let (record, claim) = match (run.snapshots().next(), run.snapshot_claim()) {
        (None, None) => return,
        // These have their findings already.
        (_, Some(claim)) if claim.has_path_conflict => return,
        (Some(record), _) if record.conflict.is_some() => return,
        (None, Some(claim)) => {
            let (rule, cause, message) = match is_missing(claim.position, claim.digest) {
                true => {
                    (&MISSING_OBJECT, "unrecorded", "the snapshot in `artifacts` has neither an object nor a record")
                }
                false => (&SNAPSHOT_UNMATCHED, "no-record", "the snapshot in `artifacts` has no record"),
            };
            let violation = Violation::new(message).with_cause(cause);
            return context.report_missing(rule, claim.position, (Kind::Snapshot, Direction::OtherFile), violation);
        }
        (Some(record), claim) => (record, claim),
    };
    let (rule, cause, message) = match claim {
        None if run.cancellation_time().is_some() => return,
        None => (&SNAPSHOT_UNMATCHED, "no-artifacts", "`artifacts` do not name the snapshot of the run's record"),
        Some(claim) if { claim.digest } != { record.digest } => {
            (&SNAPSHOT_MISMATCH, "digest", "the digest in `artifacts` differs from `sha256` in the run's record")
        }
        Some(claim) if claim.is_reused == Some(!record.is_reused) => {
            (&SNAPSHOT_UNMATCHED, "reused", "`snapshot_reused` differs from `reused` in the run's record")
        }
        Some(_) => return,
    };
    if !is_missing(record.position, record.digest) {
        let violation = Violation::new(format!("{message}, at {}", context.cite(record.position)));
        context.report(rule, terminal.position, violation.with_cause(cause));
    }
}
