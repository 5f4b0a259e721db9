//! Schemas, references and the keywords that apply to every type.

use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use jsonschema::JsonType as Type;
use referencing::Draft;
use serde_json::Value;

use super::state::{Keywords, SchemaCompiler, Scope};
use super::values;
use crate::graph::{KeywordOrigin, NodeId, Op};
use crate::loader::LoadedSchema;

/// The maximum number of keywords that apply to one value after references are expanded.
const MAX_EXPANSION: usize = 1_000_000;

impl SchemaCompiler {
    /// Adds `source` to the graph, and returns its root node.
    pub fn compile(&mut self, source: &LoadedSchema) -> Result<NodeId> {
        let (schema, resolver, draft) = source.resolve()?.into_inner();
        let root = self.compile_schema(schema, Scope { resolver, draft, location: format!("#{}", source.pointer) })?;
        let mut sizes = vec![None; self.graph.nodes.len()];
        (root..sizes.len()).try_for_each(|id| self.measure_expansion(id, &mut sizes).map(drop))?;
        Ok(root)
    }

    /// Counts the nodes that apply to the same value as `id`. Fails on a cycle, or above `MAX_EXPANSION`.
    fn measure_expansion(&self, id: NodeId, sizes: &mut [Option<usize>]) -> Result<usize> {
        const IN_PROGRESS: usize = 0;
        if let Some(size) = sizes[id] {
            ensure!(size != IN_PROGRESS, "a `$ref` cycle does not descend into a member or an item");
            return Ok(size);
        }
        sizes[id] = Some(IN_PROGRESS);
        let mut size = 1;
        for &child in self.graph[id].children.iter().filter(|_| self.graph[id].op.is_connective()) {
            size += self.measure_expansion(child, sizes)?;
        }
        ensure!(size <= MAX_EXPANSION, "its references expand to more than {MAX_EXPANSION} keywords for one value");
        Ok(*sizes[id].insert(size))
    }

    pub(super) fn compile_subschema(&mut self, schema: &Value, scope: Scope<'_>) -> Result<NodeId> {
        let draft = clamp_draft(scope.draft.detect(schema));
        let resolver = scope.resolver.in_subresource(draft.create_resource_ref(schema))?;
        self.compile_schema(schema, Scope { resolver, draft, ..scope })
    }

    fn compile_schema(&mut self, schema: &Value, scope: Scope<'_>) -> Result<NodeId> {
        if let Some(&id) = self.schemas.get(&std::ptr::from_ref(schema)) {
            return Ok(id);
        }
        let id = self.graph.add(if *schema == false { Op::Any } else { Op::All }, []);
        self.schemas.insert(schema, id);
        if *schema == false {
            return Ok(self.set_origin(id, &scope, "is not allowed".to_owned()));
        }
        let Some(keywords) = schema.as_object() else { return Ok(id) };
        let scope = Scope { draft: clamp_draft(scope.draft), ..scope };
        let ignores_siblings = scope.draft <= Draft::Draft7 && keywords.contains_key("$ref");
        let (mut parts, mut opaque) = (Vec::new(), Vec::new());
        for (keyword, value) in keywords {
            let scope = scope.join(keyword);
            let nodes =
                self.compile_keyword(keyword, value, keywords, &scope).with_context(|| scope.location.clone())?;
            for node in nodes {
                // Validators disagree on a keyword that the draft lacks, and on a sibling of `$ref` up to draft 7.
                let is_removed = keyword == "dependencies" && scope.draft >= Draft::Draft201909;
                let is_ambiguous =
                    is_removed || !scope.draft.is_known_keyword(keyword) || (ignores_siblings && keyword != "$ref");
                let kind = self.graph[node].op.applicable_type();
                let node = if is_ambiguous { self.graph.add(Op::Opaque(kind, keyword.clone()), [node]) } else { node };
                parts.push(self.set_origin(node, &scope, format_violation(keyword, value, &self.graph[node].op)));
                if keyword.starts_with("unevaluated") && matches!(self.graph[node].op, Op::Opaque(..)) {
                    opaque.push(node);
                }
            }
        }
        // An `unevaluated*` keyword depends on all its siblings, so it is unchanged only if they are.
        for &node in &opaque {
            self.graph.nodes[node].children.extend(parts.iter().filter(|part| !opaque.contains(part)));
        }
        self.graph.nodes[id].children = parts;
        Ok(id)
    }

