//! Finds the names in a filter that the evidence does not have, which are usually mistyped.

use std::collections::BTreeSet;
use std::fmt;

use auditline::redact;
use auditline_util::truncate;

use super::filter::Filter;
use crate::attribution::Attribute;
use crate::scan::Scan;

const MAX_SUGGESTIONS: usize = 8;
const MAX_NAME_CHARS: usize = 80;

/// A tool, actor, server, client or session of a filter that no run has. It displays as a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownName {
    /// What was searched for the name, such as `run`.
    record_noun: &'static str,
    noun: &'static str,
    name: String,
    /// The most similar names that runs have.
    suggestions: Vec<String>,
    known_count: usize,
}

impl UnknownName {
    /// Finds each of `names` that is not among `known`, whose items are an unredacted name and its redacted form.
    pub fn find_all<'a>(
        noun: &'static str,
        names: &[String],
        known: impl Iterator<Item = (&'a str, &'a str)> + Clone,
    ) -> impl Iterator<Item = Self> {
        names.iter().filter_map(move |name| {
            if known.clone().any(|(unredacted, _)| unredacted == name) {
                return None;
            }
            let name = truncate(&redact::text(name), MAX_NAME_CHARS, "…").into_owned();
            let distinct: BTreeSet<_> = known.clone().map(|(_, it)| truncate(it, MAX_NAME_CHARS, "…")).collect();
            let mut ranked = Vec::from_iter(distinct);
            let lowercase = name.to_lowercase();
            // Bits order as the similarities do, since none is negative.
            ranked.sort_by_cached_key(|it| !strsim::jaro_winkler(&lowercase, &it.to_lowercase()).to_bits());
            let suggestions = ranked.iter().take(MAX_SUGGESTIONS).map(ToString::to_string).collect();
            Some(Self { record_noun: "run", noun, name, suggestions, known_count: ranked.len() })
        })
    }

    /// Displays as "no `record_noun` has" instead of "no run has".
    pub fn with_record_noun(self, record_noun: &'static str) -> Self {
        Self { record_noun, ..self }
    }
}

impl fmt::Display for UnknownName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { record_noun, noun, name, suggestions, known_count } = self;
        write!(out, "no {record_noun} has the {noun} `{name}`; ")?;
        match known_count - suggestions.len() {
            _ if suggestions.is_empty() => write!(out, "the evidence records no {noun}"),
            0 => write!(out, "the evidence has {}", suggestions.join(", ")),
            rest => write!(out, "the evidence has {}, and {rest} more", suggestions.join(", ")),
        }
    }
}

impl Filter {
    /// The names in this filter that no line of `scan` has.
    pub fn find_unknown_names(&self, scan: &Scan<'_>) -> Vec<UnknownName> {
        let tools = scan.labels.iter().map(|label| (&*label.unredacted_tool, &*label.tool));
        let others = Attribute::ALL.into_iter().flat_map(|attribute| {
            let names = scan.names.iter().filter(move |name| name.attribute == attribute);
            let known = names.map(|name| (&*name.unredacted, name.redacted()));
            UnknownName::find_all(attribute.into(), self.list_names(attribute), known)
        });
        UnknownName::find_all("tool", &self.tools, tools).chain(others).collect()
    }
}
