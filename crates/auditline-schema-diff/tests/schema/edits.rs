//! The list of compatible changes.

use auditline_schema_diff::Compatibility;
use serde_json::{Value, json};

use crate::compare_and_validate;

fn list_compatible_changes(old: Value, new: Value) -> Vec<String> {
    let changes = compare_and_validate(&old, &new).into_iter();
    let compatible = changes.filter(|change| change.verdict == Compatibility::Compatible);
    compatible.map(|change| format!("{} {}", change.location.unwrap(), change.message)).collect()
}

#[test]
fn every_edit_of_a_compatible_schema_is_listed() {
    let old = json!({"title": "a", "items": {"properties": {"a": {"enum": [1, 2]}}}});
    let new = json!({"items": {"properties": {"a": {"enum": [2, 1]}, "b": {"type": "null"}}}});
    let expected = [
        "#/items/properties/a/enum `enum` was changed",
        "#/items/properties/b the field `b` was added",
        "#/title `title` was removed",
    ];
    assert_eq!(list_compatible_changes(old.clone(), new), expected);
    assert!(compare_and_validate(&old, &old).is_empty());
}

#[test]
fn schema_that_moves_to_a_definition_is_one_edit() {
    let item = json!({"type": "object", "properties": {"a": {"type": "null"}}});
    let new = json!({"items": {"$ref": "#/$defs/item"}, "$defs": {"item": item}});
    let expected = ["#/$defs/item the definition `item` was added", "#/items the schema was changed"];
    assert_eq!(list_compatible_changes(json!({"items": item}), new), expected);
}

#[test]
fn breaking_edit_is_not_listed_as_compatible() {
    let old = json!({"properties": {"id": {"maximum": 2}}});
    let new =
        json!({"properties": {"id": {"maximum": 1, "title": "Id"}, "note": {}, "tenant": {}}, "required": ["tenant"]});
    let expected = ["#/properties/id/title `title` was added", "#/properties/note the field `note` was added"];
    assert_eq!(list_compatible_changes(old, new), expected);

    let closed = json!({"properties": {"x": {}, "y": {}}, "additionalProperties": false});
    assert_eq!(list_compatible_changes(json!({"additionalProperties": false}), closed), [""; 0]);
}
