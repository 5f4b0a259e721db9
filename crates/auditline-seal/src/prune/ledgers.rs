//! Removes lines from files that writers may be appending to, with or without a lock.
//!
//! Overwriting a line with spaces is safe beside any appender, so it is the default. A file is rewritten, which
//! frees the space, only if nothing can append to it: it is first renamed as by log rotation, so that no writer
//! opens it again, and then it must have no open descriptor for writing. At every step the tree holds each other
//! record in a file that readers read.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use auditline::{RunId, layout};
use auditline_evidence::compression::{Compression, decompress};
use auditline_evidence::discovery::{self, FileChanged, FileKey, get_file_name};
use auditline_evidence::input;
use auditline_util::{FileStatus, Permissions, sync_directory, sync_file_data};

use super::PRUNED_DIRECTORIES;
use super::compression::write_compressed;
use super::line_filter::{ByteCounts, FilteredLine, LineFilter};
use super::platform::{has_writer, rename_exclusively};
use crate::error::Error;
use crate::format::Journal;
use crate::lines::list_files;
use crate::platform::{copy_owner_to_file, open_regular_file};
use crate::store::Store;

/// A further pass finds the other hard links to a rewritten file, and the copies that rotation made meanwhile.
const MAX_PASSES: usize = 8;
/// The time for an `open` that resolved the old name to complete.
const OPEN_GRACE_PERIOD: Duration = Duration::from_millis(100);
/// A ledger that a writer keeps open is rotated once half of it, and at least this, would be spaces.
const MIN_WASTED_BYTES: u64 = 1 << 20;

/// A file that holds removed lines.
struct AffectedFile {
    path: PathBuf,
    key: Option<FileKey>,
    compression: Option<Compression>,
    /// False for compressed data and UTF-16, to which no writer appends.
    is_plain: bool,
    is_mostly_wasted: bool,
    is_rotated: bool,
}

pub fn remove_lines(store: Store<'_>, journal: &Journal) -> Result<(), Error> {
    // The time of the removal in the form of a run id, which readers accept as a rotation suffix.
    let suffix =
        format!("-{}", &RunId::new(journal.header.record.timestamp, 0).to_string()[.."YYYYMMDDTHHMMSSffffffZ".len()]);
    let filter = LineFilter::new(journal);
    for _ in 0..MAX_PASSES {
        let (files, mut affected) = (list_files(store.root, PRUNED_DIRECTORIES, false)?.files, Vec::new());
        for file in &files {
            affected.extend(AffectedFile::inspect(file, &filter).map_err(Error::wrap("read", &file.path))?);
        }
        if affected.is_empty() {
            return files
                .iter()
                .try_for_each(|file| restore_name(&file.path, &suffix).map_err(Error::wrap("rename", &file.path)));
        }
        for file in &mut affected {
            file.rotate(&suffix).map_err(Error::wrap("rename", &file.path))?;
        }
        if affected.iter().any(|file| file.is_rotated) {
            std::thread::sleep(OPEN_GRACE_PERIOD);
        }
        affected.iter().try_for_each(|file| {
            file.remove_lines(store, &filter).map_err(Error::wrap("remove lines from", &file.path))
        })?;
    }
    Err(auditline_evidence::Error::Changed(store.root.to_owned()).into())
}

/// Gives a rotated file its name back, unless a writer has created that name again, or has the file open.
fn restore_name(path: &Path, suffix: &str) -> io::Result<()> {
    let name = get_file_name(path);
    if !name.contains(suffix) || has_writer(path) != Some(false) {
        return Ok(());
    }
    match rename_exclusively(path, &path.with_file_name(name.replace(suffix, ""))) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        result => result.and_then(|()| sync_parent(path)),
    }
}

fn sync_parent(path: &Path) -> io::Result<()> {
    sync_directory(path.parent().unwrap_or(path))
}

