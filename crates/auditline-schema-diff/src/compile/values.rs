//! The keywords that have no subschema.

use std::collections::BTreeSet;
use std::rc::Rc;

use jsonschema::JsonType as Type;
use num_rational::BigRational;
use num_traits::One;
use serde_json::Value;

use super::state::{Keywords, SchemaCompiler};
use crate::exact::{to_canonical_json, to_rational};
use crate::graph::{NodeId, Op, VALUE_TYPES};
use crate::pattern::Pattern;

impl SchemaCompiler {
    pub(super) fn compile_pattern(&mut self, text: &str) -> NodeId {
        let op = self.patterns.entry(text.to_owned()).or_insert_with(|| match Pattern::new(text) {
            Some(pattern) => {
                self.graph.patterns.push(Rc::new(pattern));
                Op::Pattern(self.graph.patterns.len() - 1)
            }
            None => Op::Opaque(Some(Type::String), format!("pattern {text}")),
        });
        self.graph.add(op.clone(), [])
    }

    pub(super) fn compile_types(&mut self, names: &Value) -> Vec<NodeId> {
        let has = |name: &str| names == name || names.as_array().is_some_and(|names| names.contains(&name.into()));
        let is_named = |kind: &Type| has(kind.as_str()) || *kind == Type::Number && has("integer");
        let types = Op::Types(VALUE_TYPES.into_iter().filter(is_named).collect());
        let integer_constraint = (has("integer") && !has("number")).then(|| Op::MultipleOf(BigRational::one()));
        [types].into_iter().chain(integer_constraint).map(|op| self.graph.add(op, [])).collect()
    }

    /// Expands arrays and objects into constraints on their items and members, so that `Op::Values` has only scalars.
    pub(super) fn compile_enum(&mut self, values: &[Value]) -> NodeId {
        let mut alternatives = Vec::new();
        for kind in [Type::Null, Type::Boolean, Type::Number, Type::String] {
            let scalars: BTreeSet<_> =
                values.iter().filter(|&value| Type::from(value) == kind).map(to_canonical_json).collect();
            if !scalars.is_empty() {
                alternatives.push(self.graph.add(Op::Values(kind, Rc::new(scalars)), []));
            }
        }
        for value in values {
            let (parts, mut constraints): (Vec<_>, Vec<_>) = match value {
                Value::Array(items) => (
                    items.iter().enumerate().map(|(index, item)| (Op::Items(index..index + 1), item)).collect(),
                    vec![Op::MinSize(Type::Array, items.len())],
                ),
                Value::Object(members) => (
                    members.iter().map(|(name, member)| (Op::Property(name.clone()), member)).collect(),
                    members.keys().cloned().map(Op::Required).collect(),
                ),
                _ => continue,
            };
            constraints.extend([Op::Types(vec![Type::from(value)]), Op::MaxSize(Type::from(value), parts.len())]);
            let mut nodes: Vec<_> = constraints.into_iter().map(|op| self.graph.add(op, [])).collect();
            for (op, part) in parts {
                let part = self.compile_enum(std::slice::from_ref(part));
                nodes.push(self.graph.add(op, [part]));
            }
            alternatives.push(self.graph.add(Op::All, nodes));
        }
        if let [only] = alternatives[..] { only } else { self.graph.add(Op::Any, alternatives) }
    }
}

/// Returns the constraint of a numeric bound, a size bound or `uniqueItems`; `None` for other keywords.
pub fn parse_limit(name: &str, value: &Value, siblings: &Keywords) -> Option<Op> {
    if name == "uniqueItems" {
        return (*value == true).then_some(Op::Unique);
    }
    let number = to_rational(value.as_number()?);
    let size = value.as_f64()? as usize;
    let is_flag_set = |keyword| siblings.get(keyword) == Some(&Value::Bool(true));
    Some(match name {
        "minimum" if !is_flag_set("exclusiveMinimum") => Op::AtLeast(number),
        "maximum" if !is_flag_set("exclusiveMaximum") => Op::AtMost(number),
        "minimum" | "exclusiveMinimum" => Op::Above(number),
        "maximum" | "exclusiveMaximum" => Op::Below(number),
        "multipleOf" if value.as_f64()? > 0.0 => Op::MultipleOf(number),
        "minLength" => Op::MinSize(Type::String, size),
        "maxLength" => Op::MaxSize(Type::String, size),
        "minItems" => Op::MinSize(Type::Array, size),
        "maxItems" => Op::MaxSize(Type::Array, size),
        "minProperties" => Op::MinSize(Type::Object, size),
        "maxProperties" => Op::MaxSize(Type::Object, size),
        _ => return None,
    })
}
