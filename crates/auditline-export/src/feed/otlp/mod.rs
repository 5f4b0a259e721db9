//! One span per run in OTLP JSON, by OpenTelemetry's semantic conventions for MCP.

mod attributes;
mod batch;
mod span;

use std::io::Write;

use auditline_evidence::{Catalog, LoadedRun};

use self::batch::Batcher;
use super::json_writer::JsonWriter;
use super::rows::write_rows;
use super::run_fields::RunFields;
use crate::Error;
use crate::personal::{Policy, Scrubber, WithheldCounts};

#[derive(Default)]
pub struct OtlpOptions<'a> {
    /// The value of `host.name`.
    pub host: Option<&'a str>,
    /// Whether to write `gen_ai.tool.call.arguments`, which the conventions make opt-in.
    pub includes_arguments: bool,
}

/// Writes the catalog's runs as lines that are each an `ExportTraceServiceRequest`.
pub fn write(
    catalog: &Catalog<'_>,
    options: &OtlpOptions<'_>,
    policy: &Policy,
    out: &mut (dyn Write + Send),
) -> Result<WithheldCounts, Error> {
    // A row is the run's resource, a line feed, and its span.
    let render_row = |run: &LoadedRun<'_>, scrubber: &mut Scrubber<'_>, row: &mut String| {
        let fields = RunFields::new(run, scrubber);
        JsonWriter::new(row).write_object("", |json| span::write_resource(json, &fields, options.host));
        row.push('\n');
        let arguments = run.started().filter(|_| options.includes_arguments);
        let arguments = arguments.map(|started| scrubber.scrub_json(&started.input));
        JsonWriter::new(row)
            .write_object("", |json| span::write_span(json, run, &fields, arguments.as_deref(), scrubber));
    };
    let mut batcher = Batcher::new(out);
    let withheld = write_rows(catalog, policy, render_row, |row| {
        let (resource, span) = row.split_once('\n').expect("`render_row` writes a line feed");
        batcher.add_span(resource, span)
    })?;
    batcher.write_request()?;
    Ok(withheld)
}
