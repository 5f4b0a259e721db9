use std::fmt;

use arbitrary::{Arbitrary, Unstructured};
use auditline::json::Json;
use auditline::{Kind, Record};
use auditline_testkit::{Generator, Node, ValueSet};

use crate::tree;

/// The ASCII record separator, which never occurs in JSON text.
const SEPARATOR: u8 = 0x1e;

/// The input of every target: some text, a separator, and choices for a [`Generator`].
///
/// Mutating the text covers inputs close to real evidence. The choices cover valid but unusual values that mutation
/// rarely produces.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// In a seed, a line of real evidence or a conformance case.
    pub text: &'a [u8],
    choices: &'a [u8],
}

impl<'a> Input<'a> {
    /// Splits the fuzzer's bytes at their first separator.
    pub fn new(bytes: &'a [u8]) -> Self {
        let mut parts = bytes.splitn(2, |&byte| byte == SEPARATOR);
        Self { text: parts.next().unwrap_or_default(), choices: parts.next().unwrap_or_default() }
    }

    /// Creates a generator that consumes the choices.
    pub fn create_generator(&self) -> Generator<'a> {
        Generator::new(self.choices, ValueSet::EdgeCases)
    }

    /// Parses the text as JSON.
    pub fn parse_json(&self) -> Option<Json<'a>> {
        Json::parse(str::from_utf8(self.text).ok()?).ok()
    }

    /// Returns the text if it is a valid record, or else a generated record.
    pub fn parse_or_generate_record(&self, generator: &mut Generator<'_>) -> (Kind, Node) {
        let from_text = self.parse_json().and_then(|json| {
            let kind = Kind::ALL.into_iter().find(|&kind| Record::parse(json.as_str(), kind).is_ok())?;
            Some((kind, tree::from_json(&json)))
        });
        from_text.unwrap_or_else(|| {
            let kind = generator.pick(&Kind::ALL);
            (kind, generator.generate_record(kind))
        })
    }
}

impl<'a> Arbitrary<'a> for Input<'a> {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        bytes.arbitrary().map(Self::new)
    }

    fn arbitrary_take_rest(bytes: Unstructured<'a>) -> arbitrary::Result<Self> {
        Ok(Self::new(bytes.take_rest()))
    }
}

impl fmt::Debug for Input<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "text b\"{}\", choices {:?}", self.text.escape_ascii(), self.choices)
    }
}
