//! File names, appends and snapshot objects.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use sha2::{Digest, Sha256};

pub fn compute_sha256(bytes: &[u8]) -> String {
    const_hex::encode(Sha256::digest(bytes))
}

pub fn matches_name_pattern(tool: &str) -> bool {
    (1..=128).contains(&tool.len()) && tool.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

pub fn is_device_name(tool: &str) -> bool {
    let stem = tool.split('.').next().unwrap_or_default().to_ascii_lowercase();
    matches!(
        stem.as_bytes(),
        b"con" | b"prn" | b"aux" | b"nul" | [b'c', b'o', b'm', b'1'..=b'9'] | [b'l', b'p', b't', b'1'..=b'9']
    )
}

/// Whether the format requires this name to be used unchanged as the ledger's file name.
pub fn is_safe_name(tool: &str) -> bool {
    matches_name_pattern(tool)
        && !is_device_name(tool)
        && !tool.eq_ignore_ascii_case("security")
        && !tool.bytes().all(|byte| byte == b'.')
}

/// Returns the tool's ledger name without `.jsonl`, or `None` to refuse the call.
pub fn get_ledger_name(tool: &str) -> Option<String> {
    is_safe_name(tool).then(|| tool.to_owned())
}

/// Opens a file for appending, creating it and its parent directories.
pub fn open(path: &Path) -> io::Result<File> {
    fs::create_dir_all(path.parent().expect("evidence is inside a root"))?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).append(true).create(true).open(path)
}

/// Sets mode 0644, as the default umask does.
pub fn make_world_readable(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
    fs::metadata(path).map(drop)
}

pub fn append(path: &Path, line: &[u8]) -> io::Result<()> {
    let mut file = open(path)?;
    file.lock()?;
    let separator: &[u8] = if is_torn(&mut file)? { b"\n" } else { b"" };
    file.write_all(&[separator, line].concat())
}

pub fn is_torn(file: &mut File) -> io::Result<bool> {
    let mut last = [b'\n'];
    if file.seek(SeekFrom::End(-1)).is_ok() {
        file.read_exact(&mut last)?;
    }
    Ok(last != [b'\n'])
}

/// Stores an object, and returns whether it already existed.
pub fn store(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    let lock = open(&path.ancestors().nth(2).expect("objects have a parent directory").join(".lock"))?;
    lock.lock()?;
    match fs::read(path) {
        Ok(found) if found == bytes => Ok(true),
        Ok(_) => Err(io::Error::other("the object does not match its digest")),
        Err(_) => open(path)?.write_all(bytes).map(|()| false).inspect_err(|_| drop(fs::remove_file(path))),
    }
}
