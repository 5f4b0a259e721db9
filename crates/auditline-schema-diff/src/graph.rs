//! Schemas as logical formulas: connectives over atomic constraints on a value.

use std::collections::{BTreeSet, HashMap};
use std::ops::{Index, Range};
use std::rc::Rc;

use jsonschema::JsonType as Type;
use num_rational::BigRational;
use serde_json::Value;

use crate::exact::{to_canonical_json, to_rational};
use crate::pattern::Pattern;

/// The types of values, in the order in which the solver tries them. An integer is a number with `Op::MultipleOf`.
pub const VALUE_TYPES: [Type; 6] = [Type::Object, Type::String, Type::Number, Type::Boolean, Type::Array, Type::Null];

pub type NodeId = usize;

/// A node's constraint. As in JSON Schema, a constraint on one type is true for values of every other type.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Op {
    /// Every child holds. With none, this is the schema `true`.
    All,
    /// Some child holds. With none, this is the schema `false`.
    Any,
    /// Exactly one child holds.
    One,
    Not,
    /// The children are the condition, `then` and `else`.
    If,
    Types(Vec<Type>),
    /// The value is one of these scalars of one type, each in the text of [`to_canonical_json`].
    Values(Type, Rc<BTreeSet<String>>),
    AtLeast(BigRational),
    AtMost(BigRational),
    Above(BigRational),
    Below(BigRational),
    MultipleOf(BigRational),
    /// Bounds the number of a string's characters, an array's items or an object's members.
    MinSize(Type, usize),
    MaxSize(Type, usize),
    /// An index into [`Graph::patterns`].
    Pattern(usize),
    Required(String),
    /// The child holds for this member, if it is present.
    Property(String),
    /// The second child holds for each member whose name satisfies the first.
    Members,
    /// The child holds for each item in this index range.
    Items(Range<usize>),
    Unique,
    /// An uninterpreted keyword. The solver knows only that it is equivalent to an identical node.
    Opaque(Option<Type>, String),
}

impl Op {
    /// The only type of value that can violate this constraint.
    pub fn applicable_type(&self) -> Option<Type> {
        match self {
            Self::All | Self::Any | Self::One | Self::Not | Self::If | Self::Types(_) | Self::Values(..) => None,
            Self::AtLeast(_) | Self::AtMost(_) | Self::Above(_) | Self::Below(_) | Self::MultipleOf(_) => {
                Some(Type::Number)
            }
            Self::MinSize(applicable_type, _) | Self::MaxSize(applicable_type, _) => Some(*applicable_type),
            Self::Pattern(_) => Some(Type::String),
            Self::Required(_) | Self::Property(_) | Self::Members => Some(Type::Object),
            Self::Items(_) | Self::Unique => Some(Type::Array),
            Self::Opaque(applicable_type, _) => *applicable_type,
        }
    }

    /// Whether the children apply to the same value as the node.
    pub fn is_connective(&self) -> bool {
        matches!(self, Self::All | Self::Any | Self::One | Self::Not | Self::If)
    }
}

/// The keyword from which a node was compiled.
pub struct KeywordOrigin {
    pub location: String,
    /// The predicate of the violation message, such as ``fails `"minimum": 0` ``.
    pub message: String,
}

#[derive(Clone)]
pub struct Node {
    pub op: Op,
    pub children: Vec<NodeId>,
    pub origin: Option<Rc<KeywordOrigin>>,
}

/// The nodes of any number of schemas. A recursive schema has cycles.
#[derive(Clone, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub patterns: Vec<Rc<Pattern>>,
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}

impl Graph {
    pub fn add(&mut self, op: Op, children: impl Into<Vec<NodeId>>) -> NodeId {
        self.nodes.push(Node { op, children: children.into(), origin: None });
        self.nodes.len() - 1
    }

    /// Whether the node is the schema `true`, the schema `false`, or neither.
    pub fn as_constant(&self, id: NodeId) -> Option<bool> {
        let Node { op, children, .. } = &self[id];
        (children.is_empty() && matches!(op, Op::All | Op::Any)).then_some(*op == Op::All)
    }

