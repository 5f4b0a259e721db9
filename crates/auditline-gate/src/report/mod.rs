//! Formats a [`GateResult`](crate::GateResult). Every format escapes the text that comes from the subject.

mod escape;
mod github;
mod junit;
mod markdown;
mod summary;
mod terminal;

pub use escape::format_json;
pub use github::format_annotations;
pub use junit::format_junit;
pub use markdown::{format_markdown, format_table_cell};
pub(crate) use terminal::format_update;
pub use terminal::{format_plain_text, format_terminal};
