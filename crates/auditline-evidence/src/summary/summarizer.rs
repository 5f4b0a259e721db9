//! Computes the summaries of a record.

use auditline::json::{Json, Text};
use auditline::read::Parser;
use auditline::record::{Artifacts, Outcome, SecurityEvent, Snapshot, Source, Started, Terminal};
use auditline::{Digest, Record, RunId, Timestamp, layout};

use super::labels::{Interner, LabelDetail};
use super::names::{NameIds, NameInterner};
use super::stata;
use super::types::*;
use crate::attribution::Attribute;
use crate::status::Status;

/// Which checkpoints and spans get a summary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DebugDetail {
    /// Only those that affect a run's outcome.
    #[default]
    Failures,
    /// Also at least one of each run.
    Presence,
    /// All of them.
    All,
}

pub(crate) struct Summarizer<'a> {
    interner: Interner<'a>,
    /// `None` unless names are collected.
    names: Option<NameInterner<'a>>,
    summaries: Vec<RecordSummary>,
}

impl<'a> Summarizer<'a> {
    pub fn new(interner: Interner<'a>, names: Option<NameInterner<'a>>) -> Self {
        Self { interner, names, summaries: Vec::new() }
    }

    /// Returns the summaries of `record`, the last result of `parser`. The first stands for the record itself.
    pub fn summarize(&mut self, record: &Record<'_>, parser: &Parser) -> &[RecordSummary] {
        self.summaries.clear();
        match record {
            Record::Started(started) => {
                self.add_started(started);
                if self.names.is_some() {
                    let keys = [Attribute::Actor, Attribute::Server, Attribute::Session].map(Attribute::key);
                    let [actor, server, session_id] = parser.get_unknown_fields(record, keys);
                    self.add_names(
                        record,
                        [actor.as_ref(), server.as_ref(), started.client.as_deref(), session_id.as_ref()],
                    );
                }
            }
            Record::Terminal(terminal) => {
                let [result_type, response, server] =
                    parser.get_unknown_fields(record, ["result_type", "response", Attribute::Server.key()]);
                self.add_terminal(terminal, result_type.and_then(Json::into_text), response.is_some());
                self.add_names(record, [None, server.as_ref(), None, None]);
            }
            Record::Security(event) => self.add_decision(event),
            Record::Snapshot(snapshot) => self.add_snapshot(snapshot),
            Record::Checkpoint(checkpoint) => {
                let is_stata_failure = stata::is_execution_failure(checkpoint);
                self.summaries.push(RecordSummary::Checkpoint(CheckpointSummary { is_stata_failure }));
            }
            Record::Span(_) => self.summaries.push(RecordSummary::Span),
        }
        &self.summaries
    }

