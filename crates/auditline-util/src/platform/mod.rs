//! What differs between operating systems, and more than one crate needs.

mod file_status;
#[cfg(windows)]
mod job_object;
mod program;
mod rename;
mod sync;

pub use file_status::{FileKey, FileStatus};
#[cfg(windows)]
pub use job_object::JobObject;
pub use program::create_command;
pub(crate) use rename::replace_file;
pub use sync::{sync_directory, sync_file, sync_file_data, sync_read_only_file};

/// Converts the `BOOL` that a Win32 function returns.
#[cfg(windows)]
pub fn check_win32_result(result: i32) -> std::io::Result<()> {
    if result == 0 { Err(std::io::Error::last_os_error()) } else { Ok(()) }
}

/// Takes ownership of the handle that a Win32 function returns. Null and `INVALID_HANDLE_VALUE` are errors.
///
/// # Safety
///
/// Nothing else may own `handle`.
#[cfg(windows)]
#[expect(unsafe_code)]
pub unsafe fn take_win32_handle(
    handle: std::os::windows::io::RawHandle,
) -> std::io::Result<std::os::windows::io::OwnedHandle> {
    check_win32_result((!handle.is_null() && handle != windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE).into())?;
    // SAFETY: the handle is open, and the caller owns it.
    Ok(unsafe { std::os::windows::io::FromRawHandle::from_raw_handle(handle) })
}
