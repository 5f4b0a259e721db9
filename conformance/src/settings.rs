//! The settings that all targets share, and the scratch directory that they select.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;
use std::{fs, iter, thread};

use anyhow::{Context, ensure};
use auditline_util::{escape_control_characters, lock};
use tempfile::TempDir;

use crate::command_line::CommandLine;
use crate::verify::user_schemas::SchemaVerifier;

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// How to start and drive the program under test.
#[derive(Clone, Debug)]
pub struct Settings {
    pub command: CommandLine,
    /// The timeout for one reply. It is doubled for the first reply of a process.
    pub timeout: Duration,
    /// Whether to skip the remaining cases after the first failure. The server target ignores it.
    pub fail_fast: bool,
    /// Whether to copy the protocol messages and the program's stderr to stderr.
    pub trace: bool,
    /// An empty or new directory that replaces the temporary scratch directory. The server target ignores it.
    pub keep: Option<PathBuf>,
    /// The user's schemas for the records. The reader target ignores them.
    pub schemas: SchemaVerifier,
}

impl Settings {
    pub fn new(command: CommandLine) -> Self {
        Self {
            command,
            timeout: DEFAULT_TIMEOUT,
            fail_fast: false,
            trace: false,
            keep: None,
            schemas: SchemaVerifier::default(),
        }
    }

    /// The timeout for the first reply of a process, which includes its startup time.
    pub(crate) fn startup_timeout(&self) -> Duration {
        self.timeout * 2
    }

    pub(crate) fn trace_line(&self, direction: char, line: &str) {
        if self.trace {
            let _ = writeln!(std::io::stderr(), "{direction} {}", escape_control_characters(line));
        }
    }
}

pub struct ScratchDirectory {
    /// The canonical path with forward slashes, because a writer may resolve links in the paths that it records.
    pub path: String,
    temporary: Option<TempDir>,
}

impl ScratchDirectory {
    /// Uses `settings.keep`, or else a temporary directory that is deleted on drop.
    pub fn create(settings: &Settings) -> anyhow::Result<Self> {
        if let Some(keep) = &settings.keep {
            return Ok(Self { path: prepare_directory(keep)?, temporary: None });
        }
        let temporary = TempDir::with_prefix("auditline-").context("cannot create a scratch directory")?;
        Ok(Self { path: prepare_directory(temporary.path())?, temporary: Some(temporary) })
    }
}

impl Drop for ScratchDirectory {
    /// Deletes the cases' trees on several threads. One thread would take a fifth of the suite's time.
    fn drop(&mut self) {
        const THREAD_COUNT: usize = 4;
        let Some(entries) = self.temporary.as_ref().and_then(|directory| fs::read_dir(directory).ok()) else { return };
        let entries = Mutex::new(entries.flatten());
        let delete_entries =
            || iter::from_fn(|| lock(&entries).next()).for_each(|entry| _ = fs::remove_dir_all(entry.path()));
        thread::scope(|scope| {
            (0..THREAD_COUNT).for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, delete_entries))
        });
    }
}

fn prepare_directory(directory: &Path) -> anyhow::Result<String> {
    let prepare = || {
        fs::create_dir_all(directory)?;
        ensure!(fs::read_dir(directory)?.next().is_none(), "it is not empty");
        let canonical = dunce::canonicalize(directory)?;
        Ok(canonical.to_str().context("its path is not UTF-8")?.replace(std::path::MAIN_SEPARATOR, "/"))
    };
    prepare().with_context(|| format!("cannot use {} for scratch files", directory.display()))
}
