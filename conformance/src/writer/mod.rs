//! The writer target: sends a writer the inputs of tool calls, and verifies the tree that it writes.
//!
//! ```no_run
//! use auditline_conformance::writer::{Corpus, WriterTarget};
//! use auditline_conformance::{CommandLine, Settings, Target};
//!
//! let settings = Settings::new(CommandLine::parse("python3 writer.py")?);
//! let report = WriterTarget::default().run(&settings, &Corpus::built_in())?;
//! assert_eq!(report.exit_status(false), 0);
//! # Ok::<(), anyhow::Error>(())
//! ```

mod action;
mod built_in;
mod corpus;
pub(crate) mod generate;
pub mod protocol;
mod replay;
mod runner;
mod scenario;
mod script;
mod target;
mod verifier;

pub(crate) use built_in::serve_built_in_writer;
pub use corpus::{Case, Corpus};
pub use replay::Replay;
pub use target::WriterTarget;
