use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use auditline_seal::prune::{self, PruneOptions, PruneReport};
use auditline_util::ignore_broken_pipe;

use super::derive::Format;
use super::filter::FilterArgs;
use super::key_files::read_signing_key;
use super::seal::{ensure_key_is_outside, find_root, report_violations};
use crate::render;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  auditline prune .statamcp --until 6mo --reason retention --key audit.key --archive old --yes
  auditline prune .statamcp --actor analyst-1 --erasure --reason 'request 2027-014' --key audit.key")]
pub struct Args {
    /// An evidence root, or a project that holds .statamcp; it is never taken from AUDITLINE_DIR
    #[arg(value_name = "ROOT")]
    root: PathBuf,
    /// Why the runs are removed; it is recorded, without the text of --grep and --actor
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// Remove the runs; without it, only say what would go
    #[arg(long)]
    yes: bool,
    /// This is an erasure request, so runs younger than six calendar months may go too
    #[arg(long)]
    erasure: bool,
    /// The signing key, which a sealed tree requires
    #[arg(long, value_name = "KEY_FILE")]
    key: Option<PathBuf>,
    /// First add the runs to the compressed evidence tree in this directory
    #[arg(long, value_name = "DIR")]
    archive: Option<PathBuf>,
    /// Runs of the last 24 hours that have no terminal event, and sessions that have no end, were killed and are not still running
    #[arg(long)]
    assume_ended: bool,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    filter: FilterArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    if let Some(description) = args.filter.describe_ambiguous_age() {
        bail!("an age is ambiguous: {description}");
    }
    let (filter, root) = (args.filter.to_filter()?, find_root(&args.root)?);
    let key = args
        .key
        .as_ref()
        .map(|path| ensure_key_is_outside(path, &root).and_then(|()| read_signing_key(path)))
        .transpose()?;
    let options = PruneOptions {
        is_erasure: args.erasure,
        assumes_no_open_runs: args.assume_ended,
        archive: args.archive.as_deref(),
        key: key.as_ref(),
        ..PruneOptions::new(&filter, &args.reason)
    };
    let report: PruneReport = match if args.yes { prune::prune(&root, &options) } else { prune::plan(&root, &options) }
    {
        Ok(report) => report,
        Err(error) => return report_violations(Err(error.into())),
    };
    render::limits::print_unknown_names(&report.unknown_names);
    let text = match args.format {
        Format::Text => {
            render::table::apply_color_choice(&render::prune::render_page(&report, key.is_some()).0, false).into_owned()
        }
        Format::Json => serde_json::to_string_pretty(&report)? + "\n",
    };
    ignore_broken_pipe(io::stdout().write_all(text.as_bytes()))?;
    Ok(if args.yes && !report.retained.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
