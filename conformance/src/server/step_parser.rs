//! Parses the step lines of probe files. See `docs/cases.md`.

use anyhow::{Context, Result, bail, ensure};
use auditline::json::{Json, Object, Text};
use serde::Deserialize;

use super::call::{
    HandshakeMode, Interruption, MARKER_KEY, PROBE_NAME, RecordExpectation, Step, ToolCall, generate_secret,
};
use super::calls_file::{CallsFile, ExpectedEvent};
use super::http::variation::{CredentialKind, Variation};
use super::malformation::Malformation;
use crate::case::placeholders::Placeholders;
use crate::deserialize::{RawJson, from_json};

const MAX_TIMES: usize = 1000;
const MAX_CLIENTS: usize = 8;
const HTTP_FIELDS: [&str; 3] = ["client", "variation", "credential"];
/// The limits on all probes of a corpus together.
const MAX_CALLS: usize = 10_000;
const MAX_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
enum Action {
    Call,
    CallListed,
    CallFastListed,
    CallSlowListed,
    CallUnwritable,
    Cancel,
    Connect,
    DeleteSession,
    Disconnect,
    Restart,
}

impl Action {
    fn accepts_field(self, field: &str) -> bool {
        match self {
            Self::Call => field != "protocol",
            Self::Cancel => ["tool", "id", "arguments", "input", "record", "plant_secrets"].contains(&field),
            Self::CallListed | Self::CallFastListed => {
                ["overlap", "plant_secrets", "malformed"].contains(&field) || HTTP_FIELDS.contains(&field)
            }
            Self::CallSlowListed => ["id", "overlap", "client"].contains(&field),
            Self::Connect => field == "protocol",
            Self::CallUnwritable | Self::DeleteSession | Self::Disconnect | Self::Restart => false,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a step, with `do`")]
struct StepLine {
    #[serde(rename = "do")]
    action: Action,
    tool: Option<String>,
    id: Option<RawJson>,
    arguments: Option<RawJson>,
    input: Option<RawJson>,
    record: Option<RecordExpectation>,
    malformed: Option<Malformation>,
    times: Option<usize>,
    #[serde(default)]
    overlap: bool,
    #[serde(default)]
    plant_secrets: bool,
    protocol: Option<HandshakeMode>,
    client: Option<usize>,
    variation: Option<Variation>,
    credential: Option<CredentialKind>,
}

/// What the steps of one case may use.
#[derive(Clone, Copy)]
pub struct CaseScope {
    /// Whether `tool` refers to the calls file.
    pub may_name_listed_tool: bool,
    pub may_use_http: bool,
}

pub struct StepParser<'a> {
    calls_file: &'a CallsFile,
    /// The value of `${root}`, escaped for a JSON string.
    root: String,
    call_count: usize,
    byte_count: usize,
}

impl<'a> StepParser<'a> {
    pub fn new(calls_file: &'a CallsFile, root: &str) -> Self {
        Self { calls_file, root: Text::from(root).escaped().to_owned(), call_count: 0, byte_count: 0 }
    }

    /// Parses `line` and adds it to `steps`.
    pub fn append_step(&mut self, line: &str, scope: CaseScope, steps: &mut Vec<Step>) -> Result<()> {
        let secret = generate_secret();
        let mut placeholders = Placeholders::default();
        let random = format!("{:08x}", fastrand::u32(..));
        placeholders.variables.extend([("secret", secret.clone()), ("random", random), ("root", self.root.clone())]);
        let text = placeholders.expand(line)?;
        ensure!(placeholders.canaries.is_empty(), "a probe has no numbered canaries; use `${{secret}}`");
        let step = parse_step_line(&text, scope)?;
        let secret = text.contains(&secret).then_some(secret);
        let repeatable = self.calls_file.calls.iter().filter(|listed| !listed.once).map(ToolCall::from_listed);
        let calls: Vec<_> = match step.action {
            Action::Call | Action::Cancel => vec![self.build_call(&step, secret, scope.may_name_listed_tool)?],
            Action::CallListed => repeatable.collect(),
            Action::CallFastListed => repeatable.filter(|call| !call.is_slow).collect(),
            Action::CallUnwritable => {
                repeatable.filter(|call| matches!(call.ends, None | Some(ExpectedEvent::Completed))).collect()
            }
            Action::CallSlowListed | Action::DeleteSession | Action::Disconnect => {
                let Some(call) = repeatable.into_iter().find(|call| call.is_slow) else {
                    steps.push(Step::Skip("it needs a listed call with `slow` that may be repeated; see --calls"));
                    return Ok(());
                };
                vec![ToolCall { id: step.id.as_ref().map(|raw| raw.0.clone()), awaits_start: true, ..call }]
            }
            Action::Connect | Action::Restart => Vec::new(),
        };
        let times = step.times.unwrap_or(1);
        self.count_calls(&calls, times)?;
        let may_be_rejected = step.variation.is_some() || step.credential.is_some_and(CredentialKind::is_planted);
        let default_expectation = match step.malformed {
            Some(_) => RecordExpectation::Optional,
            None if may_be_rejected => RecordExpectation::IfValid,
            None => RecordExpectation::Required,
        };
        let (client_index, variation) = (step.client.unwrap_or(1) - 1, step.variation);
        let credential = step.credential.map(|kind| (kind, generate_secret()));
        let (malformation, expectation) = (step.malformed, step.record.unwrap_or(default_expectation));
        let calls = std::iter::repeat_n(calls, times)
            .flatten()
            .map(|call| ToolCall {
                malformation,
                expectation,
                client_index,
                variation,
                credential: credential.clone(),
                ..call
            })
            .map(|call| if step.plant_secrets { call.with_secrets() } else { call });
        let interrupt = |interruption| move |call: ToolCall| Step::Interrupt(call.into(), interruption);
        match step.action {
            Action::Restart => steps.push(Step::Restart),
            Action::Connect => steps.push(Step::Connect(step.protocol.context("`connect` needs `protocol`")?)),
            Action::CallUnwritable => steps.push(Step::Unwritable(calls.collect())),
            Action::Cancel => steps.extend(calls.map(interrupt(Interruption::Cancel))),
            Action::Disconnect => steps.extend(calls.map(interrupt(Interruption::Disconnect))),
            Action::DeleteSession => steps.extend(calls.map(interrupt(Interruption::DeleteSession))),
            _ => calls.into_iter().try_for_each(|call| append_call(call, step.overlap, steps))?,
        }
        Ok(())
    }

    fn build_call(&self, step: &StepLine, secret: Option<String>, may_name_listed_tool: bool) -> Result<ToolCall> {
        let get_json = |raw: &Option<RawJson>| raw.as_ref().map(|raw| raw.0.clone());
        let to_object = |json| Object::new(json).context("`arguments` and `input` must be objects");
        let (arguments, invalid_arguments) = match step.malformed {
            Some(Malformation::Arguments) => (None, Some(get_json(&step.arguments).unwrap_or(Json::NULL))),
            _ => (get_json(&step.arguments).map(to_object).transpose()?, None),
        };
        let has_marker = arguments.as_ref().is_some_and(|arguments| arguments.get(MARKER_KEY).is_some());
        ensure!(!has_marker, "the argument `{MARKER_KEY}` is reserved for the runner");
        let stated_input = get_json(&step.input).map(to_object).transpose()?;
        let input = stated_input.clone().or_else(|| arguments.clone()).unwrap_or_default();
        let expects_secret = secret.as_ref().is_some_and(|secret| input.as_str().contains(secret));
        ensure!(!expects_secret || step.malformed.is_some(), "a call with `${{secret}}` needs an `input` without it");
        let id = get_json(&step.id).or((step.malformed == Some(Malformation::Id)).then_some(Json::NULL));
        let tool = step.tool.clone().unwrap_or_else(|| PROBE_NAME.to_owned());

        let is_real_tool = may_name_listed_tool && step.tool.is_some();
        let mut entries = self.calls_file.calls.iter().filter(|listed| is_real_tool && listed.tool == tool).peekable();
        if entries.peek().is_none() {
            return Ok(ToolCall { id, tool, arguments, invalid_arguments, input, secret, ..ToolCall::default() });
        }
        let Some(listed) = entries.find(|listed| !listed.once).map(ToolCall::from_listed) else {
            bail!("the calls file lists {tool:?} only with `once`, so no probe may call it");
        };
        let (arguments, input) = (arguments.or(listed.arguments), stated_input.unwrap_or_default());
        Ok(ToolCall { id, arguments, invalid_arguments, input, secret, ends: None, ..listed })
    }

    /// Enforces the limits before the calls are repeated.
    fn count_calls(&mut self, calls: &[ToolCall], times: usize) -> Result<()> {
        self.call_count += calls.len().max(1) * times;
        self.byte_count +=
            calls.iter().map(ToolCall::size_bytes).sum::<usize>().saturating_mul(times).min(MAX_BYTES + 1);
        ensure!(self.call_count <= MAX_CALLS, "the probes make over {MAX_CALLS} calls in total");
        ensure!(self.byte_count <= MAX_BYTES, "the probes hold over {} MiB in total", MAX_BYTES >> 20);
        Ok(())
    }
}

fn parse_step_line(text: &str, scope: CaseScope) -> Result<StepLine> {
    let json = Json::parse(text)?;
    let step: StepLine = from_json(&json)?;
    for field in json.members().map(|(key, _)| key.into_decoded()).filter(|field| field != "do") {
        ensure!(step.action.accepts_field(&field), "`{field}` does not apply to `{}`", step.action);
    }
    let uses_http = matches!(step.action, Action::Connect | Action::DeleteSession | Action::Disconnect)
        || HTTP_FIELDS.iter().any(|field| json.get(field).is_some());
    ensure!(scope.may_use_http || !uses_http, r#"the step is for HTTP, so its case needs "needs":["http"]"#);
    ensure!(
        step.client.is_none_or(|client| (1..=MAX_CLIENTS).contains(&client)),
        "`client` must be from 1 to {MAX_CLIENTS}"
    );
    ensure!(step.times.is_none_or(|times| (1..=MAX_TIMES).contains(&times)), "`times` must be from 1 to {MAX_TIMES}");
    ensure!(step.malformed.is_none() || step.input.is_none(), "the `input` of a malformed call is not compared");
    let is_valid_id = |id: &RawJson| id.0.as_text().is_some() || id.0.as_str().parse::<i128>().is_ok();
    let is_id_accepted = step.id.as_ref().is_none_or(is_valid_id) || step.malformed == Some(Malformation::Id);
    ensure!(is_id_accepted, r#"`id` must be a string or an integer, unless the step has "malformed":"id""#);
    Ok(step)
}

fn append_call(call: ToolCall, overlaps: bool, steps: &mut Vec<Step>) -> Result<()> {
    match steps.last_mut() {
        Some(Step::Calls(batch)) if overlaps => {
            let is_id_reused = call.id.is_some()
                && batch.iter().any(|other| (&other.id, other.client_index) == (&call.id, call.client_index));
            ensure!(!is_id_reused, "two overlapping calls have the same `id`");
            batch.push(call);
        }
        _ => steps.push(Step::Calls(vec![call])),
    }
    Ok(())
}