    fn set_origin(&mut self, id: NodeId, scope: &Scope<'_>, message: String) -> NodeId {
        self.graph.nodes[id].origin = Some(Rc::new(KeywordOrigin { location: scope.location.clone(), message }));
        id
    }

    /// Returns the nodes for one keyword; none for an annotation.
    fn compile_keyword(
        &mut self,
        name: &str,
        value: &Value,
        siblings: &Keywords,
        scope: &Scope<'_>,
    ) -> Result<Vec<NodeId>> {
        if let Some(op) = values::parse_limit(name, value, siblings) {
            return Ok(vec![self.graph.add(op, [])]);
        }
        let (op, children) = match (name, value) {
            ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(reference)) => {
                self.has_dynamic_references |= name != "$ref";
                let (target, resolver, draft) = scope.resolver.lookup(reference)?.into_inner();
                let file = scope.location.split('#').next().filter(|_| reference.starts_with('#')).unwrap_or_default();
                let location = [file, reference, if reference.contains('#') { "" } else { "#" }].concat();
                (Op::All, vec![self.compile_schema(target, Scope { resolver, draft, location })?])
            }
            ("allOf", Value::Array(schemas)) => (Op::All, self.compile_subschemas(schemas, scope)?),
            ("anyOf", Value::Array(schemas)) => (Op::Any, self.compile_subschemas(schemas, scope)?),
            ("oneOf", Value::Array(schemas)) => (Op::One, self.compile_subschemas(schemas, scope)?),
            ("not", _) => (Op::Not, vec![self.compile_subschema(value, scope.clone())?]),
            ("if", _) => {
                let parent = Scope { location: scope.location.trim_end_matches("/if").to_owned(), ..scope.clone() };
                let parts = ["if", "then", "else"].map(|part| match siblings.get(part) {
                    Some(schema) => self.compile_subschema(schema, parent.join(part)),
                    None => Ok(self.graph.add(Op::All, [])),
                });
                (Op::If, parts.into_iter().collect::<Result<_>>()?)
            }
            ("type", _) => return Ok(self.compile_types(value)),
            ("const", _) => return Ok(vec![self.compile_enum(std::slice::from_ref(value))]),
            ("enum", Value::Array(values)) => return Ok(vec![self.compile_enum(values)]),
            ("pattern", Value::String(pattern)) => return Ok(vec![self.compile_pattern(pattern)]),
            // These are annotations to some validators and assertions to others.
            ("format" | "contentEncoding" | "contentMediaType", _) => {
                (Op::Opaque(Some(Type::String), format!("{name} {value}")), Vec::new())
            }
            _ => return self.compile_container_keyword(name, value, siblings, scope),
        };
        Ok(vec![self.graph.add(op, children)])
    }

    pub(super) fn compile_subschemas(&mut self, schemas: &[Value], scope: &Scope<'_>) -> Result<Vec<NodeId>> {
        let schemas = schemas.iter().enumerate();
        schemas.map(|(index, schema)| self.compile_subschema(schema, scope.join(&index.to_string()))).collect()
    }
}

fn format_violation(keyword: &str, value: &Value, op: &Op) -> String {
    const MAX_QUOTED_BYTES: usize = 80;
    let is_quoted = !matches!(op, Op::Property(_) | Op::Members | Op::Items(_) | Op::If);
    match op {
        Op::Required(name) => format!("lacks the required `{name}`"),
        _ if is_quoted && value.to_string().len() <= MAX_QUOTED_BYTES => format!("fails `\"{keyword}\": {value}`"),
        _ => format!("fails `{keyword}`"),
    }
}

/// A custom `$schema` is treated as draft 2020-12.
fn clamp_draft(draft: Draft) -> Draft {
    draft.min(Draft::Draft202012)
}
