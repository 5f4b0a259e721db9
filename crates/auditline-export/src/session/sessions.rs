//! Lists the sessions, each with its runs.

use std::collections::BTreeSet;

use auditline::Timestamp;
use auditline_evidence::selection::UnknownName;
use auditline_evidence::session::{Session, SessionLimits, SessionLog};
use auditline_evidence::{Attribute, Error, Evidence, Filter, Limits};
use foldhash::{HashMap, HashSet};
use schemars::JsonSchema;
use serde::Serialize;

use super::input::SessionInput;

/// The periods in which the recorder was present.
#[derive(Debug, Serialize, JsonSchema)]
pub struct SessionListing {
    /// The version of this format: 1.
    pub format_version: u32,
    /// The filter. A session matches a period that it overlaps, and a name that it or one of its runs has.
    pub filter: Filter,
    /// The matching sessions, in time order.
    pub sessions: Vec<ListedSession>,
    /// The number of sessions that the filter excludes.
    pub sessions_filtered_out: u64,
    /// The number of matching runs that have no session id, as those of another writer.
    pub runs_without_session: u64,
    /// What was read of the runs, and what was unusable.
    pub limits: Limits,
    /// The same for `session/`.
    pub session_limits: SessionLimits,
    /// The names in the filter that the evidence does not have.
    #[serde(skip)]
    pub unknown_names: Vec<UnknownName>,
}

/// One session. A name that its own records lack is that of its runs, if they agree.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ListedSession {
    #[serde(flatten)]
    pub session: Session,
    /// The number of all its runs.
    pub runs: u64,
    /// The start of its first run.
    pub first_run_at: Option<Timestamp>,
    /// The start of its last run.
    pub last_run_at: Option<Timestamp>,
    /// The distinct actors of its runs.
    pub run_actors: Vec<String>,
    /// The distinct servers of its runs.
    pub run_servers: Vec<String>,
    /// The distinct clients of its runs.
    pub run_clients: Vec<String>,
    /// Whether it is selected only because its server's name is unknown, and a selected server has the same program.
    pub is_matched_by_program: bool,
}

#[derive(Default)]
struct SessionRuns<'a> {
    count: u64,
    period: Option<(Timestamp, Timestamp)>,
    /// The actors, servers and clients.
    names: [BTreeSet<&'a str>; 3],
}

impl SessionListing {
    /// `filter` may have a period, actors, servers, clients and sessions.
    pub fn read(evidence: &Evidence, filter: &Filter) -> Result<Self, Error> {
        Ok(Self::from_input(SessionInput::read(evidence, ())?, filter.redact_secrets()))
    }

