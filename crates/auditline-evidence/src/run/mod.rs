//! The one model of a run: its outcome, error, links and inconsistencies.

mod copies;
mod inconsistency;
mod links;
mod model;

pub(crate) use copies::visit_merged;
pub use inconsistency::Inconsistency;
pub use links::Links;
pub use model::{Positioned, RunModel};
