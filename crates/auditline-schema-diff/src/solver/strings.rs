//! Finds a string by searching the product of the automata of its patterns.

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;

use serde_json::Value;

use super::assignment::Assignment;
use super::goal::SolveError::{Unknown, Unsatisfiable};
use super::goal::{Goal, SolveResult};
use super::search::{Solver, TOO_COMPLEX};
use crate::graph::Op;
use crate::pattern::Pattern;

const MAX_CHARACTERS: usize = (1 << 20) + 1;

impl Solver<'_> {
    pub(super) fn find_string(&mut self, assignment: &Assignment, goal: &Goal) -> SolveResult {
        let graph = self.graph;
        let lengths = assignment.get_size_range(graph)?;
        let min = *lengths.start();
        if min > MAX_CHARACTERS {
            return Err(Unknown("a witness would need a string of more than 1048577 characters"));
        }
        let excluded: Vec<String> =
            assignment.list_excluded_values(graph, goal).filter_map(|text| serde_json::from_str(text).ok()).collect();
        // Most strings are unconstrained, so try readable candidates first.
        for prefix in ["x".to_owned(), format!("x{}", excluded.len())] {
            let simple_string = Value::from(prefix.clone() + &"x".repeat(min.saturating_sub(prefix.len())));
            if assignment.accepts_scalar(graph, goal, &simple_string) {
                return Ok(simple_string);
            }
        }
        let excluded = Pattern::from_literals(excluded.iter().map(String::as_str)).ok_or(TOO_COMPLEX)?;
        let patterns = assignment.atoms(graph).filter_map(|(atom, node)| match &node.op {
            Op::Pattern(index) => Some((&*graph.patterns[*index], atom.holds)),
            _ => None,
        });
        let patterns: Vec<_> = patterns.chain([(&excluded, false)]).collect();
        self.find_shortest_string(&patterns, &lengths).map(Value::String)
    }

    /// A breadth-first search. Each pattern is paired with whether it must match.
    fn find_shortest_string(
        &mut self,
        patterns: &[(&Pattern, bool)],
        lengths: &RangeInclusive<usize>,
    ) -> SolveResult<String> {
        let alphabet = build_alphabet(patterns);
        // Each visited string, as the index of its prefix and its last character.
        let mut predecessors: Vec<(usize, char)> = Vec::new();
        let mut frontier = vec![(patterns.iter().map(|(pattern, _)| pattern.start).collect::<Vec<_>>(), usize::MAX)];
        let mut seen = HashSet::new();
        for length in 0..=*lengths.end() {
            let is_solution = |states: &[_]| {
                patterns.iter().zip(states).all(|(&(pattern, matches), &state)| pattern.accepts(state) == matches)
            };
            let solution = frontier.iter().find(|(states, _)| length >= *lengths.start() && is_solution(states));
            if let Some((_, end)) = solution {
                let backwards = std::iter::successors(predecessors.get(*end), |(parent, _)| predecessors.get(*parent));
                return Ok(backwards.collect::<Vec<_>>().iter().rev().map(|(_, character)| character).collect());
            }
            // Below the minimum length, a state may be revisited with a longer string.
            if length < *lengths.start() {
                seen.clear();
            }
            self.consume_steps(frontier.len() * alphabet.len())?;
            for (states, end) in std::mem::take(&mut frontier) {
                for &character in &alphabet {
                    let next_states = patterns.iter().zip(&states).map(|(&(pattern, matches), &state)| {
                        Some(pattern.advance(state, character))
                            .filter(|&next| !(matches && pattern.is_dead_state(next)))
                    });
                    let next_states: Option<Vec<_>> = next_states.collect();
                    if let Some(next) = next_states.filter(|next| seen.insert(next.clone())) {
                        frontier.push((next, predecessors.len()));
                        predecessors.push((end, character));
                    }
                }
            }
            if frontier.is_empty() {
                break;
            }
        }
        Err(Unsatisfiable)
    }
}

/// Returns one character from each class that `patterns` distinguish, ASCII alphanumerics first.
fn build_alphabet(patterns: &[(&Pattern, bool)]) -> Vec<char> {
    let boundaries = patterns.iter().flat_map(|(pattern, _)| &pattern.boundaries).copied();
    let mut alphabet: Vec<_> = boundaries.chain(['\0', ' ', 'a']).collect::<BTreeSet<_>>().into_iter().collect();
    alphabet
        .sort_by_key(|character| (!character.is_ascii_alphanumeric(), character.is_control(), !character.is_ascii()));
    alphabet
}
