//! A file's metadata together with its identity, which `Metadata` does not expose on Windows.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;

/// Identifies a file that exists, also after a rename: its device and inode, or on Windows its volume and file id.
pub type FileKey = (u64, u64);

/// The identity and the metadata of one file.
#[derive(Clone, Debug)]
pub struct FileStatus {
    pub key: FileKey,
    pub metadata: Metadata,
}

#[cfg(unix)]
impl FileStatus {
    /// Reads the status of the file or directory at `path`, following symbolic links.
    pub fn from_path(path: &Path) -> io::Result<Self> {
        path.metadata().map(Self::from_metadata)
    }

    /// Reads the status of `file`, which was opened as `path`.
    pub fn from_file(file: &File, _path: &Path) -> io::Result<Self> {
        file.metadata().map(Self::from_metadata)
    }

    fn from_metadata(metadata: Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self { key: (metadata.dev(), metadata.ino()), metadata }
    }
}

#[cfg(windows)]
impl FileStatus {
    /// Reads the status of the file or directory at `path`, following symbolic links.
    pub fn from_path(path: &Path) -> io::Result<Self> {
        use std::os::windows::fs::OpenOptionsExt;
        use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_BACKUP_SEMANTICS;
        // A handle without access rights conflicts with no sharing mode. The flag admits directories.
        Self::from_file(&File::options().access_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)?, path)
    }

    /// Reads the status of `file`, which was opened as `path`. On a file system without file ids, such as WebDAV, the
    /// key is a hash of the path, since distinct files must never share a key.
    pub fn from_file(file: &File, path: &Path) -> io::Result<Self> {
        use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
        let key = match read_file_id(file) {
            Some(key) => key,
            None => {
                let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
                (0, BuildHasherDefault::<DefaultHasher>::new().hash_one(path))
            }
        };
        Ok(Self { key, metadata: file.metadata()? })
    }
}

/// ReFS needs the 128-bit id, and FAT has only the 64-bit one. An id of all zeros or all ones means that there is none.
#[cfg(windows)]
#[expect(unsafe_code)]
fn read_file_id(file: &File) -> Option<FileKey> {
    use std::os::windows::io::AsRawHandle;
    use windows_sys::Win32::Storage::FileSystem::{
        BY_HANDLE_FILE_INFORMATION, FILE_ID_INFO, FileIdInfo, GetFileInformationByHandle, GetFileInformationByHandleEx,
    };

    let (handle, mut long) = (file.as_raw_handle(), FILE_ID_INFO::default());
    // SAFETY: the handle is open, and `long` has the type and the size that `FileIdInfo` requires.
    let result =
        unsafe { GetFileInformationByHandleEx(handle, FileIdInfo, (&raw mut long).cast(), size_of_val(&long) as u32) };
    let id = u128::from_le_bytes(long.FileId.Identifier);
    if result != 0 && ![0, u64::MAX.into(), u128::MAX].contains(&id) {
        return Some((long.VolumeSerialNumber ^ (id >> 64) as u64, id as u64));
    }
    let mut short = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open, and `short` is writable.
    let result = unsafe { GetFileInformationByHandle(handle, &mut short) };
    let id = u64::from(short.nFileIndexHigh) << 32 | u64::from(short.nFileIndexLow);
    (result != 0 && ![0, u64::MAX].contains(&id)).then_some((short.dwVolumeSerialNumber.into(), id))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn key_follows_a_renamed_file_and_not_its_name() {
        let directory = tempfile::tempdir().unwrap();
        let [path, rotated] = ["a.jsonl", "a.jsonl.1"].map(|name| directory.path().join(name));
        let file = File::create(&path).unwrap();
        let key = FileStatus::from_file(&file, &path).unwrap().key;
        std::fs::rename(&path, &rotated).unwrap();
        File::create(&path).unwrap();
        assert_eq!(FileStatus::from_path(&rotated).unwrap().key, key);
        assert_ne!(FileStatus::from_path(&path).unwrap().key, key);
        assert!(FileStatus::from_path(directory.path()).unwrap().metadata.is_dir());
    }
}
