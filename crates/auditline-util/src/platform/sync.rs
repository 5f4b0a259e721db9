//! Syncs files and directories. `clippy.toml` forbids the standard library's methods elsewhere.
#![expect(clippy::disallowed_methods)]

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

/// Like `File::sync_all`, but it also works on a macOS network share.
pub fn sync_file(file: &File) -> io::Result<()> {
    file.sync_all().or_else(|error| retry_with_fsync(file, error))
}

/// Like `File::sync_data`, but it also works on a macOS network share.
pub fn sync_file_data(file: &File) -> io::Result<()> {
    file.sync_data().or_else(|error| retry_with_fsync(file, error))
}

/// Syncs a file that is open only for reading. Does nothing if the file system or the file's permissions forbid that.
pub fn sync_read_only_file(file: &File) -> io::Result<()> {
    use ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem};
    let result = cfg_select! {
        windows => { reopen_for_appending(file).map_or(Ok(()), |file| sync_file_data(&file)) }
        _ => { sync_file_data(file) }
    };
    match result {
        Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | ReadOnlyFilesystem) => Ok(()),
        result => result,
    }
}

/// Syncs the directory's entries. Does nothing if it is unreadable or the file system does not support that.
pub fn sync_directory(path: &Path) -> io::Result<()> {
    use ErrorKind::{InvalidInput, NotFound, PermissionDenied};
    // NTFS journals a new entry with its file.
    if cfg!(windows) {
        return Ok(());
    }
    match File::open(path).and_then(|directory| sync_file(&directory)) {
        Err(error) if matches!(error.kind(), InvalidInput | NotFound | PermissionDenied) => Ok(()),
        Err(error) if error.kind() == ErrorKind::Unsupported => Ok(()),
        Err(error) if cfg!(target_vendor = "apple") && is_unsupported_on_apple(&error) => Ok(()),
        result => result,
    }
}

/// On Apple's systems the standard library syncs with `F_FULLFSYNC`, which SMB and WebDAV shares do not implement.
#[cfg_attr(not(target_vendor = "apple"), expect(unused_variables))]
fn retry_with_fsync(file: &File, error: io::Error) -> io::Result<()> {
    #[cfg(target_vendor = "apple")]
    if is_unsupported_on_apple(&error) {
        return Ok(rustix::io::retry_on_intr(|| rustix::fs::fsync(file))?);
    }
    Err(error)
}

/// Whether `error` is Darwin's `EINVAL`, `ENOTTY`, `ENOTSUP` or `EOPNOTSUPP`. Any other error, such as `EIO`, may mean
/// lost data, which a second sync would not report again.
fn is_unsupported_on_apple(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(22 | 25 | 45 | 102))
}

/// `FlushFileBuffers` requires the right to write or to append.
#[cfg(windows)]
#[expect(unsafe_code)]
fn reopen_for_appending(file: &File) -> io::Result<File> {
    use std::os::windows::io::AsRawHandle;
    use windows_sys::Win32::Storage::FileSystem::{
        FILE_APPEND_DATA, FILE_SHARE_DELETE, FILE_SHARE_READ, FILE_SHARE_WRITE, ReOpenFile,
    };
    let share_mode = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    // SAFETY: the handle of `file` is open, and the result is a new handle.
    unsafe { super::take_win32_handle(ReOpenFile(file.as_raw_handle(), FILE_APPEND_DATA, share_mode, 0)) }
        .map(File::from)
}

#[cfg(all(test, target_vendor = "apple"))]
mod tests {
    use rustix::io::Errno;

    use super::*;

    #[test]
    fn only_an_unsupported_full_sync_is_retried() {
        let file = tempfile::tempfile().unwrap();
        for errno in [Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOTTY, Errno::INVAL] {
            retry_with_fsync(&file, errno.into()).unwrap();
        }
        for errno in [Errno::IO, Errno::NOSPC] {
            assert_eq!(retry_with_fsync(&file, errno.into()).unwrap_err().raw_os_error(), Some(errno.raw_os_error()));
        }
    }
}
