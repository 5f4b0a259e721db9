//! Small pairs of schemas, each with the outcome that JSON Schema gives it.

use auditline_schema_diff::{Compatibility, Effect, compare_values};
use serde_json::{Value, json};

use crate::classify_change;

#[test]
fn each_pair_has_the_expected_outcome() {
    let mut mismatches = Vec::new();
    for case in include_str!("pairs.txt").split("\n\n").skip(1) {
        let [title, old, new] = case.lines().collect::<Vec<_>>()[..] else { panic!("not three lines: {case}") };
        let [old, new] = [old, new].map(|schema| serde_json::from_str::<Value>(schema).expect(title));
        let actual = classify_change(&old, &new);
        if !title.starts_with(&format!("{actual}:")) {
            mismatches.push(format!("{actual}, not {title}"));
        }
        assert_eq!((classify_change(&old, &old), classify_change(&new, &new)), ("compatible", "compatible"), "{title}");
    }
    assert!(mismatches.is_empty(), "{mismatches:#?}");
}

#[test]
fn large_union_is_decided() {
    let union = |last: Value| {
        let variant = |tag: usize| {
            let mut fields: serde_json::Map<_, _> =
                (0..10).map(|n| (format!("f{n}"), json!({"maximum": tag}))).collect();
            fields.insert("tag".to_owned(), json!({"const": tag}));
            fields.extend(last.as_object().cloned().filter(|_| tag == 29).unwrap_or_default());
            json!({"type": "object", "required": ["tag"], "properties": fields})
        };
        json!({"oneOf": (0..30).map(variant).collect::<Vec<_>>()})
    };
    assert_eq!(classify_change(&union(json!({})), &union(json!({"new": {"type": "null"}}))), "compatible");
    assert_eq!(classify_change(&union(json!({})), &union(json!({"f9": {"maximum": 28}}))), "records");
}

#[test]
fn replacing_dependencies_under_2020_12_breaks_old_records() {
    let changes =
        compare_values(&json!({"dependencies": {"a": ["b"]}}), &json!({"dependentRequired": {"a": ["b"]}})).unwrap();
    assert_eq!((changes[0].verdict, changes[0].effect), (Compatibility::Breaking, Effect::OldRecordsFail));
    let witness = changes[0].witness.as_ref().unwrap();
    assert!(witness.get("a").is_some() && witness.get("b").is_none(), "{witness}");
}

#[test]
fn witness_past_the_budget_is_undecided() {
    let nest = |depth, leaf: &str| {
        (0..depth).fold(json!({"type": leaf}), |items, _| json!({"type": "array", "minItems": 100, "items": items}))
    };
    assert_eq!(classify_change(&nest(2, "null"), &nest(2, "boolean")), "both");
    assert_eq!(classify_change(&nest(4, "null"), &nest(4, "boolean")), "undecided");
    assert_eq!(classify_change(&nest(4, "null"), &nest(4, "null")), "compatible");
}

#[test]
fn invalid_schema_is_an_error() {
    for (schema, reason) in [
        (json!({"type": "text"}), "not a valid JSON Schema at #/type"),
        (json!([]), "an object or a boolean"),
        (json!({"$ref": "#/$defs/gone"}), "/$defs/gone"),
        (json!({"$ref": "https://example.test/a.json"}), "not self-contained"),
        (json!({"anyOf": [{"$ref": "#"}]}), "`$ref` cycle"),
    ] {
        let error = format!("{:#}", compare_values(&schema, &schema).unwrap_err());
        assert!(error.contains(reason), "{schema}: {error}");
    }
}
