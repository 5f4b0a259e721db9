//! Lays out bar charts, stacked by outcome. They are drawn as SVG, so they print and need no script. Horizontal
//! coordinates are percentages, so a chart fits any width while its text keeps its size.

use auditline::Timestamp;

use super::index::RunIndex;
use super::outcome::Outcome;
use super::text::{format_number, format_time, format_total};

/// The plot area within the template's `svg`, in pixels.
const BOTTOM: f64 = 176.0;
const HEIGHT: f64 = 140.0;
/// How far a bar that exceeds the axis extends above it.
const OVERFLOW_HEIGHT: f64 = 18.0;
/// The minimum bar height, which keeps a small count visible.
const MIN_HEIGHT: f64 = 2.5;
/// The axis excludes up to `MAX_OUTLIERS` columns that are this many times as high as all others.
const OUTLIER_FACTOR: u64 = 10;
const MAX_OUTLIERS: usize = 3;

const MAX_COLUMNS: i64 = 64;
const MAX_TIME_LABELS: usize = 8;
const DAY: i64 = 86_400;
#[rustfmt::skip]
const STEPS: &[(i64, &str)] = &[
    (1, "second"), (5, "5 seconds"), (15, "15 seconds"), (60, "minute"), (300, "5 minutes"), (900, "15 minutes"),
    (3600, "hour"), (3 * 3600, "3 hours"), (6 * 3600, "6 hours"), (DAY, "day"), (7 * DAY, "7 days"),
    (30 * DAY, "30 days"), (365 * DAY, "365 days"), (73_000 * DAY, "73000 days"),
];
#[rustfmt::skip]
const LATENCIES: &[(f64, &str)] = &[
    (1.0, "≤ 1 ms"), (3.0, "≤ 3 ms"), (10.0, "≤ 10 ms"), (30.0, "≤ 30 ms"), (100.0, "≤ 100 ms"), (300.0, "≤ 300 ms"),
    (1e3, "≤ 1 s"), (3e3, "≤ 3 s"), (1e4, "≤ 10 s"), (3e4, "≤ 30 s"), (1e5, "≤ 100 s"), (3e5, "≤ 300 s"),
    (f64::INFINITY, "longer"),
];

pub(super) struct Chart {
    pub caption: String,
    pub bars: Vec<Bar>,
    pub labels: Vec<AxisLabel>,
    /// The `y` coordinate and text of each y-axis tick.
    pub ticks: Vec<(f64, String)>,
    /// The total of the highest column, if it exceeds the axis.
    pub peak: Option<AxisLabel>,
    /// The `y` coordinate at which the columns that exceed the axis are interrupted.
    pub break_y: f64,
}

pub(super) struct Bar {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
    pub outcome: Outcome,
    pub title: String,
}

pub(super) struct AxisLabel {
    pub x: f64,
    pub text: String,
    /// Whether a narrow screen hides it.
    pub is_minor: bool,
}

impl AxisLabel {
    /// Returns the `text-anchor` that keeps the label within the chart.
    pub(super) fn get_anchor(&self) -> &'static str {
        match self.x {
            ..8.0 => "start",
            92.0.. => "end",
            _ => "middle",
        }
    }
}

/// A period divided into equal buckets of a round length.
pub(super) struct TimeAxis {
    step_seconds: i64,
    unit: &'static str,
    first_bucket: i64,
    bucket_count: usize,
}

impl TimeAxis {
    pub(super) fn new(first: Timestamp, last: Timestamp) -> Self {
        let mut axes = STEPS.iter().map(|&(step_seconds, unit)| {
            let [first_bucket, last_bucket] =
                [first, last].map(|it| it.unix_micros().div_euclid(step_seconds * 1_000_000));
            Self { step_seconds, unit, first_bucket, bucket_count: (last_bucket - first_bucket + 1) as usize }
        });
        axes.find(|axis| axis.bucket_count <= MAX_COLUMNS as usize).expect("the last step covers years 0 to 9999")
    }

    fn find_bucket(&self, time: Timestamp) -> usize {
        (time.unix_micros().div_euclid(self.step_seconds * 1_000_000) - self.first_bucket) as usize
    }

    /// Returns the position of `time`, from 0 to 100.
    pub(super) fn to_percent(&self, time: Timestamp) -> f64 {
        let bucket = time.unix_micros() as f64 / 1e6 / self.step_seconds as f64 - self.first_bucket as f64;
        (100.0 * bucket / self.bucket_count as f64).clamp(0.0, 100.0)
    }

    fn get_start_seconds(&self, bucket: usize) -> i64 {
        (self.first_bucket + bucket as i64) * self.step_seconds
    }

    fn format_start(&self, bucket: usize, pattern: &str) -> String {
        let time = Timestamp::from_unix_micros(self.get_start_seconds(bucket) * 1_000_000);
        format_time(time.unwrap_or(Timestamp::MIN), pattern)
    }

