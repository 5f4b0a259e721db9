use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use auditline_gate::ReportFormat;
use auditline_schema_diff::{Change, Compatibility, Effect, SchemaDiff, compare_paths};
use auditline_util::{escape_control_characters, format_count, ignore_broken_pipe};

/// The text report omits a longer witness.
const MAX_WITNESS_BYTES: usize = 4000;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  auditline schema diff released/tool-event.schema.json tool-event.schema.json")]
pub struct Args {
    /// The old schema: FILE, FILE#/pointer, or a directory of schemas
    old: PathBuf,
    /// The new schema: FILE, FILE#/pointer, or a directory of schemas
    new: PathBuf,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let diff = compare_paths(&args.old, &args.new)?;
    let mut out = anstream::stdout().lock();
    let result = match args.format {
        ReportFormat::Json => writeln!(out, "{}", serde_json::to_string_pretty(&diff)?),
        ReportFormat::Text => write_text(&mut out, &diff),
    };
    // A closed pipe must not turn a breaking change into a pass.
    ignore_broken_pipe(result).context("cannot write to stdout")?;
    Ok(u8::from(diff.verdict != Compatibility::Compatible).into())
}

fn write_text(out: &mut impl Write, diff: &SchemaDiff) -> io::Result<()> {
    let changes = diff.files.iter().flat_map(|file| file.changes.iter().map(|change| (&file.file, change)));
    let (compatible, others): (Vec<_>, Vec<_>) =
        changes.partition(|(_, change)| change.verdict == Compatibility::Compatible);
    compatible.iter().try_for_each(|(file, change)| write_compatible_change(out, file, change))?;
    if !compatible.is_empty() {
        writeln!(out)?;
    }
    others.iter().try_for_each(|(file, change)| write_change(out, file, change))?;
    let count = |verdict| diff.files.iter().filter(|file| file.verdict == verdict).count();
    let (label, style) = get_label(diff.verdict);
    writeln!(
        out,
        "{style}{label}{style:#}: {} breaking, {} undecided and {} compatible, of {} compared.",
        count(Compatibility::Breaking),
        count(Compatibility::Undecided),
        count(Compatibility::Compatible),
        format_count(diff.files.len(), "schema"),
    )
}

fn write_compatible_change(out: &mut impl Write, file: &str, change: &Change) -> io::Result<()> {
    let (label, style) = get_label(change.verdict);
    let line = match &change.location {
        Some(location) => {
            format!("{}{location}: {}", file.rsplit_once("#/").map_or(file, |(path, _)| path), change.message)
        }
        None => format!("{file}: {}", describe_effect(change)),
    };
    writeln!(out, "{style}{label}{style:#} {}", escape_control_characters(&line))
}

fn write_change(out: &mut impl Write, file: &str, change: &Change) -> io::Result<()> {
    let (label, style) = get_label(change.verdict);
    let (rejecting, accepting) =
        if change.effect == Effect::OldReadersReject { ("old", "new") } else { ("new", "old") };
    let effect = describe_effect(change);
    writeln!(out, "{style}{label}{style:#} {}: {effect}", escape_control_characters(file))?;
    let witness = change.witness.as_ref().map(ToString::to_string).map(|witness| match witness.len() {
        ..=MAX_WITNESS_BYTES => witness,
        bytes => format!("({bytes} bytes; use --format json to print it)"),
    });
    let rows = [
        ("because", Some(change.message.clone())),
        ("keyword", change.location.as_ref().map(|location| format!("{location} in the {rejecting} schema"))),
        ("witness", witness),
        ("", change.witness.as_ref().map(|_| format!("is valid only under the {accepting} schema"))),
    ];
    for (name, text) in rows {
        text.map_or(Ok(()), |text| writeln!(out, "{name:>10}  {}", escape_control_characters(&text)))?;
    }
    writeln!(out)
}

fn describe_effect(change: &Change) -> String {
    let may = if change.witness.is_none() { "may " } else { "" };
    match change.effect {
        Effect::OldRecordsFail => format!("old records {may}fail"),
        Effect::OldReadersReject => format!("old readers {may}reject new records"),
        Effect::UndeclaredFieldsFail => format!("old records with undeclared fields {may}fail"),
        Effect::NoEffect => "nothing breaks".to_owned(),
        Effect::Added => "the schema was added".to_owned(),
        Effect::Removed => "the schema was removed".to_owned(),
    }
}

fn get_label(verdict: Compatibility) -> (&'static str, Style) {
    let (label, color) = match verdict {
        Compatibility::Compatible => ("COMPATIBLE", AnsiColor::Green),
        Compatibility::Undecided => ("UNDECIDED", AnsiColor::Yellow),
        Compatibility::Breaking => ("BREAKING", AnsiColor::Red),
    };
    (label, color.on_default().bold())
}
