//! Extracts the session records from a stream or a concatenation, which can hold records of any kind.

use auditline::read::{Cause, Fault, RawLine};
use auditline::record::session::{Definition, SessionEvent};

use super::index::Index;
use super::position::FileLine;
use crate::discovery::File;

pub(super) type ExtractedLine = (FileLine, Box<[u8]>);

/// Whether `line`, which a scan has parsed as the record of a run with the result `fault`, is a valid session record.
#[cold]
pub(super) fn is_session_record(line: RawLine<'_>, fault: &Fault) -> bool {
    matches!(fault.cause, Cause::Shape(..))
        && (serde_json::from_slice::<SessionEvent<'static>>(line.bytes).is_ok()
            || serde_json::from_slice::<Definition<'static>>(line.bytes).is_ok())
}

/// The real cause of `fault` if `line` is a valid session record in a ledger of runs.
pub fn explain_session_record(line: RawLine<'_>, fault: &Fault) -> Option<&'static str> {
    is_session_record(line, fault).then_some("a session record is in a ledger of runs; expected it in session/")
}

/// Stores `lines` in their trees.
pub(super) fn store_session_lines(index: &Index<'_>, mut lines: Vec<ExtractedLine>) {
    let evidence = index.evidence;
    lines.sort_unstable_by_key(|&(at, _)| at);
    let mut files_by_tree = Vec::from_iter(evidence.trees.iter().map(|_| Vec::new()));
    for lines in lines.chunk_by_mut(|(left, _), (right, _)| left.file_index == right.file_index) {
        let &File { ref name, ref path, tree_index, .. } = &evidence.files[lines[0].0.file_index];
        let numbered = lines.iter_mut().map(|(at, bytes)| (index.line_number(at.position), std::mem::take(bytes)));
        let (name, path, extracted_lines) = (name.clone(), path.clone(), numbered.collect());
        files_by_tree[tree_index].push(File { name, path, tree_index, extracted_lines, ..File::default() });
    }
    for (tree, files) in evidence.trees.iter().zip(files_by_tree) {
        tree.extracted_session_files.get_or_init(|| files);
    }
}
