//! Distinguishes keywords that constrain a value from annotations and definitions.

use jsonschema::JsonType;
use referencing::Draft;
use serde_json::Value;

/// Whether `schema` has a keyword that can reject a value under `draft`. A reference counts as one.
pub fn has_constraint(schema: &Value, draft: Draft) -> bool {
    let Value::Object(keywords) = schema else { return *schema == false };
    let is_constraint = |schema| has_constraint(schema, draft);
    let mut known = keywords.iter().filter(|(keyword, _)| draft.is_known_keyword(keyword));
    known.any(|(keyword, value)| match keyword.as_str() {
        "properties" | "patternProperties" | "dependentSchemas" => {
            value.as_object().is_some_and(|schemas| schemas.values().any(is_constraint))
        }
        "allOf"
        | "anyOf"
        | "items"
        | "prefixItems"
        | "additionalItems"
        | "unevaluatedItems"
        | "additionalProperties"
        | "unevaluatedProperties"
        | "propertyNames" => {
            value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().any(is_constraint)
        }
        "then" | "else" => keywords.contains_key("if") && is_constraint(value),
        "dependencies" | "dependentRequired" => value.as_object().is_some_and(|names| !names.is_empty()),
        "type" => value.is_array() || value.as_str().is_some_and(|name| name.parse::<JsonType>().is_ok()),
        "required" => value.as_array().is_some_and(|names| !names.is_empty()),
        "$ref" | "$dynamicRef" | "$recursiveRef" | "oneOf" | "not" | "enum" | "const" | "pattern" | "format"
        | "multipleOf" | "contains" | "uniqueItems" => true,
        other => ["min", "max", "exclusive"].iter().any(|prefix| other.starts_with(prefix)),
    })
}

/// Whether `keyword` only describes a schema.
pub fn is_annotation(keyword: &str) -> bool {
    matches!(
        keyword,
        "title" | "description" | "default" | "examples" | "deprecated" | "readOnly" | "writeOnly" | "$comment"
    )
}

/// Whether `value` is meant as a schema. Almost every JSON object is a valid one, because unknown keys are ignored.
pub fn is_schema(value: &Value) -> bool {
    let Value::Object(members) = value else { return value.is_boolean() };
    let draft = Draft::default();
    has_constraint(value, draft)
        || ["$defs", "definitions"].iter().any(|&keyword| value[keyword].is_object())
        || value["$schema"].as_str().is_some_and(|uri| uri.contains("//json-schema.org/"))
        || members.keys().all(|key| draft.is_known_keyword(key) || is_annotation(key))
}
