//! Cached file handles, for the variants that keep their ledgers open.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::reference::{Reply, Writer, disk};

static HANDLES: Mutex<BTreeMap<PathBuf, File>> = Mutex::new(BTreeMap::new());

/// Appends through the handle cached for `path`. `is_current` gets the metadata of the handle and of `path`, and
/// decides whether the handle is kept. The cache is emptied when it reaches `capacity`.
pub fn append_cached(
    path: &Path,
    line: &[u8],
    capacity: usize,
    is_current: impl Fn(&Metadata, Option<&Metadata>) -> bool,
) -> io::Result<()> {
    let mut handles = HANDLES.lock().unwrap();
    let is_kept = |file: &File| file.metadata().is_ok_and(|held| is_current(&held, path.metadata().ok().as_ref()));
    let mut file = handles.remove(path).filter(is_kept).map_or_else(|| disk::open(path), Ok)?;
    let separator: &[u8] = if disk::is_torn(&mut file)? { b"\n" } else { b"" };
    let result = file.write_all(&[separator, line].concat());
    if handles.len() >= capacity {
        handles.clear();
    }
    handles.insert(path.to_owned(), file);
    result
}

/// Closes the cached handles at `open`, and handles `request`.
pub fn close_at_open(writer: &Writer, request: serde_json::Value) -> Reply {
    if request["op"] == "open" {
        HANDLES.lock().unwrap().clear();
    }
    writer.handle_request(&request)
}

#[cfg(unix)]
pub fn is_same_file(held: &Metadata, named: Option<&Metadata>) -> bool {
    use std::os::unix::fs::MetadataExt;
    named.is_some_and(|named| named.ino() == held.ino())
}

#[cfg(unix)]
pub fn is_linked(held: &Metadata) -> bool {
    std::os::unix::fs::MetadataExt::nlink(held) > 0
}

#[cfg(not(unix))]
pub fn is_same_file(held: &Metadata, named: Option<&Metadata>) -> bool {
    named.is_some_and(|named| named.created().ok() == held.created().ok())
}

#[cfg(not(unix))]
pub fn is_linked(_: &Metadata) -> bool {
    true
}
