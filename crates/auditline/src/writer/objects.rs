//! Content-addressed storage of snapshot objects.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind};
use std::path::{Path, PathBuf};

use auditline_util::{sync_directory, sync_file_data};
use tempfile::NamedTempFile;

use super::error::WriteError;
use super::ledger::{check_regular_file, create_directories};
use super::tree::Tree;
use crate::layout::{OBJECT_SUFFIX, OBJECTS_DIR, SNAPSHOT_DIR};
use crate::{Digest, platform};

/// A snapshot object in the tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredObject {
    /// The object's path. Execute this copy to guarantee that the snapshot matches what ran.
    pub path: PathBuf,
    /// The digest of its bytes.
    pub sha256: Digest,
    /// The number of bytes.
    pub size_bytes: u64,
    /// Whether the object already existed.
    pub reused: bool,
}

/// Copies `source` to a temporary file, hashes the copy, because `source` may change, and renames it.
pub(super) fn store_object(tree: &Tree, source: &Path) -> Result<StoredObject, WriteError> {
    let mut original = open_regular_file(source).map_err(WriteError::wrap("read", source))?;
    let directory = tree.root.join(OBJECTS_DIR);
    let wrap_store_error = WriteError::wrap("store a snapshot in", &directory);
    create_directories(&directory, tree.is_durable()).map_err(wrap_store_error)?;
    // `NamedTempFile::new_in` would hide the error code that identifies a descriptor shortage.
    let copy = tempfile::Builder::new().make_in(tree.root.join(SNAPSHOT_DIR), platform::create_private_file);
    let mut copy = copy.map_err(wrap_store_error)?;
    io::copy(&mut original, copy.as_file_mut()).map_err(WriteError::wrap("copy", source))?;
    let (sha256, size_bytes) = hash_file(copy.path()).map_err(wrap_store_error)?;
    let path = directory.join(format!("{sha256}{OBJECT_SUFFIX}"));
    let reused = path.exists() || !persist_if_absent(copy, &path, tree.is_durable()).map_err(wrap_store_error)?;
    if reused && hash_file(&path).map_err(WriteError::wrap("reuse", &path))?.0 != sha256 {
        let cause = "the object's bytes do not match the SHA-256 digest in its file name";
        return Err(WriteError::wrap("reuse", &path)(io::Error::new(ErrorKind::InvalidData, cause)));
    }
    if tree.is_durable() {
        sync_directory(&directory).map_err(wrap_store_error)?;
    }
    Ok(StoredObject { path, sha256, size_bytes, reused })
}

/// Renames `copy` to `path`. Returns false if another writer created `path` first.
fn persist_if_absent(copy: NamedTempFile, path: &Path, is_durable: bool) -> io::Result<bool> {
    if is_durable {
        sync_file_data(copy.as_file())?;
    }
    match copy.persist_noclobber(path) {
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        result => result.map(|_| true).map_err(io::Error::from),
    }
}

fn hash_file(path: &Path) -> io::Result<(Digest, u64)> {
    Digest::from_reader(BufReader::new(open_regular_file(path)?))
}

/// Rejects other file types: opening a pipe can block, and a device may never reach EOF.
fn open_regular_file(path: &Path) -> io::Result<File> {
    check_regular_file(&fs::metadata(path)?)?;
    File::open(path)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn object_is_not_stored_if_its_sync_fails() {
        let directory = tempfile::tempdir().unwrap();
        let temporary_path = NamedTempFile::new_in(&directory).unwrap().into_temp_path();
        let copy = NamedTempFile::from_parts(platform::open_unsyncable_file(), temporary_path);
        persist_if_absent(copy, &directory.path().join("object"), true).unwrap_err();
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
    }
}
