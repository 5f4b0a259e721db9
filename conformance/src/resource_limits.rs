//! Resource limits on a running child and its descendants. They make writes fail as a full disk does, even for the
//! root user, and they reach a writer behind a wrapper such as `sh -c`. Linux only.

use std::path::Path;

/// An absent limit is lifted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ResourceLimits {
    /// The size beyond which no file can be written.
    pub file_bytes: Option<u64>,
    /// How many more files each process can have open than it has now.
    pub more_open_files: Option<u64>,
}

#[cfg(target_os = "linux")]
pub use linux::{apply_limits, pin_to_cpu, prepare_inherited_limits};

#[cfg(not(target_os = "linux"))]
pub fn prepare_inherited_limits() {}

#[cfg(not(target_os = "linux"))]
pub fn pin_to_cpu(_: u32, _: usize) {}

#[cfg(not(target_os = "linux"))]
pub fn apply_limits(_: u32, _: ResourceLimits, _: &Path) -> Result<(), String> {
    Err("resource limits on a running process need Linux".to_owned())
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs;
    use std::os::unix::fs::MetadataExt;
    use std::path::PathBuf;
    use std::sync::Once;

    use rustix::io::Errno;
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit, setrlimit};
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

    use super::{Path, ResourceLimits};

    /// More than any case has open calls, so that no result depends on the user's `ulimit -n`.
    const MIN_OPEN_FILES: u64 = 16_384;

    /// Ignores `SIGXFSZ` and raises the soft limit on open files, in this process. Its children inherit both.
    pub fn prepare_inherited_limits() {
        static PREPARED: Once = Once::new();
        PREPARED.call_once(|| {
            #[expect(unsafe_code)]
            // SAFETY: `SIG_IGN` installs no handler.
            unsafe {
                libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            }
            let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
            let current = current.map(|current| current.max(MIN_OPEN_FILES).min(maximum.unwrap_or(u64::MAX)));
            let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
        });
    }

    /// Sets the soft limits of the child `child_id` and its descendants. The error is a reason to skip the case.
    pub fn apply_limits(child_id: u32, limits: ResourceLimits, scratch: &Path) -> Result<(), String> {
        let processes = list_process_tree(child_id);
        if let Some(file_bytes) = limits.file_bytes {
            if processes.iter().any(|&id| is_killed_by_size_limit(id)) {
                return Err("a limit on file size would kill the writer, which has reset `SIGXFSZ`".to_owned());
            }
            if processes.iter().any(|&id| has_large_log(id, file_bytes / 2, scratch)) {
                return Err("a limit on file size would also break a log file of the writer".to_owned());
            }
        }
        for id in processes {
            let open_files = limits.more_open_files.map(|more| list_entries(id, "fd").count() as u64 + more);
            for (resource, limit) in [(Resource::Fsize, limits.file_bytes), (Resource::Nofile, open_files)] {
                let inherited = getrlimit(resource);
                let Some(pid) = i32::try_from(id).ok().and_then(Pid::from_raw) else { continue };
                match prlimit(Some(pid), resource, Rlimit { current: limit.or(inherited.current), ..inherited }) {
                    Ok(_) | Err(Errno::SRCH) => {}
                    Err(error) => return Err(format!("the writer's resource limits cannot be set: {error}")),
                }
            }
        }
        Ok(())
    }

    /// Restricts the child `child_id` and its descendants to one of this process's CPUs, `index` modulo their number.
    /// Errors are ignored.
    pub fn pin_to_cpu(child_id: u32, index: usize) {
        let tasks = list_process_tree(child_id).into_iter().flat_map(|id| list_entries(id, "task"));
        let thread_ids = tasks.filter_map(|task| Pid::from_raw(task.file_name()?.to_str()?.parse().ok()?));
        let Ok(allowed) = sched_getaffinity(None) else { return };
        let Some(cpu) = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).cycle().nth(index) else { return };
        let mut pinned = CpuSet::new();
        pinned.set(cpu);
        thread_ids.for_each(|thread_id| _ = sched_setaffinity(Some(thread_id), &pinned));
    }

    fn list_process_tree(root_id: u32) -> Vec<u32> {
        let (mut ids, mut index) = (vec![root_id], 0);
        while let Some(&id) = ids.get(index) {
            for children in list_entries(id, "task").flat_map(|task| fs::read_to_string(task.join("children"))) {
                ids.extend(children.split_whitespace().flat_map(str::parse::<u32>));
            }
            index += 1;
        }
        ids
    }

    /// Lists `/proc/<id>/<directory>`, which is empty for a process that has exited.
    fn list_entries(id: u32, directory: &str) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(format!("/proc/{id}/{directory}")).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    /// Whether the process neither ignores nor catches `SIGXFSZ`.
    fn is_killed_by_size_limit(id: u32) -> bool {
        fs::read_to_string(format!("/proc/{id}/status")).is_ok_and(|status| {
            let masks = status.lines().filter_map(|line| line.strip_prefix("SigIgn:").or(line.strip_prefix("SigCgt:")));
            masks
                .flat_map(|mask| u128::from_str_radix(mask.trim(), 16))
                .all(|mask| mask >> (libc::SIGXFSZ - 1) & 1 == 0)
        })
    }

    /// Whether the process has a file of over `min_bytes` open for writing, outside `scratch`.
    fn has_large_log(id: u32, min_bytes: u64, scratch: &Path) -> bool {
        list_entries(id, "fd").any(|link| {
            // A runtime's anonymous files have no link.
            link.metadata().is_ok_and(|file| file.is_file() && file.nlink() > 0 && file.len() > min_bytes)
                && link.symlink_metadata().is_ok_and(|link| !link.permissions().readonly())
                && link.read_link().is_ok_and(|target| !target.starts_with(scratch))
        })
    }
}
