//! Adapts the schema that schemars derives for a record struct to the rules of Audit v1.

use schemars::Schema;
use schemars::transform::Transform;
use serde_json::{Map, Value};

/// Allows unknown fields, requires the given keys, and rejects `null` for every other field.
pub(super) struct ObjectSchema(pub &'static [&'static str]);

impl Transform for ObjectSchema {
    fn transform(&mut self, schema: &mut Schema) {
        let (Self(required_keys), object) = (self, schema.ensure_object());
        unwrap_description(object);
        object.insert("additionalProperties".to_owned(), true.into());
        // For serialization, schemars also requires the `Option` fields.
        object.remove("required");
        if !required_keys.is_empty() {
            object.insert("required".to_owned(), required_keys.to_vec().into());
        }
        for (key, property) in object.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
            let Value::Object(property) = property else { continue };
            unwrap_description(property);
            if !required_keys.contains(&key.as_str()) {
                reject_null(property);
            }
        }
    }
}

/// Turns the schema of `Option<T>` into the schema of `T`.
fn reject_null(schema: &mut Map<String, Value>) {
    if let Some(Value::Object(inner)) = schema.remove("anyOf").map(|mut alternatives| alternatives[0].take()) {
        schema.extend(inner);
    }
    if let Some(types) = schema.get_mut("type").filter(|types| types.is_array()) {
        *types = types[0].take();
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
}

/// Removes the line breaks of a wrapped doc comment.
fn unwrap_description(schema: &mut Map<String, Value>) {
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}
