//! Loads a JSON Schema and the documents that it references. A reference resolves to a local file or to a built-in
//! record schema; nothing is fetched from a network.

mod bundle;
mod document;
mod keywords;
mod retriever;
mod stack;

pub use bundle::SchemaBundle;
pub use document::{SchemaDocument, has_json_extension, is_rounded};
pub use keywords::{has_constraint, is_annotation, is_schema};
pub use retriever::UrnPrecedence;
pub use stack::run_with_large_stack;
