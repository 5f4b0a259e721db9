//! The key of `hmac_sha256` in the record of a redacted definition.
//!
//! A plain digest of the original text would let a reader of the evidence confirm a guess at a secret. The key is
//! therefore stored outside the root, where the user's later recorders find it.

use std::cell::OnceCell;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use auditline::Digest;
use auditline_util::{AtomicFile, Permissions};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::options::RecordOptions;

type KeyBytes = [u8; 32];

pub(super) struct DefinitionKey {
    path: Option<PathBuf>,
    root: PathBuf,
    warn: fn(&str),
    /// `None` if the system has no random source.
    bytes: OnceCell<Option<KeyBytes>>,
}

impl DefinitionKey {
    /// Touches no file.
    pub fn new(options: &RecordOptions) -> Self {
        let find_default_path = || Some(find_state_directory()?.join("auditline").join("definition.key"));
        let path = options.definition_key_path.clone().or_else(find_default_path);
        Self { path, root: options.root.clone(), warn: options.warn, bytes: OnceCell::new() }
    }

    /// Returns the key's id, and the HMAC of `digest`.
    pub fn compute_hmac(&self, digest: Digest) -> Option<(String, Digest)> {
        let hmac = Hmac::<Sha256>::new_from_slice(self.bytes.get_or_init(|| self.load_bytes()).as_ref()?).ok()?;
        let authenticate = |message: &[u8]| Digest(hmac.clone().chain_update(message).finalize().into_bytes().into());
        Some((format!("{:.16}", authenticate(b"key id")), authenticate(&digest.0)))
    }

    /// Falls back to a key that only this process has.
    fn load_bytes(&self) -> Option<KeyBytes> {
        let mut new_bytes = KeyBytes::default();
        getrandom::fill(&mut new_bytes).ok()?;
        let stored = match &self.path {
            Some(path) => read_or_create(path, &self.root, &new_bytes)
                .map_err(|error| format!("cannot use the key {}: {error}", path.display())),
            None => Err("there is no home directory for the key of definitions".to_owned()),
        };
        Some(stored.unwrap_or_else(|cause| {
            (self.warn)(&format!(
                "{cause}; a change in a redacted part of a definition is detected only within this process. \
                 Set XDG_STATE_HOME to a writable directory outside the evidence root"
            ));
            new_bytes
        }))
    }
}

fn find_state_directory() -> Option<PathBuf> {
    let read_variable = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    read_variable("XDG_STATE_HOME")
        .or_else(|| read_variable("LOCALAPPDATA").filter(|_| cfg!(windows)))
        .or_else(|| Some(env::home_dir().filter(|home| home.is_absolute())?.join(".local").join("state")))
}

/// Stores `new_bytes` at `path` unless a file is there, and returns the stored key.
fn read_or_create(path: &Path, root: &Path, new_bytes: &KeyBytes) -> io::Result<KeyBytes> {
    let existing_ancestor = path.ancestors().find_map(|ancestor| ancestor.canonicalize().ok());
    if existing_ancestor.zip(root.canonicalize().ok()).is_some_and(|(ancestor, root)| ancestor.starts_with(root)) {
        return Err(io::Error::other("it is inside the evidence root"));
    }
    if !path.try_exists()? {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = AtomicFile::create(path, Permissions::OwnerOnly)?;
        file.write_all(new_bytes)?;
        match file.stage()?.commit_new() {
            // Another recorder has created it meanwhile.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            result => result?,
        }
    }
    let create_error = |bytes: Vec<u8>| io::Error::other(format!("it has {} bytes; expected 32", bytes.len()));
    fs::read(path)?.try_into().map_err(create_error)
}
