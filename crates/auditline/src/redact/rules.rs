//! The built-in rules together with a user's keys and patterns.

use std::borrow::Cow;

use super::custom::CustomRules;
#[cfg(feature = "patterns")]
use super::pattern::{Pattern, PatternError};
use super::secret::Secret;
use super::{remove, search};
use crate::json::{Json, Text};

/// The rules that detect secrets. The default is the built-in rules, which the functions of this module apply.
///
/// ```
/// use auditline::{json::Json, redact::Rules};
///
/// let mut rules = Rules::default();
/// rules.add_key("door_code");
/// let arguments = Json::parse(r#"{"doorCode": 4711, "floor": 2}"#)?;
/// assert_eq!(rules.json(&arguments).as_str(), r#"{"doorCode": "[REDACTED]", "floor": 2}"#);
/// # Ok::<(), auditline::json::SyntaxError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Rules {
    custom: CustomRules,
}

impl Rules {
    /// Also redacts the value of `key`, in JSON and in `key=value` text. The whole name is compared, ignoring ASCII
    /// case, `_`, `-` and spaces.
    pub fn add_key(&mut self, key: &str) -> &mut Self {
        self.custom.add_key(key);
        self
    }

    /// Also redacts each match of the regular expression `pattern` in a string, or only the group named `secret` if
    /// there is one. The syntax is that of the `regex` crate, with ASCII classes.
    ///
    /// # Errors
    ///
    /// If `pattern` is invalid, is too large, or matches the empty string.
    #[cfg(feature = "patterns")]
    pub fn add_pattern(&mut self, pattern: &str) -> Result<&mut Self, PatternError> {
        self.custom.patterns.push(Pattern::parse(pattern)?);
        Ok(self)
    }

    /// Like [`find`](super::find).
    pub fn find(&self, value: &Json<'_>) -> Vec<Secret> {
        search::Search::new(&self.custom).find(value)
    }

    /// Like [`find_in_string`](super::find_in_string).
    pub fn find_in_string(&self, string: &Text<'_>) -> Vec<Secret> {
        search::Search::new(&self.custom).find_in_string(string)
    }

    /// Like [`find_in_text`](super::find_in_text).
    pub fn find_in_text(&self, text: &str) -> Vec<Secret> {
        search::Search::new(&self.custom).find_in_decoded(text.as_bytes())
    }

    /// Like [`json`](super::json).
    pub fn json<'a>(&self, value: &'a Json<'_>) -> Json<'a> {
        remove::redact_json(search::Search::new(&self.custom), value)
    }

    /// Like [`string`](super::string).
    pub fn string<'a>(&self, string: &'a Text<'_>) -> Text<'a> {
        remove::redact_string(search::Search::new(&self.custom), string)
    }

    /// Like [`text`](super::text).
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        remove::redact_text(search::Search::new(&self.custom), text)
    }
}
