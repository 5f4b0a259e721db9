//! The old and the new text of each changed or added definition.

use auditline::json::{Json, Type};
use auditline::record::session::DefinitionKind;
use auditline_evidence::Filter;
use auditline_evidence::session::{
    DefinitionChange, DefinitionHistory, DefinitionRemoval, FieldChange, SessionLog, reveal_hidden_characters,
};
use auditline_util::truncate;

use super::index::RunIndex;
use super::sampling::{hash_stratum, interleave_strata};
use super::sanitizer::{TRUNCATION_MARKER, TextSanitizer};
use super::text::format_long_time;

const MAX_CHANGES: usize = 25;
const MAX_FIELDS: usize = 12;
/// A deeper value is treated as the arguments of a call are.
const MAX_DEPTH: usize = 16;
const MAX_CONTEXT_CHARS: usize = 300;
const MAX_DIFFERENCE_CHARS: usize = 4000;
/// The keys of a schema whose values describe a parameter, and so are not personal when the parameter is.
const DOCUMENTATION_KEYS: [&str; 4] = ["description", "title", "type", "format"];

pub(super) struct DefinitionsSection {
    /// The number of tools and prompts that have a recorded definition.
    pub definition_count: usize,
    /// The number of changes and removals that match the filter.
    pub change_count: usize,
    pub filtered_count: usize,
    /// The number of matching servers that were first seen in the period.
    pub new_server_count: usize,
    /// Whether `prune` has removed definitions, so that a change may appear as an addition.
    pub has_removals: bool,
    /// The latest is first.
    pub listed: Vec<ChangeRow>,
    /// The latest is first.
    pub removed: Vec<RemovalRow>,
}

pub(super) struct RemovalRow {
    pub kind: &'static str,
    pub name: String,
    pub server: Option<String>,
    pub time: String,
    pub relisting_time: Option<String>,
    pub session_id: String,
    pub location: String,
}

pub(super) struct ChangeRow {
    pub kind: &'static str,
    pub name: String,
    pub server: Option<String>,
    pub is_added: bool,
    /// The previous and the current name, if the server's reported name changed.
    pub reported_names: Option<(String, String)>,
    pub time: String,
    pub session_id: String,
    pub location: String,
    /// The number of selected runs that used the new definition.
    pub run_count: usize,
    pub fields: Vec<FieldRow>,
    pub omitted_fields: usize,
    /// Why `fields` may be empty.
    pub explanation: &'static str,
}

pub(super) struct FieldRow {
    pub name: String,
    /// The old and the new value. `None` if the field is absent.
    pub values: [Option<Excerpt>; 2],
    /// Whether the sanitized values are equal.
    pub is_difference_withheld: bool,
}

/// A text, split around the part that differs from its other version.
pub(super) struct Excerpt {
    pub prefix: String,
    pub difference: String,
    pub suffix: String,
}

impl DefinitionsSection {
    /// Returns `None` if `log` has no definition.
    pub(super) fn new(log: &SessionLog, index: &RunIndex<'_>, sanitizer: &mut TextSanitizer<'_>) -> Option<Self> {
        let mut changes = log.definition_changes();
        let total_count = changes.len() + list_removals(log, &Filter::default()).len();
        changes.retain(|change| change.matches_filter(index.catalog.filter()));
        let get_strata = |position: usize| {
            let history = changes[position].history;
            [hash_stratum(&history.server), hash_stratum(&history.name)]
        };
        let mut selected = interleave_strata(changes.len(), |_| 1, get_strata);
        selected.truncate(MAX_CHANGES);
        selected.sort_unstable();
        let removals = list_removals(log, index.catalog.filter());
        let removed =
            removals.iter().rev().take(MAX_CHANGES).map(|(history, it)| RemovalRow::new(history, it, sanitizer));
        let (removed, change_count) = (removed.collect(), changes.len() + removals.len());
        let listed = selected.into_iter().rev().map(|position| ChangeRow::new(&changes[position], index, sanitizer));
        (!log.definitions().is_empty()).then(|| Self {
            definition_count: log.definitions().len(),
            change_count,
            filtered_count: total_count - change_count,
            new_server_count: log.count_new_servers(index.catalog.filter()),
            has_removals: log.limits().removed_definitions > 0,
            listed: listed.collect(),
            removed,
        })
    }
}

/// The removals that match `filter`, in time order.
fn list_removals<'a>(log: &'a SessionLog, filter: &Filter) -> Vec<(&'a DefinitionHistory, &'a DefinitionRemoval)> {
    let mut removals = Vec::new();
    for history in log.definitions() {
        removals.extend(history.list_removals(filter).map(|(_, removal)| (history, removal)));
    }
    removals.sort_by_key(|(_, removal)| removal.timestamp);
    removals
}

fn format_kind(kind: DefinitionKind) -> &'static str {
    if kind == DefinitionKind::Tool { "Tool" } else { "Prompt" }
}

impl RemovalRow {
    fn new(history: &DefinitionHistory, removal: &DefinitionRemoval, sanitizer: &mut TextSanitizer<'_>) -> Self {
        Self {
            kind: format_kind(history.kind),
            name: sanitizer.sanitize_field("tool", &history.name),
            server: history.server.as_ref().map(|name| sanitizer.sanitize_field("server", name)),
            time: format_long_time(removal.timestamp),
            relisting_time: removal.relisted_at.map(format_long_time),
            session_id: sanitizer.sanitize_session_id(&removal.session_id),
            location: sanitizer.sanitize_name(&removal.location),
        }
    }
}

