//! The checks that the targets share. They read files and values, and never communicate with a process.

pub mod diff;
mod fault;
pub mod leaks;
pub mod record;
pub mod rules;
#[cfg(test)]
mod tests;
mod text;
pub mod tree;
pub mod user_schemas;
pub mod value;
mod watched_file;
