//! Derives the requests of one call from the records of its run.

use std::iter;

use auditline::json::{Json, MAX_DEPTH, Object, Text};
use auditline::record::{Decision, Outcome, SecurityEvent, Snapshot, Started, Terminal};
use auditline::{Kind, Record, Timestamp, redact};
use auditline_evidence::{LoadedRun, Location};

use super::objects::ObjectStore;
use super::pseudonyms::replace_leaks;
use super::skip::{MAX_RUN_BYTES, SkipReason};
use super::values::{Canaries, convert_key, convert_member, convert_text, convert_value, has_refusable_value};
use crate::verify::diff::has_lone_surrogate;
use crate::verify::record::SNAPSHOT_KEYS;
use crate::writer::protocol::Capability;
use crate::writer::scenario::events::{CallOutcome, GuardFinding, Step};
use crate::writer::scenario::value::{Member, Value, escape_placeholders};
use crate::writer::script::is_contained_tool_name;

/// The size that is charged for a record, at least. It keeps the number of steps under the limit of a case.
const MIN_RECORD_BYTES: usize = 1024;

/// The requests of one call, in order.
pub struct ReplayedCall {
    pub steps: Vec<TimedStep>,
    /// An upper bound on the length of any of its lines in a case.
    pub size: usize,
}

pub struct TimedStep {
    pub time: Timestamp,
    pub step: Step,
    pub may_be_refused: bool,
    /// The record that the step is derived from.
    pub origin: Location<'static>,
}

/// `run` is not yet redacted. No secret that the redactor finds in it is in the result.
pub fn derive_call(
    mut run: LoadedRun<'_>,
    objects: &ObjectStore<'_>,
    capabilities: &[Capability],
) -> Result<ReplayedCall, SkipReason> {
    let mut size = validate_run(&run, capabilities)?;
    let recorded_input = run.started().map(|started| started.input.clone()).unwrap_or_default();
    redact::records(&mut run.records, |line| &mut line.record);

    let mut steps: Vec<TimedStep> = Vec::new();
    for (index, line) in run.records.iter().enumerate() {
        let is_repeated = || run.records[..index].iter().any(|earlier| is_same_step(&earlier.record, &line.record));
        let (time, step) = match &line.record {
            Record::Security(decision) => (decision.timestamp, convert_decision(decision)),
            _ if is_repeated() => continue,
            Record::Started(started) => (started.timestamp, convert_start(started, &recorded_input)),
            Record::Terminal(terminal) => (terminal.timestamp, convert_terminal(terminal)),
            Record::Snapshot(snapshot) => {
                let bytes = objects.read_source(snapshot.sha256)?;
                size += 2 * bytes.len();
                // The record has only the run's start time. A guard examines a file before its snapshot is taken.
                let time = run.decisions().last().map_or(run.time, |decision| decision.timestamp);
                (time, Step::Snapshot { name: choose_file_name(snapshot), bytes })
            }
            _ => continue,
        };
        // A refused decision or snapshot would change the terminal event, which the model cannot predict.
        let may_be_refused =
            line.record.kind() == Kind::ToolEvent && has_refusable_value(&line.record.source().as_json());
        steps.push(TimedStep { time, step, may_be_refused, origin: line.location.clone().into_owned() });
    }
    steps.sort_by_key(|timed| matches!(timed.step, Step::Finish { .. }));
    if size > MAX_RUN_BYTES { Err(SkipReason::TooLarge) } else { Ok(ReplayedCall { steps, size }) }
}

fn is_same_step(first: &Record<'_>, second: &Record<'_>) -> bool {
    std::mem::discriminant(first) == std::mem::discriminant(second)
}

/// Returns the size of the records.
fn validate_run(run: &LoadedRun<'_>, capabilities: &[Capability]) -> Result<usize, SkipReason> {
    let started = run.started().ok_or(SkipReason::NoStart)?;
    let lines = || run.records.iter().map(|line| line.record.source().as_str());
    let size = lines().map(|line| (line.len() + 5 * line.matches("${").count()).max(MIN_RECORD_BYTES)).sum();
    // A golden record is nested one level deeper than the record itself.
    let is_too_deep = |line: &str| line.len() > MAX_DEPTH && Json::parse(format!("[{line}]")).is_err();
    let is_blocked = run.terminal().is_some_and(|terminal| terminal.event == Outcome::Blocked);
    let lacks = |capability| !capabilities.contains(&capability);
    Err(match () {
        () if started.interface != "mcp" => SkipReason::NotMcp,
        () if !is_contained_tool_name(&started.tool.decode()) => SkipReason::UnsafeToolName,
        () if is_blocked && run.decisions().all(|it| it.decision != Decision::Blocked) => SkipReason::NoDecision,
        () if size > MAX_RUN_BYTES || lines().any(is_too_deep) => SkipReason::TooLarge,
        () if run.decisions().next().is_some() && lacks(Capability::Security) => {
            SkipReason::Lacks(Capability::Security)
        }
        () if run.snapshot().is_some() && lacks(Capability::Snapshot) => SkipReason::Lacks(Capability::Snapshot),
        () => return Ok(size),
    })
}

