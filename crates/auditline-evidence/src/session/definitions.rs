//! The history of each tool and prompt, and its changes.

use std::sync::Arc;

use auditline::json::Json;
use auditline::record::session::DefinitionKind;
use auditline::{Digest, Timestamp};

use super::comparison::{FieldChange, compare_definitions};
use crate::location::Location;
use crate::selection::Filter;

/// The definitions that one server listed for one tool or prompt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DefinitionHistory {
    /// The operator's name for the server, or else the name that it reported, or else its program.
    pub server: Option<String>,
    pub kind: DefinitionKind,
    pub name: String,
    /// In time order, and not empty. Each differs from the one before it, in its digest or in a redacted part.
    pub versions: Vec<DefinitionVersion>,
    pub origin: DefinitionOrigin,
    /// The time of the server's first definition record.
    pub server_first_seen_at: Timestamp,
    /// Whether a version has a redacted part that was recorded under several keys, and so may have changed.
    pub has_uncompared_parts: bool,
}

/// How the first version of a [`DefinitionHistory`] appeared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DefinitionOrigin {
    /// In its server's first listing. It is no change.
    FirstListing,
    /// In that listing, as the same program had listed it under another reported name. It is no change.
    Repetition,
    /// After its server's first listing.
    Addition,
    /// In the first listing of a program that had reported the name `server`, and had listed `previous` or no such item.
    Rename { server: Option<String>, previous: Option<Box<DefinitionVersion>> },
}

/// A definition, as it was first listed after a different one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DefinitionVersion {
    pub sha256: Digest,
    pub timestamp: Timestamp,
    pub session_id: String,
    /// The file name of the server's program.
    pub program: Option<String>,
    /// Whether the operator named the server, so that the server cannot change its name.
    pub has_alias: bool,
    /// Redacted. `None` if the record has only the digest.
    pub definition: Option<Arc<Json<'static>>>,
    pub location: Location<'static>,
    /// In time order.
    pub removals: Vec<DefinitionRemoval>,
}

/// A period in which the server did not list a tool or prompt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DefinitionRemoval {
    pub timestamp: Timestamp,
    pub session_id: String,
    pub location: Location<'static>,
    /// When the server listed it again, changed or not.
    pub relisted_at: Option<Timestamp>,
}

/// A version and the one that it replaces. The time and the session of the change are those of `current`.
#[derive(Clone, Copy, Debug)]
pub struct DefinitionChange<'a> {
    pub history: &'a DefinitionHistory,
    /// `None` if the tool or prompt was added.
    pub previous: Option<&'a DefinitionVersion>,
    /// The server's name before the change. It differs from that of `history` if the reported name changed.
    pub previous_server: Option<&'a str>,
    pub current: &'a DefinitionVersion,
}

impl DefinitionHistory {
    pub fn list_changes(&self) -> impl Iterator<Item = DefinitionChange<'_>> {
        let first = match &self.origin {
            DefinitionOrigin::FirstListing | DefinitionOrigin::Repetition => None,
            DefinitionOrigin::Addition => Some((&self.server, None, &self.versions[0])),
            DefinitionOrigin::Rename { server, previous } => Some((server, previous.as_deref(), &self.versions[0])),
        };
        let later = self.versions.array_windows().map(|[previous, current]| (&self.server, Some(previous), current));
        first.into_iter().chain(later).map(|(server, previous, current)| DefinitionChange {
            history: self,
            previous,
            previous_server: server.as_deref(),
            current,
        })
    }

    /// The removals that match `filter`, each with the version that was removed.
    pub fn list_removals(&self, filter: &Filter) -> impl Iterator<Item = (&DefinitionVersion, &DefinitionRemoval)> {
        let removals = self.versions.iter().flat_map(|version| version.removals.iter().map(move |it| (version, it)));
        removals.filter(move |(_, removal)| is_in_period(removal.timestamp, filter) && self.matches_names(filter))
    }

    /// Whether it was removed before the period of `filter`, and not listed again within it.
    pub fn is_removed_throughout(&self, filter: &Filter) -> bool {
        self.versions.iter().flat_map(|version| &version.removals).any(|removal| {
            filter.since.is_some_and(|since| removal.timestamp < since)
                && removal.relisted_at.is_none_or(|time| filter.until.is_some_and(|until| time >= until))
        })
    }

    /// Whether it matches the tools and the servers of `filter`. A renamed server matches by either name.
    pub fn matches_names(&self, filter: &Filter) -> bool {
        let is_selected = |server: &Option<String>| server.as_ref().is_some_and(|name| filter.servers.contains(name));
        (filter.tools.is_empty() || filter.tools.contains(&self.name))
            && (filter.servers.is_empty()
                || is_selected(&self.server)
                || matches!(&self.origin, DefinitionOrigin::Rename { server, .. } if is_selected(server)))
    }
}

pub(super) fn is_in_period(time: Timestamp, filter: &Filter) -> bool {
    filter.since.is_none_or(|since| time >= since) && filter.until.is_none_or(|until| time < until)
}

impl DefinitionChange<'_> {
    /// A change concerns every later caller, so only the period, the servers and the tools of `filter` select it.
    pub fn matches_filter(&self, filter: &Filter) -> bool {
        is_in_period(self.current.timestamp, filter) && self.history.matches_names(filter)
    }

    /// The server's previous name, if the reported name changed. It is empty if the server had none.
    pub fn get_replaced_server_name(&self) -> Option<&str> {
        (self.previous_server != self.history.server.as_deref()).then(|| self.previous_server.unwrap_or_default())
    }

    /// The fields that differ, or all fields of an added definition. If there are none,
    /// [`explain_missing_fields`](Self::explain_missing_fields) says why.
    pub fn list_field_changes(&self) -> Vec<FieldChange> {
        let empty = Json::parse("{}").expect("`{}` is valid JSON");
        let old = self.previous.map_or(Some(&empty), |previous| previous.definition.as_deref());
        old.zip(self.current.definition.as_ref()).map(|(old, new)| compare_definitions(old, new)).unwrap_or_default()
    }

    /// Why there may be no field to show, as a clause.
    pub fn explain_missing_fields(&self) -> &'static str {
        match self.previous.map(|previous| previous.definition.is_some() && self.current.definition.is_some()) {
            Some(true) => "the recorded texts are equal, so the change is in a part that was redacted",
            Some(false) => "the digests differ, and the text of one version was not recorded",
            None => "its text was not recorded",
        }
    }
}
