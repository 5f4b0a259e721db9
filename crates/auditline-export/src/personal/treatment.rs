//! How a value is treated, given its key and the object that contains it.

use auditline::redact::scan::is_in_list;

use super::matches::Category;

/// The treatment of a value. A string that lacks the form that its treatment requires is withheld.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Treatment {
    /// Only an unambiguous path or URL stays.
    #[default]
    Unknown,
    /// No string stays.
    Content,
    /// The operator keeps the key. Its members inherit this.
    Kept,
    /// The whole value is personal.
    Personal(Category),
    /// A person, card or account. A scalar is personal; the members of an object are attributes.
    Entity(Category),
    /// A member of an entity, at any depth. No string stays.
    Attribute,
    /// `name` or `field`, whose value may name a personal key for the following `value`.
    FieldName,
    FieldValue,
    /// A UUID or hexadecimal digest stays. Inside an entity, any value is personal.
    Identifier,
    /// A path or URL stays.
    Location,
    /// A path or URL stays if it has a separator or an extension.
    PossibleLocation,
    /// The name of a repository, table or other resource stays.
    Resource,
    /// Like `Resource`, but an id that the recorder generated is not searched: its digits may resemble a card number.
    SessionId,
    /// Like `Resource`, but four dotted numbers are not an IP address.
    Version,
    /// An enumeration value stays if it consists of common words.
    Keyword,
    Sql,
    /// SQL or a search term.
    Query,
    Command,
    /// A program, subcommand or option in an argument vector.
    CommandWord,
    /// A list of command lines, as opposed to the argument vector of one.
    Commands,
    /// A name that the format defines. Statistics group by these, so known values are not removed.
    Label,
    /// Error text.
    Message,
    ActorId,
    /// An object that the format defines.
    Section(Section),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Section {
    Record,
    Software,
    Actor,
    Http,
    Invocation,
    Error,
    /// `findings`, `response` and `response.parts`.
    Listing,
    Redactions,
}

impl Treatment {
    /// Returns the treatment of the member `key` of an object that has this treatment. `by_key` is the treatment
    /// that `key` has in any other object.
    #[inline]
    pub(super) fn resolve_member(self, key: &str, by_key: Self) -> Self {
        match (self, by_key) {
            (_, Self::Personal(_)) => by_key,
            (Self::Section(Section::Invocation), Self::Kept) => by_key,
            (Self::Section(Section::Record), Self::Kept) if key == "invocation" => by_key,
            (Self::Section(section), _) => section.find_field(key).unwrap_or(by_key),
            (_, Self::Kept | Self::Entity(_)) => by_key,
            (Self::Entity(category), Self::Identifier) => Self::Personal(category),
            (Self::Entity(_), Self::FieldName) if is_in_list("name displayname display_name", key.as_bytes()) => {
                Self::Personal(Category::Personal)
            }
            (Self::Entity(_) | Self::Attribute, Self::FieldName | Self::FieldValue) => by_key,
            (Self::Entity(_) | Self::Attribute, _) => Self::Attribute,
            (Self::Kept, _) => Self::Kept,
            _ => by_key,
        }
    }
}

impl Section {
    fn find_field(self, key: &str) -> Option<Treatment> {
        Some(match (self, key) {
            (
                Self::Record,
                "event" | "tool" | "interface" | "timestamp" | "created_at" | "run_id" | "decision" | "stage"
                | "risk_type" | "security_event_id" | "security_event_ids" | "sha256_prefix",
            )
            | (Self::Software, "alias" | "name" | "title" | "version" | "program")
            | (Self::Actor, "type" | "role" | "verified")
            | (Self::Redactions, "rule" | "parameters")
            | (Self::Error, "type" | "phase") => Treatment::Label,
            (
                Self::Record,
                "protocol_version" | "request_id" | "result_type" | "task_id" | "task_status" | "retry_of"
                | "first_run_id" | "follow_up_of",
            )
            | (Self::Listing, "type" | "rule_id" | "mime_type")
            | (Self::Invocation, "model" | "turn_id")
            | (Self::Http, "session_hash") => Treatment::Resource,
            (Self::Record, "session_id") => Treatment::SessionId,
            (Self::Record, "definition_sha256") => Treatment::Identifier,
            (Self::Record, "invocation") => Treatment::Section(Self::Invocation),
            (Self::Invocation, _) => Treatment::Content,
            (Self::Record, "source_reference" | "original_name") | (Self::Http, "endpoint") => Treatment::Location,
            (Self::Record, "doubt") | (Self::Error, "message") => Treatment::Message,
            (Self::Actor, "id") => Treatment::ActorId,
            (Self::Actor, _) => Treatment::Entity(Category::User),
            (Self::Record, "client" | "server") => Treatment::Section(Self::Software),
            (Self::Record, "actor") => Treatment::Section(Self::Actor),
            (Self::Record, "http") => Treatment::Section(Self::Http),
            (Self::Record, "error") => Treatment::Section(Self::Error),
            (Self::Record, "findings" | "response") | (Self::Listing, "parts") => Treatment::Section(Self::Listing),
            (Self::Record, "redactions") | (Self::Redactions, _) => Treatment::Section(Self::Redactions),
            _ => return None,
        })
    }
}
