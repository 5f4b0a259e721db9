//! The keywords for objects and arrays.

use anyhow::Result;
use jsonschema::JsonType as Type;
use referencing::{Draft, Resolver};
use serde_json::{Map, Value};

use super::state::{Keywords, SchemaCompiler, Scope};
use crate::graph::{NodeId, Op};

impl SchemaCompiler {
    pub(super) fn compile_container_keyword(
        &mut self,
        name: &str,
        value: &Value,
        siblings: &Keywords,
        scope: &Scope<'_>,
    ) -> Result<Vec<NodeId>> {
        let get_length = |keyword| siblings.get(keyword).and_then(Value::as_array).map(Vec::len);
        let mut nodes = Vec::new();
        match (name, value) {
            ("required", Value::Array(names)) => nodes = self.compile_required(names),
            ("properties", Value::Object(schemas)) => {
                for (name, schema) in schemas {
                    let schema = self.compile_subschema(schema, scope.join(name))?;
                    nodes.push(self.graph.add(Op::Property(name.clone()), [schema]));
                }
            }
            ("patternProperties", Value::Object(schemas)) => {
                for (pattern, schema) in schemas {
                    let children =
                        [self.compile_pattern(pattern), self.compile_subschema(schema, scope.join(pattern))?];
                    nodes.push(self.graph.add(Op::Members, children));
                }
            }
            ("additionalProperties", _) => nodes.push(self.compile_other_members(&[siblings], value, scope)?),
            ("unevaluatedProperties", _) => {
                nodes.push(match collect_unconditional_schemas(siblings, &scope.resolver, 0) {
                    Some(schemas) => self.compile_other_members(&schemas, value, scope)?,
                    None => self.compile_opaque(Type::Object, name, value, scope)?,
                })
            }
            ("propertyNames", _) => {
                let allowed = self.compile_subschema(value, scope.clone())?;
                let children = [self.graph.add(Op::Not, [allowed]), self.graph.add(Op::Any, [])];
                nodes.push(self.graph.add(Op::Members, children));
            }
            ("dependencies" | "dependentRequired" | "dependentSchemas", Value::Object(dependencies)) => {
                for (name, dependency) in dependencies {
                    let then = match dependency {
                        Value::Array(names) => self.compile_required(names),
                        schema => vec![self.compile_subschema(schema, scope.join(name))?],
                    };
                    let constraints = [Op::Types(vec![Type::Object]), Op::Required(name.clone())];
                    let condition = constraints.map(|op| self.graph.add(op, [])).to_vec();
                    let children = [condition, then, Vec::new()].map(|parts| self.graph.add(Op::All, parts));
                    nodes.push(self.graph.add(Op::If, children));
                }
            }
            ("prefixItems" | "items", Value::Array(schemas)) => {
                for (index, schema) in self.compile_subschemas(schemas, scope)?.into_iter().enumerate() {
                    nodes.push(self.graph.add(Op::Items(index..index + 1), [schema]));
                }
            }
            ("items" | "additionalItems", _) => {
                let prefix_length = get_length("prefixItems").filter(|_| scope.draft >= Draft::Draft202012);
                if let Some(start) = if name == "items" { prefix_length.or(Some(0)) } else { get_length("items") } {
                    let schema = self.compile_subschema(value, scope.clone())?;
                    nodes.push(self.graph.add(Op::Items(start..usize::MAX), [schema]));
                }
            }
            ("unevaluatedItems", _) => nodes.push(self.compile_opaque(Type::Array, name, value, scope)?),
            ("contains", _) if has_any_keyword(siblings, &["minContains", "maxContains"]) => {
                let label = format!("contains {:?} {:?}", siblings.get("minContains"), siblings.get("maxContains"));
                nodes.push(self.compile_opaque(Type::Array, &label, value, scope)?);
            }
            ("contains", _) => {
                let contained = self.compile_subschema(value, scope.clone())?;
                let not_contained = self.graph.add(Op::Not, [contained]);
                let is_array = self.graph.add(Op::Types(vec![Type::Array]), []);
                let has_no_match = self.graph.add(Op::Items(0..usize::MAX), [not_contained]);
                let violation = self.graph.add(Op::All, [is_array, has_no_match]);
                nodes.push(self.graph.add(Op::Not, [violation]));
            }
            _ => {}
        }
        Ok(nodes)
    }

    fn compile_opaque(&mut self, kind: Type, label: &str, schema: &Value, scope: &Scope<'_>) -> Result<NodeId> {
        let schema = self.compile_subschema(schema, scope.clone())?;
        Ok(self.graph.add(Op::Opaque(Some(kind), label.to_owned()), [schema]))
    }

    /// Applies `schema` to each member that matches no `properties` or `patternProperties` of `declaring`.
    fn compile_other_members(&mut self, declaring: &[&Keywords], schema: &Value, scope: &Scope<'_>) -> Result<NodeId> {
        let keys =
            |name| declaring.iter().filter_map(move |keywords| keywords.get(name)?.as_object()).flat_map(Map::keys);
        let names: Vec<Value> = keys("properties").map(|name| name.as_str().into()).collect();
        let mut listed = vec![self.compile_enum(&names)];
        listed.extend(keys("patternProperties").map(|pattern| self.compile_pattern(pattern)));
        let listed = self.graph.add(Op::Any, listed);
        let children = [self.graph.add(Op::Not, [listed]), self.compile_subschema(schema, scope.clone())?];
        Ok(self.graph.add(Op::Members, children))
    }

    fn compile_required(&mut self, names: &[Value]) -> Vec<NodeId> {
        names.iter().filter_map(Value::as_str).map(|name| self.graph.add(Op::Required(name.to_owned()), [])).collect()
    }
}

/// Returns `keywords` and the schemas that it includes through `allOf` and `$ref`. Returns `None` unless their
/// `properties` and `patternProperties` alone determine which members are evaluated.
fn collect_unconditional_schemas<'a>(
    keywords: &'a Keywords,
    resolver: &Resolver<'a>,
    depth: usize,
) -> Option<Vec<&'a Keywords>> {
    const MAX_DEPTH: usize = 6;
    const CONDITIONAL_KEYWORDS: &[&str] =
        &["anyOf", "oneOf", "if", "dependencies", "dependentSchemas", "$dynamicRef", "$recursiveRef"];
    let evaluates_all_members =
        keywords.contains_key("additionalProperties") || depth > 0 && keywords.contains_key("unevaluatedProperties");
    if has_any_keyword(keywords, CONDITIONAL_KEYWORDS) || evaluates_all_members || depth > MAX_DEPTH {
        return None;
    }
    let mut schemas = vec![keywords];
    for part in keywords.get("allOf").and_then(Value::as_array).into_iter().flatten() {
        let part = part.as_object().filter(|part| !part.contains_key("$id"))?;
        schemas.extend(collect_unconditional_schemas(part, resolver, depth + 1)?);
    }
    if let Some(reference) = keywords.get("$ref") {
        let (target, resolver, _) = resolver.lookup(reference.as_str()?).ok()?.into_inner();
        schemas.extend(collect_unconditional_schemas(target.as_object()?, &resolver, depth + 1)?);
    }
    Some(schemas)
}

fn has_any_keyword(keywords: &Keywords, names: &[&str]) -> bool {
    names.iter().any(|&name| keywords.contains_key(name))
}
