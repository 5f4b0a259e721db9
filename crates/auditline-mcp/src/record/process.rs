//! Runs the server as a child process, proxied to this process's standard streams.

use std::io;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use auditline::redact;

use super::session::Recorder;
use crate::platform::{self, Signals};
use crate::session::EndReason;
use crate::settings::{decode_arguments, list_environment};

/// The time after `stop_timeout` for the last records to be written and synced.
const FINAL_WRITE_TIMEOUT: Duration = Duration::from_millis(300);

/// The time for the watchdog's message to be written, since standard error may be blocked too.
const WARNING_TIMEOUT: Duration = Duration::from_millis(100);

impl Recorder {
    /// Starts the server and records until it has exited. It inherits standard error, and signals are forwarded.
    ///
    /// This takes over the process's standard input, standard output and signal handlers permanently. Once a
    /// termination signal has arrived and the server has exited, the process ends within `stop_timeout` plus 400 ms:
    /// if it is still running then, it exits with status 2.
    pub fn run(self, mut server: Command) -> io::Result<ExitStatus> {
        let command_line = decode_arguments(std::iter::once(server.get_program()).chain(server.get_args()));
        // `Command` does not say whether it inherits the environment, so this assumes that it does.
        let overrides = server.get_envs().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())));
        let (exit_timeout, warn) = (self.stop_timeout.saturating_add(FINAL_WRITE_TIMEOUT), self.options.warn);
        let session = self.create_session(&command_line, &list_environment(overrides))?;
        let (client_input, client_output) = platform::take_stdio()?;
        let (exit_reader, exit_writer) = io::pipe()?;
        let signals = Signals::register()?;
        let mut child =
            platform::spawn_server(server.stdin(Stdio::piped()).stdout(Stdio::piped())).map_err(|error| {
                session.record_end(EndReason::StartFailed, None);
                io::Error::new(error.kind(), format!("cannot start `{}`: {error}", redact::text(&command_line[0])))
            })?;
        let (server_input, server_output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");

        let status = Arc::new(OnceLock::new());
        let (control, shared_status) = (session.control(), Arc::clone(&status));
        let is_alive = move || shared_status.get().is_none();
        let stop_signal = Arc::new(OnceLock::new());
        let shared_signal = Arc::clone(&stop_signal);
        signals.spawn_forwarder(&child, is_alive, move |signal| {
            shared_signal.get_or_init(|| signal);
            control.notify_signal(signal);
        });
        let shared_status = Arc::clone(&status);
        thread::spawn(move || {
            let (signal, _) = (stop_signal.wait(), shared_status.wait());
            run_watchdog(signal, exit_timeout, warn)
        });
        let (control, shared_status) = (session.control(), Arc::clone(&status));
        thread::spawn(move || {
            let status = shared_status.get_or_init(|| child.wait().map_err(|error| error.kind()));
            drop(exit_writer);
            let description = status.map_or_else(|kind| kind.to_string(), |status| status.to_string());
            control.notify_server_exit(description, status.ok().and_then(|status| status.code()));
        });
        let server_output = platform::wrap_server_output(server_output, exit_reader);
        session.relay(client_input, client_output, server_input, server_output)?;
        status.wait().map_err(|kind| io::Error::new(kind, format!("cannot get the server's exit status: {kind}")))
    }
}

/// Exits the process after `timeout`. It takes no lock and does no I/O, since any other thread may be blocked.
fn run_watchdog(signal: &str, timeout: Duration, warn: fn(&str)) -> ! {
    thread::sleep(timeout);
    let message = format!("a write is still blocked {timeout:?} after {signal}; runs may be left unfinished");
    thread::Builder::new().spawn(move || warn(&message)).ok();
    thread::sleep(WARNING_TIMEOUT);
    std::process::exit(2)
}
