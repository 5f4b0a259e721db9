//! What the runner itself does between requests.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use serde::Deserialize;

/// Paths are relative to `${dir}`.
#[derive(Debug, Deserialize)]
#[serde(tag = "do", rename_all = "lowercase", deny_unknown_fields)]
pub enum Action {
    Write(FileContent),
    Append(FileContent),
    /// Creates a sparse file of `bytes` NUL bytes.
    Allocate {
        path: String,
        bytes: u32,
    },
    Mkdir {
        path: String,
    },
    Remove {
        path: String,
    },
    Move {
        path: String,
        to: String,
    },
    Copy {
        path: String,
        to: String,
    },
    /// Replaces the writer's resource limits.
    Limit {
        file_bytes: Option<u64>,
        /// A file whose current size is added to `file_bytes`.
        beyond: Option<String>,
        more_open_files: Option<u64>,
    },
    Wait {
        ms: u16,
    },
    Kill,
    Restart {
        #[serde(default)]
        env: BTreeMap<String, String>,
    },
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileContent {
    pub path: String,
    #[serde(default)]
    text: String,
    #[serde(default, deserialize_with = "from_hex")]
    hex: Vec<u8>,
    /// How often the bytes are repeated; once if absent.
    times: Option<usize>,
}

impl FileContent {
    pub fn bytes(&self) -> Vec<u8> {
        let bytes = [self.text.as_bytes(), &self.hex].concat();
        if let Some(times) = self.times { bytes.repeat(times) } else { bytes }
    }

    pub fn count_bytes(&self) -> usize {
        (self.text.len() + self.hex.len()).saturating_mul(self.times.unwrap_or(1))
    }
}

impl Action {
    /// The files and directories that the action names.
    pub fn list_paths(&self) -> Vec<&str> {
        match self {
            Self::Write(FileContent { path, .. }) | Self::Append(FileContent { path, .. }) => vec![path],
            Self::Allocate { path, .. } | Self::Mkdir { path } | Self::Remove { path } => vec![path],
            Self::Move { path, to } | Self::Copy { path, to } => vec![path, to],
            Self::Limit { beyond, .. } => Vec::from_iter(beyond.as_deref()),
            Self::Wait { .. } | Self::Kill | Self::Restart { .. } => Vec::new(),
        }
    }

    /// Performs an action on files under `directory`. Any other action does nothing.
    pub fn change_files(&self, directory: &Path) -> io::Result<()> {
        let create_parents = |path: &str| {
            let path = directory.join(path);
            fs::create_dir_all(path.parent().unwrap_or(&path)).map(|()| path)
        };
        match self {
            Self::Write(content) => {
                let path = create_parents(&content.path)?;
                // An in-place write detects a snapshot object that is only a link. A read-only file must be removed first.
                if path.metadata().is_ok_and(|metadata| metadata.permissions().readonly()) {
                    fs::remove_file(&path)?;
                }
                fs::write(path, content.bytes())
            }
            Self::Append(content) => {
                let mut file = OpenOptions::new().create(true).append(true).open(create_parents(&content.path)?)?;
                file.write_all(&content.bytes())
            }
            Self::Allocate { path, bytes } => File::create(create_parents(path)?)?.set_len((*bytes).into()),
            Self::Mkdir { path } => fs::create_dir_all(directory.join(path)),
            Self::Remove { path } => remove_path(&create_parents(path)?),
            Self::Move { path, to } => fs::rename(directory.join(path), create_parents(to)?),
            Self::Copy { path, to } => fs::copy(directory.join(path), create_parents(to)?).map(drop),
            Self::Limit { .. } | Self::Wait { .. } | Self::Kill | Self::Restart { .. } => Ok(()),
        }
    }
}

fn remove_path(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        fs::remove_dir_all(path)?;
    } else if path.exists() {
        fs::remove_file(path)?;
    }
    // On FAT and on network shares, Windows keeps the name of a deleted file until its last handle is closed.
    if cfg!(windows) && path.exists() { Err(io::ErrorKind::ResourceBusy.into()) } else { Ok(()) }
}

fn from_hex<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    const_hex::decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}
