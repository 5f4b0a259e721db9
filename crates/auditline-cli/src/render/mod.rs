//! Terminal output.

pub mod definitions;
pub mod findings;
pub mod limits;
pub mod list;
pub mod progress;
pub mod prune;
pub mod sessions;
pub mod show;
pub mod stats;
pub mod table;

/// Prints `level: message` on standard error, with control characters escaped.
pub fn print_diagnostic(level: &str, message: impl std::fmt::Display) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "{level}: {}", auditline_util::escape_control_characters(&message.to_string()));
}
