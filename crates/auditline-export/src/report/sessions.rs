//! When the recorder was present: a timeline for each server, and a table of sessions.

use std::collections::BTreeMap;

use auditline::Timestamp;
use auditline_evidence::Catalog;
use auditline_evidence::session::{Session, SessionLog};

use super::chart::{AxisLabel, TimeAxis};
use super::index::RunIndex;
use super::list_cell::{count_values, create_actors_cell, remove_middle};
use super::sampling::{hash_stratum, interleave_strata};
use super::sanitizer::TextSanitizer;
use super::table::ColumnStyle::{Name, Number, Prose, Time};
use super::table::{Cell, Column, Table};
use super::text::{format_keyword, format_number, format_total};
use crate::format::format_date_time;

const MAX_SESSION_ROWS: usize = 20;
const MAX_SERVERS: usize = 25;
const MAX_CLIENTS_PER_CELL: usize = 5;
/// The resolution of a timeline, in percent. It bounds the number of intervals.
const MIN_INTERVAL_WIDTH: f64 = 0.3;

pub(super) struct SessionsSection {
    /// The number of sessions that match the filter.
    pub session_count: usize,
    pub filtered_count: usize,
    /// The number of those that have no end record.
    pub open_count: usize,
    /// The number of those that are selected only because a selected server has the same program.
    pub program_match_count: usize,
    /// The number of runs whose session has no record.
    pub unattributed_runs: usize,
    pub timelines: Vec<ServerTimeline>,
    pub omitted_servers: usize,
    pub labels: Vec<AxisLabel>,
    pub table: Table,
}

pub(super) struct ServerTimeline {
    pub server: String,
    /// The start and the width in percent, and whether a record is missing.
    pub intervals: Vec<(f64, f64, bool)>,
}

/// A session, with the period that its records and runs cover.
struct SessionPeriod<'a> {
    session: &'a Session,
    server: Option<&'a str>,
    first: Timestamp,
    last: Timestamp,
    /// The indices of its runs that match the filter, in time order.
    runs: Vec<usize>,
}

impl SessionPeriod<'_> {
    fn is_incomplete(&self) -> bool {
        self.session.started_at.is_none() || self.session.ended_at.is_none()
    }
}

impl SessionsSection {
    /// Returns `None` if `log` has no session. Labels the actors that have no run. `server_sessions` is the result of
    /// `find_server_sessions`.
    pub(super) fn new(
        log: &SessionLog,
        server_sessions: &foldhash::HashMap<String, bool>,
        index: &mut RunIndex<'_>,
        sanitizer: &mut TextSanitizer<'_>,
    ) -> Option<Self> {
        log.sessions().first()?;
        let (mut periods, filter) = (list_periods(log, index.catalog), index.catalog.filter());
        let unattributed_runs = index.entries.len().saturating_sub(periods.iter().map(|it| it.runs.len()).sum());
        periods.retain(|SessionPeriod { session, first, runs, .. }| {
            let is_in_period = filter.until.is_none_or(|until| *first < until)
                && filter.since.zip(session.ended_at).is_none_or(|(since, end)| end >= since);
            let mut attribution = session.attribution();
            if server_sessions.contains_key(&session.id) {
                attribution.server = filter.servers.first().map(String::as_str);
            }
            !runs.is_empty() || (is_in_period && filter.matches_attribution(&attribution))
        });
        let first = periods.iter().map(|period| period.first).min().max(filter.since);
        let last = periods.iter().map(|period| period.last).max().map(|last| last.min(filter.until.unwrap_or(last)));
        let axis = first.zip(last).map(|(first, last)| TimeAxis::new(first, last.max(first)));
        let mut servers = BTreeMap::<_, Vec<_>>::new();
        periods.iter().for_each(|period| servers.entry(period.server).or_default().push(period));
        let timelines = servers.iter().take(MAX_SERVERS).filter_map(|(server, periods)| {
            let server = sanitizer.sanitize_field("server", server.unwrap_or("(not recorded)"));
            Some(ServerTimeline { server, intervals: merge_intervals(periods, axis.as_ref()?) })
        });
        Some(Self {
            session_count: periods.len(),
            filtered_count: log.sessions().len() - periods.len(),
            open_count: periods.iter().filter(|period| period.session.ended_at.is_none()).count(),
            program_match_count: periods.iter().filter(|it| server_sessions.get(&it.session.id) == Some(&true)).count(),
            unattributed_runs,
            timelines: timelines.collect(),
            omitted_servers: servers.len().saturating_sub(MAX_SERVERS),
            labels: axis.iter().flat_map(TimeAxis::list_labels).collect(),
            table: create_table(&periods, index, sanitizer),
        })
    }
}

fn list_periods<'a>(log: &'a SessionLog, catalog: &'a Catalog<'_>) -> Vec<SessionPeriod<'a>> {
    let mut runs_by_session = foldhash::HashMap::<_, Vec<_>>::default();
    for (position, run) in catalog.runs().iter().enumerate() {
        if let Some(id) = catalog.attribution(run).session_id {
            runs_by_session.entry(id).or_default().push(position);
        }
    }
    let create_period = |session: &'a Session| {
        let time = session.get_first_time()?;
        let runs = runs_by_session.remove(&*session.id).unwrap_or_default();
        let [first_run, last_run] = [runs.first(), runs.last()].map(|run| run.map(|&run| &catalog.runs()[run]));
        let first = session.started_at.or(first_run.map(|run| run.time)).unwrap_or(time);
        let last = session.ended_at.or(last_run.map(|run| run.time)).unwrap_or(time).max(first);
        // A start record precedes the handshake, so it lacks the name that the server reports.
        let server = last_run.and_then(|run| catalog.attribution(run).server).or(session.server.as_deref());
        Some(SessionPeriod { session, server, first, last, runs })
    };
    let mut periods: Vec<_> = log.sessions().iter().filter_map(create_period).collect();
    periods.sort_by_key(|period| period.first);
    periods
}

