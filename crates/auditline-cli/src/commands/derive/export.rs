use std::io::Write;

use anyhow::{Result, ensure};
use auditline_evidence::{Catalog, Detail};
use auditline_export::feed::otlp::OtlpOptions;
use auditline_export::feed::prometheus::ExportHistory;
use auditline_export::personal::{Policy, WithheldCounts};
use auditline_export::{Error, feed};

use super::common::{CommonArgs, read_catalog};
use super::privacy::{FeedPrivacy, print_withheld_note};
use crate::commands::output::Destination;
use crate::render::limits::print_limit_warnings;

#[derive(clap::Subcommand)]
pub enum Export {
    /// One JSON line per run with Elastic Common Schema names, for Elasticsearch, Loki and SIEMs
    #[command(after_help = "Example:\n  auditline export ecs trail --host lab-1 --since 2h --output lab-1.ndjson")]
    Ecs {
        #[command(flatten)]
        common: CommonArgs,
        /// The value of `host.name`
        #[arg(long, value_name = "NAME")]
        host: Option<String>,
        #[command(flatten)]
        privacy: FeedPrivacy,
    },
    /// The index template of the ECS feed, for Elasticsearch and OpenSearch
    #[command(after_help = "Example:\n  auditline export index-template |\n    \
        curl --fail-with-body --request PUT --json @- \"$ELASTICSEARCH/_index_template/auditline\"")]
    IndexTemplate,
    /// One OpenTelemetry span per run in OTLP JSON; each line is one request for a collector
    #[command(after_help = "Example:\n  auditline export otlp trail --host lab-1 --since 2h --output spans.jsonl")]
    Otlp {
        #[command(flatten)]
        common: CommonArgs,
        /// The value of `host.name`
        #[arg(long, value_name = "NAME")]
        host: Option<String>,
        /// Add each call's arguments, as `gen_ai.tool.call.arguments`
        #[arg(long)]
        arguments: bool,
        #[command(flatten)]
        privacy: FeedPrivacy,
    },
    /// Metrics in the Prometheus text format
    #[command(
        after_help = "Example:\n  auditline export prometheus trail --output /var/lib/prometheus/node-exporter/auditline.prom"
    )]
    Prometheus {
        #[command(flatten)]
        common: CommonArgs,
        /// How many tools, error types and risk types get their own series; the rest become "(other)"
        #[arg(long, value_name = "N", default_value_t = 200)]
        max_label_values: usize,
        #[command(flatten)]
        privacy: FeedPrivacy,
    },
    /// Prometheus rules that alert on blocks, bursts, damaged evidence and a stale export
    #[command(after_help = "Example:\n  auditline export alert-rules > /etc/prometheus/auditline.rules.yml")]
    AlertRules,
    /// One JSON document that can support record-keeping under Article 12 of the EU AI Act
    #[command(
        after_help = "Example:\n  auditline export article12 trail --system \"wage-study 2.1\" --since 6mo --output log.json"
    )]
    Article12(Box<super::article12::Args>),
    /// One row for each run, safe to open in a spreadsheet
    #[command(after_help = "Example:\n  auditline export csv trail --server files --bom --output runs.csv")]
    Csv {
        #[command(flatten)]
        common: CommonArgs,
        /// Begin with a byte-order mark, which Excel needs to read text that is not ASCII
        #[arg(long)]
        bom: bool,
        #[command(flatten)]
        privacy: FeedPrivacy,
    },
}

pub fn run(export: Export) -> Result<()> {
    match export {
        Export::Ecs { common, host, privacy } => write_feed(&common, &privacy, |catalog, policy, out| {
            feed::ecs::write(catalog, host.as_deref(), policy, out)
        }),
        Export::IndexTemplate => print_file(feed::ecs::INDEX_TEMPLATE),
        Export::Otlp { common, host, arguments, privacy } => {
            let options = OtlpOptions { host: host.as_deref(), includes_arguments: arguments };
            write_feed(&common, &privacy, |catalog, policy, out| feed::otlp::write(catalog, &options, policy, out))
        }
        Export::AlertRules => print_file(feed::prometheus::ALERT_RULES),
        Export::Prometheus { common, max_label_values, privacy } => write_metrics(&common, &privacy, max_label_values),
        Export::Article12(args) => super::article12::run(*args),
        Export::Csv { common, bom, privacy } => write_feed(&common, &privacy, |catalog, policy, out| {
            out.write_all(if bom { "\u{feff}" } else { "" }.as_bytes())?;
            feed::csv::write(catalog, policy, out)
        }),
    }
}

fn print_file(content: &str) -> Result<()> {
    Destination::Stdout.write(|out| Ok(out.write_all(content.as_bytes())?))
}

fn write_feed(
    common: &CommonArgs,
    FeedPrivacy { privacy }: &FeedPrivacy,
    write: impl FnOnce(&Catalog<'_>, &Policy, &mut (dyn Write + Send)) -> Result<WithheldCounts, Error>,
) -> Result<()> {
    let policy = privacy.to_policy()?;
    let (filter, evidence, destination) = common.resolve()?;
    let catalog = read_catalog(&evidence, &filter, Detail::Durable)?;
    print_limit_warnings(catalog.limits());
    destination.write(|out| write(&catalog, &policy, out)).map(print_withheld_note)
}

fn write_metrics(common: &CommonArgs, FeedPrivacy { privacy }: &FeedPrivacy, max_label_values: usize) -> Result<()> {
    ensure!(
        !common.filter.has_moving_start(),
        "an age in --since makes counters decrease as runs leave the period, which Prometheus takes for a restart: \
         give a date, or omit --since and query a range such as increase(auditline_runs_total[1d])"
    );
    let _lock = auditline_seal::lock_against_pruning(&common.evidence.list_paths()?);
    let policy = privacy.to_policy()?;
    let (filter, evidence, destination) = common.resolve()?;
    let catalog = read_catalog(&evidence, &filter, Detail::Summaries)?;
    print_limit_warnings(catalog.limits());
    let mut history = ExportHistory::default();
    for tree in &evidence.trees {
        history.removal_count += tree.read_removals()?.len() as u64;
    }
    if let Destination::File(path) = &destination {
        // A file that cannot be read has no counter to continue.
        history.previous_output = std::fs::read_to_string(path).unwrap_or_default();
    }
    let write =
        |out: &mut (dyn Write + Send)| feed::prometheus::write(&catalog, max_label_values, &history, &policy, out);
    destination.write(write).map(print_withheld_note)
}
