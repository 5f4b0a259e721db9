//! Random edits of random schemas, checked by trying many small values on an independent validator.

use auditline_schema_diff::{Compatibility, Effect};
use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::compare_and_validate;

const NAMES: [&str; 3] = ["a", "b", "ab"];
const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
const PATTERNS: [&str; 5] = ["^a", "b$", "^a*$", "^.$", "ab|^b"];

fn choose_option<T: Copy>(random: &mut Rng, options: &[T]) -> T {
    options[random.usize(..options.len())]
}

fn generate_value(random: &mut Rng, depth: usize) -> Value {
    match random.usize(..if depth == 0 { 4 } else { 8 }) {
        0 => [json!(null), json!(true), json!(false)][random.usize(..3)].clone(),
        1 => json!(random.i32(-1..5)),
        2 => json!(f64::from(random.i32(-2..8)) / 2.0),
        3 => json!(choose_option(random, &["", "a", "b", "ab", "aa", "bab"])),
        4 => (0..random.usize(..4)).map(|_| generate_value(random, depth - 1)).collect(),
        _ => {
            (0..random.usize(..4)).map(|_| (choose_option(random, &NAMES), generate_value(random, depth - 1))).collect()
        }
    }
}

fn generate_schema(random: &mut Rng, depth: usize) -> Value {
    if random.usize(..12) == 0 {
        return random.bool().into();
    }
    Value::Object((0..random.usize(1..4)).map(|_| generate_keyword(random, depth)).collect())
}

fn generate_keyword(random: &mut Rng, depth: usize) -> (String, Value) {
    let (names, value): (&[&str], Value) = match random.usize(..if depth == 0 { 9 } else { 19 }) {
        0 | 1 => (&["type"], json!(choose_option(random, &TYPES))),
        2 => (
            &["enum"],
            json!([generate_value(random, 0), [generate_value(random, 0)], {"a": generate_value(random, 0)}]),
        ),
        3 => (&["const"], generate_value(random, 1)),
        4 => (
            &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
            json!(choose_option(random, &[0.5, 1.0, 2.0, 3.0])),
        ),
        5 => (
            &["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"],
            json!(random.usize(..3)),
        ),
        6 => (&["pattern"], json!(choose_option(random, &PATTERNS))),
        7 => (&["required"], json!([choose_option(random, &NAMES)])),
        8 => (&["uniqueItems"], json!(true)),
        9..=11 => (
            &["properties", "properties", "dependentSchemas"],
            json!({choose_option(random, &NAMES): generate_schema(random, depth - 1)}),
        ),
        12 => (&["patternProperties"], json!({choose_option(random, &PATTERNS): generate_schema(random, depth - 1)})),
        13 | 14 => (
            &["allOf", "anyOf", "oneOf", "prefixItems"],
            json!([generate_schema(random, depth - 1), generate_schema(random, depth - 1)]),
        ),
        15 => (&["items", "additionalProperties"], json!({"$ref": "#"})),
        16 => (&["not", "if", "if", "then", "else"], generate_schema(random, depth - 1)),
        _ => (
            &["items", "contains", "additionalProperties", "propertyNames", "unevaluatedProperties"],
            generate_schema(random, depth - 1),
        ),
    };
    (choose_option(random, names).to_owned(), value)
}

/// Adds, replaces or removes one keyword, at any depth.
fn mutate_schema(random: &mut Rng, schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut().filter(|keywords| !keywords.is_empty()) else { return };
    let name = keywords.keys().nth(random.usize(..keywords.len())).cloned().expect("it has a keyword");
    match (name.as_str(), &mut keywords[&name], random.usize(..4)) {
        ("properties" | "patternProperties" | "dependentSchemas", Value::Object(schemas), 1..) => {
            schemas.values_mut().for_each(|schema| mutate_schema(random, schema));
        }
        ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(schemas), 1..) => {
            mutate_schema(random, &mut schemas[0])
        }
        (name, schema @ Value::Object(_), 1..) if name != "const" => mutate_schema(random, schema),
        (_, _, 0 | 1) => drop(keywords.remove(&name)),
        _ => keywords.extend([generate_keyword(random, 1)]),
    }
}

/// Declares every name at every depth without changing which values are valid, so that no generated value has an
/// undeclared field.
fn declare_all_names(schema: &Value) -> Value {
    let names = json!({"$ref": "#/$defs/names"});
    let fields: Map<_, _> = NAMES.iter().map(|&name| (name.to_owned(), names.clone())).collect();
    let schema = serde_json::from_str::<Value>(&schema.to_string().replace("\"#\"", "\"#/$defs/root\"")).unwrap();
    json!({"allOf": [{"$ref": "#/$defs/root"}, names], "$defs": {"root": schema, "names": {"properties": fields, "items": names}}})
}

#[test]
fn every_difference_found_by_brute_force_is_reported() {
    let rounds = std::env::var("AUDITLINE_DIFF_ROUNDS").map_or(150, |rounds| rounds.parse().unwrap());
    let mut random = Rng::with_seed(5);
    let values: Vec<_> = (0..600).map(|_| generate_value(&mut random, 2)).collect();
    let mut verdicts = Vec::new();
    for _ in 0..rounds {
        let mut schema = generate_schema(&mut random, 2);
        let old = declare_all_names(&schema);
        mutate_schema(&mut random, &mut schema);
        let new = declare_all_names(&schema);
        let changes = compare_and_validate(&old, &new);
        let [before, after] = [&old, &new].map(|schema| jsonschema::validator_for(schema).unwrap());
        for value in values.iter().filter(|value| before.is_valid(value) != after.is_valid(value)) {
            let effect = if before.is_valid(value) { Effect::OldRecordsFail } else { Effect::OldReadersReject };
            assert!(changes.iter().any(|change| change.effect == effect), "missed {value}\n{old}\n{new}");
        }
        let is_supported = ![&old, &new].iter().any(|schema| schema.to_string().contains("unevaluated"));
        verdicts.extend(is_supported.then(|| Compatibility::from_changes(&changes)));
    }
    let share = |verdict| verdicts.iter().filter(|&&actual| actual == verdict).count() as f64 / verdicts.len() as f64;
    let shares = [Compatibility::Compatible, Compatibility::Undecided, Compatibility::Breaking].map(share);
    println!("compatible, undecided, breaking of {}: {shares:?}", verdicts.len());
    assert!(shares[0] > 0.2 && shares[1] < 0.01 && shares[2] > 0.2, "{shares:?}");
}