    /// `members` has the value of the key of each of [`Attribute::ALL`].
    #[inline]
    fn add_names(&mut self, event: &Record<'_>, members: [Option<&Json<'_>>; Attribute::ALL.len()]) {
        let Some(names) = self.names.as_mut().filter(|_| members.iter().any(Option::is_some)) else { return };
        let ids = Attribute::ALL.map(|attribute| names.intern(attribute, members[attribute as usize]?, event));
        if ids.iter().any(Option::is_some) {
            self.summaries.push(RecordSummary::Names(NameIds::new(ids)));
        }
    }

    fn add_started(&mut self, started: &Started<'_>) {
        let id_time = started.run_id.started_at();
        self.summaries.push(RecordSummary::Started(StartedSummary {
            time: started.timestamp,
            label: self.interner.intern_tool(&started.tool),
            is_mcp: started.interface == "mcp",
            matches_id_time: is_same_time(started.timestamp, id_time, &started.source, "timestamp"),
        }));
    }

    fn add_terminal(&mut self, terminal: &Terminal<'_>, result_type: Option<Text<'_>>, has_response: bool) {
        let label = match &terminal.error {
            Some(error) => self.interner.intern(&terminal.tool, LabelDetail::ErrorType(&error.kind)),
            None => self.interner.intern_tool(&terminal.tool),
        };
        let (duration_ms, conflict) = (terminal.duration_ms.to_f64(), find_conflict(terminal));
        let status = derive_status(terminal, conflict, result_type);
        let summary = TerminalSummary { duration_ms, label, event: terminal.event, status, conflict };
        self.summaries.push(RecordSummary::Terminal(summary));
        for id in terminal.security_event_ids.iter().flatten() {
            self.summaries.push(RecordSummary::Link(SecurityKey::new(id, terminal.run_id)));
        }
        match terminal.artifacts.as_ref().and_then(find_claim) {
            Some(claim) => self.summaries.push(RecordSummary::SnapshotClaim(claim)),
            None if has_response && terminal.tool == stata::DO_TOOL => {
                self.summaries.push(RecordSummary::RecordedByProxy);
            }
            None => {}
        }
        // The names of the exception in asyncio and in Trio.
        if terminal.event != Outcome::Completed && has_error_type(terminal, &["CancelledError", "Cancelled"]) {
            self.summaries.push(RecordSummary::Cancellation(terminal.timestamp));
        }

        let elapsed = get_seconds_since_start(terminal.run_id, terminal.timestamp);
        let start = terminal.run_id.started_at();
        if duration_ms < 0.0 {
            // The duration is the fault, and comparing it would report it again.
        } else if elapsed < 0.0 && !is_same_time(terminal.timestamp, start, &terminal.source, "timestamp") {
            self.add_skew(SkewKind::TerminalBeforeStart, elapsed);
        } else if (duration_ms / 1e3 - elapsed).abs() > 1.0 + elapsed / 100.0 {
            self.add_skew(SkewKind::Duration, elapsed);
        }
    }

    fn add_decision(&mut self, event: &SecurityEvent<'_>) {
        let key = SecurityKey::new(&event.security_event_id, event.run_id);
        let detail = LabelDetail::Decision { stage: &event.stage, risk_type: &event.risk_type };
        let label = self.interner.intern(&event.tool, detail);
        self.summaries.push(RecordSummary::Decision(DecisionSummary { key, label, decision: event.decision }));
        self.summaries.push(RecordSummary::DecisionTime(event.timestamp));
        // A timestamp without a fraction may be up to a second early.
        let elapsed = get_seconds_since_start(event.run_id, event.timestamp);
        if elapsed <= -1.0 && !key.is_foreign() {
            self.add_skew(SkewKind::DecisionBeforeStart, elapsed);
        }
    }

    fn add_snapshot(&mut self, snapshot: &Snapshot<'_>) {
        let conflict = if snapshot.sha256_prefix != snapshot.sha256.prefix() {
            Some(SnapshotConflict::Prefix)
        } else {
            (parse_object_path(&snapshot.snapshot_path) != Some(snapshot.sha256)).then_some(SnapshotConflict::Path)
        };
        let (digest, label) = (snapshot.sha256.into(), self.interner.intern_tool(&snapshot.tool));
        let summary = SnapshotSummary { digest, label, is_reused: snapshot.reused, conflict };
        self.summaries.push(RecordSummary::Snapshot(summary));
        if !is_same_time(snapshot.created_at, snapshot.run_id.started_at(), &snapshot.source, "created_at") {
            self.add_skew(SkewKind::SnapshotTime, get_seconds_since_start(snapshot.run_id, snapshot.created_at));
        }
    }

    #[cold]
    fn add_skew(&mut self, kind: SkewKind, elapsed: f64) {
        self.summaries.push(RecordSummary::Skew(Skew { seconds: elapsed.abs(), kind }));
    }
}

