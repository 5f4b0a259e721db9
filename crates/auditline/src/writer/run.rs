//! One tool call, from its `started` event to its terminal event.

use std::fmt::{Display, Write};
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::clock::{Clock, ClockReading};
use super::error::WriteError;
use super::input::{Call, Ending, Verdict};
use super::objects::{self, StoredObject};
use super::policy::RedactionPolicy;
use super::redaction_log::RedactionLog;
use super::sanitize::{SanitizedCall, Sanitizer, Target};
use super::tree::{AppendedLine, PendingSync, Syncing, Tree};
use super::truncate;
use crate::json::{Json, Number, Text};
use crate::layout::{OBJECT_SUFFIX, OBJECTS_DIR, SECURITY_LEDGER, SNAPSHOT_LEDGER};
use crate::record::extra::Extra;
use crate::record::{
    Artifacts, Decision, Outcome, Output, SecurityEvent, SecurityFinding, Snapshot, Source, Start, Started, Terminal,
    ToolError, V1,
};
use crate::{RunId, SecurityId};

/// The limits of a minimal terminal event: the size of each error string or custom field, and the number of custom
/// fields.
const MINIMAL_FIELD_BYTES: usize = 128;
const MINIMAL_EXTRA_COUNT: usize = 16;
/// A terminal event up to this size is held whole, even beyond the limit on held events.
const MAX_SMALL_EVENT_BYTES: usize = 1024;

/// The state that a writer shares with its runs.
#[derive(Clone)]
pub(super) struct Context {
    pub tree: Arc<Tree>,
    pub clock: Clock,
    pub policy: Arc<RedactionPolicy>,
}

/// A tool call that has started. If it is dropped before `finish`, as in a panic or a cancelled future, it ends
/// as `failed`.
#[must_use = "a run that is dropped ends as `failed`"]
pub struct Run {
    context: Context,
    id: RunId,
    start: ClockReading,
    /// When `started` or the latest decision was written. The run cannot have ended earlier.
    latest_record: ClockReading,
    tool: Text<'static>,
    ledger: String,
    sanitizer: Sanitizer,
    /// What [`Run::redact_field`] has removed from the fields of the terminal event.
    terminal_log: RedactionLog,
    /// The lines that [`Run::sync`] has not yet synced.
    unsynced_lines: Vec<AppendedLine>,
    security_ids: Vec<SecurityId>,
    decision_count: u64,
    block_state: BlockState,
    snapshot: Option<StoredObject>,
    is_open: bool,
}

/// A terminal event that is not written yet.
pub(super) struct TerminalLine {
    pub text: String,
    /// What is held in its place when the held events are at their limit.
    minimal_text: Option<String>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum BlockState {
    None,
    /// The call did not run, but there is no security record, so `blocked` and `executed: false` would be
    /// inconsistent.
    Unrecorded,
    Recorded,
}

impl Run {
    pub(super) fn start(context: &Context, call: Call<'_>) -> Result<Self, WriteError> {
        let (run, line) = Self::prepare_start(context, call)?;
        let appended_line = run.append_event(&line)?;
        run.complete_start(appended_line)
    }

    /// Returns the run and its `started` event. The run is not open, so dropping it writes nothing.
    pub(super) fn prepare_start(context: &Context, call: Call<'_>) -> Result<(Self, String), WriteError> {
        let start = context.clock.read();
        let timestamp = start.timestamp;
        let suffix = getrandom::u64()
            .map_err(io::Error::other)
            .map_err(WriteError::wrap("generate a run id for", &context.tree.root))?;
        let log = &mut RedactionLog::default();
        let (sanitizer, SanitizedCall { input, client, extra }) =
            Sanitizer::for_call(&call, Arc::clone(&context.policy), log);
        let tool = truncate::truncate_tool_name(call.tool);
        let source_reference = match call.source_reference {
            Some(reference) => {
                // A rule for the key of an argument also applies to a reference that repeats its value.
                let mut arguments = call.arguments.iter().flat_map(Json::members);
                let repeated = arguments.find(|(_, value)| value.as_text().is_some_and(|value| value == reference));
                let sanitized = repeated.and_then(|(key, _)| input.get(&key.decode())?.into_text());
                sanitizer.sanitize_reference(sanitized.unwrap_or(reference), log)
            }
            None => sanitizer.find_source_reference(&input, &tool, log),
        };
        let mut sanitize_label = |label, pointer| sanitizer.sanitize_string(label, pointer, Target::Label, log);
        let mut started = Started {
            schema_version: V1,
            run_id: RunId::new(timestamp, suffix),
            event: Start::Started,
            tool: tool.borrowed(),
            timestamp,
            interface: if call.interface == "mcp" {
                call.interface
            } else {
                sanitize_label(call.interface, "/interface")
            },
            source_reference,
            input,
            client,
            protocol_version: call.protocol_version.map(|version| sanitize_label(version, "/protocol_version")),
            request_id: call.request_id.map(|id| sanitize_label(id, "/request_id")),
            source: extra,
        };
        let session_id = call.session_id.map(|id| ("session_id", format_quoted(id)));
        let digest = call.definition_sha256.map(|digest| ("definition_sha256", format_quoted(digest)));
        for (key, value) in session_id.into_iter().chain(digest) {
            started.source.set_unknown_member(&[], key, Some(&Json::from_valid(value)));
        }
        log.write_fields(&mut started.source);
        let ledger = context.tree.select_ledger(&tool.decode())?;
        let line = truncate::build_line(|output| started.write(output));
        let run = Self {
            context: context.clone(),
            id: started.run_id,
            start,
            latest_record: start,
            tool,
            ledger,
            sanitizer,
            terminal_log: RedactionLog::default(),
            unsynced_lines: Vec::new(),
            security_ids: Vec::new(),
            decision_count: 0,
            block_state: BlockState::None,
            snapshot: None,
            is_open: false,
        };
        Ok((run, line))
    }

