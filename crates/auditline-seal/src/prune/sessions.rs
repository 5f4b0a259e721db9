//! Decides which sessions and definitions a removal takes with its runs.
//!
//! A session goes if it matches the filter itself or loses runs, has ended, and keeps no run. A definition goes if no
//! remaining run refers to it, and it has the erased text or was replaced before the end of the period.

use std::path::Path;

use auditline::read::{LineEnd, Parser, RawLine};
use auditline::record::session::{Definition, DefinitionKind};
use auditline::{Digest, Timestamp, layout};
use auditline_evidence::selection::TextMatcher;
use auditline_evidence::session::{SessionLog, SessionRecord, visit_session_lines};
use auditline_evidence::{Attribution, Evidence, Filter};
use auditline_util::format_count_with;
use foldhash::{HashMap, HashSet};

use super::classification::{ClassifiedLine, Classifier, LineRole};
use super::options::{PruneOptions, refuse_young};
use super::selection::Selection;
use crate::error::Error;
use crate::lines::list_files;

/// The contents of `session/`. Read it before listing the runs: a session that had ended by then has no later run.
pub struct SessionLedgers {
    pub evidence: Evidence,
    pub log: SessionLog,
    /// The sessions whose own records have the text of `grep`. `None` without that criterion.
    sessions_with_text: Option<HashSet<String>>,
}

impl SessionLedgers {
    pub fn read(root: &Path, filter: &Filter) -> Result<Self, Error> {
        let mut evidence = list_files(root, &[layout::SESSION_DIR], false)?;
        evidence.trees[0].session_files = std::mem::take(&mut evidence.files);
        let log = SessionLog::read_unredacted(&evidence)?;
        let find_sessions = |text: &String| {
            let (matcher, mut ids) = (TextMatcher::new(text), HashSet::default());
            for file in &evidence.trees[0].session_files {
                // The plan reads the file again, and reports an error.
                let _ = visit_session_lines(file, true, |line| match &line.record {
                    Ok(SessionRecord::Event(event)) if matcher.is_in_session_record(&event.source.as_json()) => {
                        ids.insert(event.session_id.decode().into_owned());
                    }
                    _ => {}
                });
            }
            ids
        };
        Ok(Self { sessions_with_text: filter.grep.as_ref().map(find_sessions), evidence, log })
    }
}

/// What happens to a session that the removal concerns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SessionFate {
    Removed,
    HasOtherRuns,
    MayBeOpen,
}

/// The server, the kind and the name.
type DefinitionKey = (Option<String>, DefinitionKind, String);

pub struct SessionClassifier<'a> {
    sessions: HashMap<&'a str, SessionFate>,
    /// The earlier records of each definition were replaced before the end of the period.
    expiry_times: HashMap<DefinitionKey, Timestamp>,
    /// A later definition stays, whatever it contains. `None` in an erasure.
    retention_limit: Option<Timestamp>,
    selection: &'a Selection,
    runs: &'a Classifier<'a>,
}

impl<'a> SessionClassifier<'a> {
    /// Fails if a session that matches the filter itself is too young.
    pub fn new(
        ledgers: &'a SessionLedgers,
        selection: &'a Selection,
        runs: &'a Classifier<'a>,
        options: &PruneOptions<'_>,
    ) -> Result<Self, Error> {
        let sessions = select_sessions(ledgers, selection, options)?;
        let retention_limit = (!options.is_erasure).then(|| options.get_retention_limit());
        Ok(Self { sessions, expiry_times: find_expiry_times(&ledgers.log, options), retention_limit, selection, runs })
    }

    pub fn count_sessions(&self, fate: SessionFate) -> u64 {
        self.sessions.values().filter(|&&other| other == fate).count() as u64
    }

