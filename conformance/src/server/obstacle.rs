//! Makes a tool's ledger unwritable for the duration of a call. No existing file is renamed, modified or given another
//! mode, and both methods also work for root.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use auditline::layout::{AUDIT_DIR, is_plain_tool_name, ledger_file_name};

use super::platform::{DescriptorLimit, DirectoryCleaner, create_private_directories};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObstacleKind {
    /// An empty directory at the path of a ledger that does not exist yet. It affects nothing but that ledger.
    Directory,
    /// The server's processes cannot open any file, so the tool itself may fail too.
    DescriptorLimit,
}

/// Dropping it makes the ledger writable again.
pub enum Obstacle {
    Directory { _cleaner: DirectoryCleaner },
    DescriptorLimit { _limit: DescriptorLimit },
}

impl Obstacle {
    /// Returns `None` if neither method is available.
    pub fn create(root: &Path, tool: &str, process_group: u32) -> Option<Self> {
        // The file of any other name is the server's choice.
        let ledger = is_plain_tool_name(tool).then(|| root.join(AUDIT_DIR).join(ledger_file_name(tool)));
        match ledger.and_then(|ledger| create_directory(&ledger).ok()) {
            Some(_cleaner) => Some(Self::Directory { _cleaner }),
            None => DescriptorLimit::apply(process_group).map(|_limit| Self::DescriptorLimit { _limit }),
        }
    }

    pub fn kind(&self) -> ObstacleKind {
        match self {
            Self::Directory { .. } => ObstacleKind::Directory,
            Self::DescriptorLimit { .. } => ObstacleKind::DescriptorLimit,
        }
    }
}

/// Creates `ledger` and its missing ancestors as directories. Fails if a file or a link has that path.
fn create_directory(ledger: &Path) -> io::Result<DirectoryCleaner> {
    // This removes only an empty directory, which a run may have left if the machine lost power.
    let _ = fs::remove_dir(ledger);
    let ledger = std::path::absolute(ledger)?;
    let missing: Vec<PathBuf> =
        ledger.ancestors().take_while(|path| path.symlink_metadata().is_err()).map(Path::to_owned).collect();
    if missing.is_empty() {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    // The cleaner exists first, so that there is no instant at which a kill leaves the directory behind.
    let cleaner = DirectoryCleaner::new(missing)?;
    create_private_directories(&ledger)?;
    Ok(cleaner)
}
