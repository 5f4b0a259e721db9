//! Resolves path arguments to trees.

use std::path::{Path, PathBuf};
use std::{fs, io};

use auditline::layout;

use super::file_name::parse_file_name;
use super::identity::FileIdentity;
use super::listing::{DIRECTORIES, list_root, starts_with_record};
use super::session_files::{SessionContent, detect_session_content, has_session_ledger_name};
use super::types::{Evidence, File, STDIN, Tree};
use crate::error::Error;

impl Evidence {
    /// Finds the evidence at each path: a root, a project that holds `.statamcp`, a directory of ledgers, a file,
    /// or `-`. An empty list means `.statamcp`.
    pub fn find(paths: &[impl AsRef<Path>]) -> Result<Self, Error> {
        if paths.is_empty() {
            return Self::find(&[layout::DEFAULT_ROOT]);
        }
        let mut finder = Finder::default();
        paths.iter().try_for_each(|path| finder.add_path(path.as_ref()))?;
        finder.evidence.files.sort_by(|a, b| (a.tree_index, &a.name).cmp(&(b.tree_index, &b.name)));
        Ok(finder.evidence)
    }

    /// Lists these `directories` of `root` as one tree, which may be empty.
    pub fn list_directories(root: &Path, directories: &[&str], lists_objects: bool) -> Result<Self, Error> {
        let real_root = root.canonicalize().map_err(|source| Error::unreadable(root, source))?;
        let (tree, mut files) = list_root(root, &real_root, directories, lists_objects)?;
        files.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Self { trees: vec![tree], files })
    }
}

#[derive(Default)]
struct Finder {
    evidence: Evidence,
    /// Canonical paths, so that a path given twice is read once.
    visited: foldhash::HashSet<PathBuf>,
    /// The index of the tree that takes each directory's loose files.
    loose_trees: foldhash::HashMap<PathBuf, usize>,
}

impl Finder {
    fn add_path(&mut self, path: &Path) -> Result<(), Error> {
        let unreadable = |source| Error::unreadable(path, source);
        let metadata = (path != Path::new(STDIN)).then(|| path.metadata()).transpose().map_err(unreadable)?;
        match metadata {
            Some(metadata) if metadata.is_dir() => self.add_directory(path)?,
            Some(metadata) if metadata.is_file() => self.add_loose_file(path).map_err(unreadable)?,
            _ if self.visited.insert(path.to_owned()) => {
                let stream = File { name: path.display().to_string(), path: path.to_owned(), ..File::default() };
                self.add_tree(Tree { path: path.to_owned(), ..Tree::default() }, vec![stream]);
            }
            _ => {}
        }
        Ok(())
    }

    fn add_tree(&mut self, tree: Tree, files: Vec<File>) {
        let tree_index = self.evidence.trees.len();
        self.evidence.trees.push(tree);
        self.evidence.files.extend(files.into_iter().map(|file| File { tree_index, ..file }));
    }

    fn add_directory(&mut self, directory: &Path) -> Result<(), Error> {
        let unreadable = |source| Error::unreadable(directory, source);
        let (real_directory, nested) =
            (directory.canonicalize().map_err(unreadable)?, directory.join(layout::DEFAULT_ROOT));
        let is_project = nested.is_dir();
        if is_project {
            if !nested.canonicalize().map_err(unreadable)?.starts_with(&real_directory) {
                let reason = "its .statamcp is a symbolic link that points outside it; pass the link's target";
                return Err(Error::Empty { path: directory.to_owned(), reason });
            }
            if self.visited.insert(real_directory.join(layout::DEFAULT_ROOT)) && !self.add_root(&nested, false)? {
                // An empty .statamcp is an error only if the project holds no evidence of its own.
                return if self.add_root(directory, true)? { Ok(()) } else { self.add_loose_files(&nested) };
            }
        }
        if !self.visited.insert(real_directory.clone()) || self.add_root(directory, is_project)? || is_project {
            return Ok(());
        }
        match real_directory.parent().zip(real_directory.file_name().and_then(|name| name.to_str())) {
            Some((parent, name)) if DIRECTORIES[..2].contains(&name) => self.add_part_of_root(directory, parent, name),
            _ => self.add_loose_files(directory),
        }
    }

