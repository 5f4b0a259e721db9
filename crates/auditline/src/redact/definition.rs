//! Finds the secrets in the definition of a tool or a prompt.
//!
//! In a JSON Schema, `"password": {…}` declares a parameter. Removing that object would protect nothing, and would
//! hide a change of its description.

use std::ops::Range;

use super::duplicate_keys::number_duplicate_keys;
use super::remove::redact_json_with;
use super::rules::Rules;
use super::secret::{MARKER, Secret, SecretKind, merge_overlapping};
use crate::json::{Json, Text, Token};

/// The keywords whose members are schemas, by name.
const SCHEMA_MAPS: [&str; 4] = ["properties", "patternProperties", "$defs", "definitions"];
/// The keywords that hold a value of the parameter.
const VALUE_KEYWORDS: [&str; 5] = ["default", "const", "enum", "example", "examples"];
const RULE: &str = "credential-key";

/// Like [`json`](super::json), for an item of `tools/list` or `prompts/list`. The schema of a parameter with a
/// credential's name stays, and loses its `default`, `const`, `enum` and examples.
///
/// ```
/// use auditline::{json::Json, redact};
///
/// let tool = r#"{"inputSchema":{"properties":{"password":{"description":"Of the account","default":"hunter2"}}}}"#;
/// assert_eq!(redact::definition(&Json::parse(tool)?).as_str(), tool.replace("hunter2", "[REDACTED]"));
/// # Ok::<(), auditline::json::SyntaxError>(())
/// ```
pub fn definition<'a>(value: &'a Json<'_>) -> Json<'a> {
    redact_definition(&Rules::default(), value)
}

/// Returns what [`definition`] removes, as [`find`](super::find) does.
pub fn find_in_definition(value: &Json<'_>) -> Vec<Secret> {
    find_secrets(&Rules::default(), value)
}

pub(crate) fn redact_definition<'a>(rules: &Rules, value: &'a Json<'_>) -> Json<'a> {
    number_duplicate_keys(redact_json_with(value, |value| find_secrets(rules, value)))
}

#[derive(Clone, Copy, Default)]
struct Container {
    is_schema_map: bool,
    is_in_credential: bool,
}

pub(crate) fn find_secrets(rules: &Rules, value: &Json<'_>) -> Vec<Secret> {
    // The names of credential parameters are overwritten in this copy, so its ranges are those of `value`.
    let mut masked = value.as_str().to_owned();
    let (mut tokens, mut containers, mut secrets) = (value.tokens(), Vec::<Container>::new(), Vec::new());
    let mut last_key: Option<(Range<usize>, Text<'_>)> = None;
    while let Some((range, token)) = tokens.next() {
        let (parent, key) = (containers.last().copied().unwrap_or_default(), last_key.take());
        match token {
            Token::Key(key)
                if parent.is_in_credential && !parent.is_schema_map && VALUE_KEYWORDS.iter().any(|it| key == *it) =>
            {
                let may_be_secret = |range: &Range<usize>| {
                    !["null", "true", "false", "", MARKER].contains(&value.as_str()[range.clone()].trim_matches('"'))
                };
                let range = tokens.skip_value().filter(may_be_secret);
                secrets.extend(range.map(|range| Secret::new_json_value(range, SecretKind::Suspected, RULE)));
            }
            Token::Key(key) => last_key = Some((range, key)),
            Token::BeginObject => {
                let mut container = Container { is_schema_map: false, ..parent };
                match key {
                    Some((range, name)) if parent.is_schema_map && is_credential_name(rules, &name) => {
                        masked.replace_range(range.start + 1..range.end - 1, &"x".repeat(range.len() - 2));
                        container.is_in_credential = true;
                    }
                    Some((_, key)) => {
                        container.is_schema_map = !parent.is_schema_map && SCHEMA_MAPS.iter().any(|it| key == *it);
                    }
                    None => {}
                }
                containers.push(container);
            }
            Token::BeginArray => containers.push(Container { is_schema_map: false, ..parent }),
            Token::EndObject | Token::EndArray => drop(containers.pop()),
            _ => {}
        }
    }
    secrets.append(&mut rules.find(&Json::from_valid(masked)));
    merge_overlapping(secrets)
}

/// Whether `rules` redact a generated token under the key `name`, which holds no secret itself.
fn is_credential_name(rules: &Rules, name: &Text<'_>) -> bool {
    let key_end = name.escaped().len() + 2;
    let secrets = rules.find(&Json::from_valid(format!(r#"{{"{}":"Xk29fLq0Zt81Rw7mB3vN5cJd"}}"#, name.escaped())));
    secrets.first().is_some_and(|secret| secret.range.start > key_end)
}