fn find_conflict(terminal: &Terminal<'_>) -> Option<TerminalConflict> {
    let is_error = terminal.output.as_ref().and_then(|output| output.is_error);
    let has_links = terminal.security_event_ids.as_ref().is_some_and(|ids| !ids.is_empty());
    Some(match (terminal.event, terminal.executed) {
        (Outcome::Blocked, Some(true)) => TerminalConflict::BlockedButExecuted,
        (Outcome::Blocked, _) if !has_links => TerminalConflict::BlockedWithoutLink,
        (Outcome::Blocked, None) => TerminalConflict::BlockedWithoutExecuted,
        (Outcome::Completed, Some(false)) => TerminalConflict::CompletedButNotExecuted,
        (Outcome::Completed, _) if is_error == Some(true) => TerminalConflict::CompletedWithErrorResult,
        (Outcome::Completed, _) if terminal.error.is_some() => TerminalConflict::CompletedWithError,
        (Outcome::Blocked | Outcome::Completed, _) => return None,
        // A failed run with decisions is compared with those.
        (Outcome::Failed, _) if has_links => return None,
        (Outcome::Failed, Some(false)) => TerminalConflict::FailedButNotExecuted,
        _ if is_error == Some(false) && terminal.error.is_none() => TerminalConflict::FailedWithoutError,
        _ => return None,
    })
}

/// A `completed` event that its own fields contradict is not a success.
fn derive_status(terminal: &Terminal<'_>, conflict: Option<TerminalConflict>, result_type: Option<Text<'_>>) -> Status {
    match (terminal.event, conflict) {
        (Outcome::Completed, None) => match result_type {
            Some(result_type) if result_type == "input_required" => Status::InputRequired,
            Some(result_type) if result_type != "complete" => Status::Unknown,
            _ => Status::Completed,
        },
        (Outcome::Failed, _) if has_error_type(terminal, &["OutcomeUnknown"]) => Status::Unknown,
        (Outcome::Blocked, _) | (_, Some(TerminalConflict::CompletedButNotExecuted)) => Status::Blocked,
        (Outcome::Completed | Outcome::Failed, _) => Status::Failed,
        (Outcome::Interrupted, _) => Status::Interrupted,
        (Outcome::Timeout, _) => Status::Timeout,
    }
}

fn has_error_type(terminal: &Terminal<'_>, names: &[&str]) -> bool {
    terminal.error.as_ref().is_some_and(|error| names.iter().any(|&name| error.kind == name))
}

fn find_claim(artifacts: &Artifacts<'_>) -> Option<SnapshotClaim> {
    let path_digest = artifacts.snapshot_path.as_ref().map(parse_object_path);
    let digest = artifacts.snapshot_sha256.or(path_digest.flatten())?;
    let has_path_conflict = path_digest.is_some_and(|path_digest| path_digest != Some(digest));
    Some(SnapshotClaim { digest: digest.into(), is_reused: artifacts.snapshot_reused, has_path_conflict })
}

/// Returns the digest in a path that ends in `objects/<sha256>.do`, with either kind of separator.
fn parse_object_path(path: &Text<'_>) -> Option<Digest> {
    let path = path.decode();
    let stem = path.strip_suffix(layout::OBJECT_SUFFIX)?;
    let (directory, digest) = stem.split_at_checked(stem.len().checked_sub(2 * size_of::<Digest>())?)?;
    directory.strip_suffix(['/', '\\'])?.ends_with("objects").then(|| digest.parse().ok())?
}

fn get_seconds_since_start(run_id: RunId, time: Timestamp) -> f64 {
    (time.unix_micros() - run_id.started_at().unix_micros()) as f64 / 1e6
}

/// Whether `written`, the value of `key` in `record`, equals `exact` to as many decimals as it has.
fn is_same_time(written: Timestamp, exact: Timestamp, record: &Source<'_>, key: &str) -> bool {
    written == exact || {
        let record = record.as_json();
        let spelling = record.get(key).and_then(|value| value.into_text()).unwrap_or_default().into_decoded();
        let fraction = spelling.split_once(['.', ',']).map_or("", |(_, fraction)| fraction);
        let decimals = fraction.bytes().take_while(u8::is_ascii_digit).take(6).count();
        written.unix_micros().abs_diff(exact.unix_micros()) < 10_u64.pow(6 - decimals as u32)
    }
}
