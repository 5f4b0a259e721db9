//! Queries on the summaries of one run.

use auditline::record::{Decision, Outcome};
use auditline::{Kind, RunId, Timestamp};
use strum::EnumCount;

use crate::attribution::Attribute;
use crate::scan::{IndexEntry, LinePosition, Scan};
use crate::status::Status;
use crate::summary::{
    DecisionSummary, NameIds, RecordSummary, Role, Skew, SkewKind, SnapshotClaim, SnapshotSummary, StartedSummary,
    TerminalSummary, stata,
};

/// A summary with the position of its line.
#[derive(Clone, Copy, Debug)]
pub struct Positioned<T> {
    pub position: LinePosition,
    pub summary: T,
}

impl<T> std::ops::Deref for Positioned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.summary
    }
}

/// Every line that names one run id. Each list is ordered by file and line.
#[derive(Debug)]
pub struct RunModel<'a> {
    pub id: RunId,
    pub scan: &'a Scan<'a>,
    pub(super) entries: &'a [IndexEntry],
    /// The entries of a role are those from `role_offsets[role]` to `role_offsets[role + 1]`.
    role_offsets: [usize; Role::COUNT + 1],
    /// If several trees hold copies of the run, the entries of all copies. Otherwise empty.
    pub(super) copies: &'a [IndexEntry],
    /// Two versions of one record, in different trees.
    pub copy_conflict: Option<[LinePosition; 2]>,
}

impl<'a> RunModel<'a> {
    /// `entries` is not empty, and is sorted by role, file and line.
    pub(super) fn new(scan: &'a Scan<'a>, entries: &'a [IndexEntry]) -> Self {
        let mut role_offsets = [0; Role::COUNT + 1];
        entries.iter().for_each(|entry| role_offsets[entry.summary.role() as usize + 1] += 1);
        (1..role_offsets.len()).for_each(|role| role_offsets[role] += role_offsets[role - 1]);
        Self { id: entries[0].run_id, scan, entries, role_offsets, copies: &[], copy_conflict: None }
    }

