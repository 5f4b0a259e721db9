//! Reads what the files of some roots have gained since the last read.

use std::io::{self, Read};
use std::path::PathBuf;

use auditline::read::{Block, Blocks, Cursor, LineEnd, RawLine};
use auditline::{Kind, layout, redact};

use crate::discovery::{Evidence, File, FileChanged, FileIdentity, FileKey, Tree};
use crate::error::Error;
use crate::input;
use crate::location::{Location, Unread};

/// The start of a line in a file.
#[derive(Clone, Copy, Default)]
pub(super) struct ReadPosition {
    pub offset: u64,
    pub preceding_lines: u64,
}

struct FileState {
    identity: FileIdentity,
    position: ReadPosition,
    /// The size at which the file was last read, and why that read failed.
    last_read: Option<(Option<u64>, Option<String>)>,
}

pub(super) struct Tail {
    roots: Vec<PathBuf>,
    files: foldhash::HashMap<FileKey, FileState>,
}

impl Tail {
    /// `positions` has an item for each file of `evidence`.
    pub fn new(evidence: &Evidence, positions: Vec<ReadPosition>) -> Self {
        let files = evidence.files.iter().zip(positions).filter_map(|(file, position)| {
            // A file with no position is compressed or empty, and the scan has read all of it.
            let last_read = file.compression().map(|_| (file.size, None));
            Some((file.key()?, FileState { identity: file.identity.as_ref()?.clone(), position, last_read }))
        });
        Self { roots: evidence.trees.iter().map(|tree| tree.path.clone()).collect(), files: files.collect() }
    }

    /// Calls `visit` with each new line, its file's kind and its location. Returns the trees, and the files that cannot be read.
    pub fn read(
        &mut self,
        lists_objects: bool,
        mut visit: impl FnMut(RawLine<'_>, Option<Kind>, Location<'_>),
    ) -> Result<(Vec<Tree>, Vec<Unread>), Error> {
        let (mut trees, mut unread, mut states) = (Vec::new(), Vec::new(), foldhash::HashMap::default());
        for root in &self.roots {
            let directories = [layout::AUDIT_DIR, layout::SNAPSHOT_DIR, layout::DEBUG_DIR];
            let Evidence { trees: listed, mut files } =
                match Evidence::list_directories(root, &directories, lists_objects) {
                    // The root is being replaced.
                    Err(Error::Changed(_)) => continue,
                    Err(Error::Unreadable { source, .. }) if source.kind() == io::ErrorKind::NotFound => continue,
                    result => result?,
                };
            let root_name = (self.roots.len() > 1).then(|| root.to_string_lossy());
            let locate = |name: &str| Location {
                root: root_name.clone(),
                file: redact::text(name).into_owned().into(),
                line: None,
            };
            // A debug record is kept only if its run is known by then.
            files.sort_by_key(|file| file.kind != Some(Kind::ToolEvent));
            for file in &files {
                let Some((key, identity)) = file.key().zip(file.identity.as_ref()) else { continue };
                let known = self.files.remove(&key).filter(|state| state.identity.is_continued_by(identity));
                let (mut position, mut last_read) = known.map(|it| (it.position, it.last_read)).unwrap_or_default();
                match &last_read {
                    // A failure counts once the size is stable, since a file that is being compressed is incomplete.
                    Some((size, failure)) if *size == file.size => {
                        unread.extend(
                            failure.clone().map(|cause| Unread { location: locate(&file.name).into_owned(), cause }),
                        );
                    }
                    _ => {
                        let location = locate(&file.name);
                        let result = read_lines(file, &mut position, |raw, line| {
                            visit(raw, file.kind, Location { line: Some(line), ..location.clone() });
                        });
                        last_read = Some((file.size, result.as_ref().err().map(io::Error::to_string)));
                        if result.is_err_and(|error| FileChanged::is_cause_of(&error)) {
                            continue;
                        }
                    }
                }
                states.insert(key, FileState { identity: identity.clone(), position, last_read });
            }
            let skipped = listed.iter().flat_map(|tree| &tree.skipped).filter(|entry| entry.reason.is_inaccessible());
            unread.extend(
                skipped.map(|entry| Unread {
                    location: locate(&entry.name).into_owned(),
                    cause: entry.reason.to_string(),
                }),
            );
            trees.extend(listed);
        }
        self.files = states;
        Ok((trees, unread))
    }
}

/// Calls `visit` with each line from `position` on and its number, and advances `position` past the complete ones.
fn read_lines(file: &File, position: &mut ReadPosition, mut visit: impl FnMut(RawLine<'_>, u64)) -> io::Result<()> {
    let start = *position;
    let (bytes, is_seekable): (Box<dyn Read>, _) = match start.offset {
        0 => input::open(file, false).map(|input| (input.bytes as _, input.is_seekable))?,
        offset => (Box::new(input::open_at(file, offset)?), true),
    };
    let (mut blocks, mut block, mut preceding_lines) = (Blocks::new(bytes), Block::default(), start.preceding_lines);
    while blocks.read_full(&mut block)? {
        let mut cursor = Cursor::default();
        while let Some((_, raw)) = block.next_line(&mut cursor) {
            let line_number = preceding_lines + cursor.lines as u64;
            if is_seekable && raw.end == LineEnd::Newline {
                let offset = start.offset + block.offset() + cursor.offset as u64;
                *position = ReadPosition { offset, preceding_lines: line_number };
            }
            visit(raw, line_number);
        }
        preceding_lines += cursor.lines as u64;
    }
    Ok(())
}
