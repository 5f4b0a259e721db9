//! Selects the runs that the page lists, and builds their rows.

use std::collections::BTreeSet;

use auditline::{Record, RunId, Timestamp};
use auditline_evidence::{LoadedRun, Status};

use super::check_result::{CheckResult, ListedFinding, RuleFindings};
use super::index::RunIndex;
use super::outcome::Outcome;
use super::run_text::RunText;
use super::sampling::{extend_up_to, hash_stratum, interleave_strata};
use super::sanitizer::{TextSanitizer, truncate_cell};
use crate::Error;
use crate::format::format_time_of_day;
use crate::personal::WithheldCounts;
use crate::timeline::{self, Timeline};

const MAX_EVENTS: usize = 60;
const MAX_REMARKS: usize = 10;

pub(super) struct RunsSection {
    /// In time order.
    pub listed: Vec<RunRow>,
    /// What was withheld from `listed`.
    pub withheld: WithheldCounts,
    /// The index in `listed` of each run id.
    indices: foldhash::HashMap<RunId, usize>,
}

pub(super) struct RunRow {
    pub id: RunId,
    pub time: Timestamp,
    pub actor: Option<String>,
    pub server: Option<String>,
    pub tool: String,
    pub subject: Option<String>,
    pub outcome: Outcome,
    pub details: Vec<(&'static str, String)>,
    pub remarks: Vec<String>,
    pub events: Vec<EventRow>,
    pub omitted_events: usize,
}

pub(super) struct EventRow {
    pub time: String,
    pub kind: &'static str,
    pub is_debug: bool,
    pub summary: String,
    pub location: String,
}

impl RunsSection {
    /// Selects up to `max_runs` runs: the first of `linked_ids` up to a third, and then a stratified sample.
    pub(super) fn select(
        index: &RunIndex<'_>,
        linked_ids: impl Iterator<Item = RunId>,
        max_runs: usize,
        sanitizer: &mut TextSanitizer<'_>,
    ) -> Result<Self, Error> {
        let (all, mut selected) = (index.catalog.runs(), BTreeSet::new());
        if all.len() <= max_runs {
            selected.extend(0..all.len());
        } else {
            let linked_ids: indexmap::IndexSet<_, foldhash::fast::RandomState> = linked_ids.collect();
            let linked: BTreeSet<_> =
                (0..all.len()).filter_map(|run| Some((linked_ids.get_index_of(&all[run].id)?, run))).collect();
            extend_up_to(&mut selected, max_runs / 3, linked.into_iter().map(|(_, run)| run));
            let get_strata = |run: usize| {
                let entry = &index.entries[run];
                let [tool, actor, coarse, medium, fine] = entry.list_strata(entry.reason.or(entry.subject));
                let is_completed = all[run].status == Status::Completed;
                [hash_stratum((tool, is_completed)), actor, coarse, medium, fine, hash_stratum(entry.subject)]
            };
            extend_up_to(&mut selected, max_runs, interleave_strata(all.len(), |_| 1, get_strata));
        }

        let indices = selected.iter().map(|&run| all[run].id).zip(0..).collect();
        let (mut loader, mut listed, mut withheld) =
            (index.catalog.create_loader(), Vec::new(), WithheldCounts::default());
        for position in selected {
            let run = loader.load(&all[position])?;
            let actor = index.get_actor(position).and_then(|id| index.actors.get_label(id));
            let server = index.get_server(position).map(|name| sanitizer.sanitize_field("server", name));
            let (row, tally) =
                sanitizer.with_run_context(&run, |sanitizer| RunRow::new(&run, actor, server, sanitizer));
            listed.push(row);
            withheld += tally.withheld;
        }
        Ok(Self { listed, withheld, indices })
    }

    /// Adds findings to the remarks of listed runs, up to a limit. The findings section counts all of them.
    pub(super) fn add_findings(&mut self, check: &CheckResult, sanitizer: &mut TextSanitizer<'_>) {
        for RuleFindings { id, severity, listed, .. } in &check.rules {
            for ListedFinding { run_id, message, .. } in listed {
                if let Some(&index) = run_id.and_then(|run_id| self.indices.get(&run_id))
                    && self.listed[index].remarks.len() < 2 * MAX_REMARKS
                {
                    let remark = sanitizer.sanitize_text(format_args!("{severity} {id}: {message}"));
                    self.listed[index].remarks.push(remark);
                }
            }
        }
    }

    pub(super) fn contains(&self, id: &RunId) -> bool {
        self.indices.contains_key(id)
    }

    /// Returns whether any listed run has an actor, a server and a subject.
    pub(super) fn find_used_columns(&self) -> (bool, bool, bool) {
        let is_used = |has_value: fn(&RunRow) -> bool| self.listed.iter().any(has_value);
        (is_used(|run| run.actor.is_some()), is_used(|run| run.server.is_some()), is_used(|run| run.subject.is_some()))
    }
}

impl RunRow {
    fn new(
        run: &LoadedRun<'_>,
        actor: Option<String>,
        server: Option<String>,
        sanitizer: &mut TextSanitizer<'_>,
    ) -> Self {
        let Timeline { mut events, limits, .. } = Timeline::from_run(run);
        let RunText { subject, reason, mut details, .. } = RunText::new(run, sanitizer);
        details.splice(..0, reason.map(|reason| ("Reason", reason)));
        details.extend(run.started().map(|start| ("Input", sanitizer.sanitize_json(&start.input))));
        let row_subject = subject.clone().map(truncate_cell);
        details.extend(subject.filter(|subject| Some(subject) != row_subject.as_ref()).map(|it| ("Subject", it)));
        details.extend(run.snapshot().map(|snapshot| ("Snapshot", format!("SHA-256 {}", snapshot.sha256))));

        // Over the limit, debug records are dropped first. The last event is always kept.
        let all_events = events.len();
        if all_events > MAX_EVENTS {
            events.retain(|event| !event.kind.is_debug());
            events.drain((MAX_EVENTS - 1).min(events.len() - 1)..events.len() - 1);
        }
        let event = |event: &timeline::Event<'_>| EventRow {
            time: format_time_of_day(event.time),
            kind: event.short_kind(),
            is_debug: event.kind.is_debug(),
            summary: match event.record {
                Record::Snapshot(_) => sanitizer.sanitize_message(&event.summary),
                // The summary names the client.
                Record::Started(_) if sanitizer.is_personal_key("client") => "started".to_owned(),
                _ => sanitizer.sanitize_name(&event.summary),
            },
            location: sanitizer.sanitize_name(event.location),
        };
        Self {
            events: events.iter().map(event).collect(),
            omitted_events: all_events - events.len(),
            id: run.id,
            time: run.time,
            actor,
            server,
            tool: sanitizer.sanitize_field("tool", run.tool()),
            subject: row_subject,
            outcome: Outcome::from_run(run),
            details,
            remarks: sanitizer.sanitize_lines(limits, MAX_REMARKS),
        }
    }
}
