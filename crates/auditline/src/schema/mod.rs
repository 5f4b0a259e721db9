//! The JSON Schemas of the records, generated from their types.
//!
//! They use only features that validators and code generators interpret identically in all languages: named
//! objects, a tagged `oneOf`, ASCII patterns, and no `format` or conditionals.

mod scalars;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use crate::record::{Checkpoint, Kind, Outcome, SecurityEvent, Snapshot, Span, Start, Started, Terminal};

const TOOL_EVENT_DESCRIPTION: &str = "One line of a tool's ledger: the start or the end of a call.";

/// The self-contained schema of one kind of record. It accepts the same records as the reader.
///
/// ```
/// use auditline::record::Kind;
///
/// let schema = auditline::schema::generate_schema(Kind::Snapshot);
/// assert_eq!(schema.get("$id").unwrap(), "urn:auditline:schema:v1:snapshot");
/// ```
pub fn generate_schema(kind: Kind) -> Schema {
    build_document(kind.as_str(), |generator| match kind {
        Kind::ToolEvent => json_schema!({
            "title": "ToolEvent",
            "description": TOOL_EVENT_DESCRIPTION,
            "oneOf": [generator.subschema_for::<Started>(), generator.subschema_for::<Terminal>()],
        }),
        Kind::SecurityEvent => build_titled_schema::<SecurityEvent>(generator),
        Kind::Snapshot => build_titled_schema::<Snapshot>(generator),
        Kind::Checkpoint => build_titled_schema::<Checkpoint>(generator),
        Kind::Span => build_titled_schema::<Span>(generator),
    })
}

/// Tool events as one object without a union, for code generators that merge or ignore unions.
/// It requires only the fields that all events have, so validate with [`generate_schema`] instead.
pub fn generate_flat_tool_event_schema() -> Schema {
    build_document("tool-event-flat", |generator| {
        let (started, terminal) = (Started::json_schema(generator), Terminal::json_schema(generator));
        let mut properties = serde_json::Map::new();
        for schema in [&terminal, &started] {
            properties.extend(schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default());
        }
        let events = std::iter::once(Start::Started.as_str()).chain(Outcome::ALL.iter().map(|event| event.as_str()));
        properties["event"] = json!({
            "description": "`started`, or how the call ended.",
            "type": "string",
            "enum": events.collect::<Vec<_>>(),
        });
        properties["timestamp"]["description"] = "When the event happened, in UTC.".into();
        json_schema!({
            "title": "FlatToolEvent",
            "description": format!("{TOOL_EVENT_DESCRIPTION} This form is for code generators; validate with the tool-event schema."),
            "type": "object",
            "properties": properties,
            "required": Started::KEYS.iter().filter(|key| Terminal::KEYS.contains(key)).collect::<Vec<_>>(),
            "additionalProperties": true,
        })
    })
}

fn build_titled_schema<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = T::json_schema(generator);
    schema.insert("title".to_owned(), T::schema_name().into());
    schema
}

/// Adds the dialect, the id and the referenced definitions to the schema that `build` returns.
fn build_document(name: &str, build: impl FnOnce(&mut SchemaGenerator) -> Schema) -> Schema {
    let mut generator = SchemaSettings::draft2020_12().into_generator();
    let mut schema = build(&mut generator);
    schema.insert("$schema".to_owned(), schemars::consts::meta_schemas::DRAFT2020_12.into());
    schema.insert("$id".to_owned(), format!("urn:auditline:schema:v1:{name}").into());
    let definitions = generator.take_definitions(true);
    if !definitions.is_empty() {
        schema.insert("$defs".to_owned(), definitions.into());
    }
    schema
}
