//! The fields that a schema declares for one value. Old records are assumed to use only these.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use jsonschema::JsonType as Type;

use super::assignment::Assignment;
use super::goal::Goal;
use crate::graph::{Graph, NodeId, Op};

#[derive(Default)]
pub struct DeclaredFields<'a> {
    /// Each field that is named, and the schemas of its value.
    pub names: BTreeMap<&'a str, BTreeSet<NodeId>>,
    /// Fields declared by a pattern: a node for their names and a node for their values.
    pub patterns: Vec<(NodeId, NodeId)>,
    items: Vec<(&'a Range<usize>, NodeId)>,
    requires_members: bool,
}

impl<'a> DeclaredFields<'a> {
    /// Collects every field that the schemas name, even under `not`, except in excluded variants.
    pub fn collect(graph: &'a Graph, assignment: &Assignment, goal: &Goal) -> Option<Self> {
        let mut seen = goal.declared_by.clone()?;
        let mut pending: Vec<_> = seen.iter().copied().collect();
        let mut declared = Self::default();
        while let Some(id) = pending.pop() {
            let children = &graph[id].children;
            match &graph[id].op {
                Op::Required(name) => drop(declared.names.entry(name).or_default()),
                Op::Property(name) => declared.names.entry(name).or_default().extend(children),
                // `additionalProperties: true` tolerates fields. It does not declare them.
                Op::Members if graph[children[0]].op == Op::Not && graph.as_constant(children[1]).is_some() => {}
                Op::Members => declared.patterns.push((children[0], children[1])),
                Op::Items(range) => declared.items.push((range, children[0])),
                Op::MinSize(Type::Object, 1..) => declared.requires_members = true,
                Op::Opaque(..) => pending.extend(children.iter().filter(|&&child| seen.insert(child))),
                op if op.is_connective() => {
                    let is_possible = |&index: &usize| !assignment.excluded_variants.contains(&(id, index));
                    let possible = (0..children.len()).filter(is_possible).map(|index| children[index]);
                    pending.extend(possible.filter(|&child| seen.insert(child)));
                }
                _ => {}
            }
        }
        Some(declared)
    }

    /// Whether the object's keys are data, as those of a tool's arguments are, and not fields.
    pub fn is_free_form(&self) -> bool {
        (self.names.is_empty() && self.patterns.is_empty()) || self.requires_members
    }

    /// The schemas of a member's value; `None` if the member is not declared.
    pub fn get_member_schemas(&self, graph: &Graph, name: &str) -> Option<BTreeSet<NodeId>> {
        let mut schemas = self.names.get(name).cloned();
        for &(names, value) in &self.patterns {
            if graph.evaluate(names, &name.into()) != Some(false) {
                schemas.get_or_insert_default().insert(value);
            }
        }
        schemas
    }

    pub fn get_item_schemas(&self, index: usize) -> BTreeSet<NodeId> {
        self.items.iter().filter(|(range, _)| range.contains(&index)).map(|&(_, schema)| schema).collect()
    }
}
