//! Helpers that several auditline crates share. This crate is internal: its API has no stability guarantee.

mod atomic_file;
mod io;
mod platform;
mod sync;
mod text;

pub use atomic_file::{AtomicFile, Permissions, StagedFile, write_atomically};
#[cfg(feature = "decode")]
pub use io::decode_text;
pub use io::{ignore_broken_pipe, is_broken_pipe};
pub use platform::{
    FileKey, FileStatus, create_command, sync_directory, sync_file, sync_file_data, sync_read_only_file,
};
#[cfg(windows)]
pub use platform::{JobObject, check_win32_result, take_win32_handle};
pub use sync::{into_inner, lock};
pub use text::{
    escape_control_characters, escape_pointer_segment, format_count, format_count_with, is_lowercase_hex, truncate,
    truncate_middle,
};
