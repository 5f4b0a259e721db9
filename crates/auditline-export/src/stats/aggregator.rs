//! Aggregates runs from evidence or from Article 12 documents.

use std::hash::Hash;
use std::thread;

use auditline::Timestamp;
use auditline::record::Decision;
use auditline_evidence::parallel::join_thread;
use auditline_evidence::selection::UnknownName;
use auditline_evidence::{DecisionKind, Filter, Limits, Location, Status};
use indexmap::IndexMap;

use super::grouping::{Grouping, RunKeys};
use super::model::{
    Count, DecisionCount, GroupStats, Latency, Outcomes, RunStats, SlowRun, Stats, ToolCount, ToolStats,
};

/// What [`Stats`] has besides the totals and the tools.
#[derive(Clone, Copy, Debug)]
pub struct StatsOptions {
    /// The number of top tools and slowest runs to list.
    pub top: usize,
    pub grouping: Option<Grouping>,
}

pub(super) struct RunSample<'a> {
    pub keys: RunKeys<'a>,
    pub status: Status,
    pub duration_ms: Option<f64>,
    pub error_type: Option<&'a str>,
}

/// The runs to aggregate. They are listed once for each kind of group.
pub(super) trait RunSource: Sync {
    fn list_runs(&self) -> impl Iterator<Item = RunSample<'_>>;

    fn list_decisions(&self) -> impl Iterator<Item = DecisionKind<'_>>;

    /// The id and the location of the run at `index` in [`list_runs`](Self::list_runs).
    fn identify_run(&self, index: usize) -> (String, Location<'static>);
}

pub(super) fn aggregate(
    source: &impl RunSource,
    StatsOptions { top, grouping }: StatsOptions,
    filter: Filter,
    limits: Limits,
    unknown_names: Vec<UnknownName>,
) -> Stats {
    let list_groups = |grouping: Grouping| {
        let groups = aggregate_by(source, top, |run| grouping.get_key(run))
            .map(|(key, run_stats)| GroupStats { name: key.map(|key| key.to_text().into()), run_stats });
        let mut groups = Vec::from_iter(groups);
        if grouping == Grouping::Day {
            groups.sort_by(|a, b| a.name.cmp(&b.name));
        }
        groups
    };
    let (tools, overall, groups) = thread::scope(|scope| {
        let tools = scope.spawn(|| {
            let tools = aggregate_by(source, top, |run| (run.attribution.server, run.tool));
            Vec::from_iter(tools.map(|((server, tool), run_stats)| ToolStats {
                tool: tool.to_owned(),
                server: server.map(str::to_owned),
                run_stats,
            }))
        });
        let groups = grouping.map(|grouping| scope.spawn(move || list_groups(grouping)));
        let overall = aggregate_by(source, top, |_| ()).next().map(|((), overall)| overall);
        let overall = overall.unwrap_or_else(|| RunGroup::default().finish(top, source));
        (join_thread(tools), overall, groups.map(join_thread))
    });
    let called = tools.iter().filter(|tool| tool.run_stats.runs > 0).take(top);
    let top_tools = called
        .map(|tool| ToolCount { name: tool.tool.clone(), server: tool.server.clone(), count: tool.run_stats.runs })
        .collect();
    Stats { format_version: 1, filter, overall, top_tools, tools, by: grouping, groups, limits, unknown_names }
}

/// Returns the statistics of each key, by descending run count.
fn aggregate_by<'a, K: Hash + Eq>(
    source: &'a impl RunSource,
    top: usize,
    get_key: impl Fn(&RunKeys<'a>) -> K,
) -> impl Iterator<Item = (K, RunStats)> {
    let mut groups = Ranking::<K, RunGroup<'a>>::default();
    for (index, sample) in source.list_runs().enumerate() {
        groups.entry(get_key(&sample.keys)).or_default().add(index, &sample, top);
    }
    for DecisionKind { tool, run_time, attribution, decision, stage, risk_type } in source.list_decisions() {
        let group = groups.entry(get_key(&RunKeys { tool, time: run_time, attribution })).or_default();
        *group.security.entry((decision, stage, risk_type)).or_default() += 1;
    }
    sort_by_count(groups, RunGroup::count_runs).map(move |(key, group)| (key, group.finish(top, source)))
}

struct SlowCandidate<'a> {
    index: usize,
    tool: &'a str,
    outcome: Status,
    duration_ms: f64,
}

