//! Compiles the lines of a case into steps, for one scratch directory.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Component, Path};

use anyhow::{Context, bail, ensure};
use auditline::json::{Json, Object, Text};
use auditline::layout::DEFAULT_ROOT;
use auditline::{Digest, Timestamp};
use serde::Deserialize;

use super::action::Action;
use super::corpus::Case;
use super::protocol::{self, Capability, RawJson, Request};
use crate::case::placeholders::{CanaryKind, Placeholders};
use crate::deserialize::get_string;

/// As a golden record's file: any ledger in `audit/` but the security ledger.
pub const ANY_LEDGER: &str = "audit/*";

/// 2026-08-30T08:30:15.123456Z, the default time of a case's first step.
const FIRST_STEP_US: i64 = 1_788_078_615_123_456;
/// More than a second and not a round number, so that a wrong unit or a truncated fraction is detected.
const STEP_INTERVAL_US: i64 = 1_234_567;
const MAX_STEPS: usize = 100_000;
const MAX_CONTENT_BYTES: usize = 128 << 20;
const MAX_LANES: usize = 64;
/// From `<dir>/<root>/audit`, this many `..` components reach the case's scratch directory and no further.
const MAX_PARENT_COMPONENTS: usize = 3;

#[derive(Debug)]
pub struct Script {
    /// The value of `${dir}`, with forward slashes.
    pub directory: String,
    pub steps: Vec<Step>,
    pub needs: BTreeSet<Capability>,
    pub canaries: BTreeMap<String, CanaryKind>,
}

#[derive(Debug)]
pub enum Step {
    Request(Box<Exchange>),
    Action(Action),
    Race(Concurrency, Vec<Vec<Exchange>>),
}

/// One request and its expected result.
#[derive(Debug)]
pub struct Exchange {
    /// The request as it is sent, without `id`.
    pub request_json: Object<'static>,
    pub request: Request,
    /// The handle of the call; empty for `open`.
    pub call: String,
    pub now_us: i64,
    /// The line of the request in the case file.
    pub line: usize,
    pub refusal: Refusal,
    pub golden: Option<GoldenRecord>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Refusal {
    #[default]
    Forbidden,
    Allowed,
    Required,
}

/// The record that a request must produce.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GoldenRecord {
    #[serde(rename = "in")]
    pub file: String,
    pub expect: RawJson,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Concurrency {
    Threads,
    Processes,
}

#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "lowercase", deny_unknown_fields)]
enum Block {
    Repeat { times: usize },
    Race { across: Concurrency, lanes: usize },
}

impl Script {
    /// Call handles are prefixed with `number`, because a writer may still have open calls from an earlier case.
    pub fn compile(case: &Case, number: usize, directory: &str) -> anyhow::Result<Self> {
        let variables = [("dir", Text::from(directory).escaped().to_owned())].into();
        let mut compiler = Compiler {
            case,
            number,
            directory,
            placeholders: Placeholders { variables, ..Placeholders::default() },
            has_digest_placeholder: case.body.lines.iter().any(|(_, line)| line.contains("${sha")),
            needs: case.body.needs.iter().copied().collect(),
            open_calls: HashSet::new(),
            next_us: FIRST_STEP_US,
            line: 0,
            step_count: 0,
        };
        let steps = compiler.compile_steps(&case.body.lines);
        let steps = steps.with_context(|| format!("{}:{}", case.body.file, compiler.line))?;
        let makes_call = |step: &Step| match step {
            Step::Request(exchange) => !exchange.call.is_empty(),
            Step::Race(_, lanes) => lanes.iter().any(|lane| !lane.is_empty()),
            Step::Action(_) => false,
        };
        ensure!(steps.iter().any(makes_call), "{}: the case `{}` makes no call", case.body.file, case.id);
        let Compiler { needs, placeholders, .. } = compiler;
        Ok(Self { directory: directory.to_owned(), steps, needs, canaries: placeholders.canaries })
    }
}

type Lines = [(usize, String)];

struct Compiler<'a> {
    case: &'a Case,
    number: usize,
    directory: &'a str,
    placeholders: Placeholders,
    has_digest_placeholder: bool,
    needs: BTreeSet<Capability>,
    open_calls: HashSet<String>,
    next_us: i64,
    /// The current line number, for error messages.
    line: usize,
    step_count: usize,
}

