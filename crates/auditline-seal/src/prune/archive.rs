//! Saves the lines and objects of a removal as a gzip-compressed evidence tree.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use auditline::read::{LineEnd, Parser, RawLine};
use auditline::{Digest, layout};
use auditline_evidence::compression::{Compression, decompress};
use auditline_evidence::input::open_decompressed;
use auditline_evidence::session::{SessionRecord, visit_session_lines};
use auditline_util::{AtomicFile, Permissions, sync_directory};
use foldhash::HashSet;

use super::RUN_DIRECTORIES;
use super::compression::write_compressed;
use super::line_filter::{LineFilter, is_content_error};
use crate::error::{Error, retry_after_rotation};
use crate::format::{Journal, SigningKey};
use crate::lines::list_files;
use crate::platform::create_private_directories;
use crate::sealer::Sealer;

/// What the selected runs use, alone or with others. The archive gets a copy of each.
pub struct References {
    pub objects: HashSet<Digest>,
    pub definitions: HashSet<Digest>,
}

/// Adds to `directory`, and replaces no file there. Readers count a line once, however often it was archived.
pub fn write_archive(
    root: &Path,
    directory: &Path,
    key: Option<&SigningKey>,
    journal: &Journal,
    references: &References,
) -> Result<(), Error> {
    let seal = || match key.map(|key| Sealer::new(directory, key).seal()) {
        Some(Err(error @ (Error::Violations(_) | Error::Refused(_)))) => Err(Error::Refused(format!(
            "cannot seal the archive {0}: {error}; if the key was rotated, run `auditline seal {0} --key NEW --previous-key OLD`",
            directory.display()
        ))),
        result => result.transpose().map(drop),
    };
    create_private_directories(directory).map_err(Error::wrap("create", directory))?;
    // The first seal verifies the archive before anything is added.
    seal().and_then(|()| copy_content(root, directory, journal, references)).and_then(|()| seal())
}

fn copy_content(root: &Path, directory: &Path, journal: &Journal, references: &References) -> Result<(), Error> {
    let filter = LineFilter::new(journal);
    retry_after_rotation(|| {
        let evidence = list_files(root, RUN_DIRECTORIES, true)?;
        for object in evidence.trees[0].objects.iter().filter(|object| references.objects.contains(&object.digest)) {
            let name = format!("{}/{}{}", layout::OBJECTS_DIR, object.digest, layout::OBJECT_SUFFIX);
            if !directory.join(format!("{name}.gz")).exists() {
                let copy = |out: &mut dyn Write| {
                    io::copy(&mut decompress(File::open(root.join(&object.name))?, object.compression), out).map(drop)
                };
                add_file(directory, &name, copy).map_err(Error::wrap("archive", root.join(&object.name)))?;
            }
        }
        for file in &evidence.files {
            let wrap_error = Error::wrap("archive", &file.path);
            if filter.count_bytes(open_decompressed(file).map_err(&wrap_error)?).map_err(&wrap_error)?.removed > 0 {
                let copy = |out: &mut dyn Write| {
                    filter.visit_lines(open_decompressed(file)?, |line| {
                        if line.is_removed { out.write_all(line.bytes) } else { Ok(()) }
                    })
                };
                add_file(directory, Compression::split_extension(&file.name).0, copy).map_err(&wrap_error)?;
            }
        }
        copy_session_lines(root, directory, &filter, &references.definitions)
    })?;
    let directories = [directory.join(layout::SNAPSHOT_DIR), directory.to_owned(), directory.join("..")];
    directories.iter().try_for_each(|path| sync_directory(path).map_err(Error::wrap("sync", path)))
}

/// A definition is copied with each run that refers to it. A seal takes a second, partial copy of a ledger for
/// tampering, so a line that the archive has is not added again.
fn copy_session_lines(
    root: &Path,
    directory: &Path,
    filter: &LineFilter<'_>,
    definitions: &HashSet<Digest>,
) -> Result<(), Error> {
    let mut archived = HashSet::default();
    for file in list_files(directory, &[layout::SESSION_DIR], false)?.files {
        // What cannot be read there is copied again.
        let _ = visit_session_lines(&file, false, |line| _ = archived.insert(Digest::from_bytes(line.raw.bytes)));
    }
    for file in list_files(root, &[layout::SESSION_DIR], false)?.files {
        let (wrap_error, mut parser, mut content) = (Error::wrap("archive", &file.path), Parser::default(), Vec::new());
        let result = filter.visit_lines(open_decompressed(&file).map_err(&wrap_error)?, |line| {
            let record = SessionRecord::parse(&mut parser, RawLine { bytes: line.content, end: LineEnd::Newline });
            let is_referenced = matches!(record, Ok(SessionRecord::Definition(it)) if definitions.contains(&it.sha256));
            if (line.is_removed || is_referenced) && archived.insert(Digest::from_bytes(line.content)) {
                content.extend([line.content, b"\n"].concat());
            }
            Ok(())
        });
        // The plan has refused to remove lines from a file whose content cannot be read whole.
        result.or_else(|error| if is_content_error(&error) { Ok(()) } else { Err(wrap_error(error)) })?;
        if !content.is_empty() {
            add_file(directory, Compression::split_extension(&file.name).0, |out| out.write_all(&content))
                .map_err(&wrap_error)?;
        }
    }
    Ok(())
}

/// Writes `name.gz`, or else `name.1.gz` and so on, and reads it back.
fn add_file(directory: &Path, name: &str, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let candidates =
        std::iter::once(format!("{name}.gz")).chain((1..u32::MAX).map(|number| format!("{name}.{number}.gz")));
    let mut paths = candidates.map(|name| directory.join(name));
    let path = paths.find(|path| path.symlink_metadata().is_err()).ok_or(ErrorKind::AlreadyExists)?;
    let parent = path.parent().unwrap_or(directory);
    create_private_directories(parent)?;
    let mut file = AtomicFile::create_in(directory, &path, Permissions::OwnerOnly)?;
    write_compressed(&mut file, Some(Compression::Gzip), fill)?;
    file.stage()?.commit_new()?;
    // Readers refuse data that expands too much, and the original is about to be removed.
    io::copy(&mut decompress(File::open(&path)?, Some(Compression::Gzip)), &mut io::sink())?;
    sync_directory(parent)
}
