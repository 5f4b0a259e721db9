use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdout, Command, ExitStatus};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Resource, Rlimit, setrlimit};
use signal_hook::low_level::emulate_default_handler;

use super::EXIT_GRACE_PERIOD;

/// Standard input or output. Blocks even if another process has set `O_NONBLOCK` on it.
pub struct BlockingStdio(File);

/// Duplicates standard input and output and redirects the originals to `/dev/null`, so that a drop closes the stream.
pub fn take_stdio() -> io::Result<(BlockingStdio, BlockingStdio)> {
    let (input, output) = (io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?);
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    Ok((BlockingStdio(input.into()), BlockingStdio(output.into())))
}

impl BlockingStdio {
    fn retry_when_ready(
        &self,
        ready: PollFlags,
        mut attempt: impl FnMut(&File) -> io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            match attempt(&self.0) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => poll(&mut [PollFd::new(&self.0, ready)], None)?,
                result => return result,
            };
        }
    }
}

impl Read for BlockingStdio {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.retry_when_ready(PollFlags::IN, |mut file| file.read(buffer))
    }
}

impl Write for BlockingStdio {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retry_when_ready(PollFlags::OUT, |mut file| file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Wraps `pipe` to reach EOF `EXIT_GRACE_PERIOD` after `exit_pipe` closes, even if a grandchild holds it open.
pub fn wrap_server_output(pipe: ChildStdout, exit_pipe: PipeReader) -> impl Read + Send {
    ServerOutput { pipe, exit_pipe, phase: Phase::Running }
}

struct ServerOutput {
    pipe: ChildStdout,
    exit_pipe: PipeReader,
    phase: Phase,
}

enum Phase {
    Running,
    GracePeriodUntil(Instant),
    /// This many bytes, buffered in the pipe at the deadline, are still delivered, with no timeout.
    Draining(u64),
}

impl Read for ServerOutput {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let mut poll_fds = [PollFd::new(&self.pipe, PollFlags::IN), PollFd::new(&self.exit_pipe, PollFlags::IN)];
            match &mut self.phase {
                Phase::Running => {
                    poll(&mut poll_fds, None)?;
                    if poll_fds[1].revents().is_empty() {
                        return self.pipe.read(buffer);
                    }
                    self.phase = Phase::GracePeriodUntil(Instant::now() + EXIT_GRACE_PERIOD);
                }
                Phase::GracePeriodUntil(deadline) => {
                    let remaining =
                        deadline.checked_duration_since(Instant::now()).and_then(|remaining| remaining.try_into().ok());
                    if remaining.is_some() && poll(&mut poll_fds[..1], Option::<Timespec>::as_ref(&remaining))? > 0 {
                        return self.pipe.read(buffer);
                    }
                    self.phase = Phase::Draining(rustix::io::ioctl_fionread(&self.pipe)?);
                }
                Phase::Draining(bytes) => {
                    let count = (&mut self.pipe).take(*bytes).read(buffer)?;
                    *bytes -= count as u64;
                    return Ok(count);
                }
            }
        }
    }
}

/// Starts the server. On Linux, `PR_SET_PDEATHSIG` sends it SIGKILL when the recorder dies.
pub fn spawn_server(command: &mut Command) -> io::Result<Child> {
    #[cfg(target_os = "linux")]
    #[expect(unsafe_code)]
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            Ok(rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?)
        });
    }
    command.spawn()
}

/// On Windows, moves the recorder to a second process that outlives `TerminateProcess`. It does nothing here.
pub fn relaunch_on_windows() -> io::Result<()> {
    Ok(())
}

/// Exits this process with the exit code of `status`, or by raising its signal.
pub fn exit_with_status(status: ExitStatus) -> ! {
    let signal = status.signal().unwrap_or_default();
    if signal != 0 {
        // Disable core dumps: this process did not crash, and its memory holds unredacted arguments.
        setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).ok();
        emulate_default_handler(signal).ok();
    }
    std::process::exit(status.code().unwrap_or(128 + signal))
}
