//! Atomic file replacement: write to a temporary file, sync it, and rename it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::platform::{replace_file, sync_file};

/// The permissions that an [`AtomicFile`] gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permissions {
    /// Readable and writable by the owner only, on Unix.
    OwnerOnly,
    /// Those of the file that it replaces. A new file gets the umask's default.
    Inherited,
}

/// A file that is being written under a temporary name. Dropping it deletes it.
#[derive(Debug)]
pub struct AtomicFile {
    file: File,
    staged: StagedFile,
}

/// A synced file that is not yet renamed to its destination. Dropping it deletes it.
#[derive(Debug)]
pub struct StagedFile {
    temporary: TempPath,
    destination: PathBuf,
}

impl AtomicFile {
    /// The start of the name of each temporary file.
    pub const TEMPORARY_PREFIX: &str = ".auditline-";

    /// Creates the temporary file in the directory of `destination`, which must exist.
    pub fn create(destination: &Path, permissions: Permissions) -> io::Result<Self> {
        Self::create_in(destination.parent().unwrap_or(Path::new(".")), destination, permissions)
    }

    /// Creates the temporary file in `directory`, which must be on the file system of `destination`.
    pub fn create_in(directory: &Path, destination: &Path, permissions: Permissions) -> io::Result<Self> {
        let replaced = fs::metadata(destination).ok().filter(|_| permissions == Permissions::Inherited);
        let mut builder = tempfile::Builder::new();
        builder.prefix(Self::TEMPORARY_PREFIX);
        let temporary = match (permissions, &replaced) {
            (Permissions::Inherited, None) => builder.make_in(directory, |path| File::create_new(path))?,
            _ => builder.tempfile_in(directory)?,
        };
        let (file, temporary) = temporary.into_parts();
        if let Some(replaced) = replaced {
            file.set_permissions(replaced.permissions())?;
        }
        Ok(Self { file, staged: StagedFile { temporary, destination: destination.to_owned() } })
    }

    pub fn as_file(&self) -> &File {
        &self.file
    }

    /// Syncs and closes the file, so that a crash after the rename cannot leave it truncated.
    pub fn stage(self) -> io::Result<StagedFile> {
        sync_file(&self.file).map(|()| self.staged)
    }
}

impl StagedFile {
    /// Renames the file to its destination, replacing any file there.
    pub fn commit(self) -> io::Result<()> {
        let temporary = self.temporary.keep()?;
        replace_file(&temporary, &self.destination).inspect_err(|_| _ = fs::remove_file(&temporary))
    }

    /// Renames the file to its destination, and fails if that exists.
    pub fn commit_new(self) -> io::Result<()> {
        Ok(self.temporary.persist_noclobber(self.destination)?)
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Replaces the file at `path` with `content`, keeping its permissions and creating missing directories.
/// A symbolic link is followed. A device or a pipe, such as `/dev/stdout`, is written directly.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    let destination = match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => fs::canonicalize(path)?,
        Ok(_) => return fs::write(path, content),
        Err(_) => std::path::absolute(path)?,
    };
    fs::create_dir_all(destination.parent().unwrap_or(&destination))?;
    let mut file = AtomicFile::create(&destination, Permissions::Inherited)?;
    file.write_all(content)?;
    file.stage()?.commit()
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn get_mode(path: &Path) -> u32 {
        fs::metadata(path).unwrap().permissions().mode() & 0o777
    }

    #[test]
    fn replaced_file_keeps_its_mode() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("nested/baseline.json");
        for mode in [0o600, 0o664] {
            write_atomically(&path, b"old").unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
            write_atomically(&path, b"new").unwrap();
            assert_eq!((get_mode(&path), fs::read(&path).unwrap()), (mode, b"new".to_vec()));
        }
    }

    #[test]
    fn owner_only_file_replaces_the_destination_on_commit() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("export.json");
        fs::write(&path, "old").unwrap();
        let mut file = AtomicFile::create(&path, Permissions::OwnerOnly).unwrap();
        file.write_all(b"new").unwrap();
        let staged = file.stage().unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"old");
        staged.commit().unwrap();
        assert_eq!((get_mode(&path), fs::read(&path).unwrap()), (0o600, b"new".to_vec()));
    }

    #[test]
    fn dropped_file_is_deleted() {
        let directory = tempfile::tempdir().unwrap();
        drop(AtomicFile::create(&directory.path().join("export.json"), Permissions::OwnerOnly).unwrap());
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 0);
    }
}
