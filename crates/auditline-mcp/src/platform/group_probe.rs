//! Distinguishes a signal to the process group from a signal to this process alone, which `siginfo_t` does not.
//!
//! The server stays in the recorder's process group, so that job control, terminal reads and a SIGKILL of the group
//! work as without the recorder. An idle shell in the same group reports the signals that it receives.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// How long the shell may take to answer.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct GroupProbe {
    shell: Child,
    socket: BufReader<UnixStream>,
}

impl GroupProbe {
    /// Returns once the shell has a trap for each of `signals`. It exits at EOF, so it never outlives this process.
    pub fn spawn(signals: &[i32]) -> io::Result<Self> {
        // Each trap prints its signal number, and each input line is answered with an empty line. Some shells
        // fail a `read` that a trap interrupts.
        let traps: String = signals.iter().map(|signal| format!("trap 'echo {signal}; retry=1' {signal}; ")).collect();
        let script = traps + r#"while retry=; do if read -r line; then echo; else [ "$retry" ] || exit; fi; done"#;
        let (socket, shell_socket) = UnixStream::pair()?;
        socket.set_read_timeout(Some(RESPONSE_TIMEOUT))?;
        let shell = Command::new("/bin/sh")
            .args(["-c", &script])
            .env_clear()
            .stdin(OwnedFd::from(shell_socket.try_clone()?))
            .stdout(OwnedFd::from(shell_socket))
            .stderr(Stdio::null())
            .spawn()?;
        let mut probe = Self { shell, socket: BufReader::new(socket) };
        probe.take_signals().map(|_| probe)
    }

    /// Returns the signals that the shell has received since the last call.
    pub fn take_signals(&mut self) -> io::Result<Vec<i32>> {
        self.socket.get_mut().write_all(b"\n")?;
        let mut signals = Vec::new();
        for line in (&mut self.socket).lines() {
            let Ok(signal) = line?.parse() else { return Ok(signals) };
            signals.push(signal);
        }
        Err(ErrorKind::UnexpectedEof.into())
    }
}

impl Drop for GroupProbe {
    fn drop(&mut self) {
        self.shell.kill().and_then(|()| self.shell.wait()).ok();
    }
}