    pub fn with_role(&self, role: Role) -> impl ExactSizeIterator<Item = Positioned<RecordSummary>> + Clone + use<'a> {
        let entries = &self.entries[self.role_offsets[role as usize]..self.role_offsets[role as usize + 1]];
        entries.iter().map(|entry| Positioned { position: entry.position, summary: entry.summary })
    }

    pub(super) fn select<T, F>(&self, role: Role, cast: F) -> impl Iterator<Item = Positioned<T>> + use<'a, T, F>
    where
        F: Fn(RecordSummary) -> Option<T>,
    {
        self.with_role(role)
            .filter_map(move |it| Some(Positioned { position: it.position, summary: cast(it.summary)? }))
    }

    /// The summary of each record, by role.
    pub fn records(&self) -> impl ExactSizeIterator<Item = Positioned<RecordSummary>> + use<'a> {
        let entries = &self.entries[..self.role_offsets[Role::Span as usize + 1]];
        entries.iter().map(|entry| Positioned { position: entry.position, summary: entry.summary })
    }

    /// The first two lines of a `role` that a valid run has at most once.
    pub fn find_duplicate(&self, role: Role) -> Option<[LinePosition; 2]> {
        let mut summaries = self.with_role(role);
        Some([summaries.next()?.position, summaries.next()?.position])
    }

    /// Whether a tool ledger holds the run. Only such runs are counted and listed.
    pub fn is_in_ledger(&self) -> bool {
        self.role_offsets[Role::Terminal as usize + 1] > 0
    }

    pub fn started(&self) -> Option<Positioned<StartedSummary>> {
        self.select(Role::Started, RecordSummary::try_as_started).next()
    }

    /// The terminal events. A valid run has at most one.
    pub fn terminals(&self) -> impl Iterator<Item = Positioned<TerminalSummary>> + use<'a> {
        self.select(Role::Terminal, RecordSummary::try_as_terminal)
    }

    /// The terminal event that gives the status, the error and the duration: the first failure, or else the
    /// first that is not a success, or else the first.
    pub fn deciding_terminal(&self) -> Option<Positioned<TerminalSummary>> {
        self.terminals().min_by_key(|terminal| (!terminal.status.is_failure(), terminal.status == Status::Completed))
    }

    pub fn decisions(&self) -> impl Iterator<Item = Positioned<DecisionSummary>> + use<'a> {
        self.select(Role::Decision, RecordSummary::try_as_decision)
    }

    /// The first decision that blocked the run.
    pub fn blocking_decision(&self) -> Option<Positioned<DecisionSummary>> {
        self.decisions().find(|decision| decision.decision == Decision::Blocked)
    }

    /// The snapshot records. A valid run has at most one.
    pub fn snapshots(&self) -> impl Iterator<Item = Positioned<SnapshotSummary>> + use<'a> {
        self.select(Role::Snapshot, RecordSummary::try_as_snapshot)
    }

    /// The snapshot that the first terminal event names.
    pub fn snapshot_claim(&self) -> Option<Positioned<SnapshotClaim>> {
        let claim = self.select(Role::SnapshotClaim, RecordSummary::try_as_snapshot_claim).next()?;
        (claim.position == self.terminals().next()?.position).then_some(claim)
    }

    /// The names in its `started` event, if the scan collected them. A server in the terminal event replaces that one.
    pub fn name_ids(&self) -> NameIds {
        self.get_name_ids(self.started().map(|started| started.position))
    }

    /// Like [`name_ids`](Self::name_ids), for each `started` event. A valid run has one.
    pub fn list_name_ids(&self) -> impl Iterator<Item = NameIds> {
        let duplicates = self.with_role(Role::Started).skip(1).map(|started| self.get_name_ids(Some(started.position)));
        std::iter::once(self.name_ids()).chain(duplicates)
    }

    fn get_name_ids(&self, started: Option<LinePosition>) -> NameIds {
        let entries =
            &self.entries[self.role_offsets[Role::Names as usize]..self.role_offsets[Role::Names as usize + 1]];
        let find_names = |position: LinePosition| {
            let line = self.scan.index.file_line(position);
            let index = entries.binary_search_by_key(&line, |entry| self.scan.index.file_line(entry.position)).ok()?;
            entries[index].summary.try_as_names()
        };
        let names = started.and_then(find_names).unwrap_or_default();
        // Most terminal events name no server.
        let terminal = (entries.len() > usize::from(names != NameIds::default())).then(|| self.deciding_terminal());
        match terminal.flatten().and_then(|terminal| find_names(terminal.position)?.get(Attribute::Server)) {
            None => names,
            server => {
                NameIds::new(Attribute::ALL.map(|it| if it == Attribute::Server { server } else { names.get(it) }))
            }
        }
    }

    /// The time of the `started` event, or else of the run id.
    pub fn start_time(&self) -> Timestamp {
        self.started().map_or(self.id.started_at(), |started| started.time)
    }

    /// The outcome. A run is a success only if none of its records says otherwise.
    pub fn status(&self) -> Status {
        match self.deciding_terminal().map(|terminal| terminal.status) {
            None => Status::Unfinished,
            Some(status) if !status.is_failure() && self.blocking_decision().is_some() => Status::Blocked,
            Some(Status::Completed) if self.stata_failure().is_some() => Status::Failed,
            Some(Status::Completed) if self.lacks_stata_snapshot() => Status::Unknown,
            Some(status) => status,
        }
    }

    /// Whether a terminal event says `completed`, and the run is counted as a failure.
    pub fn is_contradicted(&self) -> bool {
        self.status().is_failure() && self.terminals().any(|terminal| terminal.event == Outcome::Completed)
    }

    /// When the client cancelled the call. Its tool may have continued after that terminal event.
    pub fn cancellation_time(&self) -> Option<Timestamp> {
        let cancellation = self.select(Role::Cancellation, RecordSummary::try_as_cancellation).next()?;
        (cancellation.position == self.terminals().next()?.position).then_some(cancellation.summary)
    }

    /// The time of each decision, in the order of [`decisions`](Self::decisions).
    pub fn decision_times(&self) -> impl Iterator<Item = Timestamp> + use<'a> {
        self.select(Role::DecisionTime, RecordSummary::try_as_decision_time).map(|time| time.summary)
    }

    /// The times that disagree with the run id. Empty if the `started` event disagrees too, since then the id
    /// may be what is wrong.
    pub fn skews(&self) -> impl Iterator<Item = Positioned<Skew>> {
        let is_id_reliable = || self.started().is_none_or(|started| started.matches_id_time);
        self.select(Role::Skew, RecordSummary::try_as_skew).filter(move |_| is_id_reliable())
    }

    /// The first time that precedes the start, which shows that the clock was set back.
    pub fn clock_step(&self) -> Option<Positioned<Skew>> {
        self.skews().find(|skew| matches!(skew.kind, SkewKind::TerminalBeforeStart | SkewKind::DecisionBeforeStart))
    }

    /// Whether this is a call of `stata_do` over MCP that is recorded as a success.
    fn is_completed_stata_call(&self) -> bool {
        self.terminals().next().is_some_and(|terminal| terminal.status == Status::Completed)
            && self.started().is_some_and(|it| it.is_mcp && self.scan.label(it.label).tool == stata::DO_TOOL)
    }

    /// For such a call, the checkpoint that says that Stata crashed or timed out.
    pub fn stata_failure(&self) -> Option<LinePosition> {
        let mut checkpoints = self.select(Role::Checkpoint, RecordSummary::try_as_checkpoint);
        let failure = checkpoints.find(|checkpoint| checkpoint.is_stata_failure)?;
        self.is_completed_stata_call().then_some(failure.position)
    }

    /// Whether such a call has no snapshot, which MCP-for-Stata takes before it runs a do-file.
    pub fn lacks_stata_snapshot(&self) -> bool {
        let roles = [Role::SnapshotClaim, Role::Snapshot, Role::RecordedByProxy];
        self.is_completed_stata_call()
            && roles.iter().all(|&role| self.with_role(role).len() == 0)
            && self.blocking_decision().is_none()
    }

    /// Whether a corrupt line that names this run may have held a record of `kind`.
    pub fn has_corrupt_line(&self, kind: Kind) -> bool {
        self.select(Role::Corrupt, RecordSummary::try_as_corrupt).any(|kinds| kinds.contains(kind))
    }

    /// Whether the scan would have found a record of `kind` in another file, to which the line at `referrer` refers.
    pub fn was_searched(&self, kind: Kind, referrer: LinePosition) -> bool {
        let index = &self.scan.index;
        // Among loose files, a tool's ledger may have been left out. Each other kind has a single ledger.
        let has_ledger = || {
            let files = index.evidence.files_in(index.file(referrer).tree_index);
            kind != Kind::ToolEvent && files.iter().any(|file| file.kind == Some(kind) && !file.is_backup)
        };
        (index.tree(referrer).is_root || has_ledger()) && !index.is_appended_during_scan(referrer)
    }
}
