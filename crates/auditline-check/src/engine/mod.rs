//! What rules use to inspect a line or a run, and to report a finding. It knows no particular rule.

mod cascade;
mod collector;
mod line;
mod run;

pub(crate) use cascade::{CascadeSuppressor, Direction, MissingRecord};
pub(crate) use collector::{FindingCollector, Violation};
pub(crate) use line::LineContext;
pub(crate) use run::RunContext;
