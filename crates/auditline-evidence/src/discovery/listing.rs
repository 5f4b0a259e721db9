//! Lists a root, following no link that leaves it. Every file under `audit/` and `snapshot/` is read or reported.

use std::fs;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use auditline::read::Entry;
use auditline::{Reader, layout};

use super::file_name::{parse_file_name, parse_object_name};
use super::identity::FileIdentity;
use super::session_files::{SessionContent, detect_session_content, has_session_ledger_name};
use super::types::{File, SkipReason, SkippedEntry, Tree};
use crate::compression::{Compression, decompress};
use crate::error::Error;

pub(super) const DIRECTORIES: [&str; 3] = [layout::AUDIT_DIR, layout::SNAPSHOT_DIR, layout::DEBUG_DIR];
const MAX_ATTEMPTS: usize = 64;
/// How much of a file with an unknown name is searched for its first record.
const MAX_FIRST_LINE_BYTES: u64 = 1 << 20;
/// A temporary file that is younger is a snapshot in progress.
const TEMPORARY_FILE_AGE: Duration = Duration::from_secs(10);
const METADATA_NAMES: [&str; 6] = [".DS_Store", ".gitignore", ".gitkeep", ".gitattributes", "Thumbs.db", "desktop.ini"];
/// macOS stores a file's attributes in `._name`, which is also a legal name for a ledger.
const APPLE_DOUBLE_MAGIC: [u8; 4] = [0, 5, 0x16, 7];

/// Lists `directories` of a root that a server may be writing to, and that may be rotated meanwhile.
///
/// A record refers only to what was written before it. So the sizes come from a first listing and the files from a
/// second: whatever a record within those sizes refers to exists by then. A rename can hide a file from a listing,
/// so the second has to hold every ledger of the first.
pub(super) fn list_root(
    root: &Path,
    real_root: &Path,
    directories: &[&str],
    lists_objects: bool,
) -> Result<(Tree, Vec<File>), Error> {
    let list = |lists_objects| {
        let mut lister = Lister { root, real_root, lists_objects, listing: Listing::default() };
        directories.iter().for_each(|directory| lister.list_top_directory(directory));
        lister.listing
    };
    let mut first = list(false);
    for _ in 0..MAX_ATTEMPTS {
        let mut second = list(lists_objects);
        if !second.has_vanished_entry && second.inherit_sizes(&first) {
            return Ok(second.finish(root));
        }
        first = second;
    }
    Err(Error::Changed(root.to_owned()))
}

#[derive(Default)]
struct Listing {
    tree: Tree,
    files: Vec<File>,
    visited_directories: foldhash::HashSet<std::path::PathBuf>,
    has_vanished_entry: bool,
}

impl Listing {
    /// Takes each file's size from `earlier`. Returns false, and changes nothing, if one of its ledgers is absent.
    fn inherit_sizes(&mut self, earlier: &Self) -> bool {
        fn index_by_key(listing: &Listing) -> foldhash::HashMap<(u64, u64), &FileIdentity> {
            listing.files.iter().filter_map(|file| file.identity.as_ref()).map(|it| (it.key, it)).collect()
        }
        let (before, now) = (index_by_key(earlier), index_by_key(self));
        let mut ledgers =
            earlier.files.iter().filter(|file| !file.is_debug()).filter_map(|file| file.identity.as_ref());
        if !ledgers.all(|ledger| now.get(&ledger.key).is_some_and(|later| ledger.is_continued_by(later))) {
            return false;
        }
        for file in &mut self.files {
            file.size = file.identity.as_ref().map(|it| before.get(&it.key).map_or(0, |earlier| earlier.size));
        }
        true
    }

    fn finish(mut self, root: &Path) -> (Tree, Vec<File>) {
        // Links to one file would double its runs. The name that describes it best is kept.
        self.files.sort_by_cached_key(|file| (file.path.is_symlink(), file.may_be_copy, file.name.clone()));
        let mut keys = foldhash::HashSet::default();
        self.files.retain(|file| keys.insert(file.identity.as_ref().map(|identity| identity.key)));
        self.tree.objects.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        self.tree.skipped.sort_by(|a, b| a.name.cmp(&b.name));
        let [is_sealed, has_removals] =
            [layout::SEAL_CHECKPOINT, layout::REMOVAL_DIR].map(|name| root.join(name).symlink_metadata().is_ok());
        (Tree { path: root.to_owned(), is_root: true, is_sealed, has_removals, ..self.tree }, self.files)
    }
}

struct Lister<'a> {
    root: &'a Path,
    real_root: &'a Path,
    lists_objects: bool,
    listing: Listing,
}

