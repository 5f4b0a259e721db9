//! Finds the runs that the filter matches.

use std::collections::{BTreeMap, BTreeSet};

use auditline::{Digest, RunId, Timestamp};
use auditline_evidence::scan::{Line, Scan, ScanOptions};
use auditline_evidence::selection::{LineMatches, ObjectSearch, RunSelector, SecretHandling, UnknownName};
use auditline_evidence::session::{DefinitionReferences, Session};
use auditline_evidence::summary::{DebugDetail, NameId, Role};
use auditline_evidence::{Analysis, Attribute, Evidence, Filter, RunModel, analyze};
use auditline_util::format_count_with;
use foldhash::{HashMap, HashSet};

use super::options::{PruneOptions, refuse_young};
use crate::error::Error;

#[derive(Default)]
pub struct Selection {
    /// Sorted. It includes runs that have only security, snapshot or debug records.
    pub runs: Vec<RunId>,
    /// Sorted. These match, but may be two runs with one id, or a run with a forged second start.
    pub ambiguous_runs: Vec<RunId>,
    pub object_search: ObjectSearch,
    pub start_times: Option<(Timestamp, Timestamp)>,
    /// By redacted name. Runs that have only debug records have an empty name.
    pub counts_by_tool: BTreeMap<String, u64>,
    pub kept_run_count: u64,
    /// The unredacted tools that have snapshot records, in any run.
    pub snapshot_tools: BTreeSet<String>,
    /// For each session that loses runs, by unredacted id, the start of the last of them.
    pub last_run_times: HashMap<String, Timestamp>,
    /// The unredacted ids of the sessions that keep a run.
    pub kept_sessions: HashSet<String>,
    /// The definitions to which the selected runs refer.
    pub referenced_definitions: HashSet<Digest>,
    /// The definitions to which a line that stays refers.
    pub kept_definitions: HashSet<Digest>,
    pub unknown_names: Vec<UnknownName>,
    /// Each session of a run, with the start of its last selected run, and whether it keeps a run.
    sessions: HashMap<NameId, (Option<Timestamp>, bool)>,
    young_run_count: u64,
    open_runs: Vec<RunId>,
}

struct Selector<'a> {
    selector: RunSelector<'a>,
    options: &'a PruneOptions<'a>,
    retention_limit: Timestamp,
}

/// Fails if a matching run is too young, or may still be running. `sessions` supply further known names.
pub fn select_runs(evidence: &Evidence, sessions: &[Session], options: &PruneOptions<'_>) -> Result<Selection, Error> {
    let selector = RunSelector::new(evidence, options.filter, SecretHandling::Searched);
    let retention_limit = options.get_retention_limit();
    let scan_options =
        ScanOptions { debug_detail: DebugDetail::Presence, collects_names: true, ..ScanOptions::default() };
    let analysis = (Selector { selector, options, retention_limit }, DefinitionReferences::default());
    let (scan, (mut selection, references)) = analyze(evidence, &scan_options, analysis)?;
    selection.unknown_names = remove_session_names(options.filter, sessions).find_unknown_names(&scan);
    for &(run_id, digest) in references.list_all() {
        match run_id.is_some_and(|run_id| selection.runs.binary_search(&run_id).is_ok()) {
            true => selection.referenced_definitions.insert(digest),
            false => selection.kept_definitions.insert(digest),
        };
    }
    if selection.young_run_count > 0 && !options.is_erasure {
        return Err(refuse_young(&format_count_with(
            selection.young_run_count,
            "matching run is",
            "matching runs are",
        )));
    }
    match selection.open_runs.iter().min() {
        None => Ok(selection),
        Some(run_id) => Err(Error::Refused(format!(
            "the matching run {run_id} has no terminal event and may still be running; try again when it has ended, or \
             give --assume-ended if its server was killed"
        ))),
    }
}