    /// Whether `value` satisfies the node; `None` if that depends on an opaque keyword.
    pub fn evaluate(&self, id: NodeId, value: &Value) -> Option<bool> {
        let Node { op, children, .. } = &self[id];
        if op.applicable_type().is_some_and(|applicable_type| applicable_type != Type::from(value)) {
            return Some(true);
        }
        let child_results = children.iter().map(|&child| self.evaluate(child, value));
        let number = || value.as_number().map(to_rational);
        Some(match op {
            Op::All => conjoin(child_results)?,
            Op::Any => !conjoin(child_results.map(|holds| holds.map(|holds| !holds)))?,
            Op::One => child_results.collect::<Option<Vec<_>>>()?.iter().filter(|&&holds| holds).count() == 1,
            Op::Not => !self.evaluate(children[0], value)?,
            Op::If => self.evaluate(children[if self.evaluate(children[0], value)? { 1 } else { 2 }], value)?,
            Op::Types(types) => types.contains(&Type::from(value)),
            Op::Values(kind, values) => *kind == Type::from(value) && values.contains(&to_canonical_json(value)),
            Op::AtLeast(limit) => number()? >= *limit,
            Op::AtMost(limit) => number()? <= *limit,
            Op::Above(limit) => number()? > *limit,
            Op::Below(limit) => number()? < *limit,
            Op::MultipleOf(step) => (number()? / step).is_integer(),
            Op::MinSize(_, limit) => get_size(value) >= *limit,
            Op::MaxSize(_, limit) => get_size(value) <= *limit,
            Op::Pattern(index) => self.patterns[*index].matches(value.as_str()?),
            Op::Required(name) => value.get(name).is_some(),
            Op::Property(name) => value.get(name).map_or(Some(true), |member| self.evaluate(children[0], member))?,
            Op::Members => conjoin(value.as_object()?.iter().map(|(name, member)| {
                match (self.evaluate(children[0], &name.as_str().into()), self.evaluate(children[1], member)) {
                    (Some(false), _) | (_, Some(true)) => Some(true),
                    (is_covered, holds) => is_covered.and(holds),
                }
            }))?,
            Op::Items(range) => {
                let items = value.as_array()?.iter().take(range.end).skip(range.start);
                conjoin(items.map(|item| self.evaluate(children[0], item)))?
            }
            Op::Unique => {
                value.as_array()?.iter().map(to_canonical_json).collect::<BTreeSet<_>>().len() == get_size(value)
            }
            Op::Opaque(..) => return None,
        })
    }

    /// Returns a copy in which equal subschemas share one node, and a map from old to new ids. The solver then
    /// refutes a difference in an unchanged subschema in one step, even if it is recursive.
    pub fn merge_equal_nodes(&self) -> (Self, Vec<NodeId>) {
        let skip_wrappers = |mut id: NodeId| {
            while let (Op::All, &[only]) = (&self[id].op, &self[id].children[..]) {
                id = only;
            }
            id
        };
        let targets: Vec<_> = (0..self.nodes.len()).map(skip_wrappers).collect();
        let map_children = |classes: &[NodeId], node: &Node| {
            let mut children: Vec<_> = node.children.iter().map(|&child| classes[targets[child]]).collect();
            if matches!(node.op, Op::All | Op::Any | Op::One) {
                children.sort_unstable();
            }
            children
        };
        // Partition refinement: nodes start in one class per `op`, and classes split until their children match.
        let mut classes = index_first_occurrences(self.nodes.iter().map(|node| &node.op));
        loop {
            let keys = self.nodes.iter().zip(&classes).map(|(node, &class)| (class, map_children(&classes, node)));
            let refined = index_first_occurrences(keys);
            if refined == classes {
                break;
            }
            classes = refined;
        }
        let nodes = self.nodes.iter().map(|node| Node { children: map_children(&classes, node), ..node.clone() });
        let ids = targets.iter().map(|&target| classes[target]).collect();
        (Self { nodes: nodes.collect(), patterns: self.patterns.clone() }, ids)
    }
}

/// Maps each key to the index of its first occurrence.
fn index_first_occurrences<K: Eq + std::hash::Hash>(keys: impl Iterator<Item = K>) -> Vec<NodeId> {
    let mut first_indexes = HashMap::new();
    keys.enumerate().map(|(index, key)| *first_indexes.entry(key).or_insert(index)).collect()
}

/// Three-valued conjunction: false takes precedence over unknown (`None`).
fn conjoin(results: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut is_known = true;
    for result in results {
        if result == Some(false) {
            return result;
        }
        is_known &= result.is_some();
    }
    is_known.then_some(true)
}

fn get_size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.chars().count(),
        Value::Array(items) => items.len(),
        Value::Object(members) => members.len(),
        _ => 0,
    }
}
