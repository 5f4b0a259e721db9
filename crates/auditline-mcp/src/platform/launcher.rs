//! On Windows, the process that the client starts only runs a worker process, which records.
#![expect(unsafe_code)]

use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::process::{Command, ExitStatus};
use std::{env, io};

use auditline_util::take_win32_handle;
use windows_sys::Win32::System::Threading::{INFINITE, OpenProcess, PROCESS_SYNCHRONIZE, WaitForSingleObject};

/// Holds the launcher's process id in the worker's environment.
pub const LAUNCHER_VARIABLE: &str = "AUDITLINE_LAUNCHER_PID";

pub struct Launcher(OwnedHandle);

impl Launcher {
    /// Whether this process is a worker.
    pub fn is_present() -> bool {
        read_launcher_id().is_some()
    }

    /// Runs this program as a worker, and waits for it.
    pub fn run_worker() -> io::Result<ExitStatus> {
        let mut worker = Command::new(env::current_exe()?);
        let status =
            worker.args(env::args_os().skip(1)).env(LAUNCHER_VARIABLE, std::process::id().to_string()).status();
        status.map_err(|error| io::Error::new(error.kind(), format!("cannot start the recorder's process: {error}")))
    }

    /// Returns `None` unless this process is a worker. Fails if the launcher has already ended.
    pub fn open() -> io::Result<Option<Self>> {
        let Some(id) = read_launcher_id() else { return Ok(None) };
        // SAFETY: the result is a new handle.
        let handle = unsafe { take_win32_handle(OpenProcess(PROCESS_SYNCHRONIZE, 0, id)) };
        handle.map(|handle| Some(Self(handle))).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot open process {id}, which {LAUNCHER_VARIABLE} names: {error}"))
        })
    }

    pub fn wait_for_exit(&self) {
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(self.0.as_raw_handle(), INFINITE) };
    }
}

fn read_launcher_id() -> Option<u32> {
    env::var(LAUNCHER_VARIABLE).ok()?.parse().ok()
}