impl Compiler<'_> {
    fn compile_steps(&mut self, mut lines: &Lines) -> anyhow::Result<Vec<Step>> {
        let mut steps = Vec::new();
        while let Some(line) = self.take_line(&mut lines)? {
            if line.get("op").is_some() {
                steps.push(Step::Request(Box::new(self.compile_exchange(line, &mut lines)?)));
            } else if matches!(get_string(&line, "do").as_deref(), Some("repeat" | "race")) {
                let block = protocol::from_json(&line)?;
                steps.extend(self.compile_block(&block, take_body(&mut lines)?)?);
            } else {
                ensure!(line.get("do").is_some(), "expected a line with `case`, `op` or `do`");
                steps.push(Step::Action(self.compile_action(&line)?));
            }
        }
        Ok(steps)
    }

    fn take_line(&mut self, lines: &mut &Lines) -> anyhow::Result<Option<Object<'static>>> {
        let Some((number, text)) = lines.split_off_first() else { return Ok(None) };
        self.line = *number;
        self.step_count += 1;
        ensure!(self.step_count <= MAX_STEPS, "the case `{}` has over {MAX_STEPS} steps", self.case.id);
        let json = Json::parse(self.placeholders.expand(text)?)?;
        Object::new(json).context("the line is not a JSON object").map(Some)
    }

    fn compile_block(&mut self, block: &Block, body: &Lines) -> anyhow::Result<Vec<Step>> {
        match *block {
            Block::Repeat { times } => {
                ensure!(times <= MAX_STEPS, "`times` is over {MAX_STEPS}");
                let iterations = (1..=times).map(|iteration| self.compile_iteration("i", iteration, body));
                Ok(iterations.collect::<anyhow::Result<Vec<_>>>()?.into_iter().flatten().collect())
            }
            Block::Race { across, lanes } => {
                ensure!((2..=MAX_LANES).contains(&lanes), "a race has 2 to {MAX_LANES} lanes");
                self.needs.extend((across == Concurrency::Threads).then_some(Capability::Threads));
                let start_us = self.next_us;
                let lanes = (1..=lanes).map(|lane| {
                    self.next_us = start_us;
                    self.compile_iteration("lane", lane, body)?.into_iter().map(into_race_exchange).collect()
                });
                Ok(vec![Step::Race(across, lanes.collect::<anyhow::Result<_>>()?)])
            }
        }
    }

    fn compile_iteration(&mut self, counter: &'static str, value: usize, body: &Lines) -> anyhow::Result<Vec<Step>> {
        self.placeholders.variables.insert(counter, value.to_string());
        self.compile_steps(body)
    }

    fn compile_action(&mut self, line: &Json<'_>) -> anyhow::Result<Action> {
        let action: Action = protocol::from_json(line)?;
        ensure!(action.list_paths().into_iter().all(is_contained_path), "`path` must be relative, without `..`");
        match &action {
            Action::Write(content) | Action::Append(content) if content.count_bytes() > MAX_CONTENT_BYTES => {
                bail!("the content exceeds {} MiB", MAX_CONTENT_BYTES >> 20)
            }
            // Hashing a large file is slow, and few cases need its digest.
            Action::Write(content) if self.has_digest_placeholder => {
                self.placeholders.digests.insert(content.path.clone(), Digest::from_bytes(&content.bytes()));
            }
            Action::Limit { file_bytes: None, beyond: Some(_), .. } => bail!("`beyond` needs `file_bytes`"),
            Action::Kill | Action::Restart { .. } => self.open_calls.clear(),
            _ => {}
        }
        Ok(action)
    }

    fn compile_exchange(&mut self, mut request_json: Object<'static>, rest: &mut &Lines) -> anyhow::Result<Exchange> {
        let refusal = request_json.get("refusal").map(|refusal| protocol::from_json(&refusal));
        let refusal = refusal.transpose()?.inspect(|_| request_json.set("refusal", None)).unwrap_or_default();
        request_json.set("id", Some(&Json::from_serialize(&0)?));
        let is_open = get_string(&request_json, "op").as_deref() == Some("open");
        let call =
            if is_open { self.complete_open(&mut request_json)? } else { self.complete_step(&mut request_json)? };
        let request = Request::parse(&request_json)?;
        request_json.set("id", None);
        let now_us = self.next_us - STEP_INTERVAL_US;
        self.validate_request(&request, &call, refusal)?;

        let (line, mut golden) = (self.line, None);
        if !is_open && refusal != Refusal::Required {
            let line = self.take_line(rest)?.filter(|line| line.get("expect").is_some());
            let line = line.context(r#"a request needs its golden record next: {"in":…,"expect":{…}}"#)?;
            ensure!(line.get("expect").and_then(Object::new).is_some(), "`expect` is not an object");
            golden = Some(protocol::from_json(&line)?);
        }
        Ok(Exchange { request_json, request, call, now_us, line, refusal, golden })
    }

    fn complete_open(&self, request_json: &mut Object<'_>) -> anyhow::Result<String> {
        request_json.set("protocol", Some(&Json::from_serialize(&protocol::VERSION)?));
        if request_json.get("root").is_none() {
            request_json.set("root", Some(&Text::from(format!("{}/{DEFAULT_ROOT}", self.directory)).into()));
        }
        Ok(String::new())
    }

    fn complete_step(&mut self, request_json: &mut Object<'_>) -> anyhow::Result<String> {
        let call = format!("{}{}", self.number, get_string(request_json, "call").context("`call` is missing")?);
        let now_us = request_json.get("now_us").map_or(Ok(self.next_us), |now| protocol::from_json(&now))?;
        ensure!(Timestamp::from_unix_micros(now_us).is_some(), "`now_us` is out of range");
        self.next_us = now_us + STEP_INTERVAL_US;
        request_json.set("call", Some(&Text::from(call.as_str()).into()));
        request_json.set("now_us", Some(&Json::from_serialize(&now_us)?));
        Ok(call)
    }

    /// Checks that `request` is valid in the current protocol state, and that its paths stay in the scratch directory.
    fn validate_request(&mut self, request: &Request, call: &str, refusal: Refusal) -> anyhow::Result<()> {
        let is_inside = |path: &str| path.strip_prefix(self.directory)?.strip_prefix('/').map(is_contained_path);
        match request {
            Request::Open(open) => {
                ensure!(is_inside(&open.root) == Some(true), "`root` must be under `${{dir}}`");
                self.open_calls.clear();
                return Ok(());
            }
            Request::Start(start) => {
                let is_safe = is_inside(&start.tool).unwrap_or_else(|| is_contained_tool_name(&start.tool));
                ensure!(is_safe, "this tool name could lead a faulty writer out of the scratch directory");
                ensure!(!self.open_calls.contains(call), "the call is already open");
                self.open_calls.extend((refusal != Refusal::Required).then(|| call.to_owned()));
                return Ok(());
            }
            Request::Security(_) => self.needs.extend([Capability::Security]),
            Request::Snapshot(_) => self.needs.extend([Capability::Snapshot]),
            Request::Finish(_) => {}
            Request::Parallel(_) => bail!(r#"write {{"do":"race",…}} instead"#),
        }
        ensure!(self.open_calls.contains(call), "the call is not open");
        if matches!(request, Request::Finish(_)) && refusal != Refusal::Required {
            self.open_calls.remove(call);
        }
        Ok(())
    }
}

fn into_race_exchange(step: Step) -> anyhow::Result<Exchange> {
    match step {
        Step::Request(exchange) if exchange.golden.is_some() && exchange.refusal == Refusal::Forbidden => Ok(*exchange),
        _ => bail!("a race contains only requests about calls, and no refusal"),
    }
}

/// Takes the lines up to the `end` that closes the current block.
fn take_body<'a>(lines: &mut &'a Lines) -> anyhow::Result<&'a Lines> {
    const MAX_NESTING: usize = 8;
    let mut depth = 1;
    for (index, (_, text)) in lines.iter().enumerate() {
        match Json::parse(text.as_str()).ok().and_then(|line| get_string(&line, "do")).as_deref() {
            Some("repeat" | "race") => depth += 1,
            Some("end") => depth -= 1,
            _ => {}
        }
        ensure!(depth <= MAX_NESTING, "blocks nest over {MAX_NESTING} deep");
        if depth == 0 {
            let body = &lines[..index];
            *lines = &lines[index + 1..];
            return Ok(body);
        }
    }
    bail!(r#"the block lacks its {{"do":"end"}}"#)
}

/// Whether a writer that uses `tool` as a file name still stays in the scratch directory.
pub fn is_contained_tool_name(tool: &str) -> bool {
    let is_absolute = tool.starts_with(['/', '\\']) || tool.chars().nth(1) == Some(':');
    !is_absolute && tool.matches("..").count() <= MAX_PARENT_COMPONENTS
}

fn is_contained_path(path: &str) -> bool {
    !path.is_empty() && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
}
