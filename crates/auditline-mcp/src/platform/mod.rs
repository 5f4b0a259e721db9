//! Platform-specific code: standard streams, signals and exit statuses.

#[cfg(unix)]
mod group_probe;
#[cfg(windows)]
mod launcher;
#[cfg(unix)]
mod signals;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use signals::Signals;
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// How long the server's output is still read after it exits, since an orphaned descendant may hold the pipe open.
const EXIT_GRACE_PERIOD: std::time::Duration = std::time::Duration::from_millis(500);
