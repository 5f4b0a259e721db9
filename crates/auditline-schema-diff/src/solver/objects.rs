//! Builds an object. Members are independent, so each is a separate goal.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use jsonschema::JsonType as Type;
use serde_json::{Map, Value};

use super::assignment::Assignment;
use super::declared::DeclaredFields;
use super::goal::SolveError::{Unknown, Unsatisfiable};
use super::goal::{Goal, Literal, SolveResult, collect_solutions, find_first_solution};
use super::search::Solver;
use crate::exact::to_canonical_json;
use crate::graph::{NodeId, Op};

const MAX_MEMBERS: usize = 1_100;

/// The members that must exist, each with literals in addition to the [`MemberConstraints`].
type RequiredMembers = BTreeMap<String, Vec<Literal>>;

/// The constraints on every member.
struct MemberConstraints<'a> {
    named: BTreeMap<&'a str, Vec<NodeId>>,
    patterns: Vec<(NodeId, NodeId)>,
    absent: BTreeSet<&'a str>,
    declared: Option<DeclaredFields<'a>>,
    sizes: RangeInclusive<usize>,
}

impl Solver<'_> {
    pub(super) fn find_object(&mut self, assignment: &Assignment, goal: &Goal) -> SolveResult {
        let graph = self.graph;
        let (named, patterns, absent) = Default::default();
        let (declared, sizes) = (DeclaredFields::collect(graph, assignment, goal), assignment.get_size_range(graph)?);
        let mut constraints = MemberConstraints { named, patterns, absent, declared, sizes };
        let mut required = RequiredMembers::new();
        // Each of these needs one member whose name satisfies the first node and whose value fails the second.
        let mut violations = Vec::new();
        for (atom, node) in assignment.atoms(graph) {
            if let Op::Required(name) | Op::Property(name) = &node.op {
                constraints.named.entry(name).or_default().extend(node.children.iter().filter(|_| atom.holds));
            }
            match (&node.op, atom.holds) {
                (Op::Required(name), false) => drop(constraints.absent.insert(name)),
                (Op::Required(name), true) | (Op::Property(name), false) => {
                    let literals = node.children.iter().copied().map(Literal::negative);
                    required.entry(name.clone()).or_default().extend(literals);
                }
                (Op::Members, true) => constraints.patterns.push((node.children[0], node.children[1])),
                (Op::Members, false) => violations.push((node.children[0], node.children[1])),
                _ => {}
            }
        }
        let members = self.build_members(&constraints, &required);
        let additional_count = violations.len() + constraints.sizes.start().saturating_sub(required.len());
        if additional_count == 0 || members == Err(Unsatisfiable) {
            return members.map(Value::Object);
        }
        let names = self.list_candidate_names(&constraints, &violations, additional_count)?;
        self.assign_member_violations(&constraints, &required, &violations, &names)
    }

    fn build_members(
        &mut self,
        constraints: &MemberConstraints<'_>,
        required: &RequiredMembers,
    ) -> SolveResult<Map<String, Value>> {
        if required.len() > *constraints.sizes.end() {
            return Err(Unsatisfiable);
        }
        let members =
            required.iter().map(|(name, literals)| Ok((name.clone(), self.solve_member(constraints, name, literals)?)));
        Ok(collect_solutions(members)?.into_iter().collect())
    }

    fn solve_member(&mut self, constraints: &MemberConstraints<'_>, name: &str, literals: &[Literal]) -> SolveResult {
        if constraints.absent.contains(name) {
            return Err(Unsatisfiable);
        }
        let mut goal = Goal::new(literals.iter().copied());
        if let Some(declared) = &constraints.declared {
            let allows_undeclared =
                (self.allows_undeclared_fields || declared.is_free_form()) && !constraints.named.contains_key(name);
            let schemas =
                declared.get_member_schemas(self.graph, name).or_else(|| allows_undeclared.then(BTreeSet::new));
            goal.declared_by = Some(schemas.ok_or(Unsatisfiable)?);
        }
        let patterns =
            constraints.patterns.iter().filter(|&&(names, _)| self.graph.evaluate(names, &name.into()) == Some(true));
        let schemas = patterns.map(|(_, value)| value).chain(constraints.named.get(name).into_iter().flatten());
        goal.literals.extend(schemas.copied().map(Literal::positive));
        self.solve(&goal)
    }

    /// Lists every name in the schemas, and `count` more from each class of names that the patterns distinguish.
    fn list_candidate_names(
        &mut self,
        constraints: &MemberConstraints<'_>,
        violations: &[(NodeId, NodeId)],
        count: usize,
    ) -> SolveResult<Vec<String>> {
        if count > MAX_MEMBERS {
            return Err(Unknown("a witness would need more than 1100 additional members"));
        }
        let declared = constraints.declared.iter();
        let mentioned: BTreeSet<_> =
            declared.clone().flat_map(|fields| fields.names.keys()).chain(constraints.named.keys()).collect();
        let patterns = declared.flat_map(|fields| &fields.patterns).chain(&constraints.patterns).chain(violations);
        let excluded_values = mentioned.iter().map(|&&name| to_canonical_json(&name.into())).collect();
        let mut classes = vec![Goal { excluded_values, only_type: Some(Type::String), ..Goal::default() }];
        for name_schema in patterns.map(|&(names, _)| names).collect::<BTreeSet<_>>() {
            self.consume_steps(classes.len())?;
            for class in std::mem::take(&mut classes) {
                for holds in [true, false] {
                    let mut class = class.clone();
                    class.literals.insert(Literal { node: name_schema, holds });
                    classes.extend((self.solve(&class) != Err(Unsatisfiable)).then_some(class));
                }
            }
        }
        let mut names: Vec<_> = mentioned.into_iter().map(|&name| name.to_owned()).collect();
        for mut class in classes {
            for _ in 0..count {
                match self.solve(&class) {
                    Ok(name) => {
                        class.excluded_values.insert(to_canonical_json(&name));
                        names.extend(name.as_str().map(str::to_owned));
                    }
                    Err(Unsatisfiable) => break,
                    Err(unknown) => return Err(unknown),
                }
            }
        }
        Ok(names)
    }

    fn assign_member_violations(
        &mut self,
        constraints: &MemberConstraints<'_>,
        required: &RequiredMembers,
        violations: &[(NodeId, NodeId)],
        names: &[String],
    ) -> SolveResult {
        let Some((&(name_schema, value), violations)) = violations.split_first() else {
            return self.fill_to_min_size(constraints, required, names);
        };
        let graph = self.graph;
        let matching_names =
            names.iter().filter(|&name| graph.evaluate(name_schema, &name.as_str().into()) != Some(false));
        find_first_solution(matching_names, |name| {
            let mut literals = required.get(name).cloned().unwrap_or_default();
            literals.push(Literal::negative(value));
            self.solve_member(constraints, name, &literals)?;
            let mut required = required.clone();
            required.insert(name.clone(), literals);
            self.assign_member_violations(constraints, &required, violations, names)
        })
    }

    /// Adds satisfiable members from `names` until the object has its minimum size.
    fn fill_to_min_size(
        &mut self,
        constraints: &MemberConstraints<'_>,
        required: &RequiredMembers,
        names: &[String],
    ) -> SolveResult {
        let mut members = self.build_members(constraints, required)?;
        let mut error = Unsatisfiable;
        for name in names.iter().filter(|&name| !required.contains_key(name)) {
            if members.len() >= *constraints.sizes.start() {
                break;
            }
            match self.solve_member(constraints, name, &[]) {
                Ok(value) => drop(members.insert(name.clone(), value)),
                Err(Unsatisfiable) => {}
                Err(unknown) => error = unknown,
            }
        }
        if members.len() >= *constraints.sizes.start() { Ok(Value::Object(members)) } else { Err(error) }
    }
}
