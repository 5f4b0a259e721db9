//! Reduces each line to a few typed values, which stay in memory until its run is joined.

mod corrupt_line;
mod labels;
mod names;
pub mod stata;
mod summarizer;
mod types;

pub use corrupt_line::{CorruptLine, KindSet, find_run_ids};
pub(crate) use labels::{Interner, LabelTable};
pub use labels::{Label, LabelDetail, LabelId, ToolId};
pub use names::{Name, NameId, NameIds};
pub(crate) use names::{NameInterner, NameTable};
pub use summarizer::DebugDetail;
pub(crate) use summarizer::Summarizer;
pub use types::*;
