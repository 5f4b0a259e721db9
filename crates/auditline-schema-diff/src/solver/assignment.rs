//! A partial assignment: the literals assumed for a value of one type, and the unresolved disjunctions.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use jsonschema::JsonType as Type;
use serde_json::Value;

use super::goal::SolveError::Unsatisfiable;
use super::goal::{Goal, Literal, SolveResult};
use crate::exact::to_canonical_json;
use crate::graph::{Graph, Node, NodeId, Op};

#[derive(Clone)]
pub struct Assignment {
    pub kind: Type,
    pub assumed: BTreeSet<Literal>,
    atoms: Vec<Literal>,
    /// Literals that can be satisfied in several ways.
    pub disjunctions: Vec<Literal>,
    /// The variants that the value cannot match, each as a union node and a child index.
    pub excluded_variants: BTreeSet<(NodeId, usize)>,
}

/// One way to satisfy a disjunction: the index of the child that it selects, if any, and the literals to assume.
type Branch = (Option<usize>, Vec<Literal>);

impl Assignment {
    pub fn new(kind: Type) -> Self {
        let (assumed, atoms, disjunctions, excluded_variants) = Default::default();
        Self { kind, assumed, atoms, disjunctions, excluded_variants }
    }

    pub fn atoms<'a>(&'a self, graph: &'a Graph) -> impl Iterator<Item = (Literal, &'a Node)> + Clone {
        self.atoms.iter().map(|&atom| (atom, &graph[atom.node]))
    }

    /// Adds the `pending` literals and everything that they imply without branching.
    pub fn assume(mut self, graph: &Graph, mut pending: Vec<Literal>) -> SolveResult<Self> {
        while let Some(literal) = pending.pop() {
            match self.lookup_truth_value(graph, literal) {
                Some(true) => continue,
                Some(false) => return Err(Unsatisfiable),
                None => self.assumed.insert(literal),
            };
            let Node { op, children, .. } = &graph[literal.node];
            match (op, literal.holds) {
                (Op::All, true) | (Op::Any, false) => {
                    pending.extend(children.iter().map(|&node| Literal { node, ..literal }))
                }
                (Op::Not, holds) => pending.push(Literal { node: children[0], holds: !holds }),
                _ if op.is_connective() => self.disjunctions.push(literal),
                _ => self.atoms.push(literal),
            }
        }
        Ok(self)
    }

    /// Returns the truth value of `literal` if the type or an assumed literal determines it.
    fn lookup_truth_value(&self, graph: &Graph, literal: Literal) -> Option<bool> {
        let Node { op, children, .. } = &graph[literal.node];
        let holds = match op {
            _ if op.applicable_type().is_some_and(|kind| kind != self.kind) => Some(true),
            Op::Types(types) => Some(types.contains(&self.kind)),
            Op::Values(kind, _) if *kind != self.kind => Some(false),
            Op::Members | Op::Items(_) => graph.as_constant(children[children.len() - 1]).filter(|&holds| holds),
            _ => graph.as_constant(literal.node),
        };
        let find_assumed =
            || [true, false].into_iter().find(|&holds| self.assumed.contains(&Literal { holds, ..literal }));
        holds.or_else(find_assumed).map(|holds| holds == literal.holds)
    }

    /// Yields the branches of `disjunction` that do not directly contradict this assignment. It is lazy, because
    /// their total size is quadratic in the number of children.
    pub fn list_branches(&self, graph: &Graph, disjunction: Literal) -> impl Iterator<Item = Branch> {
        let Node { op, children, .. } = &graph[disjunction.node];
        let (count, holds) = (children.len(), disjunction.holds);
        let literal = move |index: usize, holds| Literal { node: children[index], holds };
        let select_only = move |only| (only, (0..count).map(|index| literal(index, Some(index) == only)).collect());
        let select_arm = move |index| (Some(index), vec![literal(0, index == 1), literal(index, holds)]);
        let select_pair = move |left, right| (None, vec![literal(left, true), literal(right, true)]);
        let branches: Box<dyn Iterator<Item = Branch>> = match (op, holds) {
            (Op::If, _) => Box::new([2, 1].into_iter().map(select_arm)),
            (Op::One, true) => Box::new((0..count).map(Some).map(select_only)),
            (Op::One, false) => {
                let pairs = (0..count).flat_map(move |right| (0..right).map(move |left| select_pair(left, right)));
                Box::new([select_only(None)].into_iter().chain(pairs))
            }
            _ => Box::new((0..count).map(move |index| (Some(index), vec![literal(index, holds)]))),
        };
        let is_possible = move |&literal: &Literal| self.lookup_truth_value(graph, literal) != Some(false);
        branches.filter(move |(_, literals)| literals.iter().all(is_possible))
    }

    /// Whether the scalar `value` satisfies every atom and is not excluded by `goal`.
    pub fn accepts_scalar(&self, graph: &Graph, goal: &Goal, value: &Value) -> bool {
        !goal.excluded_values.contains(&to_canonical_json(value))
            && self.atoms.iter().all(|atom| graph.evaluate(atom.node, value) != Some(!atom.holds))
    }

    /// Lists the forbidden scalars, as canonical JSON.
    pub fn list_excluded_values<'a>(&'a self, graph: &'a Graph, goal: &'a Goal) -> impl Iterator<Item = &'a String> {
        let listed = self.atoms(graph).filter_map(|(atom, node)| match &node.op {
            Op::Values(_, values) if !atom.holds => Some(values.iter()),
            _ => None,
        });
        listed.flatten().chain(&goal.excluded_values)
    }

    /// Returns the allowed number of characters, items or members.
    pub fn get_size_range(&self, graph: &Graph) -> SolveResult<RangeInclusive<usize>> {
        let (mut min, mut max) = (0, usize::MAX);
        for (atom, node) in self.atoms(graph) {
            match (&node.op, atom.holds) {
                (Op::MinSize(_, limit), true) => min = min.max(*limit),
                (Op::MaxSize(_, limit), true) => max = max.min(*limit),
                (Op::MinSize(_, limit), false) => max = max.min(limit.checked_sub(1).ok_or(Unsatisfiable)?),
                (Op::MaxSize(_, limit), false) => min = min.max(limit.saturating_add(1)),
                _ => {}
            }
        }
        if min <= max { Ok(min..=max) } else { Err(Unsatisfiable) }
    }
}
