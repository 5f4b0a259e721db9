//! Generates valid Audit v1 records, and invalid ones with exactly one defect.
//!
//! The generator has its own description of the format and shares no code with the reader or the schemas, so it is an
//! independent oracle for both.
//!
//! ```
//! for sample in auditline_testkit::generate_samples(7).take(100) {
//!     let read = auditline::Record::parse(&sample.line, sample.kind);
//!     assert_eq!(read.is_ok(), sample.defect.is_none(), "{sample:?}");
//! }
//! ```

mod format;
mod generator;
mod node;
mod patterns;
mod records;

use auditline::Kind;
pub use generator::{Generator, ValueSet};
pub use node::{Member, Node, Spacing};

/// One line of JSON, and whether it is a valid record.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The kind of record that the line was generated as.
    pub kind: Kind,
    /// The line, without a line terminator.
    pub line: String,
    /// The path of the one missing or invalid field, such as `findings[0].line`.
    pub defect: Option<String>,
}

/// Returns an infinite sequence of samples of every kind, about half of them valid. Their values are
/// [`ValueSet::Portable`], and the sequence is determined by `seed`.
pub fn generate_samples(seed: u64) -> impl Iterator<Item = Sample> {
    let mut random = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(move || {
        let mut choices = [0; 2048];
        random.fill(&mut choices);
        Generator::new(&choices, ValueSet::Portable).generate_sample()
    })
}
