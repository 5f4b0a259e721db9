//! A model of Audit v1: computes the golden record of each event, and renders the scenario as a case file.

use std::collections::{HashMap, HashSet};

use auditline::Digest;
use auditline::json::{Json, Text};
use auditline::layout::{DEFAULT_ROOT, SECURITY_LEDGER, SNAPSHOT_LEDGER, is_plain_tool_name};
use auditline_check::requirement::{Requirement, TORN_LINE};

use super::events::{CallOutcome, Event, GuardFinding, Scenario, Step};
use super::value::Side::{Record, Request};
use super::value::{Member, Value, escape_placeholders, render_members, render_object};
use crate::case::files::FORMAT_LINE;
use crate::verify::value::SOURCE_KEYS;
use crate::writer::corpus::{Case, Corpus};
use crate::writer::script::ANY_LEDGER;

/// A scenario as the lines of a case.
pub struct RenderedCase {
    pub lines: Vec<String>,
    /// For each event, the index of its first line.
    pub event_offsets: Vec<usize>,
}

/// Returns `None` if the scenario has no call.
pub fn render_case(scenario: &Scenario, id: &str, about: &str, also_tested: &[&Requirement]) -> Option<RenderedCase> {
    let advisory = if scenario.focus == TORN_LINE { r#","advisory":true"# } else { "" };
    let also_ids: Vec<_> = also_tested.iter().map(|requirement| requirement.id).collect();
    let also = render_unless_empty("also", serde_json::json!(also_ids).to_string());
    let header = format!(r#"{{"case":"{id}","tests":"{}"{also},"about":"{about}"{advisory}}}"#, scenario.focus.id);
    let (mut model, mut event_offsets) = (Model { lines: vec![header], ..Model::default() }, Vec::new());
    for event in &scenario.events {
        event_offsets.push(model.lines.len());
        model.apply_event(event);
    }
    (!model.tools.is_empty()).then_some(RenderedCase { lines: model.lines, event_offsets })
}

/// Returns the scenario as a parsed case and the text of its file, or `None` if the scenario has no call.
pub fn build_case(scenario: &Scenario, id: &str, about: &str) -> anyhow::Result<Option<(Case, String)>> {
    let Some(rendered) = render_case(scenario, id, about, &[]) else { return Ok(None) };
    let text = format!("{FORMAT_LINE}\n{}\n", rendered.lines.join("\n"));
    Ok(Corpus::parse(id, &[(id, &text)])?.cases.pop().map(|case| (case, text)))
}

#[derive(Default)]
struct Model {
    lines: Vec<String>,
    root: usize,
    runs: HashMap<usize, OpenRun>,
    /// The first spelling of each tool name, keyed by its lowercase form.
    tools: HashMap<String, String>,
    /// The stored snapshot objects, as root number and digest.
    objects: HashSet<(usize, Digest)>,
}

#[derive(Default)]
struct OpenRun {
    ledger: String,
    /// Whether a writer may refuse its `start`.
    may_be_refused: bool,
    has_decisions: bool,
    is_blocked: bool,
    /// The snapshot's digest, and whether its object was reused.
    snapshot: Option<(Digest, bool)>,
}

/// One request and its golden record.
struct Exchange {
    request_fields: String,
    ledger: String,
    record_fields: String,
}

impl Model {
    fn apply_event(&mut self, event: &Event) {
        let line = match event {
            Event::Call { call, now_us, step, may_be_refused } => {
                return self.apply_step(*call, *now_us, step, *may_be_refused);
            }
            Event::TornWrite(ledger) => {
                let path = format!("{}/{ledger}", get_root_name(self.root));
                return self.lines.push(format!(r#"{{"do":"append","path":"{path}","text":"{{\"schema_ver"}}"#));
            }
            Event::Open(root) => {
                self.root = *root;
                format!(r#"{{"op":"open","root":"${{dir}}/{}"}}"#, get_root_name(*root))
            }
            Event::Restart => r#"{"do":"restart"}"#.to_owned(),
            Event::Kill => r#"{"do":"kill"}"#.to_owned(),
        };
        self.runs.clear();
        self.lines.push(line);
    }

    /// Skips a step whose call is not open.
    fn apply_step(&mut self, call: usize, now_us: Option<i64>, step: &Step, may_be_refused: bool) {
        let exchange = match step {
            Step::Start { tool, arguments, metadata } => {
                Some(self.apply_start(call, tool, arguments, metadata, may_be_refused))
            }
            Step::Security { blocks, executed, findings, metadata } => {
                self.runs.get_mut(&call).map(|run| run.apply_decision(*blocks, *executed, findings, metadata))
            }
            Step::Snapshot { name, bytes } => self.apply_snapshot(call, name, bytes),
            Step::Finish { call_outcome, artifacts } => {
                self.runs.remove(&call).map(|run| run.apply_finish(call_outcome, artifacts))
            }
        };
        if let Some(Exchange { request_fields, ledger, record_fields }) = exchange {
            let time = now_us.map(|now_us| format!(r#","now_us":{now_us}"#)).unwrap_or_default();
            let is_refusable_start = matches!(step, Step::Start { .. }) && self.runs[&call].may_be_refused;
            let refusal = if may_be_refused || is_refusable_start { r#","refusal":"allowed""# } else { "" };
            self.lines
                .push(format!(r#"{{"op":"{}","call":"c{call}"{time},{request_fields}{refusal}}}"#, step.as_ref()));
            self.lines.push(format!(r#"{{"in":"{ledger}","expect":{{{record_fields}}}}}"#));
        }
    }

    fn apply_start(
        &mut self,
        call: usize,
        tool: &str,
        arguments: &[Member],
        metadata: &[Member],
        may_be_refused: bool,
    ) -> Exchange {
        let first_spelling = self.tools.entry(tool.to_ascii_lowercase()).or_insert_with(|| tool.to_owned());
        let is_safe = is_plain_tool_name(tool) && first_spelling == tool;
        let name = escape_placeholders(Json::from(Text::from(tool)).as_str());
        let (ledger, recorded_name) = match is_safe {
            true => (format!("audit/{tool}.jsonl"), name.as_str()),
            false => (ANY_LEDGER.to_owned(), r#""${any}""#),
        };
        let find_string_argument = |key| arguments.iter().find(|member| member.key == key && member.value.is_string());
        let source = SOURCE_KEYS.into_iter().find_map(find_string_argument);
        let source = source.map_or_else(|| recorded_name.to_owned(), |member| member.value.to_json(Record));
        let recorded_metadata: Vec<_> = metadata.iter().map(stringify_request_id).collect();
        let may_be_refused = may_be_refused || !is_safe;
        self.runs.insert(call, OpenRun { ledger: ledger.clone(), may_be_refused, ..OpenRun::default() });
        let (sent, input) =
            (render_unless_empty("arguments", render_object(arguments, Request)), render_object(arguments, Record));
        let request_fields = format!(r#""tool":{name}{sent}{}"#, render_members(metadata, Request));
        let record_fields = format!(
            r#""event":"started","tool":{recorded_name},"interface":"mcp","source_reference":{source},"input":{input}{}"#,
            render_members(&recorded_metadata, Record)
        );
        Exchange { request_fields, ledger, record_fields }
    }

    fn apply_snapshot(&mut self, call: usize, name: &str, bytes: &[u8]) -> Option<Exchange> {
        // After a call that a writer may refuse, `reused` would be unpredictable.
        let run = self.runs.get_mut(&call).filter(|run| run.snapshot.is_none() && !run.may_be_refused)?;
        let digest = Digest::from_bytes(bytes);
        let reused = !self.objects.insert((self.root, digest));
        run.snapshot = Some((digest, reused));
        let content = match str::from_utf8(bytes) {
            Ok(text) => format!(r#""text":"{}""#, escape_placeholders(Text::from(text).escaped())),
            Err(_) => format!(r#""hex":"{}""#, const_hex::encode(bytes)),
        };
        self.lines.push(format!(r#"{{"do":"write","path":"{name}",{content}}}"#));
        let (prefix, size) = (digest.prefix(), bytes.len());
        Some(Exchange {
            request_fields: format!(r#""path":"${{dir}}/{name}""#),
            ledger: SNAPSHOT_LEDGER.to_owned(),
            record_fields: [
                format!(r#""original_path":"${{dir}}/{name}","original_name":"{name}""#),
                format!(r#""snapshot_path":"objects/{digest}.do","sha256":"{digest}","sha256_prefix":"{prefix}""#),
                format!(r#""size_bytes":{size},"reused":{reused}"#),
            ]
            .join(","),
        })
    }
}

impl OpenRun {
    fn apply_decision(
        &mut self,
        blocks: bool,
        executed: bool,
        findings: &[GuardFinding],
        metadata: &[Member],
    ) -> Exchange {
        self.has_decisions = true;
        self.is_blocked |= blocks;
        let decision = if blocks { "blocked" } else { "warning" };
        let defaults = [("stage", "guard"), ("risk_type", "risk")].into_iter();
        let defaults = defaults.filter(|(key, _)| metadata.iter().all(|member| member.key != *key));
        let defaults: String = defaults.map(|(key, value)| format!(r#","{key}":"{value}""#)).collect();
        let decision_fields = format!(r#""decision":"{decision}"{defaults},"executed":{executed}"#);
        let render_findings = |members: fn(&GuardFinding) -> Vec<Member>| {
            Value::List(findings.iter().map(|finding| Value::Map(members(finding))).collect()).to_json(Request)
        };
        let raw = render_findings(|finding| [finding.retained.clone(), finding.source_text.clone()].concat());
        let retained = render_findings(|finding| finding.retained.clone());
        let raw = render_unless_empty("findings", raw);
        Exchange {
            request_fields: format!("{decision_fields}{raw}{}", render_members(metadata, Request)),
            ledger: SECURITY_LEDGER.to_owned(),
            record_fields: format!(r#"{decision_fields},"findings":{retained}{}"#, render_members(metadata, Record)),
        }
    }

    fn apply_finish(self, call_outcome: &CallOutcome, artifacts: &[Member]) -> Exchange {
        let (event, request_fields, record_fields) = match call_outcome {
            CallOutcome::Returned { is_error } => (
                if *is_error { "failed" } else { "completed" },
                format!(r#""outcome":"returned","is_error":{is_error}"#),
                format!(r#""output":{{"is_error":{is_error}}}"#),
            ),
            CallOutcome::Thrown { is_interrupt, kind, message } => {
                let error = |side| format!(r#""error":{{"type":"{kind}","message":{}}}"#, message.to_json(side));
                let (event, outcome) =
                    if *is_interrupt { ("interrupted", "interrupted") } else { ("failed", "raised") };
                (event, format!(r#""outcome":"{outcome}",{}"#, error(Request)), error(Record))
            }
        };
        let event = if self.is_blocked { "blocked" } else { event };
        let ids = if self.has_decisions { r#","security_event_ids":"${ids}""# } else { "" };
        let snapshot = self.snapshot.into_iter().flat_map(|(digest, reused)| {
            [
                Member::new("snapshot_path", Value::literal(format!(r#""objects/{digest}.do""#))),
                Member::new("snapshot_sha256", Value::literal(format!(r#""{digest}""#))),
                Member::new("snapshot_reused", Value::literal(reused)),
            ]
        });
        let all_artifacts: Vec<_> = artifacts.iter().cloned().chain(snapshot).collect();
        Exchange {
            request_fields: request_fields + &render_unless_empty("artifacts", render_object(artifacts, Request)),
            ledger: self.ledger,
            record_fields: format!(
                r#""event":"{event}",{record_fields},"executed":{}{ids}{}"#,
                !self.is_blocked,
                render_unless_empty("artifacts", render_object(&all_artifacts, Record))
            ),
        }
    }
}

fn stringify_request_id(member: &Member) -> Member {
    match member.key == "request_id" && !member.value.is_string() {
        true => Member::new("request_id", Value::literal(format!("\"{}\"", member.value.to_json(Request)))),
        false => member.clone(),
    }
}

/// Renders a member with a leading comma, or returns an empty string if `collection` is empty.
fn render_unless_empty(key: &str, collection: String) -> String {
    if collection.len() > 2 { format!(r#","{key}":{collection}"#) } else { String::new() }
}

fn get_root_name(root: usize) -> String {
    if root == 0 { DEFAULT_ROOT.to_owned() } else { format!("root-{root}") }
}
