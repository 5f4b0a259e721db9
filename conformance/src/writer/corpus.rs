//! Loads writer cases.

use super::protocol::Capability;
use crate::case::files::{CaseText, embed_files, parse_files};

/// Basic topics come first, so that the first failure shown is the simplest.
pub(super) const BUILT_IN: &[(&str, &str)] = embed_files!("cases", ".jsonl":
    "lifecycle" "outcome" "time" "input" "source" "optional" "redact" "url" "keep" "embedded" "tool-name" "security"
    "snapshot" "durability" "write-failure" "rotation" "concurrency" "race" "size" "count"
);

/// Requests, and the records that they must produce.
pub type Case = crate::case::Case<CaseText<Capability>>;
pub type Corpus = crate::case::Corpus<CaseText<Capability>>;

impl Corpus {
    pub fn built_in() -> Self {
        Self::parse("built-in", BUILT_IN).expect("a test loads the built-in corpus")
    }

    /// Parses `files`, given as name and text. The steps of a case are validated when it runs.
    pub fn parse(name: &str, files: &[(impl AsRef<str>, impl AsRef<str>)]) -> anyhow::Result<Self> {
        let content: String = files.iter().map(|(_, text)| text.as_ref()).collect();
        Self::new(name, &content, parse_files(files)?).validate("jsonl")
    }
}
