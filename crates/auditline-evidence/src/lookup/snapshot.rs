//! Verifies that a run's snapshot object still holds the recorded bytes.

use std::collections::BTreeSet;

use auditline::{Digest, Record};
use schemars::JsonSchema;
use serde::Serialize;

use crate::catalog::LocatedRecord;
use crate::compression::DecompressionError;
use crate::error::Error;
use crate::location::Location;
use crate::objects::{self, ObjectState};
use crate::scan::Scan;

/// The result of verifying a snapshot object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SnapshotState {
    /// Its bytes have the recorded digest and size.
    Verified,
    /// Its bytes have another digest or size.
    Mismatch,
    /// The tree has no such object.
    Missing,
    /// Only loose files were read, so no object was searched for.
    NotChecked,
}

/// The check of one snapshot object.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SnapshotCheck {
    /// The digest that the run recorded.
    pub sha256: Digest,
    /// The result.
    pub state: SnapshotState,
    /// The object that was hashed.
    pub object: Option<Location<'static>>,
}

/// A recorded digest and, from a snapshot record, the size.
type Claim = (Digest, Option<i128>);

/// Checks each digest in `records`. Objects are found by digest, since trees get moved.
pub(super) fn check_snapshots(
    records: &[LocatedRecord<'_>],
    scan: &Scan<'_>,
    tree_indexes: &BTreeSet<usize>,
) -> Result<Vec<SnapshotCheck>, Error> {
    let mut claims: Vec<_> = records.iter().filter_map(|line| get_claim(&line.record)).collect();
    claims.sort_unstable();
    claims.chunk_by(|a, b| a.0 == b.0).map(|claims| check_digest(claims, scan, tree_indexes)).collect()
}

fn get_claim(record: &Record<'_>) -> Option<Claim> {
    match record {
        Record::Snapshot(snapshot) => Some((snapshot.sha256, Some(snapshot.size_bytes.to_i128().unwrap_or(-1)))),
        Record::Terminal(terminal) => Some((terminal.artifacts.as_ref()?.snapshot_sha256?, None)),
        _ => None,
    }
}

/// Every copy of the object has to match every claim.
fn check_digest(claims: &[Claim], scan: &Scan<'_>, tree_indexes: &BTreeSet<usize>) -> Result<SnapshotCheck, Error> {
    let sha256 = claims[0].0;
    let mut check = SnapshotCheck { sha256, state: SnapshotState::NotChecked, object: None };
    for &tree_index in tree_indexes {
        let tree = &scan.index.evidence.trees[tree_index];
        if tree.is_root && check.object.is_none() {
            check.state = SnapshotState::Missing;
        }
        for object in tree.objects.iter().filter(|object| object.digest == sha256) {
            let name = &object.name;
            check.object = Some(scan.locate_file(tree_index, name).into_owned());
            let is_match = match objects::verify(&tree.path, object, false) {
                ObjectState::Valid { size } => claims.iter().filter_map(|claim| claim.1).all(|it| it == size.into()),
                ObjectState::Unreadable(error) if DecompressionError::downcast(&error).is_none() => {
                    return Err(Error::unreadable(tree.path.join(name), error));
                }
                ObjectState::Changed(_) | ObjectState::Unreadable(_) => false,
            };
            if !is_match {
                return Ok(SnapshotCheck { state: SnapshotState::Mismatch, ..check });
            }
            check.state = SnapshotState::Verified;
        }
    }
    Ok(check)
}