impl ChangeRow {
    fn new(change: &DefinitionChange<'_>, index: &RunIndex<'_>, sanitizer: &mut TextSanitizer<'_>) -> Self {
        let DefinitionChange { history, current, .. } = change;
        let mut fields = change.list_field_changes();
        fields.sort_by_key(|field| (field.pointer != "/description", !field.pointer.ends_with("/description")));
        let mut reveal_name = |name: &str| sanitizer.sanitize_field("server", reveal_hidden_characters(name));
        let reported_names = change
            .get_replaced_server_name()
            .map(|name| (reveal_name(name), reveal_name(history.server.as_deref().unwrap_or_default())));
        // After a change in a redacted part, the runs of both versions have one digest.
        let has_new_digest = change.previous.is_none_or(|previous| previous.sha256 != current.sha256);
        Self {
            is_added: change.previous.is_none(),
            reported_names,
            kind: format_kind(history.kind),
            name: sanitizer.sanitize_field("tool", &history.name),
            server: history.server.as_ref().map(|name| sanitizer.sanitize_field("server", name)),
            time: format_long_time(current.timestamp),
            session_id: sanitizer.sanitize_session_id(&current.session_id),
            location: sanitizer.sanitize_name(&current.location),
            run_count: index.definition_counts.get(&current.sha256).copied().filter(|_| has_new_digest).unwrap_or(0),
            fields: fields.iter().take(MAX_FIELDS).map(|field| FieldRow::new(field, sanitizer)).collect(),
            omitted_fields: fields.len().saturating_sub(MAX_FIELDS),
            explanation: change.explain_missing_fields(),
        }
    }
}

impl FieldRow {
    fn new(FieldChange { pointer, old, new }: &FieldChange, sanitizer: &mut TextSanitizer<'_>) -> Self {
        let keys = pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"));
        let mut keys: Vec<_> = keys.collect();
        let [old, new] = [old, new].map(|value| Some(format_value(value.as_ref()?, &mut keys, sanitizer)));
        let create_excerpt = |text: &Option<String>, other: &Option<String>| {
            Some(Excerpt::new(text.as_ref()?, other.as_deref().unwrap_or_default()))
        };
        Self {
            name: sanitizer.sanitize_name(keys.join(" › ")),
            values: [create_excerpt(&old, &new), create_excerpt(&new, &old)],
            is_difference_withheld: old == new,
        }
    }
}

/// Formats and sanitizes `value`, which is at the nested `keys` of its definition.
fn format_value(value: &Json<'_>, keys: &mut Vec<String>, sanitizer: &mut TextSanitizer<'_>) -> String {
    let is_container = matches!(value.kind(), Type::Object | Type::Array);
    let is_documentation = keys.last().is_some_and(|key| DOCUMENTATION_KEYS.contains(&&**key));
    let outer_keys = if is_documentation { &keys[keys.len() - 1..] } else { &keys[..] };
    if !is_container && let Some(key) = outer_keys.iter().find(|key| sanitizer.is_personal_key(key)) {
        return sanitizer.sanitize_field(key, value.as_text().map_or(value.to_string(), |text| text.to_string()));
    } else if is_container && keys.len() > MAX_DEPTH {
        return sanitizer.sanitize_json(value);
    }
    let mut format_child = |key: String, child: Json<'_>, sanitizer: &mut TextSanitizer<'_>| {
        keys.push(key);
        let text = format_value(&child, keys, sanitizer);
        keys.pop();
        if child.kind() == Type::String { format!("\"{text}\"") } else { text }
    };
    match value.kind() {
        Type::Object => {
            let members = value.members().map(|(key, child)| {
                format!("{}: {}", sanitizer.sanitize_name(&key), format_child(key.to_string(), child, sanitizer))
            });
            format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
        }
        Type::Array => {
            let items = value.items().map(|item| format_child(String::new(), item, sanitizer));
            format!("[{}]", items.collect::<Vec<_>>().join(", "))
        }
        _ => {
            let text = value.as_text().map_or(value.to_string(), |text| text.decode().into_owned());
            text.split('\n').map(|line| sanitizer.sanitize_documentation(line)).collect::<Vec<_>>().join("\n")
        }
    }
}

impl Excerpt {
    /// Splits `text` around the words that `other` has neither at its start nor at its end.
    fn new(text: &str, other: &str) -> Self {
        let (words, other_words) = (split_words(text), split_words(other));
        let is_equal = |(a, b): &(&&str, &&str)| a == b;
        let start = words.iter().zip(&other_words).take_while(is_equal).count();
        let suffix_pairs = words[start..].iter().rev().zip(other_words[start..].iter().rev());
        let end = words.len() - suffix_pairs.take_while(is_equal).count();
        let prefix = words[..start].concat();
        Self {
            prefix: match prefix.char_indices().nth_back(MAX_CONTEXT_CHARS) {
                Some((offset, _)) => format!("[cut] …{}", &prefix[offset..]),
                None => prefix,
            },
            difference: truncate(&words[start..end].concat(), MAX_DIFFERENCE_CHARS, TRUNCATION_MARKER).into_owned(),
            suffix: truncate(&words[end..].concat(), MAX_CONTEXT_CHARS, TRUNCATION_MARKER).into_owned(),
        }
    }
}

/// Splits `text` into runs of ASCII letters and digits, and single other characters.
fn split_words(text: &str) -> Vec<&str> {
    let is_joined = |a: &u8, b: &u8| (a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric()) || b & 0xc0 == 0x80;
    let chunks = text.as_bytes().chunk_by(is_joined);
    chunks.map(|word| str::from_utf8(word).expect("no chunk starts with a continuation byte")).collect()
}
