//! Who did what, where and why, from the optional fields of a run's tool events.

use auditline::Digest;
use auditline::json::{Json, Text};
use auditline::record::{Started, Terminal};
use schemars::JsonSchema;
use serde::Serialize;

use super::loaded_run::LoadedRun;
use super::subject::find_subject;
use crate::attribution::Attribute;
use crate::status::Status;

/// The context of a run. The client and the server state these values, and nothing verifies them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct RunContext<'a> {
    /// The actor's id.
    pub actor: Option<Text<'a>>,
    /// The operator's name for the server, or else the name that it reported, or else its program.
    pub server: Option<Text<'a>>,
    /// The client's name.
    pub client: Option<Text<'a>>,
    /// The id of the session.
    pub session_id: Option<Text<'a>>,
    /// What the call acted on, such as a path, a URL or a query.
    pub subject: Option<Text<'a>>,
    /// The argument that gave `subject`, or `source_reference`.
    pub subject_key: Option<Text<'a>>,
    /// What the user asked for.
    pub user_intent: Option<Text<'a>>,
    /// The agent's reason for the call.
    pub reason: Option<Text<'a>>,
    /// The language model that made the call.
    pub model: Option<Text<'a>>,
    /// The client's id of the user's turn.
    pub turn_id: Option<Text<'a>>,
    /// The W3C trace context of the request, as it was sent.
    pub traceparent: Option<Text<'a>>,
    /// The digest of the tool's definition at the time of the call.
    pub definition_sha256: Option<Digest>,
}

impl<'a> RunContext<'a> {
    /// `started` and `terminal` must be redacted.
    pub fn from_events(started: Option<&'a Started<'_>>, terminal: Option<&'a Terminal<'_>>) -> Self {
        let mut context = Self::default();
        if let Some(started) = started {
            context.client = started.client.as_ref().and_then(|client| Attribute::Client.find_name(client.borrowed()));
            started.unknown_fields().for_each(|(key, member)| context.add_member(&key, member));
            (context.subject_key, context.subject) = find_subject(started).unzip();
        }
        let server = terminal.and_then(|terminal| terminal.unknown_field("server"));
        context.server = server.and_then(|server| Attribute::Server.find_name(server)).or(context.server);
        context
    }

    fn add_member(&mut self, key: &Text<'_>, member: Json<'a>) {
        let get_text = |key| member.clone().into_member(key)?.into_text().filter(|text| !text.is_empty());
        match &*key.decode() {
            "actor" => self.actor = Attribute::Actor.find_name(member),
            "server" => self.server = Attribute::Server.find_name(member),
            "session_id" => self.session_id = Attribute::Session.find_name(member),
            "invocation" => {
                [self.user_intent, self.reason, self.model, self.turn_id] =
                    ["user_intent", "reason", "model", "turn_id"].map(get_text);
            }
            "context" => self.traceparent = get_text("traceparent"),
            "definition_sha256" => self.definition_sha256 = member.as_text().and_then(|it| it.decode().parse().ok()),
            _ => {}
        }
    }
}

/// The phrases by which servers, databases and operating systems refuse access, in lower case.
const REFUSAL_PHRASES: [&str; 16] = [
    "access denied",
    "access is denied",
    "accessdenied",
    "permission denied",
    "permissionerror",
    "operation not permitted",
    "not authorized",
    "unauthorized",
    "forbidden",
    "insufficient permissions",
    "insufficient privilege",
    "outside the allowed",
    "outside allowed",
    "refused to",
    "eacces",
    "eperm",
];
/// A refusal is stated at the start of a message. Later text is usually quoted data.
const MAX_REFUSAL_OFFSET: usize = 400;

impl LoadedRun<'_> {
    pub fn context(&self) -> RunContext<'_> {
        RunContext::from_events(self.started(), self.terminal())
    }

    /// The `subject` of its [`context`](Self::context).
    pub fn subject(&self) -> Option<Text<'_>> {
        self.started().and_then(find_subject).map(|(_, subject)| subject)
    }

    /// Whether a guard blocked the run, or it failed with HTTP 401 or 403 or with an error that denies access.
    pub fn is_refused(&self) -> bool {
        let is_refusal = |terminal: &Terminal<'_>| {
            terminal.unknown_field("http_status").is_some_and(|status| matches!(status.as_str(), "401" | "403"))
                || terminal.error.iter().flat_map(|error| [&error.kind, &error.message]).any(has_refusal_phrase)
        };
        self.status == Status::Blocked || (self.status == Status::Failed && self.terminal().is_some_and(is_refusal))
    }
}

fn has_refusal_phrase(text: &Text<'_>) -> bool {
    let text = text.decode();
    let head = text[..text.floor_char_boundary(MAX_REFUSAL_OFFSET)].to_ascii_lowercase();
    // A phrase within a path or an identifier is a name.
    let is_name_character = |character: char| character.is_alphanumeric() || "/\\_-".contains(character);
    // `contains` has no costly preparation, unlike `match_indices`.
    let phrases = REFUSAL_PHRASES.into_iter().filter(|phrase| head.contains(phrase));
    phrases.flat_map(|phrase| head.match_indices(phrase)).any(|(start, phrase)| {
        let rest = &head[start + phrase.len()..];
        !head[..start].ends_with(is_name_character)
            && !rest.strip_prefix('.').unwrap_or(rest).starts_with(is_name_character)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refusal_is_recognized_only_as_a_phrase() {
        for message in [
            "Error: Access denied - path outside allowed directories: /etc/passwd not in /data",
            "EACCES: permission denied, open '/data/a'",
            "ERROR: permission denied for table salaries",
            "Client error '403 Forbidden' for url",
            "An error occurred (AccessDenied) when calling GetObject.",
            "PermissionError",
            "Refused to fetch a URL that is not a public address",
        ] {
            assert!(has_refusal_phrase(&message.into()), "{message}");
        }
        for message in [
            "connection refused",
            "ENOENT: open '/data/forbidden/a'",
            "no such file: forbidden.txt",
            "no table unauthorized_logins",
        ] {
            assert!(!has_refusal_phrase(&message.into()), "{message}");
        }
    }
}
