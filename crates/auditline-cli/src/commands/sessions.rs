//! `sessions` and `definitions`.

use anyhow::Result;
use auditline_evidence::Filter;
use auditline_export::session::{DefinitionListing, SessionListing};
use clap::builder::NonEmptyStringValueParser;

use super::arguments::EvidenceArgs;
use super::derive::{Format, write_report};
use super::filter::{FILTERS, TimeArgument, create_period_filter};
use super::output::Output;
use crate::render;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  auditline sessions trail --server files --since 2027-01-05 --until 2027-01-06")]
pub struct SessionsArgs {
    #[command(flatten)]
    evidence: EvidenceArgs,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    output: Output,
    /// Only sessions that had not ended before this date, time or age: 2026-08-30, 2026-08-30T08:30Z, 24h, 7d, 6mo
    #[arg(long, value_name = "WHEN", value_parser = TimeArgument::parse, help_heading = FILTERS)]
    since: Option<TimeArgument>,
    /// Only sessions that started before this date, time or age; the default offset is UTC
    #[arg(long, value_name = "WHEN", value_parser = TimeArgument::parse, help_heading = FILTERS)]
    until: Option<TimeArgument>,
    /// Only sessions of the actor with this id; repeat it for several
    #[arg(long = "actor", value_name = "ID", value_parser = NonEmptyStringValueParser::new(), help_heading = FILTERS)]
    actors: Vec<String>,
    /// Only sessions with this server; repeat it for several
    #[arg(long = "server", value_name = "NAME", value_parser = NonEmptyStringValueParser::new(), help_heading = FILTERS)]
    servers: Vec<String>,
    /// Only sessions of the client with this name; repeat it for several
    #[arg(long = "client", value_name = "NAME", value_parser = NonEmptyStringValueParser::new(), help_heading = FILTERS)]
    clients: Vec<String>,
    /// Only the session with this id; repeat it for several
    #[arg(long = "session", value_name = "ID", value_parser = NonEmptyStringValueParser::new(), help_heading = FILTERS)]
    sessions: Vec<String>,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  auditline definitions trail --since 30d
  auditline definitions trail --server files --tool read_file --all")]
pub struct DefinitionsArgs {
    #[command(flatten)]
    evidence: EvidenceArgs,
    /// Also print every definition in full, changed or not
    #[arg(long)]
    all: bool,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    output: Output,
    /// Only changes at or after this date, time or age: 2026-08-30, 2026-08-30T08:30Z, 24h, 7d, 6mo
    #[arg(long, value_name = "WHEN", value_parser = TimeArgument::parse, help_heading = FILTERS)]
    since: Option<TimeArgument>,
    /// Only changes before this date, time or age; the default offset is UTC
    #[arg(long, value_name = "WHEN", value_parser = TimeArgument::parse, help_heading = FILTERS)]
    until: Option<TimeArgument>,
    /// Only the definitions of this server; repeat it for several
    #[arg(long = "server", value_name = "NAME", value_parser = NonEmptyStringValueParser::new(), help_heading = FILTERS)]
    servers: Vec<String>,
    /// Only the tool or prompt with this name; repeat it for several
    #[arg(long = "tool", value_name = "NAME", help_heading = FILTERS)]
    tools: Vec<String>,
}

pub fn run_sessions(args: SessionsArgs) -> Result<()> {
    let SessionsArgs { evidence, format, output, since, until, actors, servers, clients, sessions } = args;
    let filter = Filter { actors, servers, clients, sessions, ..create_period_filter(since, until)? };
    let evidence = evidence.find()?;
    let destination = output.resolve(&evidence)?;
    let listing = SessionListing::read(&evidence, &filter)?;
    render::limits::print_unknown_names(&listing.unknown_names);
    write_report(&destination, format, &listing, render::sessions::render_page)
}

pub fn run_definitions(args: DefinitionsArgs) -> Result<()> {
    let DefinitionsArgs { evidence, all, format, output, since, until, servers, tools } = args;
    let filter = Filter { servers, tools, ..create_period_filter(since, until)? };
    let evidence = evidence.find()?;
    let destination = output.resolve(&evidence)?;
    let listing = DefinitionListing::read(&evidence, &filter, all)?;
    render::limits::print_unknown_names(&listing.unknown_names);
    write_report(&destination, format, &listing, render::definitions::render_page)
}
