//! Searches the content of JSON for a text.

use std::borrow::Cow;

use auditline::json::{Json, Text, Token};
use auditline::redact::scan::parse_embedded_json;
use encoding_rs::Encoding;
use memchr::memmem;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::bytes::{NoExpand, Regex, RegexBuilder};
use unicode_normalization::UnicodeNormalization;

use super::encodings::{list_decodings, list_legacy_encodings};

/// The fields whose values a writer generates. They match only whole, since a part of an id, a time or a digest
/// equals a short text by chance.
const GENERATED_KEYS: &str = "schema_version run_id event timestamp created_at duration_ms security_event_id \
    security_event_ids sha256 sha256_prefix source_sha256 size_bytes snapshot_path trace_id span_id parent_span_id \
    process_id start_time_unix_nano end_time_unix_nano request_id interaction_id session_id \
    definition_sha256";
/// Such fields of nested objects.
const GENERATED_NESTED_KEYS: [&str; 5] =
    ["snapshot_path", "snapshot_sha256", "session_hash", "statamcp.run_id", "statamcp.source_ref"];

/// The fields of a session record whose values the recorder chooses.
const RECORDER_KEYS: &str = "reason transport kind recorder_version exit_code";
/// The keys that MCP, JSON Schema and the recorder define within a session record.
const VOCABULARY_KEYS: &str = "name title description version program alias id type role verified endpoint peer_address \
    inputSchema outputSchema annotations readOnlyHint destructiveHint idempotentHint openWorldHint execution taskSupport \
    arguments icons _meta $schema $defs $ref properties additionalProperties required items enum const default format \
    pattern minimum maximum minLength maxLength minItems maxItems anyOf oneOf allOf";

const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

/// Whether a search sees the secrets that a writer left in the evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecretHandling {
    /// Output must not reveal whether a guess of a secret is right.
    Redacted,
    Searched,
}

/// Finds a literal text in any letter case, composed or decomposed, or percent-encoded.
#[derive(Debug)]
pub struct TextMatcher {
    pattern: Regex,
    /// Matches the longest part of the text that JSON can escape only with `\u`.
    prefilter: Regex,
    unicode_escape: memmem::Finder<'static>,
    legacy_encodings: Vec<&'static Encoding>,
}

impl TextMatcher {
    pub fn new(text: &str) -> Self {
        let mut spellings = vec![
            text.to_owned(),
            text.nfc().collect(),
            text.nfd().collect(),
            utf8_percent_encode(text, URL_ESCAPED).collect(),
        ];
        spellings.sort_unstable();
        spellings.dedup();
        let is_escapable = |character: char| character.is_control() || "\"\\/".contains(character);
        let longest_parts = spellings.iter().filter_map(|it| it.split(is_escapable).max_by_key(|part| part.len()));
        Self {
            pattern: compile_literals(spellings.iter().map(String::as_str)),
            prefilter: compile_literals(longest_parts),
            unicode_escape: memmem::Finder::new(r"\u"),
            legacy_encodings: list_legacy_encodings(&text.nfc().collect::<String>()),
        }
    }

    pub fn is_in_text(&self, text: &[u8]) -> bool {
        self.pattern.is_match(text)
    }

    /// Whether `bytes` contain the text in UTF-8, in UTF-16, or in a legacy encoding such as Latin-1 or GBK.
    pub fn is_in_any_encoding(&self, bytes: &[u8]) -> bool {
        self.list_matching_decodings(bytes).next().is_some()
    }

    /// The decodings of `bytes` that contain the text.
    pub(super) fn list_matching_decodings<'b>(&self, bytes: &'b [u8]) -> impl Iterator<Item = Cow<'b, str>> {
        list_decodings(bytes, &self.legacy_encodings).filter(|text| self.is_in_text(text.as_bytes()))
    }

    pub fn replace_all(&self, text: &str, replacement: &str) -> String {
        String::from_utf8_lossy(&self.pattern.replace_all(text.as_bytes(), NoExpand(replacement.as_bytes())))
            .into_owned()
    }

    /// Whether a value of `record`, or a key of a nested object, contains the text.
    pub fn is_in_record(&self, record: &Json<'_>) -> bool {
        self.is_in_members(record, "", "")
    }

    /// Like [`is_in_record`](Self::is_in_record), for a record of `session/`. Its fixed vocabulary matches only whole.
    pub fn is_in_session_record(&self, record: &Json<'_>) -> bool {
        self.is_in_members(record, RECORDER_KEYS, VOCABULARY_KEYS)
    }

    /// The values of `generated_keys`, and the nested `vocabulary_keys` themselves, match only whole.
    fn is_in_members(&self, record: &Json<'_>, generated_keys: &str, vocabulary_keys: &str) -> bool {
        let source = record.as_str().as_bytes();
        (self.prefilter.is_match(source) || self.unicode_escape.find(source).is_some())
            && record.members().any(|(key, value)| {
                let is_generated = has_key(GENERATED_KEYS, &key) || has_key(generated_keys, &key);
                self.is_in_value(&value, is_generated, vocabulary_keys, 0)
            })
    }

    fn is_in_value(&self, value: &Json<'_>, is_generated: bool, vocabulary_keys: &str, embedding_depth: u32) -> bool {
        let mut follows_generated_key = false;
        value.tokens().any(|(range, token)| {
            let needs_whole_match = is_generated | std::mem::take(&mut follows_generated_key);
            let is_match = |text: &[u8], needs_whole_match: bool| {
                self.pattern.find(text).is_some_and(|found| !needs_whole_match || found.len() == text.len())
            };
            match token {
                Token::Key(key) => {
                    follows_generated_key = GENERATED_NESTED_KEYS.iter().any(|generated| key == *generated);
                    is_match(&key.to_wtf8(), needs_whole_match || has_key(vocabulary_keys, &key))
                }
                Token::String(text) => {
                    let content = text.to_wtf8();
                    let parse =
                        || content.contains(&b'\\').then(|| parse_embedded_json(&content, embedding_depth)).flatten();
                    is_match(&content, needs_whole_match)
                        || parse().is_some_and(|json| self.is_in_value(&json, false, "", embedding_depth + 1))
                }
                Token::Number(_) => is_match(value.as_str()[range].as_bytes(), needs_whole_match),
                _ => false,
            }
        })
    }
}