#[derive(Default)]
struct RunGroup<'a> {
    /// Run counts, indexed by `Status`.
    outcomes: [u64; Status::ALL.len()],
    first: Option<Timestamp>,
    last: Option<Timestamp>,
    durations: Vec<f64>,
    errors: Ranking<&'a str, u64>,
    security: Ranking<(Decision, &'a str, &'a str), u64>,
    /// Candidates for the slowest runs, truncated to `top` whenever there are `2 * top`.
    slowest: Vec<SlowCandidate<'a>>,
    slowest_threshold_ms: Option<f64>,
}

impl<'a> RunGroup<'a> {
    fn count_runs(&self) -> u64 {
        self.outcomes.iter().sum()
    }

    fn add(&mut self, index: usize, sample: &RunSample<'a>, top: usize) {
        self.outcomes[sample.status as usize] += 1;
        self.first = self.first.into_iter().chain(sample.keys.time).min();
        self.last = self.last.max(sample.keys.time);
        if let Some(kind) = sample.error_type {
            *self.errors.entry(kind).or_default() += 1;
        }
        let Some(duration_ms) = sample.duration_ms else { return };
        self.durations.push(duration_ms);
        if top > 0 && self.slowest_threshold_ms.is_none_or(|threshold| duration_ms > threshold) {
            let (tool, outcome) = (sample.keys.tool, sample.status);
            self.slowest.push(SlowCandidate { index, tool, outcome, duration_ms });
            if self.slowest.len() / 2 >= top {
                self.truncate_slowest(top);
            }
        }
    }

    fn truncate_slowest(&mut self, top: usize) {
        self.slowest.sort_by(|a, b| b.duration_ms.total_cmp(&a.duration_ms));
        self.slowest.truncate(top);
        self.slowest_threshold_ms = self.slowest.last().map(|run| run.duration_ms);
    }

    fn finish(mut self, top: usize, source: &impl RunSource) -> RunStats {
        self.truncate_slowest(top);
        let slowest = self.slowest.iter().map(|&SlowCandidate { index, tool, outcome, duration_ms }| {
            let (run_id, location) = source.identify_run(index);
            SlowRun { run_id, tool: tool.to_owned(), outcome, duration_ms, location }
        });
        let runs = self.count_runs();
        let [completed, failed, interrupted, blocked, timeout, unfinished, input_required, unknown] = self.outcomes;
        let decisions = sort_by_count(self.security, |&count| count);
        RunStats {
            runs,
            first: self.first,
            last: self.last,
            success_rate: (runs > 0).then(|| completed as f64 / runs as f64),
            outcomes: Outcomes {
                completed,
                failed,
                interrupted,
                blocked,
                timeout,
                unfinished,
                input_required,
                unknown,
            },
            latency_ms: compute_latency(self.durations),
            errors: sort_by_count(self.errors, |&count| count)
                .map(|(name, count)| Count { name: name.to_owned(), count })
                .collect(),
            security: decisions
                .map(|((decision, stage, risk_type), count)| DecisionCount {
                    decision,
                    stage: stage.to_owned(),
                    risk_type: risk_type.to_owned(),
                    count,
                })
                .collect(),
            slowest: slowest.collect(),
        }
    }
}

fn compute_latency(mut durations: Vec<f64>) -> Option<Latency> {
    let count = durations.len();
    let last = count.checked_sub(1)?;
    let mean_without_overflow = || compensated_sum(durations.iter().map(|duration| duration / count as f64));
    let mean = Some(compensated_sum(durations.iter().copied()) / count as f64).filter(|mean| mean.is_finite());
    let mean = mean.unwrap_or_else(mean_without_overflow);
    // The indices descend, so each selection only searches the prefix that the previous one partitioned.
    let mut end = count;
    let [max, p99, p95, p50, min] = [last, count * 99 / 100, count * 95 / 100, count / 2, 0].map(|index| {
        let value = *durations[..end].select_nth_unstable_by(index, f64::total_cmp).1;
        end = index + 1;
        value
    });
    Some(Latency { count: count as u64, mean, min, p50, p95, p99, max })
}

/// Neumaier's compensated sum, whose error does not grow with the number of values.
fn compensated_sum(values: impl Iterator<Item = f64>) -> f64 {
    let (total, compensation) = values.fold((0.0_f64, 0.0), |(total, compensation), value| {
        let (large, small) = if total.abs() >= value.abs() { (total, value) } else { (value, total) };
        (large + small, compensation + ((large - (large + small)) + small))
    });
    total + compensation
}

/// Counts in insertion order, which breaks ties in [`sort_by_count`].
type Ranking<K, V> = IndexMap<K, V, foldhash::fast::RandomState>;

fn sort_by_count<K, V>(map: Ranking<K, V>, count: impl Fn(&V) -> u64) -> impl Iterator<Item = (K, V)> {
    map.sorted_by(move |_, left, _, right| count(right).cmp(&count(left)))
}
