//! Starts new series when the counters would decrease.
//!
//! Prometheus takes a decrease for a restart from zero, so `increase()` would count every remaining run again. It
//! ignores the first value of a new series.

/// The alert rules compare the age of each counter with that of this gauge, so it has the label too.
const REFERENCE_GAUGE: &str = "auditline_evidence_lines";

/// What is known of earlier exports.
#[derive(Clone, Debug, Default)]
pub struct ExportHistory {
    /// How many times `prune` has removed evidence.
    pub removal_count: u64,
    /// The output that this export replaces, or an empty string.
    pub previous_output: String,
}

impl ExportHistory {
    /// Adds the label `generation` to the counters in `metrics`, unless they have never decreased.
    pub(super) fn label_counters(&self, metrics: &str) -> String {
        let read_generation = |(series, _): (&str, f64)| {
            series.strip_prefix(REFERENCE_GAUGE)?.strip_prefix("{generation=\"")?.strip_suffix("\"}")?.parse().ok()
        };
        let previous_generation = parse_samples(&self.previous_output).find_map(read_generation);
        let generation = self.removal_count.max(previous_generation.unwrap_or(0));
        let labelled = add_generation(metrics, generation);
        let previous_values: foldhash::HashMap<_, _> = parse_samples(&self.previous_output).collect();
        let has_decrease = parse_samples(&labelled).any(|(series, value)| {
            is_counter(series) && previous_values.get(series).is_some_and(|&previous| value < previous)
        });
        if has_decrease { add_generation(metrics, generation.saturating_add(1)) } else { labelled }
    }
}

/// Returns the series and the value of `line`, or `None` for a comment.
fn split_sample(line: &str) -> Option<(&str, &str)> {
    line.rsplit_once(' ').filter(|_| !line.starts_with('#'))
}

fn parse_samples(metrics: &str) -> impl Iterator<Item = (&str, f64)> {
    metrics.lines().filter_map(split_sample).filter_map(|(series, value)| Some((series, value.parse().ok()?)))
}

fn is_counter(series: &str) -> bool {
    let name = series.split('{').next().unwrap_or_default();
    ["_total", "_bucket", "_sum", "_count"].iter().any(|suffix| name.ends_with(suffix))
}

fn add_generation(metrics: &str, generation: u64) -> String {
    let has_label = |(series, _): &(&str, &str)| generation > 0 && (is_counter(series) || *series == REFERENCE_GAUGE);
    let format_line = |line: &str| match split_sample(line).filter(has_label) {
        Some((series, value)) => {
            let (start, separator) = series.strip_suffix('}').map_or((series, '{'), |start| (start, ','));
            format!("{start}{separator}generation=\"{generation}\"}} {value}\n")
        }
        None => format!("{line}\n"),
    };
    metrics.lines().map(format_line).collect()
}
