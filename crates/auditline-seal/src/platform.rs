//! What differs between operating systems.

use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::SystemTime;

use auditline_util::{FileKey, FileStatus};

pub fn fill_with_random_bytes(bytes: &mut [u8]) {
    getrandom::fill(bytes).expect("the operating system provides random bytes");
}

pub fn generate_random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    fill_with_random_bytes(&mut bytes);
    bytes
}

/// Opens a regular file, and creates it with owner-only permissions if `options` say so. Whoever writes the
/// evidence may have planted a link or a pipe, and the sealer may have more privileges.
pub fn open_regular_file(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    #[cfg(unix)]
    options.mode(0o600).custom_flags((rustix::fs::OFlags::NOFOLLOW | rustix::fs::OFlags::NONBLOCK).bits() as i32);
    let file = options.open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
}

/// Creates `path` and its missing parents, with owner-only permissions.
pub fn create_private_directories(path: &Path) -> io::Result<()> {
    let builder = &mut DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(path)
}

/// Gives `path` the owner and the group of `model`. Only a privileged process can change the owner.
#[cfg_attr(not(unix), expect(unused_variables))]
pub fn copy_owner(path: &Path, model: &Metadata) -> io::Result<()> {
    cfg_select! {
        unix => { std::os::unix::fs::lchown(path, Some(model.uid()), Some(model.gid())) }
        _ => { Ok(()) }
    }
}

/// Like [`copy_owner`], for an open file.
#[cfg_attr(not(unix), expect(unused_variables))]
pub fn copy_owner_to_file(file: &File, model: &Metadata) -> io::Result<()> {
    cfg_select! {
        unix => { std::os::unix::fs::fchown(file, Some(model.uid()), Some(model.gid())) }
        _ => { Ok(()) }
    }
}

/// The metadata that changes when a file does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileStamp {
    pub key: FileKey,
    pub size: u64,
    pub modified_at: SystemTime,
    /// The status change time, which a user cannot set back. A rename also changes it.
    pub changed_at: Option<(i64, i64)>,
}

impl FileStamp {
    pub fn read(path: &Path) -> io::Result<Self> {
        let FileStatus { key, metadata } = FileStatus::from_path(path)?;
        let changed_at = cfg_select! {
            unix => { Some((metadata.ctime(), metadata.ctime_nsec())) }
            _ => { None }
        };
        Ok(Self { key, size: metadata.len(), modified_at: metadata.modified()?, changed_at })
    }
}

/// Empties `buffer`, and returns its memory by a reallocation. When glibc frees a large block, it serves blocks up to
/// that size from its heap, where the growing tables of the scan that follows would waste up to a quarter more.
pub fn release_memory<T>(buffer: &mut Vec<T>) {
    buffer.clear();
    buffer.shrink_to(1);
}