impl Lister<'_> {
    fn list_top_directory(&mut self, directory: &str) {
        let path = self.root.join(directory);
        match path.symlink_metadata() {
            Ok(metadata) if metadata.is_file() => {}
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {}
            result => self.add_entry(&path, directory, result.map(|metadata| metadata.file_type())),
        }
    }

    /// `name` is the entry's path from the root.
    fn add_entry(&mut self, path: &Path, name: &str, file_type: io::Result<fs::FileType>) {
        // An unrelated `session/` may hold anything, and change at any rate.
        let is_unrelated = name.starts_with(layout::SESSION_DIR)
            && name != layout::SESSION_DIR
            && !has_session_ledger_name(name.rsplit('/').next().unwrap_or(name));
        let is_best_effort = is_unrelated || name.starts_with(layout::DEBUG_DIR);
        let reason = match file_type.and_then(|file_type| self.classify_entry(path, name, file_type)) {
            Ok(None) => return,
            Ok(Some(reason)) => reason,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.listing.has_vanished_entry |= !is_best_effort && !is_temporary(name);
                return;
            }
            Err(error) => SkipReason::Unreadable(error.to_string()),
        };
        if !is_unrelated {
            self.listing.tree.skipped.push(SkippedEntry { name: name.to_owned(), reason });
        }
    }

    /// Adds the entry to the listing, or returns why it is not read.
    fn classify_entry(
        &mut self,
        path: &Path,
        name: &str,
        mut file_type: fs::FileType,
    ) -> io::Result<Option<SkipReason>> {
        let (directory, file_name) = (name.split('/').next().unwrap_or(name), name.rsplit('/').next().unwrap_or(name));
        let object = parse_object_name(name, file_name).filter(|_| directory == layout::SNAPSHOT_DIR);
        let parsed = object.is_none().then(|| parse_file_name(directory, file_name));
        let is_debug_file = parsed.as_ref().is_some_and(|(file, is_ledger_name)| *is_ledger_name && file.is_debug());
        if directory == layout::DEBUG_DIR && name != directory && !is_debug_file && !file_type.is_dir() {
            return Ok(None);
        }
        if file_type.is_symlink() {
            match path.canonicalize() {
                Ok(target) if target.starts_with(self.real_root) => file_type = target.metadata()?.file_type(),
                _ => return Ok(Some(SkipReason::ExternalLink)),
            }
        }
        match (parsed, object) {
            (Some((_, false)), _) if file_type.is_dir() => self.list_directory(path, name)?,
            // Opening a pipe or a device could block forever.
            _ if !file_type.is_file() => return Ok(Some(SkipReason::NotAFile)),
            (Some((file, is_ledger_name)), _) if directory == layout::SESSION_DIR => {
                return self.add_session_file(path, name, file, is_ledger_name);
            }
            (Some((file, is_ledger_name)), _) => return self.add_file(path, name, file, is_ledger_name),
            (None, object) => self.listing.tree.objects.extend(object),
        }
        Ok(None)
    }

    fn list_directory(&mut self, path: &Path, name: &str) -> io::Result<()> {
        let is_listed = self.lists_objects || name != layout::OBJECTS_DIR;
        // A link can point to an ancestor.
        if is_listed && self.listing.visited_directories.insert(path.canonicalize()?) {
            for entry in fs::read_dir(path)? {
                let entry = entry?;
                self.add_entry(&entry.path(), &format!("{name}/{}", entry.file_name().display()), entry.file_type());
            }
        }
        Ok(())
    }

    fn add_file(
        &mut self,
        path: &Path,
        name: &str,
        file: File,
        is_ledger_name: bool,
    ) -> io::Result<Option<SkipReason>> {
        if is_temporary(name) {
            let is_stale = path.metadata()?.modified()?.elapsed().is_ok_and(|age| age > TEMPORARY_FILE_AGE);
            return Ok(is_stale.then_some(SkipReason::NotEvidence));
        }
        let (identity, handle) = FileIdentity::read(path)?;
        if METADATA_NAMES.iter().any(|known| path.ends_with(known)) || identity.head.starts_with(&APPLE_DOUBLE_MAGIC) {
            return Ok(Some(SkipReason::NotEvidence));
        }
        if !is_ledger_name && !starts_with_record(&identity, handle) {
            return Ok((identity.size > 0).then_some(SkipReason::NoRecord));
        }
        self.push_file(path, name, file, identity);
        Ok(None)
    }

    /// A file without a session record is read only if it has a session ledger's name and no other program's JSON.
    fn add_session_file(
        &mut self,
        path: &Path,
        name: &str,
        file: File,
        is_ledger_name: bool,
    ) -> io::Result<Option<SkipReason>> {
        let file_name = name.rsplit('/').next().unwrap_or(name);
        if !file_name.contains(layout::LEDGER_SUFFIX) {
            return Ok(None);
        }
        let (identity, handle) = FileIdentity::read(path)?;
        match detect_session_content(&identity, handle, has_session_ledger_name(file_name)) {
            SessionContent::Foreign => {}
            SessionContent::Unknown if !has_session_ledger_name(file_name) => {}
            SessionContent::Unknown if !is_ledger_name => {
                return Ok((identity.size > 0).then_some(SkipReason::NoRecord));
            }
            _ => self.push_file(path, name, file, identity),
        }
        Ok(None)
    }

    fn push_file(&mut self, path: &Path, name: &str, file: File, identity: FileIdentity) {
        let may_be_copy = file.may_be_copy || name.matches('/').count() > 1;
        self.listing.files.push(File {
            name: name.to_owned(),
            path: path.to_owned(),
            may_be_copy,
            identity: Some(identity),
            ..file
        });
    }
}

/// Whether `name` is the temporary copy of a snapshot that our writer or MCP-for-Stata makes.
fn is_temporary(name: &str) -> bool {
    let is_snapshot_copy =
        name.starts_with("snapshot/.tmp") || name.starts_with(layout::SNAPSHOT_DIR) && name.ends_with(".tmp");
    is_snapshot_copy && !name.contains(layout::LEDGER_SUFFIX)
}

/// Whether the first line of a file is a record. `rest` is positioned after the head in `identity`.
pub(super) fn starts_with_record(identity: &FileIdentity, rest: fs::File) -> bool {
    let content = decompress(identity.head.as_slice().chain(rest), Compression::detect(&identity.head));
    let mut reader = Reader::new(content.take(MAX_FIRST_LINE_BYTES));
    reader.next_line().is_ok_and(|line| line.is_some_and(|line| matches!(line.entry, Entry::Record(_))))
}
