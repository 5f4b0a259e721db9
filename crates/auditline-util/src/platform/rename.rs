//! Renames a file over one that other processes may have open.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

const RETRY_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_INTERVAL: Duration = Duration::from_millis(10);

/// On Windows, `fs::rename` replaces a `destination` that is open with `FILE_SHARE_DELETE`, which the `persist` of
/// `tempfile` does not. Virus scanners and indexers briefly open files without that flag, so the rename is retried.
pub fn replace_file(source: &Path, destination: &Path) -> io::Result<()> {
    let started_at = Instant::now();
    loop {
        match fs::rename(source, destination) {
            Err(error) if is_file_in_use(&error) && started_at.elapsed() < RETRY_TIMEOUT => {
                thread::sleep(RETRY_INTERVAL)
            }
            result => return result,
        }
    }
}

/// Whether `error` is `ERROR_ACCESS_DENIED` or `ERROR_SHARING_VIOLATION`.
fn is_file_in_use(error: &io::Error) -> bool {
    cfg!(windows) && matches!(error.raw_os_error(), Some(5 | 32))
}
