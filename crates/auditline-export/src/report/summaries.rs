//! The tables that group all runs: by actor and server, by subject, and by the reason for a refusal or failure.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use auditline_evidence::RunLoader;

use super::groups::{Group, group_runs, group_subjects, list_distinct_runs, merge_similar_groups};
use super::index::{IndexEntry, RunIndex};
use super::list_cell::{count_values, create_actors_cell, create_list_cell, remove_middle};
use super::outcome::Outcome;
use super::run_text::RunText;
use super::sampling::{StratumKey, extend_up_to, interleave_strata};
use super::sanitizer::{TextSanitizer, truncate_cell};
use super::subject_list::SubjectSplitter;
use super::table::ColumnStyle::{Code, Name, Number, Prose, Time};
use super::table::{Cell, Column, Table};
use super::text::{format_number, format_total};
use crate::Error;
use crate::personal::Policy;
use crate::stats::DecisionCount;

const MAX_ACTIVITY_ROWS: usize = 100;
/// Up to this many combinations of actor, server and tool each get a row.
const MAX_ROWS_BY_TOOL: usize = 20;
const MAX_SUBJECT_ROWS: usize = 100;
const MAX_REASON_ROWS: usize = 50;
const MAX_DECISION_ROWS: usize = 25;
const MAX_TOOLS_PER_CELL: usize = 20;

pub(super) struct Summarizer<'a> {
    index: &'a RunIndex<'a>,
    loader: RunLoader<'a>,
    sanitizer: TextSanitizer<'a>,
    splitter: SubjectSplitter<'a>,
}

impl<'a> Summarizer<'a> {
    pub(super) fn new(index: &'a RunIndex<'a>, policy: &'a Policy) -> Self {
        Self {
            index,
            loader: index.catalog.create_loader(),
            sanitizer: TextSanitizer::new(policy),
            splitter: SubjectSplitter::new(policy),
        }
    }

    pub(super) fn summarize_activity(&mut self) -> Table {
        let index = self.index;
        let get_party = |run| (index.get_actor(run), index.get_server(run));
        let mut groups = group_runs(index, |run| Some((get_party(run), index.get_tool(run))));
        let has_row_per_tool =
            groups.len() <= MAX_ROWS_BY_TOOL || groups.iter().all(|group| get_party(group.runs[0]) == (None, None));
        if !has_row_per_tool {
            groups = group_runs(index, |run| Some(get_party(run)));
        }
        let mut tool_counts = foldhash::HashMap::<_, usize>::default();
        index.entries.iter().for_each(|entry| *tool_counts.entry(entry.tool_stratum).or_default() += 1);
        let find_rarest_tool = |group: &Group| {
            let tools = group.runs.iter().map(|&run| index.entries[run].tool_stratum);
            [tools.min_by_key(|tool| tool_counts[tool]).unwrap_or_default()]
        };
        let (mut groups, omission) = self.select_groups(groups, MAX_ACTIVITY_ROWS, find_rarest_tool);
        groups.sort_by_key(|Group { runs, .. }| {
            let (actor, server) = get_party(runs[0]);
            (actor.and_then(|id| index.actors.get_position(id)).unwrap_or(usize::MAX), server, Reverse(runs.len()))
        });
        let has_any_actor = index.actors.len() > 0;
        let create_row = |group: &Group| {
            let runs = &group.runs;
            let actor = index.get_actor(runs[0]).and_then(|id| index.actors.get_label(id));
            [
                Cell::from_text(actor.or_else(|| has_any_actor.then(|| "(not recorded)".to_owned()))),
                self.create_server_cell(runs[0]),
                match has_row_per_tool {
                    true => Cell::from_text(self.sanitizer.sanitize_field("tool", index.get_tool(runs[0]))),
                    false => self.create_tools_cell(runs),
                },
                Cell::from_count(runs.len()),
                self.count_outcomes(runs, Outcome::is_refusal),
                self.count_outcomes(runs, Outcome::is_failure),
                Cell::from_run(index.get_run(group.get_last_run())),
            ]
        };
        #[rustfmt::skip]
        let columns = [
            Column("Actor", Name), Column("Server", Name), Column(if has_row_per_tool { "Tool" } else { "Tools" }, Prose),
            Column("Runs", Number), Column("Refusals", Number), Column("Failures", Number), Column("Latest (UTC)", Time),
        ];
        Table::new(columns, groups.iter().map(create_row).collect(), omission)
    }

