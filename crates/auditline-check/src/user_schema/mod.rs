//! Validates records against the user's own JSON Schemas.

mod argument;
mod compiled;
mod instance;
mod schemas;
mod violation;

pub use argument::SchemaArgument;
pub use schemas::UserSchemas;
pub use violation::SchemaViolation;
