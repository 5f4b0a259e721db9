//! The writer and its redaction, through the public interface.

mod batches;
mod faults;
mod held_events;
mod known_secrets;
#[cfg(unix)]
mod limits;
mod records;
mod redact;
mod tree;