/// A name that only a session has is not mistyped.
fn remove_session_names(filter: &Filter, sessions: &[Session]) -> Filter {
    let [actors, servers, clients, sessions] = Attribute::ALL.map(|attribute| {
        let is_unknown = |name: &&String| sessions.iter().all(|session| session.attribution()[attribute] != Some(name));
        filter.list_names(attribute).iter().filter(is_unknown).cloned().collect()
    });
    Filter { actors, servers, clients, sessions, ..filter.clone() }
}

impl Selection {
    fn extend_start_times(&mut self, (first, last): (Timestamp, Timestamp)) {
        self.start_times = Some(self.start_times.map_or((first, last), |own| (own.0.min(first), own.1.max(last))));
    }
}

impl Analysis for Selector<'_> {
    type State = (LineMatches, Selection);
    type Output = Selection;

    fn create_state(&self) -> Self::State {
        Default::default()
    }

    fn visit_line(&self, (matches, _): &mut Self::State, line: &Line<'_>) {
        self.selector.visit_line(matches, line);
    }

    fn finish_lines(&mut self, states: Vec<Self::State>, _: &Scan<'_>) {
        states.into_iter().for_each(|(matches, _)| self.selector.add_matches(matches));
    }

    fn visit_run(&self, (_, selection): &mut Self::State, run: &RunModel<'_>) {
        let Some(first_record) = run.records().next() else { return };
        let label = first_record.label().map(|label| run.scan.label(label));
        let (tool, unredacted_tool) = label.map_or(("", ""), |label| (&label.tool, &label.unredacted_tool));
        if run.snapshots().next().is_some() && !selection.snapshot_tools.contains(unredacted_tool) {
            selection.snapshot_tools.insert(unredacted_tool.to_owned());
        }
        // Anyone who can append can add a record to a run, but cannot change the time in its id.
        let (filter, time) = (self.options.filter, run.start_time().max(run.id.started_at()));
        let is_match = (run.is_in_ledger() || filter.outcomes.is_empty())
            && filter.until.is_none_or(|until| time < until)
            && self.selector.is_match(run, unredacted_tool);
        let is_ambiguous =
            is_match && run.find_duplicate(Role::Started).is_some() && filter.list_criteria() != ["until"];
        let is_kept = !is_match || is_ambiguous;
        if let Some(session) = run.name_ids().get(Attribute::Session) {
            let (last_time, keeps_run) = selection.sessions.entry(session).or_default();
            (*last_time, *keeps_run) = ((*last_time).max((!is_kept).then_some(time)), *keeps_run || is_kept);
        }
        if is_kept {
            selection.ambiguous_runs.extend(is_ambiguous.then_some(run.id));
            selection.kept_run_count += u64::from(run.is_in_ledger());
            return;
        }
        selection.runs.push(run.id);
        selection.extend_start_times((time, time));
        *selection.counts_by_tool.entry(tool.to_owned()).or_default() += 1;
        selection.young_run_count += u64::from(time >= self.retention_limit);
        if run.terminals().next().is_none() && self.options.may_be_open(time) {
            selection.open_runs.push(run.id);
        }
    }

    fn finish(self, states: Vec<Self::State>, scan: &Scan<'_>) -> Selection {
        let mut all = Selection { object_search: self.selector.into_object_search(), ..Selection::default() };
        for (_, part) in states {
            all.runs.extend(part.runs);
            all.ambiguous_runs.extend(part.ambiguous_runs);
            part.start_times.inspect(|&times| all.extend_start_times(times));
            part.counts_by_tool
                .into_iter()
                .for_each(|(tool, count)| *all.counts_by_tool.entry(tool).or_default() += count);
            all.kept_run_count += part.kept_run_count;
            all.snapshot_tools.extend(part.snapshot_tools);
            all.young_run_count += part.young_run_count;
            all.open_runs.extend(part.open_runs);
            for (session, (last_time, keeps_run)) in part.sessions {
                let id = || scan.name(session).unredacted.to_string();
                all.kept_sessions.extend(keeps_run.then(id));
                if let Some(time) = last_time {
                    all.last_run_times.entry(id()).and_modify(|last| *last = time.max(*last)).or_insert(time);
                }
            }
        }
        all.runs.sort_unstable();
        all.ambiguous_runs.sort_unstable();
        all
    }
}
