//! The JSON output of `list`.

use std::io::Write;

use auditline::json::{Number, Text};
use auditline::{RunId, Timestamp};
use auditline_evidence::{Catalog, Filter, Limits, LoadedRun, Location, RunContext, RunSummary, Status};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Error;

/// A list of runs.
#[derive(Serialize, JsonSchema)]
pub struct Listing<'a> {
    /// The version of this report's format: 1.
    pub format_version: u32,
    /// The filter that selected the runs.
    pub filter: &'a Filter,
    /// Counts of the input that was read, and of the input that was unusable.
    pub limits: &'a Limits,
    /// The number of runs that match the filter. With `--last`, `runs` has fewer.
    pub total: u64,
    /// The runs, in time order.
    pub runs: Vec<ListedRun<'a>>,
}

/// One run of a [`Listing`].
#[derive(Serialize, JsonSchema)]
pub struct ListedRun<'a> {
    /// The run id.
    pub run_id: RunId,
    /// The start time.
    pub started_at: Timestamp,
    /// The tool name.
    pub tool: &'a Text<'a>,
    /// The outcome.
    pub outcome: Status,
    /// The duration in milliseconds.
    pub duration_ms: Option<&'a Number<'a>>,
    /// The error type.
    pub error_type: Option<Text<'a>>,
    /// The `source_reference` of the `started` event.
    pub source_reference: Option<&'a Text<'a>>,
    /// What the call acted on: `source_reference`, or else an argument such as `path`, `url` or `query`.
    pub subject: Option<Text<'a>>,
    /// The actor's id.
    pub actor: Option<Text<'a>>,
    /// The operator's name for the server, or else the name that it reported, or else its program.
    pub server: Option<Text<'a>>,
    /// The client's name.
    pub client: Option<Text<'a>>,
    /// The id of the session.
    pub session_id: Option<Text<'a>>,
    /// What the user asked for, if the client stated it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_intent: Option<Text<'a>>,
    /// The language model that made the call, if the client stated it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<Text<'a>>,
    /// The location of the run's first record.
    #[serde(flatten)]
    pub location: &'a Location<'a>,
}

/// Streams the [`Listing`] of `runs` as one JSON document, with a line for each run.
pub fn write_json(catalog: &Catalog<'_>, runs: &[RunSummary], out: &mut (dyn Write + Send)) -> Result<(), Error> {
    let (filter, limits, total) = (catalog.filter(), catalog.limits(), catalog.runs().len() as u64);
    let empty = to_json(&Listing { format_version: 1, filter, limits, total, runs: Vec::new() });
    out.write_all(empty.strip_suffix("]}").expect("`runs` comes last").as_bytes())?;
    let mut separator = "\n";
    let mut write_entry = |entry: &str| write!(out, "{}{entry}", std::mem::replace(&mut separator, ",\n"));
    catalog.render(runs, || (), push_json, |_, entry, ()| write_entry(entry).map_err(Error::Write))?;
    Ok(out.write_all(b"\n]}\n")?)
}

/// Streams a line of JSON for each of `runs`.
pub fn write_json_lines(catalog: &Catalog<'_>, runs: &[RunSummary], out: &mut (dyn Write + Send)) -> Result<(), Error> {
    catalog.render(runs, || (), push_json, |_, entry, ()| writeln!(out, "{entry}").map_err(Error::Write)).map(drop)
}

fn push_json((): &mut (), run: &LoadedRun<'_>, text: &mut String) {
    text.push_str(&format_json(run));
}

/// Formats the [`ListedRun`] of `run` as one line.
pub fn format_json(run: &LoadedRun<'_>) -> String {
    let RunContext { subject, actor, server, client, session_id, user_intent, model, .. } = run.context();
    to_json(&ListedRun {
        run_id: run.id,
        started_at: run.time,
        tool: run.tool(),
        outcome: run.status,
        duration_ms: run.terminal().map(|end| &end.duration_ms),
        error_type: run.error_type(),
        source_reference: run.started().map(|start| &start.source_reference),
        subject,
        actor,
        server,
        client,
        session_id,
        user_intent,
        model,
        location: run.location(),
    })
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("these types have only string keys and valid JSON")
}
