//! Reads the session ledgers of all trees.

use std::io;

use auditline::json::Text;
use auditline::redact;
use auditline_util::format_count_with;
use foldhash::HashSet;
use schemars::JsonSchema;
use serde::Serialize;

use super::definitions::{DefinitionChange, DefinitionHistory, is_in_period};
use super::history_builder::HistoryBuilder;
use super::origins::assign_origins;
use super::records::{SessionLineError, SessionRecord, visit_session_lines};
use super::sessions::{Session, SessionJoiner};
use crate::compression::DecompressionError;
use crate::discovery::{Evidence, SkipReason};
use crate::error::Error;
use crate::location::{Location, Unread};
use crate::removal::is_zero;
use crate::scan::InvalidLines;
use crate::selection::Filter;

/// The sessions and definitions of some evidence. A record that several files hold counts once.
#[derive(Clone, Debug, Default)]
pub struct SessionLog {
    sessions: Vec<Session>,
    definitions: Vec<DefinitionHistory>,
    limits: SessionLimits,
}

/// What was read in `session/`, and what could not be used.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct SessionLimits {
    /// The files that were read.
    pub files: u64,
    /// Their non-blank lines.
    pub lines: u64,
    /// Lines that hold no valid record.
    pub damaged_lines: u64,
    /// Lines that are not version 1, and so are not interpreted.
    pub unsupported_lines: u64,
    /// Files that were not read, or not to their end.
    pub unread_files: u64,
    /// Sessions that `prune` has removed, by its records.
    pub removed_sessions: u64,
    /// Records of definitions that it has removed.
    pub removed_definitions: u64,
    /// Definitions whose redacted parts were recorded under different keys, so that a change there may not show.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub uncompared_definitions: u64,
    /// The first 20 lines and files that could not be read.
    pub unread: Vec<Unread>,
}

impl SessionLog {
    /// Reads and redacts the records. Evidence without any gives an empty log. Damage is not an error, but a read
    /// that the operating system refuses is. The records of a stream are included only after a scan of the runs.
    pub fn read(evidence: &Evidence) -> Result<Self, Error> {
        Self::read_with(evidence, |text| redact::text(&text.decode()).into_owned())
    }

    /// Like [`read`](Self::read), but keeps any secret in a name or an id. The caller must not output those.
    pub fn read_unredacted(evidence: &Evidence) -> Result<Self, Error> {
        Self::read_with(evidence, |text| text.decode().into_owned())
    }

    fn read_with(evidence: &Evidence, to_output: fn(&Text<'_>) -> String) -> Result<Self, Error> {
        let (mut sessions, mut definitions) = (SessionJoiner::default(), HistoryBuilder::default());
        let mut limits = SessionLimits::default();
        for tree in &evidence.trees {
            let root = (evidence.trees.len() > 1 && tree.is_root).then(|| tree.path.to_string_lossy());
            let locate = |name| Location { root: root.clone(), file: redact::text(name), line: None }.into_owned();
            for (_, removal) in tree.read_removals()? {
                limits.removed_sessions = limits.removed_sessions.saturating_add(removal.sessions);
                limits.removed_definitions = limits.removed_definitions.saturating_add(removal.definitions);
            }
            for entry in &tree.skipped_session_entries {
                if let SkipReason::Unreadable(cause) = &entry.reason {
                    return Err(Error::unreadable(tree.path.join(&entry.name), io::Error::other(cause.clone())));
                }
                limits.add_unread_file(locate(&entry.name), &entry.reason);
            }
            for file in tree.list_session_files() {
                let file_location = locate(&file.name);
                limits.files += 1;
                let result = visit_session_lines(file, true, |line| {
                    let location = Location { line: Some(line.number), ..file_location.clone() };
                    limits.lines += 1;
                    match &line.record {
                        Ok(SessionRecord::Event(event)) => sessions.add_event(event, location, to_output),
                        Ok(SessionRecord::Definition(record)) => {
                            sessions.add_definition(record, to_output);
                            definitions.add_record(record, location, to_output);
                        }
                        Err(error) => limits.add_invalid_line(location, error),
                    }
                });
                if let Err(error) = result {
                    match DecompressionError::downcast(&error) {
                        Some(cause) => limits.add_unread_file(file_location, cause),
                        None => return Err(Error::unreadable(&file.path, error)),
                    }
                }
            }
        }
        let (sessions, mut definitions) = (sessions.finish(), definitions.finish());
        limits.uncompared_definitions = definitions.iter().filter(|it| it.has_uncompared_parts).count() as u64;
        assign_origins(&mut definitions, &sessions);
        Ok(Self { sessions, definitions, limits })
    }

    /// The sessions that have a start or an end record, ordered by their first time.
    pub fn sessions(&self) -> &[Session] {
        &self.sessions
    }

    /// The history of each tool and prompt, ordered by server, kind and name.
    pub fn definitions(&self) -> &[DefinitionHistory] {
        &self.definitions
    }

    /// Each changed or added definition, in time order. A server's first listing is no change.
    pub fn definition_changes(&self) -> Vec<DefinitionChange<'_>> {
        let mut changes: Vec<_> = self.definitions.iter().flat_map(DefinitionHistory::list_changes).collect();
        changes.sort_by_key(|change| change.current.timestamp);
        changes
    }

    /// The number of servers that match `filter` and whose first definition record is in its period.
    pub fn count_new_servers(&self, filter: &Filter) -> usize {
        let is_match =
            |it: &&DefinitionHistory| is_in_period(it.server_first_seen_at, filter) && it.matches_names(filter);
        self.definitions.iter().filter(is_match).map(|history| &history.server).collect::<HashSet<_>>().len()
    }

    pub fn limits(&self) -> &SessionLimits {
        &self.limits
    }
}

impl SessionLimits {
    /// A sentence for each count of defects or removals that is not zero.
    pub fn statements(&self) -> Vec<String> {
        let counts = [
            (self.damaged_lines, "damaged session record is left out", "damaged session records are left out"),
            (
                self.unsupported_lines,
                "session record is not version 1 and is left out",
                "session records are not version 1 and are left out",
            ),
            (self.unread_files, "session ledger was not read in full", "session ledgers were not read in full"),
            (
                self.removed_sessions,
                "session was removed by `auditline prune`",
                "sessions were removed by `auditline prune`",
            ),
            (
                self.removed_definitions,
                "definition was removed by `auditline prune`",
                "definitions were removed by `auditline prune`",
            ),
            (
                self.uncompared_definitions,
                "definition was recorded under different keys, so a change in its redacted parts may not show",
                "definitions were recorded under different keys, so a change in their redacted parts may not show",
            ),
        ];
        let counts = counts.into_iter().filter(|&(count, ..)| count > 0);
        counts.map(|(count, singular, plural)| format_count_with(count, singular, plural)).collect()
    }

    fn add_unread_file(&mut self, location: Location<'static>, cause: &impl ToString) {
        self.unread_files += 1;
        self.list_unread(location, cause);
    }

    fn add_invalid_line(&mut self, location: Location<'static>, error: &SessionLineError) {
        let is_unsupported = matches!(error, SessionLineError::Unsupported(_));
        *if is_unsupported { &mut self.unsupported_lines } else { &mut self.damaged_lines } += 1;
        self.list_unread(location, error);
    }

    fn list_unread(&mut self, location: Location<'static>, cause: &impl ToString) {
        if self.unread.len() < InvalidLines::MAX_LISTED {
            self.unread.push(Unread { location, cause: cause.to_string() });
        }
    }
}
