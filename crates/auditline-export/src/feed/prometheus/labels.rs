//! Formats label values, and bounds the cardinality of a family that has one counter for each value.

use auditline_util::{escape_control_characters, truncate};
use indexmap::IndexMap;

use crate::personal::{Scrubber, TextKind};

/// The label value of all series beyond the cardinality limit.
pub(super) const OTHER: &str = "(other)";

const MAX_VALUE_CHARS: usize = 128;

/// Formats `name="value"` pairs, separated by commas. Values that are equal after scrubbing and truncation give the
/// same text, and must share a series.
pub(super) fn format_labels<'a>(
    labels: impl IntoIterator<Item = (&'a str, &'a str)>,
    scrubber: &mut Scrubber<'_>,
) -> String {
    let pairs = labels.into_iter().map(|(name, value)| {
        let kind = if name == "server" && value != OTHER { scrubber.classify_name(name) } else { TextKind::Name };
        let scrubbed = scrubber.scrub_text(value, kind);
        let escaped = escape_control_characters(&scrubbed);
        let truncated = truncate(&escaped, MAX_VALUE_CHARS, "");
        format!(r#"{name}="{}""#, truncated.replace('\\', r"\\").replace('"', r#"\""#))
    });
    pairs.collect::<Vec<_>>().join(",")
}

/// Counts `values`, and returns the labels and counts of the `max_values` most frequent, and of [`OTHER`].
///
/// One more value raises the total by 1, and the sum of the greatest counts by at most 1. So their difference, which
/// is `OTHER`, never decreases, in whatever order the evidence arrives.
pub(super) fn count_most_frequent<'a, const N: usize>(
    names: [&'static str; N],
    values: impl Iterator<Item = [&'a str; N]>,
    max_values: usize,
    scrubber: &mut Scrubber<'_>,
) -> Vec<(String, u64)> {
    let mut counts = IndexMap::<_, u64, foldhash::fast::RandomState>::default();
    values.for_each(|values| *counts.entry(values).or_default() += 1);
    let mut series = IndexMap::<_, u64>::new();
    for (values, count) in counts {
        *series.entry(format_labels(names.into_iter().zip(values), scrubber)).or_default() += count;
    }
    let other_labels = format_labels(names.map(|name| (name, OTHER)), scrubber);
    let mut other_count = series.shift_remove(&other_labels).unwrap_or(0);
    series.sort_by(|_, left, _, right| right.cmp(left));
    other_count += series.drain(max_values.min(series.len())..).map(|(_, count)| count).sum::<u64>();
    series.into_iter().chain((other_count > 0).then_some((other_labels, other_count))).collect()
}
