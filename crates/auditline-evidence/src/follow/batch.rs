//! Turns the lines of some runs into evidence in memory, so that they get the same model, filter and redaction as files.

use std::collections::BTreeMap;
use std::io::Cursor;

use auditline::{Kind, RunId};

use super::pending::PendingRun;
use crate::discovery::{Evidence, File, Tree};

/// `trees` supply the snapshot objects, which a text filter searches.
pub(super) fn build_evidence(runs: &BTreeMap<RunId, PendingRun>, mut trees: Vec<Tree>) -> Evidence {
    let digests: foldhash::HashSet<_> = runs.values().filter_map(|run| run.snapshot).collect();
    for tree in &mut trees {
        let mut objects = std::mem::take(&mut tree.objects);
        objects.retain(|object| digests.contains(&object.digest));
        *tree = Tree { path: std::mem::take(&mut tree.path), objects, ..Tree::default() };
    }
    trees.insert(0, Tree::default());
    let create_stream = |kind| {
        let lines = runs.values().flat_map(|run| &run.lines).filter(|(line_kind, _)| *line_kind == kind);
        let file = File { kind: Some(kind), ..File::default() };
        file.peeked.store(Box::new(Cursor::new(lines.flat_map(|(_, line)| [line, "\n"]).collect::<String>())));
        file
    };
    Evidence { trees, files: Kind::ALL.into_iter().map(create_stream).collect() }
}
