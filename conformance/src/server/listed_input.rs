//! The expected `input` of a call from the user's calls file.
//!
//! The format requires the redaction of five keys, and only recommends more. A value that may be a credential is
//! therefore accepted both as sent and masked. Every other value must be recorded as sent.

use auditline::json::{Json, Object, Type};

use crate::case::placeholders::ANY_VALUE;
use crate::deserialize::parse_object;
use crate::verify::diff::to_double;
use crate::verify::value::{REDACTED, has_credential_word, is_required_key, resembles_credential};

/// Replaces a possible credential that was recorded incorrectly, so that no report contains it.
pub const HIDDEN_VALUE: &str = "(the value as sent, or redacted)";
/// The further credential keys that `docs/format.md` names, in lower case. Any recorded value is accepted.
const RECOMMENDED_KEYS: [&str; 7] =
    ["passwd", "private_key", "access_token", "client_secret", "apikey", "x-api-key", "cookie"];

/// `found` is the recorded `input`. It only selects among the forms that are allowed.
pub fn build_expected_input(sent: &Json<'_>, found: Option<&Json<'_>>) -> Object<'static> {
    parse_object(format_members(sent, found, false))
}

fn format_members(sent: &Json<'_>, found: Option<&Json<'_>>, is_sensitive: bool) -> String {
    // A credential may be named by a sibling, as in {"name": "Authorization", "value": "…"}.
    let is_sensitive = is_sensitive || sent.members().any(|(_, value)| is_credential_name(&value));
    let members = sent.members().map(|(key, value)| {
        let name = key.decode();
        let expected = if is_required_key(&name) {
            quote(REDACTED)
        } else if RECOMMENDED_KEYS.iter().any(|recommended| name.eq_ignore_ascii_case(recommended)) {
            quote(ANY_VALUE)
        } else {
            let is_sensitive = is_sensitive || has_credential_word(&name);
            format_value(&value, found.and_then(|found| found.get(&name)).as_ref(), is_sensitive)
        };
        format!("\"{}\":{expected}", key.escaped())
    });
    format!("{{{}}}", members.collect::<Vec<_>>().join(","))
}

fn format_value(sent: &Json<'_>, found: Option<&Json<'_>>, is_sensitive: bool) -> String {
    let text = sent.as_text().map(|text| text.into_decoded()).unwrap_or_default();
    let is_sensitive = is_sensitive || may_contain_credential(&text);
    let is_masked = found.and_then(Json::as_text).is_some_and(|found| has_mask(&found.decode()));
    match sent.kind() {
        _ if is_sensitive && is_masked || text.contains("://") => quote(ANY_VALUE),
        Type::Object if has_redacted_key(sent, found) => quote(ANY_VALUE),
        Type::Object => format_members(sent, found, is_sensitive),
        Type::Array => {
            let is_sensitive = is_sensitive || sent.items().any(|item| is_credential_name(&item));
            let mut found_items = found.into_iter().flat_map(Json::items);
            let items = sent.items().map(|item| format_value(&item, found_items.next().as_ref(), is_sensitive));
            format!("[{}]", items.collect::<Vec<_>>().join(","))
        }
        Type::String if is_sensitive && found.and_then(Json::as_text) != sent.as_text() => quote(HIDDEN_VALUE),
        Type::Number if is_sensitive && found.and_then(to_double) != to_double(sent) => quote(HIDDEN_VALUE),
        _ => sent.to_string(),
    }
}

/// Whether a key that may contain a credential, such as a URL, was recorded under another name.
fn has_redacted_key(sent: &Json<'_>, found: Option<&Json<'_>>) -> bool {
    let has_key = |object: &Json<'_>, key: &str| object.get(key).is_some();
    found.is_some_and(|found| {
        let mut added_keys = found.members().map(|(key, _)| key.into_decoded()).filter(|key| !has_key(sent, key));
        let mut lost_keys = sent.members().map(|(key, _)| key.into_decoded()).filter(|key| !has_key(found, key));
        added_keys.any(|key| has_mask(&key) || key.contains("://")) && lost_keys.all(|key| may_contain_credential(&key))
    })
}

fn is_credential_name(value: &Json<'_>) -> bool {
    value.as_text().is_some_and(|text| has_credential_word(&text.decode()))
}