    /// `None` for a line that stays, and has no bearing on the plan.
    pub fn classify(&self, parser: &mut Parser, line: RawLine<'_>) -> Option<ClassifiedLine> {
        let record = SessionRecord::parse(parser, line);
        let has_text = || {
            self.runs.matchers.iter().any(|matcher| match &record {
                Ok(record) => matcher.is_in_session_record(&record.as_json()),
                Err(_) => matcher.is_in_any_encoding(line.bytes),
            })
        };
        let role = match &record {
            _ if line.end == LineEnd::TooLong => LineRole::TooLong,
            Ok(SessionRecord::Event(event)) => match self.sessions.get(&*event.session_id.decode())? {
                SessionFate::Removed => LineRole::Removed,
                _ if !has_text() => return None,
                SessionFate::HasOtherRuns => {
                    LineRole::Retained("it contains the text, but other runs of its session stay")
                }
                SessionFate::MayBeOpen => {
                    LineRole::Retained("it contains the text, but its session has no end record and may be open")
                }
            },
            Ok(SessionRecord::Definition(definition)) => {
                let is_erased = self.runs.removes_unattributed_text && has_text();
                match self.selection.kept_definitions.contains(&definition.sha256) {
                    true if is_erased => LineRole::Retained("it contains the text, but runs that stay refer to it"),
                    false if is_erased && self.retention_limit.is_some_and(|limit| definition.timestamp >= limit) => {
                        LineRole::Retained(
                            "it contains the text, but is younger than six months and this is no erasure",
                        )
                    }
                    false if is_erased || self.is_expired(definition) => LineRole::RemovedDefinition,
                    _ => return None,
                }
            }
            Err(_) if !has_text() => return None,
            // A line that is cut short may be an append in progress.
            Err(_) if self.runs.removes_unattributed_text && line.end == LineEnd::Newline => LineRole::Removed,
            Err(_) => LineRole::Retained("it contains the text, but is damaged and may be of another session"),
        };
        let (digest, length) = (Digest::from_bytes(line.bytes), line.bytes.len() as u32);
        Some(ClassifiedLine { role, digest, length, link: None, objects: Vec::new() })
    }

    fn is_expired(&self, definition: &Definition<'_>) -> bool {
        let server = definition.server.as_ref().and_then(|server| server.display_name());
        let key = (server.map(|name| name.decode().into()), definition.kind, definition.name.decode().into());
        self.expiry_times.get(&key).is_some_and(|&time| definition.timestamp < time)
    }
}

fn select_sessions<'a>(
    ledgers: &'a SessionLedgers,
    selection: &Selection,
    options: &PruneOptions<'_>,
) -> Result<HashMap<&'a str, SessionFate>, Error> {
    let (filter, mut sessions, mut young_count) = (options.filter, HashMap::default(), 0_u64);
    let retention_limit = options.get_retention_limit();
    for session in ledgers.log.sessions() {
        let last_run_time = selection.last_run_times.get(&session.id).copied();
        let last_time = session.started_at.max(session.ended_at).max(last_run_time);
        let is_in_period = filter.since.is_none_or(|since| session.get_first_time() >= Some(since))
            && filter.until.is_none_or(|until| last_time < Some(until));
        let is_match = filter.tools.is_empty()
            && filter.outcomes.is_empty()
            && filter.matches_attribution(&session.attribution())
            && ledgers.sessions_with_text.as_ref().is_none_or(|ids| ids.contains(&session.id));
        let has_other_runs = selection.kept_sessions.contains(&session.id);
        let is_concerned = is_match || (last_run_time.is_some() && !has_other_runs);
        if !is_in_period || !is_concerned {
            continue;
        }
        if has_other_runs {
            sessions.insert(session.id.as_str(), SessionFate::HasOtherRuns);
        } else if session.ended_at.is_none() && !options.assumes_no_open_runs {
            sessions.insert(session.id.as_str(), SessionFate::MayBeOpen);
        } else if options.is_erasure || last_time < Some(retention_limit) {
            sessions.insert(session.id.as_str(), SessionFate::Removed);
        } else {
            young_count += u64::from(is_match);
        }
    }
    match young_count {
        0 => Ok(sessions),
        count => Err(refuse_young(&format_count_with(count, "matching session is", "matching sessions are"))),
    }
}

/// Definitions name no actor, so only retention expires them. The latest always stays, since a running recorder
/// refers to it and does not record it again.
fn find_expiry_times(log: &SessionLog, options: &PruneOptions<'_>) -> HashMap<DefinitionKey, Timestamp> {
    let filter = options.filter;
    let Some(until) = filter.until.filter(|_| matches!(filter.list_criteria()[..], ["until"] | ["until", "server"]))
    else {
        return HashMap::default();
    };
    // An open session may still use what it listed before another session recorded a change.
    let open = log.sessions().iter().filter(|session| session.ended_at.is_none() && !options.assumes_no_open_runs);
    let end = open.filter_map(|session| session.started_at).fold(until.min(options.get_retention_limit()), Ord::min);
    let matching = log.definitions().iter().filter(|history| {
        filter.matches_attribution(&Attribution { server: history.server.as_deref(), ..Attribution::default() })
    });
    let expiry_times = matching.filter_map(|history| {
        let current = history.versions.iter().rfind(|version| version.timestamp < end)?;
        Some(((history.server.clone(), history.kind, history.name.clone()), current.timestamp))
    });
    expiry_times.collect()
}
