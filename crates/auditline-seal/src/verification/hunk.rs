//! Words one edit as a violation.

use auditline::RunId;
use auditline_util::{format_count, format_count_with};

use crate::violation::{Violation, ViolationKind};

pub struct Hunk<'a> {
    pub kind: ViolationKind,
    pub file: &'a str,
    pub line: Option<u64>,
    pub sealed_count: usize,
    pub present_count: usize,
    pub run_id: Option<RunId>,
    pub content_hash: u64,
    /// Whether it also stands for lines elsewhere.
    pub is_scattered: bool,
}

impl Hunk<'_> {
    pub fn to_violation(&self) -> Violation {
        let Self { kind, file, line, sealed_count, present_count, run_id, content_hash, is_scattered } = *self;
        let sealed = format_count_with(sealed_count, "sealed line is", "sealed lines are");
        let location = if is_scattered { "at several points, the first of them here" } else { "here" };
        let message = match kind {
            ViolationKind::Missing if line.is_none() => {
                format!("{sealed} missing, and no file holds the rest of this ledger")
            }
            ViolationKind::Missing => format!("{sealed} missing {location}"),
            ViolationKind::Inserted => {
                format!("{} inserted {location}", format_count_with(present_count, "line was", "lines were"))
            }
            ViolationKind::Reordered => format!("{sealed} out of order {location}"),
            _ if (sealed_count, present_count) == (1, 1) => "this line was changed after it was sealed".to_owned(),
            _ => format!("{sealed} replaced by {} here", format_count(present_count, "other line")),
        };
        let extent = format!("{sealed_count}-{present_count}-{:08x}", content_hash >> 32);
        Violation { kind, file: file.to_owned(), line, run_id, message, extent }
    }
}
