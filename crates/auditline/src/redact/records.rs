//! Redacts records that were written with secrets in plaintext.

use super::duplicate_keys::number_duplicate_keys;
use super::known_secrets::{KnownSecrets, MatchScope};
use super::remove;
use super::rules::Rules;
use super::search::find;
use super::secret::{SecretKind, merge_overlapping, replace};
use crate::Record;
use crate::json::{Json, Type, offset_in};
use crate::record::session::is_session_id;

/// Fields with a fixed syntax, in which a match with a known secret is a coincidence.
const FIXED_SYNTAX_KEYS: &str = "run_id event timestamp created_at decision security_event_id security_event_ids sha256 \
    sha256_prefix source_sha256 definition_sha256 trace_id span_id parent_span_id";

/// Redacts the records of one run, including repetitions of a secret in another record, such as an error message that
/// quotes an argument. `get_record` returns the record of an item.
///
/// Reads the source line of each record, so call it before editing any field.
///
/// ```
/// use auditline::record::{Kind, Record};
///
/// let line = r#"{"schema_version":1,"timestamp":"2026-08-30T08:30:15Z","step":"login as hunter2!","event":"started","attributes":{"pwd":"hunter2!"}}"#;
/// let mut records = [Record::parse(line, Kind::Checkpoint)?];
/// auditline::redact::records(&mut records, |record| record);
/// assert_eq!(records[0].to_line(), line.replace("hunter2!", "[REDACTED]"));
/// # Ok::<(), auditline::read::NotARecord>(())
/// ```
pub fn records<'a, T>(items: &mut [T], get_record: impl Fn(&mut T) -> &mut Record<'a>) {
    if items.iter_mut().all(|item| find(&get_record(item).source().as_json()).is_empty()) {
        return;
    }
    let (rules, mut collector) = (Rules::default(), KnownSecrets::create_collector());
    for item in items.iter_mut() {
        let line = get_record(item).source().as_json();
        collector.add_secrets(&rules, &line, &find(&line));
    }
    let mut known_secrets = KnownSecrets::from_call(collector);
    for item in items.iter_mut() {
        if let record @ Record::Started(_) = &*get_record(item)
            && let Record::Started(redacted) = redact_record(record, &known_secrets)
        {
            known_secrets.exclude_recorded_values(&redacted.input);
        }
    }
    for record in items.iter_mut().map(get_record) {
        *record = redact_record(record, &known_secrets);
    }
}

fn redact_record(record: &Record<'_>, known_secrets: &KnownSecrets) -> Record<'static> {
    let parse = |line: &str| Record::parse(line, record.kind()).ok().map(Record::into_owned);
    let line = record.source().as_json();
    // If a coincidental match in a digest or a span's run id invalidates the record, retry without those fields.
    let has_same_run_id = |redacted: &Record<'_>| redacted.run_id() == record.run_id();
    [&[][..], &["artifacts", "attributes"]]
        .into_iter()
        .find_map(|skipped_keys| parse(&redact_line(&line, known_secrets, skipped_keys)).filter(has_same_run_id))
        .expect("redaction changes only free-form values")
}

/// Known secrets are not removed from the fields in `skipped_keys`.
fn redact_line(line: &Json<'_>, known_secrets: &KnownSecrets, skipped_keys: &[&str]) -> String {
    let mut secrets = find(line);
    let mut repetitions = Vec::new();
    let mut search = |value: &Json<'_>, scope| {
        let mut found = Vec::new();
        known_secrets.find_in_json(value, scope, &mut found);
        let offset = offset_in(line.as_str(), value.as_str());
        repetitions.extend(found.into_iter().map(|secret| secret.shift(offset, SecretKind::Suspected)));
    };
    for (key, value) in line.members() {
        match &*key.decode() {
            key if FIXED_SYNTAX_KEYS.split_ascii_whitespace().any(|it| it == key) || skipped_keys.contains(&key) => {}
            // Another writer may use this key for a credential.
            "session_id" if value.as_text().is_some_and(|id| is_session_id(id.escaped())) => {}
            "tool" | "source_reference" | "actor" => search(&value, MatchScope::Action),
            "input" | "client" | "context" => search(&value, MatchScope::Argument),
            "error" | "response" if value.kind() == Type::Object => {
                for (key, member) in value.members() {
                    let is_text = key != "type" && key != "parts";
                    search(&member, if is_text { MatchScope::Any } else { MatchScope::Field });
                    let contents = member.items().filter(|_| key == "parts");
                    contents.for_each(|part| part.get("content").iter().for_each(|it| search(it, MatchScope::Any)));
                }
            }
            "error" | "invocation" => search(&value, MatchScope::Any),
            _ => search(&value, MatchScope::Field),
        }
    }
    secrets.append(&mut repetitions);
    let replaced = Json::from_valid(replace(line.as_str(), &merge_overlapping(secrets)));
    remove::json(&number_duplicate_keys(replaced)).map_members(|_, value| value)
}
