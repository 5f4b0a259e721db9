//! The writer protocol adapter for [`auditline::Writer`]. It adds no audit logic.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, Write};
use std::thread;

use anyhow::{Context, bail};
use auditline::json::Json;
use auditline::record;
use auditline::{Call, Ending, Run, Syncing, Timestamp, Verdict, Writer};
use auditline_mcp::embedded::json::parse_finding;
use clap::ValueEnum;

use super::protocol::{Capability, Decision, Finish, RawJson, Reply, Request, Security, Start, ToolOutcome};

thread_local! {
    static NOW: Cell<Timestamp> = const { Cell::new(Timestamp::MIN) };
}

pub fn serve_built_in_writer(input: impl BufRead, mut output: impl Write) -> io::Result<()> {
    let mut adapter = Adapter::default();
    for line in input.lines() {
        let line = line?;
        let request = Json::parse(line.as_str());
        let id = request.as_ref().ok().and_then(|request| request.get("id")?.as_str().parse().ok());
        let reply = match request.map_err(anyhow::Error::from).and_then(|request| adapter.handle_request(&request)) {
            Ok(reply) => Reply { id, ok: true, ..reply },
            Err(error) => Reply { id, error: Some(format!("{error:#}")), ..Reply::default() },
        };
        writeln!(output, "{}", serde_json::to_string(&reply)?)?;
        output.flush()?;
    }
    Ok(())
}

#[derive(Default)]
struct Adapter {
    writer: Option<Writer>,
    runs: HashMap<String, Run>,
    /// The calls whose `finish` was refused. The writer holds their terminal events.
    held_calls: HashSet<String>,
}

impl Adapter {
    fn handle_request(&mut self, request: &Json<'_>) -> anyhow::Result<Reply> {
        match Request::parse(request)? {
            Request::Open(open) => return self.open(&open.root),
            Request::Start(start) => {
                set_clock(start.now_us)?;
                let run = self.writer.as_ref().context("no root is open")?.start(build_call(&start))?;
                self.runs.insert(start.call, run);
            }
            Request::Security(security) => {
                self.get_run(&security.call, security.now_us)?.security(build_verdict(&security)?)?;
            }
            Request::Snapshot(snapshot) => {
                self.get_run(&snapshot.call, snapshot.now_us)?.snapshot(&snapshot.path)?;
            }
            Request::Finish(finish) => self.finish_call(&finish)?,
            Request::Parallel(parallel) => self.run_parallel(&parallel.lanes)?,
        }
        Ok(Reply::default())
    }

    fn open(&mut self, root: &str) -> anyhow::Result<Reply> {
        self.runs.clear();
        self.held_calls.clear();
        // No case can observe an fsync, so it would only slow the suite.
        self.writer = Some(Writer::open_with(root, Syncing::Never)?.with_clock(|| NOW.get()));
        Ok(Reply {
            name: Some("auditline".to_owned()),
            version: Some(env!("CARGO_PKG_VERSION").to_owned()),
            capabilities: Some(Capability::value_variants().iter().map(ToString::to_string).collect()),
            ..Reply::default()
        })
    }

    fn finish_call(&mut self, finish: &Finish) -> anyhow::Result<()> {
        set_clock(finish.now_us)?;
        let ending = build_ending(finish)?;
        let is_held = self.held_calls.remove(&finish.call);
        let result = match (self.runs.remove(&finish.call), &self.writer) {
            (Some(run), _) => run.finish(ending),
            (None, Some(writer)) if is_held => writer.retry_held_events(),
            (None, _) => bail!("the call is not open"),
        };
        Ok(result.inspect_err(|_| self.held_calls.extend([finish.call.clone()]))?)
    }

    fn get_run(&mut self, call: &str, now_us: i64) -> anyhow::Result<&mut Run> {
        set_clock(now_us)?;
        self.runs.get_mut(call).context("the call is not open")
    }

    fn run_parallel(&self, lanes: &[Vec<RawJson>]) -> anyhow::Result<()> {
        let run_lane = |lane: &[RawJson]| {
            let mut adapter = Self { writer: self.writer.clone(), ..Self::default() };
            lane.iter().try_for_each(|request| adapter.handle_request(&request.0).map(drop))
        };
        thread::scope(|scope| {
            let threads: Vec<_> = lanes.iter().map(|lane| scope.spawn(move || run_lane(lane))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().ok().context("a lane panicked")?)
        })
    }
}

fn set_clock(now_us: i64) -> anyhow::Result<()> {
    NOW.set(Timestamp::from_unix_micros(now_us).context("`now_us` is out of range")?);
    Ok(())
}

fn borrow_json(raw: &Option<RawJson>) -> Option<Json<'_>> {
    raw.as_ref().map(|raw| raw.0.borrowed())
}

fn build_call(start: &Start) -> Call<'_> {
    let mut call = Call::new(start.tool.as_str());
    call.arguments = borrow_json(&start.arguments);
    call.client = borrow_json(&start.client);
    call.protocol_version = start.protocol_version.as_deref().map(Into::into);
    call.request_id = start.request_id.as_ref().map(|RawJson(id)| id.as_text().unwrap_or_else(|| id.as_str().into()));
    call
}

fn build_verdict(security: &Security) -> anyhow::Result<Verdict<'_>> {
    let decision =
        if security.decision == Decision::Blocked { record::Decision::Blocked } else { record::Decision::Warning };
    let mut verdict = Verdict::new(decision, security.stage.as_str(), security.risk_type.as_str());
    verdict.executed = security.executed;
    verdict.findings = security.findings.iter().flatten().map(|RawJson(raw)| parse_finding(raw)).collect();
    verdict.source_path = security.source_path.as_deref().map(Into::into);
    verdict.source_sha256 = security.source_sha256.as_deref().map(str::parse).transpose()?;
    Ok(verdict)
}

fn build_ending(finish: &Finish) -> anyhow::Result<Ending<'_>> {
    let mut ending = match (finish.outcome, &finish.error) {
        (ToolOutcome::Returned, _) => Ending::returned(finish.is_error.context("`is_error` is missing")?),
        (ToolOutcome::Raised, Some(error)) => Ending::raised(error.kind.as_str(), error.message.0.borrowed()),
        (ToolOutcome::Interrupted, Some(error)) => Ending::interrupted(error.kind.as_str(), error.message.0.borrowed()),
        (_, None) => bail!("`error` is missing"),
    };
    ending.artifacts = borrow_json(&finish.artifacts);
    Ok(ending)
}
