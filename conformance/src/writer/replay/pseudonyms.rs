//! Reproduces a leak of the trail's own writer, with a canary in place of the secret.

use auditline::json::{Json, Text};
use auditline::redact::{self, SecretKind};

use crate::case::placeholders::Placeholders;
use crate::writer::scenario::value::{Value, escape_placeholders};

const CANARY: &str = "${suspected1}";
/// The characters that give a secret its context, as in `user:password@` or `?name=value`. All others are replaced.
const DELIMITERS: &str = ":/@?#&=;,[]{} \"\\";

/// Returns the argument `recorded` with the same leaks in the same context, and none of their text. Returns `None` if
/// it leaks nothing, or if a canary in that context would not be recognizable as a secret, as for a vendor's token.
pub fn replace_leaks(key: &Text<'_>, recorded: &Json<'_>, redacted: &Json<'_>) -> Option<Value> {
    let prefix = format!("{{\"{}\":", key.escaped());
    let argument = Json::parse(format!("{prefix}{recorded}}}")).ok()?;
    let secrets = redact::find(&argument);
    // The five credential keys and whole URLs get canaries of their own, whose removal is a `must`.
    if secrets.iter().all(|secret| secret.kind != SecretKind::Suspected) {
        return None;
    }
    let (mut text, mut offset) = (String::new(), prefix.len());
    for secret in &secrets {
        text += &escape_placeholders(argument.as_str().get(offset..secret.range.start)?);
        text += &replace_words(&argument.as_str()[secret.range.clone()]);
        offset = secret.range.end;
    }
    text += &escape_placeholders(argument.as_str()[offset..].strip_suffix('}')?);
    let sent = Json::parse(format!("{prefix}{}}}", Placeholders::default().expand(&text).ok()?)).ok()?;
    // Equal results also prove that `text` has no secret that only the run's other values reveal.
    let result = escape_placeholders(redact::json(&sent).get(&key.decode())?.as_str());
    (result == escape_placeholders(redacted.as_str())).then_some(Value::WithSecret(text))
}

/// Only the last word becomes the canary, because a writer may keep a user name or the name of a parameter.
fn replace_words(secret: &str) -> String {
    let is_delimiter = |character| DELIMITERS.contains(character);
    let end = secret.trim_end_matches(is_delimiter).len();
    let (mut replaced, mut offset) = (String::new(), 0);
    for piece in secret.split_inclusive(is_delimiter) {
        let word = piece.trim_end_matches(is_delimiter);
        if !word.is_empty() {
            replaced += if offset + word.len() == end { CANARY } else { "word" };
        }
        replaced += &piece[word.len()..];
        offset += piece.len();
    }
    replaced
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replace(key: &str, recorded: &str) -> Option<Value> {
        let argument = Json::parse(format!(r#"{{"{key}":{recorded}}}"#)).unwrap();
        replace_leaks(&key.into(), &argument.get(key).unwrap(), &redact::json(&argument).get(key).unwrap())
    }

    #[test]
    fn leak_keeps_its_context_and_loses_its_text() {
        for (key, recorded, expected) in [
            ("passwd", r#""hunter2""#, r#""${suspected1}""#),
            ("db", r#""postgresql://ann:hunter2@host/db""#, r#""postgresql://word:${suspected1}@host/db""#),
            ("blob", r#""{\"password\":\"密码\"}""#, r#""{\"password\":\"${suspected1}\"}""#),
            ("code", r#""${x} --password hunter2""#, r#""\u0024{x} --password ${suspected1}""#),
        ] {
            assert_eq!(replace(key, recorded), Some(Value::WithSecret(expected.to_owned())), "{recorded}");
        }
    }

    #[test]
    fn value_without_a_reproducible_leak_is_not_replaced() {
        let token = format!(r#""see ghp_{}""#, "aB3dE5gH7jK9".repeat(3));
        for (key, recorded) in [("a", r#""text""#), ("a", r#"{"token":"hunter2"}"#), ("a", &token)] {
            assert_eq!(replace(key, recorded), None, "{recorded}");
        }
    }
}