    pub(super) fn summarize_subjects(&mut self) -> Result<Table, Error> {
        let index = self.index;
        let get_strata = |group: &Group| index.entries[group.get_last_run()].list_strata(group.get_subject(index));
        let get_texts = |group: &Group, _: &IndexEntry| [group.get_subject(index), None];
        let groups =
            merge_similar_groups(index, group_subjects(index), MAX_SUBJECT_ROWS, MAX_SUBJECT_ROWS / 4, get_texts);
        let (groups, omission) = self.select_groups(groups, MAX_SUBJECT_ROWS, get_strata);
        let (mut rows, mut loaded_run, mut subjects) = (Vec::new(), None, Vec::new());
        for group in &groups {
            let (runs, last) = (&group.runs, group.get_last_run());
            // The groups of one list are adjacent, so each run is loaded once.
            if loaded_run.replace(last) != Some(last) {
                subjects = self.load_subjects(last)?;
            }
            let list_outcomes = runs.iter().map(|&run| index.entries[run].outcome);
            let outcomes = count_values(list_outcomes.filter(|outcome| outcome.is_refusal() || outcome.is_failure()));
            let outcomes = outcomes.iter().map(|(outcome, count)| format!("{} {outcome}", format_number(count)));
            rows.push([
                self.create_server_cell(runs[0]),
                Cell {
                    note: describe_similar(group, "subject"),
                    ..Cell::from_text(subjects.get(group.subject_index).cloned().map(truncate_cell))
                },
                Cell::from_text(self.sanitizer.sanitize_field("tool", index.get_tool(runs[0]))),
                create_actors_cell(index, runs),
                Cell {
                    note: outcomes.reduce(|all, next| format!("{all}, {next}")).map(|all| format!("({all})")),
                    ..Cell::from_count(runs.len())
                },
                Cell::from_run(index.get_run(last)),
            ]);
        }
        rows.sort_by_cached_key(|[server, subject, tool, ..]| [server, subject, tool].map(|cell| cell.text.clone()));
        #[rustfmt::skip]
        let columns = [
            Column("Server", Name), Column("Subject", Code), Column("Tool", Name), Column("Actors", Name),
            Column("Runs", Number), Column("Latest (UTC)", Time),
        ];
        Ok(Table::new(columns, rows, omission))
    }

    /// Groups the runs whose outcome satisfies `is_included`. The latest is first.
    pub(super) fn summarize_reasons(&mut self, is_included: fn(Outcome) -> bool) -> Result<Table, Error> {
        let index = self.index;
        let groups = group_runs(index, |run| {
            let IndexEntry { outcome, reason, subject, .. } = index.entries[run];
            is_included(outcome).then(|| (outcome, reason, subject, index.get_server(run), index.get_tool(run)))
        });
        let get_strata = |group: &Group| {
            let entry = &index.entries[group.get_last_run()];
            let [tool, actor, coarse, medium, fine] = entry.list_strata(entry.reason);
            [tool, actor, coarse, medium, fine, entry.list_strata(entry.subject)[3]]
        };
        let get_texts = |_: &Group, entry: &IndexEntry| [entry.subject, entry.reason];
        let groups = merge_similar_groups(index, groups, MAX_REASON_ROWS / 2, MAX_REASON_ROWS / 4, get_texts);
        let (groups, omission) = self.select_groups(groups, MAX_REASON_ROWS, get_strata);
        let mut rows = Vec::new();
        for group in groups.iter().rev() {
            let (runs, last) = (&group.runs, group.get_last_run());
            let RunText { subject, reason, .. } = self.load_text(last)?;
            // The outcome precedes the reason, and already says so.
            let reason =
                reason.map(|text| text.strip_prefix("blocked by ").map_or(text.clone(), |it| format!("by {it}")));
            let (tool, server) =
                (self.sanitizer.sanitize_field("tool", index.get_tool(last)), self.create_server_cell(last));
            rows.push([
                Cell {
                    outcome: Some(index.entries[last].outcome),
                    note: describe_similar(group, "case"),
                    ..Cell::from_text(reason.map(truncate_cell))
                },
                Cell {
                    code: subject.map(truncate_cell),
                    ..Cell::from_text(if server.is_empty() { tool } else { format!("{tool} on {}", server.text) })
                },
                create_actors_cell(index, runs),
                Cell::from_count(runs.len()),
                Cell::from_run(index.get_run(last)),
            ]);
        }
        #[rustfmt::skip]
        let columns = [
            Column("Reason", Prose), Column("Call", Prose), Column("Actors", Name),
            Column("Runs", Number), Column("Latest (UTC)", Time),
        ];
        Ok(Table::new(columns, rows, omission))
    }

