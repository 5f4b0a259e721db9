//! The constructors and schemas that the record structs derive.

use auditline::record::extra::{Part, Response, TerminalExtra};
use auditline::record::{Checkpoint, Outcome, Terminal, ToolError};
use auditline::{Kind, Record};
use schemars::generate::SchemaSettings;
use serde_json::json;

use super::{RUN_ID, build_terminal};

#[test]
fn constructor_takes_required_fields_and_setters_take_optional_fields() {
    let (run_id, timestamp) = (RUN_ID.parse().unwrap(), "2026-08-30T08:30:16Z".parse().unwrap());
    let terminal = Terminal::new(Default::default(), run_id, Outcome::Failed, "t".into(), timestamp, 5.into())
        .with_error(Some(ToolError::new("E".into(), "m".into())));
    let expected = json!({
        "schema_version": 1, "run_id": RUN_ID, "event": "failed", "tool": "t",
        "timestamp": "2026-08-30T08:30:16.000000+00:00", "duration_ms": 5, "error": {"type": "E", "message": "m"},
    });
    assert_eq!(serde_json::to_value(terminal).unwrap(), expected);
}

#[test]
fn invalid_extra_field_does_not_affect_the_others() {
    let response = r#"{"parts":[{"type":"text","size_bytes":2}]}"#;
    let line = build_terminal(&format!(r#","task_id":7,"response":{response},"x":1,"error_code":null"#));
    let Ok(Record::Terminal(terminal)) = Record::parse(&line, Kind::ToolEvent) else { panic!("{line}") };
    let extra = TerminalExtra::from_record(&terminal);
    let expected = Response::new(vec![Part::new("text".into(), 2.into())]);
    assert_eq!(extra, TerminalExtra::new().with_response(Some(expected)));
    let fields: Vec<_> = extra.to_extra().into_iter().map(|(key, value)| (key, value.to_string())).collect();
    assert_eq!(fields, [("response", response.to_owned())]);
}

#[test]
fn optional_fields_are_neither_required_nor_nullable_in_either_contract() {
    let settings = SchemaSettings::draft2020_12();
    for settings in [settings.clone().for_deserialize(), settings.for_serialize()] {
        let schema = settings.into_generator().into_root_schema_for::<Checkpoint>().to_value();
        assert_eq!(schema["required"], json!(["schema_version", "timestamp", "step", "event"]));
        assert_eq!(schema["properties"]["tool"]["type"], "string");
        assert!(!schema.to_string().contains("null"), "{schema}");
    }
}
