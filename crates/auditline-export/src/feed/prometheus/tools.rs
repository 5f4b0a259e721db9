//! Assigns each run to the series of its server and tool, or to `(other)`.
//!
//! Runs are assigned in the order in which they ended, and each assignment depends only on earlier ones. A run that
//! ends later therefore moves no other run, and no counter decreases.

use auditline::Timestamp;
use auditline_evidence::{Catalog, RunSummary, Status};
use indexmap::IndexMap;

use super::labels::{OTHER, format_labels};
use crate::personal::Scrubber;

pub(super) const BUCKETS_MS: [f64; 14] =
    [5.0, 10.0, 25.0, 50.0, 100.0, 250.0, 500.0, 1e3, 2.5e3, 5e3, 1e4, 3e4, 6e4, 3e5];

#[derive(Default)]
pub(super) struct ToolMetrics {
    /// Run counts, indexed by `Status`.
    pub outcomes: [u64; Status::ALL.len()],
    pub buckets: [u64; BUCKETS_MS.len() + 1],
    pub total_ms: f64,
    /// The start of the latest blocked run.
    pub last_blocked: Option<Timestamp>,
}

impl ToolMetrics {
    fn add_run(&mut self, run: &RunSummary) {
        self.outcomes[run.status as usize] += 1;
        if let Some(duration) = run.duration_ms() {
            self.buckets[BUCKETS_MS.partition_point(|&bound| bound < duration)] += 1;
            self.total_ms += duration.max(0.0);
        }
        self.last_blocked = self.last_blocked.max((run.status == Status::Blocked).then_some(run.time));
    }
}

/// Returns the metrics by their labels. The first `max_values` tools get a series. So do the first `max_values` tools
/// that returned a result, which a mistyped name never does.
pub(super) fn aggregate_tools(
    catalog: &Catalog<'_>,
    max_values: usize,
    scrubber: &mut Scrubber<'_>,
) -> IndexMap<String, ToolMetrics> {
    let mut runs = Vec::from_iter(catalog.runs());
    runs.sort_by_key(|run| (run.status == Status::Unfinished, compute_end_micros(run)));
    let mut series = IndexMap::<String, ToolMetrics>::new();
    let (mut indices, mut existing_tools) = (foldhash::HashMap::default(), foldhash::HashSet::default());
    let other_key = (None, OTHER);
    for run in runs {
        let key = (catalog.attribution(run).server, catalog.tool(run));
        let has_result = matches!(run.status, Status::Completed | Status::InputRequired);
        let is_new_existing_tool = has_result && existing_tools.len() < max_values && existing_tools.insert(key);
        let has_own_series = is_new_existing_tool || indices.len() < max_values || indices.contains_key(&key);
        let index =
            *indices.entry(if has_own_series { key } else { other_key }).or_insert_with_key(|&(server, tool)| {
                let labels = server.map(|server| ("server", server)).into_iter().chain([("tool", tool)]);
                let entry = series.entry(format_labels(labels, scrubber));
                let index = entry.index();
                entry.or_default();
                index
            });
        series[index].add_run(run);
    }
    series
}

fn compute_end_micros(run: &RunSummary) -> i64 {
    run.time.unix_micros().saturating_add((run.duration_ms().unwrap_or(0.0).max(0.0) * 1e3) as i64)
}
