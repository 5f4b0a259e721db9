//! Edits of the schemas that auditline publishes.

use auditline::{Kind, schema};
use serde_json::{Value, json};

use crate::{classify_change, compare_and_validate};

fn edit_copy(schema: &Value, pointer: &str, edit: impl FnOnce(&mut Value)) -> Value {
    let mut schema = schema.clone();
    edit(schema.pointer_mut(pointer).expect(pointer));
    schema
}

/// Lists the JSON pointer of each object schema that has `properties`.
fn list_object_pointers(schema: &Value) -> Vec<String> {
    let definitions = schema.get("$defs").and_then(Value::as_object).into_iter().flatten();
    let pointers = definitions.map(|(name, _)| format!("/$defs/{name}")).chain([String::new()]);
    pointers.filter(|pointer| schema.pointer(&format!("{pointer}/properties")).is_some()).collect()
}

#[test]
fn added_optional_field_is_compatible_and_added_required_field_is_breaking() {
    for old in Kind::ALL.map(|kind| schema::generate_schema(kind).to_value()) {
        for pointer in list_object_pointers(&old) {
            let optional =
                edit_copy(&old, &pointer, |object| object["properties"]["added"] = json!({"type": "string"}));
            assert_eq!(classify_change(&old, &optional), "compatible", "{pointer}");
            let required = edit_copy(&optional, &pointer, |object| object["allOf"] = json!([{"required": ["added"]}]));
            assert_eq!(classify_change(&old, &required), "records", "{pointer}");
        }
    }
}

#[test]
fn each_edit_is_reported_once() {
    let old = schema::generate_schema(Kind::ToolEvent).to_value();
    let new = edit_copy(&old, "/$defs", |definitions| {
        definitions["Terminal"]["properties"]["event"]["enum"] =
            json!(["completed", "failed", "blocked", "timeout", "gone"]);
        definitions["Terminal"]["properties"]["duration_ms"]["minimum"] = json!(0);
        definitions["ToolError"]["properties"]["phase"]["maxLength"] = json!(9);
        definitions["Started"]["required"].as_array_mut().unwrap().push(json!("client"));
    });
    let mut actual: Vec<_> = compare_and_validate(&old, &new)
        .into_iter()
        .map(|change| format!("{:?} {}", change.effect, change.location.unwrap()))
        .collect();
    actual.sort();
    let expected = [
        "OldReadersReject #/$defs/Terminal/properties/event/enum",
        "OldRecordsFail #/$defs/Started/required",
        "OldRecordsFail #/$defs/Terminal/properties/duration_ms/minimum",
        "OldRecordsFail #/$defs/Terminal/properties/event/enum",
        "OldRecordsFail #/$defs/ToolError/properties/phase/maxLength",
    ];
    assert_eq!(actual, expected);
}

#[test]
fn patterns_are_compared_by_language() {
    let old = schema::generate_schema(Kind::SecurityEvent).to_value();
    for (from, to, expected) in [
        ("[0-9]", r"\d", "compatible"),
        ("[0-9a-f]{16}", "[0-9a-f]{16,32}", "readers"),
        ("0229", "0230", "both"),
        ("_[0-9]+$", "_[0-9]{1,9}$", "records"),
    ] {
        let replace = |pattern: &mut Value| *pattern = pattern.as_str().unwrap().replace(from, to).into();
        assert_eq!(
            classify_change(&old, &edit_copy(&old, "/properties/security_event_id/pattern", replace)),
            expected,
            "{to}"
        );
    }
}
