//! Records that fail a JSON Schema of the user's.

use std::collections::BTreeSet;

use auditline::read::{Cause, Entry, Fault};
use auditline::{Kind, layout};

use crate::engine::{FindingCollector, LineContext, Violation};
use crate::rule::rules;
use crate::user_schema::UserSchemas;

rules! {
    USER_SCHEMA: Error "user-schema", USER_SCHEMA,
        "The record fails a JSON Schema given with `--schema`, or the validator cannot decide whether it passes.",
        Prose("The schema requires `tenant_id`, and a `started` event has none.");
    UNUSED_SCHEMA: Warning "unused-schema", USER_SCHEMA.operators_only(),
        "The evidence has no record of a kind given with `--schema`, so that schema validated nothing.",
        Prose("A schema is given for `span`, and the tree has no `debug/traces.jsonl`.");
}

/// The kinds of which at least one record was read.
pub(crate) type ValidatedKinds = BTreeSet<Kind>;

#[inline(never)]
pub(crate) fn check_line(context: &mut LineContext<'_>, schemas: &UserSchemas, validated_kinds: &mut ValidatedKinds) {
    let line = context.line;
    let (kind, violations) = match line.entry {
        Entry::Record(record) => (record.kind(), schemas.validate_json(record.kind(), &record.source().as_json())),
        // `debug-shape` is only a warning, so it must not exempt the line from the user's schema.
        Entry::Fault(Fault { cause: Cause::Shape(kind, _), .. }) if kind.is_debug() => {
            (*kind, schemas.validate(*kind, &String::from_utf8_lossy(line.raw.bytes)))
        }
        _ => return,
    };
    validated_kinds.insert(kind);
    for violation in violations {
        // There is no excerpt, because it would show keys that the schema does not name.
        context.findings.report_line(&USER_SCHEMA, line.at, || {
            Violation::new(&violation).with_extent(violation.fingerprint()).with_run_id(line.run_id)
        });
    }
}

pub(crate) fn check_trees(schemas: &UserSchemas, validated_kinds: &ValidatedKinds, findings: &mut FindingCollector) {
    for kind in Kind::ALL.into_iter().filter(|&kind| schemas.has_kind(kind) && !validated_kinds.contains(&kind)) {
        let directory = match kind {
            Kind::ToolEvent | Kind::SecurityEvent => layout::AUDIT_DIR,
            Kind::Snapshot => layout::SNAPSHOT_DIR,
            Kind::Checkpoint | Kind::Span => layout::DEBUG_DIR,
        };
        let message = format!("the evidence has no {kind} record, so `--schema {kind}=…` validated nothing");
        findings.report_file(&UNUSED_SCHEMA, 0, directory, Violation::new(message).with_cause(kind.as_str()));
    }
}
