//! Prints the result of `sessions`.

use auditline::Timestamp;
use auditline_evidence::session::SessionLimits;
use auditline_evidence::{Attribute, Filter, Limits};
use auditline_export::format::format_date_time;
use auditline_export::session::{ListedSession, SessionListing};
use auditline_util::{format_count, format_count_with};

use super::table::{Cell, Page, WARNING};

const MAX_NAME_WIDTH: usize = 32;

pub fn render_page(listing: &SessionListing) -> Page {
    let mut page = Page::default();
    let headings = ["Session", "Started (UTC)", "Ended", "Reason", "Server", "Client", "Actor", "Runs"];
    page.push_table(headings, listing.sessions.iter().map(|listed| build_row(listed, &listing.filter)));
    page.push_rows(list_sentences(listing).map(|sentence| [Cell::untruncated(sentence)]));
    push_all_limits(&mut page, &listing.session_limits, &listing.limits);
    page
}

pub fn push_all_limits(page: &mut Page, session_limits: &SessionLimits, limits: &Limits) {
    let statements = [session_limits.statements(), limits.statements(), vec![limits.describe_integrity().to_owned()]];
    page.push_limits(&statements.concat(), &[&session_limits.unread[..], &limits.unread].concat());
}

fn build_row(listed: &ListedSession, filter: &Filter) -> [Cell; 8] {
    let session = &listed.session;
    let format_time = |time: Option<Timestamp>| {
        time.map_or(Cell::text("no record").styled(WARNING), |time| Cell::text(format_date_time(time)))
    };
    let reason = match (&session.reason, session.exit_code.filter(|&code| code != 0), listed.last_run_at) {
        (Some(reason), Some(code), _) => format!("{reason} (code {code})"),
        (Some(reason), ..) => reason.clone(),
        (None, _, Some(time)) if session.ended_at.is_none() => format!("last run {}", format_date_time(time)),
        _ => String::new(),
    };
    let format_names = |attribute| {
        let names = listed.list_names(attribute);
        let is_selected = |name: &&str| filter.list_names(attribute).iter().any(|selected| selected == name);
        let first = names.clone().find(is_selected).or(names.clone().next());
        match (Cell::truncated(first.unwrap_or_default(), MAX_NAME_WIDTH), names.skip(1).count()) {
            (first, 0) => first,
            (first, rest) => Cell::text(format_args!("{first} and {rest} more")),
        }
    };
    [
        Cell::truncated(&session.id, MAX_NAME_WIDTH),
        format_time(session.started_at),
        format_time(session.ended_at),
        Cell::truncated(reason, MAX_NAME_WIDTH),
        format_names(Attribute::Server),
        format_names(Attribute::Client),
        format_names(Attribute::Actor),
        Cell::number(listed.runs),
    ]
}

fn list_sentences(listing: &SessionListing) -> impl Iterator<Item = String> {
    let SessionListing { sessions, sessions_filtered_out, runs_without_session, .. } = listing;
    let scope = listing.filter.describe().map(|filter| format!(" ({filter}; {sessions_filtered_out} excluded)"));
    let total = match (sessions.len(), sessions_filtered_out) {
        (0, 0) => "No session is recorded: nothing here shows when the recorder was running.".to_owned(),
        (0, _) => {
            format!("No session matches{}: nothing here shows that the recorder was there.", scope.unwrap_or_default())
        }
        (count, _) => {
            let runs = format_count(sessions.iter().map(|session| session.runs).sum::<u64>(), "run");
            format!("{} with {runs}{}.", format_count(count, "session"), scope.unwrap_or_default())
        }
    };
    let count_sessions =
        |is_counted: fn(&ListedSession) -> bool| sessions.iter().filter(|it| is_counted(it)).count() as u64;
    let notes = [
        (
            count_sessions(ListedSession::may_be_open),
            ["session has", "sessions have"],
            "no end record: the recorder is still running, or was killed at any time after its last run",
        ),
        (
            count_sessions(|listed| listed.session.location.is_none()),
            ["session is", "sessions are"],
            "named only by runs: the session records are missing, or were not given",
        ),
        (
            count_sessions(|listed| listed.is_matched_by_program),
            ["session is", "sessions are"],
            "selected by program: the server's name was not recorded, and a selected server has the same program",
        ),
        (*runs_without_session, ["run has", "runs have"], "no session id, as from another writer or an older recorder"),
    ];
    let notes = notes.into_iter().filter(|&(count, ..)| count > 0);
    std::iter::once(total).chain(
        notes
            .map(|(count, [singular, plural], rest)| format!("{} {rest}.", format_count_with(count, singular, plural))),
    )
}
