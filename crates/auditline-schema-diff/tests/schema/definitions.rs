//! Files that only hold definitions, pointers into files, and files that are not schemas.

use auditline_schema_diff::compare_paths;
use serde_json::{Value, json};

/// Compares two documents at two pointers. Returns each schema's name with its verdict, or the error message.
fn compare_at(old: (&Value, &str), new: (&Value, &str)) -> Vec<String> {
    let directory = tempfile::tempdir().unwrap();
    let [old, new] = [("old.json", old), ("new.json", new)].map(|(name, (document, pointer))| {
        std::fs::write(directory.path().join(name), document.to_string()).unwrap();
        directory.path().join(format!("{name}{pointer}"))
    });
    match compare_paths(&old, &new) {
        Ok(diff) => diff.files.iter().map(|file| format!("{} {:?}", file.file, file.verdict)).collect(),
        Err(error) => vec![format!("{error:#}")],
    }
}

fn create_versions() -> [Value; 2] {
    let old = json!({"$schema": "http://json-schema.org/draft-07/schema#", "definitions": {
        "Id": {"type": "number"},
        "Gone": {"type": "null"},
        "Request": {"properties": {"id": {"$ref": "#/definitions/Id"}}},
        "a/b c%": {"type": "string"},
    }});
    let new = json!({"$defs": {
        "Id": {"type": "integer"},
        "New": {"type": "null"},
        "Request": {"properties": {"id": {"$ref": "#/$defs/Id"}}},
        "a/b c%": {"type": ["string"]},
    }});
    [old, new]
}

#[test]
fn definitions_are_compared_by_name() {
    let [mut old, mut new] = create_versions();
    let expected = [
        // `$schema` was removed.
        "new.json Compatible",
        "new.json#/$defs/Id Breaking",
        "new.json#/$defs/New Compatible",
        "new.json#/$defs/Request Breaking",
        "new.json#/$defs/a~1b c% Compatible",
        "new.json#/definitions/Gone Breaking",
    ];
    assert_eq!(compare_at((&old, ""), (&new, "")), expected);
    (old["type"], new["type"]) = ("object".into(), "object".into());
    assert_eq!(compare_at((&old, ""), (&new, "")), expected);
}

#[test]
fn root_that_gains_a_constraint_is_compared_too() {
    let old = json!({"$defs": {"a": {"type": "null"}}});
    let new = json!({"$defs": {"a": {"type": "null"}}, "$ref": "#/$defs/a"});
    assert_eq!(compare_at((&old, ""), (&new, "")), ["new.json Breaking", "new.json#/$defs/a Compatible"]);
}

#[test]
fn pointer_selects_one_schema() {
    let [old, new] = create_versions();
    let compare = |old_pointer, new_pointer| compare_at((&old, old_pointer), (&new, new_pointer)).join(", ");
    assert_eq!(compare("#/definitions/Request", "#/$defs/Request"), "new.json#/$defs/Request Breaking");
    assert_eq!(compare("#/definitions/Gone", "#/%24defs/New"), "new.json#/$defs/New Compatible");
    assert!(compare("#/definitions/Id", "#/definitions/Id").ends_with("new.json: it has no value at #/definitions/Id"));
    assert!(compare("#/definitions", "#/$defs").contains("#/definitions is not a JSON Schema"));
}

#[test]
fn pointer_selects_a_schema_in_another_kind_of_document() {
    let create_api = |minimum: u8| {
        let schemas = json!({"List": {"items": {"$ref": "#/components/schemas/Count"}}, "Count": {"minimum": minimum}});
        json!({"openapi": "3.1.0", "components": {"schemas": schemas}})
    };
    let pointer = "#/components/schemas/List";
    assert_eq!(
        compare_at((&create_api(0), pointer), (&create_api(1), pointer)),
        [format!("new.json{pointer} Breaking")]
    );
}

#[test]
fn file_that_is_not_a_schema_is_an_error() {
    for data in [
        json!({"name": "a", "description": "b", "dependencies": {}}),
        json!({"schema_version": 1, "event": "started"}),
        json!({"openapi": "3.1.0", "components": {}}),
        json!([1]),
    ] {
        assert!(compare_at((&data, ""), (&data, ""))[0].contains("is not a JSON Schema"), "{data}");
    }
}
