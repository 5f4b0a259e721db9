//! The subcommands: their arguments, and the calls into the library crates.

mod arguments;
pub mod check;
pub mod derive;
mod filter;
mod key_files;
pub mod output;
pub mod prove;
pub mod prune;
pub mod record;
pub mod rules;
pub mod schema;
pub mod seal;
pub mod sessions;
mod stop_signal;
