//! Keeps output out of the evidence, which is read-only.

use std::io;
use std::path::{Component, Path, PathBuf};

use super::types::{Evidence, File};

impl Evidence {
    /// Whether `canonical_path` is inside one of the roots, or is one of the files.
    fn contains_path(&self, canonical_path: &Path) -> bool {
        let roots = self.trees.iter().filter(|tree| tree.is_root).filter_map(|tree| tree.path.canonicalize().ok());
        let session_files = self.trees.iter().flat_map(|tree| &tree.session_files);
        let loose_paths = self.loose_files().chain(session_files).filter_map(find_protected_path);
        roots.chain(loose_paths).any(|protected| canonical_path.starts_with(protected))
    }

    /// Fails if creating `path`, with any missing directories, would change the evidence.
    pub fn ensure_outside(&self, path: &Path) -> io::Result<()> {
        if !self.is_changed_by_writing(path)? {
            return Ok(());
        }
        Err(io::Error::other(format!("cannot write {}: it is inside the evidence, which is read-only", path.display())))
    }

    fn is_changed_by_writing(&self, path: &Path) -> io::Result<bool> {
        let path = std::path::absolute(path)?;
        // Each component is resolved in turn, because `..` may follow a directory that does not exist yet.
        let mut resolved = PathBuf::new();
        for component in path.components() {
            resolved.push(component);
            if component == Component::ParentDir && !resolved.exists() {
                resolved.pop();
                resolved.pop();
            }
            match resolved.canonicalize() {
                Ok(canonical) => resolved = canonical,
                Err(_) if self.contains_path(&resolved) => return Ok(true),
                Err(_) => {}
            }
        }
        Ok(self.contains_path(&resolved))
    }
}

/// Returns the directory to protect for `file`: its `.statamcp` root, or its parent if it has a ledger's name.
/// Otherwise returns the file itself.
fn find_protected_path(file: &File) -> Option<PathBuf> {
    let canonical = file.path.canonicalize().ok()?;
    let is_default_root = |root: &&Path| root.file_name().is_some_and(|name| name == auditline::layout::DEFAULT_ROOT);
    let directory = canonical.parent().filter(|_| file.kind.is_some());
    Some(directory.and_then(Path::parent).filter(is_default_root).or(directory).unwrap_or(&canonical).to_owned())
}