    /// Returns false if `root` holds no evidence. A project can have an unrelated directory named `audit`, so
    /// with `needs_record`, only a file that starts with a record counts.
    fn add_root(&mut self, root: &Path, needs_record: bool) -> Result<bool, Error> {
        let real_root = root.canonicalize().map_err(|source| Error::unreadable(root, source))?;
        let list = |directories: &[&str]| list_root(root, &real_root, directories, true);
        let (tree, files) = list(if needs_record { &DIRECTORIES[..2] } else { &DIRECTORIES })?;
        let has_runs = match needs_record {
            true => files.iter().any(|file| holds_record(&file.path)),
            // A root may have lost all its ledgers, or have been pruned of them.
            false if tree.is_sealed || root.join(layout::REMOVAL_LEDGER).is_file() => true,
            false => !files.is_empty() || tree.skipped.iter().any(|entry| entry.reason.may_hold_evidence()),
        };
        let (Tree { skipped: skipped_session_entries, .. }, mut session_files) = list(&[layout::SESSION_DIR])?;
        // The recorder may have run, and no call have come.
        let has_evidence = has_runs || session_files.iter().any(|file| holds_session_record(&file.path));
        if has_evidence {
            let (tree, files) = if needs_record { list(&DIRECTORIES)? } else { (tree, files) };
            session_files.sort_by(|a, b| a.name.cmp(&b.name));
            session_files.iter_mut().for_each(|file| file.tree_index = self.evidence.trees.len());
            self.add_tree(Tree { session_files, skipped_session_entries, ..tree }, files);
        }
        Ok(has_evidence)
    }

    /// Adds a root's `audit/` or `snapshot/`, which was given as `directory`, as loose files.
    fn add_part_of_root(&mut self, directory: &Path, real_root: &Path, name: &str) -> Result<(), Error> {
        let (mut tree, mut files) = list_root(real_root, real_root, &[name], true)?;
        let names = files.iter_mut().map(|file| &mut file.name).chain(tree.skipped.iter_mut().map(|it| &mut it.name));
        names.for_each(|it| *it = directory.join(it[name.len()..].trim_start_matches('/')).display().to_string());
        files.retain(|file| self.visited.insert(file.path.clone()));
        self.add_tree(Tree { path: directory.to_owned(), skipped: tree.skipped, ..Tree::default() }, files);
        Ok(())
    }

    /// Adds each file of `directory` that has the name of a ledger, or has `.jsonl` in its name and holds records.
    fn add_loose_files(&mut self, directory: &Path) -> Result<(), Error> {
        let entries = fs::read_dir(directory).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let mut paths: Vec<_> =
            entries.map_err(|source| Error::unreadable(directory, source))?.iter().map(fs::DirEntry::path).collect();
        paths.retain(|path| {
            let name = get_file_name(path);
            // A dangling link stays, and is reported.
            let is_file = path.metadata().map_or(true, |metadata| metadata.is_file());
            let is_certain = parse_file_name("", &name).1 && !name.starts_with("._");
            is_file && name.contains(layout::LEDGER_SUFFIX) && (is_certain || holds_record(path))
        });
        if paths.is_empty() {
            let reason = "it has no .statamcp, and no .jsonl file of its own or in audit/, snapshot/ or debug/";
            return Err(Error::Empty { path: directory.to_owned(), reason });
        }
        paths.sort();
        paths.iter().try_for_each(|path| self.add_path(path))
    }

    fn add_loose_file(&mut self, path: &Path) -> io::Result<()> {
        let real_path = path.canonicalize()?;
        let directory = real_path.parent().unwrap_or(&real_path).to_owned();
        let (file, _) = parse_file_name(&get_file_name(&directory), &get_file_name(&real_path));
        if self.visited.insert(real_path) {
            let (identity, _) = FileIdentity::read(path)?;
            let tree_index = *self.loose_trees.entry(directory).or_insert_with(|| {
                self.evidence.trees.push(Tree { path: path.to_owned(), ..Tree::default() });
                self.evidence.trees.len() - 1
            });
            let (name, path, size) = (path.display().to_string(), path.to_owned(), Some(identity.size));
            // A file of another name may be a concatenation that has runs too.
            let files = match has_session_ledger_name(&get_file_name(&path)) && holds_session_record(&path) {
                true => &mut self.evidence.trees[tree_index].session_files,
                false => &mut self.evidence.files,
            };
            files.push(File { name, path, tree_index, size, identity: Some(identity), ..file });
        }
        Ok(())
    }
}

/// The last component of `path`, or an empty string.
pub fn get_file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn holds_session_record(path: &Path) -> bool {
    FileIdentity::read(path)
        .is_ok_and(|(identity, rest)| detect_session_content(&identity, rest, false) == SessionContent::Records)
}

fn holds_record(path: &Path) -> bool {
    FileIdentity::read(path).is_ok_and(|(identity, rest)| starts_with_record(&identity, rest))
}
