//! Builds a record's `redactions` field, which says where something was removed and by which rule.

use std::fmt::Write;

use crate::json::{Json, Text, Token};
use crate::record::Source;
use crate::record::extra::Redaction;
use crate::redact::{self, Secret};

/// The keys that the log adds to a record.
pub(super) const KEYS: [&str; 2] = ["redactions", "omitted_redactions"];

const MAX_ENTRIES: usize = 100;
/// A longer pointer is replaced by that of an ancestor.
const MAX_POINTER_BYTES: usize = 256;
const MAX_PARAMETER_BYTES: usize = 512;

#[derive(Clone, PartialEq)]
struct Entry {
    pointer: String,
    rule: &'static str,
    /// Joined with `&`. As an array, `["token", "page"]` would have the form of a header and its secret value.
    parameters: String,
}

impl Entry {
    fn to_json(&self) -> Json<'static> {
        let parameters = (!self.parameters.is_empty()).then(|| Text::from(&*self.parameters));
        let mut object = String::new();
        Redaction::new(Text::from(&*self.pointer), self.rule.into()).with_parameters(parameters).write(&mut object);
        Json::from_valid(object)
    }

    /// Joining keys or names can give text that a rule matches. Such an entry loses detail until none does.
    fn to_json_without_secrets(&self) -> Json<'static> {
        let mut entry = self.clone();
        loop {
            let json = entry.to_json();
            if entry.pointer.is_empty() || redact::find(&json).is_empty() {
                return json;
            }
            if std::mem::take(&mut entry.parameters).is_empty() {
                entry.pointer.truncate(entry.pointer.rfind('/').unwrap_or(0));
            }
        }
    }
}

/// The removals from one record.
#[derive(Clone, Default)]
pub(super) struct RedactionLog {
    entries: Vec<Entry>,
    omitted_count: usize,
}

impl RedactionLog {
    /// `parameter_names` are those of a removed URL query.
    pub fn add_entry(&mut self, pointer: &str, rule: &'static str, parameter_names: &[&str]) {
        let mut pointer = pointer;
        if pointer.len() > MAX_POINTER_BYTES {
            pointer = &pointer[..memchr::memrchr(b'/', &pointer.as_bytes()[..=MAX_POINTER_BYTES]).unwrap_or(0)];
        }
        let mut parameters = String::new();
        for name in parameter_names {
            if parameters.len() + name.len() < MAX_PARAMETER_BYTES && !parameters.split('&').any(|it| it == *name) {
                parameters.extend([if parameters.is_empty() { "" } else { "&" }, name]);
            }
        }
        self.push(Entry { pointer: pointer.to_owned(), rule, parameters });
    }

    fn push(&mut self, entry: Entry) {
        match self.entries.contains(&entry) {
            true => {}
            false if self.entries.len() < MAX_ENTRIES => self.entries.push(entry),
            false => self.omitted_count += 1,
        }
    }

    /// Repeats the entries of the value at `original` for its copy at `copy`.
    pub fn copy_entries(&mut self, original: &str, copy: &str) {
        let entries: Vec<_> = self.entries.iter().filter(|entry| entry.pointer == original).cloned().collect();
        entries.into_iter().for_each(|entry| self.push(Entry { pointer: copy.to_owned(), ..entry }));
    }

    pub fn remove_entries(&mut self, pointer: &str) {
        self.entries.retain(|entry| entry.pointer != pointer);
    }

    /// Adds the log's fields to a record's unknown fields, unless it is empty.
    #[inline]
    pub fn write_fields(&self, source: &mut Source<'_>) {
        if self.entries.is_empty() {
            return;
        }
        let entries: Vec<_> = self.entries.iter().map(|entry| entry.to_json_without_secrets().to_string()).collect();
        source.set_unknown_member(&[], KEYS[0], Some(&Json::from_valid(format!("[{}]", entries.join(",")))));
        if self.omitted_count > 0 {
            source.set_unknown_member(&[], KEYS[1], Some(&Json::from_valid(self.omitted_count.to_string())));
        }
    }
}

/// Calls `visit` with each of `secrets` and the JSON Pointer of its value or member, prefixed with `base_pointer`.
///
/// `redacted` is `original` with `secrets` replaced. Pointers use its keys, so they resolve and hold no secret.
pub(super) fn visit_pointers(
    original: &Json<'_>,
    redacted: &Json<'_>,
    secrets: &[Secret],
    base_pointer: &str,
    mut visit: impl FnMut(&str, &Secret),
) {
    let (mut secrets, mut original_tokens) = (secrets.iter().peekable(), original.tokens());
    let mut pointer = base_pointer.to_owned();
    // For each open container: the length of its pointer and, for an array, the next index.
    let mut containers: Vec<(usize, Option<usize>)> = Vec::new();
    for (_, token) in redacted.tokens() {
        match (&token, containers.last_mut()) {
            (Token::EndObject | Token::EndArray, _) => drop(containers.pop()),
            (Token::Key(key), Some((length, _))) => {
                pointer.truncate(*length);
                pointer.extend(["/", &auditline_util::escape_pointer_segment(&key.decode())]);
            }
            (_, Some((length, Some(index)))) => {
                pointer.truncate(*length);
                write!(pointer, "/{index}").ok();
                *index += 1;
            }
            _ => {}
        }
        if matches!(token, Token::BeginObject | Token::BeginArray) {
            containers.push((pointer.len(), (token == Token::BeginArray).then_some(0)));
        }
        // A string may have replaced a whole container.
        let original_range = match token {
            Token::String(_) => original_tokens.skip_value(),
            _ => original_tokens.next().map(|(range, _)| range),
        };
        let end = original_range.map_or(usize::MAX, |range| range.end);
        while let Some(secret) = secrets.next_if(|secret| secret.range.start < end) {
            visit(&pointer, secret);
        }
        if secrets.peek().is_none() {
            break;
        }
    }
}
