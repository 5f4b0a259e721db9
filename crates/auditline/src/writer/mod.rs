//! The append-only writer. Start with [`Writer`].

mod appender;
mod batch;
mod cache;
mod canonical;
mod clock;
mod definition;
mod definition_index;
mod error;
mod file_lock;
mod group_commit;
mod handle;
mod held;
mod input;
mod ledger;
mod objects;
mod policy;
mod quota;
mod redaction_log;
mod run;
mod sanitize;
mod session;
mod session_id;
#[cfg(all(test, unix))]
mod sync_tests;
mod tree;
mod truncate;
mod unrecorded_cache;

pub use batch::{FinishBatch, StartBatch};
pub use definition::PreparedDefinition;
pub use error::WriteError;
pub use handle::Writer;
pub use input::{Call, Ending, Verdict};
pub use objects::StoredObject;
pub use policy::describe_members;
pub use run::Run;
pub use session::Session;
pub use session_id::SessionId;
pub use tree::{PendingSync, Syncing};

pub use crate::record::extra::Extra;
