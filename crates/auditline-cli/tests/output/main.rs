//! Pins the output of every command, and opens the files that released versions stored.

mod command;
mod commands;
mod help;
mod released_files;
