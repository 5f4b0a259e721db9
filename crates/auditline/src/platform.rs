//! Platform-specific file operations and clocks.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
#[cfg(windows)]
use std::os::windows::{fs::FileExt, io::AsRawHandle};
use std::path::Path;
use std::time::Duration;

use auditline_util::{FileKey, FileStatus};

/// Returns the time since an arbitrary origin. It ignores steps of the wall clock, and includes a system suspend,
/// which `Instant` omits on Linux and macOS.
pub(crate) fn read_monotonic_clock() -> Duration {
    cfg_select! {
        unix => {
            use rustix::time::{ClockId, clock_gettime};
            let clock_id = cfg_select! {
                any(target_os = "linux", target_os = "android") => { ClockId::Boottime }
                _ => { ClockId::Monotonic }
            };
            clock_gettime(clock_id).try_into().unwrap_or_default()
        }
        windows => {
            static ORIGIN: std::sync::LazyLock<std::time::Instant> = std::sync::LazyLock::new(std::time::Instant::now);
            ORIGIN.elapsed()
        }
    }
}

/// Opens `path` for reading and appending, and creates it if it is absent.
pub(crate) fn open_private_file(path: &Path) -> io::Result<File> {
    build_private_options().read(true).append(true).create(true).open(path)
}

/// Creates `path` for writing. Fails if it exists.
pub(crate) fn create_private_file(path: &Path) -> io::Result<File> {
    build_private_options().write(true).create_new(true).open(path)
}

/// A new file has owner-only permissions; on Windows it inherits its parent's access control list.
fn build_private_options() -> OpenOptions {
    let options = &mut OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600);
    options.clone()
}

pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    let builder = &mut DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.create(path)
}

/// Takes the exclusive lock that serializes appends, without waiting.
#[cfg(unix)]
pub(crate) fn try_lock_file(file: &File) -> Result<(), TryLockError> {
    file.try_lock()
}

#[cfg(unix)]
pub(crate) fn unlock_file(file: &File) {
    file.unlock().ok();
}

/// A Windows lock makes other processes' reads of its range fail, so it covers one byte at offset 2^62, far past the
/// end of the file. These are the high 32 bits of that offset.
#[cfg(windows)]
const LOCK_OFFSET_HIGH: u32 = 1 << 30;

/// Takes the exclusive lock that serializes appends, without waiting.
#[cfg(windows)]
#[expect(unsafe_code)]
pub(crate) fn try_lock_file(file: &File) -> Result<(), TryLockError> {
    use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
    use windows_sys::Win32::Storage::FileSystem::{LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx};

    let flags = LOCKFILE_FAIL_IMMEDIATELY | LOCKFILE_EXCLUSIVE_LOCK;
    let mut range = windows_sys::Win32::System::IO::OVERLAPPED::default();
    range.Anonymous.Anonymous.OffsetHigh = LOCK_OFFSET_HIGH;
    // SAFETY: the handle is open and synchronous, so `range` is not used after the call.
    let result = unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &mut range) };
    auditline_util::check_win32_result(result).map_err(|error| match error.raw_os_error() {
        Some(code) if code as u32 == ERROR_LOCK_VIOLATION => TryLockError::WouldBlock,
        _ => TryLockError::Error(error),
    })
}

#[cfg(windows)]
#[expect(unsafe_code)]
pub(crate) fn unlock_file(file: &File) {
    // SAFETY: the handle is open.
    unsafe { windows_sys::Win32::Storage::FileSystem::UnlockFile(file.as_raw_handle(), 0, LOCK_OFFSET_HIGH, 1, 0) };
}

pub(crate) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    cfg_select! {
        unix => { file.read_at(buffer, offset) }
        windows => { file.seek_read(buffer, offset) }
    }
}

/// Returns the identity and the length of the file at `path`.
pub(crate) fn read_key_and_length(path: &Path) -> io::Result<(FileKey, u64)> {
    // Once a file's times were requested, Linux 6.13 and later update its inode at the next write.
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, StatxFlags, makedev, statx};
        let mask = StatxFlags::INO | StatxFlags::SIZE;
        if let Ok(status) = statx(CWD, path, AtFlags::empty(), mask)
            && StatxFlags::from_bits_retain(status.stx_mask).contains(mask)
        {
            return Ok(((makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino), status.stx_size));
        }
    }
    FileStatus::from_path(path).map(|status| (status.key, status.metadata.len()))
}

/// The soft limit on the process's open file descriptors, if it has one.
pub(crate) fn get_descriptor_limit() -> Option<u64> {
    cfg_select! {
        unix => { rustix::process::getrlimit(rustix::process::Resource::Nofile).current }
        windows => { None }
    }
}

/// Whether `error` says that the process or the system has no free file descriptor.
pub(crate) fn is_descriptor_shortage(error: &io::Error) -> bool {
    cfg_select! {
        unix => {
            use rustix::io::Errno;
            matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
        }
        // ERROR_TOO_MANY_OPEN_FILES
        windows => { error.raw_os_error() == Some(4) }
    }
}

/// Returns a pipe as a file. Syncing it fails in the operating system.
#[cfg(all(test, unix))]
pub(crate) fn open_unsyncable_file() -> File {
    std::os::fd::OwnedFd::from(io::pipe().unwrap().1).into()
}
