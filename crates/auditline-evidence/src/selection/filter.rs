//! The criteria by which runs are selected.

use auditline::{Timestamp, redact};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::attribution::{Attribute, Attribution};
use crate::status::Status;

/// Which runs to include. The default includes all of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Filter {
    /// Runs that started at or after this time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// Runs that started before this time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// Runs of any of these tools. An empty list matches every tool.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    /// Runs with any of these outcomes. An empty list matches every outcome.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outcomes: Vec<Status>,
    /// Runs whose actor has any of these ids. An empty list matches every run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub actors: Vec<String>,
    /// Runs on any of these servers. An empty list matches every run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub servers: Vec<String>,
    /// Runs whose client has any of these names. An empty list matches every run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clients: Vec<String>,
    /// Runs of any of these sessions. An empty list matches every run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sessions: Vec<String>,
    /// Runs whose redacted records or snapshot contain this text, in any letter case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grep: Option<String>,
}

impl Filter {
    /// Describes the filter for a report. `None` if it matches every run.
    pub fn describe(&self) -> Option<String> {
        let outcomes: Vec<_> = self.outcomes.iter().map(|status| status.as_str()).collect();
        let describe_any = |noun: &str, values: String| (!values.is_empty()).then(|| format!("{noun} {values}"));
        let summary_parts = [
            self.since.map(|since| format!("since {since}")),
            self.until.map(|until| format!("before {until}")),
            describe_any("tool", self.tools.join(" or ")),
            describe_any("outcome", outcomes.join(" or ")),
        ];
        let name_parts = Attribute::ALL.map(|it| describe_any(it.into(), self.list_names(it).join(" or ")));
        let text_part = self.grep.as_ref().map(|text| format!("containing \"{text}\""));
        let parts = summary_parts.into_iter().chain(name_parts).flatten().chain(text_part);
        parts.reduce(|all, part| format!("{all}, {part}"))
    }

    /// The names that `attribute` may have. If there are none, it may have any.
    pub fn list_names(&self, attribute: Attribute) -> &[String] {
        match attribute {
            Attribute::Actor => &self.actors,
            Attribute::Server => &self.servers,
            Attribute::Client => &self.clients,
            Attribute::Session => &self.sessions,
        }
    }

    /// The names of the criteria that are set.
    pub fn list_criteria(&self) -> Vec<&'static str> {
        let Self { since, until, tools, outcomes, actors, servers, clients, sessions, grep } = self;
        let criteria = [
            ("since", since.is_some()),
            ("until", until.is_some()),
            ("tool", !tools.is_empty()),
            ("outcome", !outcomes.is_empty()),
            ("actor", !actors.is_empty()),
            ("server", !servers.is_empty()),
            ("client", !clients.is_empty()),
            ("session", !sessions.is_empty()),
            ("grep", grep.is_some()),
        ];
        criteria.into_iter().filter_map(|(name, is_set)| is_set.then_some(name)).collect()
    }

    /// The values that may name a person: the actors and the text of `grep`.
    pub fn list_personal_values(&mut self) -> impl Iterator<Item = &mut String> {
        self.actors.iter_mut().chain(&mut self.grep)
    }

    /// A copy for output, without a secret that was given as a value.
    pub fn redact_secrets(&self) -> Self {
        let mut filter = self.clone();
        let Self { tools, actors, servers, clients, sessions, grep, .. } = &mut filter;
        let values = [tools, actors, servers, clients, sessions].into_iter().flatten().chain(grep);
        values.for_each(|value| *value = redact::text(value).into_owned());
        filter
    }

    /// Whether an actor, server, client and session pass the criteria on those.
    pub fn matches_attribution(&self, attribution: &Attribution<'_>) -> bool {
        Attribute::ALL.into_iter().all(|attribute| {
            let names = self.list_names(attribute);
            names.is_empty() || names.iter().any(|name| attribution[attribute] == Some(name))
        })
    }

    /// Whether a run passes the criteria that need no record: its time, tool and outcome. A run with no `time` matches no period.
    pub fn matches_summary(&self, time: Option<Timestamp>, tool: &str, status: Status) -> bool {
        self.since.is_none_or(|since| time.is_some_and(|time| time >= since))
            && self.until.is_none_or(|until| time.is_some_and(|time| time < until))
            && (self.tools.is_empty() || self.tools.iter().any(|name| name == tool))
            && (self.outcomes.is_empty() || self.outcomes.contains(&status))
    }
}