    /// Labels the start of up to `MAX_TIME_LABELS` buckets, at round times.
    pub(super) fn list_labels(&self) -> Vec<AxisLabel> {
        let min_interval = self.step_seconds * self.bucket_count.div_ceil(MAX_TIME_LABELS) as i64;
        let round_intervals = [1, 2, 5, 10, 15, 30].into_iter().flat_map(|count| [count, 60 * count]);
        let round_intervals = round_intervals.chain([1, 2, 3, 6, 12, 24, 48].map(|hours| hours * 3600));
        let fits = |interval: &i64| *interval >= min_interval && interval % self.step_seconds == 0;
        let interval = round_intervals.filter(fits).min().unwrap_or(min_interval);
        let pattern = match interval {
            _ if self.step_seconds >= 30 * DAY => "%b %Y",
            DAY.. => "%a %-d %b",
            10_800.. => "%a %H:%M",
            60.. => "%H:%M",
            _ => "%H:%M:%S",
        };
        let buckets = (0..self.bucket_count).filter(|&bucket| self.get_start_seconds(bucket) % interval == 0);
        let create_label = |(position, bucket): (usize, usize)| AxisLabel {
            x: 100.0 * bucket as f64 / self.bucket_count as f64,
            text: self.format_start(bucket, pattern),
            is_minor: self.bucket_count > 3 && position % 2 != 0,
        };
        buckets.enumerate().map(create_label).collect()
    }
}

/// Run counts, indexed by `Outcome`.
type ColumnCounts = [u64; Outcome::COUNT];

impl Chart {
    pub(super) fn from_start_times(index: &RunIndex<'_>) -> Option<Self> {
        let runs = index.catalog.runs();
        let axis = TimeAxis::new(runs.first()?.time, runs.last()?.time);
        let mut columns = vec![ColumnCounts::default(); axis.bucket_count];
        for (run, entry) in runs.iter().zip(&index.entries) {
            columns[axis.find_bucket(run.time)][entry.outcome.to_index()] += 1;
        }
        let pattern = match axis.step_seconds {
            ..60 => "%Y-%m-%d %H:%M:%S",
            60..DAY => "%Y-%m-%d %H:%M",
            _ => "%Y-%m-%d",
        };
        let caption = format!("Runs started per {}, in UTC.", axis.unit);
        Some(Self::new(caption, &columns, |bucket| axis.format_start(bucket, pattern), axis.list_labels()))
    }

    pub(super) fn from_durations(index: &RunIndex<'_>) -> Option<Self> {
        let mut columns = [ColumnCounts::default(); LATENCIES.len()];
        for (run, entry) in index.catalog.runs().iter().zip(&index.entries) {
            if let Some(duration) = run.duration_ms() {
                columns[LATENCIES.partition_point(|&(bound, _)| bound < duration)][entry.outcome.to_index()] += 1;
            }
        }
        let labels = LATENCIES.iter().enumerate().map(|(column, &(_, name))| AxisLabel {
            x: 100.0 * (column as f64 + 0.5) / LATENCIES.len() as f64,
            text: name.to_owned(),
            is_minor: column % 4 != 0,
        });
        let get_name = |column: usize| LATENCIES[column].1.to_owned();
        let has_any = columns.as_flattened().iter().any(|&count| count > 0);
        has_any.then(|| Self::new("Finished runs by duration.".into(), &columns, get_name, labels.collect()))
    }

    fn new(
        mut caption: String,
        columns: &[ColumnCounts],
        get_name: impl Fn(usize) -> String,
        labels: Vec<AxisLabel>,
    ) -> Self {
        let totals: Vec<u64> = columns.iter().map(|column| column.iter().sum()).collect();
        let max_count = find_max_without_outliers(&totals);
        let round_steps = (0..).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
        let tick = round_steps.into_iter().find(|step| step * 4 >= max_count).expect("the iterator is infinite");
        let top = max_count.next_multiple_of(tick);
        let pitch = 100.0 / columns.len() as f64;
        let (width, get_center) = ((pitch * 0.8).min(7.0), |index: usize| pitch * (index as f64 + 0.5));
        let mut bars = Vec::new();
        for (index, column) in columns.iter().enumerate() {
            let scale = match totals[index] {
                total if total > top => (HEIGHT + OVERFLOW_HEIGHT) / total as f64,
                _ => HEIGHT / top as f64,
            };
            let mut y = BOTTOM;
            for (outcome, &count) in Outcome::list_all().zip(column).filter(|&(_, &count)| count > 0) {
                let height = (count as f64 * scale).max(MIN_HEIGHT);
                let title = format!("{}: {} {outcome}", get_name(index), format_number(count));
                y -= height;
                bars.push(Bar { x: get_center(index) - width / 2.0, y, width, height, outcome, title });
            }
        }
        let outliers = (0..columns.len()).filter(|&index| totals[index] > top);
        for index in outliers.clone() {
            caption += &format!(" Above the scale: {} at {}.", format_total(totals[index], "run"), get_name(index));
        }
        let peak = outliers.max_by_key(|&index| totals[index]);
        let create_tick = |count: u64| (BOTTOM - count as f64 / top as f64 * HEIGHT, format_number(count));
        Self {
            caption,
            bars,
            labels,
            ticks: (0..=top / tick).map(|step| create_tick(step * tick)).collect(),
            peak: peak.map(|index| AxisLabel {
                x: get_center(index),
                text: format_number(totals[index]),
                is_minor: false,
            }),
            break_y: BOTTOM - HEIGHT - OVERFLOW_HEIGHT / 2.5,
        }
    }
}

/// Returns the highest of `totals` apart from a burst, which would flatten all other columns.
fn find_max_without_outliers(totals: &[u64]) -> u64 {
    let mut totals: Vec<_> = totals.iter().copied().filter(|&total| total > 0).collect();
    totals.sort_unstable_by(|a, b| b.cmp(a));
    let mut outlier_counts = (1..=MAX_OUTLIERS.min(totals.len() / 3)).rev();
    totals[outlier_counts.find(|&count| totals[count - 1] > OUTLIER_FACTOR * totals[count]).unwrap_or(0)]
}
