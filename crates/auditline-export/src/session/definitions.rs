//! Lists the changes of definitions, with the number of runs that used each version.

use std::sync::Arc;

use auditline::json::Json;
use auditline::record::session::DefinitionKind;
use auditline::{Digest, Timestamp};
use auditline_evidence::selection::UnknownName;
use auditline_evidence::session::{
    DefinitionChange, DefinitionHistory, DefinitionReferences, DefinitionVersion, FieldChange, SessionLimits,
};
use auditline_evidence::{Catalog, Error, Evidence, Filter, Limits, Location};
use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::input::SessionInput;

/// The changes in the definitions of tools and prompts.
#[derive(Debug, Serialize, JsonSchema)]
pub struct DefinitionListing {
    /// The version of this format: 1.
    pub format_version: u32,
    /// The filter. Its period selects changes by their time, and its tools select prompts too.
    pub filter: Filter,
    /// The matching changes and additions, in time order.
    pub changes: Vec<ListedChange>,
    /// The matching tools and prompts that a server stopped listing, in time order.
    pub removals: Vec<ListedRemoval>,
    /// The number of matching tools and prompts that have no change or removal in the period.
    pub unchanged: u64,
    /// The number of matching servers that were first seen in the period. A server's first listing is no change.
    pub new_servers: u64,
    /// With `--all`, each matching tool and prompt, ordered by server, kind and name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub definitions: Option<Vec<ListedDefinition>>,
    /// The number of matching runs that name no recorded definition, as when the client did not list the tools.
    pub runs_without_definition: u64,
    /// What was read of the runs, and what was unusable.
    pub limits: Limits,
    /// The same for `session/`.
    pub session_limits: SessionLimits,
    /// The names in the filter that the evidence does not have.
    #[serde(skip)]
    pub unknown_names: Vec<UnknownName>,
}

/// A definition that differs from the one that its server listed before, or that its server added.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ListedChange {
    /// The server that listed it.
    pub server: Option<String>,
    /// Whether it is a tool or a prompt.
    pub kind: DefinitionKind,
    /// The name of the tool or prompt.
    pub name: String,
    /// The name that the same program reported before. Absent unless it differs from `server`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_server: Option<String>,
    /// The version before the change. Null if the tool or prompt was added.
    pub previous: Option<ListedVersion>,
    /// The version after it, with the time and the session of the change.
    pub current: ListedVersion,
    /// The values that differ, or all fields of an added definition.
    pub fields: Vec<FieldChange>,
    /// Why `fields` is empty. Absent if it is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<&'static str>,
}

/// A tool or prompt that a complete list of its server lacked.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ListedRemoval {
    /// The server that had listed it.
    pub server: Option<String>,
    /// Whether it is a tool or a prompt.
    pub kind: DefinitionKind,
    /// The name of the tool or prompt.
    pub name: String,
    /// The time of that list.
    pub removed_at: Timestamp,
    /// The session that got the list.
    pub session_id: String,
    /// When the server listed it again. Null if it has not.
    pub relisted_at: Option<Timestamp>,
    /// Its last version.
    pub previous: ListedVersion,
    /// The record of the removal.
    pub location: Location<'static>,
}

/// One tool or prompt of one server.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ListedDefinition {
    /// The server that listed it.
    pub server: Option<String>,
    /// Whether it is a tool or a prompt.
    pub kind: DefinitionKind,
    /// The name of the tool or prompt.
    pub name: String,
    /// The versions that were current in the period, in time order.
    pub versions: Vec<ListedVersion>,
}

/// One version of a definition.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ListedVersion {
    /// The digest, which its runs have in `definition_sha256`.
    pub sha256: Digest,
    /// When the server began to list it.
    pub listed_at: Timestamp,
    /// The session in which it did.
    pub session_id: String,
    /// The number of the server's runs that have this digest, at any time.
    pub runs: u64,
    /// The redacted definition. Null if only its digest was recorded.
    pub definition: Option<Json<'static>>,
    /// Its record.
    pub location: Location<'static>,
}

