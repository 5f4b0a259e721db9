//! The declaration of a rule: its id, severity, reason and example.

use std::borrow::Cow;
use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use crate::requirement::Requirement;

/// The severity of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    /// The evidence alone proves that it is damaged or was written wrongly.
    Error,
    /// It may indicate damage, but can also occur in an undamaged tree.
    Warning,
    /// A limit of the evidence that is not a fault.
    Note,
}

/// One thing that [`check`](crate::check) looks for. In JSON it is its id.
#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    /// A stable, readable name, such as `missing-started`.
    pub id: &'static str,
    pub severity: Severity,
    /// The requirement of the format that it enforces.
    pub requirement: &'static Requirement,
    /// Whether a finding fails a conformance case. False for advice, and for a heuristic where a case has the
    /// exact expectation.
    pub applies_to_writers: bool,
    /// What a finding means, with Markdown code spans.
    pub reason: &'static str,
    /// A change that makes valid evidence violate this rule and no other.
    pub example: Example,
}

impl Serialize for Rule {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.id)
    }
}

impl JsonSchema for Rule {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Rule".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        String::json_schema(generator)
    }
}

/// A change to an evidence tree. The tests apply each one to a valid tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Example {
    /// In this file, the first occurrence of one text becomes another.
    Replace(&'static str, &'static str, &'static str),
    /// In this file, the first line that contains a text is deleted.
    DropLine(&'static str, &'static str),
    /// In this file, the first line that contains a text is duplicated.
    RepeatLine(&'static str, &'static str),
    /// A text is appended to this file, which may be new.
    Append(&'static str, &'static str),
    /// A change that takes more than one edit of text.
    Prose(&'static str),
}

impl fmt::Display for Example {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Replace(file, old, "") => write!(out, "In `{file}`, `{old}` is deleted."),
            Self::Replace(file, old, new) => write!(out, "In `{file}`, `{old}` becomes `{new}`."),
            Self::DropLine(file, text) => write!(out, "In `{file}`, a line with `{text}` is deleted."),
            Self::RepeatLine(file, text) => write!(out, "In `{file}`, a line with `{text}` is duplicated."),
            Self::Append(file, "") => write!(out, "The tree has a file `{file}`."),
            Self::Append(file, text) => write!(out, "`{file}` ends in `{}`.", text.trim_end()),
            Self::Prose(text) => out.write_str(text),
        }
    }
}

impl Rule {
    pub(crate) const fn new(
        id: &'static str,
        severity: Severity,
        requirement: &'static Requirement,
        reason: &'static str,
        example: Example,
    ) -> Self {
        Self { id, severity, requirement, applies_to_writers: true, reason, example }
    }

    pub(crate) const fn operators_only(self) -> Self {
        Self { applies_to_writers: false, ..self }
    }
}

/// Declares a `static` for each `NAME: Severity "id", REQUIREMENT, "reason", example;` and lists it in the module's
/// `RULES`, so that none can be left out. `.operators_only()` may follow the requirement.
macro_rules! rules {
    ($($name:ident: $severity:ident $id:literal, $requirement:ident $(.$modifier:ident())?, $reason:literal, $example:expr;)+) => {
        $(
            #[doc = $reason]
            pub static $name: $crate::rule::Rule = {
                use $crate::rule::{Example::*, Rule, Severity};
                Rule::new($id, Severity::$severity, $crate::requirement::$requirement, $reason, $example)$(.$modifier())?
            };
        )+

        pub(crate) static RULES: &[&$crate::rule::Rule] = &[$(&$name),+];
    };
}
pub(crate) use rules;
