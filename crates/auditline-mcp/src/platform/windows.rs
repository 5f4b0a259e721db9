use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::windows::io::AsHandle;
use std::process::{Child, ChildStdout, Command, ExitStatus};
use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use auditline_util::{JobObject, check_win32_result};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};

use super::EXIT_GRACE_PERIOD;
use super::launcher::{LAUNCHER_VARIABLE, Launcher};

/// Never dropped: Windows closes it when this process ends in any way, which terminates the server's process tree.
static SERVER_JOB: OnceLock<JobObject> = OnceLock::new();
static STOP_REQUESTS: OnceLock<Sender<StopRequest>> = OnceLock::new();

/// Returns unbuffered standard input and output. The originals stay open until the process exits.
pub fn take_stdio() -> io::Result<(File, File)> {
    Ok((io::stdin().as_handle().try_clone_to_owned()?.into(), io::stdout().as_handle().try_clone_to_owned()?.into()))
}

/// Starts the server in a job object, so that it and its descendants are terminated when the recorder ends.
pub fn spawn_server(command: &mut Command) -> io::Result<Child> {
    // The server may run a recorder of its own.
    let (child, job) = JobObject::spawn(command.env_remove(LAUNCHER_VARIABLE))?;
    SERVER_JOB.set(job).map_err(|_| io::Error::other("this process has already started a server"))?;
    Ok(child)
}

fn terminate_server() {
    SERVER_JOB.get().inspect(|job| job.terminate());
}

/// Makes `pipe` reach EOF `EXIT_GRACE_PERIOD` after `exit_pipe` closes, by terminating the server's descendants.
pub fn wrap_server_output(pipe: ChildStdout, mut exit_pipe: PipeReader) -> impl Read + Send {
    thread::spawn(move || {
        io::copy(&mut exit_pipe, &mut io::sink()).ok();
        thread::sleep(EXIT_GRACE_PERIOD);
        terminate_server();
    });
    pipe
}

enum StopRequest {
    /// A console event, which the server has received too.
    Console(&'static str),
    LauncherTerminated,
}

/// The counterparts of the termination signals: console events, and the end of the launcher.
pub struct Signals(Receiver<StopRequest>);

impl Signals {
    pub fn register() -> io::Result<Self> {
        let (sender, requests) = mpsc::channel();
        STOP_REQUESTS.set(sender.clone()).ok();
        catch_console_events()?;
        if let Some(launcher) = Launcher::open()? {
            thread::spawn(move || {
                launcher.wait_for_exit();
                sender.send(StopRequest::LauncherTerminated).ok();
            });
        }
        Ok(Self(requests))
    }

    /// Calls `on_stop` with the name of each request. If the launcher was terminated, then terminates the server.
    pub fn spawn_forwarder(self, _: &Child, _: impl Fn() -> bool, on_stop: impl Fn(&'static str) + Send + 'static) {
        thread::spawn(move || {
            for request in self.0 {
                match request {
                    StopRequest::Console(name) => on_stop(name),
                    StopRequest::LauncherTerminated => {
                        on_stop("TerminateProcess");
                        terminate_server();
                    }
                }
            }
        });
    }
}

/// Keeps this process running after Ctrl-C, Ctrl-Break and the closing of its console.
#[expect(unsafe_code)]
fn catch_console_events() -> io::Result<()> {
    // SAFETY: the handler is a function, so it outlives the process's threads.
    check_win32_result(unsafe { SetConsoleCtrlHandler(Some(handle_console_event), 1) })
}

/// Windows calls this on a new thread.
extern "system" fn handle_console_event(event: u32) -> i32 {
    let name = match event {
        CTRL_C_EVENT => "CTRL_C_EVENT",
        CTRL_BREAK_EVENT => "CTRL_BREAK_EVENT",
        _ => "CTRL_CLOSE_EVENT",
    };
    STOP_REQUESTS.get().map(|requests| requests.send(StopRequest::Console(name)));
    // After any other event Windows ends the process when the handler returns, or else in 5 seconds.
    if ![CTRL_C_EVENT, CTRL_BREAK_EVENT].contains(&event) {
        loop {
            thread::park();
        }
    }
    1
}

pub fn exit_with_status(status: ExitStatus) -> ! {
    std::process::exit(status.code().unwrap_or(1))
}

/// Runs this program again, with the same arguments and streams, and exits with that process's status. Returns only
/// in the second process. Call it before [`Recorder::run`](crate::record::Recorder::run).
///
/// A client stops a server with `TerminateProcess`, which no handler can catch. It then ends only the first process,
/// and the second finishes the open runs.
pub fn relaunch_on_windows() -> io::Result<()> {
    if Launcher::is_present() {
        return Ok(());
    }
    catch_console_events()?;
    exit_with_status(Launcher::run_worker()?)
}
