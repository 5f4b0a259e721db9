//! The result of a rule: a range of personal data and its category.

use std::ops::Range;

/// The type of a removed value, which determines its marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "UPPERCASE")]
pub(super) enum Category {
    Email,
    Phone,
    Card,
    Account,
    User,
    Actor,
    Ip,
    Personal,
    /// Not known to be personal, and not known to be operational.
    Withheld,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct PersonalMatch {
    pub range: Range<usize>,
    pub category: Category,
    /// Detected by a key or label instead of by its own pattern, so repetitions must be matched as known values.
    pub needs_context: bool,
}

impl PersonalMatch {
    pub(super) fn from_pattern(range: Range<usize>, category: Category) -> Self {
        Self { range, category, needs_context: false }
    }

    pub(super) fn from_context(range: Range<usize>, category: Category) -> Self {
        Self { range, category, needs_context: true }
    }
}

pub(super) fn merge_overlapping(mut matches: Vec<PersonalMatch>) -> Vec<PersonalMatch> {
    matches.sort_by_key(|matched| (matched.range.start, std::cmp::Reverse(matched.range.end)));
    matches.dedup_by(|later, earlier| {
        let overlaps = later.range.start < earlier.range.end;
        if overlaps {
            earlier.range.end = earlier.range.end.max(later.range.end);
        }
        overlaps
    });
    matches
}

/// Whether a match may start at `at`: no letter or digit precedes it, except in a literal escape such as `\n`.
pub(super) fn starts_word(text: &[u8], at: usize) -> bool {
    matches!(text[..at], [.., b'\\', b'n' | b'r' | b't']) || !text[..at].last().is_some_and(u8::is_ascii_alphanumeric)
}
