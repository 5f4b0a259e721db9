//! Finds the keyword that rejects a witness.

use serde_json::Value;

use crate::graph::{Graph, Node, NodeId, Op};

/// A keyword that a part of the witness fails, or may fail.
pub struct KeywordViolation {
    /// The node compiled from the keyword.
    pub keyword: NodeId,
    /// The path within the witness, such as `findings[0].line`. Empty for the root.
    pub path: String,
    is_certain: bool,
    /// Whether the keyword discriminates the variants of a union: a root `type`, an `enum` or a `const`.
    is_discriminator: bool,
}

/// Returns the most probable violation for which `root` rejects `witness`.
pub fn find_violation(graph: &Graph, root: NodeId, witness: &Value) -> Option<KeywordViolation> {
    collect_violations(graph, root, root, witness, "").into_iter().min_by_key(|violation| !violation.is_certain)
}

/// `keyword` is the nearest ancestor of `id` that has a [`KeywordOrigin`](crate::graph::KeywordOrigin).
fn collect_violations(graph: &Graph, id: NodeId, keyword: NodeId, value: &Value, path: &str) -> Vec<KeywordViolation> {
    let is_valid = graph.evaluate(id, value);
    if is_valid == Some(true) {
        return Vec::new();
    }
    let Node { op, children, origin } = &graph[id];
    let keyword = if origin.is_some() { id } else { keyword };
    let visit = |child, value: &Value, path: &str| collect_violations(graph, child, keyword, value, path);
    let visit_child = |child: &NodeId| visit(*child, value, path);
    let separator = if path.is_empty() { "" } else { "." };
    let visit_member = |child, name: &str| visit(child, &value[name], &[path, separator, name].concat());
    let nested: Vec<_> = match (op, value) {
        (Op::All, _) => children.iter().flat_map(visit_child).collect(),
        (Op::Any | Op::One, _) => {
            // Report the closest variant: one whose discriminator matches, then the one with the fewest violations.
            let distance = |violations: &Vec<KeywordViolation>| {
                let certain = violations.iter().filter(|violation| violation.is_certain);
                (certain.clone().any(|violation| violation.is_discriminator), certain.count())
            };
            children.iter().map(visit_child).min_by_key(distance).unwrap_or_default()
        }
        (Op::If, _) => match graph.evaluate(children[0], value) {
            Some(holds) => visit_child(&children[if holds { 1 } else { 2 }]),
            None => Vec::new(),
        },
        (Op::Property(name), _) => visit_member(children[0], name),
        (Op::Members, Value::Object(members)) => {
            let covered =
                members.keys().filter(|name| graph.evaluate(children[0], &name.as_str().into()) != Some(false));
            covered.flat_map(|name| visit_member(children[1], name)).collect()
        }
        (Op::Items(range), Value::Array(items)) => {
            let covered = items.iter().enumerate().take(range.end).skip(range.start);
            covered.flat_map(|(index, item)| visit(children[0], item, &format!("{path}[{index}]"))).collect()
        }
        _ => Vec::new(),
    };
    if !nested.is_empty() {
        return nested;
    }
    let is_discriminator = matches!(op, Op::Values(..)) || (matches!(op, Op::Types(_)) && path.is_empty());
    vec![KeywordViolation { keyword, path: path.to_owned(), is_certain: is_valid.is_some(), is_discriminator }]
}
