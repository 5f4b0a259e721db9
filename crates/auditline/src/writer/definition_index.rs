//! The latest state of each definition in `session/definitions.jsonl`.
//!
//! The file is the only truth: it is read again whenever another process has appended to it, rotated it or pruned it.
//! Whatever is not found in it is recorded again, so a failed read costs only redundant records.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use auditline_util::{FileStatus, sync_read_only_file};

use crate::Digest;
use crate::json::{Json, Text};
use crate::record::Field;
use crate::record::extra::Server;
use crate::record::session::{Definition, DefinitionKind};

/// Only this much of the end of the file is read, and the index is rebuilt after this much was appended.
const MAX_INDEXED_BYTES: u64 = 16 << 20;

/// The server's display name, the kind and the name.
type DefinitionKey = (Option<Text<'static>>, DefinitionKind, Text<'static>);

/// The digest, `is_redacted` and `is_removed`.
type DefinitionState = (Digest, Option<bool>, bool);

struct LatestDefinition {
    state: DefinitionState,
    /// The latest `hmac_sha256` of each key, among the consecutive records that have `state`.
    hmacs: HashMap<Text<'static>, Digest>,
    /// The reported name and the program. Several servers may share a display name.
    server_identity: [Option<Text<'static>>; 2],
}

#[derive(Default)]
pub(super) struct DefinitionIndex {
    latest: HashMap<DefinitionKey, LatestDefinition>,
    /// The state of the file that `latest` describes, or `None` if it must be read.
    status: Option<FileStatus>,
    appended_bytes: u64,
}

impl DefinitionIndex {
    /// If `is_durable`, also syncs the file, since a run may now refer to another process's record.
    pub(super) fn refresh(&mut self, path: &Path, is_durable: bool) {
        let current = FileStatus::from_path(path).ok().filter(|status| status.metadata.is_file());
        let get_version = |status: &FileStatus| (status.key, status.metadata.len(), status.metadata.modified().ok());
        if self.status.as_ref().zip(current.as_ref()).is_some_and(|(old, new)| get_version(old) == get_version(new)) {
            return;
        }
        *self = Self::default();
        let Some(current) = current else { return };
        let bytes = read_tail(path, current.metadata.len(), is_durable).unwrap_or_default();
        for line in bytes.split(|&byte| byte == b'\n').filter_map(|line| str::from_utf8(line).ok()) {
            if let Ok(line) = Json::parse(line.trim_start_matches('\u{feff}'))
                && let Ok(record) = Definition::decode(line.as_str())
            {
                self.insert(&record);
            }
        }
        self.status = Some(current);
    }

    pub(super) fn is_latest(&self, record: &Definition<'_>) -> bool {
        self.latest.get(&build_key(record)).is_some_and(|latest| {
            latest.state == get_state(record)
                && get_hmac(record).is_none_or(|(key_id, hmac)| latest.hmacs.get(&key_id) == Some(&hmac))
        })
    }

    /// The name and the digest of each item of `kind` that `server` has listed and not removed.
    pub(super) fn list_current(
        &self,
        server: &Server<'static>,
        kind: DefinitionKind,
    ) -> impl Iterator<Item = (&Text<'static>, Digest)> {
        let identity = get_server_identity(Some(server));
        self.latest.iter().filter_map(move |((server_name, item_kind, name), latest)| {
            let (sha256, _, is_removed) = latest.state;
            let is_same_server = server_name.as_ref() == server.display_name() && latest.server_identity == identity;
            (*item_kind == kind && is_same_server && !is_removed).then_some((name, sha256))
        })
    }

    fn insert(&mut self, record: &Definition<'_>) {
        let (key, state) = (build_key(record), get_state(record));
        let previous = self.latest.remove(&key).filter(|previous| previous.state == state);
        let mut hmacs = previous.map(|previous| previous.hmacs).unwrap_or_default();
        hmacs.extend(get_hmac(record));
        let server_identity = get_server_identity(record.server.as_ref());
        self.latest.insert(key, LatestDefinition { state, hmacs, server_identity });
    }

    /// Adds `record`, which this process has appended as `line_bytes` bytes since the last `refresh`.
    pub(super) fn insert_appended(&mut self, record: &Definition<'_>, path: &Path, line_bytes: usize) {
        self.insert(record);
        self.appended_bytes += line_bytes as u64;
        let previous = self.status.take();
        let has_only_this_line = |current: &FileStatus| {
            previous.as_ref().is_none_or(|previous| previous.key == current.key)
                && current.metadata.len() == previous.as_ref().map_or(0, |it| it.metadata.len()) + line_bytes as u64
        };
        self.status = FileStatus::from_path(path)
            .ok()
            .filter(has_only_this_line)
            .filter(|_| self.appended_bytes <= MAX_INDEXED_BYTES);
    }
}

fn build_key(record: &Definition<'_>) -> DefinitionKey {
    let server = record.server.as_ref().and_then(Server::display_name);
    (server.map(|name| name.clone().into_owned()), record.kind, record.name.clone().into_owned())
}

fn get_state(record: &Definition<'_>) -> DefinitionState {
    (record.sha256, record.is_redacted, record.is_removed == Some(true))
}

fn get_hmac(record: &Definition<'_>) -> Option<(Text<'static>, Digest)> {
    Some((record.hmac_key_id.clone()?.into_owned(), record.hmac_sha256?))
}

fn get_server_identity(server: Option<&Server<'_>>) -> [Option<Text<'static>>; 2] {
    let labels = server.map(|server| [server.name.clone(), server.program.clone()]).unwrap_or_default();
    labels.map(|label| label.map(Text::into_owned))
}

/// Reads the last `MAX_INDEXED_BYTES` before the offset `end`.
fn read_tail(path: &Path, end: u64, is_durable: bool) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    let start = file.seek(SeekFrom::Start(end.saturating_sub(MAX_INDEXED_BYTES)))?;
    (&file).take(end - start).read_to_end(&mut bytes)?;
    if is_durable {
        sync_read_only_file(&file)?;
    }
    Ok(bytes)
}
