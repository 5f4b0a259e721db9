//! The commands that derive output from evidence. They exit with 0 once the output is written, even if the evidence
//! has errors.

mod article12;
mod common;
mod export;
mod list;
mod privacy;
mod report;

use anyhow::Result;
use auditline_evidence::lookup::{FoundRun, Query};
use auditline_export::stats::{Grouping, Stats, StatsOptions};
use auditline_export::timeline::ShowReport;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use common::CommonArgs;

use super::arguments::EvidenceArgs;
use super::output::{Destination, Output};
use crate::render::{self, table::Page};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List runs: who called which tool, on what
    List(list::Args),
    /// Show one run's timeline across all kinds of record
    #[command(after_help = "Example:\n  auditline show 2ce5d65f trail")]
    Show {
        /// The run id, a unique prefix or suffix of it, or the start of its hex digits
        run_id: Query,
        #[command(flatten)]
        evidence: EvidenceArgs,
        /// The output format
        #[arg(long, value_enum, default_value_t)]
        format: Format,
        #[command(flatten)]
        output: Output,
    },
    /// Count outcomes, latency, errors and security decisions, in evidence or in Article 12 documents
    #[command(
        after_help = "Examples:\n  auditline stats trail --since 7d\n  auditline stats trail --by actor --server hr-files"
    )]
    Stats {
        /// Count the runs of each value of this field, instead of each tool of each server
        #[arg(long, value_name = "FIELD", value_parser = build_grouping_parser())]
        by: Option<Grouping>,
        /// How many top tools and slowest runs to list
        #[arg(long, value_name = "N", default_value_t = 5)]
        top: usize,
        /// The output format
        #[arg(long, value_enum, default_value_t)]
        format: Format,
        #[command(flatten)]
        common: CommonArgs,
    },
    /// Write one self-contained HTML file for an auditor
    Report(report::Args),
    /// Write the runs as a document or a feed
    #[command(subcommand, after_help = "Example:\n  auditline export csv trail --since 30d --output runs.csv")]
    Export(export::Export),
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

fn build_grouping_parser() -> impl TypedValueParser<Value = Grouping> {
    PossibleValuesParser::new(Grouping::NAMES).try_map(|name| name.parse::<Grouping>())
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::List(args) => list::run(&args),
        Command::Show { run_id, evidence, format, output } => {
            let evidence = evidence.find()?;
            let destination = output.resolve(&evidence)?;
            let found = FoundRun::search(&evidence, &run_id)?;
            write_report(&destination, format, &ShowReport::new(&found, &evidence), render::show::render_page)
        }
        Command::Stats { by, top, format, common } => {
            let (filter, evidence, destination) = common.resolve()?;
            let stats = Stats::read(&evidence, &filter, StatsOptions { top, grouping: by })?;
            render::limits::print_unknown_names(&stats.unknown_names);
            write_report(&destination, format, &stats, render::stats::render_page)
        }
        Command::Report(args) => report::run(args),
        Command::Export(export) => export::run(export),
    }
}

pub fn write_report<R: serde::Serialize>(
    destination: &Destination,
    format: Format,
    report: &R,
    render_page: fn(&R) -> Page,
) -> Result<()> {
    let text = match format {
        Format::Text => {
            render::table::apply_color_choice(&render_page(report).0, destination.uses_color()).into_owned()
        }
        Format::Json => serde_json::to_string_pretty(report)? + "\n",
    };
    destination.write(|out| Ok(out.write_all(text.as_bytes())?))
}
