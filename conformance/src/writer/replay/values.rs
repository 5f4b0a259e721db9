//! Converts recorded JSON to the values of a scenario, so that every correct writer passes with it.

use auditline::json::{Json, Text, Token, Type};

use crate::case::placeholders::ANY_VALUE;
use crate::verify::diff::has_lone_surrogate;
use crate::verify::value::{REDACTED, is_required_key};
use crate::writer::scenario::value::{Member, Value, escape_placeholders};

/// Whether credential keys and URLs get canaries. Only in arguments must a writer redact them.
#[derive(Clone, Copy, PartialEq)]
pub enum Canaries {
    Planted,
    Omitted,
}

pub fn convert_value(json: &Json<'_>, canaries: Canaries) -> Value {
    let text = || escape_placeholders(json.as_str());
    // Without a marker or a URL, the value has no credential key either, because it is already redacted.
    if !["REDACTED", ":/", ":\\"].iter().any(|needle| json.as_str().contains(needle)) {
        return Value::Literal(text());
    }
    match json.kind() {
        Type::Object if json.members().any(|(key, _)| has_free_form(&key)) => Value::WithSecret(text()),
        Type::Object => Value::Map(json.members().map(|(key, value)| convert_member(&key, &value, canaries)).collect()),
        Type::Array => Value::List(json.items().map(|item| convert_value(&item, canaries)).collect()),
        _ => json.as_text().map_or_else(|| Value::Literal(text()), |text| convert_string(&text, canaries)),
    }
}

fn convert_string(text: &Text<'_>, canaries: Canaries) -> Value {
    let (decoded, escaped) = (text.decode(), escape_placeholders(text.escaped()));
    let recorded = format!("\"{escaped}\"");
    if decoded.contains(REDACTED) {
        return Value::WithSecret(recorded);
    }
    // The trail does not show what its writer removed from a URL, so each gets every part that must be removed.
    if let Some((scheme, rest)) = split_plain_url(&decoded).filter(|_| canaries == Canaries::Planted) {
        let sent = format!(r#""{scheme}://user:${{secret1}}@{rest}?key=${{secret1}}#${{secret1}}""#);
        return Value::Rewritten { sent, recorded };
    }
    // A writer may shorten a URL inside text, and must keep the other words.
    let words =
        escaped.split(' ').map(|word| if has_removable_part(&word.replace("\\/", "/")) { ANY_VALUE } else { word });
    Value::Rewritten { recorded: format!("\"{}\"", words.collect::<Vec<_>>().join(" ")), sent: recorded }
}

/// Returns the scheme and the rest of an http(s) URL that every URL library reads alike, and that has nothing to remove.
fn split_plain_url(text: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = text.split_once("://").filter(|(scheme, _)| matches!(*scheme, "http" | "https"))?;
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (host, port) = authority.split_once(':').unwrap_or((authority, "1"));
    let is_plain =
        |text: &str, punctuation: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c));
    let is_valid =
        !host.is_empty() && is_plain(host, ".-") && port.parse::<u16>().is_ok() && is_plain(path, "/._~%+,=-");
    is_valid.then_some((scheme, rest))
}

pub fn convert_text(text: &Text<'_>) -> Value {
    convert_value(&text.borrowed().into(), Canaries::Omitted)
}

pub fn convert_member(key: &Text<'_>, value: &Json<'_>, canaries: Canaries) -> Member {
    if canaries == Canaries::Planted && is_required_key(&key.decode()) {
        return Member { key: convert_key(key), is_credential: true, value: Value::literal(r#""${secret1}""#) };
    }
    Member::new(convert_key(key), convert_value(value, canaries))
}

/// Removes needless escapes, since the model finds `source_reference` by the text of a key.
pub fn convert_key(key: &Text<'_>) -> String {
    let normalized = if has_lone_surrogate(key) { key.borrowed() } else { Text::from(key.decode()) };
    escape_placeholders(normalized.escaped())
}

/// Whether `record` has a value that a writer may refuse: a number beyond a double's range, a lone surrogate, or deep nesting.
pub fn has_refusable_value(record: &Json<'_>) -> bool {
    /// The arguments may be nested 100 deep, inside the record.
    const MAX_RECORD_DEPTH: usize = 101;
    let mut depth = 0;
    record.tokens().any(|(_, token)| match token {
        Token::BeginArray | Token::BeginObject => {
            depth += 1;
            depth > MAX_RECORD_DEPTH
        }
        Token::EndArray | Token::EndObject => {
            depth -= 1;
            false
        }
        Token::Number(number) => !number.to_f64().is_finite(),
        Token::Key(text) | Token::String(text) => text.escaped().contains("\\u") && has_lone_surrogate(&text),
        Token::Null | Token::Bool(_) => false,
    })
}

/// Whether the format leaves the recorded form of `key` to the writer.
fn has_free_form(key: &Text<'_>) -> bool {
    key.decode().contains(REDACTED) || has_removable_part(&key.decode())
}

/// Whether `text` has a URL with a part that a writer may remove. An escape may be the delimiter of one.
fn has_removable_part(text: &str) -> bool {
    text.split_once("://").is_some_and(|(_, rest)| rest.contains(['@', '?', '#', ';']) || rest.contains("\\u"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::writer::scenario::value::Side;

    #[test]
    fn url_gets_canaries_and_text_keeps_its_other_words() {
        let with_canaries = "https://user:${secret1}@a.test:8443/b.csv?key=${secret1}#${secret1}";
        for (recorded, sent, expected) in [
            ("https://a.test:8443/b.csv", with_canaries, "https://a.test:8443/b.csv"),
            ("https://a.test:port/", "https://a.test:port/", "https://a.test:port/"),
            ("https://a.test/?b=1 is #3", "https://a.test/?b=1 is #3", "${any} is #3"),
            (r"see https:\/\/a.test\/#b", r"see https:\/\/a.test\/#b", "see ${any}"),
            ("Bearer [REDACTED]", "Bearer [REDACTED]", "${any}"),
        ] {
            let value = convert_value(&Json::parse(format!("\"{recorded}\"")).unwrap(), Canaries::Planted);
            let found = [Side::Request, Side::Record].map(|side| value.to_json(side));
            assert_eq!(found, [sent, expected].map(|text| format!("\"{text}\"")));
        }
    }
}
