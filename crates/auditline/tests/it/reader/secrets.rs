//! The parser's prefilter for secrets skips parts of a record, and must miss nothing that a whole search finds.

use auditline::json::{Json, Object, Text};
use auditline::read::{Entry, LineEnd, Parser, RawLine};
use auditline::record::{Checkpoint, SecurityEvent, Snapshot, Span, Started, Terminal};
use auditline::{Kind, redact};
use auditline_testkit::generate_samples;

use super::{build_started, build_terminal};

/// Returns whether `line` is a record with a secret.
fn assert_prefilter_accepts_secrets(parser: &mut Parser, line: &str, kind: Kind) -> bool {
    let entry = parser.parse(RawLine { bytes: line.as_bytes(), end: LineEnd::Newline }, Some(kind));
    let Entry::Record(record) = entry else { return false };
    let has_secret = !redact::find(&record.source().as_json()).is_empty();
    assert!(!has_secret || parser.may_contain_secret(&record), "{line}");
    has_secret
}

#[test]
fn secret_is_found_under_every_key_of_every_kind() {
    let keys = [Started::KEYS, Terminal::KEYS, SecurityEvent::KEYS, Snapshot::KEYS, Checkpoint::KEYS, Span::KEYS];
    let values = [r#""pwd=t4Rk9wQz""#, r#"{"pin":"8231"}"#, r#""t4Rk9wQz""#].map(|text| Json::parse(text).unwrap());
    let (mut parser, mut secret_count) = (Parser::default(), 0);
    let is_clean = |line: &str| !redact::may_contain_secret(line);
    for sample in generate_samples(5).filter(|it| it.defect.is_none() && is_clean(&it.line)).take(40) {
        for key in keys.concat().into_iter().chain(["other", "pw", "password"]) {
            for value in &values {
                let mut record = Object::new(Json::parse(&sample.line).unwrap()).unwrap();
                record.set(key, Some(value));
                secret_count +=
                    usize::from(assert_prefilter_accepts_secrets(&mut parser, record.as_str(), sample.kind));
            }
        }
    }
    assert!(secret_count > 1000, "only {secret_count} records have a secret");
}

#[test]
fn example_of_every_rule_is_found_at_every_alignment() {
    let (mut parser, mut secret_count) = (Parser::default(), 0);
    for rule in redact::BUILT_IN_RULES {
        for padding in (0..18).map(|length| " ".repeat(length)) {
            let value = format!(r#""{padding}{}""#, Text::from(rule.positive_example).escaped());
            let lines = [
                build_started(&format!(r#"{{"a":{value}}}"#)),
                build_started("{}").replace(r#""mcp""#, &value),
                build_terminal(&format!(r#","a":{value}"#)),
            ];
            let results = lines.map(|line| assert_prefilter_accepts_secrets(&mut parser, &line, Kind::ToolEvent));
            secret_count += results.into_iter().filter(|&has_secret| has_secret).count();
        }
    }
    assert!(secret_count > 18 * redact::BUILT_IN_RULES.len(), "only {secret_count} records have a secret");
}