impl DefinitionListing {
    /// `filter` may have a period, servers and tools. `lists_all` fills [`definitions`](Self::definitions).
    pub fn read(evidence: &Evidence, filter: &Filter, lists_all: bool) -> Result<Self, Error> {
        let SessionInput { log, runs, limits } = SessionInput::read(evidence, DefinitionReferences::default())?;
        let filter = filter.redact_secrets();
        let mut counts = RunCounts::new(log.definitions());
        runs.iter().for_each(|(catalog, references)| counts.add_runs(catalog, references, &filter));

        let is_before_end = |version: &&DefinitionVersion| filter.until.is_none_or(|until| version.timestamp < until);
        let is_before_start = |version: &DefinitionVersion| filter.since.is_some_and(|since| version.timestamp < since);
        let is_match = |history: &&DefinitionHistory| {
            history.matches_names(&filter)
                && !history.is_removed_throughout(&filter)
                && history.versions.first().is_some_and(|first| is_before_end(&first))
        };
        let histories = log.definitions().iter().filter(is_match);
        let changes = log.definition_changes().into_iter().filter(|change| change.matches_filter(&filter));
        let mut removals: Vec<_> =
            histories.clone().flat_map(|history| counts.list_removals(history, &filter)).collect();
        removals.sort_by_key(|removal| removal.removed_at);
        let list_definition = |history: &DefinitionHistory| {
            let first_index = history.versions.partition_point(is_before_start).saturating_sub(1);
            let versions = history.versions[first_index..].iter().take_while(is_before_end);
            let versions = versions.map(|version| counts.list_version(history.server.as_deref(), version)).collect();
            ListedDefinition {
                server: history.server.clone(),
                kind: history.kind,
                name: history.name.clone(),
                versions,
            }
        };

        let (all_runs, all_histories) = (runs.iter().map(|(catalog, _)| catalog), log.definitions().iter());
        let all_runs = all_runs.flat_map(|catalog| {
            catalog.runs().iter().map(move |run| (catalog.tool(run), catalog.attribution(run).server))
        });
        let known = all_histories.map(|history| (history.name.as_str(), history.server.as_deref())).chain(all_runs);
        let unknown_tools = UnknownName::find_all("tool", &filter.tools, known.clone().map(|(tool, _)| (tool, tool)));
        let servers = known.filter_map(|(_, server)| server.zip(server));
        let unknown_names = unknown_tools.chain(UnknownName::find_all("server", &filter.servers, servers));
        Ok(Self {
            format_version: 1,
            changes: changes.map(|change| counts.list_change(&change)).collect(),
            removals,
            unchanged: histories
                .clone()
                .filter(|it| !it.list_changes().any(|change| change.matches_filter(&filter)))
                .filter(|it| it.list_removals(&filter).next().is_none())
                .count() as u64,
            new_servers: log.count_new_servers(&filter) as u64,
            definitions: lists_all.then(|| histories.map(list_definition).collect()),
            runs_without_definition: counts.runs_without_definition,
            unknown_names: unknown_names.map(|name| name.with_record_noun("definition")).collect(),
            filter: filter.clone(),
            limits,
            session_limits: log.limits().clone(),
        })
    }
}

struct RunCounts<'a> {
    /// By digest, and then by each server that listed it.
    by_digest: HashMap<Digest, HashMap<Option<&'a str>, u64>>,
    runs_without_definition: u64,
}

impl<'a> RunCounts<'a> {
    fn new(histories: &'a [DefinitionHistory]) -> Self {
        let mut by_digest = HashMap::<_, HashMap<_, _>>::default();
        for (history, version) in histories.iter().flat_map(|it| it.versions.iter().map(move |version| (it, version))) {
            by_digest.entry(version.sha256).or_default().insert(history.server.as_deref(), 0);
        }
        Self { by_digest, runs_without_definition: 0 }
    }

    fn add_runs(&mut self, catalog: &'a Catalog<'_>, references: &DefinitionReferences, filter: &Filter) {
        for run in catalog.runs() {
            let attribution = catalog.attribution(run);
            let servers = references.find_digest(run.id).and_then(|digest| self.by_digest.get_mut(&digest));
            // A server may report its name in one reply and not in another.
            let count = servers.and_then(|servers| match servers.len() {
                1 => servers.values_mut().next(),
                _ => servers.get_mut(&attribution.server),
            });
            match count {
                Some(count) => *count += 1,
                None => {
                    let is_match = filter.matches_summary(Some(run.time), catalog.tool(run), run.status);
                    self.runs_without_definition += u64::from(is_match && filter.matches_attribution(&attribution));
                }
            }
        }
    }

    fn list_version(&self, server: Option<&'a str>, version: &DefinitionVersion) -> ListedVersion {
        let DefinitionVersion { sha256, timestamp: listed_at, session_id, definition, location, .. } = version.clone();
        let runs = self.by_digest[&sha256][&server];
        ListedVersion {
            sha256,
            listed_at,
            session_id,
            runs,
            definition: definition.map(Arc::unwrap_or_clone),
            location,
        }
    }

    fn list_removals(&self, history: &'a DefinitionHistory, filter: &Filter) -> Vec<ListedRemoval> {
        let removals = history.list_removals(filter).map(|(version, removal)| ListedRemoval {
            server: history.server.clone(),
            kind: history.kind,
            name: history.name.clone(),
            removed_at: removal.timestamp,
            session_id: removal.session_id.clone(),
            relisted_at: removal.relisted_at,
            previous: self.list_version(history.server.as_deref(), version),
            location: removal.location.clone(),
        });
        removals.collect()
    }

    fn list_change(&self, change: &DefinitionChange<'a>) -> ListedChange {
        let (history, fields) = (change.history, change.list_field_changes());
        ListedChange {
            server: history.server.clone(),
            kind: history.kind,
            name: history.name.clone(),
            previous_server: change.get_replaced_server_name().map(str::to_owned),
            previous: change.previous.map(|previous| self.list_version(change.previous_server, previous)),
            current: self.list_version(history.server.as_deref(), change.current),
            note: fields.is_empty().then(|| change.explain_missing_fields()),
            fields,
        }
    }
}