fn has_key(keys: &str, key: &Text<'_>) -> bool {
    keys.split_ascii_whitespace().any(|listed| *key == listed)
}

fn compile_literals<'a>(literals: impl Iterator<Item = &'a str>) -> Regex {
    let alternatives = literals.map(regex::escape).collect::<Vec<_>>().join("|");
    let pattern = RegexBuilder::new(&alternatives).case_insensitive(true).size_limit(usize::MAX).build();
    pattern.expect("an escaped literal is a valid pattern")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_found(text: &str, record: &str) -> bool {
        TextMatcher::new(text).is_in_record(&Json::parse(record).unwrap())
    }

    #[test]
    fn text_is_found_in_any_case_and_spelling() {
        assert!(is_found("müller", r#"{"input":{"name":"Herr M\u00dcLLER"}}"#));
        assert!(is_found("/srv/a.txt", r#"{"input":{"paths":["\/srv\/a.txt"]}}"#));
        assert!(is_found(r"c:\users\ann", r#"{"source_reference":"C:\\Users\\Ann\\a.do"}"#));
        assert!(is_found("ann@corp", r#"{"input":{"roles":{"ann@corp":"admin"}}}"#));
        assert!(is_found("4711", r#"{"input":{"customer":4711}}"#));
        assert!(is_found("jos\u{e9}", r#"{"input":{"name":"Jose\u0301"}}"#));
        assert!(is_found("jos\u{e9}", r#"{"input":{"body":"{\"name\":\"Jos\\u00e9\"}"}}"#));
        assert!(is_found("ann@corp", r#"{"input":{"url":"https://a/users/ann%40corp"}}"#));
        assert!(!is_found("a.b", r#"{"input":{"name":"axb"}}"#));
    }

    #[test]
    fn vocabulary_of_a_session_record_does_not_match_by_chance() {
        let is_found = |text, record| TextMatcher::new(text).is_in_session_record(&Json::parse(record).unwrap());
        assert!(!is_found("Ann", r#"{"definition":{"annotations":{"readOnlyHint":true}}}"#));
        assert!(!is_found("Closed", r#"{"reason":"client_closed"}"#));
        assert!(is_found("Ann", r#"{"definition":{"description":"Asks Ann"}}"#));
        assert!(is_found("Ann", r#"{"definition":{"properties":{"ann_lee":{}}}}"#));
    }

    #[test]
    fn text_is_found_in_legacy_encodings() {
        for (text, bytes) in [
            ("müller", &b"* Herr M\xdcLLER"[..]),
            ("Mu\u{308}ller", b"* M\xfcller"),
            ("张三", b"* \xd0\xd5\xc3\xfb\xd5\xc5\xc8\xfd"),
            ("山田", b"* \x8e\x52\x93\x63"),
            ("иван", b"* \xc8\xe2\xe0\xed"),
            ("ann", b"A\0n\0n\0"),
            ("张三", b"\xff\xfe\x20\x5f\x09\x4e"),
        ] {
            assert!(TextMatcher::new(text).is_in_any_encoding(bytes), "{text}");
        }
        assert!(!TextMatcher::new("müller").is_in_any_encoding(b"* M\xf6ller"));
        assert!(!TextMatcher::new("Ã¼").is_in_any_encoding("Müller".as_bytes()));
    }

    #[test]
    fn syntax_and_generated_values_do_not_match_by_chance() {
        let record = r#"{"timestamp":"2026-08-30T08:30:15.471100Z","input":{"a":"x\ny"},"artifacts":{"snapshot_sha256":"ab4711"}}"#;
        for text in ["4711", "input", "ny", "\":\""] {
            assert!(!is_found(text, record), "{text}");
        }
        assert!(is_found("ab4711", record));
    }
}