    /// `kinds` are ordered by descending count.
    pub(super) fn summarize_decisions(&mut self, kinds: &[DecisionCount]) -> Table {
        let mut kinds = Vec::from_iter(kinds);
        let omitted_count = remove_middle(&mut kinds, MAX_DECISION_ROWS);
        let rows = kinds.into_iter().map(|kind| {
            let [stage, risk_type] = [&kind.stage, &kind.risk_type].map(|name| self.sanitizer.sanitize_name(name));
            [kind.decision.to_string(), stage, risk_type, format_number(kind.count)].map(Cell::from_text)
        });
        let columns = [Column("Decision", Name), Column("Guard", Name), Column("Risk", Prose), Column("Count", Number)];
        let omission = format!("Not shown: {}.", format_total(omitted_count, "more kind"));
        Table::new(columns, rows.collect(), (omitted_count > 0).then_some(omission))
    }

    /// Keeps up to `max_rows` groups in their order: the largest for 10%, and a stratified sample for the rest.
    /// Also returns a sentence that counts the others.
    fn select_groups<const LEVELS: usize>(
        &mut self,
        groups: Vec<Group>,
        max_rows: usize,
        get_strata: impl Fn(&Group) -> [StratumKey; LEVELS],
    ) -> (Vec<Group>, Option<String>) {
        if groups.len() <= max_rows {
            return (groups, None);
        }
        let strata: Vec<_> = groups.iter().map(get_strata).collect();
        let order = interleave_strata(groups.len(), |group| groups[group].runs.len(), |group| strata[group]);
        let mut by_size = order.clone();
        by_size.sort_by_key(|&group| Reverse(groups[group].runs.len()));
        let mut selected = BTreeSet::new();
        let candidates = by_size.into_iter().take(max_rows / 10).chain(order);
        extend_up_to(&mut selected, max_rows, candidates);
        let (mut kept, mut omitted) = (Vec::new(), Vec::new());
        for (position, group) in groups.into_iter().enumerate() {
            if selected.contains(&position) { kept.push(group) } else { omitted.push(group) }
        }

        let omitted_runs = list_distinct_runs(&omitted).into_iter();
        let tools = count_values(omitted_runs.map(|run| (self.index.get_server(run), self.index.get_tool(run))));
        let ((server, tool), top_count) = tools[0];
        let server = server.map(|name| format!(" on {}", self.sanitizer.sanitize_field("server", name)));
        let omission = format!(
            "Not shown: {} with {}, {} of them calls of {}{}. The rows above include the rarest and the most frequent.",
            format_total(omitted.len(), "more row"),
            format_total(tools.iter().map(|&(_, count)| count).sum::<usize>(), "run"),
            if tools.len() == 1 { "all".to_owned() } else { format_number(top_count) },
            self.sanitizer.sanitize_field("tool", tool),
            server.unwrap_or_default(),
        );
        (kept, Some(omission))
    }

    fn load_text(&mut self, run: usize) -> Result<RunText, Error> {
        let run = self.loader.load(self.index.get_run(run))?;
        Ok(self.sanitizer.with_run_context(&run, |sanitizer| RunText::new(&run, sanitizer)).0)
    }

    /// Returns the text of each of [`RunIndex::list_subjects`].
    fn load_subjects(&mut self, run: usize) -> Result<Vec<String>, Error> {
        match self.splitter.split_list(&self.loader.load(self.index.get_run(run))?) {
            Some(list) => Ok(list.items),
            None => Ok(Vec::from_iter(self.load_text(run)?.subject)),
        }
    }

    fn create_server_cell(&mut self, run: usize) -> Cell {
        Cell::from_text(self.index.get_server(run).map(|name| self.sanitizer.sanitize_field("server", name)))
    }

    fn create_tools_cell(&mut self, runs: &[usize]) -> Cell {
        let tools = count_values(runs.iter().map(|&run| self.index.get_tool(run)));
        create_list_cell(tools, MAX_TOOLS_PER_CELL, true, |tool| self.sanitizer.sanitize_field("tool", tool))
    }

    fn count_outcomes(&self, runs: &[usize], is_counted: fn(Outcome) -> bool) -> Cell {
        Cell::from_count(runs.iter().filter(|&&run| is_counted(self.index.entries[run].outcome)).count())
    }
}

fn describe_similar(group: &Group, noun: &str) -> Option<String> {
    (group.similar_count > 0).then(|| format!("and {}", format_total(group.similar_count, &format!("similar {noun}"))))
}
