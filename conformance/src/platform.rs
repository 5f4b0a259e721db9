//! Platform-specific code.

use std::fs::{File, Metadata};
use std::io;
use std::process::{Child, Command};

/// Puts the child in a new process group, so that a signal to either group misses the other.
pub fn set_process_group(command: &mut Command) -> &mut Command {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    command
}

/// A child and its descendants: a process group on Unix, and a job object on Windows.
pub struct ProcessTree(#[cfg(windows)] auditline_util::JobObject);

impl ProcessTree {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        cfg_select! {
            windows => { auditline_util::JobObject::spawn(command).map(|(child, job)| (child, Self(job))) }
            _ => { Ok((set_process_group(command).spawn()?, Self())) }
        }
    }

    /// Kills `child`, which is the root of this tree, and its descendants. One that has already exited is not an error.
    pub fn kill(&self, child: &mut Child) {
        #[cfg(unix)]
        {
            use rustix::process::{Pid, Signal, kill_process_group};
            let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
        }
        #[cfg(windows)]
        self.0.terminate();
        let _ = child.kill();
    }
}

/// Returns the file's permission bits if its group or others can read it.
#[cfg(unix)]
pub fn get_mode_if_readable_by_others(metadata: &Metadata) -> Option<u32> {
    let mode = std::os::unix::fs::MetadataExt::mode(metadata) & 0o777;
    (mode & 0o044 != 0).then_some(mode)
}

/// Access control lists are not checked.
#[cfg(not(unix))]
pub fn get_mode_if_readable_by_others(_: &Metadata) -> Option<u32> {
    None
}

/// Returns the length of the hole at the start of a sparse file, or 0.
#[cfg(target_os = "linux")]
pub fn get_hole_length(file: &File) -> u64 {
    rustix::fs::seek(file, rustix::fs::SeekFrom::Data(0)).unwrap_or(0)
}

#[cfg(not(target_os = "linux"))]
pub fn get_hole_length(_: &File) -> u64 {
    0
}