fn may_contain_credential(text: &str) -> bool {
    resembles_credential(text) || text.contains("://")
}

fn has_mask(text: &str) -> bool {
    text.contains(REDACTED) || text.contains("***")
}

fn quote(text: &str) -> String {
    format!("\"{text}\"")
}

#[cfg(test)]
mod tests {
    use auditline_check::requirement::INPUT;

    use super::*;
    use crate::report::Problem;
    use crate::verify::diff::FieldPath;
    use crate::verify::value::FieldComparison;

    fn compare_input(sent: &str, found: &str) -> Vec<Problem> {
        let (sent, found) = (parse_object(sent), parse_object(found));
        let expected = build_expected_input(&sent, Some(&found));
        FieldComparison::for_arguments(INPUT).find_problems(&FieldPath::Field("input"), &expected, Some(&found))
    }

    #[test]
    fn possible_credential_is_accepted_as_sent_or_masked() {
        for (sent, masked) in [
            (r#"{"passwd":"hunter2"}"#, r#"{"passwd":"sha256:f52f"}"#),
            (r#"{"db_password":1234}"#, r#"{"db_password":"[REDACTED]"}"#),
            (r#"{"credentials":{"a":"b"}}"#, r#"{"credentials":"***"}"#),
            (r#"{"a":"login --password hunter2"}"#, r#"{"a":"login --password [REDACTED]"}"#),
            (r#"{"a":[["Cookie","x"]]}"#, r#"{"a":[["Cookie","[REDACTED]"]]}"#),
            (r#"{"name":"Authorization","value":"x"}"#, r#"{"name":"Authorization","value":"[REDACTED]"}"#),
            (r#"{"a":"use ghp_0123456789abcdefghij"}"#, r#"{"a":"use [REDACTED]"}"#),
            (r#"{"a":"ftp://ann:pw@host/"}"#, r#"{"a":"ftp://host/"}"#),
            (r#"{"a":{"https://host/?sig=1":1}}"#, r#"{"a":{"https://host/":1}}"#),
        ] {
            assert_eq!(compare_input(sent, sent), [], "{sent}");
            assert_eq!(compare_input(sent, masked), [], "{masked}");
        }
    }

    /// The redactor is the subject here: the recorder uses it, and must pass with any calls file.
    #[test]
    fn output_of_the_built_in_redactor_is_accepted() {
        let corpus = crate::writer::Corpus::built_in();
        let requests =
            corpus.cases.iter().flat_map(|case| &case.body.lines).filter_map(|(_, line)| Json::parse(line).ok());
        let all_arguments: Vec<_> =
            requests.filter_map(|request| Some(request.get("arguments")?.into_owned())).collect();
        assert!(all_arguments.len() > 100);
        for sent in all_arguments {
            assert_eq!(compare_input(sent.as_str(), auditline::redact::json(&sent).as_str()), [], "{sent}");
        }
    }

    #[test]
    fn any_other_change_is_a_problem() {
        for (sent, found, requirement) in [
            (r#"{"a":[{"Token":"x"}]}"#, r#"{"a":[{"Token":"x"}]}"#, "redact-keys"),
            (r#"{"token":"x","path":"a.do"}"#, r#"{"token":"[REDACTED]","path":"[REDACTED]"}"#, "input"),
            (r#"{"path":"design.do"}"#, r#"{"path":"other.do"}"#, "input"),
            (r#"{"max_tokens":4096}"#, r#"{"max_tokens":1}"#, "input"),
            (r#"{"a":{"key":1}}"#, r#"{"a":{}}"#, "input"),
            (r#"{"a":["--password","x"]}"#, r#"{"a":["--password"]}"#, "input"),
        ] {
            let requirements: Vec<_> = compare_input(sent, found).into_iter().map(|found| found.requirement).collect();
            assert_eq!(requirements, [requirement], "{found}");
        }
    }

    #[test]
    fn missing_input_does_not_reveal_a_credential() {
        let sent = parse_object(r#"{"db_password":"hunter2","a":["--token","hunter2"],"b":"ftp://a:hunter2@c"}"#);
        assert!(!build_expected_input(&sent, None).as_str().contains("hunter2"));
    }
}
