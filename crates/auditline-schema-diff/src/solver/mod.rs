//! Finds a value that satisfies some nodes and violates others, or proves that none exists.
//!
//! For each JSON type, the literals split into atoms and disjunctions. The module for that type builds a candidate
//! from the atoms alone. The solver branches only on a disjunction that the candidate violates, so irrelevant
//! variants of a union are never searched.

mod arrays;
mod assignment;
mod budget;
mod declared;
mod goal;
mod numbers;
mod objects;
mod search;
mod strings;

pub use budget::StepBudget;
pub use goal::{Goal, Literal, SolveError, SolveResult};
pub use search::Solver;