impl AffectedFile {
    fn inspect(file: &discovery::File, filter: &LineFilter<'_>) -> io::Result<Option<Self>> {
        let input = input::open(file, false)?;
        let ByteCounts { removed, kept } = filter.count_bytes(input.bytes)?;
        let wasted_bytes = file.size.unwrap_or(0).saturating_sub(kept);
        Ok((removed > 0).then(|| Self {
            path: file.path.clone(),
            key: file.key(),
            compression: file.compression(),
            is_plain: input.is_seekable,
            is_mostly_wasted: !file.is_debug() && wasted_bytes >= kept.max(MIN_WASTED_BYTES),
            is_rotated: false,
        }))
    }

    fn rotate(&mut self, suffix: &str) -> io::Result<()> {
        let name = get_file_name(&self.path);
        self.is_rotated = name.contains(suffix);
        if !self.is_rotated
            && has_writer(&self.path).is_some_and(|has_writer| !has_writer || (self.is_plain && self.is_mostly_wasted))
        {
            let (stem, extensions) = name.split_at(name.rfind(layout::LEDGER_SUFFIX).unwrap_or(0));
            let rotated = self.path.with_file_name(format!("{stem}{suffix}{extensions}"));
            match rename_exclusively(&self.path, &rotated) {
                Ok(()) => (self.path, self.is_rotated) = (rotated, true),
                Err(error) if error.kind() == ErrorKind::NotFound => return Err(io::Error::other(FileChanged)),
                // The lines can still be overwritten.
                Err(_) => {}
            }
        }
        Ok(())
    }

    fn remove_lines(&self, store: Store<'_>, filter: &LineFilter<'_>) -> io::Result<()> {
        let path = self.path.canonicalize().map_err(|_| io::Error::other(FileChanged))?;
        match has_writer(&path) {
            Some(true) if !self.is_plain => Err(io::Error::other("another process is writing it")),
            _ if !self.is_plain => self.rewrite(&path, store, filter),
            // A rewrite needs free space, and the right to keep the file's owner.
            Some(false) if self.is_rotated && self.rewrite(&path, store, filter).is_ok() => Ok(()),
            _ => self.overwrite(&path, filter),
        }
    }

    fn open(&self, path: &Path, is_writable: bool) -> io::Result<File> {
        let file = open_regular_file(File::options().read(true).write(is_writable), path)?;
        if Some(FileStatus::from_file(&file, path)?.key) == self.key {
            Ok(file)
        } else {
            Err(io::Error::other(FileChanged))
        }
    }

    /// Replaces the file with its other non-blank lines, or deletes it if there is none.
    fn rewrite(&self, path: &Path, store: Store<'_>, filter: &LineFilter<'_>) -> io::Result<()> {
        let (source, mut output) = (self.open(path, false)?, store.stage(path, Permissions::Inherited)?);
        let (metadata, mut is_empty) = (source.metadata()?, true);
        copy_owner_to_file(output.as_file(), &metadata)?;
        write_compressed(&mut output, self.compression, |out| {
            filter.visit_lines(decompress(&source, self.compression), |line| {
                is_empty &= line.is_removed;
                if line.is_removed { Ok(()) } else { out.write_all(line.bytes) }
            })
        })?;
        let staged = output.stage()?;
        if self.open(path, false)?.metadata()?.len() != metadata.len() || has_writer(path) == Some(true) {
            return Err(io::Error::other(FileChanged));
        }
        drop(source);
        if is_empty { fs::remove_file(path) } else { staged.commit() }.and_then(|()| sync_parent(path))
    }

    fn overwrite(&self, path: &Path, filter: &LineFilter<'_>) -> io::Result<()> {
        let (mut output, mut buffer) = (self.open(path, true)?, Vec::new());
        let mut overwrite_line = |FilteredLine { content, content_offset, .. }: FilteredLine<'_>| {
            // The line was read with its block, and logrotate's `copytruncate` may have emptied the file since.
            buffer.clear();
            output.seek(SeekFrom::Start(content_offset))?;
            (&output).take(content.len() as u64).read_to_end(&mut buffer)?;
            if buffer != content {
                return Err(io::Error::other(FileChanged));
            }
            buffer.fill(b' ');
            output.seek(SeekFrom::Start(content_offset)).and_then(|_| output.write_all(&buffer))
        };
        filter
            .visit_lines(self.open(path, false)?, |line| if line.is_removed { overwrite_line(line) } else { Ok(()) })?;
        sync_file_data(&output)
    }
}
