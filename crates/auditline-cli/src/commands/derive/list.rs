use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;
use std::{io, thread};

use anyhow::Result;
use auditline_evidence::{Catalog, Detail, Error as EvidenceError, Evidence, Filter, Follower, LoadedRun, RunSummary};
use auditline_export::{Error, list};

use super::Format;
use super::common::{CommonArgs, read_catalog};
use crate::commands::output::Destination;
use crate::commands::stop_signal::catch_stop_signal;
use crate::render::limits::{print_limit_warnings, print_unknown_names};
use crate::render::list::{Layout, write_table, write_text};
use crate::render::print_diagnostic;

const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  auditline list trail --grep payroll.csv --since 2026-08-25 --until 2026-08-26
  auditline list trail --session 9f2c41d07be35a68
  auditline list trail --follow --last 10")]
pub struct Args {
    /// List only the latest N runs
    #[arg(short = 'n', long, value_name = "N")]
    last: Option<usize>,
    /// Keep listing each run when it ends, and as unfinished once it has taken a second; JSON is then one run a line
    #[arg(short, long, conflicts_with = "output")]
    follow: bool,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    common: CommonArgs,
}

pub fn run(args: &Args) -> Result<()> {
    if args.follow {
        return follow_roots(args);
    }
    let (filter, evidence, destination) = args.common.resolve()?;
    let catalog = read_catalog(&evidence, &filter, Detail::Durable)?;
    let runs = select_last(&catalog, args.last);
    destination.write(|out| match args.format {
        Format::Json => list::write_json(&catalog, runs, out),
        Format::Text => write_text(&catalog, runs, destination.uses_color(), out),
    })
}

fn select_last<'c>(catalog: &'c Catalog<'_>, last: Option<usize>) -> &'c [RunSummary] {
    &catalog.runs()[last.map_or(0, |last| catalog.runs().len().saturating_sub(last))..]
}

fn follow_roots(args: &Args) -> Result<()> {
    let (filter, paths) = (args.common.filter.to_filter()?, args.common.evidence.list_paths()?);
    let (mut has_waited, destination) = (false, Destination::Stdout);
    let (mut follower, mut printer) = loop {
        // Runs that arrive during the wait are new, so `--last` does not apply to them.
        match list_existing_runs(&paths, &filter, args.last.filter(|_| !has_waited), args.format) {
            Err(error) if error.downcast_ref().is_some_and(is_absent) => {
                if !std::mem::replace(&mut has_waited, true) {
                    print_diagnostic("note", format_args!("{error:#}; waiting for the first run"));
                }
                thread::sleep(POLL_INTERVAL);
            }
            result => break result?,
        }
    };
    let (stop_signal, mut is_stopping) = (catch_stop_signal()?, false);
    while !is_stopping {
        is_stopping = stop_signal.recv_timeout(POLL_INTERVAL).is_ok();
        let unread = destination.write(|out| follower.poll(is_stopping, |run| printer.write_run(run, out)))?;
        unread.iter().for_each(|unread| print_diagnostic("warning", unread));
    }
    Ok(())
}

/// A follower may start before the recorder has created the root.
fn is_absent(error: &EvidenceError) -> bool {
    match error {
        EvidenceError::Unreadable { source, .. } => source.kind() == io::ErrorKind::NotFound,
        other => matches!(other, EvidenceError::Empty { .. }),
    }
}

fn list_existing_runs(
    paths: &[PathBuf],
    filter: &Filter,
    last: Option<usize>,
    format: Format,
) -> Result<(Follower, RunPrinter)> {
    let evidence = Evidence::find(paths)?;
    let (catalog, follower) = Follower::start(&evidence, filter)?;
    print_unknown_names(catalog.unknown_names());
    print_limit_warnings(catalog.limits());
    let (runs, use_color) = (select_last(&catalog, last), Destination::Stdout.uses_color());
    let printer = Destination::Stdout.write(|out| match format {
        Format::Text => write_table(&catalog, runs, use_color, out).map(RunPrinter::Text),
        Format::Json => list::write_json_lines(&catalog, runs, out).map(|()| RunPrinter::Json),
    })?;
    Ok((follower, printer))
}

enum RunPrinter {
    Text(Layout),
    Json,
}

impl RunPrinter {
    /// Repeats the header when a column has to be widened.
    fn write_run(&mut self, run: &LoadedRun<'_>, out: &mut dyn Write) -> Result<(), Error> {
        let Self::Text(layout) = self else { return Ok(writeln!(out, "{}", list::format_json(run))?) };
        let (previous, mut text) = (*layout, String::new());
        layout.fit_run(run);
        if *layout != previous {
            layout.push_header(&mut text);
        }
        layout.push_run(&mut text, run);
        Ok(out.write_all(text.as_bytes())?)
    }
}
