//! Presents a server's command line and environment in the forms in which the redaction rules detect secrets.

use std::ffi::{OsStr, OsString};

use auditline::redact::looks_like_credential;
use serde_json::{Value, json};

/// Last words of a variable's name that denote a credential in an environment, but not in a tool's arguments.
const CREDENTIAL_WORDS: [&str; 4] = ["KEY", "PAT", "PW", "PASS"];

pub(crate) fn list_settings(command_line: &[String], environment: &[(String, String)]) -> Vec<Value> {
    let variables = environment.iter().map(|(name, value)| {
        let last_word = name.rsplit('_').next().unwrap_or_default();
        let is_credential = CREDENTIAL_WORDS.iter().any(|word| last_word.eq_ignore_ascii_case(word))
            && looks_like_credential(value.as_bytes());
        json!({ if is_credential { "secret" } else { name }: value })
    });
    // Some rules match a program together with its options.
    [json!(command_line), json!(command_line.join(" "))].into_iter().chain(variables).collect()
}

/// Converts a command line to text.
pub(crate) fn decode_arguments(arguments: impl Iterator<Item = impl AsRef<OsStr>>) -> Vec<String> {
    arguments.map(|argument| argument.as_ref().to_string_lossy().into_owned()).collect()
}

/// Returns this process's variables, followed by `overrides`.
pub(crate) fn list_environment(overrides: impl IntoIterator<Item = (OsString, OsString)>) -> Vec<(String, String)> {
    let variables = std::env::vars_os().chain(overrides);
    variables.map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned())).collect()
}
