//! One JSON line per run, with the field names of the Elastic Common Schema.
//!
//! Every field has a fixed type. Free-form values are embedded as JSON strings, so they stay exact and cannot
//! conflict with an index's mappings or exceed a parser's limits.

use std::io::Write;
use std::ops::Range;

use auditline::Record;
use auditline::record::Decision;
use auditline_evidence::{Catalog, LoadedRun, Status};

use super::json_writer::JsonWriter;
use super::rows::write_rows;
use super::run_fields::{RunFields, SpanIds, decode_text};
use crate::Error;
use crate::personal::{Policy, Scrubber, TextKind, WithheldCounts};
use crate::trace_context::TraceParent;

/// A composable index template for Elasticsearch and OpenSearch, which maps every field of the feed.
pub const INDEX_TEMPLATE: &str = include_str!("index-template.json");

const ECS_VERSION: &str = "9.1.0";

/// Loki's default `max_line_size` is 256,000 bytes. The difference is for `auditline.truncated` and actor numbers.
const MAX_LINE_BYTES: usize = 250_000;
/// `auditline.input` is truncated before `event.original` becomes shorter than this.
const MIN_ORIGINAL_BYTES: usize = 16_000;
const MAX_LIST_BYTES: usize = 24_000;
/// The range of the type `long`, less what a JSON parser's rounding to a double could add.
const MAX_DURATION_NS: f64 = 9e18;

/// Writes one document for each of the catalog's runs. `host` is the value of `host.name`.
pub fn write(
    catalog: &Catalog<'_>,
    host: Option<&str>,
    policy: &Policy,
    out: &mut (dyn Write + Send),
) -> Result<WithheldCounts, Error> {
    let limits = catalog.limits().defect_counts().filter(|&(name, count)| count > 0 || name == "damaged_lines");
    let limits = &Vec::from_iter(limits);
    let render_line = |run: &LoadedRun<'_>, scrubber: &mut Scrubber<'_>, line: &mut String| {
        // `event.original` has these values too, and they are counted there.
        let fields = scrubber.scrub_uncounted(|scrubber| RunFields::new(run, scrubber));
        let document = EcsDocument { run, fields, is_refused: run.is_refused(), host, limits };
        JsonWriter::new(line).write_object("", |json| document.write(json, scrubber));
        line.push('\n');
    };
    write_rows(catalog, policy, render_line, |line| out.write_all(line.as_bytes()))
}

struct EcsDocument<'a> {
    run: &'a LoadedRun<'a>,
    fields: RunFields<'a>,
    is_refused: bool,
    host: Option<&'a str>,
    limits: &'a [(&'a str, u64)],
}

