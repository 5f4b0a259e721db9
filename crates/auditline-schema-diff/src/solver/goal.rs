//! The solver's input and result types.

use std::collections::BTreeSet;

use jsonschema::JsonType as Type;
use serde_json::Value;

use crate::graph::NodeId;

/// A node with the truth value that it must have.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Literal {
    pub node: NodeId,
    pub holds: bool,
}

impl Literal {
    pub fn positive(node: NodeId) -> Self {
        Self { node, holds: true }
    }

    pub fn negative(node: NodeId) -> Self {
        Self { node, holds: false }
    }
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Goal {
    pub literals: BTreeSet<Literal>,
    /// If set, the value uses only fields that these schemas declare.
    pub declared_by: Option<BTreeSet<NodeId>>,
    /// Forbidden values, as canonical JSON.
    pub excluded_values: BTreeSet<String>,
    pub only_type: Option<Type>,
}

impl Goal {
    pub fn new(literals: impl IntoIterator<Item = Literal>) -> Self {
        Self { literals: literals.into_iter().collect(), ..Self::default() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SolveError {
    Unsatisfiable,
    Unknown(&'static str),
}

/// A solution is assumed to satisfy literals of opaque keywords, so the caller must validate it.
pub type SolveResult<T = Value> = Result<T, SolveError>;

/// Returns the first solution. The result is `Unsatisfiable` only if every option is.
pub fn find_first_solution<T, R>(
    options: impl IntoIterator<Item = T>,
    mut solve_option: impl FnMut(T) -> SolveResult<R>,
) -> SolveResult<R> {
    let mut error = SolveError::Unsatisfiable;
    for option in options {
        match solve_option(option) {
            Ok(found) => return Ok(found),
            Err(SolveError::Unsatisfiable) => {}
            Err(unknown) => error = unknown,
        }
    }
    Err(error)
}

/// Collects all solutions. `Unsatisfiable` takes precedence over `Unknown`.
pub fn collect_solutions<T>(results: impl Iterator<Item = SolveResult<T>>) -> SolveResult<Vec<T>> {
    let mut found = Ok(Vec::new());
    for result in results {
        match (result, &mut found) {
            (Err(SolveError::Unsatisfiable), _) => return Err(SolveError::Unsatisfiable),
            (Err(unknown), _) => found = Err(unknown),
            (Ok(value), Ok(values)) => values.push(value),
            (Ok(_), Err(_)) => {}
        }
    }
    found
}