    fn from_input(SessionInput { log, runs, limits }: SessionInput<'_, ()>, filter: Filter) -> Self {
        let (mut runs_by_session, mut runs_without_session) = (HashMap::<_, SessionRuns<'_>>::default(), 0);
        for (catalog, run) in runs.iter().flat_map(|(catalog, ())| catalog.runs().iter().map(move |run| (catalog, run)))
        {
            let attribution = catalog.attribution(run);
            let Some(session_id) = attribution.session_id else {
                let is_match = filter.matches_summary(Some(run.time), catalog.tool(run), run.status);
                runs_without_session += u64::from(is_match && filter.matches_attribution(&attribution));
                continue;
            };
            let SessionRuns { count, period, names } = runs_by_session.entry(session_id).or_default();
            (*count, *period) = (*count + 1, Some((period.map_or(run.time, |(first, _)| first), run.time)));
            let run_names = [attribution.actor, attribution.server, attribution.client];
            names.iter_mut().zip(run_names).for_each(|(names, name)| names.extend(name));
        }
        let join_runs = |session: &Session| {
            ListedSession::new(session.clone(), runs_by_session.remove(session.id.as_str()).unwrap_or_default())
        };
        let mut sessions: Vec<_> = log.sessions().iter().map(join_runs).collect();
        let unrecorded = runs_by_session.into_iter();
        sessions.extend(
            unrecorded.map(|(id, runs)| ListedSession::new(Session { id: id.to_owned(), ..Session::default() }, runs)),
        );
        sessions.sort_by(|a, b| (a.get_first_time(), &a.session.id).cmp(&(b.get_first_time(), &b.session.id)));

        let find_unknown_names = |attribute: Attribute| {
            let of_sessions = sessions.iter().flat_map(move |session| session.list_names(attribute));
            let of_runs = runs.iter().flat_map(move |(catalog, ())| {
                catalog.runs().iter().filter_map(move |run| catalog.attribution(run)[attribute])
            });
            let known = of_sessions.chain(of_runs).map(|name| (name, name));
            UnknownName::find_all(attribute.into(), filter.list_names(attribute), known)
        };
        let unknown_names = Attribute::ALL
            .into_iter()
            .flat_map(find_unknown_names)
            .map(|name| name.with_record_noun("session"))
            .collect();
        mark_program_matches(&mut sessions, &log, &filter);
        let total = sessions.len();
        sessions.retain(|session| session.is_match(&filter));
        let (sessions_filtered_out, session_limits) = ((total - sessions.len()) as u64, log.limits().clone());
        Self {
            format_version: 1,
            filter,
            sessions,
            sessions_filtered_out,
            runs_without_session,
            limits,
            session_limits,
            unknown_names,
        }
    }
}

/// Returns the sessions of `log` that `servers` select by their runs or their program, although their own records lack
/// the server's name. The value is [`ListedSession::is_matched_by_program`].
pub(crate) fn find_server_sessions(
    evidence: &Evidence,
    log: &SessionLog,
    servers: &[String],
) -> Result<HashMap<String, bool>, Error> {
    if servers.is_empty() || log.sessions().iter().all(Session::has_server_name) {
        return Ok(HashMap::default());
    }
    // The runs of other servers tell which sessions are theirs, but a stream cannot be scanned again.
    let input = match evidence.files.iter().all(|file| file.size.is_some()) {
        true => SessionInput::read(evidence, ())?,
        false => SessionInput { log: log.clone(), runs: None, limits: Limits::default() },
    };
    let listing = SessionListing::from_input(input, Filter { servers: servers.to_vec(), ..Filter::default() });
    Ok(listing.sessions.into_iter().map(|listed| (listed.session.id, listed.is_matched_by_program)).collect())
}

/// Sets `is_matched_by_program`. A session that was killed early may have no record of the server's reported name.
fn mark_program_matches(sessions: &mut [ListedSession], log: &SessionLog, filter: &Filter) {
    let is_selected = |name: &str| filter.servers.iter().any(|server| server == name);
    let has_selected_server = |listed: &ListedSession| listed.list_names(Attribute::Server).any(is_selected);
    let of_sessions = sessions.iter().filter(|it| has_selected_server(it)).map(|it| &it.session.program);
    let histories = log.definitions().iter().filter(|it| it.server.as_deref().is_some_and(is_selected));
    let of_definitions = histories.flat_map(|history| &history.versions).map(|version| &version.program);
    let programs: HashSet<_> = of_sessions.chain(of_definitions).flatten().cloned().collect();
    for listed in sessions {
        listed.is_matched_by_program = !has_selected_server(listed)
            && listed.session.program.as_ref().is_some_and(|program| {
                programs.contains(program) && listed.list_names(Attribute::Server).all(|name| name == program)
            });
    }
}

impl ListedSession {
    fn new(mut session: Session, runs: SessionRuns<'_>) -> Self {
        let [run_actors, run_servers, run_clients] =
            runs.names.map(|names| Vec::from_iter(names.into_iter().map(str::to_owned)));
        let find_sole = |names: &[String]| if let [name] = names { Some(name.clone()) } else { None };
        session.actor = session.actor.or_else(|| find_sole(&run_actors));
        session.client = session.client.or_else(|| find_sole(&run_clients));
        // A start record precedes the handshake, so it may have only the server's program.
        let recorded_server = session.server.clone().filter(|_| session.ended_at.is_some());
        session.server = recorded_server.or_else(|| find_sole(&run_servers)).or(session.server);
        let (first_run_at, last_run_at) = runs.period.unzip();
        Self {
            session,
            runs: runs.count,
            first_run_at,
            last_run_at,
            run_actors,
            run_servers,
            run_clients,
            is_matched_by_program: false,
        }
    }

    /// Its own name for `attribute`, and then those of its runs.
    pub fn list_names(&self, attribute: Attribute) -> impl Iterator<Item = &str> + Clone {
        let of_runs: &[String] = match attribute {
            Attribute::Actor => &self.run_actors,
            Attribute::Server => &self.run_servers,
            Attribute::Client => &self.run_clients,
            Attribute::Session => &[],
        };
        let own = self.session.attribution()[attribute];
        own.into_iter().chain(of_runs.iter().map(String::as_str).filter(move |&name| Some(name) != own))
    }

    /// Whether it has a start record and no end record.
    pub fn may_be_open(&self) -> bool {
        self.session.started_at.is_some() && self.session.ended_at.is_none()
    }

    fn get_first_time(&self) -> Option<Timestamp> {
        self.session.get_first_time().into_iter().chain(self.first_run_at).min()
    }

    fn is_match(&self, filter: &Filter) -> bool {
        let last_time = self.session.ended_at.max(self.last_run_at);
        filter.since.is_none_or(|since| self.may_be_open() || last_time >= Some(since))
            && filter.until.is_none_or(|until| self.get_first_time() < Some(until))
            && Attribute::ALL.into_iter().all(|attribute| {
                let expected = filter.list_names(attribute);
                expected.is_empty()
                    || (attribute == Attribute::Server && self.is_matched_by_program)
                    || self.list_names(attribute).any(|name| expected.iter().any(|it| it == name))
            })
    }
}