    /// Opens the run, whose `started` event is `appended_line`.
    pub(super) fn complete_start(mut self, appended_line: AppendedLine) -> Result<Self, WriteError> {
        self.is_open = true;
        match self.sync_if_required(appended_line) {
            Ok(()) => Ok(self),
            Err(error) => Err(self.abort(error)),
        }
    }

    pub(super) fn append_event(&self, line: &str) -> Result<AppendedLine, WriteError> {
        self.context.tree.append(&self.ledger, line)
    }

    /// Returns the run's tree, and the path of its ledger relative to the root.
    pub(super) fn get_ledger(&self) -> (&Arc<Tree>, &str) {
        (&self.context.tree, &self.ledger)
    }

    /// The id in the run's records.
    pub fn id(&self) -> RunId {
        self.id
    }

    /// Whether a guard has blocked the call.
    pub fn is_blocked(&self) -> bool {
        self.block_state != BlockState::None
    }

    /// Returns `text` with its own secrets and those of the run's arguments redacted.
    ///
    /// The writer redacts all of its input. Call this only before truncating a string, because a partial secret
    /// is not detected.
    pub fn redact(&self, text: &Text<'_>) -> Text<'static> {
        self.sanitizer.sanitize_string(text.borrowed(), "", Target::Message, &mut RedactionLog::default()).into_owned()
    }

    /// Like [`redact`](Self::redact), for the text that the terminal event will have at the JSON Pointer `pointer`.
    /// The event's `redactions` lists what the last call with each `pointer` removed.
    pub fn redact_field(&mut self, pointer: &str, text: &Text<'_>) -> Text<'static> {
        self.terminal_log.remove_entries(pointer);
        self.sanitizer.sanitize_string(text.borrowed(), pointer, Target::Message, &mut self.terminal_log).into_owned()
    }

    /// Records a guard's decision. The run stays open, even if it is now blocked.
    pub fn security(&mut self, verdict: Verdict<'_>) -> Result<SecurityId, WriteError> {
        self.decision_count += 1;
        self.latest_record = self.context.clock.read();
        let id = SecurityId::new(self.id, self.decision_count);
        let is_blocking = verdict.decision == Decision::Blocked;
        let log = &mut RedactionLog::default();
        let mut sanitize = |text, pointer: &str, target| self.sanitizer.sanitize_string(text, pointer, target, log);
        let findings = verdict.findings.into_iter().enumerate().map(|(index, finding)| {
            let [kind, rule_id] = [("type", finding.kind), ("rule_id", finding.rule_id)]
                .map(|(key, label)| Some(sanitize(label?, &format!("/findings/{index}/{key}"), Target::Label)));
            SecurityFinding { line: finding.line, kind, rule_id, source: Source::default() }
        });
        let findings = findings.collect();
        let mut event = SecurityEvent {
            schema_version: V1,
            security_event_id: id.clone(),
            run_id: self.id,
            timestamp: self.latest_record.timestamp,
            tool: self.tool.borrowed(),
            decision: verdict.decision,
            stage: sanitize(verdict.stage, "/stage", Target::Label),
            risk_type: sanitize(verdict.risk_type, "/risk_type", Target::Label),
            executed: verdict.executed,
            findings,
            source_path: verdict.source_path.map(|path| sanitize(path, "/source_path", Target::Reference)),
            source_sha256: verdict.source_sha256,
            source: self.sanitizer.sanitize_extra(&verdict.extra, SecurityEvent::KEYS, log),
        };
        log.write_fields(&mut event.source);
        let appended = self.context.tree.append(SECURITY_LEDGER, &truncate::build_line(|output| event.write(output)));
        if is_blocking {
            self.block_state =
                self.block_state.max(if appended.is_ok() { BlockState::Recorded } else { BlockState::Unrecorded });
        }
        let appended_line = appended?;
        self.security_ids.push(id.clone());
        self.sync_if_required(appended_line).map(|()| id)
    }

    /// Stores the exact bytes of the run's source file. A run has at most one snapshot, and stays open if this
    /// fails.
    pub fn snapshot(&mut self, source: impl AsRef<Path>) -> Result<StoredObject, WriteError> {
        let source = source.as_ref();
        let wrap_error = WriteError::wrap("snapshot", source);
        if self.snapshot.is_some() {
            return Err(wrap_error(io::Error::other("the run already has a snapshot")));
        }
        let original = std::path::absolute(source).map_err(wrap_error)?;
        let tree = &self.context.tree;
        let object = tree.cache.retry_on_descriptor_shortage(|| objects::store_object(tree, &original))?;
        let log = &mut RedactionLog::default();
        let mut sanitize_path = |path: &std::ffi::OsStr, pointer| {
            self.sanitizer.sanitize_string(path.to_string_lossy().into(), pointer, Target::Reference, log).into_owned()
        };
        let mut record = Snapshot {
            schema_version: V1,
            run_id: self.id,
            tool: self.tool.borrowed(),
            created_at: self.id.started_at(),
            original_path: sanitize_path(original.as_os_str(), "/original_path"),
            original_name: sanitize_path(original.file_name().unwrap_or_default(), "/original_name"),
            snapshot_path: self.format_object_path(&object),
            sha256: object.sha256,
            sha256_prefix: object.sha256.prefix(),
            size_bytes: object.size_bytes.into(),
            reused: object.reused,
            source: Source::default(),
        };
        log.write_fields(&mut record.source);
        let appended_line =
            self.context.tree.append(SNAPSHOT_LEDGER, &truncate::build_line(|output| record.write(output)))?;
        self.snapshot = Some(object.clone());
        self.sync_if_required(appended_line).map(|()| object)
    }

    /// Blocks until the run's records are synced. Use it with [`Syncing::OnRequest`].
    ///
    /// One sync covers the entire file, so start many runs first and then call this on each.
    pub fn sync(&mut self) -> Result<(), WriteError> {
        self.unsynced_lines.iter().try_for_each(AppendedLine::sync)?;
        self.unsynced_lines.clear();
        Ok(())
    }

    /// Like [`sync`](Self::sync), but leaves the waiting to the result, which does not borrow the run.
    pub fn defer_sync(&mut self) -> PendingSync {
        PendingSync(std::mem::take(&mut self.unsynced_lines))
    }

    /// Writes the terminal event. If the write fails, this returns the error, and the writer holds the event for a
    /// later attempt: see [`Writer::retry_held_events`](crate::Writer::retry_held_events).
    pub fn finish(mut self, ending: Ending<'_>) -> Result<(), WriteError> {
        self.write_terminal_event(ending)
    }

    /// Like [`finish`](Self::finish), and returns the run's unsynced records. Use it with [`Syncing::OnRequest`].
    pub fn finish_deferring_sync(mut self, ending: Ending<'_>) -> Result<PendingSync, WriteError> {
        self.write_terminal_event(ending).map(|()| self.defer_sync())
    }

    /// Ends the run as `failed` because its `started` event could not be synced, and returns `error`. The tool
    /// must not run.
    pub fn abort(mut self, error: WriteError) -> WriteError {
        self.block_state = self.block_state.max(BlockState::Unrecorded);
        self.write_terminal_event(Ending::raised("AuditError", error.to_string())).ok();
        error
    }

    fn sync_if_required(&mut self, appended_line: AppendedLine) -> Result<(), WriteError> {
        let result = self.context.tree.sync_if_required(&appended_line);
        if self.context.tree.syncing == Syncing::OnRequest {
            self.unsynced_lines.push(appended_line);
        }
        result
    }

    fn write_terminal_event(&mut self, ending: Ending<'_>) -> Result<(), WriteError> {
        let line = self.build_terminal_line(ending);
        let result = self.append_event(&line.text);
        self.complete_finish(line, result)
    }

    /// Syncs or holds the terminal event `line`, according to the `result` of appending it.
    pub(super) fn complete_finish(
        &mut self,
        line: TerminalLine,
        result: Result<AppendedLine, WriteError>,
    ) -> Result<(), WriteError> {
        let held_events = &self.context.tree.held_events;
        let appended_line = result.inspect_err(|_| held_events.push(&self.ledger, line.text, line.minimal_text))?;
        self.sync_if_required(appended_line)
    }

    /// Closes the run. The caller must append the result, and call `complete_finish`.
    pub(super) fn build_terminal_line(&mut self, ending: Ending<'_>) -> TerminalLine {
        self.is_open = false;
        let now = self.context.clock.read();
        let elapsed_since_end = ending.elapsed_since_end.min(now.duration_since(self.latest_record));
        let (timestamp, micros) = now.compute_end(self.start, elapsed_since_end);
        let log = &mut std::mem::take(&mut self.terminal_log);
        if ending.error.is_none() {
            log.remove_entries("/error/message");
        }
        let mut terminal = Terminal {
            schema_version: V1,
            run_id: self.id,
            event: match self.block_state {
                BlockState::None => ending.outcome,
                BlockState::Unrecorded => Outcome::Failed,
                BlockState::Recorded => Outcome::Blocked,
            },
            tool: self.tool.borrowed(),
            timestamp,
            duration_ms: Number::from_valid(format!("{}.{:03}", micros / 1000, micros % 1000)),
            artifacts: self.build_artifacts(ending.artifacts.map(|it| self.sanitizer.sanitize_artifacts(&it, log))),
            output: ending.is_error.map(|is_error| Output::new().with_is_error(Some(is_error))),
            error: ending.error.map(|(kind, message)| {
                ToolError::new(
                    self.sanitizer.sanitize_string(kind, "/error/type", Target::Label, log),
                    self.sanitizer.sanitize_string(message, "/error/message", Target::Message, log),
                )
            }),
            security_event_ids: Some(std::mem::take(&mut self.security_ids)).filter(|ids| !ids.is_empty()),
            executed: (self.block_state != BlockState::Unrecorded).then_some(self.block_state == BlockState::None),
            source: self.sanitizer.sanitize_extra(&ending.extra, Terminal::KEYS, log),
        };
        log.write_fields(&mut terminal.source);
        let text = truncate::build_line(|output| terminal.write(output));
        let minimal_text =
            (text.len() > MAX_SMALL_EVENT_BYTES).then(|| self.build_minimal_line(terminal, ending.extra, text.len()));
        TerminalLine { text, minimal_text }
    }

    /// Returns `terminal` without `redactions`, the caller's artifacts and large custom fields, and with a truncated error.
    /// `truncated_from_bytes` marks the event, and holds `full_bytes`.
    fn build_minimal_line(&self, terminal: Terminal<'_>, mut extra: Extra<'_>, full_bytes: usize) -> String {
        extra.retain(|(key, value)| key.len() + value.as_str().len() <= MINIMAL_FIELD_BYTES);
        extra.truncate(MINIMAL_EXTRA_COUNT);
        extra.push(("truncated_from_bytes", Json::from_valid(full_bytes.to_string())));
        let shorten = |text| truncate::truncate_string(text, MINIMAL_FIELD_BYTES);
        let minimal = Terminal {
            artifacts: self.build_artifacts(None),
            error: terminal.error.map(|error| ToolError::new(shorten(error.kind), shorten(error.message))),
            source: self.sanitizer.sanitize_extra(&extra, Terminal::KEYS, &mut RedactionLog::default()),
            ..terminal
        };
        truncate::build_line(|output| minimal.write(output))
    }

    fn build_artifacts(&self, provided: Option<Artifacts<'static>>) -> Option<Artifacts<'static>> {
        let Some(object) = &self.snapshot else { return provided };
        Some(Artifacts {
            snapshot_path: Some(self.format_object_path(object)),
            snapshot_sha256: Some(object.sha256),
            snapshot_reused: Some(object.reused),
            ..provided.unwrap_or_default()
        })
    }

    /// Uses `/` on every platform, as the format requires.
    fn format_object_path(&self, object: &StoredObject) -> Text<'static> {
        format!("{}/{OBJECTS_DIR}/{}{OBJECT_SUFFIX}", self.context.tree.root.display(), object.sha256).into()
    }
}

/// Returns an id or a digest as a JSON string, with one allocation.
fn format_quoted(value: impl Display) -> String {
    let mut quoted = String::with_capacity(66);
    write!(quoted, "\"{value}\"").expect("writing to a `String` cannot fail");
    quoted
}

impl Drop for Run {
    fn drop(&mut self) {
        if self.is_open {
            let (kind, message) = match std::thread::panicking() {
                true => ("Panic", "the tool panicked"),
                false => ("Abandoned", "the call was dropped before it finished"),
            };
            self.write_terminal_event(Ending::raised(kind, message)).ok();
        }
    }
}

impl std::fmt::Debug for Run {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Run").field("id", &self.id).field("tool", &self.tool).finish_non_exhaustive()
    }
}