fn convert_start(started: &Started<'_>, recorded_input: &Object<'_>) -> Step {
    let has_leak = recorded_input.as_str() != started.input.as_str();
    let recorded_values = recorded_input.members().map(|(_, value)| Some(value).filter(|_| has_leak));
    let convert_argument = |((key, value), recorded): ((Text<'_>, Json<'_>), Option<Json<'_>>)| match recorded
        .and_then(|recorded| replace_leaks(&key, &recorded, &value))
    {
        Some(value) => Member::new(convert_key(&key), value),
        None => convert_member(&key, &value, Canaries::Planted),
    };
    let arguments = started.input.members().zip(recorded_values.chain(iter::repeat(None))).map(convert_argument);
    let metadata = [
        ("client", started.client.as_ref().map(|client| convert_value(client, Canaries::Omitted))),
        ("protocol_version", started.protocol_version.as_ref().map(convert_text)),
        ("request_id", started.request_id.as_ref().map(convert_request_id)),
    ];
    let tool = started.tool.decode().into_owned();
    Step::Start { tool, arguments: arguments.collect(), metadata: collect_members(metadata) }
}

/// A record has the ids `42` and `"42"` alike, and most clients send integers.
fn convert_request_id(id: &Text<'_>) -> Value {
    let integer = id.escaped().parse::<u32>().ok().filter(|integer| integer.to_string() == id.escaped());
    integer.map_or_else(|| convert_text(id), Value::literal)
}

fn convert_decision(decision: &SecurityEvent<'_>) -> Step {
    let findings = decision.findings.iter().map(|finding| GuardFinding {
        retained: collect_members([
            ("line", finding.line.as_ref().map(|line| Value::literal(line.as_str()))),
            ("type", finding.kind.as_ref().map(convert_text)),
            ("rule_id", finding.rule_id.as_ref().map(convert_text)),
        ]),
        // A guard's findings quote the source, which the trail's writer had to remove.
        source_text: vec![Member::new("content", Value::literal(r#""${source1}""#))],
    });
    let metadata = collect_members([
        ("stage", Some(convert_text(&decision.stage))),
        ("risk_type", Some(convert_text(&decision.risk_type))),
        ("source_path", decision.source_path.as_ref().map(convert_text)),
        ("source_sha256", decision.source_sha256.map(|digest| Value::literal(format!("\"{digest}\"")))),
    ]);
    let blocks = decision.decision == Decision::Blocked;
    Step::Security { blocks, executed: decision.executed, findings: findings.collect(), metadata }
}

/// Only the facts are taken from the record, so the model corrects an `event` that contradicts them.
fn convert_terminal(terminal: &Terminal<'_>) -> Step {
    let throw = |is_interrupt, kind: Option<&str>| {
        let error = terminal.error.as_ref();
        let kind = kind.or(error.map(|error| error.kind.escaped())).unwrap_or("KeyboardInterrupt");
        let message = convert_text(&error.map(|error| error.message.borrowed()).unwrap_or_default());
        CallOutcome::Thrown { is_interrupt, kind: escape_placeholders(kind), message }
    };
    let call_outcome = match (terminal.event, terminal.output.as_ref().and_then(|output| output.is_error)) {
        (Outcome::Interrupted, _) => throw(true, None),
        (Outcome::Timeout, _) => throw(false, Some("TimeoutError")),
        (_, Some(true)) => CallOutcome::Returned { is_error: true },
        _ if terminal.error.is_some() => throw(false, None),
        (event, _) => CallOutcome::Returned { is_error: event == Outcome::Failed },
    };
    let record = terminal.source.as_json();
    let artifacts = record.get("artifacts").unwrap_or(Json::NULL);
    let own_artifacts = artifacts.members().filter(|(key, _)| !SNAPSHOT_KEYS.contains(&&*key.decode()));
    let artifacts = own_artifacts.map(|(key, value)| convert_member(&key, &value, Canaries::Omitted)).collect();
    Step::Finish { call_outcome, artifacts }
}

/// Keeps the original name, if every platform can create a file with it.
fn choose_file_name(Snapshot { original_name, .. }: &Snapshot<'_>) -> String {
    let name = original_name.decode();
    let is_portable = (1..=200).contains(&name.len())
        && !name.starts_with('.')
        && !name.contains(|character: char| character.is_control() || r#"/\:*?"<>|$"#.contains(character))
        && !has_lone_surrogate(original_name);
    if is_portable { name.into_owned() } else { "source.do".to_owned() }
}

fn collect_members<const N: usize>(fields: [(&str, Option<Value>); N]) -> Vec<Member> {
    fields.into_iter().filter_map(|(key, value)| Some(Member::new(key, value?))).collect()
}
