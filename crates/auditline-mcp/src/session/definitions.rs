//! The digests that a server last listed, and the definitions that are not yet compared with the ledger.

use std::collections::VecDeque;
use std::time::Instant;

use auditline::json::{Json, Text, Type};
use auditline::record::extra::Server;
use auditline::record::session::DefinitionKind;
use auditline::writer::{PendingSync, PreparedDefinition, SessionId};
use auditline::{Digest, WriteError, Writer};

use super::definition_key::DefinitionKey;
use super::listings::{ItemSet, ListingTracker, MAX_DEFINITIONS, identify_item};
use crate::bounded_map::{BoundedMap, Fingerprint};
use crate::message::get_members;
use crate::options::RecordOptions;
use crate::protocol::get_list_key;
use crate::tracker::DefinitionList;

/// The limit on the definitions that wait while the ledger cannot be written.
const MAX_QUEUED_BYTES: usize = 16 << 20;

/// By kind and name: the fingerprint of the server's reported name, if it had one, and the digest.
#[derive(Default)]
pub(super) struct DefinitionTable(BoundedMap<Fingerprint, (Option<Fingerprint>, Digest), MAX_DEFINITIONS>);

impl DefinitionTable {
    /// One process may host several servers, so the digest of another server's definition is not returned.
    pub fn find_digest(
        &mut self,
        kind: DefinitionKind,
        name: &Text<'_>,
        server: Option<&Server<'_>>,
    ) -> Option<Digest> {
        let &mut (listing_server, digest) = self.0.get_mut(identify_item(kind, name))?;
        listing_server
            .zip(identify_server(server))
            .is_none_or(|(listing, calling)| listing == calling)
            .then_some(digest)
    }
}

fn identify_server(server: Option<&Server<'_>>) -> Option<Fingerprint> {
    server?.name.as_ref().map(Fingerprint::new)
}

/// It is empty unless a write has failed. No run starts until it is empty again.
pub(super) struct DefinitionQueue {
    definitions: VecDeque<PreparedDefinition>,
    byte_count: usize,
    /// The records that are written and not yet synced.
    unsynced: Vec<PendingSync>,
    is_sync_enabled: bool,
    key: DefinitionKey,
    listings: ListingTracker,
}

pub(super) struct ListOutcome {
    /// The number of records that were written.
    pub result: Result<usize, WriteError>,
    /// Which limit left a definition unrecorded.
    pub warning: Option<String>,
}

impl DefinitionQueue {
    pub fn new(options: &RecordOptions) -> Self {
        Self {
            definitions: VecDeque::new(),
            byte_count: 0,
            unsynced: Vec::new(),
            is_sync_enabled: options.sync_enabled,
            key: DefinitionKey::new(options),
            listings: ListingTracker::default(),
        }
    }

    /// Writes the changed and the removed definitions of `list`, and updates `tables`. A definition that exceeds a limit
    /// is removed from them, so that no run refers to an outdated one. `previous_items` is the connection's last complete
    /// list of this kind.
    pub fn record_list(
        &mut self,
        writer: &Writer,
        session_id: SessionId,
        list: &DefinitionList<'_>,
        tables: &mut [&mut DefinitionTable],
        previous_items: &mut ItemSet,
    ) -> ListOutcome {
        let format_warning = |cause: &str| Some(format!("not all {} are recorded: {cause}", get_list_key(list.kind)));
        let Some(items) = &list.items else {
            tables.iter_mut().for_each(|table| **table = DefinitionTable::default());
            return ListOutcome { result: Ok(0), warning: format_warning("their list exceeds the size limit") };
        };
        let (mut result, mut warning, mut page_items) = (Ok(0), None, ItemSet::default());
        for (index, item) in items.items().enumerate() {
            let [Some(name)] = get_members(&item, ["name"]).map(|name| name.and_then(Json::into_text)) else {
                continue;
            };
            let definition = if index >= MAX_DEFINITIONS {
                warning = warning.or_else(|| format_warning(&format!("one page lists more than {MAX_DEFINITIONS}")));
                None
            } else if self.byte_count > MAX_QUEUED_BYTES {
                warning = warning.or_else(|| format_warning("too many wait for their ledger to become writable"));
                None
            } else {
                let definition = writer.prepare_definition(session_id, list.server, list.kind, &item);
                definition.map(|definition| definition.with_hmac(|digest| self.key.compute_hmac(digest)))
            };
            let key = identify_item(list.kind, &name);
            for table in &mut *tables {
                match &definition {
                    Some(definition) => table.0.insert(key, (identify_server(list.server), definition.sha256())),
                    None => drop(table.0.remove(key)),
                }
            }
            page_items.extend(definition.as_ref().map(|definition| identify_item(list.kind, definition.name())));
            self.enqueue(definition);
            result = result.and_then(|record_count| Ok(record_count + self.append_queued(writer)?));
        }
        let now = Instant::now();
        if warning.is_none()
            && items.kind() == Type::Array
            && let Some(all_items) = self.listings.add_page(list, page_items, now)
        {
            // A program such as `npx` does not identify a server.
            if let Some(server) = list.server.filter(|server| server.alias.is_some() || server.name.is_some()) {
                let removals = writer.prepare_removals(session_id, server, list.kind, |name| {
                    self.listings.is_removed(identify_item(list.kind, name), &all_items, previous_items, now)
                });
                self.enqueue(removals);
            }
            *previous_items = all_items;
        }
        ListOutcome { result: result.and_then(|record_count| Ok(record_count + self.write_all(writer)?)), warning }
    }

    /// Writes and syncs the queued definitions that have changed, and returns their number.
    pub fn write_all(&mut self, writer: &Writer) -> Result<usize, WriteError> {
        let record_count = self.append_queued(writer)?;
        self.unsynced.drain(..).try_for_each(PendingSync::wait).map(|()| record_count)
    }

    fn enqueue(&mut self, definitions: impl IntoIterator<Item = PreparedDefinition>) {
        for definition in definitions {
            self.byte_count += definition.size_bytes();
            self.definitions.push_back(definition);
        }
    }

    fn append_queued(&mut self, writer: &Writer) -> Result<usize, WriteError> {
        let mut record_count = 0;
        while let Some(definition) = self.definitions.front() {
            let pending = writer.record_definition(definition)?;
            record_count += usize::from(pending.is_some());
            self.unsynced.extend(pending.filter(|_| self.is_sync_enabled));
            self.byte_count -= definition.size_bytes();
            self.definitions.pop_front();
        }
        Ok(record_count)
    }
}
