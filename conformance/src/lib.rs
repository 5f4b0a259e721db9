//! Conformance tests for Audit v1 writers, readers and self-auditing MCP servers.
//!
//! - [`ConformanceArgs`] and [`run`] are the `conformance` command.
//! - A [`Target`] runs a [`Corpus`] against a program, and returns a [`ConformanceReport`]. The targets are
//!   [`writer::WriterTarget`], [`reader::ReaderTarget`] and [`server::ServerTarget`].

mod arguments;
mod case;
mod child;
mod command;
mod command_line;
mod comparison;
mod deserialize;
mod driver;
mod gate;
mod manual;
mod pipe;
mod platform;
mod protocol;
pub mod reader;
pub mod report;
mod resource_limits;
pub mod server;
mod session;
mod settings;
mod terminal;
mod verify;
pub mod writer;

pub use arguments::ConformanceArgs;
pub use case::{Case, Corpus};
pub use command::run;
pub use command_line::CommandLine;
pub use comparison::ComparisonReport;
pub use driver::Target;
pub use manual::render_requirements_page;
pub use report::ConformanceReport;
pub use settings::Settings;
pub use terminal::format_failure;
pub use verify::user_schemas::SchemaVerifier;
