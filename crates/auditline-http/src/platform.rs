//! Platform-specific code: signals and the limit on open files.

use std::io;
use std::task::Poll;

/// Returns a future that yields the name of the first termination signal.
#[cfg(unix)]
pub(crate) fn register_signals() -> io::Result<impl Future<Output = &'static str>> {
    use tokio::signal::unix::{SignalKind, signal};

    // With a handler, a write past `RLIMIT_FSIZE` returns an error and does not kill the process.
    drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
    let mut signals = [
        (signal(SignalKind::terminate())?, "SIGTERM"),
        (signal(SignalKind::interrupt())?, "SIGINT"),
        (signal(SignalKind::hangup())?, "SIGHUP"),
        (signal(SignalKind::quit())?, "SIGQUIT"),
    ];
    Ok(std::future::poll_fn(move |context| {
        let received =
            signals.iter_mut().find_map(|(signal, name)| signal.poll_recv(context).is_ready().then_some(*name));
        received.map_or(Poll::Pending, Poll::Ready)
    }))
}

#[cfg(windows)]
pub(crate) fn register_signals() -> io::Result<impl Future<Output = &'static str>> {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};

    let (mut interrupt, mut ctrl_break, mut close) = (ctrl_c()?, ctrl_break()?, ctrl_close()?);
    Ok(std::future::poll_fn(move |context| match () {
        () if interrupt.poll_recv(context).is_ready() => Poll::Ready("CTRL_C_EVENT"),
        () if ctrl_break.poll_recv(context).is_ready() => Poll::Ready("CTRL_BREAK_EVENT"),
        () if close.poll_recv(context).is_ready() => Poll::Ready("CTRL_CLOSE_EVENT"),
        () => Poll::Pending,
    }))
}

/// Raises the soft limit on open files toward `target_count`, and returns the resulting limit.
#[cfg(unix)]
pub(crate) fn raise_descriptor_limit(target_count: usize) -> usize {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.unwrap_or(u64::MAX);
    // macOS rejects a value above its own maximum, even if the hard limit is infinite.
    let candidates =
        std::iter::successors(Some(maximum.unwrap_or(u64::MAX).min(target_count as u64)), |it| Some(it / 2));
    let is_accepted = |&count: &u64| setrlimit(Resource::Nofile, Rlimit { current: Some(count), maximum }).is_ok();
    let limit = candidates.take_while(|&count| count > current).find(is_accepted).unwrap_or(current);
    limit.try_into().unwrap_or(usize::MAX)
}

/// Windows has no such limit on sockets.
#[cfg(windows)]
pub(crate) fn raise_descriptor_limit(target_count: usize) -> usize {
    target_count
}
