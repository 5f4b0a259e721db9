//! The compiler's state.

use std::collections::HashMap;

use referencing::{Draft, Resolver};
use serde_json::{Map, Value};

use crate::graph::{Graph, NodeId, Op};
use crate::pointer::join_pointer;

#[derive(Default)]
pub struct SchemaCompiler {
    pub graph: Graph,
    /// Whether a `$dynamicRef` or `$recursiveRef` was compiled. Its target depends on the evaluation path.
    pub has_dynamic_references: bool,
    pub(super) schemas: HashMap<*const Value, NodeId>,
    pub(super) patterns: HashMap<String, Op>,
}

pub type Keywords = Map<String, Value>;

/// The base URI, draft and JSON pointer of a schema or keyword.
#[derive(Clone)]
pub struct Scope<'a> {
    pub resolver: Resolver<'a>,
    pub draft: Draft,
    pub location: String,
}

impl Scope<'_> {
    pub fn join(&self, segment: &str) -> Self {
        Self { location: join_pointer(&self.location, segment), ..self.clone() }
    }
}
