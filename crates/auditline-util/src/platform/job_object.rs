//! Ends a child's whole process tree on Windows, where terminating a `.cmd` shim would leave its program running.
#![expect(unsafe_code)]

use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};
use std::{io, ptr};

use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_BREAKAWAY_OK, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation, SetInformationJobObject,
    TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{CREATE_SUSPENDED, OpenThread, ResumeThread, THREAD_SUSPEND_RESUME};

use super::{check_win32_result, take_win32_handle};

/// A child and its descendants. They are terminated when this is dropped, and when this process ends in any way.
#[derive(Debug)]
pub struct JobObject(OwnedHandle);

impl JobObject {
    /// Starts `command` in a new job. The child is suspended until it is in the job, so no descendant is missed.
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let job = Self::create()?;
        let mut child = command.creation_flags(CREATE_SUSPENDED).spawn()?;
        // SAFETY: both handles are open.
        let result = unsafe { AssignProcessToJobObject(job.0.as_raw_handle(), child.as_raw_handle()) };
        check_win32_result(result).and_then(|()| resume_process(child.id())).inspect_err(|_| _ = child.kill())?;
        Ok((child, job))
    }

    /// Terminates every process of the job, with exit code 1.
    pub fn terminate(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
    }

    fn create() -> io::Result<Self> {
        // SAFETY: both arguments are optional, and the result is a new handle.
        let job = unsafe { take_win32_handle(CreateJobObjectW(ptr::null(), ptr::null())) }?;
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        // Without the second flag, a server could not start a daemon with `CREATE_BREAKAWAY_FROM_JOB`.
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
        let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
        // SAFETY: the handle is open, and `limits` has the type that `class` requires.
        let result = unsafe { SetInformationJobObject(job.as_raw_handle(), class, (&raw const limits).cast(), size) };
        check_win32_result(result).map(|()| Self(job))
    }
}

/// Stable Rust does not expose the handle of a child's main thread, so this resumes each of its threads.
fn resume_process(process_id: u32) -> io::Result<()> {
    // SAFETY: the result is a new handle.
    let snapshot = unsafe { take_win32_handle(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0)) }?;
    let mut entry = THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
    let mut result = Err(io::Error::other(format!("the suspended process {process_id} has no thread")));
    // SAFETY: `snapshot` is open, `entry` has its size set, and `OpenThread` returns a new handle.
    unsafe {
        let mut has_entry = Thread32First(snapshot.as_raw_handle(), &mut entry);
        while has_entry != 0 {
            if entry.th32OwnerProcessID == process_id {
                let resumed = take_win32_handle(OpenThread(THREAD_SUSPEND_RESUME, 0, entry.th32ThreadID))
                    .and_then(|thread| check_win32_result((ResumeThread(thread.as_raw_handle()) != u32::MAX).into()));
                // A thread that a virus scanner has injected may have ended already.
                result = result.or(resumed);
            }
            has_entry = Thread32Next(snapshot.as_raw_handle(), &mut entry);
        }
    }
    result
}
