//! Finds the files of Audit v1 evidence, scans them on all cores, and joins their records into runs.
//!
//! [`RunModel`] is the one definition of a run's outcome, error, links and inconsistencies. Commands reach it in
//! one of three ways: a [`Catalog`] of all runs, a [`lookup`] of one run, or an [`Analysis`] of their own.
//!
//! ```no_run
//! use auditline_evidence::{Catalog, Detail, Evidence, Filter, Status};
//!
//! let evidence = Evidence::find(&[".statamcp"])?;
//! let blocked = Filter { outcomes: vec![Status::Blocked], ..Filter::default() };
//! let catalog = Catalog::read(&evidence, &blocked, Detail::Summaries)?;
//! for run in catalog.runs() {
//!     println!("{} {} at {}", run.id, catalog.tool(run), catalog.location(run));
//! }
//! # Ok::<(), auditline_evidence::Error>(())
//! ```

mod analysis;
mod attribution;
mod catalog;
pub mod compression;
pub mod discovery;
mod error;
mod follow;
pub mod input;
mod location;
pub mod lookup;
pub mod objects;
pub mod parallel;
pub mod removal;
pub mod run;
pub mod scan;
pub mod selection;
pub mod session;
mod status;
pub mod summary;

pub use analysis::{Analysis, analyze};
pub use attribution::{Attribute, Attribution};
pub use catalog::{
    Catalog, DecisionKind, Detail, Limits, LoadedRun, LocatedRecord, RunContext, RunLoader, RunSummary, split_subject,
};
pub use discovery::Evidence;
pub use error::Error;
pub use follow::Follower;
pub use location::{Location, Unread};
pub use run::RunModel;
pub use selection::{Filter, InvalidTime, parse_absolute_time, parse_time};
pub use status::Status;
