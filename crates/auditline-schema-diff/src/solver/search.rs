//! Memoized backtracking search over the disjunctions of a goal.

use std::collections::HashMap;

use jsonschema::JsonType as Type;
use serde_json::Value;

use super::assignment::Assignment;
use super::budget::{StepBudget, measure_copy};
use super::goal::SolveError::{Unknown, Unsatisfiable};
use super::goal::{Goal, Literal, SolveError, SolveResult, find_first_solution};
use super::numbers;
use crate::exact::to_canonical_json;
use crate::graph::{Graph, NodeId, Op, VALUE_TYPES};

const MAX_DEPTH: usize = 4_000;
pub const TOO_COMPLEX: SolveError = Unknown("the comparison exceeds the solver's limit on steps, depth or size");

pub struct Solver<'a> {
    pub(super) graph: &'a Graph,
    /// Whether an object may have fields that neither schema names, regardless of `Goal::declared_by`.
    pub(super) allows_undeclared_fields: bool,
    cache: HashMap<Goal, SolveResult>,
    /// The goals that are being solved, each with its depth.
    in_progress: HashMap<Goal, usize>,
    /// The depth of the outermost goal in `in_progress` that the current result assumed to be unsatisfiable.
    cycle_depth: usize,
    budget: &'a StepBudget,
    remaining_steps: usize,
    depth: usize,
}

impl<'a> Solver<'a> {
    pub fn new(graph: &'a Graph, allows_undeclared_fields: bool, budget: &'a StepBudget) -> Self {
        let (cache, in_progress) = Default::default();
        let remaining_steps = budget.get_search_limit();
        Self {
            graph,
            allows_undeclared_fields,
            cache,
            in_progress,
            cycle_depth: usize::MAX,
            budget,
            remaining_steps,
            depth: 0,
        }
    }

    pub(super) fn consume_steps(&mut self, step_count: usize) -> SolveResult<()> {
        self.budget.consume(step_count.min(self.remaining_steps));
        self.remaining_steps = self.remaining_steps.saturating_sub(step_count);
        if self.remaining_steps == 0 || self.depth > MAX_DEPTH { Err(TOO_COMPLEX) } else { Ok(()) }
    }

    pub fn solve(&mut self, goal: &Goal) -> SolveResult {
        self.consume_steps(1 + goal.excluded_values.len())?;
        if let Some(result) = self.cache.get(goal) {
            let result = result.clone();
            self.consume_steps(result.as_ref().map_or(0, measure_copy))?;
            return result;
        }
        // A minimal solution contains no other solution of the same goal, so a cycle is unsatisfiable.
        if let Some(&depth) = self.in_progress.get(goal) {
            self.cycle_depth = self.cycle_depth.min(depth);
            return Err(Unsatisfiable);
        }
        let depth = self.in_progress.len();
        self.in_progress.insert(goal.clone(), depth);
        let outer_cycle_depth = std::mem::replace(&mut self.cycle_depth, usize::MAX);
        let types = VALUE_TYPES.into_iter().filter(|&kind| goal.only_type.is_none_or(|only| only == kind));
        let result = find_first_solution(types, |kind| {
            let assignment = Assignment::new(kind).assume(self.graph, goal.literals.iter().copied().collect())?;
            self.search(&assignment, goal)
        });
        self.in_progress.remove(goal);
        let result = result.and_then(|value| self.consume_steps(measure_copy(&value)).map(|()| value));
        if result.is_ok() || self.cycle_depth >= depth {
            self.cache.insert(goal.clone(), result.clone());
        }
        self.cycle_depth = self.cycle_depth.min(outer_cycle_depth);
        result
    }

