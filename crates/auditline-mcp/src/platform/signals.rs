//! Forwards signals to the server, except those that it has received as a member of the process group.

use std::collections::BTreeSet;
use std::io;
use std::process::Child;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpgid, getpgrp, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
use signal_hook::low_level::signal_name;

use super::group_probe::GroupProbe;

const FORWARDED_SIGNALS: [i32; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

/// The members of a group are signalled one after another, by the kernel or by a service manager, within this time.
const DELIVERY_SKEW: Duration = Duration::from_millis(20);

/// Handlers for the signals that are forwarded to the server.
pub struct Signals(signal_hook::iterator::Signals);

impl Signals {
    /// `SIGXFSZ` is caught so that a write past `RLIMIT_FSIZE` returns an error and does not kill the process.
    pub fn register() -> io::Result<Self> {
        signal_hook::flag::register(SIGXFSZ, Arc::default())?;
        signal_hook::iterator::Signals::new(FORWARDED_SIGNALS).map(Self)
    }

    /// Forwards signals to `server` while `is_alive`. For a termination signal, first calls `on_stop` with its name.
    ///
    /// Without a working `/bin/sh`, signals to the process group are forwarded too.
    pub fn spawn_forwarder(
        mut self,
        server: &Child,
        is_alive: impl Fn() -> bool + Send + 'static,
        on_stop: impl Fn(&'static str) + Send + 'static,
    ) {
        let server = Pid::from_child(server);
        let mut probe = GroupProbe::spawn(&FORWARDED_SIGNALS).ok();
        let notify_stop = move |&number: &i32| {
            if ![SIGUSR1, SIGUSR2].contains(&number) {
                on_stop(signal_name(number).unwrap_or("a signal"));
            }
        };
        std::thread::spawn(move || {
            // Signals that the probe reported before this thread received them, and the time of that report.
            let (mut group_signals, mut probed_at) = (BTreeSet::new(), Instant::now());
            loop {
                let mut received: BTreeSet<_> = self.0.wait().inspect(&notify_stop).collect();
                if probed_at.elapsed() > DELIVERY_SKEW {
                    group_signals.clear();
                }
                std::thread::sleep(DELIVERY_SKEW);
                received.extend(self.0.pending().inspect(&notify_stop));
                match probe.as_mut().map(GroupProbe::take_signals) {
                    Some(Ok(signals)) => group_signals.extend(signals),
                    _ => probe = None,
                }
                let is_in_group = getpgid(Some(server)) == Ok(getpgrp());
                received.retain(|number| !(group_signals.remove(number) && is_in_group));
                for signal in received.into_iter().filter_map(Signal::from_named_raw).filter(|_| is_alive()) {
                    kill_process(server, signal).ok();
                }
                probed_at = Instant::now();
            }
        });
    }
}
