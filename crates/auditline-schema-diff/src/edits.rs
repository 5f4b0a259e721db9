//! Lists the edits to a schema's text that break nothing.

use std::collections::BTreeSet;

use auditline_schema_loader::is_annotation;
use serde_json::{Map, Value};

use crate::loader::{DEFINITION_KEYWORDS, LoadedSchema};
use crate::pointer::join_pointer;
use crate::report::{Change, Compatibility, Effect};

/// Lists every edit if `incompatible` is empty. Otherwise lists only annotations, and new optional fields that none
/// of `incompatible` may concern.
pub fn list_compatible_edits(old: &LoadedSchema, new: &LoadedSchema, incompatible: &[Change]) -> Vec<Change> {
    let mut collector =
        EditCollector { incompatible, skips_definitions: old.holds_only_definitions(), edits: Vec::new() };
    collector.visit_schema(old.value(), new.value(), &format!("#{}", new.pointer));
    collector.edits
}

struct EditCollector<'a> {
    incompatible: &'a [Change],
    /// Whether the definitions are compared separately.
    skips_definitions: bool,
    edits: Vec<Change>,
}

impl EditCollector<'_> {
    fn visit_schema(&mut self, old: &Value, new: &Value, location: &str) {
        let (Value::Object(old_keywords), Value::Object(new_keywords)) = (old, new) else {
            return self.add_edit("the schema", Some(old), Some(new), location, false);
        };
        if old_keywords.contains_key("$ref") != new_keywords.contains_key("$ref") {
            // Keywords moved to or from a definition, so they were not added or removed.
            return self.add_edit("the schema", Some(old), Some(new), location, false);
        }
        for (keyword, old_value, new_value) in list_differences(old_keywords, new_keywords) {
            let (location, is_definitions) = (join_pointer(location, keyword), DEFINITION_KEYWORDS.contains(&keyword));
            match (keyword, old_value, new_value) {
                _ if is_definitions && self.skips_definitions => {}
                _ if is_definitions => self.visit_members("definition", old_value, new_value, &location, |_, _| true),
                ("properties", ..) => {
                    let is_required =
                        |name: &str| new["required"].as_array().is_some_and(|all| all.contains(&name.into()));
                    let is_optional = |this: &Self, name: &str| !is_required(name) && !this.may_concern_field(name);
                    self.visit_members("field", old_value, new_value, &location, is_optional);
                }
                ("patternProperties" | "dependentSchemas", ..) => {
                    self.visit_members("entry", old_value, new_value, &location, |_, _| false);
                }
                (
                    "allOf" | "anyOf" | "oneOf" | "prefixItems" | "items",
                    Some(Value::Array(old)),
                    Some(Value::Array(new)),
                ) if old.len() == new.len() => {
                    for (index, (old, new)) in old.iter().zip(new).enumerate() {
                        self.visit_schema(old, new, &format!("{location}/{index}"));
                    }
                }
                ("items" | "additionalProperties" | "if" | "then" | "else" | "not", Some(old), Some(new)) => {
                    self.visit_schema(old, new, &location);
                }
                // Definitions are paired by name, whichever keyword holds them.
                ("$ref", Some(Value::String(old)), Some(Value::String(new)))
                    if old.replacen("#/definitions/", "#/$defs/", 1) == *new => {}
                _ => self.add_edit(&format!("`{keyword}`"), old_value, new_value, &location, is_annotation(keyword)),
            }
        }
    }

    /// Visits the value of a keyword that maps names to schemas.
    fn visit_members(
        &mut self,
        noun: &str,
        old: Option<&Value>,
        new: Option<&Value>,
        location: &str,
        is_compatible_addition: impl Fn(&Self, &str) -> bool,
    ) {
        let empty = Map::new();
        let [old, new] = [old, new].map(|members| members.and_then(Value::as_object).unwrap_or(&empty));
        for (name, old, new) in list_differences(old, new) {
            let location = join_pointer(location, name);
            if let (Some(old), Some(new)) = (old, new) {
                self.visit_schema(old, new, &location);
            } else {
                let is_compatible = old.is_none() && is_compatible_addition(self, name);
                self.add_edit(&format!("the {noun} `{name}`"), old, new, &location, is_compatible);
            }
        }
    }

    /// Whether an incompatible change names the field, or may be about any field.
    fn may_concern_field(&self, name: &str) -> bool {
        const ANY_FIELD: [&str; 5] = [
            "/additionalProperties",
            "/unevaluatedProperties",
            "/patternProperties",
            "/propertyNames",
            "/maxProperties",
        ];
        self.incompatible.iter().any(|Change { message, location, .. }| {
            message.contains(name)
                || location.as_ref().is_none_or(|location| ANY_FIELD.iter().any(|keyword| location.contains(keyword)))
        })
    }

    fn add_edit(
        &mut self,
        subject: &str,
        old: Option<&Value>,
        new: Option<&Value>,
        location: &str,
        is_compatible: bool,
    ) {
        if old != new && (is_compatible || self.incompatible.is_empty()) {
            let verb = match (old, new) {
                (None, _) => "added",
                (_, None) => "removed",
                _ => "changed",
            };
            let edit = Change::new(Compatibility::Compatible, Effect::NoEffect, format!("{subject} was {verb}"));
            self.edits.push(Change { location: Some(location.to_owned()), ..edit });
        }
    }
}

/// Yields each key whose value differs, with its old and new value.
fn list_differences<'a>(
    old: &'a Map<String, Value>,
    new: &'a Map<String, Value>,
) -> impl Iterator<Item = (&'a str, Option<&'a Value>, Option<&'a Value>)> {
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    keys.into_iter().map(|key| (key.as_str(), old.get(key), new.get(key))).filter(|(_, old, new)| old != new)
}
