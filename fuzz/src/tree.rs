//! Builds and edits the JSON trees that the targets serialize.

use auditline::json::{Json, Text, Type};
use auditline_testkit::{Generator, Member, Node};

/// Deeper values remain raw text, which bounds the cost of deep nesting.
const MAX_DEPTH: usize = 8;

/// Converts `json` to a tree, preserving the raw text of every key and scalar.
pub fn from_json(json: &Json<'_>) -> Node {
    fn convert(json: &Json<'_>, max_depth: usize) -> Node {
        match json.kind() {
            Type::Array if max_depth > 0 => {
                Node::Array(json.items().map(|item| convert(&item, max_depth - 1)).collect())
            }
            Type::Object if max_depth > 0 => Node::Object(
                json.members().map(|(key, value)| create_member(key, convert(&value, max_depth - 1))).collect(),
            ),
            _ => Node::raw(json.as_str()),
        }
    }
    convert(json, MAX_DEPTH)
}

fn create_member(key: Text<'_>, value: Node) -> Member {
    Member { key: key.to_string(), raw_key: Json::from(key).to_string(), value }
}

/// Returns the members of `object`. Panics if it is not an object.
pub fn get_members(object: &mut Node) -> &mut Vec<Member> {
    match object {
        Node::Object(members) => members,
        other => panic!("not an object: {other:?}"),
    }
}

/// Replaces, appends or removes one member of `object`.
pub fn set_member(object: &mut Node, key: &str, value: Option<Node>) {
    let members = get_members(object);
    match (members.iter().position(|member| decodes_to(&member.raw_key, key)), value) {
        (Some(at), Some(value)) => members[at].value = value,
        (Some(at), None) => drop(members.remove(at)),
        (None, value) => members.extend(value.map(|value| create_member(key.into(), value))),
    }
}

/// Whether the JSON string `raw` decodes to `text`.
pub fn decodes_to(raw: &str, text: &str) -> bool {
    Json::parse(raw).ok().and_then(Json::into_text).is_some_and(|string| string == text)
}

/// Inserts `new` at an arbitrary index of `root` or of an object nested in it. Returns false if that object already
/// has the key.
pub fn insert_member(root: &mut Node, new: Member, generator: &mut Generator<'_>) -> bool {
    fn collect_objects(node: &mut Node) -> Vec<&mut Node> {
        match node {
            Node::Object(_) => vec![node],
            Node::Array(items) => items.iter_mut().flat_map(collect_objects).collect(),
            Node::Raw(_) => Vec::new(),
        }
    }
    let members = get_members(root);
    let mut inner: Vec<_> = members.iter_mut().flat_map(|member| collect_objects(&mut member.value)).collect();
    if !inner.is_empty() && !generator.is_one_in(3) {
        return insert_member(inner.swap_remove(generator.pick_below(inner.len())), new, generator);
    }
    let is_new = members.iter().all(|member| member.key != new.key);
    if is_new {
        members.insert(generator.pick_below(members.len() + 1), new);
    }
    is_new
}
