//! The list of the files in `schema/`.

use auditline::Kind;
use auditline::record::session::{Definition, SessionEvent};
use auditline::schema::{generate_flat_tool_event_schema, generate_schema};
use auditline_conformance::{ComparisonReport, ConformanceReport, reader, server, writer::protocol as writer};
use auditline_evidence::removal::Removal;
use auditline_export::{article12, list, session, stats, timeline};
use auditline_gate::{Baseline, GatedReport};
use auditline_schema_diff::SchemaDiff;
use auditline_seal::proof::RunProof;
use auditline_seal::prune::PruneReport;
use schemars::generate::{Contract, SchemaSettings};
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

pub struct PublishedSchema {
    pub directory: &'static str,
    pub name: &'static str,
    pub description: &'static str,
    pub json: String,
}

pub fn list_schemas() -> Vec<PublishedSchema> {
    let publish = |directory, name, description, schema: Schema| {
        let json = serde_json::to_string_pretty(&schema).expect("a schema is JSON") + "\n";
        PublishedSchema { directory, name, description, json }
    };
    let kind = |kind: Kind, description| publish("v1", kind.as_str(), description, generate_schema(kind));
    let protocol =
        |name, description, schema| publish("protocol", name, description, add_title("protocol", name, schema));
    let tool = |name, description, schema| publish("tool", name, description, add_title("tool", name, schema));
    let recorder =
        |name, description, schema| publish("recorder", name, description, add_title("recorder", name, schema));
    let flat_tool_event = generate_flat_tool_event_schema();
    vec![
        kind(Kind::ToolEvent, "A line of audit/<tool>.jsonl"),
        publish("v1", "tool-event-flat", "tool-event without a union, for code generators", flat_tool_event),
        kind(Kind::SecurityEvent, "A line of audit/security.jsonl"),
        kind(Kind::Snapshot, "A line of snapshot/metadata.jsonl"),
        kind(Kind::Checkpoint, "A line of debug/checkpoints.jsonl"),
        kind(Kind::Span, "A line of debug/traces.jsonl"),
        recorder("session-event", "A line of session/sessions.jsonl", describe_input::<SessionEvent<'_>>()),
        recorder("definition", "A line of session/definitions.jsonl", describe_input::<Definition<'_>>()),
        protocol("writer-request", "A line to a writer under test", describe_input::<writer::Request>()),
        protocol("writer-reply", "A line from a writer under test", describe_input::<writer::Reply>()),
        protocol("reader-request", "A line to a reader under test", describe_input::<reader::protocol::Request>()),
        protocol("reader-reply", "A line from a reader under test", describe_output::<reader::protocol::Reply>()),
        tool("check", "The JSON of `check`", describe_output::<GatedReport<auditline_check::Report>>()),
        tool("conformance", "The JSON of `conformance`", describe_output::<GatedReport<ConformanceReport>>()),
        tool("comparison", "The JSON of `conformance` with several writers", describe_output::<ComparisonReport>()),
        tool("list", "The JSON of `list`", describe_output::<list::Listing<'_>>()),
        tool("show", "The JSON of `show`", describe_output::<timeline::ShowReport<'_>>()),
        tool("stats", "The JSON of `stats`", describe_output::<stats::Stats>()),
        tool("sessions", "The JSON of `sessions`", describe_output::<session::SessionListing>()),
        tool("definitions", "The JSON of `definitions`", describe_output::<session::DefinitionListing>()),
        tool("schema-diff", "The JSON of `schema diff`", describe_output::<SchemaDiff>()),
        tool("article12", "The document of `export article12`", describe_output::<article12::Document<'_>>()),
        tool("prune", "The JSON of `prune`", describe_output::<PruneReport>()),
        tool("removal", "A line of removal/removals.jsonl", describe_output::<Removal>()),
        tool("proof", "The document of `prove`", describe_output::<RunProof>()),
        tool("baseline", "The file of `--baseline`", describe_input::<Baseline>()),
        tool("calls", "The file of `conformance --calls`", describe_input::<server::CallsFile>()),
    ]
}

/// Sets `$id`, and a `title` from which code generators derive a type name.
fn add_title(directory: &str, name: &str, mut schema: Schema) -> Schema {
    let title: String = name.split('-').map(|word| word[..1].to_uppercase() + &word[1..]).collect();
    schema.insert("$id".to_owned(), format!("urn:auditline:schema:{directory}:v1:{name}").into());
    schema.insert("title".to_owned(), title.into());
    schema
}

/// Lists each example record's path relative to `schema/` and its content. The examples are the reader cases named
/// `valid/…` and `invalid/…`.
pub fn list_examples() -> Vec<(String, Vec<u8>)> {
    let example = |case: &reader::Case| match case.id.split('/').collect::<Vec<_>>()[..] {
        [validity @ ("valid" | "invalid"), kind, name] => {
            Some((format!("examples/{kind}/{validity}/{name}.json"), case.encode_file()))
        }
        _ => None,
    };
    reader::Corpus::built_in().cases.iter().filter_map(example).collect()
}

fn describe_output<T: JsonSchema>() -> Schema {
    generate_portable_schema::<T>(Contract::Serialize)
}

fn describe_input<T: JsonSchema>() -> Schema {
    generate_portable_schema::<T>(Contract::Deserialize)
}

/// Generates a self-contained schema that validators of every language load with their strictest settings.
fn generate_portable_schema<T: JsonSchema>(contract: Contract) -> Schema {
    let mut settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(normalize_schema));
    settings.contract = contract;
    settings.into_generator().into_root_schema_for::<T>()
}

fn normalize_schema(schema: &mut Schema) {
    // Ajv rejects formats such as `uint64`, and other validators ignore them.
    schema.remove("format");
    if let Some(Value::String(description)) = schema.get_mut("description") {
        // Removes the line wrapping of the doc comment.
        let paragraphs: Vec<_> = description.split("\n\n").map(|paragraph| paragraph.replace('\n', " ")).collect();
        *description = paragraphs.join("\n\n");
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn integer_schema_has_no_format_keyword() {
        let schema = super::describe_output::<Vec<u64>>();
        assert_eq!(schema.get("items").unwrap(), &serde_json::json!({"type": "integer", "minimum": 0}));
    }
}