/// `periods` are ordered by their start. The incomplete ones come last, so that they are drawn on top.
fn merge_intervals(periods: &[&SessionPeriod<'_>], axis: &TimeAxis) -> Vec<(f64, f64, bool)> {
    let mut intervals = Vec::<(f64, f64, bool)>::new();
    for is_incomplete in [false, true] {
        for period in periods.iter().filter(|period| period.is_incomplete() == is_incomplete) {
            let start = axis.to_percent(period.first).min(100.0 - MIN_INTERVAL_WIDTH);
            let end = axis.to_percent(period.last).max(start + MIN_INTERVAL_WIDTH);
            match intervals.last_mut() {
                Some((x, width, kind)) if *kind == is_incomplete && start <= *x + *width => {
                    *width = width.max(end - *x)
                }
                _ => intervals.push((start, end - start, is_incomplete)),
            }
        }
    }
    intervals
}

fn create_table(periods: &[SessionPeriod<'_>], index: &mut RunIndex<'_>, sanitizer: &mut TextSanitizer<'_>) -> Table {
    let get_strata = |position: usize| {
        let Session { reason, exit_code, server, actor, .. } = periods[position].session;
        [
            hash_stratum((periods[position].is_incomplete(), reason, exit_code)),
            hash_stratum(server),
            hash_stratum(actor),
        ]
    };
    let mut selected = interleave_strata(periods.len(), |_| 1, get_strata);
    selected.truncate(MAX_SESSION_ROWS);
    selected.sort_unstable();
    let runs_heading = if index.catalog.filter().describe().is_some() { "Runs within the filter" } else { "Runs" };
    let rows = selected.into_iter().rev().map(|position| {
        let SessionPeriod { session, server, ref runs, .. } = periods[position];
        let create_time_cell =
            |time: Option<Timestamp>| Cell::from_text(time.map_or("not recorded".to_owned(), format_date_time));
        let cause = match session.ended_at {
            Some(_) => session.reason.as_ref().map(|reason| format_keyword(&sanitizer.sanitize_name(reason))),
            None => Some("Still running, or killed".to_owned()),
        };
        let exit_code = session.exit_code.filter(|&code| code != 0).map(|code| format!("exit code {code}"));
        [
            Cell {
                note: Some(sanitizer.sanitize_session_id(&session.id)),
                ..Cell::from_text(server.map(|name| sanitizer.sanitize_field("server", name)))
            },
            create_callers_cell(session, runs, index, sanitizer),
            create_time_cell(session.started_at),
            create_time_cell(session.ended_at),
            Cell { note: exit_code, ..Cell::from_text(cause) },
            Cell::from_text(format_number(runs.len())),
        ]
    });
    #[rustfmt::skip]
    let columns = [
        Column("Server and session", Name), Column("Called by", Name), Column("Start (UTC)", Time),
        Column("End (UTC)", Time), Column("How it ended", Prose), Column(runs_heading, Number),
    ];
    let omitted_count = periods.len().saturating_sub(MAX_SESSION_ROWS);
    let omission = format!(
        "Not shown: {}. The rows above prefer unusual ends, and then the latest sessions of each server. The command “auditline sessions” \
         lists them all.",
        format_total(omitted_count, "more session")
    );
    Table::new(columns, rows.collect(), (omitted_count > 0).then_some(omission))
}

/// Names the actors and clients of `session` and of its `runs`. A stateless HTTP session has them only in its runs.
fn create_callers_cell(
    session: &Session,
    runs: &[usize],
    index: &mut RunIndex<'_>,
    sanitizer: &mut TextSanitizer<'_>,
) -> Cell {
    let mut cell = create_actors_cell(index, runs);
    if let Some(id) = session.actor.as_deref().filter(|&id| runs.iter().all(|&run| index.get_actor(run) != Some(id))) {
        let (scrubbed_id, tally) = sanitizer.sanitize_actor(id);
        index.actors.insert(id, &scrubbed_id, tally);
        cell.items.splice(..0, index.actors.get_label(id).map(|label| (label, None)));
    }
    let run_clients = runs.iter().filter_map(|&run| index.catalog.attribution(index.get_run(run)).client);
    let mut clients = count_values(run_clients.chain(session.client.as_deref()));
    let omitted_count = remove_middle(&mut clients, MAX_CLIENTS_PER_CELL);
    let names: Vec<_> = clients.iter().map(|(name, _)| sanitizer.sanitize_field("client", name)).collect();
    let notes = [
        cell.note.take(),
        (!names.is_empty()).then(|| format!("via {}", names.join(", "))),
        (omitted_count > 0).then(|| format!("and {}", format_total(omitted_count, "more client"))),
    ];
    Cell { note: notes.into_iter().flatten().reduce(|all, next| format!("{all} {next}")), ..cell }
}
