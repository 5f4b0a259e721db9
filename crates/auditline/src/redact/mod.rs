//! Finds secrets in JSON and in text, and removes them.
//!
//! All other bytes are preserved, redaction is idempotent, and time is linear in the input. No initialization is
//! needed.
//!
//! ```
//! use auditline::{json::Json, redact};
//!
//! let arguments = Json::parse(r#"{"token": 42, "max_tokens": 9, "db": "postgres://ann:pw@host/db"}"#)?;
//! let kinds: Vec<_> = redact::find(&arguments).iter().map(|secret| secret.kind).collect();
//! assert_eq!(kinds, [redact::SecretKind::DocumentedKey, redact::SecretKind::Suspected]);
//! assert_eq!(
//!     redact::json(&arguments).as_str(),
//!     r#"{"token": "[REDACTED]", "max_tokens": 9, "db": "postgres://host/db"}"#
//! );
//! # Ok::<(), auditline::json::SyntaxError>(())
//! ```

mod catalog;
mod custom;
mod definition;
mod duplicate_keys;
mod forms;
mod known_secrets;
mod literals;
mod names;
#[cfg(feature = "patterns")]
mod pattern;
mod prefilter;
mod records;
mod remove;
mod rules;
#[doc(hidden)]
pub mod scan;
mod search;
mod secret;
mod siblings;
mod syntax;
#[cfg(test)]
mod tests;
mod text;
mod values;

pub use catalog::{BUILT_IN_RULES, Rule};
pub use definition::{definition, find_in_definition};
pub(crate) use definition::{find_secrets as find_definition_secrets, redact_definition};
#[doc(hidden)]
pub use duplicate_keys::number_duplicate_keys;
pub(crate) use known_secrets::{KnownSecrets, MatchScope, SecretCollector};
#[cfg(feature = "patterns")]
pub use pattern::PatternError;
pub use records::records;
pub use remove::{json, string, text};
pub use rules::Rules;
pub(crate) use search::may_contain_secret_in_ranges;
pub use search::{find, find_in_string, find_in_text, may_contain_secret};
pub use secret::{MARKER, Secret, SecretKind};
pub use values::looks_like_credential;