impl EcsDocument<'_> {
    fn write(&self, json: &mut JsonWriter<'_>, scrubber: &mut Scrubber<'_>) {
        let (run, mut original) = (self.run, 0..0);
        json.write_plain("@timestamp", run.time);
        json.write_text("message", Some([&self.fields.tool, " ", run.status.as_str()].concat()));
        json.write_object("ecs", |json| json.write_keyword("version", ECS_VERSION));
        json.write_object("event", |json| {
            self.write_event(json);
            original = json.write_string("original", &format_records(run, scrubber));
        });
        json.write_object("log", |json| {
            json.write_keyword("level", self.select_log_level());
            let path = scrubber.scrub_text(run.location().path(), TextKind::Name);
            json.write_object("file", |json| json.write_name("path", Some(path)));
        });
        self.write_context(json);
        scrubber.scrub_uncounted(|scrubber| write_rule_and_file(run, json, scrubber));
        json.write_object("auditline", |json| {
            self.write_custom_fields(json, scrubber);
            let input = run.started().map(|started| json.write_string("input", &scrubber.scrub_json(&started.input)));
            truncate_line(json, original, input.unwrap_or_default());
        });
    }

    fn write_event(&self, json: &mut JsonWriter<'_>) {
        let run = self.run;
        // A failure that is not a refusal does not show whether access was granted.
        let (types, outcome) = match run.status {
            Status::Completed => (r#"["access","allowed"]"#, "success"),
            Status::Unfinished | Status::InputRequired | Status::Unknown => (r#"["access"]"#, "unknown"),
            _ if self.is_refused => (r#"["access","denied"]"#, "failure"),
            _ => (r#"["access"]"#, "failure"),
        };
        json.write_plain("id", run.id);
        json.write_keyword("kind", "event");
        json.write_raw("category", r#"["api"]"#);
        json.write_raw("type", types);
        json.write_keyword("module", "auditline");
        json.write_keyword("dataset", "auditline.run");
        json.write_name("action", Some(&self.fields.tool));
        json.write_keyword("outcome", outcome);
        json.write_text("reason", self.fields.outcome_reason.as_ref().filter(|_| !run.status.is_failure()));
        json.write_plain("start", run.time);
        if let Some(terminal) = run.terminal() {
            json.write_plain("end", terminal.timestamp);
            let duration_ns = (terminal.duration_ms.to_f64() * 1e6).clamp(-MAX_DURATION_NS, MAX_DURATION_NS);
            json.write_raw("duration", duration_ns.round() as i64);
        }
    }

    fn select_log_level(&self) -> &'static str {
        match self.run.status {
            Status::Completed | Status::InputRequired if self.run.decisions().next().is_none() => "info",
            Status::Failed | Status::Timeout => "error",
            _ => "warning",
        }
    }

    /// Writes the error, the parties of the call, its transport and its trace.
    fn write_context(&self, json: &mut JsonWriter<'_>) {
        let (fields, context) = (&self.fields, &self.fields.context);
        json.write_object("host", |json| json.write_name("name", self.host));
        json.write_object("error", |json| {
            json.write_name("type", fields.error_type.as_ref());
            json.write_text("message", fields.outcome_reason.as_ref().filter(|_| self.run.status.is_failure()));
        });
        json.write_object("user", |json| json.write_name("id", decode_text(&context.actor)));
        json.write_object("user_agent", |json| {
            json.write_name("name", decode_text(&context.client));
            json.write_name("version", fields.client_version.as_ref());
        });
        json.write_object("service", |json| {
            json.write_name("name", decode_text(&context.server));
            json.write_name("version", fields.server_version.as_ref());
        });
        json.write_object("url", |json| json.write_text("full", fields.endpoint.as_ref()));
        // Unlike `source.ip`, this field accepts the marker of a withheld address.
        json.write_object("source", |json| json.write_name("address", fields.peer_address.as_ref()));
        if let Some(status) = fields.http_status {
            json.write_object("http", |json| {
                json.write_object("response", |json| json.write_raw("status_code", status))
            });
        }
        if let Some(model) = decode_text(&context.model) {
            json.write_object("gen_ai", |json| {
                json.write_object("request", |json| json.write_name("model", Some(model)))
            });
        }
        if let Some(parent) = decode_text(&context.traceparent).as_deref().and_then(TraceParent::parse) {
            json.write_object("trace", |json| json.write_plain("id", parent.trace_id));
            json.write_object("span", |json| json.write_plain("id", SpanIds::new(self.run.id).span_id()));
        }
    }

    /// Writes the `auditline.*` fields, for which ECS defines no name.
    fn write_custom_fields(&self, json: &mut JsonWriter<'_>, scrubber: &mut Scrubber<'_>) {
        let (run, fields, context) = (self.run, &self.fields, &self.fields.context);
        json.write_raw("format_version", 1);
        json.write_keyword("outcome", run.status.as_str());
        json.write_name("interface", fields.interface.as_ref());
        json.write_text("source_reference", fields.source_reference.as_ref());
        json.write_name("request_id", fields.request_id.as_ref());
        json.write_name("session_id", decode_text(&context.session_id));
        json.write_text("subject", decode_text(&context.subject));
        json.write_text("user_intent", decode_text(&context.user_intent));
        json.write_text("reason", decode_text(&context.reason));
        json.write_name("turn_id", decode_text(&context.turn_id));
        context.definition_sha256.inspect(|digest| json.write_plain("definition_sha256", digest));
        json.write_objects("decisions", run.decisions(), MAX_LIST_BYTES, |json, event| {
            json.write_keyword("decision", event.decision.as_str());
            for (key, name) in [("stage", &event.stage), ("risk_type", &event.risk_type)] {
                let name = scrubber.scrub_uncounted(|scrubber| scrubber.scrub_text(name.decode(), TextKind::Name));
                json.write_name(key, Some(name));
            }
        });
        json.write_objects("lines", &run.records, MAX_LIST_BYTES, |json, line| {
            json.write_name("file", Some(scrubber.scrub_text(line.location.path(), TextKind::Name)));
            json.write_raw("line", line.location.line.unwrap_or(0));
        });
        json.write_object("evidence_limits", |json| {
            self.limits.iter().for_each(|(name, count)| json.write_raw(name, count));
        });
    }
}

fn write_rule_and_file(run: &LoadedRun<'_>, json: &mut JsonWriter<'_>, scrubber: &mut Scrubber<'_>) {
    let block = run.decisions().find(|event| event.decision == Decision::Blocked);
    if let Some(event) = block.or(run.decisions().next()) {
        json.write_object("rule", |json| {
            json.write_name("name", Some(scrubber.scrub_text(event.stage.decode(), TextKind::Name)));
            json.write_name("category", Some(scrubber.scrub_text(event.risk_type.decode(), TextKind::Name)));
        });
    }
    if let Some(snapshot) = run.snapshot() {
        let path = scrubber.scrub_text(snapshot.original_path.decode(), TextKind::RecordField("original_path"));
        let name = scrubber.scrub_text(snapshot.original_name.decode(), TextKind::RecordField("original_name"));
        json.write_object("file", |json| {
            json.write_text("path", Some(path));
            json.write_name("name", Some(name));
            json.write_object("hash", |json| json.write_plain("sha256", snapshot.sha256));
        });
    }
}

/// Returns the run's lines, without the arguments that `auditline.input` has.
fn format_records(run: &LoadedRun<'_>, scrubber: &mut Scrubber<'_>) -> String {
    let mut lines = String::with_capacity(run.records.iter().map(|line| line.record.source().as_str().len() + 1).sum());
    for (index, line) in run.records.iter().enumerate() {
        let record = line.record.source().as_json();
        match line.record {
            Record::Started(_) if index == 0 => scrubber.write_record_without(&record, "input", &mut lines),
            _ => lines.push_str(&scrubber.scrub_record(&record)),
        }
        lines.push('\n');
    }
    lines.pop();
    lines
}

/// Shortens the two fields that have no limit of their own until the line fits, and writes `auditline.truncated`.
fn truncate_line(json: &mut JsonWriter<'_>, original: Range<usize>, input: Range<usize>) {
    let available_bytes = MAX_LINE_BYTES.saturating_sub(json.count_bytes() - original.len() - input.len());
    let input_bytes = input.len().min(available_bytes.saturating_sub(original.len().min(MIN_ORIGINAL_BYTES)));
    let mut names = json.take_truncated_fields();
    // `input` is later in the line, so truncating it first keeps the range of `original` valid.
    names.extend(json.truncate_string(input, input_bytes).then(|| "auditline.input".to_owned()));
    names.extend(json.truncate_string(original, available_bytes - input_bytes).then(|| "event.original".to_owned()));
    if !names.is_empty() {
        json.write_array("truncated", |json| names.iter().for_each(|name| json.write_plain("", name)));
    }
}
