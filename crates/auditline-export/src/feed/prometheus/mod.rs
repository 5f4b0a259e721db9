//! Metrics in the Prometheus text format. Clients control tool names, so label cardinality is bounded.

mod generation;
mod labels;
mod tools;

use std::fmt::Display;
use std::io::{self, Write};

use auditline::Timestamp;
use auditline::record::Decision;
use auditline_evidence::{Catalog, Status};
use indexmap::IndexMap;

pub use self::generation::ExportHistory;
use self::labels::count_most_frequent;
use self::tools::{BUCKETS_MS, ToolMetrics, aggregate_tools};
use crate::Error;
use crate::personal::{Policy, Scrubber, WithheldCounts};

/// A Prometheus rule file with alerts on these metrics.
pub const ALERT_RULES: &str = include_str!("alerts.yml");

/// Writes the metrics of the catalog's runs. `max_values` limits the tools, types of error and kinds of decision that
/// have a series of their own; the rest are `(other)`.
pub fn write(
    catalog: &Catalog<'_>,
    max_values: usize,
    history: &ExportHistory,
    policy: &Policy,
    out: &mut (dyn Write + Send),
) -> Result<WithheldCounts, Error> {
    let (scrubber, mut metrics) = (&mut Scrubber::new(policy), Vec::new());
    write_metrics(&mut metrics, catalog, max_values, scrubber)?;
    out.write_all(history.label_counters(&String::from_utf8_lossy(&metrics)).as_bytes())?;
    Ok(scrubber.finish_run().withheld)
}

fn write_metrics(
    out: &mut dyn Write,
    catalog: &Catalog<'_>,
    max_values: usize,
    scrubber: &mut Scrubber<'_>,
) -> io::Result<()> {
    write_tools(out, &aggregate_tools(catalog, max_values, scrubber))?;
    // An unfinished run may still complete, which would decrease the counter.
    let finished = catalog.runs().iter().filter(|run| run.status != Status::Unfinished);
    let error_types = finished.filter_map(|run| Some([catalog.error_type(run)?]));
    let errors = count_most_frequent(["type"], error_types, max_values, scrubber);
    write_family(out, "errors_total counter", "Finished runs that are failures, by type of error.", errors)?;
    let decisions = Decision::ALL.iter().flat_map(|&decision| {
        let kinds = catalog.decisions().filter(|kind| kind.decision == decision);
        let risks = kinds.map(|kind| [kind.stage, kind.risk_type]);
        let counts = count_most_frequent(["stage", "risk_type"], risks, max_values, scrubber).into_iter();
        counts.map(move |(labels, count)| (format!(r#"decision="{decision}",{labels}"#), count))
    });
    write_family(out, "security_decisions_total counter", "Decisions of security guards.", decisions)?;
    let last = catalog.runs().last().map(|run| ("", to_unix_seconds(run.time)));
    write_family(out, "last_run_timestamp_seconds gauge", "When the latest run started.", last)?;
    write_family(out, "evidence_lines gauge", "Lines of evidence that were read.", [("", catalog.limits().lines)])?;
    let gaps = catalog.limits().defect_counts().map(|(name, count)| (format!(r#"limit="{name}""#), count));
    write_family(out, "evidence_limits gauge", "Lines, files and runs that are damaged or incomplete.", gaps)
}

fn write_tools(out: &mut dyn Write, tools: &IndexMap<String, ToolMetrics>) -> io::Result<()> {
    let runs = tools.iter().flat_map(|(labels, tool)| {
        let finished = Status::ALL.iter().copied().filter(|&status| status != Status::Unfinished);
        finished.map(move |status| (format!(r#"{labels},outcome="{status}""#), tool.outcomes[status as usize]))
    });
    write_family(out, "runs_total counter", "Finished runs.", runs)?;
    let unfinished = tools.iter().map(|(labels, tool)| (labels, tool.outcomes[Status::Unfinished as usize]));
    write_family(out, "unfinished_runs gauge", "Runs that have no terminal event.", unfinished)?;
    let blocks = tools.iter().filter_map(|(labels, tool)| Some((labels, to_unix_seconds(tool.last_blocked?))));
    write_family(out, "last_blocked_timestamp_seconds gauge", "When the latest blocked run started.", blocks)?;
    write_family(out, "run_duration_seconds histogram", "How long finished runs took.", None::<(&str, u64)>)?;
    for (labels, tool) in tools.iter() {
        let bounds = BUCKETS_MS.iter().map(|bound| (bound / 1e3).to_string()).chain(["+Inf".to_owned()]);
        let mut count = 0;
        for (bound, in_bucket) in bounds.zip(tool.buckets) {
            count += in_bucket;
            write_sample(out, "run_duration_seconds_bucket", &format!(r#"{labels},le="{bound}""#), count)?;
        }
        let total_seconds = tool.total_ms.min(f64::MAX) / 1e3;
        write_sample(out, "run_duration_seconds_sum", labels, format_args!("{total_seconds:.6}"))?;
        write_sample(out, "run_duration_seconds_count", labels, count)?;
    }
    Ok(())
}

fn write_family(
    out: &mut dyn Write,
    name_and_type: &str,
    help: &str,
    samples: impl IntoIterator<Item = (impl AsRef<str>, impl Display)>,
) -> io::Result<()> {
    let name = name_and_type.split(' ').next().unwrap_or_default();
    writeln!(out, "# HELP auditline_{name} {help}\n# TYPE auditline_{name_and_type}")?;
    samples.into_iter().try_for_each(|(labels, value)| write_sample(out, name, labels.as_ref(), value))
}

fn write_sample(out: &mut dyn Write, name: &str, labels: &str, value: impl Display) -> io::Result<()> {
    match labels {
        "" => writeln!(out, "auditline_{name} {value}"),
        _ => writeln!(out, "auditline_{name}{{{labels}}} {value}"),
    }
}

fn to_unix_seconds(time: Timestamp) -> f64 {
    time.unix_micros() as f64 / 1e6
}
