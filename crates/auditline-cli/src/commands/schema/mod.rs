mod diff;
mod published;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use published::PublishedSchema;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub struct Args {
    /// The schema to print, such as tool-event [default: list them all]
    name: Option<String>,
    /// Write every schema, and the example records, into this directory
    #[arg(short, long, value_name = "DIR", conflicts_with = "name")]
    output: Option<PathBuf>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Report whether a change to JSON Schemas breaks old records or old readers
    ///
    /// Exit status: 0 compatible, 1 breaking or undecided, 2 the comparison could not be run.
    Diff(diff::Args),
}

pub fn run(args: &Args) -> Result<ExitCode> {
    match (&args.command, &args.name, &args.output) {
        (Some(Command::Diff(args)), ..) => return diff::run(args),
        (_, Some(name), _) => print_schema(name),
        (.., Some(directory)) => write_schemas(directory),
        _ => print_schema_list(),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn print_schema(name: &str) -> Result<()> {
    let schema = published::list_schemas().into_iter().find(|schema| schema.name == name);
    let schema = schema.with_context(|| format!("there is no schema `{name}`; `auditline schema` lists them"))?;
    Ok(io::stdout().write_all(schema.json.as_bytes())?)
}

fn print_schema_list() -> Result<()> {
    let (schemas, mut out) = (published::list_schemas(), io::stdout().lock());
    let width = schemas.iter().map(|schema| schema.name.len()).max().unwrap_or(0);
    for group in schemas.chunk_by(|previous, next| previous.directory == next.directory) {
        writeln!(out, "{}/", group[0].directory)?;
        for PublishedSchema { name, description, .. } in group {
            writeln!(out, "  {name:width$}  {description}")?;
        }
    }
    Ok(writeln!(out, "\n`auditline schema NAME` prints one, and `auditline schema --output DIR` writes them all.")?)
}

fn write_schemas(directory: &Path) -> Result<()> {
    let to_file =
        |PublishedSchema { directory, name, json, .. }| (format!("{directory}/{name}.schema.json"), json.into());
    let schemas: Vec<_> = published::list_schemas().into_iter().map(to_file).collect();
    let examples = published::list_examples();
    for (name, content) in schemas.iter().chain(&examples) {
        let path = directory.join(name);
        let result = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, content));
        result.with_context(|| format!("cannot write {}", path.display()))?;
    }
    let directory = directory.to_string_lossy();
    let directory = auditline_util::escape_control_characters(&directory);
    Ok(writeln!(io::stdout(), "Wrote {} schemas and {} examples to {directory}.", schemas.len(), examples.len())?)
}
