//! Translates JSON Schema, from draft 4 to 2020-12, into a [`Graph`](crate::graph::Graph).

mod containers;
mod schemas;
mod state;
mod values;

pub use state::SchemaCompiler;
