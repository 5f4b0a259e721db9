//! The structural comparison of an expected and a found JSON value. Key order, whitespace, escapes and number
//! notation are ignored. The caller decides which differences are acceptable, and what the others violate.

use std::collections::HashMap;

use auditline::json::{Json, Text, Type};
use auditline_check::requirement::Requirement;
use auditline_util::truncate_middle;

use crate::report::Problem;

pub enum FieldPath<'a> {
    Field(&'a str),
    Member(&'a FieldPath<'a>, &'a Text<'a>),
    Item(&'a FieldPath<'a>, usize),
}

/// A scalar that differs, a type or an array length that differs, or a member that only one side has.
pub struct Difference<'a> {
    pub field_path: &'a FieldPath<'a>,
    pub expected: Option<&'a Json<'a>>,
    pub found: Option<&'a Json<'a>>,
    /// For an added member: whether an expected sibling key has a lone surrogate, and so may have been renamed.
    pub may_be_renamed: bool,
}

type Visitor<'v> = &'v mut dyn FnMut(Difference<'_>);

/// Calls `visit` for each difference at or below `field_path`, in the order of `expected`.
pub fn diff_values(field_path: &FieldPath<'_>, expected: &Json<'_>, found: Option<&Json<'_>>, visit: Visitor<'_>) {
    match (expected.kind(), found.filter(|found| found.kind() == expected.kind())) {
        (_, Some(found)) if found == expected => {}
        (Type::Object, Some(found)) => diff_members(Some(field_path), expected, found, visit),
        (Type::Array, Some(found)) if expected.items().count() == found.items().count() => {
            for (index, (expected, found)) in expected.items().zip(found.items()).enumerate() {
                diff_values(&FieldPath::Item(field_path, index), &expected, Some(&found), visit);
            }
        }
        (Type::String, Some(found)) if expected.as_text() == found.as_text() => {}
        (Type::Number, Some(found)) if expected.as_number() == found.as_number() => {}
        _ => visit(Difference { field_path, expected: Some(expected), found, may_be_renamed: false }),
    }
}

/// Compares two objects. `parent` is `None` for whole records.
pub fn diff_members(parent: Option<&FieldPath<'_>>, expected: &Json<'_>, found: &Json<'_>, visit: Visitor<'_>) {
    let mut unmatched: HashMap<_, _> = found.members().collect();
    for (key, value) in expected.members() {
        diff_values(&FieldPath::from_key(parent, &key), &value, unmatched.remove(&key).as_ref(), visit);
    }
    if !unmatched.is_empty() {
        let may_be_renamed = expected.members().any(|(key, _)| has_lone_surrogate(&key));
        for (key, value) in found.members().filter(|(key, _)| unmatched.contains_key(key)) {
            let field_path = &FieldPath::from_key(parent, &key);
            visit(Difference { field_path, expected: None, found: Some(&value), may_be_renamed });
        }
    }
}

impl Difference<'_> {
    pub fn to_problem(&self, violated: &Requirement, predicate: &str) -> Problem {
        self.field_path.describe_fault(violated, predicate, self.expected.map(Json::as_str), self.found)
    }

    /// Whether both sides are numbers that round to the same double.
    pub fn is_rounding(&self) -> bool {
        self.is_equal_by(to_double)
    }

    /// Whether `normalize` maps both sides to the same value, and not to `None`.
    pub fn is_equal_by<T: PartialEq>(&self, normalize: impl Fn(&Json<'_>) -> Option<T>) -> bool {
        self.expected.and_then(&normalize).is_some_and(|expected| Some(expected) == self.found.and_then(&normalize))
    }
}

impl<'a> FieldPath<'a> {
    fn from_key(parent: Option<&'a FieldPath<'a>>, key: &'a Text<'a>) -> Self {
        parent.map_or(Self::Field(key.escaped()), |parent| Self::Member(parent, key))
    }

    /// Builds the problem for this field, with `predicate` after its name. `None` on either side means that the field
    /// is absent.
    pub fn describe_fault(
        &self,
        violated: &Requirement,
        predicate: &str,
        expected: Option<&str>,
        found: Option<&Json>,
    ) -> Problem {
        let predicate = if found.is_none() && matches!(self, Self::Field(_)) { "is missing" } else { predicate };
        let problem = Problem::new(violated, format!("`{}` {predicate}", self.top_field()))
            .with_expected(expected.unwrap_or("(absent)"))
            .with_found(found.map_or("(absent)", Json::as_str));
        Problem { field: Some(truncate_middle(&self.format_path()).into()), ..problem }
    }

    fn top_field(&self) -> &str {
        match self {
            Self::Field(name) => name,
            Self::Member(parent, _) | Self::Item(parent, _) => parent.top_field(),
        }
    }

    fn format_path(&self) -> String {
        let is_word = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || c == '_');
        match self {
            Self::Field(name) => (*name).to_owned(),
            Self::Member(parent, key) if is_word(key.escaped()) => {
                format!("{}.{}", parent.format_path(), key.escaped())
            }
            Self::Member(parent, key) => format!("{}[\"{}\"]", parent.format_path(), key.escaped()),
            Self::Item(parent, index) => format!("{}[{index}]", parent.format_path()),
        }
    }
}

pub fn has_lone_surrogate(text: &Text<'_>) -> bool {
    str::from_utf8(&text.to_wtf8()).is_err()
}

pub fn to_double(value: &Json<'_>) -> Option<f64> {
    value.as_number().map(|number| number.to_f64())
}
