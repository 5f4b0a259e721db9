use std::borrow::Cow;
use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

/// A line, or a whole file, of the evidence.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Location<'a> {
    /// The root, when several were read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root: Option<Cow<'a, str>>,
    /// The file's path from its root, or as given on the command line.
    pub file: Cow<'a, str>,
    /// The line, from 1. Absent for a whole file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
}

impl Location<'_> {
    /// The file's path, with its root when several were read.
    pub fn path(&self) -> Cow<'_, str> {
        match &self.root {
            Some(root) => format!("{}/{}", root.trim_end_matches('/'), self.file).into(),
            None => Cow::Borrowed(&self.file),
        }
    }

    /// Converts to a value that borrows nothing.
    pub fn into_owned(self) -> Location<'static> {
        let root = self.root.map(|root| root.into_owned().into());
        Location { root, file: self.file.into_owned().into(), line: self.line }
    }
}

impl fmt::Display for Location<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.path())?;
        self.line.map_or(Ok(()), |line| write!(out, ":{line}"))
    }
}

/// A line or a file that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Unread {
    /// Its location.
    #[serde(flatten)]
    pub location: Location<'static>,
    /// The cause. It never quotes the evidence.
    pub cause: String,
}

impl fmt::Display for Unread {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.location, self.cause)
    }
}
