//! Lists what a run's records lack, and where they disagree.

use auditline::Kind;

use super::model::RunModel;
use crate::summary::{Role, SecurityKey};

/// A defect in the records of one run, which derived output states beside the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inconsistency {
    NotInLedger,
    /// It has a terminal event and no `started` event.
    MissingStarted,
    MissingTerminal,
    /// It has more than one `started` event or terminal event.
    RepeatedEvents {
        started: u32,
        terminal: u32,
    },
    /// Two trees hold different versions of one of its records.
    ConflictingCopies,
    /// Its terminal event lists this security id, which has no decision.
    MissingDecision(SecurityKey),
    /// Its terminal event names a snapshot that has no record.
    MissingSnapshotRecord,
    /// One of its times precedes its start.
    ClockStep,
    /// A terminal event says `completed`, and the run is counted otherwise.
    Contradicted,
    /// It is recorded as completed, and a checkpoint says that Stata crashed or timed out.
    StataFailure,
    /// It is recorded as completed, and has no snapshot of a do-file.
    StataSnapshotMissing,
}

impl RunModel<'_> {
    pub fn collect_inconsistencies(&self, found: &mut Vec<Inconsistency>) {
        match [Role::Started, Role::Terminal].map(|role| self.with_role(role).len() as u32) {
            [1, 1] => {}
            [0, 0] => found.push(Inconsistency::NotInLedger),
            [started, terminal] => {
                found.extend((started == 0).then_some(Inconsistency::MissingStarted));
                found.extend((terminal == 0).then_some(Inconsistency::MissingTerminal));
                let is_repeated = started.max(terminal) > 1 && self.copy_conflict.is_none();
                found.extend(is_repeated.then_some(Inconsistency::RepeatedEvents { started, terminal }));
            }
        }
        found.extend(self.copy_conflict.map(|_| Inconsistency::ConflictingCopies));
        if let Some(links) = self.links() {
            found.extend(links.missing.into_iter().map(Inconsistency::MissingDecision));
        }
        let unrecorded_claim = self.snapshot_claim().filter(|_| self.snapshots().next().is_none());
        if unrecorded_claim.is_some_and(|claim| self.was_searched(Kind::Snapshot, claim.position)) {
            found.push(Inconsistency::MissingSnapshotRecord);
        }
        found.extend(self.clock_step().map(|_| Inconsistency::ClockStep));
        found.extend(self.is_contradicted().then_some(Inconsistency::Contradicted));
        if self.stata_failure().is_some() {
            found.push(Inconsistency::StataFailure);
        } else if self.lacks_stata_snapshot() {
            found.push(Inconsistency::StataSnapshotMissing);
        }
    }
}
