//! The arguments that select runs.

use anyhow::{Result, bail};
use auditline::Timestamp;
use auditline_evidence::{Filter, InvalidTime, Status, parse_absolute_time, parse_time};
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};

use crate::render::print_diagnostic;

pub const FILTERS: &str = "Filters";

#[derive(Clone, Default, clap::Args)]
pub struct FilterArgs {
    /// Only runs that started at or after this date, time or age: 2026-08-30, 2026-08-30T08:30Z, 24h, 7d, 6mo
    #[arg(long, value_name = "WHEN", value_parser = TimeArgument::parse, help_heading = FILTERS)]
    since: Option<TimeArgument>,
    /// Only runs that started before this date, time or age; the default offset is UTC
    #[arg(long, value_name = "WHEN", value_parser = TimeArgument::parse, help_heading = FILTERS)]
    until: Option<TimeArgument>,
    /// Only runs of this tool; repeat it for several
    #[arg(long = "tool", value_name = "NAME", help_heading = FILTERS)]
    tools: Vec<String>,
    /// Only runs with these outcomes, separated by commas
    #[arg(long = "outcome", value_name = "OUTCOME", value_delimiter = ',', value_parser = build_status_parser(), help_heading = FILTERS)]
    outcomes: Vec<Status>,
    /// Only runs of the actor with this id; repeat it for several
    #[arg(long = "actor", value_name = "ID", value_parser = NonEmptyStringValueParser::new(), help_heading = FILTERS)]
    actors: Vec<String>,
    /// Only runs on this server, by its --server-name or else the name it reports; repeat it for several
    #[arg(long = "server", value_name = "NAME", value_parser = NonEmptyStringValueParser::new(), help_heading = FILTERS)]
    servers: Vec<String>,
    /// Only runs of the client with this name; repeat it for several
    #[arg(long = "client", value_name = "NAME", value_parser = NonEmptyStringValueParser::new(), help_heading = FILTERS)]
    clients: Vec<String>,
    /// Only runs of this session; repeat it for several
    #[arg(long = "session", value_name = "ID", value_parser = NonEmptyStringValueParser::new(), help_heading = FILTERS)]
    sessions: Vec<String>,
    /// Only runs whose records or snapshot contain this text, in any letter case; it is not a pattern
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new(), help_heading = FILTERS)]
    grep: Option<String>,
}

#[derive(Clone)]
pub struct TimeArgument {
    time: Timestamp,
    is_age: bool,
    /// The number in an age such as `6m`, which is in minutes and may be meant as months.
    ambiguous_minutes: Option<u32>,
}

impl TimeArgument {
    pub fn parse(text: &str) -> Result<Self, InvalidTime> {
        let ambiguous_minutes = text.strip_suffix('m').and_then(|number| number.trim().parse().ok());
        Ok(Self {
            time: parse_time(text, Timestamp::now())?,
            is_age: parse_absolute_time(text).is_err(),
            ambiguous_minutes,
        })
    }
}

impl FilterArgs {
    /// Says on standard error what an ambiguous age means.
    pub fn to_filter(&self) -> Result<Filter> {
        self.describe_ambiguous_age().inspect(|description| print_diagnostic("note", description));
        let [since, until] = [&self.since, &self.until].map(|argument| argument.as_ref().map(|argument| argument.time));
        if since.zip(until).is_some_and(|(since, until)| since >= until) {
            bail!("--until must be later than --since: the range excludes --until");
        }
        let Self { tools, outcomes, actors, servers, clients, sessions, grep, .. } = self.clone();
        Ok(Filter { since, until, tools, outcomes, actors, servers, clients, sessions, grep })
    }

    /// Whether `--since` is an age.
    pub fn has_moving_start(&self) -> bool {
        self.since.as_ref().is_some_and(|since| since.is_age)
    }

    pub fn describe_ambiguous_age(&self) -> Option<String> {
        let count = self.since.iter().chain(&self.until).find_map(|argument| argument.ambiguous_minutes)?;
        Some(format!("{count}m means {count} minutes; write {count}min for minutes, or {count}mo for months"))
    }
}

/// The filter of a command that has a period of its own.
pub fn create_period_filter(since: Option<TimeArgument>, until: Option<TimeArgument>) -> Result<Filter> {
    FilterArgs { since, until, ..FilterArgs::default() }.to_filter()
}

fn build_status_parser() -> impl TypedValueParser<Value = Status> {
    PossibleValuesParser::new(Status::ALL.iter().map(|status| status.as_str()))
        .map(|name| name.parse::<Status>().expect("clap has checked it"))
}
