//! Faults that appear only when threads or processes write concurrently.
//!
//! Each sleeps inside its race window, so that the race occurs deterministically. With the environment variable
//! `WRITERS_NO_DELAY` none does, which measures how often the cases hit a window of natural length.

use std::fs::{self, OpenOptions};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use serde_json::json;

use crate::reference::disk;

static APPEND_LOCK: Mutex<()> = Mutex::new(());

fn widen_race_window() {
    static HAS_DELAY: LazyLock<bool> = LazyLock::new(|| std::env::var_os("WRITERS_NO_DELAY").is_none());
    if *HAS_DELAY {
        std::thread::sleep(Duration::from_millis(3));
    }
}

/// Writes a line in two calls, if it is longer than `split_offset` bytes.
fn append_in_two_writes(path: &Path, line: &[u8], split_offset: usize) -> io::Result<()> {
    let Some((head, tail)) = line.split_at_checked(split_offset) else { return disk::append(path, line) };
    let mut file = disk::open(path)?;
    file.write_all(head)?;
    widen_race_window();
    file.write_all(tail)
}

/// Runs `operation` under the lock of this process, which another process does not respect.
fn lock_in_process<T>(operation: impl FnOnce() -> T) -> T {
    let _guard = APPEND_LOCK.lock();
    operation()
}

/// Creates a ledger that did not exist a moment ago, and so truncates what another has written since.
fn create_then_append(path: &Path, line: &[u8]) -> io::Result<()> {
    if !path.exists() {
        widen_race_window();
        disk::open(path)?.set_len(0)?;
    }
    disk::append(path, line)
}

/// Stores a new object through a temporary file whose name is the same for everyone.
fn store_through_shared_file(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    if path.exists() {
        return disk::store(path, bytes);
    }
    let temporary = path.with_extension("tmp");
    disk::open(&temporary)?;
    fs::write(&temporary, bytes)?;
    widen_race_window();
    fs::rename(temporary, path).map(|()| false)
}

mutants! {
    APPEND_THREADS {
        "threads-create-ledger" "has no lock around the creation of a ledger" {
            append: |_, path, line| create_then_append(path, line)
        }
        "threads-share-temporary-file" "has no lock around the temporary file of an object" reported_as PROTOCOL {
            store: |_, path, bytes| store_through_shared_file(path, bytes)
        }
        "separate-line-feed" "writes with `print`, which writes the line feed separately" {
            append: |_, path, line| append_in_two_writes(path, line, line.len() - 1)
        }
        "long-lines-unlocked" "has no lock, and a buffer that splits long lines" {
            append: |_, path, line| append_in_two_writes(path, line, 8192)
        }
        "security-locked-by-run" "has a lock for each run, though all runs share the security ledger" {
            append: |s, path, line| match s.request["op"] == "security" {
                true => append_in_two_writes(path, line, line.len() - 1),
                false => disk::append(path, line),
            }
        }
        "read-and-rewrite" "reads the ledger, adds a line and saves it" {
            append: |_, path, line| {
                disk::open(path)?;
                let old = fs::read(path)?;
                widen_race_window();
                fs::write(path, [&old, line].concat())
            }
        }
    }
    APPEND_PROCESSES {
        "thread-lock-only" "uses an in-process lock only" {
            append: |_, path, line| lock_in_process(|| append_in_two_writes(path, line, 8192))
        }
        "processes-write-in-chunks" "writes 512 KiB at a time, as Node's `appendFile` does" {
            append: |_, path, line| lock_in_process(|| append_in_two_writes(path, line, 512 << 10))
        }
        "processes-separate-line-feed" "writes the line feed separately, under an in-process lock" {
            append: |_, path, line| lock_in_process(|| append_in_two_writes(path, line, line.len() - 1))
        }
        "processes-seek-to-end" "seeks to the end for each line, without `O_APPEND`" {
            append: |_, path, line| lock_in_process(|| {
                disk::open(path)?;
                let mut file = OpenOptions::new().write(true).open(path)?;
                file.seek(SeekFrom::End(0))?;
                widen_race_window();
                file.write_all(line)
            })
        }
        "processes-create-ledger" "creates a missing ledger with `w`, under an in-process lock" {
            append: |_, path, line| lock_in_process(|| create_then_append(path, line))
        }
        "processes-create-directory" "checks for a directory, and then creates it without `exist_ok`" {
            append: |_, path, line| lock_in_process(|| {
                if let Some(directory) = path.parent().filter(|directory| !directory.exists()) {
                    directory.parent().map(fs::create_dir_all).transpose()?;
                    widen_race_window();
                    fs::create_dir(directory)?;
                }
                disk::append(path, line)
            })
        }
        "processes-share-temporary-file" "names the temporary file after the digest alone" {
            store: |_, path, bytes| lock_in_process(|| store_through_shared_file(path, bytes))
        }
        "processes-see-partial-object" "writes an object in place, under an in-process lock" {
            store: |_, path, bytes| lock_in_process(|| {
                if path.exists() { return disk::store(path, bytes) }
                let mut file = disk::open(path)?;
                widen_race_window();
                file.write_all(bytes).map(|()| false).inspect_err(|_| drop(fs::remove_file(path)))
            })
        }
        "processes-refused-when-locked" "fails if another process holds the lock, instead of waiting" {
            append: |_, path, line| lock_in_process(|| {
                let mut file = disk::open(path)?;
                file.try_lock()?;
                widen_race_window();
                file.write_all(line)
            })
        }
        "keeps-own-offset" "seeks to the end once and not for each line" {
            append: |s, path, line| {
                let _guard = APPEND_LOCK.lock();
                let (key, size) = (path.to_string_lossy(), disk::open(path)?.metadata()?.len());
                let offset = s.root_state().get(&key).as_u64().unwrap_or(size).min(size);
                let mut file = OpenOptions::new().write(true).open(path)?;
                file.seek(SeekFrom::Start(offset))?;
                let result = file.write_all(line);
                s.root_state().replace_value(&key, json!(file.stream_position()?));
                result
            }
        }
    }
}
