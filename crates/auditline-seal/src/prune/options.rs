use std::path::Path;

use auditline::{Timestamp, redact};
use auditline_evidence::removal::Removal;
use auditline_evidence::selection::TextMatcher;
use auditline_evidence::{Filter, parse_time};

use crate::error::Error;
use crate::format::SigningKey;

const MAX_REASON_BYTES: usize = 1000;

#[derive(Clone, Copy)]
pub struct PruneOptions<'a> {
    /// It must not match every run. Its text is searched for in secrets too.
    pub filter: &'a Filter,
    pub reason: &'a str,
    /// Permits the removal of runs younger than six calendar months.
    pub is_erasure: bool,
    /// Asserts that the sessions that have no end record, and such runs of the last 24 hours, will never get one.
    pub assumes_no_open_runs: bool,
    /// Where the runs are saved first.
    pub archive: Option<&'a Path>,
    /// Required for a sealed tree. An unsealed tree, and the archive, are sealed with it.
    pub key: Option<&'a SigningKey>,
    pub now: Timestamp,
}

/// `subject` is a count with its noun and verb.
pub(super) fn refuse_young(subject: &str) -> Error {
    Error::Refused(format!(
        "{subject} younger than six calendar months; add --until 6mo to keep them, or --erasure if this is an erasure"
    ))
}

impl<'a> PruneOptions<'a> {
    pub fn new(filter: &'a Filter, reason: &'a str) -> Self {
        Self {
            filter,
            reason,
            is_erasure: false,
            assumes_no_open_runs: false,
            archive: None,
            key: None,
            now: Timestamp::now(),
        }
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        let refusal = if self.filter.list_criteria().is_empty() {
            "a filter is required, such as --until 6mo, --actor ID or --grep TEXT"
        } else if self.filter.grep.as_ref().is_some_and(|text| text.trim().is_empty()) {
            "the text of --grep is blank"
        } else if self.reason.trim().is_empty() || self.reason.len() > MAX_REASON_BYTES {
            "--reason needs a text of at most 1000 bytes"
        } else {
            return Ok(());
        };
        Err(Error::Refused(refusal.to_owned()))
    }

    /// The record of a removal with these options, before anything is counted.
    pub(super) fn create_empty_record(&self) -> Removal {
        Removal {
            removal_version: 1,
            timestamp: self.now,
            reason: self.sanitize_reason(),
            is_erasure: self.is_erasure,
            filters: self.filter.list_criteria().into_iter().map(str::to_owned).collect(),
            runs: 0,
            lines: 0,
            objects: 0,
            sessions: 0,
            definitions: 0,
            first_started_at: None,
            last_started_at: None,
            is_archived: self.archive.is_some(),
        }
    }

    /// The reason as it is recorded: without secrets, and without the text that selects the runs.
    fn sanitize_reason(&self) -> String {
        let reason = redact::text(self.reason.trim()).into_owned();
        self.filter
            .clone()
            .list_personal_values()
            .fold(reason, |reason, value| TextMatcher::new(value).replace_all(&reason, "[ERASED]"))
    }

    /// A run that started at or after this is too young for anything but an erasure.
    pub(super) fn get_retention_limit(&self) -> Timestamp {
        parse_time("6mo", self.now).unwrap_or(Timestamp::MIN)
    }

    /// Whether a run that started at `time`, and has no terminal event, may still be running.
    pub(super) fn may_be_open(&self, time: Timestamp) -> bool {
        !self.assumes_no_open_runs && time >= parse_time("24h", self.now).unwrap_or(Timestamp::MIN)
    }
}
