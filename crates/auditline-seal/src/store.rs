//! The files in a root's `seal/`, and their locks.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read};
use std::path::{Path, PathBuf};

use auditline::layout;
use auditline_util::{AtomicFile, Permissions, sync_directory};

use crate::error::Error;
use crate::platform;

pub const CHECKPOINT: &str = layout::SEAL_CHECKPOINT;
pub const LOG: &str = "seal/log";
/// It exists while a removal is unfinished.
pub const JOURNAL: &str = "seal/journal";
/// Held exclusively by whoever seals or prunes.
const WRITER_LOCK: &str = "seal/writer.lock";
/// Held exclusively by `prune`, and shared by verifiers, which thus never delay a sealer.
const READER_LOCK: &str = "seal/reader.lock";

/// Dropping it releases the lock.
#[derive(Debug)]
pub struct LockGuard(#[expect(dead_code)] Option<File>);

#[derive(Clone, Copy)]
pub struct Store<'r> {
    pub root: &'r Path,
}

impl Store<'_> {
    pub fn get_path(self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// `None` if the file does not exist.
    pub fn open(self, name: &str) -> Result<Option<File>, Error> {
        match platform::open_regular_file(File::options().read(true), &self.get_path(name)) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            result => result.map(Some).map_err(Error::wrap("read", self.get_path(name))),
        }
    }

    /// Reads at most `max_bytes` of a file. `None` if it does not exist.
    pub fn read(self, name: &str, max_bytes: u64) -> Result<Option<Vec<u8>>, Error> {
        let (Some(file), mut bytes) = (self.open(name)?, Vec::new()) else { return Ok(None) };
        file.take(max_bytes).read_to_end(&mut bytes).map_err(Error::wrap("read", self.get_path(name)))?;
        Ok(Some(bytes))
    }

    /// Creates a directory of the root. A privileged process gives it to the root's owner.
    pub fn create_directory(self, name: &str) -> Result<(), Error> {
        let path = self.get_path(name);
        let create = || match path.symlink_metadata() {
            Ok(metadata) if metadata.is_dir() => Ok(()),
            Ok(_) => Err(io::Error::other("it is a file or a symbolic link")),
            Err(_) => {
                let owner = self.root.metadata()?;
                platform::create_private_directories(&path)?;
                platform::copy_owner(&path, &owner).ok();
                sync_directory(self.root)
            }
        };
        create().map_err(Error::wrap("use the directory", &path))
    }

    /// Opens a file for appending, and creates it with the owner of its directory.
    pub fn open_for_appending(self, name: &str) -> Result<File, Error> {
        let path = self.get_path(name);
        let open = || match platform::open_regular_file(File::options().append(true).create_new(true), &path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                platform::open_regular_file(File::options().append(true), &path)
            }
            created => created.and_then(|file| adopt_directory_owner(&file, &path).map(|()| file)),
        };
        open().map_err(Error::wrap("write", &path))
    }

    /// Starts to replace `destination`. The temporary file is in `seal/`, where no reader takes it for evidence.
    pub fn stage(self, destination: &Path, permissions: Permissions) -> io::Result<AtomicFile> {
        AtomicFile::create_in(&self.get_path(layout::SEAL_DIR), destination, permissions)
    }

    /// Replaces a file of the seal atomically and durably, and keeps its permissions.
    pub fn replace(
        self,
        name: &str,
        fill: impl FnOnce(&mut BufWriter<AtomicFile>) -> io::Result<()>,
    ) -> Result<(), Error> {
        let path = self.get_path(name);
        let replace = || {
            let permissions = if path.is_file() { Permissions::Inherited } else { Permissions::OwnerOnly };
            let mut file = BufWriter::with_capacity(256 << 10, self.stage(&path, permissions)?);
            adopt_directory_owner(file.get_ref().as_file(), &path)?;
            fill(&mut file)?;
            file.into_inner()?.stage()?.commit()?;
            sync_directory(&self.get_path(layout::SEAL_DIR))
        };
        replace().map_err(Error::wrap("write", &path))
    }

    /// Waits until no other process seals or prunes, and deletes the temporary files of one that was killed.
    pub fn lock_for_writing(self) -> Result<LockGuard, Error> {
        self.create_directory(layout::SEAL_DIR)?;
        let (lock, directory) = (self.lock_exclusively(WRITER_LOCK)?, self.get_path(layout::SEAL_DIR));
        self.open_for_appending(READER_LOCK)?;
        for entry in fs::read_dir(&directory).map_err(Error::wrap("read", &directory))?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(AtomicFile::TEMPORARY_PREFIX) {
                fs::remove_file(entry.path()).map_err(Error::wrap("delete", entry.path()))?;
            }
        }
        Ok(lock)
    }

    /// Waits for the running verifications, and makes later ones wait.
    #[cfg(feature = "prune")]
    pub fn lock_out_readers(self) -> Result<LockGuard, Error> {
        self.create_directory(layout::SEAL_DIR)?;
        self.lock_exclusively(READER_LOCK)
    }

    fn lock_exclusively(self, name: &str) -> Result<LockGuard, Error> {
        drop(self.open_for_appending(name)?);
        let lock = |file: File| file.lock().map(|()| LockGuard(Some(file)));
        let path = self.get_path(name);
        platform::open_regular_file(File::options().write(true), &path)
            .and_then(lock)
            .map_err(Error::wrap("lock", &path))
    }

    /// Waits for a running `prune`. A copy of a tree may lack the lock file, or be on a medium without locks.
    pub fn lock_for_reading(self) -> LockGuard {
        LockGuard(self.open(READER_LOCK).ok().flatten().filter(|file| file.lock_shared().is_ok()))
    }
}

/// Lets the owner of the evidence read what a privileged sealer wrote. It has no effect for any other sealer.
fn adopt_directory_owner(file: &File, path: &Path) -> io::Result<()> {
    platform::copy_owner_to_file(file, &path.parent().unwrap_or(path).metadata()?).ok();
    Ok(())
}
