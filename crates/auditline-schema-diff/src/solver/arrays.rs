//! Builds an array. All indexes after the longest tuple prefix have the same constraints.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use serde_json::Value;

use super::assignment::Assignment;
use super::declared::DeclaredFields;
use super::goal::SolveError::{Unknown, Unsatisfiable};
use super::goal::{Goal, Literal, SolveResult, collect_solutions, find_first_solution};
use super::search::Solver;
use crate::exact::to_canonical_json;
use crate::graph::{NodeId, Op};

const MAX_ITEMS: usize = 100_001;
/// The cost of building and storing the goal of one item.
const STEPS_PER_GOAL: usize = 30;

/// The indexes that must exist, each with literals in addition to the [`ItemConstraints`].
type RequiredItems = BTreeMap<usize, Vec<Literal>>;

/// The constraints on every item.
struct ItemConstraints<'a> {
    schemas: Vec<(&'a Range<usize>, NodeId)>,
    declared: Option<DeclaredFields<'a>>,
    sizes: RangeInclusive<usize>,
    /// `Some(true)` if the items must be distinct; `Some(false)` if two must be equal.
    unique: Option<bool>,
    /// The candidate indexes for an item that has additional literals.
    indexes: Range<usize>,
}

impl Solver<'_> {
    pub(super) fn find_array(&mut self, assignment: &Assignment, goal: &Goal) -> SolveResult {
        let graph = self.graph;
        let (mut schemas, mut violations, mut unique, mut prefix_length) = (Vec::new(), Vec::new(), None, 0);
        for (atom, node) in assignment.atoms(graph) {
            match &node.op {
                Op::Items(range) => {
                    prefix_length = prefix_length.max(if range.end == usize::MAX { range.start } else { range.end });
                    if atom.holds { &mut schemas } else { &mut violations }.push((range, node.children[0]));
                }
                Op::Unique => unique = Some(atom.holds),
                _ => {}
            }
        }
        let sizes = assignment.get_size_range(graph)?;
        let duplicate_count = if unique == Some(false) { 2 } else { 0 };
        let indexes = 0..(prefix_length + violations.len() + duplicate_count).min(*sizes.end());
        let declared = DeclaredFields::collect(graph, assignment, goal);
        let constraints = ItemConstraints { schemas, declared, sizes, unique, indexes };
        self.assign_item_violations(&constraints, &RequiredItems::new(), &violations)
    }

    /// Assigns each of `violations` an index within its range, at which the item violates its schema.
    fn assign_item_violations(
        &mut self,
        constraints: &ItemConstraints<'_>,
        required: &RequiredItems,
        violations: &[(&Range<usize>, NodeId)],
    ) -> SolveResult {
        let Some((&(range, schema), violations)) = violations.split_first() else {
            if constraints.unique != Some(false) {
                return self.build_items(constraints, required, None);
            }
            let pairs = constraints.indexes.clone().flat_map(|right| (0..right).map(move |left| [left, right]));
            return find_first_solution(pairs, |equal_pair| self.build_items(constraints, required, Some(equal_pair)));
        };
        find_first_solution(constraints.indexes.clone().filter(|index| range.contains(index)), |index| {
            let mut required = required.clone();
            required.entry(index).or_default().push(Literal::negative(schema));
            self.solve(&constraints.build_goal(&required, &[index]))?;
            self.assign_item_violations(constraints, &required, violations)
        })
    }

    /// Builds every item. The items at `equal_pair` are equal.
    fn build_items(
        &mut self,
        constraints: &ItemConstraints<'_>,
        required: &RequiredItems,
        equal_pair: Option<[usize; 2]>,
    ) -> SolveResult {
        let last = required.keys().chain(equal_pair.iter().flatten()).max();
        let length = last.map_or(0, |last| last + 1).max(*constraints.sizes.start());
        let build_goal_at = |index| match equal_pair {
            Some(equal_pair) if equal_pair.contains(&index) => constraints.build_goal(required, &equal_pair),
            _ => constraints.build_goal(required, &[index]),
        };
        self.consume_steps(length.min(MAX_ITEMS) * STEPS_PER_GOAL)?;
        let goals: Vec<_> = (0..length.min(MAX_ITEMS)).map(build_goal_at).collect();
        let items = collect_solutions(goals.iter().map(|goal| self.solve(goal)))?;
        if length > MAX_ITEMS {
            return Err(Unknown("a witness would need more than 100001 items"));
        }
        Ok(Value::Array(if constraints.unique == Some(true) { self.build_distinct_items(&goals)? } else { items }))
    }

    fn build_distinct_items(&mut self, goals: &[Goal]) -> SolveResult<Vec<Value>> {
        let mut items = vec![Value::Null; goals.len()];
        let mut used_values = std::collections::BTreeSet::new();
        // Solve the most constrained items first, because they have the fewest solutions.
        let mut order: Vec<_> = goals.iter().zip(&mut items).collect();
        order.sort_by_key(|(goal, _)| std::cmp::Reverse(goal.literals.len()));
        for (goal, item) in order {
            *item = match self.solve(&Goal { excluded_values: used_values.clone(), ..goal.clone() }) {
                // The assignment is greedy: other values for the earlier items might make this goal satisfiable.
                Err(Unsatisfiable) if goals.iter().any(|other| other != goal) => {
                    Err(Unknown("`uniqueItems` needs more distinct values than the solver found"))
                }
                result => result,
            }?;
            used_values.insert(to_canonical_json(item));
        }
        Ok(items)
    }
}

impl ItemConstraints<'_> {
    /// Builds the goal for a value that appears at all of `indexes`.
    fn build_goal(&self, required: &RequiredItems, indexes: &[usize]) -> Goal {
        let mut goal = Goal::default();
        for index in indexes {
            let schemas = self.schemas.iter().filter(|(range, _)| range.contains(index));
            goal.literals.extend(schemas.map(|&(_, schema)| Literal::positive(schema)));
            goal.literals.extend(required.get(index).into_iter().flatten());
            if let Some(declared) = &self.declared {
                goal.declared_by.get_or_insert_default().extend(declared.get_item_schemas(*index));
            }
        }
        goal
    }
}
