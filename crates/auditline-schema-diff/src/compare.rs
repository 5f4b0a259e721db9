//! Compares two schemas in both directions, and validates each witness.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::compile::SchemaCompiler;
use crate::edits::list_compatible_edits;
use crate::graph::{Graph, KeywordOrigin, Node, NodeId, Op};
use crate::loader::LoadedSchema;
use crate::report::{Change, Compatibility, Effect};
use crate::solver::{Goal, Literal, SolveError, SolveResult, Solver, StepBudget};
use crate::violation::find_violation;

/// The maximum number of changes reported per effect and file.
const MAX_CHANGES: usize = 20;

/// A schema and the range of its nodes in the graph. The first node is the root.
struct Subgraph<'a> {
    schema: &'a LoadedSchema,
    nodes: std::ops::Range<NodeId>,
}

impl<'a> Subgraph<'a> {
    fn compile(compiler: &mut SchemaCompiler, schema: &'a LoadedSchema) -> Result<Self> {
        let root = compiler.compile(schema).with_context(|| format!("cannot use {}", schema.name))?;
        Ok(Self { schema, nodes: root..compiler.graph.nodes.len() })
    }
}

pub fn compare_schemas(old: &LoadedSchema, new: &LoadedSchema, budget: &StepBudget) -> Result<Vec<Change>> {
    let mut compiler = SchemaCompiler::default();
    let (old, new) = (Subgraph::compile(&mut compiler, old)?, Subgraph::compile(&mut compiler, new)?);
    let graph = &compiler.graph;
    let mut changes = find_changes(Effect::OldRecordsFail, graph, &old, &new, budget);
    changes.extend(find_changes(Effect::OldReadersReject, graph, &new, &old, budget));
    let undecided_cause = if old.schema.bundle.rounded_numbers() != new.schema.bundle.rounded_numbers() {
        Some("a number with more precision than a double changed")
    } else if compiler.has_dynamic_references && old.schema.bundle.documents != new.schema.bundle.documents {
        Some("the schema changed, and its dynamic references are not resolved")
    } else {
        None
    };
    changes.extend(undecided_cause.map(|cause| Change::new(Compatibility::Undecided, Effect::OldRecordsFail, cause)));
    // This search includes the records of the first, so it finds their changes again.
    for change in find_changes(Effect::UndeclaredFieldsFail, graph, &old, &new, budget) {
        let is_same_cause = |known: &Change| {
            known.effect == Effect::OldRecordsFail
                && known.verdict >= change.verdict
                && (known.location == change.location || change.witness.is_none())
        };
        if !changes.iter().any(is_same_cause) {
            changes.push(change);
        }
    }
    changes.extend(list_compatible_edits(old.schema, new.schema, &changes));
    Ok(changes)
}

pub fn describe_addition() -> Change {
    Change::new(Compatibility::Compatible, Effect::Added, "no old record uses it")
}

/// Reports the removal of `old`, with a record that it accepts as the witness.
pub fn describe_removal(old: &LoadedSchema, budget: &StepBudget) -> Result<Change> {
    let mut compiler = SchemaCompiler::default();
    let root = Subgraph::compile(&mut compiler, old)?.nodes.start;
    let (graph, ids) = compiler.graph.merge_equal_nodes();
    let record = Solver::new(&graph, false, budget).solve(&Goal::new([Literal::positive(ids[root])]));
    let witness = record.ok().filter(|record| old.accepts(record));
    let change = Change::new(Compatibility::Breaking, Effect::Removed, "its records no longer have a schema");
    Ok(Change { witness, ..change })
}

/// Repeatedly finds a witness and removes the keyword that rejects it, so that each edit has its own witness. Only
/// the first search determines whether the schemas are compatible.
fn find_changes(
    effect: Effect,
    graph: &Graph,
    accepting: &Subgraph<'_>,
    rejecting: &Subgraph<'_>,
    budget: &StepBudget,
) -> Vec<Change> {
    let mut graph = graph.clone();
    let mut changes = Vec::new();
    for _ in 0..MAX_CHANGES {
        let witness = match find_witness(effect, &graph, accepting, rejecting, budget) {
            Ok(witness) => witness,
            Err(SolveError::Unknown(reason)) if changes.is_empty() => {
                return vec![Change::new(Compatibility::Undecided, effect, reason)];
            }
            Err(_) => break,
        };
        let violation = find_violation(&graph, rejecting.nodes.start, &witness);
        let is_confirmed = accepting.schema.accepts(&witness) && !rejecting.schema.accepts(&witness);
        let origin = violation.as_ref().and_then(|violation| graph[violation.keyword].origin.as_deref());
        let path = violation.as_ref().map_or("", |violation| &violation.path);
        changes.push(describe_change(effect, origin, path, is_confirmed.then_some(witness)));
        let Some(violation) = violation else { break };
        graph.nodes[violation.keyword] = Node { op: Op::All, children: Vec::new(), origin: None };
        // Without that keyword, the variants of a union may overlap, and that is not a change.
        for node in graph.nodes[rejecting.nodes.clone()].iter_mut().filter(|node| node.op == Op::One) {
            node.op = Op::Any;
        }
    }
    if Compatibility::from_changes(&changes) == Compatibility::Breaking {
        changes.retain(|change| change.verdict == Compatibility::Breaking);
    }
    changes.dedup_by(|left, right| left.message == right.message && left.location == right.location);
    changes
}

fn find_witness(
    effect: Effect,
    graph: &Graph,
    accepting: &Subgraph<'_>,
    rejecting: &Subgraph<'_>,
    budget: &StepBudget,
) -> SolveResult {
    let (graph, ids) = graph.merge_equal_nodes();
    let (accepting, rejecting) = (ids[accepting.nodes.start], ids[rejecting.nodes.start]);
    // New records are unrestricted: a field that the new schema no longer declares may have any value.
    let declared_by = (effect != Effect::OldReadersReject).then(|| [accepting].into());
    let goal = Goal { declared_by, ..Goal::new([Literal::positive(accepting), Literal::negative(rejecting)]) };
    Solver::new(&graph, effect == Effect::UndeclaredFieldsFail, budget).solve(&goal)
}

fn describe_change(effect: Effect, origin: Option<&KeywordOrigin>, path: &str, witness: Option<Value>) -> Change {
    let subject = if path.is_empty() { "the record".to_owned() } else { format!("`{path}`") };
    let predicate = origin.map_or("is rejected", |origin| &origin.message);
    let (verdict, message) = match witness {
        Some(_) => (Compatibility::Breaking, format!("{subject} {predicate}")),
        None => (Compatibility::Undecided, format!("cannot decide whether {subject} ever {predicate}")),
    };
    Change { verdict, effect, message, location: origin.map(|origin| origin.location.clone()), witness }
}
