//! Orders the records of each tool and prompt into its history.

use std::collections::BTreeMap;
use std::sync::Arc;

use auditline::json::{Json, Text};
use auditline::record::session::{Definition, DefinitionKind};
use auditline::{Digest, redact};
use foldhash::{HashMap, HashSet};

use super::definitions::{DefinitionHistory, DefinitionOrigin, DefinitionRemoval, DefinitionVersion};
use crate::location::Location;

/// The server, the kind and the name.
type HistoryKey = (Option<String>, DefinitionKind, String);

/// One line of the ledger.
struct HistoryRecord {
    version: DefinitionVersion,
    is_removed: bool,
    /// `None` if the record does not say.
    is_redacted: Option<bool>,
    /// The key's id, and the HMAC of the original text.
    hmac: Option<(String, Digest)>,
}

#[derive(Default)]
pub(super) struct HistoryBuilder {
    records: BTreeMap<HistoryKey, Vec<HistoryRecord>>,
    /// Each distinct source text, redacted. Many sessions list the same definition.
    texts: HashMap<Box<str>, Arc<Json<'static>>>,
}

impl HistoryBuilder {
    /// `to_output` decodes a text of `record`.
    pub fn add_record(
        &mut self,
        record: &Definition<'_>,
        location: Location<'static>,
        to_output: impl Fn(&Text<'_>) -> String,
    ) {
        let definition = record.definition.as_ref().map(|definition| {
            let redact_text = || Arc::new(redact::definition(definition).into_owned());
            Arc::clone(self.texts.entry(definition.as_str().into()).or_insert_with(redact_text))
        });
        let server = record.server.as_ref().and_then(|server| server.display_name()).map(&to_output);
        let (sha256, timestamp, session_id) = (record.sha256, record.timestamp, to_output(&record.session_id));
        let program = record.server.as_ref().and_then(|server| server.program.as_ref()).map(&to_output);
        let has_alias = record.server.iter().flat_map(|server| &server.alias).any(|alias| !alias.is_empty());
        let removals = Vec::new();
        self.records.entry((server, record.kind, to_output(&record.name))).or_default().push(HistoryRecord {
            version: DefinitionVersion {
                sha256,
                timestamp,
                session_id,
                program,
                has_alias,
                definition,
                location,
                removals,
            },
            is_removed: record.is_removed == Some(true),
            is_redacted: record.is_redacted,
            hmac: record.hmac_key_id.as_ref().map(|key_id| key_id.decode().into_owned()).zip(record.hmac_sha256),
        });
    }

    /// The histories, ordered by server, kind and name. Their origins are not yet assigned.
    pub fn finish(self) -> Vec<DefinitionHistory> {
        self.records.into_iter().filter_map(|(key, records)| build_history(key, records)).collect()
    }
}

/// Returns `None` if there are only removals, as after `prune` has erased the definition.
fn build_history((server, kind, name): HistoryKey, mut records: Vec<HistoryRecord>) -> Option<DefinitionHistory> {
    // Copies of two records with one time would otherwise alternate.
    let mut seen = HashSet::default();
    records.retain(|it| seen.insert((it.version.timestamp, it.version.sha256, it.is_removed, it.hmac.clone())));
    records.sort_by_key(|record| record.version.timestamp);

    let (mut versions, mut has_uncompared_parts) = (Vec::<DefinitionVersion>::new(), false);
    // What the records of the last version say of its redacted parts.
    let (mut is_last_redacted, mut last_hmacs) = (None::<bool>, HashMap::<String, Digest>::default());
    for HistoryRecord { version, is_removed, is_redacted, hmac } in records {
        let last_removal = versions.last_mut().and_then(|last| last.removals.last_mut());
        match (last_removal.filter(|removal| removal.relisted_at.is_none()), is_removed) {
            (Some(_), true) => continue,
            (Some(removal), false) => removal.relisted_at = Some(version.timestamp),
            (None, true) => {
                let DefinitionVersion { timestamp, session_id, location, .. } = version;
                if let Some(last) = versions.last_mut() {
                    last.removals.push(DefinitionRemoval { timestamp, session_id, location, relisted_at: None });
                }
                continue;
            }
            (None, false) => {}
        }
        let has_other_original = is_last_redacted.zip(is_redacted).is_some_and(|(last, current)| last != current)
            || hmac.as_ref().is_some_and(|(key_id, hmac)| last_hmacs.get(key_id).is_some_and(|last| last != hmac));
        match versions.last_mut().filter(|last| last.sha256 == version.sha256 && !has_other_original) {
            Some(last) => last.definition = last.definition.take().or(version.definition),
            None => {
                (is_last_redacted, last_hmacs) = Default::default();
                versions.push(version);
            }
        }
        is_last_redacted = is_last_redacted.or(is_redacted);
        last_hmacs.extend(hmac);
        has_uncompared_parts |= last_hmacs.len() > 1;
    }
    let (origin, server_first_seen_at) = (DefinitionOrigin::FirstListing, versions.first()?.timestamp);
    Some(DefinitionHistory { server, kind, name, versions, origin, server_first_seen_at, has_uncompared_parts })
}
