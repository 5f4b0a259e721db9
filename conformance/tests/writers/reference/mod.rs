//! A correct writer with replaceable hooks ([`Hooks`]). Each variant overrides a few of them.
//!
//! It shares no code with the `auditline` library, so a fault in the library cannot mask a fault here.

mod defaults;
pub mod disk;
pub mod json;
pub mod redact;
mod state_store;
pub mod step;
pub mod system;
mod types;
mod url;
mod writer;

pub use defaults::REFERENCE;
pub use types::{Hooks, OpenRun, Reply, Step, Writer};
pub use url::Url;
