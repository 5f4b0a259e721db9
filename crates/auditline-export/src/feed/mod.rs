//! Feeds for monitoring systems and spreadsheets.

mod byte_search;
pub mod csv;
pub mod ecs;
mod json_string;
mod json_writer;
pub mod otlp;
pub mod prometheus;
mod rows;
mod run_fields;
