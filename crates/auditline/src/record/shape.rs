//! Errors for valid JSON that is not a valid record.

use std::fmt;

use crate::json::{Json, Type};

/// A field that is missing, or whose value the format does not allow. It never quotes the value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShapeError {
    /// The field, such as `findings[2].line`.
    pub path: String,
    /// The problem with the field.
    pub problem: ShapeProblem,
}

/// The problem with a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShapeProblem {
    /// The field is required but absent.
    Missing,
    /// The field has the wrong type, or a value with invalid syntax.
    Invalid {
        /// A description of the expected value.
        expected: &'static str,
        /// The JSON type of the actual value.
        found: Type,
        /// The number of characters in the actual value, if it is a string.
        string_length: Option<usize>,
    },
}

impl fmt::Display for ShapeError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = if self.path.is_empty() { "the value".to_owned() } else { format!("`{}`", self.path) };
        match self.problem {
            ShapeProblem::Missing => write!(formatter, "{subject} is missing"),
            ShapeProblem::Invalid { expected, string_length: Some(length), .. } => {
                write!(formatter, "{subject} is a string of length {length}; expected {expected}")
            }
            ShapeProblem::Invalid { expected, found, .. } => {
                write!(formatter, "{subject} is {found}; expected {expected}")
            }
        }
    }
}

impl std::error::Error for ShapeError {}

/// Boxed, so that the results on the hot path stay small.
pub(crate) type ShapeResult<T> = Result<T, Box<Mismatch>>;

/// A [`ShapeError`] that is being propagated. Each enclosing value prepends its key or index to the path.
#[derive(Debug)]
pub(crate) struct Mismatch {
    pub problem: ShapeError,
    /// The value's memory address. Every value is a slice of its line, so this determines its column.
    pub address: usize,
}

impl Mismatch {
    #[inline]
    pub(crate) fn check_type(raw: &str, kind: Type, expected: &'static str) -> ShapeResult<()> {
        if Type::detect(raw) == kind { Ok(()) } else { Err(Self::invalid(raw, expected)) }
    }

    #[cold]
    pub(crate) fn invalid(raw: &str, expected: &'static str) -> Box<Self> {
        let string_length = Json::from_valid(raw).as_text().map(|text| text.decode().chars().count());
        Self::new(raw, "", ShapeProblem::Invalid { expected, found: Type::detect(raw), string_length })
    }

    #[cold]
    pub(crate) fn missing(object: &str, key: &str) -> Box<Self> {
        Self::new(object, key, ShapeProblem::Missing)
    }

    fn new(raw: &str, path: &str, problem: ShapeProblem) -> Box<Self> {
        Box::new(Self { problem: ShapeError { path: path.to_owned(), problem }, address: raw.as_ptr().addr() })
    }

    #[cold]
    pub(crate) fn in_field(mut self: Box<Self>, key: &str) -> Box<Self> {
        let path = &mut self.problem.path;
        let dot = if path.is_empty() || path.starts_with('[') { "" } else { "." };
        *path = format!("{key}{dot}{path}");
        self
    }
}
