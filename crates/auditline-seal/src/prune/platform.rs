//! Tells whether any process can still append to a file. Only Linux can.

use std::io;
use std::path::Path;

/// Whether some process has the file open for writing. `None` if that cannot be known, as on a network file system.
#[cfg(target_os = "linux")]
pub fn has_writer(path: &Path) -> Option<bool> {
    use std::os::fd::AsRawFd;
    /// ext4, XFS, Btrfs, tmpfs, F2FS, ZFS and overlayfs, whose writers all run on this kernel.
    const LOCAL_FILE_SYSTEMS: [u32; 7] =
        [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0xf2f5_2010, 0x2fc1_2fc1, 0x794c_7630];
    const F_SETSIG: libc::c_int = 10;

    let file = crate::platform::open_regular_file(std::fs::File::options().read(true), path).ok()?;
    rustix::fs::fstatfs(&file).ok().filter(|status| LOCAL_FILE_SYSTEMS.contains(&(status.f_type as u32)))?;
    // A read lease is refused while the file is open for writing. Closing `file` releases it. A writer that opens the
    // file meanwhile sends a signal, and the default, SIGIO, would kill this process.
    #[expect(unsafe_code)]
    // SAFETY: the descriptor is open, and both commands take an integer.
    let is_leased = unsafe {
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) == 0
    };
    if is_leased {
        Some(false)
    } else {
        (io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock).then_some(true)
    }
}

#[cfg(not(target_os = "linux"))]
pub fn has_writer(_: &Path) -> Option<bool> {
    None
}

/// Renames a file. Fails with `AlreadyExists` if `destination` exists.
pub fn rename_exclusively(source: &Path, destination: &Path) -> io::Result<()> {
    cfg_select! {
        target_os = "linux" => {
            use rustix::fs::{CWD, RenameFlags, renameat_with};
            Ok(renameat_with(CWD, source, CWD, destination, RenameFlags::NOREPLACE)?)
        }
        _ => { std::fs::hard_link(source, destination).and_then(|()| std::fs::remove_file(source)) }
    }
}
