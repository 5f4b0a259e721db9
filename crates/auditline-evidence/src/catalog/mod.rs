//! Scans evidence once, and keeps a short summary of each run.

mod builder;
mod context;
mod limits;
mod loaded_run;
mod loader;
mod render;
mod runs;
mod subject;

pub use context::RunContext;
pub use limits::Limits;
pub(crate) use loaded_run::order_records;
pub use loaded_run::{LoadedRun, LocatedRecord};
pub use loader::RunLoader;
pub use runs::{Catalog, DecisionKind, Detail, RunSummary};
pub use subject::split_subject;