    fn search(&mut self, assignment: &Assignment, goal: &Goal) -> SolveResult {
        self.consume_steps(20 + assignment.assumed.len())?;
        self.depth += 1;
        let mut result = self.find_candidate(assignment, goal);
        if let Some(disjunction) = self.select_disjunction(assignment, goal, &result) {
            result = find_first_solution(assignment.list_branches(self.graph, disjunction), |(variant, literals)| {
                self.consume_steps(assignment.assumed.len())?;
                let mut assignment = assignment.clone().assume(self.graph, literals)?;
                assignment.disjunctions.retain(|&open| open != disjunction);
                if let Some(selected) = variant.filter(|_| disjunction.holds && goal.declared_by.is_some()) {
                    let excluded = self.find_excluded_variants(&assignment, disjunction.node, selected);
                    assignment.excluded_variants.extend(excluded.into_iter().map(|other| (disjunction.node, other)));
                }
                self.search(&assignment, goal)
            });
        }
        self.depth -= 1;
        result
    }

    /// Selects the disjunction with the fewest branches among those that `candidate` does not resolve.
    fn select_disjunction(&self, assignment: &Assignment, goal: &Goal, candidate: &SolveResult) -> Option<Literal> {
        let select_smallest = |predicate: &dyn Fn(Literal) -> bool| {
            let disjunctions = assignment.disjunctions.iter().copied().filter(|&disjunction| predicate(disjunction));
            disjunctions.min_by_key(|&disjunction| assignment.list_branches(self.graph, disjunction).count())
        };
        match candidate {
            Err(Unsatisfiable) => None,
            Err(Unknown(_)) => select_smallest(&|_| true),
            Ok(value) => {
                let is_violated = |literal: Literal| self.graph.evaluate(literal.node, value) != Some(literal.holds);
                // Which fields are declared depends on the variant of each union.
                let needs_variant = goal.declared_by.is_some() && matches!(assignment.kind, Type::Object | Type::Array);
                select_smallest(&is_violated).or_else(|| select_smallest(&|literal| literal.holds && needs_variant))
            }
        }
    }

    /// Returns the indexes of the variants of a union or condition that are disjoint from the `selected` one.
    fn find_excluded_variants(&mut self, assignment: &Assignment, union: NodeId, selected: usize) -> Vec<usize> {
        let graph = self.graph;
        let children = &graph[union].children;
        if graph[union].op == Op::If {
            return vec![if selected == 1 { 2 } else { 1 }];
        }
        // The discriminator may be required outside the union.
        let required = assignment.atoms(graph).filter(|(atom, node)| atom.holds && matches!(node.op, Op::Required(_)));
        let mut is_disjoint = |other: usize| {
            let both = [children[selected], children[other]].map(Literal::positive);
            let goal = Goal::new(required.clone().map(|(atom, _)| atom).chain(both));
            self.solve(&Goal { only_type: Some(assignment.kind), ..goal }) == Err(Unsatisfiable)
        };
        (0..children.len()).filter(|&other| other != selected && is_disjoint(other)).collect()
    }

    /// Finds a value that satisfies the atoms of `assignment`, ignoring its disjunctions.
    fn find_candidate(&mut self, assignment: &Assignment, goal: &Goal) -> SolveResult {
        let graph = self.graph;
        let listed = assignment.atoms(graph).find_map(|(atom, node)| match &node.op {
            Op::Values(_, values) if atom.holds => Some(values.iter().map(String::as_str).collect()),
            _ => None,
        });
        let listed: Vec<&str> = match (listed, assignment.kind) {
            (Some(listed), _) => listed,
            (None, Type::Null) => vec!["null"],
            (None, Type::Boolean) => vec!["true", "false"],
            (None, Type::Number | Type::Integer) => return numbers::find_number(graph, assignment, goal),
            (None, Type::String) => return self.find_string(assignment, goal),
            (None, Type::Array) => return reject_excluded(self.find_array(assignment, goal)?, goal),
            (None, Type::Object) => return reject_excluded(self.find_object(assignment, goal)?, goal),
        };
        let mut values = listed.into_iter().filter_map(|text| serde_json::from_str(text).ok());
        values.find(|value| assignment.accepts_scalar(graph, goal, value)).ok_or(Unsatisfiable)
    }
}

fn reject_excluded(value: Value, goal: &Goal) -> SolveResult {
    let is_excluded = !goal.excluded_values.is_empty() && goal.excluded_values.contains(&to_canonical_json(&value));
    if is_excluded { Err(Unknown("`uniqueItems` needs distinct arrays or objects")) } else { Ok(value) }
}
