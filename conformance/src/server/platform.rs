//! The platform-specific parts of an obstacle.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{fs, io};

#[cfg(target_os = "linux")]
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

use crate::platform::set_process_group;

/// A directory stays if the server writes to it meanwhile, so only its owner gets access.
pub fn create_private_directories(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Removes directories, if they are empty, when it is dropped. On Unix it also does so when this process is killed.
pub struct DirectoryCleaner {
    /// Each precedes its parent.
    directories: Vec<PathBuf>,
    /// A shell that waits for the end of its stdin. It has its own process group, so a signal to ours misses it.
    watchdog: Option<Child>,
}

impl DirectoryCleaner {
    pub fn new(directories: Vec<PathBuf>) -> io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", r#"trap "" HUP INT TERM; read -r line; command -p rmdir "$@""#, "sh"]).args(&directories);
        set_process_group(&mut command).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { directories, watchdog: cfg!(unix).then(|| command.spawn()).transpose()? })
    }
}

impl Drop for DirectoryCleaner {
    fn drop(&mut self) {
        self.directories.iter().for_each(|directory| _ = fs::remove_dir(directory));
        if let Some(watchdog) = &mut self.watchdog {
            let _ = watchdog.kill();
            let _ = watchdog.wait();
        }
    }
}

/// A soft `RLIMIT_NOFILE` that admits only the standard streams. Descriptors that are already open stay usable.
pub struct DescriptorLimit {
    #[cfg(target_os = "linux")]
    previous_limits: Vec<(Pid, Rlimit)>,
}

#[cfg(target_os = "linux")]
impl DescriptorLimit {
    /// Limits each process of `process_group`. Returns `None` if it could limit none.
    pub fn apply(process_group: u32) -> Option<Self> {
        let limit = Rlimit { current: Some(3), maximum: getrlimit(Resource::Nofile).maximum };
        let previous_limits: Vec<_> = fs::read_dir("/proc")
            .ok()?
            .filter_map(|entry| Pid::from_raw(entry.ok()?.file_name().to_str()?.parse().ok()?))
            .filter(|&pid| read_process_group(pid) == Some(process_group))
            .filter_map(|pid| Some((pid, prlimit(Some(pid), Resource::Nofile, limit).ok()?)))
            .collect();
        (!previous_limits.is_empty()).then_some(Self { previous_limits })
    }
}

#[cfg(target_os = "linux")]
impl Drop for DescriptorLimit {
    fn drop(&mut self) {
        self.previous_limits.iter().for_each(|&(pid, limit)| _ = prlimit(Some(pid), Resource::Nofile, limit));
    }
}

/// `getpgid` of rustix panics for a process whose group is outside our PID namespace.
#[cfg(target_os = "linux")]
fn read_process_group(pid: Pid) -> Option<u32> {
    let status = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
    // The command name ends at the last parenthesis. The state and the parent's id follow it.
    status.rsplit_once(')')?.1.split_whitespace().nth(2)?.parse().ok()
}

#[cfg(not(target_os = "linux"))]
impl DescriptorLimit {
    /// Only Linux can change the limits of another process.
    pub fn apply(_process_group: u32) -> Option<Self> {
        None
    }
}
